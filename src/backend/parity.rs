//! Holds each kernel to its CPU twin, on any input. The self-test and the test suite both use it.

use std::fmt::Debug;
use std::rc::Rc;

use anyhow::{Result, bail, ensure};

use crate::camera::{Frame, Vec3};
use crate::fruit::Detection;
use crate::gpu::{Buffer, Gpu};
use crate::infer::Normalisation;
use crate::perceive::{Cutter, HeatMap, Pixels, Shrinker};
use crate::size::{Cloud, CpuSolver, Retain, Search, Solver};

/// The CPU rounds to whole levels after each of its two passes, and the kernel never does.
const SHRINK_LEVELS: f32 = 1.1;

/// `what` is named in the error, with the first place where the two differ.
pub(super) fn agree<T: Debug>(
    what: &str,
    gpu: &[T],
    cpu: &[T],
    close: impl Fn(&T, &T) -> bool,
) -> Result<()> {
    ensure!(gpu.len() == cpu.len(), "{what} gives {} values, not {}", gpu.len(), cpu.len());
    if let Some(at) = gpu.iter().zip(cpu).position(|(gpu, cpu)| !close(gpu, cpu)) {
        bail!("{what} gives {:?} where the CPU gives {:?}, at {at}", gpu[at], cpu[at]);
    }
    Ok(())
}

fn same<T: Debug + PartialEq>(kernel: &str, gpu: &[T], cpu: &[T]) -> Result<()> {
    agree(&format!("the {kernel} kernel"), gpu, cpu, T::eq)
}

/// The pixel kernels, on one frame.
pub struct OnFrame<'a> {
    frame: &'a Frame,
    pixels: &'a mut Pixels,
    floats: Buffer<f32>,
}

impl<'a> OnFrame<'a> {
    /// Uploads the frame, and checks its conversion.
    pub fn new(gpu: &Rc<Gpu>, pixels: &'a mut Pixels, frame: &'a Frame) -> Result<Self> {
        pixels.upload(frame)?;
        same("to_rgb", pixels.rgb()?, &frame.colour.rgb())?;
        Ok(Self { frame, pixels, floats: Buffer::new(gpu) })
    }

    pub fn shrink(&mut self, size: [u32; 2], normalisation: &Normalisation) -> Result<()> {
        let mut shrinker = Shrinker::default();
        let expected = shrinker.shrink(&self.frame.colour.rgb(), size, normalisation)?;
        self.floats.resize(expected.len())?;
        self.pixels.shrink(size, normalisation, &self.floats)?;
        let tolerance = SHRINK_LEVELS * normalisation.levels().gain.into_iter().fold(0.0, f32::max);
        agree("the shrink kernel", self.floats.read()?, expected, |a, b| (a - b).abs() <= tolerance)
    }

    pub fn peaks(&mut self, map: &HeatMap, cells: &[f32], min_score: f32) -> Result<()> {
        self.floats.upload(cells)?;
        same(
            "peaks",
            &self.pixels.peaks(map, &self.floats, min_score)?,
            &map.peaks(cells, min_score),
        )
    }

    pub fn crops(&mut self, cutter: &Cutter, detections: &[Detection]) -> Result<()> {
        let mut planes = Vec::new();
        let expected = cutter.cut(self.frame, detections, &mut planes);
        let mut crops: Vec<_> = detections.iter().map(|&at| cutter.place(self.frame, at)).collect();
        self.floats.resize(planes.len())?;
        self.pixels.cut(self.frame, cutter, &crops, &self.floats)?;
        self.pixels.deliver(&mut crops)?;
        same("crops", self.floats.read()?, &planes)?;
        let unaligned = self.frame.depth.as_ref().is_some_and(|depth| depth.sensor.is_some());
        crops.iter().zip(&expected).try_for_each(|(crop, expected)| {
            same("crops", &crop.colour, &expected.colour)?;
            same(if unaligned { "align" } else { "crops" }, &crop.depth_m, &expected.depth_m)
        })
    }
}

/// The point kernels, with one set of `points` for each fruit. They must agree to the last bit.
pub fn on_points(solver: &mut dyn Solver, points: &[Vec<Vec3>]) -> Result<()> {
    // Along x there are negative values too.
    for (axis, percents) in [(2, [30, 70, 25, 75]), (0, [0, 100, 50, 1])] {
        let sets: Vec<Vec<f32>> =
            points.iter().map(|set| set.iter().map(|at| at[axis]).collect()).collect();
        let expected = CpuSolver.percentiles(&sets, percents)?;
        same("percentiles", &solver.percentiles(&sets, percents)?, &expected)?;
    }

    // Tolerances from tight to loose, so that some searches stop early and some run to the end.
    let mut check = |kernel, search, sets: &[Vec<Vec3>]| {
        let clouds = sets.iter().zip([0.0005, 0.002, 0.01].into_iter().cycle());
        let clouds: Vec<_> =
            clouds.map(|(points, tolerance)| Cloud { points, tolerance }).collect();
        same(kernel, &solver.search(search, &clouds)?, &CpuSolver.search(search, &clouds)?)
    };
    let nothing = Search::default();
    check("longest", Search { longest: true, ..nothing }, points)?;
    check("ransac", Search { sphere: true, ..nothing }, points)?;
    // The others have passed. RANSAC draws points by their places, so it shows their order too.
    check("keep", Search { retain: Some(Retain::default()), longest: true, sphere: true }, points)
}
