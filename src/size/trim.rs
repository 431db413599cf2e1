//! Percentile trimming, which drops the depths that belong to leaves in front and sky behind.

use std::str::FromStr;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::Solver;
use crate::numbers::percentiles;

/// The band of percentiles to keep, written `LO-HI`.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Retain {
    low: u8,
    high: u8,
}

impl Default for Retain {
    fn default() -> Self {
        Self { low: 30, high: 70 }
    }
}

impl FromStr for Retain {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let ends = text.split_once(['-', '–']);
        match ends.map(|(low, high)| (low.trim().parse(), high.trim().parse())) {
            Some((Ok(low), Ok(high))) if low < high && high <= 100 => Ok(Self { low, high }),
            _ => Err(format!("retain is two rising percentiles such as 30-70, not {text:?}")),
        }
    }
}

impl From<Retain> for String {
    fn from(Retain { low, high }: Retain) -> Self {
        format!("{low}-{high}")
    }
}

impl TryFrom<String> for Retain {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}

/// What trimming leaves of one set, in its order.
pub struct Trimmed<T> {
    pub kept: Vec<T>,
    /// Between the quartiles of the whole set's keys.
    pub spread: f32,
}

impl Retain {
    pub fn percents(self) -> [u8; 2] {
        [self.low, self.high]
    }

    /// Keeps the items whose `key` lies within the band, its ends included. Equal keys stay or go
    /// together, so the answer does not depend on how they are sorted.
    pub fn trim<T: Copy>(
        self,
        sets: &[Vec<T>],
        key: impl Fn(&T) -> f32,
        solver: &mut dyn Solver,
    ) -> Result<Vec<Trimmed<T>>> {
        let keys: Vec<Vec<f32>> = sets.iter().map(|set| set.iter().map(&key).collect()).collect();
        let found = solver.percentiles(&keys, self.with_quartiles())?;
        Ok(sets.iter().zip(found).map(|(set, found)| Trimmed::at(found, set, &key)).collect())
    }

    /// The same for one set, on the CPU.
    pub fn trim_one<T: Copy>(self, set: &[T], key: impl Fn(&T) -> f32) -> Trimmed<T> {
        let keys: Vec<f32> = set.iter().map(&key).collect();
        Trimmed::at(percentiles(&keys, self.with_quartiles()), set, key)
    }

    fn with_quartiles(self) -> [u8; 4] {
        [self.low, self.high, 25, 75]
    }
}

impl<T: Copy> Trimmed<T> {
    fn at(percentiles: Option<[f32; 4]>, set: &[T], key: impl Fn(&T) -> f32) -> Self {
        let [low, high, lower, upper] = percentiles.unwrap_or_default();
        Self { kept: within([low, high], set, key), spread: upper - lower }
    }
}

/// The items whose `key` lies from `low` to `high`, in their order.
pub fn within<T: Copy>([low, high]: [f32; 2], items: &[T], key: impl Fn(&T) -> f32) -> Vec<T> {
    // Without a branch, which would be mispredicted for half the items.
    let (mut kept, mut count) = (items.to_vec(), 0);
    for &item in items {
        kept[count] = item;
        count += usize::from((low <= key(&item)) & (key(&item) <= high));
    }
    kept.truncate(count);
    kept
}

#[cfg(test)]
mod tests {
    use super::*;

    fn keep(band: &str, values: impl IntoIterator<Item = u8>) -> Vec<u8> {
        let (retain, sets) = (band.parse::<Retain>().unwrap(), [values.into_iter().collect()]);
        retain.trim(&sets, |&v| v.into(), &mut crate::size::CpuSolver).unwrap().remove(0).kept
    }

    #[test]
    fn the_band_includes_its_ends_and_keeps_the_order() {
        assert_eq!(keep("30-70", (0..=100).rev()), (30..=70).rev().collect::<Vec<_>>());
        assert_eq!(keep("0-100", [3, 1, 2]), [3, 1, 2]);
    }

    #[test]
    fn ties_stay_together_and_something_always_stays() {
        assert_eq!(keep("40-60", [5, 5, 1, 5, 5, 9, 5]), [5; 5]);
        assert_eq!(keep("49-50", [7]), [7]);
        assert!(keep("30-70", []).is_empty());
    }

    #[test]
    fn a_band_that_is_empty_reversed_or_not_a_band_is_refused() {
        for text in ["50-50", "70-30", "0-101", "30", "-5-70", "a-b", ""] {
            assert!(text.parse::<Retain>().is_err(), "{text}");
        }
    }
}
