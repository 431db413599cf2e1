//! What a job looks at, and with which settings and arms: the configured ones, the simulation's
//! own, or a recording's.

use std::ffi::OsStr;
use std::path::PathBuf;
use std::time::SystemTime;

use anyhow::{Result, ensure};
use pippin_wire::{Reason, State};

use super::job::Purpose;
use super::options::Options;
use crate::calibrate::Calibration;
use crate::coco::CocoBoxes;
use crate::config::Config;
use crate::daemon::{Deadlines, Feed, Line, Live, Replay};
use crate::error::BadInput;
use crate::harvest::Harvest;
use crate::infer::Backend;
use crate::perceive::Finder;
use crate::reach::Arms;
use crate::record::{Hashes, Pictures, Recording, Run};
use crate::sim::{Ledger, Rig, SharedWorld, World, robot};
use crate::source::{Camera, Reel, Source, realsense};
use crate::threads;

pub struct Setting<'a> {
    options: &'a Options,
    /// The source's.
    name: &'a OsStr,
    purpose: Purpose,
    pub config: Config,
    pub calibration: Option<Calibration>,
    arms: Arms,
    simulated: bool,
    /// No option or file changes a setting that bears on decisions.
    unamended: bool,
    /// Present when the source is one of Pippin's own recordings.
    recording: Option<Recording>,
    /// Present when a controller works in the simulated orchard.
    pub world: Option<SharedWorld>,
}

impl<'a> Setting<'a> {
    pub fn new(options: &'a Options, name: &'a OsStr, purpose: Purpose) -> Result<Self> {
        let (seed, recording) = (Source::sim_seed(name)?, Recording::find(name.as_ref())?);
        ensure!(
            seed.is_some() || options.extent.stops.is_none(),
            BadInput("--stops is for sim: use --frames".into())
        );
        if seed.is_some() || recording.is_some() || camera_serial(name).is_some() {
            options.topics.refuse()?;
        }
        let base = recording.as_ref().map(Recording::settings).unwrap_or_default();
        let config = options.amend(base.clone())?;
        let calibration = match &recording {
            // It is not this camera's, or is about to be made.
            _ if seed.is_some() || purpose.seeks_ball() => None,
            Some(its) if config.arm.calibration == base.arm.calibration => {
                its.run.calibration.clone()
            }
            _ => config.arm.read_calibration()?,
        };
        let simulated = seed.is_some() || recording.as_ref().is_some_and(|its| its.run.simulated);
        let arms = config.arm.arms(calibration.as_ref())?;
        let arms = if simulated { robot::arms(arms) } else { arms };

        let shown = purpose.shown().map(usize::from);
        let world =
            seed.filter(|_| options.arm.is_some() && purpose.camera_fps().is_none()).map(|seed| {
                let ledger = Ledger::new(
                    arms.clone(),
                    config.pick.min_diameter_mm..=config.pick.max_diameter_mm,
                );
                SharedWorld::new(World::new(seed, options.extent.sim_stops(), shown, ledger))
            });
        ensure!(
            world.is_none() || shown < Some(robot::ARMS),
            BadInput(format!("--arm-number: the simulated robot has {} arms", robot::ARMS))
        );
        let unamended = config == Config { record: config.record, ..base };
        Ok(Self {
            options,
            name,
            purpose,
            config,
            calibration,
            arms,
            simulated,
            unamended,
            recording,
            world,
        })
    }

    /// With the files and folders that it reads.
    pub fn feed(&self) -> Result<(Feed, Vec<PathBuf>)> {
        let &Self { options, name, purpose, .. } = self;
        let (extent, camera_fps) = (options.extent, purpose.camera_fps());
        // Another controller, or a second time round, leaves no use for the recorded one.
        let replayed = self.recording.as_ref().filter(|_| {
            !self.purpose.seeks_ball()
                && options.arm.is_none()
                && !extent.looped
                && camera_fps.is_none()
        });
        ensure!(
            replayed.is_some() || options.changes.is_none(),
            BadInput("--changes is for replaying one of Pippin's own recordings, without --arm or --loop".into())
        );
        if let Some(recording) = replayed {
            let entries = recording.entries(Pictures::Decode);
            let trusted = self.unamended
                && options.files.models.is_none()
                && options.backend.is_none()
                && options.detections.is_none()
                && options.changes.is_none();
            let replay = match purpose {
                Purpose::Pick => Replay::new(threads::read_ahead(entries), trusted, extent.frames),
                _ => Replay::new(entries, trusted, extent.frames),
            };
            return Ok((Feed::Replay(Box::new(replay)), recording.files.clone()));
        }
        if let Some(serial) = camera_serial(name) {
            let why = "--camera-fps is for a source that is no camera: set camera.fps in --config";
            ensure!(camera_fps.is_none(), BadInput(why.into()));
            let settings = self.config.camera.clone();
            let open = move || realsense::open(serial.as_deref(), &settings);
            return Ok((self.camera(open)?, Vec::new()));
        }
        let source = match (self.world.clone(), self.recording.clone()) {
            (Some(world), _) => {
                return Ok((Feed::Frames(Source::watching(world, extent)), Vec::new()));
            }
            (_, Some(its)) => {
                Source::recording(its.files.clone(), extent, move || Ok(its.frames()))?
            }
            _ => Source::open(name, extent, &options.topics)?,
        };
        let paths = source.paths.clone();
        let feed = match camera_fps {
            Some(fps) => {
                let reel = Reel::load(source.frames, fps)?;
                self.camera(move || Ok(Box::new(reel.clone())))?
            }
            None if purpose == Purpose::Pick => Feed::Frames(source.read_ahead()),
            None => Feed::Frames(source),
        };
        Ok((feed, paths))
    }

    fn camera(
        &self,
        open: impl FnMut() -> Result<Box<dyn Camera>> + Send + 'static,
    ) -> Result<Feed> {
        let mut camera = Live::start(open, Deadlines::default(), self.options.wait)?;
        camera.limit = self.options.extent.frames;
        Ok(Feed::Camera(camera))
    }

    /// The conditions of the run that made the source, if it is one of Pippin's own recordings.
    pub fn recorded(&self) -> Option<&Run> {
        self.recording.as_ref().map(|its| &its.run)
    }

    pub fn finder(&self, feed: &Feed) -> Result<Finder, BadInput> {
        let had_boxes = self.recorded().is_some_and(|run| run.given_boxes);
        Ok(match &self.options.detections {
            Some(path) => Finder::Given(CocoBoxes::read_for(self.name.as_ref(), path)?),
            None if self.purpose.seeks_ball() => Finder::AnythingRound,
            None if had_boxes && matches!(feed, Feed::Replay(_)) => Finder::Recorded(Vec::new()),
            None => Finder::Detector,
        })
    }

    pub fn harvest(&self) -> Harvest {
        let mut harvest = Harvest::new(self.config.pick, self.arms.clone());
        if self.purpose.shown().is_some() {
            harvest.halt(State::Starting, Reason::None);
        }
        harvest
    }

    pub fn line(&self) -> Result<Option<Line>> {
        let (options, baud) = (self.options, self.config.arm.baud);
        let open = |_| match options.port() {
            Some(path) => Line::to_device(path, baud, options.wait),
            None => Line::to_emulator(Rig { show: self.purpose.shown(), ..Rig::default() }, baud),
        };
        options.arm.as_ref().map(open).transpose()
    }

    /// Only a recording may, and never while a controller on a port waits to hear from Pippin.
    pub fn may_pause(&self) -> bool {
        self.purpose == Purpose::Pick
            && self.options.port().is_none()
            && camera_serial(self.name).is_none()
            && matches!(Source::sim_seed(self.name), Ok(None))
    }

    /// What a recording of this run says of it.
    pub fn describe(&self, models: Hashes, backend: Backend, finder: &Finder) -> Result<Run> {
        let mut config = self.config.clone();
        config.detect.models = config.detect.models.map(std::path::absolute).transpose()?;
        Ok(Run {
            pippin: env!("CARGO_PKG_VERSION").into(),
            started_us: SystemTime::UNIX_EPOCH.elapsed()?.as_micros() as u64,
            source: self.name.display().to_string(),
            models,
            config,
            calibration: self.calibration.clone(),
            simulated: self.simulated,
            backend,
            given_boxes: finder.is_given(),
        })
    }
}

/// `None` if `name` is no camera's, and `Some(None)` if it is any camera's.
pub fn camera_serial(name: &OsStr) -> Option<Option<String>> {
    let text = name.to_str()?;
    let ("realsense", serial) = text.split_once(':').unwrap_or((text, "")) else { return None };
    Some((!serial.is_empty()).then(|| serial.into()))
}
