//! One JSON line a frame. It holds no wall-clock value, so two runs compare byte for byte.

use serde::Serialize;

use super::{Destination, Processed, Tap, rounded};
use crate::fruit::Fruit;

#[derive(Serialize)]
struct FrameLine<'a> {
    frame: u64,
    name: &'a str,
    fruits: Vec<FruitEntry>,
}

#[derive(Serialize)]
struct FruitEntry {
    track: u32,
    r#box: [f64; 4],
    score: f64,
    ripeness: f64,
    ripe: bool,
    red_share: Option<f64>,
    visible: f64,
    diameter_mm: Option<f64>,
    diameter_sd_mm: Option<f64>,
    position_m: Option<[f64; 3]>,
    decision: &'static str,
    reason: &'static str,
}

impl From<&Fruit> for FruitEntry {
    fn from(Fruit { track, sighting, reason }: &Fruit) -> Self {
        let size = sighting.size.ok();
        Self {
            track: *track,
            r#box: sighting.detection.bounds.xywh().map(|pixels| rounded(pixels, 1)),
            score: rounded(sighting.detection.score, 3),
            ripeness: rounded(sighting.ripeness, 3),
            ripe: sighting.is_ripe(),
            red_share: sighting.red_share.map(|share| rounded(share, 2)),
            visible: rounded(sighting.visible, 2),
            diameter_mm: size.map(|size| rounded(size.diameter_mm, 1)),
            diameter_sd_mm: size.map(|size| rounded(size.diameter_sd_mm, 1)),
            position_m: size.map(|size| size.centre_m.map(|metres| rounded(metres, 3)).into()),
            decision: reason.decision().into(),
            reason: reason.into(),
        }
    }
}

impl Tap for Destination {
    fn observe(&mut self, processed: &Processed) -> anyhow::Result<()> {
        let fruits = processed.fruits.iter().map(FruitEntry::from).collect();
        self.write(&FrameLine { frame: processed.index, name: &processed.frame.name, fruits })
    }
}
