//! Measures a fruit from its crop: by its silhouette, or by one of the six methods of Zhu et al.

mod cone;
mod edge;
mod gpu;
mod hough;
mod lseg;
mod published;
mod range;
mod ransac;
mod rim;
mod ruler;
mod silhouette;
mod solver;
mod sphere;
#[cfg(test)]
mod tests;
mod trim;

use std::ops::RangeInclusive;

use anyhow::Result;
use serde::{Deserialize, Serialize};

pub use gpu::GpuSolver;
pub use ransac::Cloud;
pub use solver::{CpuSolver, Found, Search, Solver};
pub use sphere::TOLERANCE_M;
pub use trim::Retain;

use crate::camera::{Colour, DepthScale, Frame, Intrinsics, Pixel, Vec3};
use crate::fruit::{Crop, Measurement, Sighting, Unsized};
use crate::lanes;

/// From a fruitlet to beyond the largest apple on record. Anything else is a failed measurement.
pub const PLAUSIBLE_MM: RangeInclusive<f32> = 10.0..=200.0;
/// No depth camera measures fruit from further.
const MAX_RANGE_M: f32 = 20.0;

/// With depth on less of the visible skin than this, what there is may belong to something else.
const MIN_DEPTH_SHARE: f32 = 0.25;

/// A reading beside a fruit is level with its front if it lies within this share of its diameter.
const LEVEL: f32 = 0.2;
const MAX_LEVEL_SHARE: f32 = 0.75;

#[derive(Clone, Copy, Debug, Default, PartialEq, clap::ValueEnum, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Sizer {
    /// The cone of rays around the outline, with a sphere slid along it to meet the depth
    #[default]
    Silhouette,
    /// The longer side of the box
    Bbox,
    /// The longest segment in the mask
    Lseg2d,
    /// The mask's Hough circle
    Hough,
    /// The longest segment between 3D points
    Lseg3d,
    /// The least-squares sphere
    Lsq,
    /// The RANSAC sphere
    Ransac,
}

/// How to measure.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Sizing {
    pub sizer: Sizer,
    pub retain: Retain,
}

impl Sizing {
    /// One sighting for each of the frame's crops. `scale` corrects sizes and not places, since
    /// the arms' transforms are measured on places as the camera reads them.
    pub fn sight(
        &self,
        frame: &Frame,
        crops: &[Crop],
        scale: DepthScale,
        solver: &mut dyn Solver,
    ) -> Result<Vec<Sighting>> {
        let sizes = match &frame.depth {
            Some(depth) => self.measure(crops, &frame.colour, &depth.intrinsics, solver)?,
            None => vec![Err(Unsized::NoDepth); crops.len()],
        };
        let sightings = crops.iter().zip(sizes).map(|(crop, size)| Sighting {
            detection: crop.detection,
            apple: crop.apple,
            ripeness: crop.judged_ripeness(),
            red_share: crop.red_share().filter(|_| crop.has_colour()),
            visible: crop.visible_share(),
            size: size.map(|size| size.corrected(scale)),
            ways: Default::default(),
        });
        Ok(sightings.collect())
    }

    /// The silhouette always places the fruit. Another sizer replaces its diameter, and their
    /// disagreement widens the deviation, so that a wild fit is never picked.
    fn measure(
        &self,
        crops: &[Crop],
        colour: &Colour,
        camera: &Intrinsics,
        solver: &mut dyn Solver,
    ) -> Result<Vec<Result<Measurement, Unsized>>> {
        let fit = |crop| vet(crop, silhouette::measure(crop, colour, camera, self.retain)?);
        let mut sizes = lanes::map(crops, fit);
        ruler::vet(&mut sizes, crops, camera);
        if let Some(others) = published::diameters_m(*self, crops, camera, solver)? {
            for (size, other_m) in sizes.iter_mut().zip(others) {
                *size = size.and_then(|fitted| {
                    let diameter_mm = plausible(1000.0 * other_m.ok_or(Unsized::Implausible)?)?;
                    let diameter_sd_mm =
                        fitted.diameter_sd_mm.hypot(diameter_mm - fitted.diameter_mm);
                    Ok(Measurement { diameter_mm, diameter_sd_mm, ..fitted })
                });
            }
        }
        Ok(sizes)
    }
}

fn plausible(diameter_mm: f32) -> Result<f32, Unsized> {
    PLAUSIBLE_MM.contains(&diameter_mm).then_some(diameter_mm).ok_or(Unsized::Implausible)
}

/// Refuses a fit that rests on too little depth, on depth that is not the fruit's, or that no apple has.
fn vet(crop: &Crop, size: Measurement) -> Result<Measurement, Unsized> {
    let level_m = LEVEL * size.diameter_mm / 1000.0;
    let [mut skin, mut skin_read, mut around, mut level] = [0_u32; 4];
    for ((&visible, &whole), &z) in crop.visible.iter().zip(&crop.whole).zip(&crop.depth_m) {
        skin += u32::from(visible > 0.0);
        skin_read += u32::from((visible > 0.0) & (z > 0.0));
        let beside = (visible.max(whole) <= 0.0) & (z > 0.0);
        around += u32::from(beside);
        level += u32::from(beside & ((z - size.contact_m.z).abs() < level_m));
    }
    // A fruit stands out from what is around it. A wall does not, nor a hole that a filter has filled.
    let is_flush = around >= skin && level as f32 > MAX_LEVEL_SHARE * around as f32;
    if (skin_read as f32) < MIN_DEPTH_SHARE * skin as f32 || is_flush {
        return Err(Unsized::NoDepth);
    }
    plausible(size.diameter_mm)?;
    (size.centre_m.norm() <= MAX_RANGE_M).then_some(size).ok_or(Unsized::Implausible)
}

/// A cell's depth was read at the centre of the pixel under it, not at its own.
fn point_of(cell: Pixel, z: f32, camera: &Intrinsics) -> Vec3 {
    camera.point(cell.map(|along| along as u32 as f32 + 0.5), z)
}
