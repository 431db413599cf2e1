//! One decoded colour picture, with the depth that was taken with it.

use image::{ImageBuffer, Luma, RgbImage};

use super::Intrinsics;

/// Distance along the optical axis in the camera's own units; 0 is no reading.
pub type DepthImage = ImageBuffer<Luma<u16>, Vec<u16>>;

#[derive(Clone)]
pub struct Frame {
    pub name: String,
    pub timing: Timing,
    pub colour: RgbImage,
    pub depth: Option<Depth>,
}

/// How a frame relates to the one before it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Timing {
    /// A picture on its own: nothing carries over to it or from it.
    Still,
    /// Part of a sequence, taken this long after the source started.
    At { ms: u64 },
}

/// Depth aligned to the colour picture, pixel for pixel.
#[derive(Clone)]
pub struct Depth {
    pub image: DepthImage,
    pub metres_per_unit: f32,
    pub intrinsics: Intrinsics,
}
