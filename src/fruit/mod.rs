//! The plain data that the stages hand on: `Detection`, `Crop`, `Sighting`, `Fruit`, `Target`.

mod crop;
mod decision;

pub use crop::{Crop, Edge, Window};
pub use decision::{Decision, Reason};

use crate::camera::{Rect, Vec3};

/// A box around what can be seen of one fruit.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Detection {
    pub bounds: Rect,
    /// From 0 to 1.
    pub score: f32,
}

/// What one frame shows of one fruit.
#[derive(Clone, Debug, PartialEq)]
pub struct Sighting {
    pub detection: Detection,
    /// The chance that this is an apple, and not a ball or a leaf.
    pub apple: f32,
    /// The chance that it is ripe.
    pub ripeness: f32,
    /// The share of its visible skin that is red. It is reported, and decides nothing.
    pub red_share: Option<f32>,
    /// The share of the whole fruit that is in view.
    pub visible: f32,
    pub size: Result<Measurement, Unsized>,
}

impl Sighting {
    pub fn is_ripe(&self) -> bool {
        self.ripeness >= 0.5
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Measurement {
    pub diameter_mm: f32,
    /// One standard deviation.
    pub diameter_sd_mm: f32,
    pub centre_m: Vec3,
    /// The point of visible skin that most nearly faces the camera.
    pub contact_m: Vec3,
}

/// Why a fruit has no size.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unsized {
    NoDepth,
    /// Too little of its outline is its own.
    Occluded,
    /// The fit failed, or gave something that no apple is.
    Implausible,
}

/// A sighting with an identity and a verdict.
#[derive(Clone, Debug, PartialEq)]
pub struct Fruit {
    pub track: u32,
    pub sighting: Sighting,
    pub reason: Reason,
}

/// A fruit that is on offer to one arm.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Target {
    pub id: u32,
    pub arm: u8,
    pub size: Measurement,
    pub ripeness: f32,
    /// How long the offer stays good.
    pub valid_ms: u32,
}

/// All that Pippin has to tell the controller at one moment.
#[derive(Clone, Debug, PartialEq)]
pub struct Offer {
    pub state: pippin_wire::State,
    pub reason: pippin_wire::Reason,
    pub pickable: usize,
    pub waiting: usize,
    pub targets: Vec<Target>,
}
