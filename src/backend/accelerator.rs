//! Brings up the GPU path, and lets no part of it work until it has passed its self-test.

use std::ffi::OsStr;
use std::path::Path;
use std::rc::Rc;

use anyhow::{Context, Result, bail};

use super::self_test::{Exam, SelfTest};
use crate::cache::{Cache, Key};
use crate::error::BadInput;
use crate::gpu::{Gpu, Kernels};
use crate::infer::{Engine, Models, Precision, Recipe, TensorRt};
use crate::jetson::Jetson;
use crate::perceive::{BATCHES, Cutter, GpuEyes, HeatMap, Pixels};
use crate::size::GpuSolver;

pub struct Accelerator {
    pub(super) gpu: Rc<Gpu>,
    tensorrt: TensorRt,
}

pub struct Verified {
    pub eyes: GpuEyes,
    pub solver: GpuSolver,
    /// The detector's and the segmenter's.
    pub precisions: [Precision; 2],
}

impl Accelerator {
    /// A [`BadInput`] names all that can be known to be missing. Any other error may pass.
    pub fn find() -> Result<Self> {
        let found = match (Gpu::open(), TensorRt::is_built_in()) {
            (Ok(gpu), _) => TensorRt::open().map(|tensorrt| Self { gpu, tensorrt }),
            (Err(no_gpu), Ok(())) if is_due_here() => {
                bail!("this Jetson's GPU is not ready: {no_gpu}")
            }
            (Err(no_gpu), Ok(())) => Err(no_gpu),
            (Err(no_gpu), Err(no_shim)) => Err(BadInput(format!("{no_gpu}; and {no_shim}"))),
        };
        found.map_err(|why| BadInput(format!("TensorRT cannot run here: {why}")).into())
    }

    /// The students would run, in silence, where the teachers were asked for.
    pub fn accepts(models: &Models) -> Result<(), BadInput> {
        let why = "a teacher runs on the CPU only, and has no engine: use --backend onnxruntime";
        models.teachers.any().map_or(Ok(()), |teacher| Err(BadInput::file(teacher, why)))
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
        Self::accepts(models)?;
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

    /// A precision that fails where the next one passes is not tried again at later starts.
    fn first_to_pass(
        &self,
        recipes: &[Recipe],
        exams: &[Exam],
        cache: &Cache,
    ) -> Result<(Engine, Precision)> {
        let (recipe, others) = recipes.split_first().expect("every model has full precision");
        let key = self.tensorrt.key(&self.gpu, recipe);
        let load = |plan: &[u8]| {
            let mut engine = self.tensorrt.load(&self.gpu, recipe, plan)?;
            exams
                .iter()
                .try_for_each(|exam| exam.set(&mut engine))
                .context("the self-test failed")?;
            Ok((engine, recipe.precision))
        };
        let passed = cache.get(&key, || self.tensorrt.build(recipe), load);
        let title = || format!("the {}'s {} engine", recipe.name, recipe.precision);
        match (passed.with_context(title), others) {
            (Err(why), [next, ..]) => {
                log::warn!("{why:#}; trying {}", next.precision);
                self.first_to_pass(others, exams, cache).inspect(|_| cache.give_up_on(&key))
            }
            (passed, _) => passed,
        }
    }
}

fn is_due_here() -> bool {
    let visible = std::env::var_os("CUDA_VISIBLE_DEVICES");
    is_due(Path::new("/"), Gpu::has_driver(), visible.as_deref())
}

/// Whether CUDA ought to start. Every Jetson has a GPU, but at boot its devices may come late, and
/// only a new process tries CUDA afresh. At a desk, a driver may well have no GPU.
fn is_due(root: &Path, has_driver: bool, visible_devices: Option<&OsStr>) -> bool {
    let is_hidden = visible_devices.is_some_and(|named| named.is_empty() || named == "-1");
    Jetson::at(root).is_some() && has_driver && !is_hidden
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn cuda_must_start_on_a_jetson_that_has_its_driver_unless_the_gpu_is_hidden() {
        let root = tempfile::tempdir().unwrap();
        let root = root.path();
        assert!(!is_due(root, true, None));
        std::fs::create_dir(root.join("etc")).unwrap();
        std::fs::write(root.join("etc/nv_tegra_release"), "# R36 (release)").unwrap();
        assert!(is_due(root, true, None) && is_due(root, true, Some("0".as_ref())));
        assert!(!is_due(root, false, None));
        assert!(["", "-1"].iter().all(|none| !is_due(root, true, Some(none.as_ref()))));
    }
}
