//! Sizes a fruit from the cone of rays that graze it, and the depth of its skin.
//!
//! `pixels · depth / focal length` is wrong twice: a sphere 35° off axis images 22% longer,
//! and the depth is that of the front skin, not of the centre. A cone has neither error.

use super::cone::Cone;
use super::range;
use super::rim::{self, Spoke};
use super::trim::Retain;
use crate::camera::{Colour, Intrinsics};
use crate::fruit::{Crop, Measurement, Unsized};
use crate::numbers::median;

/// Neighbouring spokes share their errors, so the fit is this many times less sure than it seems.
const SHARED_ERRORS: f32 = 1.7;
/// A fruit whose outline is irregular is so in the directions that cannot be seen, too.
const SD_PER_STRAY: f32 = 0.25;
/// A leaf's edge that is taken for the fruit's gives a fit that is good and wrong. These are the
/// deviations from that with none of the rim in view, and with none of the skin.
const NO_RIM_SD: f32 = 0.45;
const NO_SKIN_SD: f32 = 0.15;

/// The deviation leaves out that of the depth's scale.
pub fn measure(
    crop: &Crop,
    colour: &Colour,
    camera: &Intrinsics,
    retain: Retain,
) -> Result<Measurement, Unsized> {
    let spokes = rim::trace(crop, colour, camera);
    let cone = Cone::fit(&spokes, camera.focal()).ok_or(Unsized::Occluded)?;
    let range = range::find(crop, &cone, camera, retain).ok_or(Unsized::NoDepth)?;
    let diameter_mm = 2000.0 * range.metres * cone.sine() * cone.widening();
    let relative_sds = [
        SHARED_ERRORS * cone.radius_sd,
        SD_PER_STRAY * cone.stray,
        // A camera's tone curve and sharpening can move an edge anywhere within its blur.
        blur_px(&spokes) / (cone.radius * camera.focal()),
        NO_RIM_SD * (1.0 - cone.seen).powi(4),
        NO_SKIN_SD * (1.0 - crop.visible_share()).powi(2),
        range.sd,
    ];
    Ok(Measurement {
        diameter_mm,
        diameter_sd_mm: diameter_mm * nalgebra::SVector::from(relative_sds).norm(),
        centre_m: cone.axis * range.metres,
        contact_m: range.contact_m,
    })
}

fn blur_px(spokes: &[Spoke]) -> f32 {
    median(spokes.iter().filter_map(|spoke| Some(spoke.skin?.step.blur_px))).unwrap_or(0.0)
}
