//! Spoils true depth in the ways that a stereo camera does.

use image::Luma;
use rand::RngExt;
use rand_distr::StandardNormal;
use rand_pcg::Pcg32;

use crate::camera::{DepthImage, Intrinsics};

pub const METRES_PER_UNIT: f32 = 0.001;

/// A D435's baseline.
const BASELINE_M: f32 = 0.05;
/// Twice the 0.08 px that a D435 reaches on a flat, textured target: fruit outdoors is worse.
const DISPARITY_SD_PX: f32 = 0.16;
/// Matching works on windows, so neighbouring pixels share their error and fail together.
const WINDOW_PX: u32 = 5;
const FAILED_WINDOWS: f64 = 0.04;

/// Adds noise that grows with the square of distance, holes where matching fails,
/// and the shadow beside each near object where the second lens cannot see.
pub fn measure(
    camera: &Intrinsics,
    true_z: impl Fn(u32, u32) -> f32,
    rng: &mut Pcg32,
) -> DepthImage {
    let disparity_at_1m = camera.fx * BASELINE_M;
    let mut image = DepthImage::new(camera.width, camera.height);
    let mut window_errors = vec![None; camera.width.div_ceil(WINDOW_PX) as usize];
    for y in 0..camera.height {
        if y % WINDOW_PX == 0 {
            window_errors.fill_with(|| {
                let error = DISPARITY_SD_PX * rng.sample::<f32, _>(StandardNormal);
                (!rng.random_bool(FAILED_WINDOWS)).then_some(error)
            });
        }
        let mut covered_from = f32::INFINITY;
        for x in (0..camera.width).rev() {
            let disparity = disparity_at_1m / true_z(x, y);
            let in_second_lens = x as f32 - disparity;
            let matched = disparity > 0.0 && in_second_lens < covered_from + 1.0;
            covered_from = covered_from.min(in_second_lens);
            if let Some(error) = window_errors[(x / WINDOW_PX) as usize].filter(|_| matched) {
                let z = disparity_at_1m / (disparity + error);
                image.put_pixel(x, y, Luma([(z / METRES_PER_UNIT).round() as u16]));
            }
        }
    }
    image
}

#[cfg(test)]
mod tests {
    use super::*;

    fn readings(true_z: impl Fn(u32, u32) -> f32) -> DepthImage {
        measure(&Intrinsics::centred(400, 200, 1000.0), true_z, &mut Pcg32::new(1, 1))
    }

    #[test]
    fn noise_is_unbiased_and_grows_with_the_square_of_distance() {
        for (z, expected_sd_mm) in [(1.0, 3.2), (2.0, 12.8)] {
            let image = readings(|_, _| z);
            let valid = image.iter().filter(|&&mm| mm > 0).map(|&mm| f32::from(mm) - 1000.0 * z);
            let errors = nalgebra::DVector::from_vec(valid.collect());
            assert!(errors.mean().abs() < 0.1 * expected_sd_mm);
            assert!((errors.variance().sqrt() / expected_sd_mm - 1.0).abs() < 0.1);
        }
    }

    #[test]
    fn a_near_edge_casts_a_shadow_as_wide_as_the_jump_in_disparity() {
        let image = readings(|x, _| if x < 200 { 2.0 } else { 1.0 }); // 25 px, then 50 px
        let is_hole = |x| (0..200).all(|y| image[(x, y)].0 == [0]);
        assert!((176..200).all(is_hole));
        assert!(!is_hole(172) && !is_hole(200));
    }
}
