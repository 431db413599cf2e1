//! Slides a sphere along a fruit's cone until it meets the depth of the skin.

use super::cone::Cone;
use super::point_of;
use super::trim::{Retain, Trimmed};
use crate::camera::{Intrinsics, Vec3};
use crate::fruit::Crop;
use crate::numbers::mean;

/// Neighbouring cells share their depth's errors, so one in this many each way is enough.
const STRIDE: usize = 2;
const MIN_POINTS: usize = 12;

/// The skin whose depth is used.
struct Core {
    /// Of the cone's radius. Nearer the rim the skin falls away steeply.
    share: f32,
    /// From anything that is not this fruit, whose depth a camera smears over its edge.
    clear_cells: usize,
}

/// The second is for a fruit that shows too little of the first.
const CORES: [Core; 2] =
    [Core { share: 0.8, clear_cells: 3 }, Core { share: 0.95, clear_cells: 0 }];

pub struct Range {
    /// To the fruit's centre.
    pub metres: f32,
    /// Over `metres`.
    pub sd: f32,
    pub contact_m: Vec3,
}

/// A point of skin, and the range to the centre of the sphere that fills the cone and has that
/// point on its near side.
#[derive(Clone, Copy)]
struct Touch {
    point: Vec3,
    range_m: f32,
}

pub fn find(crop: &Crop, cone: &Cone, camera: &Intrinsics, retain: Retain) -> Option<Range> {
    let mut sets = CORES.iter().map(|core| touches(crop, cone, camera, core));
    let touches = sets.find(|touches| touches.len() >= MIN_POINTS)?;
    let Trimmed { kept, spread } = retain.trim_one(&touches, |touch| touch.range_m);
    let metres = mean(kept.iter().map(|touch| touch.range_m));
    // On a sphere every point gives the same range, so their spread measures the depth's quality.
    // The quartiles of a normal distribution are 1.349 deviations apart.
    let sd_m = spread / 1.349;
    let off_axis = |touch: &Touch| touch.point.cross(&cone.axis).norm_squared();
    let sound = touches.iter().filter(|touch| (touch.range_m - metres).abs() <= 2.0 * sd_m);
    let facing = sound.chain(&kept).min_by(|a, b| off_axis(a).total_cmp(&off_axis(b)))?;
    // On the sphere, which has none of one reading's noise.
    let contact_m = facing.point * (metres / facing.range_m);
    Some(Range { metres, sd: sd_m / metres, contact_m })
}

fn touches(crop: &Crop, cone: &Cone, camera: &Intrinsics, core: &Core) -> Vec<Touch> {
    let (side, clear, sine) = (crop.window.side, core.clear_cells, cone.sine());
    let mut touches = Vec::with_capacity((side / STRIDE).pow(2) / 2);
    let span = (clear..side.saturating_sub(clear)).step_by(STRIDE);
    for row in span.clone() {
        for column in span.clone() {
            let cell = row * side + column;
            let around =
                [cell, cell - clear, cell + clear, cell - clear * side, cell + clear * side];
            if !(around.iter().all(|&cell| crop.visible[cell] > 0.0) && crop.depth_m[cell] > 0.0) {
                continue;
            }
            let point = point_of(crop.window.centre(column, row), crop.depth_m[cell], camera);
            let distance = point.norm();
            let off_axis = point.cross(&cone.axis).norm() / distance;
            if off_axis < core.share * sine {
                let half_chord = (sine.powi(2) - off_axis.powi(2)).sqrt();
                let range_m = distance / (point.dot(&cone.axis) / distance - half_chord);
                touches.push(Touch { point, range_m });
            }
        }
    }
    touches
}
