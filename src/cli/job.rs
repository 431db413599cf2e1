//! Turns options into a daemon and its taps, and sees it through a source.

use std::cell::LazyCell;
use std::ffi::OsStr;
use std::io::{self, Write};
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use anyhow::{Result, bail};
use indicatif::{ProgressBar, ProgressStyle};

use super::options::Options;
use super::outputs::Outputs;
use super::setting::Setting;
use super::{TERMINAL, logger, signals};
use crate::backend::Workers;
use crate::daemon::{Daemon, Feed, Health, Journal, Pipeline, Playback, Published, Robot};
use crate::error::{BadInput, is_closed_pipe};
use crate::harvest::Harvest;
use crate::infer::Backend;
use crate::inputs::Inputs;
use crate::record::{Hashes, Recorder};
use crate::report::Summary;
use crate::sim::SharedWorld;
use crate::source::Source;
use crate::tap::{Background, Destination, Tap};
use crate::web;

const PROGRESS_BAR: &str = "the progress bar";

pub struct Job {
    pub daemon: Daemon,
    pub backend: Backend,
    pub inputs: Inputs,
    harvest: Harvest,
    world: Option<SharedWorld>,
    outputs: Outputs,
    _status: Option<Published>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Purpose {
    Pick,
    /// It does not read ahead: decoding the next frame would take a core from the one being timed.
    Profile {
        /// The source is to play the part of a camera.
        camera_fps: Option<u32>,
    },
    /// This arm shows a ball, and nothing is offered.
    Calibrate {
        arm: u8,
    },
    /// A ball of known size is in view.
    CheckRig,
}

impl Purpose {
    pub fn shown(self) -> Option<u8> {
        if let Self::Calibrate { arm } = self { Some(arm) } else { None }
    }

    /// Then no calibration applies, and no recorded sighting stands.
    pub fn seeks_ball(self) -> bool {
        matches!(self, Self::Calibrate { .. } | Self::CheckRig)
    }

    pub fn camera_fps(self) -> Option<u32> {
        if let Self::Profile { camera_fps } = self { camera_fps } else { None }
    }
}

impl Job {
    /// `name` is the source's.
    pub fn new(options: &Options, name: &OsStr, purpose: Purpose) -> Result<(Self, Feed)> {
        let setting = Setting::new(options, name, purpose)?;
        let (config, access) = (&setting.config, options.web.access(setting.may_pause())?);
        let models = config.detect.load_models()?;
        let hashes = LazyCell::new(|| Hashes::from(&models));
        if setting.recorded().is_some_and(|run| run.models != *hashes) {
            log::info!("these are not the models that it was recorded with");
        }
        let (mut feed, paths) = setting.feed()?;
        let live = matches!(feed, Feed::Camera(_));
        let (finder, harvest, line) = (setting.finder(&feed)?, setting.harvest(), setting.line()?);

        let read = options.inputs().chain(&config.arm.calibration);
        let mut inputs = Inputs::new(read.chain(&paths).chain(&models.files));
        let check = |first| Recorder::check(first, config.record, &inputs, live);
        let series = options.record.as_deref().map(check).transpose()?;
        let mut outputs = Outputs::new(options, &mut inputs)?;
        if let (Feed::Replay(replay), Some(path)) = (&mut feed, &options.changes) {
            replay.changes = Some(outputs.open(path, &inputs)?);
        }

        let health = Health::new(name.display().to_string());
        let (_status, stop) = (publish(&health, live), Arc::new(AtomicBool::new(false)));
        let playback = setting.may_pause().then(|| Playback::new(options.web.paused));
        if let Some(access) = access {
            outputs
                .add("--web", web::start(access, health.clone(), playback.clone(), options.wait)?);
        }

        let mut robot = line.map(|line| Robot::new(line, setting.world.clone(), stop.clone()));
        // This comes last, since a first start on a GPU takes minutes.
        let workers = match (Workers::start(config.detect.backend, &models), &mut robot) {
            (Err(why), Some(robot)) if !why.is::<BadInput>() => {
                return Err(robot.report_fault(harvest, why));
            }
            (started, _) => started?,
        };
        let backend = workers.backend;
        if let Some(series) = series {
            let run = setting.describe(Hashes::clone(&hashes), backend, &finder)?;
            outputs.add("--record", Recorder::new(series, run, inputs.clone(), live));
        }
        signals::stop_on_signal(&stop)?;
        health.ready(backend)?;
        let pipeline = Pipeline::new(config, setting.calibration, workers, finder, options.shadow);
        let daemon = Daemon { pipeline, robot, realtime: options.realtime, playback, stop, health };
        Ok((
            Self { daemon, backend, inputs, harvest, world: setting.world, outputs, _status },
            feed,
        ))
    }

    /// Opens a further output of the subcommand's own.
    pub fn open(&mut self, path: &Path) -> Result<Destination, BadInput> {
        self.outputs.open(path, &self.inputs)
    }

    /// On a camera it gets a thread of its own, as the options' outputs do.
    pub fn add_output(&mut self, option: &'static str, tap: impl Tap + Send + 'static) {
        self.outputs.add(option, tap)
    }

    /// `extra` is a tap of the subcommand's own.
    pub fn run(&mut self, mut feed: Feed, extra: Option<&mut dyn Tap>) -> Result<Summary> {
        let (mut summary, mut health) = (Summary::default(), self.daemon.health.clone());

        let (mut outputs, mut background) = (std::mem::take(&mut self.outputs.taps), Vec::new());
        outputs.push((PROGRESS_BAR, Box::new(progress_bar(&feed)?)));
        if let Feed::Camera(_) = feed {
            logger::never_block()?;
            background = outputs
                .drain(..)
                .map(|(name, tap)| Background::start(name, tap))
                .collect::<Result<_>>()?;
        }
        let tallies: Vec<_> = background.iter().map(Background::tally).collect();
        let mut taps: Vec<&mut dyn Tap> = vec![&mut summary, &mut health];
        taps.extend(outputs.iter_mut().map(|(_, tap)| &mut **tap as &mut dyn Tap));
        taps.extend(extra.map(|tap| tap as &mut dyn Tap));
        let result =
            self.daemon.run(&mut feed, Journal::new(self.harvest.clone(), taps, background));
        summary.missed_frames = tallies.iter().map(|tally| tally()).collect();
        summary.missed_frames.remove(PROGRESS_BAR);
        summary.truth = self.world.as_ref().map(|world| world.lock().ledger.clone());
        summary.verdict = if let Feed::Replay(replay) = feed { Some(replay.verdict) } else { None };
        match result {
            // A closed pipe ends the program quietly, unless that leaves a file unfinished.
            Err(why) if self.outputs.has_files && is_closed_pipe(&why) => {
                bail!("{why:#}; the other outputs are incomplete")
            }
            result => result.map(|()| summary),
        }
    }

    /// Text for a person goes to standard output, unless JSON has it.
    pub fn print(&self, text: impl std::fmt::Display) -> Result<()> {
        log::logger().flush();
        if self.outputs.has_stdout {
            write!(io::stderr(), "{text}")?
        } else {
            write!(io::stdout(), "{text}")?
        }
        Ok(())
    }
}

/// Has it answer `pippin status`, if it can.
fn publish(health: &Health, live: bool) -> Option<Published> {
    let level = if live { log::Level::Warn } else { log::Level::Debug };
    let complain = |why: &_| log::log!(level, "`pippin status` will not find this run: {why:#}");
    health.publish().inspect_err(complain).ok()
}

/// It shows only on a terminal.
fn progress_bar(feed: &Feed) -> Result<ProgressBar> {
    let (bar, template) = match feed {
        Feed::Frames(Source { length: Some(frames), .. }) => {
            (ProgressBar::new(*frames), "{wide_bar} {pos}/{len} frames, {eta} left")
        }
        _ => (ProgressBar::no_length(), "{spinner} {pos} frames in {elapsed}"),
    };
    Ok(TERMINAL.add(bar.with_style(ProgressStyle::with_template(template)?)))
}
