//! The three searches that sizing spends its time in, each over all the fruit of a frame at once.

use anyhow::Result;

use super::ransac::{Cloud, Ransac};
use super::{Retain, lseg};
use crate::numbers::percentiles;

/// What to look for in each cloud. Asked for together, the steps share one journey to the GPU.
#[derive(Clone, Copy, Default)]
pub struct Search {
    /// Trims the cloud by depth, before the other two.
    pub retain: Option<Retain>,
    pub longest: bool,
    /// By RANSAC.
    pub sphere: bool,
}

/// A part is `None` if it was not asked for, or if the cloud is too small to have it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Found {
    /// The nearest and the furthest depth that were retained.
    pub band: Option<[f32; 2]>,
    /// The longest distance between two points.
    pub longest: Option<f32>,
    /// RANSAC's winning round.
    pub winner: Option<u32>,
}

/// Each call takes one set for each fruit, and gives one answer for each set.
pub trait Solver {
    /// The values of the nearest ranks, unless the set is empty.
    fn percentiles(
        &mut self,
        sets: &[Vec<f32>],
        percents: [u8; 4],
    ) -> Result<Vec<Option<[f32; 4]>>>;

    fn search(&mut self, search: Search, clouds: &[Cloud]) -> Result<Vec<Found>>;
}

pub struct CpuSolver;

impl Solver for CpuSolver {
    fn percentiles(
        &mut self,
        sets: &[Vec<f32>],
        percents: [u8; 4],
    ) -> Result<Vec<Option<[f32; 4]>>> {
        Ok(sets.iter().map(|set| percentiles(set, percents)).collect())
    }

    fn search(&mut self, search: Search, clouds: &[Cloud]) -> Result<Vec<Found>> {
        let found = clouds.iter().map(|cloud| {
            let band = search.retain.and_then(|retain| {
                let depths: Vec<_> = cloud.points.iter().map(|at| at.z).collect();
                percentiles(&depths, retain.percents())
            });
            let points = &cloud.within(band);
            Found {
                band,
                longest: search.longest.then(|| lseg::longest(points)).flatten(),
                winner: search
                    .sphere
                    .then(|| Ransac::Sphere.winner(Cloud { points, ..*cloud }))
                    .flatten(),
            }
        });
        Ok(found.collect())
    }
}
