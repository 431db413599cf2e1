//! Brings up the GPU path, and lets no part of it work until it has passed its self-test.

use std::rc::Rc;

use anyhow::{Context, Result, anyhow};

use super::self_test::{Exam, SelfTest};
use crate::cache::{Cache, Key};
use crate::error::BadInput;
use crate::gpu::{Gpu, Kernels};
use crate::infer::{Engine, Models, Precision, Recipe, TensorRt};
use crate::perceive::{BATCHES, Cutter, GpuEyes, HeatMap, Pixels};
use crate::size::GpuSolver;

pub struct Accelerator {
    gpu: Rc<Gpu>,
    tensorrt: TensorRt,
}

pub struct Verified {
    pub eyes: GpuEyes,
    pub solver: GpuSolver,
    /// The detector's and the segmenter's.
    pub precisions: [Precision; 2],
}

impl Accelerator {
    /// The error names all that can be known to be missing.
    pub fn find() -> Result<Self, BadInput> {
        let found = match (Gpu::open(), TensorRt::is_built_in()) {
            (Ok(gpu), _) => TensorRt::open().map(|tensorrt| Self { gpu, tensorrt }),
            (Err(no_gpu), Ok(())) => Err(no_gpu),
            (Err(no_gpu), Err(no_shim)) => Err(BadInput(format!("{no_gpu}; and {no_shim}"))),
        };
        found.map_err(|why| BadInput(format!("TensorRT cannot run here: {why}")))
    }

    pub fn describe(&self) -> String {
        format!("TensorRT {} on {}", self.tensorrt.version(), self.gpu.identity())
    }

    /// Of all that a start with these models might take from the cache.
    pub fn keys(&self, models: &Models) -> Vec<Key> {
        let recipes = recipes(models).into_iter().flatten();
        let engines = recipes.map(|recipe| self.tensorrt.key(&self.gpu, &recipe));
        engines.chain([Kernels::key(&self.gpu)]).collect()
    }

    pub fn verify(&self, models: &Models, cache: &Cache) -> Result<Verified> {
        let test = SelfTest::new(models)?;
        let kernels = Kernels::load(&self.gpu, cache).context("the CUDA kernels")?;
        let (mut pixels, mut solver) = (Pixels::new(kernels.clone()), GpuSolver::new(kernels));
        test.kernels(&self.gpu, &mut pixels, &mut solver).context("the self-test failed")?;

        let [detectors, segmenters] = recipes(models);
        let (detector, first) = self.first_to_pass(&detectors, &test.detector, cache)?;
        let (segmenter, second) = self.first_to_pass(&segmenters, &test.segmenter, cache)?;
        log::info!("self-test passed: {}; detector {first}, segmenter {second}", self.describe());
        let eyes = GpuEyes::new(pixels, detector, segmenter, models);
        Ok(Verified { eyes, solver, precisions: [first, second] })
    }

    fn first_to_pass(
        &self,
        recipes: &[Recipe],
        exam: &Exam,
        cache: &Cache,
    ) -> Result<(Engine, Precision)> {
        let mut failure = None;
        for recipe @ &Recipe { name, precision, .. } in recipes {
            if let Some(why) = failure.take() {
                log::warn!("{why}; trying {precision}");
            }
            let passed = self.tensorrt.engine(&self.gpu, cache, recipe).and_then(|mut engine| {
                exam.set(&mut engine).context("the self-test failed")?;
                Ok(engine)
            });
            match passed {
                Ok(engine) => return Ok((engine, precision)),
                Err(why) => failure = Some(anyhow!("the {name}'s {precision} engine: {why:#}")),
            }
        }
        Err(failure.expect("every model has a recipe in full precision"))
    }
}

/// The detector's and the segmenter's, each in the order to try them.
pub fn recipes(models: &Models) -> [Vec<Recipe<'_>>; 2] {
    let ([few, usual, .., most], cutter) = (BATCHES, Cutter::new(&models.segmenter));
    [
        Recipe::all("detector", &models.detector, HeatMap::input_range(models.detector.spec)),
        Recipe::all(
            "segmenter",
            &models.segmenter,
            [few, usual, most].map(|n| cutter.input_shape(n)),
        ),
    ]
}
