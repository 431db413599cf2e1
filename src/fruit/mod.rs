//! The plain data that the stages hand on: `Detection`, `Crop`, `Sighting`, `Fruit`, `Target`.

mod crop;
mod decision;
mod depth;
mod ripeness;

pub use crop::{Crop, Edge, Window};
pub use decision::{Decision, Reason};

use pippin_wire::{MAX_ARMS, Point, Tick};
use serde::{Deserialize, Serialize};

use crate::camera::{DepthScale, Rect, Vec3};

/// A packhouse grade is about this wide.
pub const GRADE_MM: f32 = 3.0;

/// A box around what can be seen of one fruit.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Detection {
    pub bounds: Rect,
    /// From 0 to 1.
    pub score: f32,
}

/// What one frame shows of one fruit.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Sighting {
    pub detection: Detection,
    /// The chance that this is an apple, and not a ball or a leaf.
    pub apple: f32,
    /// The chance that it is ripe, unless it shows no colour to judge that by.
    pub ripeness: Option<f32>,
    /// The share of its visible skin that is red. It is reported, and decides nothing.
    pub red_share: Option<f32>,
    /// The share of the whole fruit that is in view.
    pub visible: f32,
    pub size: Result<Measurement, Unsized>,
    /// For each arm.
    pub ways: [Way; MAX_ARMS],
}

/// What the depth picture shows of an arm's way in to a fruit.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Way {
    #[default]
    Unknown,
    Blocked,
    Clear,
}

impl Sighting {
    pub fn is_ripe(&self) -> Option<bool> {
        self.ripeness.map(|chance| chance >= 0.5)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Measurement {
    pub diameter_mm: f32,
    /// One standard deviation.
    pub diameter_sd_mm: f32,
    pub centre_m: Vec3,
    /// The point of visible skin that most nearly faces the camera.
    pub contact_m: Vec3,
}

impl Measurement {
    /// With the diameter in true millimetres, and the doubt about those in its deviation.
    pub fn corrected(self, DepthScale { correction, sd }: DepthScale) -> Self {
        Self {
            diameter_mm: correction * self.diameter_mm,
            diameter_sd_mm: correction * self.diameter_sd_mm.hypot(sd * self.diameter_mm),
            ..self
        }
    }
}

/// Why a fruit has no size.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Unsized {
    NoDepth,
    /// Too little of its outline is its own.
    Occluded,
    /// The fit failed, or gave something that no apple is.
    Implausible,
}

/// A sighting with an identity and a verdict.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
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
    /// In that arm's base frame.
    pub size: Measurement,
    pub ripeness: f32,
    /// On the controller's clock.
    pub expiry: Tick,
}

/// All that Pippin has to tell the controller at one moment.
#[derive(Clone, Debug, PartialEq)]
pub struct Offer {
    /// The tick of the controller's last status, unless its state is unknown.
    pub heard: Option<Tick>,
    /// Whether it may move real arms.
    pub live: bool,
    pub state: pippin_wire::State,
    pub reason: pippin_wire::Reason,
    pub pickable: usize,
    pub waiting: usize,
    pub targets: Vec<Target>,
}

pub fn metres(Point { x, y, z }: Point) -> Vec3 {
    Vec3::new(x.into(), y.into(), z.into()) / 1000.0
}

pub fn millimetres(metres: Vec3) -> Point {
    let [x, y, z] = metres.map(|along| (1000.0 * along).round() as i16).into();
    Point { x, y, z }
}
