//! The solver's twin on the GPU. Each call is one copy in, its kernels, one copy out and one wait.

use std::rc::Rc;

use anyhow::Result;
use bytemuck::{Pod, Zeroable};

use super::ransac::{Cloud, MIN_SPREAD, Ransac, SEED};
use super::solver::{Found, Search, Solver};
use crate::gpu::{Address, Buffer, Kernels};

/// How many blocks share one set's pairs: enough for each to take one tile of a trimmed fruit.
const SLICES: usize = 4;
/// The square that the kernel gives for fewer than two points.
const NO_SEGMENT: f32 = -1.0;
/// The low bits of a merit, which are the complement of its round.
const ROUND_MASK: u32 = (1 << 12) - 1;

#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
struct Set {
    start: u32,
    count: u32,
    tolerance: f32,
}

#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
struct Answer {
    percentiles: [f32; 4],
    squares: [f32; SLICES],
    merit: u32,
}

#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
struct Batch {
    sets: Address,
    answers: Address,
}

#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
struct PercentilesJob {
    batch: Batch,
    percents: [u32; 4],
    words: u32,
    padding: u32,
}

#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
struct RansacJob {
    batch: Batch,
    seed: u64,
    rounds: u32,
    enough: f32,
    min_spread: f32,
    padding: u32,
}

pub struct GpuSolver {
    kernels: Rc<Kernels>,
    batch: Buffer<u32>,
    answers: Buffer<Answer>,
}

impl GpuSolver {
    pub fn new(kernels: Rc<Kernels>) -> Self {
        Self { batch: Buffer::new(kernels.gpu()), answers: Buffer::new(kernels.gpu()), kernels }
    }

    /// Queues the copy of `sets`, which come with their tolerances, and makes room for the answers.
    fn upload<'a, T: Pod>(
        &mut self,
        sets: impl ExactSizeIterator<Item = (&'a [T], f32)> + Clone,
    ) -> Result<Batch> {
        self.answers.resize(sets.len())?;
        let heading = sets.len() * size_of::<Set>() / 4;
        let words = heading + sets.clone().map(|(set, _)| size_of_val(set) / 4).sum::<usize>();
        self.batch.upload_with(words, |batch| {
            let mut start = heading;
            for (index, (set, tolerance)) in sets.enumerate() {
                let values: &[u32] = bytemuck::cast_slice(set);
                batch[start..][..values.len()].copy_from_slice(values);
                bytemuck::cast_slice_mut(&mut batch[..heading])[index] =
                    Set { start: start as u32, count: set.len() as u32, tolerance };
                start += values.len();
            }
        })?;
        Ok(Batch { sets: self.batch.address(), answers: self.answers.address() })
    }
}

impl Solver for GpuSolver {
    fn percentiles(
        &mut self,
        sets: &[Vec<f32>],
        percents: [u8; 4],
    ) -> Result<Vec<Option<[f32; 4]>>> {
        let batch = self.upload(sets.iter().map(|set| (&set[..], 0.0)))?;
        let job = PercentilesJob { batch, percents: percents.map(u32::from), words: 1, padding: 0 };
        // SAFETY: the kernel reads within the sets that were just laid out, and each has an answer.
        unsafe { self.kernels.launch("percentiles", [sets.len(), percents.len()], job)? };
        let answers = sets.iter().zip(self.answers.read()?);
        Ok(answers.map(|(set, answer)| (!set.is_empty()).then_some(answer.percentiles)).collect())
    }

    fn search(&mut self, search: Search, clouds: &[Cloud]) -> Result<Vec<Found>> {
        let batch = self.upload(clouds.iter().map(|cloud| (cloud.points, cloud.tolerance)))?;
        // SAFETY: each job is its kernel's struct. The kernels stay within the sets of points that
        // were just laid out, and each set has an answer.
        unsafe {
            if let Some(retain) = search.retain {
                let [low, high] = retain.percents().map(u32::from);
                let job =
                    PercentilesJob { batch, percents: [low, high, 0, 0], words: 3, padding: 0 };
                self.kernels.launch("percentiles", [clouds.len(), 2], job)?;
                self.kernels.launch("keep", [clouds.len(), 1], batch)?;
            }
            if search.longest {
                self.kernels.launch("longest", [clouds.len(), SLICES], batch)?;
            }
            if search.sphere {
                let job = RansacJob {
                    batch,
                    seed: SEED,
                    rounds: Ransac::Sphere.rounds(),
                    enough: Ransac::Sphere.enough(),
                    min_spread: MIN_SPREAD,
                    padding: 0,
                };
                self.kernels.launch("ransac", [clouds.len(), 1], job)?;
            }
        }
        let found = clouds.iter().zip(self.answers.read()?).map(|(cloud, answer)| {
            let Answer { percentiles: [low, high, ..], squares, merit } = *answer;
            let square = squares.into_iter().fold(NO_SEGMENT, f32::max);
            Found {
                band: (search.retain.is_some() && !cloud.points.is_empty()).then_some([low, high]),
                longest: (search.longest && square >= 0.0).then(|| square.sqrt()),
                winner: (search.sphere && merit > 0).then_some(!merit & ROUND_MASK),
            }
        });
        Ok(found.collect())
    }
}
