//! Uses the fruit as a ruler for the depth. A wrong depth unit scales every size alike, and may
//! leave a few that would pass by themselves.

use std::sync::Once;

use super::PLAUSIBLE_MM;
use crate::camera::Intrinsics;
use crate::fruit::{Crop, Measurement, Unsized};
use crate::numbers::median;

/// One apple may be larger than this, but not most of a tree's.
const MAX_USUAL_MM: f32 = 160.0;
/// Fruitlets are smaller than this, but they are not ripe.
const MIN_RIPE_MM: f32 = 25.0;
/// Fewer than this say nothing of what is usual.
const QUORUM: usize = 3;

/// If most of a frame's apples have a size that apples do not, none of its sizes stands.
pub fn vet(sizes: &mut [Result<Measurement, Unsized>], crops: &[Crop], camera: &Intrinsics) {
    let apples = sizes.iter().zip(crops).filter(|(_, crop)| crop.apple >= 0.5);
    let measured = apples.filter_map(|(size, crop)| {
        let mm = match size {
            Ok(size) => size.diameter_mm,
            Err(Unsized::Implausible) => rough_mm(crop, camera)?,
            Err(_) => return None,
        };
        Some((mm, crop.ripeness >= 0.5))
    });
    let Some(mm) = impossible_mm(&measured.collect::<Vec<_>>()) else { return };
    static TOLD: Once = Once::new();
    TOLD.call_once(|| {
        log::warn!(
            "a frame's apples measure about {mm:.0} mm, so they are left unsized, as in any other \
             such frame: is the depth in another unit than its depth_scale says?"
        )
    });
    sizes.iter_mut().for_each(|size| *size = size.and(Err(Unsized::Implausible)));
}

/// A size that is typical of the frame, if no tree has it. Each comes with whether it is ripe.
fn impossible_mm(sizes: &[(f32, bool)]) -> Option<f32> {
    let all: Vec<f32> = sizes.iter().map(|&(mm, _)| mm).collect();
    let ripe: Vec<f32> = sizes.iter().filter(|(_, ripe)| *ripe).map(|&(mm, _)| mm).collect();
    let most = |sizes: &[f32], quorum: usize, is_off: fn(&f32) -> bool| {
        let off: Vec<f32> = sizes.iter().copied().filter(is_off).collect();
        (off.len() >= quorum && 2 * off.len() > sizes.len()).then(|| median(off)).flatten()
    };
    most(&all, 1, |mm| !PLAUSIBLE_MM.contains(mm))
        .or_else(|| most(&all, QUORUM, |&mm| mm > MAX_USUAL_MM))
        .or_else(|| most(&ripe, QUORUM, |&mm| mm < MIN_RIPE_MM))
}

/// For a fruit whose fit was refused, and so kept no size.
fn rough_mm(crop: &Crop, camera: &Intrinsics) -> Option<f32> {
    Some(1000.0 * crop.skin_depth_m()? * crop.detection.bounds.longer_side() / camera.focal())
}

#[cfg(test)]
mod tests {
    use super::*;

    const TREE_MM: [f32; 5] = [46.0, 55.0, 62.0, 75.0, 104.0];

    #[test]
    fn a_tree_is_impossible_in_an_l515s_or_a_d405s_unit_taken_for_millimetres_or_the_reverse() {
        let seen = |factor: f32| impossible_mm(&TREE_MM.map(|mm| (factor * mm, true)));
        assert_eq!(seen(1.0), None);
        assert!([4.0, 10.0, 0.25, 0.1].into_iter().all(|factor| seen(factor).is_some()));
    }

    #[test]
    fn green_fruitlets_one_giant_and_a_few_failed_fits_are_possible() {
        assert_eq!(impossible_mm(&TREE_MM.map(|mm| (mm / 4.0, false))), None);
        assert_eq!(impossible_mm(&[(180.0, true)]), None);
        assert_eq!(impossible_mm(&[70.0, 75.0, 400.0, 4.0].map(|mm| (mm, true))), None);
    }
}
