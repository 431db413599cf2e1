//! The way of one frame, from pixels to decisions.

use std::time::{Duration, Instant};

use anyhow::Result;

use crate::camera::{Frame, Origin, Timing};
use crate::config::Config;

use super::blind::blindness;
use crate::backend::Workers;
use crate::harvest::{Harvest, View};
use crate::perceive::Finder;
use crate::size::Sizing;
use crate::tap::Processed;

pub struct Pipeline {
    finder: Finder,
    workers: Workers,
    min_score: f32,
    sizing: Sizing,
    may_be_live: bool,
    pub(super) harvest: Harvest,
    processed: u64,
}

impl Pipeline {
    /// `shadow` keeps even a camera's targets to rehearsal.
    pub fn new(
        config: &Config,
        workers: Workers,
        finder: Finder,
        harvest: Harvest,
        shadow: bool,
    ) -> Self {
        Self {
            may_be_live: !shadow && matches!(finder, Finder::Detector),
            finder,
            workers,
            min_score: config.detect.min_score,
            sizing: config.size,
            harvest,
            processed: 0,
        }
    }

    /// `at_ms` is when the frame was seen, on the clock that offers are made by.
    pub fn process(&mut self, frame: Frame, at_ms: u64) -> Result<Processed> {
        let Workers { eyes, solver, .. } = &mut self.workers;
        let mut watch = Stopwatch::start();

        eyes.take(&frame)?;
        let detections = self.finder.find(&mut **eyes, &frame, self.min_score)?;
        watch.lap("detect");

        let crops = eyes.segment(&frame, &detections)?;
        let crops = self.finder.confirm(crops, self.min_score);
        watch.lap("segment");

        let camera = frame.depth.as_ref().map(|depth| &depth.intrinsics);
        let mut sightings = self.sizing.sight(&crops, camera, &mut **solver)?;
        watch.lap("size");

        self.harvest.survey(&mut sightings, &crops, frame.depth.as_ref());
        let fruits = self.harvest.see(self.view(&frame, at_ms), sightings);
        watch.lap("decide");

        let index = self.processed;
        self.processed += 1;
        let controller = self.harvest.controller().cloned();
        Ok(Processed { index, frame, fruits, crops, controller, stages: watch.laps })
    }

    /// Runs the networks and keeps nothing, so that their first-run costs are paid.
    pub fn warm_up(&mut self, frame: &Frame) -> Result<()> {
        let eyes = &mut *self.workers.eyes;
        eyes.take(frame)?;
        let detections = self.finder.find(eyes, frame, self.min_score)?;
        eyes.segment(frame, &detections).map(drop)
    }

    fn view(&self, frame: &Frame, at_ms: u64) -> View {
        View {
            at_ms,
            still: frame.timing == Timing::Still,
            recorded: frame.origin == Origin::Recording,
            live: self.may_be_live && self.harvest.arms().may_follow(&frame.origin),
            blind: blindness(frame),
        }
    }
}

struct Stopwatch {
    last: Instant,
    laps: Vec<(&'static str, Duration)>,
}

impl Stopwatch {
    fn start() -> Self {
        Self { last: Instant::now(), laps: Vec::new() }
    }

    fn lap(&mut self, stage: &'static str) {
        let before = std::mem::replace(&mut self.last, Instant::now());
        self.laps.push((stage, self.last - before));
    }
}
