//! Chooses what does the heavy work, the GPU or the CPU, and makes it ready.

mod accelerator;
pub mod parity;
mod self_test;

use std::path::Path;
use std::rc::Rc;

use anyhow::Result;

pub use accelerator::{Accelerator, Verified, recipes};

use crate::cache::{Build, Cache};
use crate::error::BadInput;
use crate::gpu::Gpu;
use crate::infer::{Backend, Models, Runtime};
use crate::jetson;
use crate::perceive::{CpuEyes, Eyes, TeacherEyes};
use crate::size::{CpuSolver, Solver};

pub struct Workers {
    /// Never `Auto`.
    pub backend: Backend,
    pub eyes: Box<dyn Eyes>,
    pub solver: Box<dyn Solver>,
    pub gpu: Option<Rc<Gpu>>,
}

impl Workers {
    /// What is missing is a [`BadInput`]. Any other error is a fault: a GPU that is there and gives
    /// wrong answers, or a Jetson's that does not start, is not worked around, even by `Auto`.
    pub fn start(wanted: Backend, models: &Models) -> Result<Self> {
        let workers = match wanted {
            Backend::Auto => match Self::on_gpu(models) {
                Err(why) if why.is::<BadInput>() => {
                    let level = fallback_level(Path::new(jetson::RELEASE), Gpu::has_driver());
                    log::log!(level, "running on the CPU, which is slower: {why:#}");
                    Self::on_cpu(Runtime::fastest(), models)?
                }
                started => started?,
            },
            Backend::Tensorrt => Self::on_gpu(models)?,
            Backend::Onnxruntime => Self::on_cpu(Runtime::onnxruntime()?, models)?,
            Backend::Builtin => Self::on_cpu(Runtime::Builtin, models)?,
        };
        log::info!("back end: {}", workers.backend);
        Ok(workers)
    }

    fn on_gpu(models: &Models) -> Result<Self> {
        Accelerator::accepts(models)?;
        let accelerator = Accelerator::find()?;
        let Verified { eyes, solver, .. } =
            accelerator.verify(models, &Cache::open(Build::IfNeeded)?)?;
        let (eyes, solver) = (Box::new(eyes), Box::new(solver));
        Ok(Self { backend: Backend::Tensorrt, eyes, solver, gpu: Some(accelerator.gpu) })
    }

    fn on_cpu(runtime: Runtime, models: &Models) -> Result<Self> {
        let students = CpuEyes::new(&runtime, models)?;
        let eyes: Box<dyn Eyes> = match models.teachers.any() {
            Some(_) => Box::new(TeacherEyes::new(&runtime, &models.teachers, students)?),
            None => Box::new(students),
        };
        Ok(Self { backend: runtime.backend(), eyes, solver: Box::new(CpuSolver), gpu: None })
    }
}

/// On a Jetson an idle GPU is always a mistake, with or without its driver. At a desk with no NVIDIA
/// driver it is the usual thing.
fn fallback_level(jetson_release: &Path, has_driver: bool) -> log::Level {
    if has_driver || jetson_release.exists() { log::Level::Warn } else { log::Level::Debug }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn on_a_jetson_falling_back_to_the_cpu_is_a_warning() {
        let release = tempfile::NamedTempFile::new().unwrap();
        assert_eq!(fallback_level(release.path(), false), log::Level::Warn);
        assert_eq!(fallback_level(&release.path().join("absent"), false), log::Level::Debug);
    }
}
