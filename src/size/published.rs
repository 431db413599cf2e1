//! The six sizers of Zhu et al. Unlike their code, these clip nothing to a likely range.

use anyhow::Result;

use super::sphere::{self, Sphere};
use super::{Cloud, Retain, Search, Sizer, Sizing, Solver, hough, point_of};
use crate::camera::{Intrinsics, Vec3};
use crate::fruit::{Crop, Edge};
use crate::numbers::mean;

/// Each fruit's diameter where its fit succeeds; or nothing if the sizer is not one of the six.
pub fn diameters_m(
    Sizing { sizer, retain }: Sizing,
    crops: &[Crop],
    camera: &Intrinsics,
    solver: &mut dyn Solver,
) -> Result<Option<Vec<Option<f32>>>> {
    let skins = || crops.iter().map(|crop| skin_points(crop, camera)).collect::<Vec<_>>();
    let outlines = crops.iter().map(Crop::outline);
    let retained = |solver: &mut dyn Solver| -> Result<Vec<Vec<Vec3>>> {
        let trimmed = retain.trim(&skins(), |point| point.z, solver)?;
        Ok(trimmed.into_iter().map(|trimmed| trimmed.kept).collect())
    };
    let at_mean_depth = |pixels: Vec<Option<f32>>, retained: Vec<Vec<Vec3>>| {
        let depths = retained.into_iter().map(|points| mean(points.iter().map(|point| point.z)));
        pixels
            .into_iter()
            .zip(depths)
            .map(|(pixels, z)| Some(z * pixels? / camera.focal()))
            .collect()
    };
    let across = |sphere: Option<Sphere>| sphere.map(|sphere| 2.0 * sphere.radius);

    Ok(Some(match sizer {
        Sizer::Silhouette => return Ok(None),
        Sizer::Bbox => {
            let sides = crops.iter().map(|crop| Some(crop.detection.bounds.longer_side()));
            at_mean_depth(sides.collect(), retained(solver)?)
        }
        Sizer::Lseg2d => {
            let flat = |outline: Vec<Edge>| outline.iter().map(|edge| edge.at.push(0.0)).collect();
            let outlines: Vec<_> = outlines.map(flat).collect();
            at_mean_depth(longest(&outlines, None, solver)?, retained(solver)?)
        }
        Sizer::Hough => {
            let circles = outlines.zip(crops).map(|(outline, crop)| {
                let pixels: Vec<_> = outline.iter().map(|edge| edge.at).collect();
                hough::diameter(&pixels, crop.window.cell_px)
            });
            at_mean_depth(circles.collect(), retained(solver)?)
        }
        Sizer::Lseg3d => longest(&skins(), Some(retain), solver)?,
        Sizer::Lsq => {
            retained(solver)?.iter().map(|set| across(sphere::least_squares(set))).collect()
        }
        Sizer::Ransac => {
            sphere::by_ransac(&skins(), Some(retain), solver)?.into_iter().map(across).collect()
        }
    }))
}

/// The visible skin as 3D points, wherever it has depth.
fn skin_points(crop: &Crop, camera: &Intrinsics) -> Vec<Vec3> {
    let mut points = Vec::with_capacity(crop.visible.len() / 2);
    crop.window.centres().enumerate().for_each(|(cell, at)| {
        if crop.visible[cell] > 0.0 && crop.depth_m[cell] > 0.0 {
            points.push(point_of(at, crop.depth_m[cell], camera));
        }
    });
    points
}

fn longest(
    sets: &[Vec<Vec3>],
    retain: Option<Retain>,
    solver: &mut dyn Solver,
) -> Result<Vec<Option<f32>>> {
    let clouds: Vec<_> = sets.iter().map(|points| Cloud { points, tolerance: 0.0 }).collect();
    let found = solver.search(Search { retain, longest: true, sphere: false }, &clouds)?;
    Ok(found.iter().map(|found| found.longest).collect())
}
