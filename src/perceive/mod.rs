//! Finds fruit in a frame, and cuts each one out with its masks and ripeness.

mod coco;
mod detect;
mod patch;
mod segment;

use anyhow::Result;

pub use coco::CocoBoxes;
pub use detect::Detector;
pub use segment::Segmenter;

use crate::camera::{Frame, Rect};
use crate::fruit::{Crop, Detection};

/// Two crops whose whole fruit overlap more than this show one fruit, split by a branch or a leaf.
const SAME_FRUIT_IOU: f32 = 0.6;

/// Where boxes come from.
pub enum Finder {
    Network(Box<Detector>),
    Given(CocoBoxes),
}

impl Finder {
    /// The boxes that may reach `min_score`.
    pub fn find(&mut self, frame: &Frame, min_score: f32) -> Result<Vec<Detection>> {
        match self {
            Self::Network(detector) => detector.detect(&frame.colour, min_score),
            Self::Given(boxes) => Ok(boxes.of(frame, min_score)?),
        }
    }

    /// Weighs the detector's scores by the segmenter's closer look, and leaves one crop for each
    /// fruit, best first. Given boxes all stay as they are.
    pub fn confirm(&self, mut crops: Vec<Crop>, min_score: f32) -> Vec<Crop> {
        if let Self::Given(_) = self {
            return crops;
        }
        crops.iter_mut().for_each(|crop| crop.detection.score *= crop.apple);
        crops.sort_by(|a, b| b.detection.score.total_cmp(&a.detection.score));
        let mut kept: Vec<Rect> = Vec::new();
        crops.retain(|crop| {
            let whole = crop.whole_bounds().unwrap_or(crop.detection.bounds);
            let keep = crop.detection.score >= min_score
                && kept.iter().all(|other| other.iou(&whole) <= SAME_FRUIT_IOU);
            kept.extend(keep.then_some(whole));
            keep
        });
        crops
    }
}

fn sigmoid(logit: f32) -> f32 {
    1.0 / (1.0 + (-logit).exp())
}
