//! Sizes a fruit from the cone of rays that graze it, and the depth of its skin.
//!
//! `pixels · depth / focal length` is wrong twice: a sphere 35° off axis images 22% longer,
//! and the depth is that of the front skin, not of the centre. A cone has neither error.

use anyhow::Result;
use nalgebra::{Matrix3, Vector3};

use super::ransac::{Cloud, Ransac};
use super::sphere::Sphere;
use super::trim::{Retain, Trimmed};
use super::{MIN_DEPTH_POINTS, Solver, mean};
use crate::camera::{Intrinsics, Vec3};
use crate::fruit::{Edge, Measurement, Unsized};

const MIN_EDGES: usize = 12;
/// How far an apple's own outline strays from a circle, as a share of its radius.
const OUT_OF_ROUND: f32 = 0.1;
/// Depth is used out to this share of the cone's radius. Nearer the rim the skin falls away
/// steeply, and cameras smear it into the background.
const CORE: f32 = 0.8;
/// What a mask's edge may be off by, all the way round.
const EDGE_SD_PX: f32 = 0.5;
/// The error in a depth camera's scale. Intel specifies the D400s to within 2%.
const DEPTH_SCALE_SD: f32 = 0.015;

/// Takes each fruit's outline and the points of its skin.
pub fn measure(
    outlines: &[Vec<Edge>],
    skins: &[Vec<Vec3>],
    camera: &Intrinsics,
    retain: Retain,
    solver: &mut dyn Solver,
) -> Result<Vec<Result<Measurement, Unsized>>> {
    let rays: Vec<Cloud> = outlines.iter().map(|outline| own_rays(outline, camera)).collect();
    let inliers = Ransac::Cone.inliers(&rays, solver)?;
    let fit =
        |(rays, inliers): (&Cloud, Vec<Vec3>)| Cone::fit(&rays.points, &inliers, camera.focal());
    let cones: Vec<Option<Cone>> = rays.iter().zip(inliers).map(fit).collect();

    let touches: Vec<Vec<Touch>> = (cones.iter().zip(skins))
        .map(|(cone, skin)| cone.as_ref().map_or(Vec::new(), |cone| cone.touches(skin)))
        .collect();
    let trimmed = retain.trim(&touches, |touch| touch.range, solver)?;
    let fruit = cones.into_iter().zip(&touches).zip(trimmed);
    let sizes = fruit.map(|((cone, touches), trimmed)| {
        let size = cone.ok_or(Unsized::Occluded)?.measure(&trimmed);
        size.filter(|_| touches.len() >= MIN_DEPTH_POINTS).ok_or(Unsized::NoDepth)
    });
    Ok(sizes.collect())
}

fn own_rays(outline: &[Edge], camera: &Intrinsics) -> Cloud {
    let points: Vec<Vec3> =
        outline.iter().filter(|edge| edge.own).map(|edge| camera.ray(edge.at)).collect();
    let middle = middle(&points);
    let rough_radius = mean(points.iter().map(|ray| (ray - middle).norm()));
    Cloud { points, tolerance: OUT_OF_ROUND * rough_radius }
}

fn middle(rays: &[Vec3]) -> Vec3 {
    rays.iter().sum::<Vec3>() / rays.len() as f32
}

/// A point of skin, and the range to the centre of the sphere that fills the cone and has that
/// point on its near side.
#[derive(Clone, Copy)]
struct Touch {
    point: Vec3,
    range: f32,
}

struct Cone {
    axis: Vec3,
    /// Of the half angle: a sphere's radius over the range to its centre.
    sine: f32,
    /// The deviation of `sine`, over `sine`.
    relative_sd: f32,
}

impl Cone {
    fn fit(rays: &[Vec3], inliers: &[Vec3], focal_px: f32) -> Option<Self> {
        // Which rays the winner keeps is partly luck. Weights that fade smoothly to nothing leave
        // one answer, which a hair's change in the mask moves by a hair.
        let mut rim = weighted_circle(inliers.iter().map(|&ray| (ray, 1.0)))
            .filter(|_| inliers.len() >= MIN_EDGES)?;
        let weight = |rim: &Sphere, ray: &Vec3| {
            let stray = rim.height_of(ray) / (3.0 * OUT_OF_ROUND * rim.radius);
            (1.0 - stray * stray).max(0.0).powi(2)
        };
        for _ in 0..6 {
            rim = weighted_circle(rays.iter().map(|ray| (*ray, weight(&rim, ray))))?;
        }

        // With the rays all on one side, a larger circle further over fits nearly as well.
        let lopsided = (middle(rays) - rim.centre).norm() / rim.radius;
        let stray = mean(rays.iter().map(|ray| rim.height_of(ray).powi(2))).sqrt();
        let edge_sd = stray.hypot(EDGE_SD_PX / focal_px);
        Some(Self {
            axis: rim.centre,
            sine: rim.radius * (1.0 - rim.radius.powi(2) / 4.0).sqrt(),
            relative_sd: edge_sd / rim.radius / (1.0 - lopsided).max(0.01),
        })
    }

    fn touches(&self, skin: &[Vec3]) -> Vec<Touch> {
        let mut touches = Vec::with_capacity(skin.len());
        touches.extend(skin.iter().filter_map(|&point| {
            let distance = point.norm();
            let off_axis = point.cross(&self.axis).norm() / distance;
            let cosine = point.dot(&self.axis) / distance;
            let half_chord = (self.sine.powi(2) - off_axis.powi(2)).sqrt();
            (off_axis < CORE * self.sine)
                .then(|| Touch { point, range: distance / (cosine - half_chord) })
        }));
        touches
    }

    fn measure(&self, Trimmed { kept, spread }: &Trimmed<Touch>) -> Option<Measurement> {
        let range = mean(kept.iter().map(|touch| touch.range));
        // On a sphere every point gives the same range, so their spread measures the depth's
        // quality. The quartiles of a normal distribution are 1.349 deviations apart.
        let range_sd = spread / 1.349;
        let diameter_mm = 2000.0 * range * self.sine;
        let relative_sd = Vec3::new(self.relative_sd, range_sd / range, DEPTH_SCALE_SD).norm();
        let off_axis = |touch: &Touch| touch.point.cross(&self.axis).norm_squared();
        Some(Measurement {
            diameter_mm,
            diameter_sd_mm: diameter_mm * relative_sd,
            centre_m: self.axis * range,
            contact_m: kept.iter().min_by(|a, b| off_axis(a).total_cmp(&off_axis(b)))?.point,
        })
    }
}

/// The axis of a cone of unit rays, and the chord from it to them. Such rays lie in one plane,
/// n · ray = 1, where n is the axis over the cosine of the half angle.
fn weighted_circle(rays: impl Iterator<Item = (Vec3, f32)>) -> Option<Sphere> {
    let (mut moments, mut sum) = (Matrix3::zeros(), Vector3::zeros());
    for (ray, weight) in rays {
        // Single precision cannot tell a distant fruit's cosine from 1.
        let ray = ray.cast::<f64>().normalize();
        moments += ray * ray.transpose() * f64::from(weight);
        sum += ray * f64::from(weight);
    }
    let normal = moments.cholesky()?.solve(&sum);
    let chord = (2.0 - 2.0 / normal.norm()).sqrt();
    (chord > 0.0).then(|| Sphere { centre: normal.normalize().cast(), radius: chord as f32 })
}
