//! Times trimming, the longest segment and RANSAC for 50 fruit, on the GPU with its copies and on
//! the CPU, and leaves the points in a file for `scripts/peer/solver.py`.

mod timing;

use std::path::PathBuf;

use anyhow::{Result, ensure};
use clap::Parser;
use pippin::cache::{Build, Cache};
use pippin::camera::Vec3;
use pippin::gpu::{Gpu, Kernels};
use pippin::size::{Cloud, CpuSolver, GpuSolver, Retain, Search, Solver, TOLERANCE_M};
use rand::{RngExt, SeedableRng};
use rand_pcg::Pcg32;

const FRUIT: usize = 50;
/// An unoccluded fruit covers about this many of its crop's cells.
const POINTS: usize = 1400;

#[derive(Parser)]
struct Args {
    /// Gets fruit × points × 3 floats
    points: PathBuf,
    #[arg(long, default_value_t = 200)]
    rounds: usize,
}

/// The front of a 75 mm fruit, with up to 4 mm of noise and a tenth of its readings astray.
fn skin(rng: &mut Pcg32) -> Vec<Vec3> {
    let mut noise = || Vec3::from_fn(|_, _| rng.random_range(-1.0..1.0));
    let centre = Vec3::z() * 1.2 + 0.3 * noise();
    let point = |index: usize| {
        let (out, error_m) =
            (noise().normalize(), if index.is_multiple_of(10) { 0.1 } else { 0.004 });
        centre + 0.0375 * out.xy().push(-out.z.abs()) + Vec3::z() * error_m * noise().z
    };
    (0..POINTS).map(point).collect()
}

fn main() -> Result<()> {
    let Args { points, rounds } = Args::parse();
    let rng = &mut Pcg32::seed_from_u64(0);
    let skins: Vec<_> = (0..FRUIT).map(|_| skin(rng)).collect();
    std::fs::write(points, bytemuck::cast_slice(&skins.concat()))?;

    let clouds: Vec<_> =
        skins.iter().map(|points| Cloud { points, tolerance: TOLERANCE_M }).collect();
    let all = Search { retain: Some(Retain::default()), longest: true, sphere: true };

    let gpu = Gpu::open()?;
    let on_gpu = &mut GpuSolver::new(Kernels::load(&gpu, &Cache::open(Build::IfNeeded)?)?);
    ensure!(on_gpu.search(all, &clouds)? == CpuSolver.search(all, &clouds)?, "the two disagree");
    let solvers: [(_, &mut dyn Solver); 2] =
        [(gpu.identity(), on_gpu), ("one CPU core".into(), &mut CpuSolver)];
    for (place, solver) in solvers {
        let median_ms = timing::median_ms(rounds, || (), |()| solver.search(all, &clouds))?;
        println!(
            "| trim, longest segment and RANSAC, {FRUIT} fruit, {place} | {median_ms:.3} ms |"
        );
    }
    Ok(())
}
