//! A rigid fit that survives outliers, and knows when not to trust itself.

use std::fmt;

use nalgebra::{Isometry3, Matrix3, Rotation3};
use rand::SeedableRng;
use rand::seq::IndexedRandom;
use rand_pcg::Pcg32;

use super::Pair;
use crate::camera::Vec3;

const MIN_PAIRS: usize = 6;
/// Points nearer each other than this are one point, measured twice.
const SAME_POINT_M: f32 = 0.02;
/// The points must stray this far from their best line, or the turn about it is a guess; and this
/// far from their best plane, or a mirrored axis would fit as well as a true one.
const MIN_WIDTH_M: f32 = 0.03;
const MIN_THICKNESS_M: f32 = 0.015;
/// The fit must hold this far from the middle of its points.
const REACH_M: f32 = 0.5;
/// A pair is an outlier beyond this many median residuals, and never within the second.
const OUTLIER: (f32, f32) = (3.5, 0.004);
/// More than this of a cup's 15 mm of tolerance cannot be spent on the calibration.
const MAX_ERROR_MM: f32 = 8.0;
const SAMPLES: usize = 500;

#[derive(Debug)]
pub struct Fit {
    pub from_camera: Isometry3<f32>,
    pub pairs: usize,
    /// Counted from 0, each with its distance from the fit in millimetres.
    pub outliers: Vec<(usize, f32)>,
    /// Of each kept pair, from a fit that was made without it.
    pub error_rms_mm: f32,
    pub error_max_mm: f32,
}

pub fn fit(pairs: &[Pair]) -> Result<Fit, String> {
    check_spread(pairs)?;
    let miss = |by: &Isometry3<f32>, pair: &Pair| {
        (by.transform_point(&pair.camera.into()).coords - pair.arm).norm()
    };
    // Three pairs fit themselves, so the median is taken among the rest.
    let typical_miss = |by: &Isometry3<f32>| {
        let mut misses: Vec<f32> = pairs.iter().map(|pair| miss(by, pair)).collect();
        *misses.select_nth_unstable_by(pairs.len() / 2 + 1, f32::total_cmp).1
    };
    let rng = &mut Pcg32::seed_from_u64(0);
    let guesses = (0..SAMPLES).map(|_| rigid(&pairs.sample(rng, 3).copied().collect::<Vec<_>>()));
    let scored = guesses.map(|guess| (typical_miss(&guess), guess));
    let (_, mut from_camera) =
        scored.min_by(|a, b| a.0.total_cmp(&b.0)).expect("there are samples");

    let mut kept = Vec::new();
    for _ in 0..3 {
        let limit = (OUTLIER.0 * typical_miss(&from_camera)).max(OUTLIER.1);
        kept = pairs.iter().filter(|pair| miss(&from_camera, pair) <= limit).copied().collect();
        from_camera = rigid(&kept);
    }
    if 3 * kept.len() < 2 * pairs.len() {
        return Err(format!(
            "only {} of the {} points agree with each other",
            kept.len(),
            pairs.len()
        ));
    }
    let width_m = check_spread(&kept).map_err(|why| format!("without the outliers, {why}"))?;

    let left_out = kept.iter().map(|out| {
        let others: Vec<_> = kept.iter().filter(|pair| !is_same(pair, out)).copied().collect();
        1000.0 * miss(&rigid(&others), out)
    });
    let errors_mm = nalgebra::DVector::from_iterator(kept.len(), left_out);
    let error_rms_mm = errors_mm.norm() / (kept.len() as f32).sqrt();
    if error_rms_mm > MAX_ERROR_MM {
        return Err(format!(
            "the best fit misses by {error_rms_mm:.1} mm, and the limit is {MAX_ERROR_MM}: check the \
             units, that both frames are right-handed, and that the tool point is the ball's centre"
        ));
    }
    let far_error_mm = error_rms_mm * REACH_M / (width_m * (3.0 * distinct(&kept) as f32).sqrt());
    if far_error_mm > MAX_ERROR_MM {
        return Err(format!(
            "the points are too close together for their noise, and {REACH_M} m from them the fit may be {far_error_mm:.0} mm off: spread them over the workspace"
        ));
    }
    let misses = pairs.iter().enumerate().filter(|(_, pair)| !kept.contains(pair));
    let outliers = misses.map(|(index, pair)| (index, 1000.0 * miss(&from_camera, pair))).collect();

    Ok(Fit {
        from_camera,
        pairs: pairs.len(),
        outliers,
        error_rms_mm,
        error_max_mm: errors_mm.max(),
    })
}

fn middle(pairs: &[Pair], of: impl Fn(&Pair) -> Vec3) -> Vec3 {
    pairs.iter().map(of).sum::<Vec3>() / pairs.len() as f32
}

fn is_same(a: &Pair, b: &Pair) -> bool {
    (a.arm - b.arm).norm() < SAME_POINT_M
}

fn distinct(pairs: &[Pair]) -> usize {
    let is_first =
        |&(index, pair): &(usize, &Pair)| !pairs[..index].iter().any(|other| is_same(other, pair));
    pairs.iter().enumerate().filter(is_first).count()
}

/// Returns how far the points lie from their best line.
fn check_spread(pairs: &[Pair]) -> Result<f32, String> {
    if distinct(pairs) < MIN_PAIRS {
        return Err(format!(
            "only {} of the {} points are {} mm apart, and at least {MIN_PAIRS} must be",
            distinct(pairs),
            pairs.len(),
            1000.0 * SAME_POINT_M
        ));
    }
    let centre = middle(pairs, |pair| pair.arm);
    let scatter: Matrix3<f32> =
        pairs.iter().map(|pair| (pair.arm - centre) * (pair.arm - centre).transpose()).sum();
    let [_, width_m, thickness_m] =
        (scatter.singular_values() / pairs.len() as f32).map(f32::sqrt).into();
    for (shape, spread_m, least_m) in
        [("line", width_m, MIN_WIDTH_M), ("plane", thickness_m, MIN_THICKNESS_M)]
    {
        if spread_m < least_m {
            let mm = 1000.0 * spread_m;
            return Err(format!(
                "the points lie nearly on one {shape} ({mm:.1} mm from it): spread them over the workspace"
            ));
        }
    }
    Ok(width_m)
}

/// Kabsch's least-squares rotation and translation.
fn rigid(pairs: &[Pair]) -> Isometry3<f32> {
    let (camera, arm) = (middle(pairs, |pair| pair.camera), middle(pairs, |pair| pair.arm));
    let moments: Matrix3<f32> =
        pairs.iter().map(|pair| (pair.arm - arm) * (pair.camera - camera).transpose()).sum();
    let svd = moments.cast::<f64>().svd(true, true);
    let (mut u, v_t) = svd.u.zip(svd.v_t).expect("both were asked for");
    if (u * v_t).determinant() < 0.0 {
        u.column_mut(2).neg_mut(); // the best rotation, where a mirror would fit better
    }
    let turn = Rotation3::from_matrix_unchecked((u * v_t).cast::<f32>());
    Isometry3::from_parts((arm - turn * camera).into(), turn.into())
}

impl fmt::Display for Fit {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        for (index, mm) in &self.outliers {
            writeln!(f, "point {} is left out: it lies {mm:.1} mm from the fit", index + 1)?;
        }
        let [x, y, z] = (1000.0 * self.from_camera.translation.vector).into();
        writeln!(f, "the camera is at {x:.1}, {y:.1}, {z:.1} mm in the arm's frame")?;
        writeln!(
            f,
            "each of {} points, left out in turn, is missed by {:.1} mm RMS and {:.1} mm at most",
            self.pairs - self.outliers.len(),
            self.error_rms_mm,
            self.error_max_mm
        )
    }
}

#[cfg(test)]
mod tests {
    use rand::RngExt;
    use rand_distr::StandardNormal;

    use super::*;

    fn truth() -> Isometry3<f32> {
        Isometry3::new(Vec3::new(-0.15, 0.2, 0.18), Vec3::new(-1.2, 1.25, -1.15))
    }

    /// From -1 to 1 on each axis, to a workspace of 1.0 × 0.8 × 0.6 m in the camera's frame.
    fn place(unit: Vec3) -> Vec3 {
        unit.component_mul(&Vec3::new(0.5, 0.4, 0.3)) + Vec3::z()
    }

    fn corner(bits: usize) -> Vec3 {
        place(Vec3::from_fn(|axis, _| if bits >> axis & 1 == 0 { -1.0 } else { 1.0 }))
    }

    /// The eight corners and four places within, each seen with 0.7 mm of noise on each axis.
    fn pairs(rng: &mut Pcg32) -> Vec<Pair> {
        let pair = |index| {
            let within = place(Vec3::from_fn(|_, _| rng.random_range(-1.0..1.0)));
            let at = if index < 8 { corner(index) } else { within };
            let noise = Vec3::from_fn(|_, _| 0.0007 * rng.sample::<f32, _>(StandardNormal));
            Pair { camera: at + noise, arm: truth().transform_point(&at.into()).coords }
        };
        (0..12).map(pair).collect()
    }

    #[test]
    fn twelve_noisy_points_with_an_outlier_give_the_transform_within_2_mm_everywhere() {
        let rng = &mut Pcg32::seed_from_u64(1);
        let mut worst_mm = 0.0_f32;
        for case in 0..48 {
            let mut pairs = pairs(rng);
            pairs[case % 12].camera.z += rng.random_range(0.015..0.3);
            let fit = fit(&pairs).unwrap();
            assert!(matches!(fit.outliers[..], [(index, _)] if index == case % 12), "{fit:?}");
            assert!((0.7..2.5).contains(&fit.error_rms_mm), "{fit:?}");
            let errors = (0..8)
                .map(|bits| corner(bits).into())
                .map(|at: nalgebra::Point3<f32>| (fit.from_camera * at - truth() * at).norm());
            worst_mm = errors.map(|metres| 1000.0 * metres).fold(worst_mm, f32::max);
        }
        println!("calibration: at worst {worst_mm:.2} mm off");
        assert!(worst_mm < 2.0, "{worst_mm}");
    }

    #[test]
    fn points_that_are_few_flat_bunched_mirrored_or_in_other_units_are_refused() {
        let good = pairs(&mut Pcg32::seed_from_u64(2));
        let changed = |change: fn(Vec3) -> Vec3| {
            good.iter().map(move |pair| Pair { arm: change(pair.arm), ..*pair }).collect()
        };
        let line = good.iter().map(|pair| Vec3::x() * pair.camera.x + pair.camera / 100.0);
        let cases: [(Vec<Pair>, _); 7] = [
            (good[..3].repeat(4), "only 3 of the 12"),
            (
                good.iter()
                    .map(|pair| pair.camera.xy().push(1.0))
                    .map(|at| Pair { camera: at, arm: at })
                    .collect(),
                "one plane",
            ),
            (
                good.iter()
                    .enumerate()
                    .map(|(i, pair)| Pair {
                        camera: pair.camera / 9.0 + Vec3::ith(i % 3, [0.005, -0.005][i / 3 % 2]),
                        arm: pair.camera / 9.0,
                    })
                    .collect(),
                "too close together",
            ),
            (good[..5].into(), "at least 6"),
            (line.map(|at| Pair { camera: at, arm: at }).collect(), "one line"),
            (changed(|at| Vec3::new(at.x, -at.y, at.z)), "right-handed"),
            (changed(|at| at * 25.4), "units"),
        ];
        for (pairs, words) in cases {
            let why = fit(&pairs).unwrap_err();
            assert!(why.contains(words), "{why}");
        }
    }
}
