//! Measures a fruit from its crop: by its silhouette, or by one of the six methods of Zhu et al.

mod gpu;
mod hough;
mod lseg;
mod published;
mod ransac;
mod silhouette;
mod solver;
mod sphere;
#[cfg(test)]
mod tests;
mod trim;

use std::ops::RangeInclusive;

use anyhow::Result;

pub use gpu::GpuSolver;
pub use ransac::{Cloud, Ransac};
pub use solver::{CpuSolver, Solver};
pub use sphere::TOLERANCE_M;
pub use trim::Retain;

use crate::camera::{Intrinsics, Vec3};
use crate::fruit::{Crop, Measurement, Sighting, Unsized};

/// From a fruitlet to beyond the largest apple on record. Anything else is a failed measurement.
pub const PLAUSIBLE_MM: RangeInclusive<f32> = 10.0..=200.0;
/// No depth camera measures fruit from further.
const MAX_RANGE_M: f32 = 20.0;

/// With depth on less of the visible skin than this, what there is may belong to something else.
const MIN_DEPTH_SHARE: f32 = 0.25;
const MIN_DEPTH_POINTS: usize = 12;

#[derive(Clone, Copy, Debug, Default, PartialEq, clap::ValueEnum, serde::Deserialize)]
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
#[derive(Clone, Copy, Debug, Default, PartialEq, serde::Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Sizing {
    pub sizer: Sizer,
    pub retain: Retain,
}

impl Sizing {
    /// One sighting for each crop. `camera` is absent for a frame without depth.
    pub fn sight(
        &self,
        crops: &[Crop],
        camera: Option<&Intrinsics>,
        solver: &mut dyn Solver,
    ) -> Result<Vec<Sighting>> {
        let sizes = match camera {
            Some(camera) => self.measure(crops, camera, solver)?,
            None => vec![Err(Unsized::NoDepth); crops.len()],
        };
        let sightings = crops.iter().zip(sizes).map(|(crop, size)| Sighting {
            detection: crop.detection,
            apple: crop.apple,
            ripeness: crop.ripeness,
            red_share: crop.red_share(),
            visible: crop.visible_share(),
            size,
        });
        Ok(sightings.collect())
    }

    /// The silhouette always places the fruit. Another sizer replaces its diameter, and their
    /// disagreement widens the deviation, so that a wild fit is never picked.
    fn measure(
        &self,
        crops: &[Crop],
        camera: &Intrinsics,
        solver: &mut dyn Solver,
    ) -> Result<Vec<Result<Measurement, Unsized>>> {
        let (skins, lacks): (Vec<_>, Vec<_>) = (crops.iter().map(|crop| skin_points(crop, camera)))
            .map(|skin| skin.map_or_else(|lack| (Vec::new(), Err(lack)), |skin| (skin, Ok(()))))
            .unzip();
        let outlines: Vec<_> = crops.iter().map(Crop::outline).collect();
        let fitted = silhouette::measure(&outlines, &skins, camera, self.retain, solver)?;
        let others = published::diameters_m(*self, crops, &outlines, &skins, camera, solver)?;

        let sizes = fitted.into_iter().zip(lacks).enumerate().map(|(index, (fitted, lack))| {
            let fitted = lack.and(fitted)?;
            let other_mm = |others: &Vec<Option<f32>>| others[index].map(|metres| 1000.0 * metres);
            let diameter_mm = (others.as_ref().map_or(Some(fitted.diameter_mm), other_mm))
                .filter(|mm| fitted.centre_m.norm() <= MAX_RANGE_M && PLAUSIBLE_MM.contains(mm))
                .ok_or(Unsized::Implausible)?;
            let diameter_sd_mm = fitted.diameter_sd_mm.hypot(diameter_mm - fitted.diameter_mm);
            Ok(Measurement { diameter_mm, diameter_sd_mm, ..fitted })
        });
        Ok(sizes.collect())
    }
}

/// The visible skin as 3D points, wherever it has depth.
fn skin_points(crop: &Crop, camera: &Intrinsics) -> Result<Vec<Vec3>, Unsized> {
    let cells = crop.visible.iter().filter(|&&logit| logit > 0.0).count();
    if cells < MIN_DEPTH_POINTS {
        return Err(Unsized::Occluded);
    }
    let mut points = Vec::with_capacity(cells);
    crop.window.centres().enumerate().for_each(|(cell, at)| {
        if crop.visible[cell] > 0.0 && crop.depth_m[cell] > 0.0 {
            // The depth was read at the centre of a pixel, not of the cell.
            let pixel = at.map(|along| along as u32 as f32 + 0.5);
            points.push(camera.point(pixel, crop.depth_m[cell]));
        }
    });
    let needed = MIN_DEPTH_POINTS.max((MIN_DEPTH_SHARE * cells as f32) as usize);
    if points.len() < needed { Err(Unsized::NoDepth) } else { Ok(points) }
}

fn mean(values: impl IntoIterator<Item = f32>) -> f32 {
    let (sum, count) = values
        .into_iter()
        .fold((0.0, 0), |(sum, count), value| (sum + f64::from(value), count + 1));
    (sum / f64::from(count)) as f32
}
