//! Finds fruit in a frame, and cuts each one out with its masks and ripeness.

mod align;
mod cpu;
mod cultivar;
mod detect;
mod gpu;
mod patch;
mod segment;
mod shrink;
mod teachers;
mod tighten;

use anyhow::Result;

pub use align::aligned;
pub use cpu::CpuEyes;
pub use cultivar::{Cultivar, Example, Skin};
pub use detect::HeatMap;
pub use gpu::{BATCHES, GpuEyes, Pixels};
pub use segment::Cutter;
pub use shrink::Shrinker;
pub use teachers::TeacherEyes;

use crate::camera::{Frame, Rect};
use crate::coco::CocoBoxes;
use crate::error::BadInput;
use crate::fruit::{Crop, Detection};

/// Two crops whose whole fruit overlap more than this show one fruit, split by a branch or a leaf.
const SAME_FRUIT_IOU: f32 = 0.6;

/// The pixel work and the two networks, on the CPU or on the GPU.
pub trait Eyes {
    /// Called once for each frame, before the other two.
    fn take(&mut self, _frame: &Frame) -> Result<()> {
        Ok(())
    }

    /// The boxes that may reach `min_score`.
    fn detect(&mut self, frame: &Frame, min_score: f32) -> Result<Vec<Detection>>;

    /// One crop for each box.
    fn segment(&mut self, frame: &Frame, detections: &[Detection]) -> Result<Vec<Crop>>;

    /// Whether a box is better redrawn from its mask.
    fn has_coarse_boxes(&self) -> bool {
        true
    }
}

/// Where boxes come from.
pub enum Finder {
    Detector,
    /// The detector, which takes a ball for an apple, with nothing ruled out for being one.
    AnythingRound,
    Given(CocoBoxes),
    /// The boxes that a recorded run was given for the frame at hand.
    Recorded(Vec<Detection>),
}

impl Finder {
    pub fn is_given(&self) -> bool {
        matches!(self, Self::Given(_) | Self::Recorded(_))
    }

    /// Says so if the given boxes say nothing of this frame, not even that it has no fruit.
    pub fn covers(&self, frame: &Frame) -> Result<(), BadInput> {
        if let Self::Given(boxes) = self { boxes.image_of(frame).map(drop) } else { Ok(()) }
    }

    pub fn find(
        &self,
        eyes: &mut dyn Eyes,
        frame: &Frame,
        min_score: f32,
    ) -> Result<Vec<Detection>> {
        match self {
            Self::Detector | Self::AnythingRound => eyes.detect(frame, min_score),
            Self::Given(_) if self.covers(frame).is_err() => Ok(Vec::new()),
            Self::Given(boxes) => Ok(boxes.of(frame, min_score)?),
            Self::Recorded(boxes) => {
                Ok(boxes.iter().filter(|found| found.score >= min_score).copied().collect())
            }
        }
    }

    /// Weighs the detector's scores by the segmenter's closer look, and leaves one crop for each
    /// fruit, best first, with its box tightened. Given boxes all stay as they are.
    pub fn confirm(&self, eyes: &dyn Eyes, mut crops: Vec<Crop>, min_score: f32) -> Vec<Crop> {
        if self.is_given() {
            return crops;
        }
        if let Self::Detector = self {
            // The root leaves a plain fruit in, to be reported, when it is only half taken for a ball.
            crops.iter_mut().for_each(|crop| crop.detection.score *= crop.apple.sqrt());
        }
        crops.sort_by(|a, b| b.detection.score.total_cmp(&a.detection.score));
        let mut kept: Vec<Rect> = Vec::new();
        crops.retain(|crop| {
            let whole = crop.whole_bounds().unwrap_or(crop.detection.bounds);
            let keep = crop.detection.score >= min_score
                && kept.iter().all(|other| other.iou(&whole) <= SAME_FRUIT_IOU);
            kept.extend(keep.then_some(whole));
            keep
        });
        for crop in crops.iter_mut().filter(|_| eyes.has_coarse_boxes()) {
            crop.detection.bounds = tighten::tightened(crop).unwrap_or(crop.detection.bounds);
        }
        crops
    }
}

fn sigmoid(logit: f32) -> f32 {
    1.0 / (1.0 + (-logit).exp())
}
