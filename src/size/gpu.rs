//! The solver's twin on the GPU. Each call is one copy in, one kernel and one copy out.

use std::rc::Rc;

use anyhow::Result;
use bytemuck::{Pod, Zeroable};

use super::ransac::{Cloud, MIN_SPREAD, Ransac, SEED};
use super::solver::Solver;
use crate::camera::Vec3;
use crate::gpu::{Address, Buffer, Kernels, THREADS};

/// How many blocks share one set's pairs: enough for each to take one tile of a trimmed fruit.
const SLICES: usize = 4;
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
struct PercentilesJob {
    batch: Address,
    found: Address,
    percents: [u32; 4],
}

#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
struct LongestJob {
    batch: Address,
    squares: Address,
}

#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
struct RansacJob {
    batch: Address,
    merits: Address,
    seed: u64,
    rounds: u32,
    enough: f32,
    min_spread: f32,
    is_cone: u32,
}

pub struct GpuSolver {
    kernels: Rc<Kernels>,
    batch: Buffer<u32>,
    answers: Buffer<u32>,
}

impl GpuSolver {
    pub fn new(kernels: Rc<Kernels>) -> Self {
        Self { batch: Buffer::new(kernels.gpu()), answers: Buffer::new(kernels.gpu()), kernels }
    }

    /// Runs `kernel` with `blocks` for each of `sets`, which come with their tolerances, and
    /// returns the word that each block leaves. `job` is given the batch's and the words' addresses.
    fn solve<'a, T: Pod, Job: Pod>(
        &mut self,
        kernel: &'static str,
        sets: impl ExactSizeIterator<Item = (&'a [T], f32)> + Clone,
        blocks: usize,
        job: impl FnOnce(Address, Address) -> Job,
    ) -> Result<&[u32]> {
        let (count, heading) = (sets.len(), sets.len() * size_of::<Set>() / 4);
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
        self.answers.resize(count * blocks)?;
        let job = job(self.batch.address(), self.answers.address());
        // SAFETY: each caller's job is its kernel's struct. The kernel reads within the sets that
        // were just laid out, and each block writes one word.
        unsafe { self.kernels.launch(kernel, [count, blocks], job)? };
        self.answers.read()
    }
}

impl Solver for GpuSolver {
    fn percentiles(
        &mut self,
        sets: &[Vec<f32>],
        percents: [u8; 4],
    ) -> Result<Vec<Option<[f32; 4]>>> {
        let job = |batch, found| PercentilesJob { batch, found, percents: percents.map(u32::from) };
        let found = self.solve("percentiles", sets.iter().map(|set| (&set[..], 0.0)), 4, job)?;
        let found = sets.iter().zip(bytemuck::cast_slice(found));
        Ok(found.map(|(set, &values)| (!set.is_empty()).then_some(values)).collect())
    }

    fn longest(&mut self, sets: &[Vec<Vec3>]) -> Result<Vec<Option<f32>>> {
        let job = |batch, squares| LongestJob { batch, squares };
        let squares = self.solve("longest", sets.iter().map(|set| (&set[..], 0.0)), SLICES, job)?;
        let longest = sets.iter().zip(squares.chunks_exact(SLICES)).map(|(set, squares)| {
            let square = squares.iter().max().filter(|_| set.len() >= 2)?;
            Some(f32::from_bits(*square).sqrt())
        });
        Ok(longest.collect())
    }

    fn winners(&mut self, ransac: Ransac, clouds: &[Cloud]) -> Result<Vec<Option<u32>>> {
        let job = |batch, merits| RansacJob {
            batch,
            merits,
            seed: SEED,
            rounds: ransac.rounds(),
            enough: ransac.enough(),
            min_spread: MIN_SPREAD,
            is_cone: (ransac == Ransac::Cone).into(),
        };
        let blocks = (ransac.rounds() as usize).div_ceil(THREADS);
        let sets = clouds.iter().map(|cloud| (&cloud.points[..], cloud.tolerance));
        let winners = self.solve("ransac", sets, blocks, job)?.chunks_exact(blocks).map(|merits| {
            merits.iter().max().filter(|&&best| best > 0).map(|best| !best & ROUND_MASK)
        });
        Ok(winners.collect())
    }
}
