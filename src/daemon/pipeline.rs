//! The way of one frame, from pixels to decisions.

use std::time::{Duration, Instant};

use anyhow::Result;

use crate::camera::{Frame, Timing};
use crate::config::Config;
use crate::error::BadInput;
use crate::harvest::{Harvest, View};
use crate::infer::{Models, Runtime};
use crate::perceive::{CocoBoxes, Detector, Finder, Segmenter};
use crate::size::Sizing;
use crate::tap::Processed;

pub struct Pipeline {
    finder: Finder,
    segmenter: Segmenter,
    min_score: f32,
    sizing: Sizing,
    pub(super) harvest: Harvest,
    processed: u64,
}

impl Pipeline {
    /// `given` boxes replace the detector's.
    pub fn new(
        config: &Config,
        runtime: &Runtime,
        models: &Models,
        given: Option<CocoBoxes>,
    ) -> Result<Self, BadInput> {
        Ok(Self {
            finder: match given {
                Some(boxes) => Finder::Given(boxes),
                None => Finder::Network(Box::new(Detector::new(runtime, &models.detector)?)),
            },
            segmenter: Segmenter::new(runtime, &models.segmenter)?,
            min_score: config.detect.min_score,
            sizing: config.size,
            harvest: Harvest::new(config.pick),
            processed: 0,
        })
    }

    /// `at_ms` is when the frame was seen, on the clock that offers are made by.
    pub fn process(&mut self, frame: Frame, at_ms: u64) -> Result<Processed> {
        let mut watch = Stopwatch::start();

        let detections = self.finder.find(&frame, self.min_score)?;
        watch.lap("detect");

        let crops = self.segmenter.segment(&frame, &detections)?;
        let crops = self.finder.confirm(crops, self.min_score);
        watch.lap("segment");

        let camera = frame.depth.as_ref().map(|depth| &depth.intrinsics);
        let sightings = crops.iter().map(|crop| self.sizing.sight(crop, camera)).collect();
        watch.lap("size");

        let fruits = self.harvest.see(view(&frame, at_ms), sightings);
        watch.lap("decide");

        let index = self.processed;
        self.processed += 1;
        Ok(Processed { index, frame, fruits, crops, stages: watch.laps })
    }

    /// Runs the networks and keeps nothing, so that their first-run costs are paid.
    pub fn warm_up(&mut self, frame: &Frame) -> Result<()> {
        let detections = self.finder.find(frame, self.min_score)?;
        self.segmenter.segment(frame, &detections).map(drop)
    }
}

fn view(frame: &Frame, at_ms: u64) -> View {
    View {
        at_ms,
        still: frame.timing == Timing::Still,
        has_depth: frame
            .depth
            .as_ref()
            .is_some_and(|depth| depth.image.iter().any(|&units| units > 0)),
        width_px: frame.colour.width(),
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
