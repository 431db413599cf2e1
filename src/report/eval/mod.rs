//! Holds Pippin against annotated frames: detection as COCO scores it, sizes against a caliper,
//! and decisions against what was due.

mod calipers;
mod decisions;
mod detection;
mod errors;
mod findings;
mod gallery;
mod matching;
mod page;
mod plot;
mod sheets;
mod sizes;
mod truth;

use std::collections::HashSet;

use anyhow::Result;

use decisions::Decisions;
use detection::Finds;
pub use findings::{Findings, Setup};
use gallery::Galleries;
use matching::{LOOSE_IOU, Pairs};
pub use page::page;
pub use sheets::{detection_sheet, fruit_sheet, sizing_sheet};
pub use sizes::Methods;
use sizes::Sizes;
use truth::Label;
pub use truth::Truth;

use crate::camera::{Frame, Timing};
use crate::daemon::Pipeline;
use crate::fruit::Sighting;
use crate::harvest::{Harvest, Policy};
use crate::tap::Processed;

/// Keeps a few numbers for each box, and of the pictures only the galleries' patches.
pub struct Evaluation {
    truth: Truth,
    frames: HashSet<String>,
    unlisted_frames: usize,
    finds: Finds,
    sizes: Sizes,
    decisions: Decisions,
    galleries: Galleries,
}

/// One frame's labels, beside what Pippin made of it.
struct Compared<'a> {
    processed: &'a Processed,
    /// Those of its fruit.
    sightings: Vec<Sighting>,
    labels: &'a [Label],
    /// At [`LOOSE_IOU`].
    pairs: Pairs,
}

impl Evaluation {
    pub fn new(truth: Truth, methods: Methods, policy: Policy) -> Self {
        Self {
            truth,
            frames: HashSet::new(),
            unlisted_frames: 0,
            finds: Finds::default(),
            sizes: Sizes::new(methods),
            decisions: Decisions::new(policy),
            galleries: Galleries::default(),
        }
    }

    /// The detector runs once, and the segmenter once on its boxes and once on the annotated ones.
    pub fn add(
        &mut self,
        frame: Frame,
        pipeline: &mut Pipeline,
        harvest: &mut Harvest,
    ) -> Result<()> {
        let Some(image) = self.truth.of(&frame)? else {
            self.unlisted_frames += 1;
            return Ok(());
        };
        pipeline.finder().covers(&frame)?;
        // A label belongs to one picture, so each is judged on its one look.
        let processed = &pipeline.process(Frame { timing: Timing::Still, ..frame }, 0, harvest)?;
        let sightings: Vec<_> = processed.fruits.iter().map(|it| it.sighting.clone()).collect();
        let pairs = Pairs::new(&sightings, &image.labels, LOOSE_IOU);
        let compared = Compared { processed, sightings, labels: &image.labels, pairs };

        self.frames.insert(processed.frame.name.clone());
        self.finds.add(&compared, image, &self.truth);
        self.sizes.add(&compared, pipeline.depth_scale(&processed.frame), pipeline.workers())?;
        self.decisions.add(&compared);
        self.galleries.add(&compared, self.truth.exhaustive)
    }

    pub fn is_empty(&self) -> bool {
        self.frames.is_empty()
    }

    /// Every box that was scored, as a COCO list of results.
    pub fn results(&self) -> Result<Vec<u8>> {
        Ok(serde_json::to_vec(&self.finds.results)?)
    }
}
