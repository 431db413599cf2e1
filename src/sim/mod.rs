//! A simulated orchard with known truth, and an emulated arm controller.
//! The pipeline meets them only as it meets the real ones: through frames and a serial port.

mod controller;
mod mesh;
mod orchard;
mod plant;
mod render;
mod stereo;

pub use controller::{Controller, Event, Rig};
pub use orchard::Scene;
pub use plant::Apple;
pub use render::TrueMasks;
