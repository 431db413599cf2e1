//! One JSON line a frame. It holds no wall-clock value, so two runs compare byte for byte.

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::{Destination, Event, Note, Processed, Tap};
use crate::camera::Rect;
use crate::fruit::{Decision, Fruit, Reason};
use crate::numbers::rounded;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct FrameLine {
    pub frame: u64,
    pub name: String,
    pub fruits: Vec<FruitEntry>,
    /// `--detections` says nothing of this frame, so it may have fruit.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub unlisted: bool,
    /// How many lines before this one could not be written.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub gap: Option<u64>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct FruitEntry {
    pub track: u32,
    pub r#box: [f64; 4],
    pub score: f64,
    pub ripeness: Option<f64>,
    pub ripe: Option<bool>,
    pub red_share: Option<f64>,
    pub visible: f64,
    pub diameter_mm: Option<f64>,
    pub diameter_sd_mm: Option<f64>,
    pub position_m: Option<[f64; 3]>,
    pub decision: Decision,
    pub reason: Reason,
}

impl From<&Processed> for FrameLine {
    fn from(Processed { index, frame, view, fruits, .. }: &Processed) -> Self {
        let fruits = fruits.iter().map(FruitEntry::from).collect();
        Self {
            frame: *index,
            name: frame.name.clone(),
            fruits,
            unlisted: view.is_unlisted(),
            gap: None,
        }
    }
}

impl From<&Fruit> for FruitEntry {
    fn from(&Fruit { track, ref sighting, reason }: &Fruit) -> Self {
        let size = sighting.size.ok();
        Self {
            track,
            r#box: sighting.detection.bounds.xywh().map(|pixels| rounded(pixels, 1)),
            score: rounded(sighting.detection.score, 3),
            ripeness: sighting.ripeness.map(|chance| rounded(chance, 3)),
            ripe: sighting.is_ripe(),
            red_share: sighting.red_share.map(|share| rounded(share, 2)),
            visible: rounded(sighting.visible, 2),
            diameter_mm: size.map(|size| rounded(size.diameter_mm, 1)),
            diameter_sd_mm: size.map(|size| rounded(size.diameter_sd_mm, 1)),
            position_m: size.map(|size| size.centre_m.map(|metres| rounded(metres, 3)).into()),
            decision: reason.decision(),
            reason,
        }
    }
}

impl FruitEntry {
    pub fn bounds(&self) -> Rect {
        Rect::from_xywh(self.r#box.map(|pixels| pixels as f32))
    }
}

pub struct Lines {
    destination: Destination,
    missed: u64,
}

impl From<Destination> for Lines {
    fn from(destination: Destination) -> Self {
        Self { destination, missed: 0 }
    }
}

impl Tap for Lines {
    fn observe(&mut self, processed: &Processed) -> Result<()> {
        let gap = (self.missed > 0).then_some(self.missed);
        self.destination.write(&FrameLine { gap, ..processed.into() })?;
        self.missed = 0;
        Ok(())
    }

    fn note(&mut self, note: &Note) -> Result<()> {
        if let Event::Gap { frames, .. } = note.event {
            self.missed += frames;
        }
        Ok(())
    }
}
