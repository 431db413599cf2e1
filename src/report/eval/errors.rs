//! Sums up errors of size. One fruit recurs across frames with much the same error, so the
//! intervals come from resampling whole fruit.

use std::collections::BTreeMap;

use nalgebra::SVector;
use rand::{RngExt, SeedableRng};
use rand_pcg::Pcg64Mcg;
use serde::Serialize;

use crate::numbers::quantiles;

const RESAMPLINGS: usize = 1000;
const SEED: u64 = 0;
/// With fewer sized fruit than this, resampling says nothing.
const MIN_FRUIT: usize = 5;

/// What became of one calipered apple in one frame.
#[derive(Clone, Copy)]
pub enum Outcome {
    Missed,
    Unsized,
    Sized { error_mm: f32, sd_mm: f32 },
}

#[derive(Clone, Serialize)]
pub struct Errors {
    /// Each counts once for every frame that it is in.
    pub apples: usize,
    pub found: usize,
    pub sized: usize,
    #[serde(flatten)]
    pub figures: Figures<Option<f64>>,
    /// Of 95%.
    pub intervals: Figures<Option<[f64; 2]>>,
    /// The 5th, 25th, 50th, 75th and 95th.
    pub percentiles_mm: Option<[f64; 5]>,
}

#[derive(Clone, Copy, Serialize)]
pub struct Figures<T> {
    /// Of all the apples, found or not.
    pub share_sized: T,
    pub bias_mm: T,
    pub mae_mm: T,
    pub rmse_mm: T,
    pub within_1_sd: T,
    pub within_2_sd: T,
    pub within_3_sd: T,
}

/// Apples, and then one term for each of the [`Figures`].
type Sums = SVector<f64, 8>;

impl Outcome {
    pub fn error_mm(self) -> Option<f64> {
        if let Self::Sized { error_mm, .. } = self { Some(error_mm.into()) } else { None }
    }

    fn terms(self) -> Sums {
        let Self::Sized { error_mm, sd_mm } = self else { return Sums::x() };
        let [one, two, three] = [1.0, 2.0, 3.0].map(|k| f64::from(error_mm.abs() <= k * sd_mm));
        let error = f64::from(error_mm);
        [1.0, 1.0, error, error.abs(), error * error, one, two, three].into()
    }
}

/// Not a number where there is nothing to average.
fn figures(sums: Sums) -> [f64; 7] {
    let [_, _, bias, mae, square, one, two, three] = (sums / sums[1]).into();
    [sums[1] / sums[0], bias, mae, square.sqrt(), one, two, three]
}

impl<T> From<[T; 7]> for Figures<T> {
    fn from(all: [T; 7]) -> Self {
        let [share_sized, bias_mm, mae_mm, rmse_mm, within_1_sd, within_2_sd, within_3_sd] = all;
        Self { share_sized, bias_mm, mae_mm, rmse_mm, within_1_sd, within_2_sd, within_3_sd }
    }
}

impl Errors {
    /// Each outcome comes after the number of its fruit.
    pub fn of(outcomes: impl Iterator<Item = (usize, Outcome)>) -> Self {
        let (mut by_fruit, mut errors, mut found) = (BTreeMap::<_, Sums>::new(), Vec::new(), 0);
        for (fruit, outcome) in outcomes {
            *by_fruit.entry(fruit).or_insert_with(Sums::zeros) += outcome.terms();
            errors.extend(outcome.error_mm());
            found += usize::from(!matches!(outcome, Outcome::Missed));
        }
        let by_fruit: Vec<_> = by_fruit.into_values().collect();
        let all: Sums = by_fruit.iter().sum();
        Self {
            apples: all[0] as usize,
            found,
            sized: errors.len(),
            figures: figures(all).map(|figure| figure.is_finite().then_some(figure)).into(),
            intervals: intervals(&by_fruit).into(),
            percentiles_mm: quantiles(errors, [0.05, 0.25, 0.5, 0.75, 0.95]),
        }
    }
}

fn intervals(by_fruit: &[Sums]) -> [Option<[f64; 2]>; 7] {
    if by_fruit.iter().filter(|sums| sums[1] > 0.0).count() < MIN_FRUIT {
        return [None; 7];
    }
    let mut random = Pcg64Mcg::seed_from_u64(SEED);
    let mut resample = || {
        let draws = by_fruit.iter().map(|_| &by_fruit[random.random_range(..by_fruit.len())]);
        figures(draws.sum())
    };
    let samples: Vec<_> = (0..RESAMPLINGS).map(|_| resample()).collect();
    std::array::from_fn(|figure| {
        let values = samples.iter().map(|sample| sample[figure]).filter(|value| value.is_finite());
        quantiles(values.collect(), [0.025, 0.975])
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn sized(error_mm: f32) -> Outcome {
        Outcome::Sized { error_mm, sd_mm: 1.0 }
    }

    #[test]
    fn a_missed_apple_lowers_the_share_sized_and_no_error() {
        let outcomes = [sized(-1.0), sized(7.0), Outcome::Unsized, Outcome::Missed];
        let Errors { apples, found, sized, figures, intervals, percentiles_mm } =
            Errors::of(outcomes.into_iter().enumerate());
        assert_eq!([apples, found, sized], [4, 3, 2]);
        let Figures { share_sized, bias_mm, mae_mm, rmse_mm, within_2_sd, .. } = figures;
        assert_eq!(
            [share_sized, bias_mm, mae_mm, rmse_mm, within_2_sd],
            [0.5, 3.0, 4.0, 5.0, 0.5].map(Some)
        );
        assert_eq!(percentiles_mm.unwrap()[1..4], [1.0, 3.0, 5.0]);
        assert_eq!(intervals.bias_mm, None);
        assert_eq!(Errors::of([].into_iter()).figures.share_sized, None);
    }

    #[test]
    fn seeing_the_same_fruit_again_narrows_no_interval() {
        // A hundred errors of ±1 have a mean whose standard error is 0.1.
        let once = (0..100).map(|fruit| (fruit, sized(if fruit % 2 == 0 { 1.0 } else { -1.0 })));
        let interval = Errors::of(once.clone()).intervals.bias_mm.unwrap();
        assert!((interval[0] + 0.196).abs() < 0.03 && (interval[1] - 0.196).abs() < 0.03);
        assert_eq!(Errors::of(once.cycle().take(900)).intervals.bias_mm, Some(interval));
    }
}
