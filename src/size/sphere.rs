//! Spheres fitted to 3D points.

use anyhow::Result;
use nalgebra::{Matrix3, Vector3};

use super::ransac::{Cloud, sphere_inliers};
use super::{Retain, Solver};
use crate::camera::Vec3;

/// That of Zhu et al.
pub const TOLERANCE_M: f32 = 0.010;

/// Points whose scatter has less volume than this, relative to its size, are in one plane.
const MIN_VOLUME: f64 = 1e-9;

#[derive(Clone, Copy, Debug)]
pub struct Sphere {
    pub centre: Vec3,
    pub radius: f32,
}

/// The sphere that minimises Σ(‖p − c‖² − r²)², which is linear in c about the points' mean.
pub fn least_squares(points: &[Vec3]) -> Option<Sphere> {
    let count = points.len() as f64;
    let middle = points.iter().map(|at| at.cast::<f64>()).sum::<Vector3<f64>>() / count;
    let (mut scatter, mut skew) = (Matrix3::zeros(), Vector3::zeros());
    for offset in points.iter().map(|at| at.cast::<f64>() - middle) {
        scatter += offset * offset.transpose();
        skew += offset * offset.norm_squared();
    }
    let solid = scatter.determinant() > MIN_VOLUME * scatter.trace().powi(3);
    let centre = scatter.try_inverse().filter(|_| solid)? * skew / 2.0;
    let radius = (scatter.trace() / count + centre.norm_squared()).sqrt();
    Some(Sphere { centre: (middle + centre).cast(), radius: radius as f32 })
}

/// For each set, the best sphere through four of its retained points, refitted to its inliers.
pub fn by_ransac(
    sets: &[Vec<Vec3>],
    retain: Option<Retain>,
    solver: &mut dyn Solver,
) -> Result<Vec<Option<Sphere>>> {
    let clouds: Vec<_> =
        sets.iter().map(|points| Cloud { points, tolerance: TOLERANCE_M }).collect();
    let inliers = sphere_inliers(&clouds, retain, solver)?;
    Ok(inliers.iter().map(|kept| least_squares(kept)).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn four_corners_of_a_cube_give_its_circumsphere() {
        let sphere = least_squares(&[Vec3::zeros(), Vec3::x(), Vec3::y(), Vec3::z()]).unwrap();
        assert!((sphere.centre - Vec3::repeat(0.5)).norm() < 1e-6);
        assert!((sphere.radius - 0.75_f32.sqrt()).abs() < 1e-6);
    }

    #[test]
    fn too_few_collinear_or_coplanar_points_give_no_sphere() {
        let line: Vec<_> = (0..20).map(|i| Vec3::new(0.01, 0.02, 0.03) * i as f32).collect();
        let wall: Vec<_> =
            (0..25).map(|i| Vec3::new((i % 5) as f32, (i / 5) as f32, 1.5)).collect();
        for points in [&[][..], &wall[..1], &wall[3..6], &line, &wall] {
            let searched = by_ransac(&[points.into()], None, &mut crate::size::CpuSolver).unwrap();
            assert!(least_squares(points).is_none() && searched[0].is_none());
        }
    }
}
