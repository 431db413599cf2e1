//! Ripeness by the colour of the skin, for a cultivar that does not ripen to red. A profile is a
//! logistic regression on a few colour features, which twenty labelled fruit are enough to fit.

use nalgebra::{SMatrix, SVector};
use serde::{Deserialize, Serialize};

use super::sigmoid;
use crate::fruit::Crop;
use crate::numbers::{median, percentiles};

const FEATURES: usize = 4;
/// Glints and deep shade have no hue. Of 255, in the brightest channel.
const LEVELS: std::ops::RangeInclusive<u8> = 16..=250;
const MIN_CELLS: usize = 20;
/// The penalty on the square of each weight, for features scaled to a deviation of one.
const RIDGE: f64 = 0.3;
/// A feature that varies by less than this is the camera's noise, and is not scaled up further.
const MIN_DEVIATION: f64 = 0.02;
const NEWTON_STEPS: usize = 25;
const MAX_FOLDS: usize = 40;

/// The quartiles of ln(red/green) over the visible skin, and the median of ln(blue/green). Ratios do
/// not change with the amount of light. Profiles are stored, so these keep their meaning for good.
#[derive(Clone, Copy, Debug)]
pub struct Skin([f32; FEATURES]);

impl Skin {
    /// `None` if too little of it shows a colour.
    pub fn of(crop: &Crop) -> Option<Self> {
        let cells = crop.colour.iter().zip(&crop.visible);
        let lit =
            cells.filter(|&(&[r, g, b], &logit)| logit > 0.0 && LEVELS.contains(&r.max(g).max(b)));
        let over_green = |colour: &[u8; 3], channel: usize| {
            (f32::from(colour[channel]) + 1.0) / (f32::from(colour[1]) + 1.0)
        };
        let (reds, blues): (Vec<f32>, Vec<f32>) =
            lit.map(|(colour, _)| (over_green(colour, 0), over_green(colour, 2))).unzip();
        let ([lower, middle, upper], blue) = (percentiles(&reds, [25, 50, 75])?, median(blues)?);
        (crop.has_colour() && reds.len() >= MIN_CELLS)
            .then(|| Self([lower, middle, upper, blue].map(f32::ln)))
    }
}

/// The configuration's `[cultivar]` table.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Cultivar {
    weights: [f32; FEATURES],
    bias: f32,
}

/// A fruit's skin, and whether it is ripe.
pub type Example = (Skin, bool);

impl Cultivar {
    pub fn check(&self) -> Result<(), String> {
        let sound = self.weights.iter().chain([&self.bias]).all(|value| value.abs() < 1e6);
        sound.ok_or_else(|| "[cultivar] is damaged: run `pippin cultivar` again".into())
    }

    /// Replaces the segmenter's ripeness. It is not a number if the colour does not show.
    pub fn judge(&self, crops: &mut [Crop]) {
        for crop in crops {
            crop.ripeness = Skin::of(crop).map_or(f32::NAN, |skin| self.ripeness(skin));
        }
    }

    fn ripeness(&self, Skin(features): Skin) -> f32 {
        sigmoid(
            self.bias
                + self
                    .weights
                    .iter()
                    .zip(features)
                    .map(|(weight, value)| weight * value)
                    .sum::<f32>(),
        )
    }

    /// Ripe and unripe weigh the same, however many of each there are. There must be some of both.
    pub fn fit(examples: &[Example]) -> Self {
        type Features = SVector<f64, FEATURES>;
        type Weights = SVector<f64, { FEATURES + 1 }>;
        let ripe = examples.iter().filter(|example| example.1).count();
        let weighted = examples.iter().map(|&(Skin(features), is_ripe)| {
            let alike = if is_ripe { ripe } else { examples.len() - ripe };
            (Features::from(features.map(f64::from)), f64::from(is_ripe), 0.5 / alike as f64)
        });
        let mean: Features = weighted.clone().map(|(features, _, share)| share * features).sum();
        let variance: Features = weighted
            .clone()
            .map(|(features, _, share)| share * (features - mean).map(|off| off * off))
            .sum();
        let deviation = variance.map(|variance| variance.sqrt().max(MIN_DEVIATION));

        let (mut weights, ridge) = (Weights::zeros(), RIDGE / examples.len() as f64);
        for _ in 0..NEWTON_STEPS {
            let (mut slope, mut curvature) =
                (ridge * weights, SMatrix::from_diagonal_element(ridge));
            for (features, truth, share) in weighted.clone() {
                let scaled: Weights = (features - mean).component_div(&deviation).push(1.0);
                let chance = f64::from(sigmoid(weights.dot(&scaled) as f32));
                slope += share * (chance - truth) * scaled;
                curvature += share * chance * (1.0 - chance) * scaled * scaled.transpose();
            }
            weights -= curvature.cholesky().expect("the ridge keeps it positive").solve(&slope);
        }
        let unscaled = weights.fixed_rows::<FEATURES>(0).component_div(&deviation);
        Self {
            weights: unscaled.cast().into(),
            bias: (weights[FEATURES] - unscaled.dot(&mean)) as f32,
        }
    }

    /// Whether each example is judged rightly by a profile that was fitted without it.
    pub fn cross_validate(examples: &[Example]) -> Vec<bool> {
        let folds = examples.len().min(MAX_FOLDS);
        let without = |fold| {
            let others = examples.iter().enumerate().filter(|(index, _)| index % folds != fold);
            Self::fit(&others.map(|(_, &example)| example).collect::<Vec<_>>())
        };
        let profiles: Vec<Self> = (0..folds).map(without).collect();
        let judged = examples.iter().zip(profiles.iter().cycle());
        judged.map(|(&(skin, ripe), profile)| (profile.ripeness(skin) >= 0.5) == ripe).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn example(red: f32, ripe: bool) -> Example {
        (Skin([red - 0.05, red, red + 0.05, -1.0]), ripe)
    }

    #[test]
    fn the_boundary_lies_midway_between_two_colours_however_many_there_are_of_each() {
        let examples = [vec![example(-0.3, false); 17], vec![example(0.1, true); 3]].concat();
        let ripeness = |red| Cultivar::fit(&examples).ripeness(example(red, true).0);
        assert!((ripeness(-0.1) - 0.5).abs() < 1e-3 && ripeness(0.1) > 0.9 && ripeness(-0.3) < 0.1);
    }

    #[test]
    fn cross_validation_finds_the_one_wrong_label() {
        let mut examples: Vec<_> =
            (0..20).map(|n| example(0.01 * n as f32 + f32::from(n >= 10), n >= 10)).collect();
        examples[4].1 = true;
        assert!(Cultivar::cross_validate(&examples).into_iter().eq((0..20).map(|n| n != 4)));
    }
}
