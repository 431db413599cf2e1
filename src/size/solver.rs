//! The three searches that sizing spends its time in, each over all the fruit of a frame at once.

use anyhow::Result;

use super::ransac::{Cloud, Ransac};
use super::{lseg, trim};
use crate::camera::Vec3;

/// Each call takes one set for each fruit, and gives one answer for each set: `None` if it is too
/// small to have one.
pub trait Solver {
    /// The values of the nearest ranks.
    fn percentiles(
        &mut self,
        sets: &[Vec<f32>],
        percents: [u8; 4],
    ) -> Result<Vec<Option<[f32; 4]>>>;

    /// The longest distance between two points.
    fn longest(&mut self, sets: &[Vec<Vec3>]) -> Result<Vec<Option<f32>>>;

    /// The winning round.
    fn winners(&mut self, ransac: Ransac, clouds: &[Cloud]) -> Result<Vec<Option<u32>>>;
}

pub struct CpuSolver;

impl Solver for CpuSolver {
    fn percentiles(
        &mut self,
        sets: &[Vec<f32>],
        percents: [u8; 4],
    ) -> Result<Vec<Option<[f32; 4]>>> {
        Ok(sets.iter().map(|set| trim::percentiles(set, percents)).collect())
    }

    fn longest(&mut self, sets: &[Vec<Vec3>]) -> Result<Vec<Option<f32>>> {
        Ok(sets.iter().map(|set| lseg::longest(set)).collect())
    }

    fn winners(&mut self, ransac: Ransac, clouds: &[Cloud]) -> Result<Vec<Option<u32>>> {
        Ok(clouds.iter().map(|cloud| ransac.winner(cloud)).collect())
    }
}
