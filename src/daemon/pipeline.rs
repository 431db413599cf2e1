//! The way of one frame, from pixels to decisions.

use anyhow::Result;

use super::blind::blindness;
use super::stopwatch::Stopwatch;
use crate::backend::Workers;
use crate::calibrate::Calibration;
use crate::camera::{DepthScale, Frame, Origin, Timing};
use crate::config::Config;
use crate::fruit::{Crop, Detection, Sighting};
use crate::harvest::{Harvest, Look, View};
use crate::perceive::{Cultivar, Finder};
use crate::size::Sizing;
use crate::tap::{Given, Processed};

/// How often a profile runs the networks first, so that their first-run costs are paid.
const WARM_UP_RUNS: usize = 3;

pub struct Pipeline {
    finder: Finder,
    workers: Workers,
    min_score: f32,
    cultivar: Option<Cultivar>,
    sizing: Sizing,
    /// For the scale of its camera's depth.
    calibration: Option<Calibration>,
    pub(super) may_be_live: bool,
    /// The next frame's number.
    pub(super) index: u64,
    /// It is to warm up on the next frame.
    pub(super) cold: bool,
    /// Some tap [wants](crate::tap::Tap::wants_given) what the harvest is given.
    pub(super) keeps_given: bool,
}

impl Pipeline {
    /// `shadow` keeps even a camera's targets to rehearsal.
    pub fn new(
        config: &Config,
        calibration: Option<Calibration>,
        workers: Workers,
        finder: Finder,
        shadow: bool,
    ) -> Self {
        Self {
            may_be_live: !shadow && matches!(finder, Finder::Detector),
            finder,
            workers,
            min_score: config.detect.min_score,
            cultivar: config.cultivar,
            sizing: config.size,
            calibration,
            index: 0,
            cold: false,
            keeps_given: false,
        }
    }

    /// Has it warm up before its first frame, and time the GPU's part of each stage.
    pub fn prepare_to_profile(&mut self) -> Result<()> {
        self.cold = true;
        self.workers.gpu.iter().try_for_each(|gpu| gpu.start_timing())
    }

    /// For further work on the frame that was processed last.
    pub fn depth_scale(&self, frame: &Frame) -> DepthScale {
        let stored = self.calibration.as_ref().and_then(|it| it.depth_scale_for(&frame.origin));
        stored.unwrap_or_default()
    }

    pub fn finder(&self) -> &Finder {
        &self.finder
    }

    pub fn workers(&mut self) -> &mut Workers {
        &mut self.workers
    }

    /// `at_ms` is when the frame was seen, on the clock that offers are made by.
    pub fn process(
        &mut self,
        frame: Frame,
        at_ms: u64,
        harvest: &mut Harvest,
    ) -> Result<Processed> {
        let mut watch = self.start(&frame, harvest)?;
        let (crops, sightings) = self.sight(&frame, harvest, &mut watch)?;
        let view = self.view(&frame, at_ms, harvest);
        Ok(self.decide(frame, crops, Look { view, sightings }, harvest, watch))
    }

    fn sight(
        &mut self,
        frame: &Frame,
        harvest: &Harvest,
        watch: &mut Stopwatch,
    ) -> Result<(Vec<Crop>, Vec<Sighting>)> {
        let scale = self.depth_scale(frame);
        let Workers { eyes, solver, .. } = &mut self.workers;

        watch.begin("detect");
        eyes.take(frame)?;
        let detections = self.finder.find(&mut **eyes, frame, self.min_score)?;

        watch.begin("segment");
        let crops = eyes.segment(frame, &detections)?;
        let mut crops = self.finder.confirm(&**eyes, crops, self.min_score);
        self.cultivar.iter().for_each(|cultivar| cultivar.judge(&mut crops));

        watch.begin("size");
        let mut sightings = self.sizing.sight(frame, &crops, scale, &mut **solver)?;

        watch.begin("decide");
        harvest.survey(&mut sightings, &crops, frame.depth.as_ref());
        Ok((crops, sightings))
    }

    fn decide(
        &mut self,
        frame: Frame,
        crops: Vec<Crop>,
        look: Look,
        harvest: &mut Harvest,
        watch: Stopwatch,
    ) -> Processed {
        let (index, view) = (self.index, look.view);
        let given = self.keeps_given.then(|| Given { before: harvest.clone(), look: look.clone() });
        let fruits = harvest.see(view, look.sightings);
        self.index += 1;
        Processed { index, frame, view, fruits, crops, given, timeline: watch.stop() }
    }

    /// Looks at a recorded frame again, as it was seen then. If that comes out differently and the
    /// recorded look is `trusted`, it is decided on that one. Returns whether it came out the same.
    pub(super) fn replay(
        &mut self,
        frame: Frame,
        recorded: Look,
        trusted: bool,
        harvest: &mut Harvest,
    ) -> Result<(Processed, bool)> {
        let boxes: Vec<Detection> = recorded.sightings.iter().map(|seen| seen.detection).collect();
        if let Finder::Recorded(given) = &mut self.finder {
            given.clone_from(&boxes);
        }
        let mut watch = self.start(&frame, harvest)?;
        let (mut crops, sightings) = self.sight(&frame, harvest, &mut watch)?;
        let alike = sightings == recorded.sightings;
        let mut look = recorded;
        look.view.blind = self.unlisted(&frame).or(look.view.blind);
        if trusted && !alike {
            crops = self.workers.eyes.segment(&frame, &boxes)?;
        } else {
            look.sightings = sightings;
        }
        Ok((self.decide(frame, crops, look, harvest, watch), alike))
    }

    fn start(&mut self, frame: &Frame, harvest: &Harvest) -> Result<Stopwatch> {
        if self.cold {
            self.warm_up(frame, harvest)?;
        }
        Ok(Stopwatch::start("frame", self.workers.gpu.clone()))
    }

    pub(super) fn warm_up(&mut self, frame: &Frame, harvest: &Harvest) -> Result<()> {
        self.cold = false;
        (0..WARM_UP_RUNS).try_for_each(|_| {
            self.sight(frame, harvest, &mut Stopwatch::start("warm-up", None)).map(drop)
        })
    }

    fn unlisted(&self, frame: &Frame) -> Option<pippin_wire::Reason> {
        self.finder.covers(frame).is_err().then_some(View::UNLISTED)
    }

    fn view(&self, frame: &Frame, at_ms: u64, harvest: &Harvest) -> View {
        View {
            at_ms,
            still: frame.timing == Timing::Still,
            recorded: frame.origin == Origin::Recording,
            live: self.may_be_live && harvest.arms().may_follow(&frame.origin).is_ok(),
            blind: self.unlisted(frame).or(blindness(frame)),
        }
    }
}
