//! Ways to watch the pipeline. A tap sees each frame's results and changes none of them.

mod destination;
mod jsonl;
mod overlay;

use std::time::Duration;

pub use destination::{Destination, Inputs};
pub use overlay::{Overlays, save_overlay};

use crate::camera::Frame;
use crate::fruit::{Crop, Fruit};

/// All that became of one frame.
pub struct Processed {
    /// Counts from 0.
    pub index: u64,
    pub frame: Frame,
    pub fruits: Vec<Fruit>,
    /// One for each of `fruits`.
    pub crops: Vec<Crop>,
    /// What it last said, if it has been heard.
    pub controller: Option<pippin_wire::Status>,
    /// How long each stage took, in their order.
    pub stages: Vec<(&'static str, Duration)>,
}

pub trait Tap {
    fn observe(&mut self, processed: &Processed) -> anyhow::Result<()>;
}

impl Tap for indicatif::ProgressBar {
    fn observe(&mut self, _: &Processed) -> anyhow::Result<()> {
        self.inc(1);
        Ok(())
    }
}

/// So that 71.2 is written as 71.2.
pub fn rounded(value: impl Into<f64>, decimals: i32) -> f64 {
    let scale = 10_f64.powi(decimals);
    (value.into() * scale).round() / scale + 0.0 // adding zero turns -0.0 into 0.0
}
