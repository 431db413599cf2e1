//! CUDA, TensorRT, and the self-test of the engines that are already built.

use super::{Check, Finding, Machine, Plan};
use crate::backend::Accelerator;
use crate::cache::{Build, Cache};
use crate::gpu::{self, Gpu};
use crate::infer::{Backend, Models, Runtime, TensorRt};
use crate::perceive::CpuEyes;

const INSTALL: &str = "sudo apt install nvidia-jetpack";
/// Orin's, which every NVRTC that Pippin loads can compile for.
const ARCHITECTURE: &str = "sm_87";

pub(super) fn examine(machine: &Machine, plan: &Plan, models: Option<&Models>) -> Vec<Finding> {
    let wanted = plan.config.detect.backend;
    if let Backend::Onnxruntime | Backend::Builtin = wanted {
        let unused = |check: Check| check.skip(format!("detect.backend is {wanted}"));
        return vec![unused(Check::Cuda), unused(Check::Tensorrt), on_cpu(machine, plan, models)];
    }
    // A second self-test would take the GPU from a daemon that is picking.
    let on_gpu = machine.daemons().iter().find(|daemon| daemon.backend == Some(Backend::Tensorrt));
    if let Some(pid) = on_gpu.map(|daemon| daemon.pid) {
        let used = |check: Check| check.ok(format!("process {pid} is running on it"));
        let passed = format!("they passed their self-test when process {pid} started");
        return vec![used(Check::Cuda), used(Check::Tensorrt), Check::Engines.ok(passed)];
    }

    let gpu = Gpu::open();
    let mut findings = vec![match &gpu {
        Ok(gpu) => Check::Cuda.ok(gpu.identity()),
        Err(why) if Gpu::has_driver() => {
            let user = super::quoted(&machine.user.name);
            Check::Cuda.fail(why, format!("sudo usermod -aG video,render {user}"))
        }
        Err(why) => {
            let cpu = Runtime::fastest().backend();
            let fix = format!("{INSTALL}  # or, with no GPU, set detect.backend to \"{cpu}\"");
            Check::Cuda.fail(why, fix)
        }
    }];
    if let Err(why) = gpu::compile(ARCHITECTURE) {
        findings.push(Check::Cuda.fail(format!("{why:#}"), INSTALL));
    }
    findings.push(tensorrt(machine, gpu.is_ok()));
    findings.push(match models {
        _ if machine.daemons().iter().any(|daemon| daemon.backend.is_none()) => {
            Check::Engines.skip("a daemon that is starting may be building them")
        }
        Some(models) if super::is_ready(&findings) => engines(machine, plan, models),
        _ => Check::Engines.skip("their self-test needs CUDA, TensorRT and the models"),
    });
    findings
}

fn tensorrt(machine: &Machine, has_cuda: bool) -> Finding {
    if let Err(why) = TensorRt::is_built_in() {
        return Check::Tensorrt
            .fail(why, "cross/deploy HOST  # it builds with the robot's headers");
    }
    // Some releases crash where there is no driver, so without one it is only looked for.
    if !has_cuda {
        let listed = machine.read("/etc/ld.so.cache").unwrap_or_default().contains("libnvinfer.so");
        return match listed {
            true => Check::Tensorrt.skip("it is installed, and cannot be tried without CUDA"),
            false => Check::Tensorrt.fail("libnvinfer.so is not installed", INSTALL),
        };
    }
    match TensorRt::open() {
        Ok(tensorrt) => Check::Tensorrt.ok(tensorrt.version()),
        Err(why) => {
            let named = why.0.split('`').find(|part| part.starts_with("sudo "));
            Check::Tensorrt.fail(&why, named.unwrap_or("cross/deploy HOST"))
        }
    }
}

fn engines(machine: &Machine, plan: &Plan, models: &Models) -> Finding {
    let verify = || Accelerator::find()?.verify(models, &Cache::open(Build::Never)?);
    match verify().map(|verified| verified.precisions) {
        Ok([detector, segmenter]) => Check::Engines.ok(format!(
            "the kernels, the {detector} detector and the {segmenter} segmenter agree with the CPU"
        )),
        Err(why) => Check::Engines.fail(
            format!("{why:#}"),
            plan.command(machine, "engines build") + "  # it may take minutes",
        ),
    }
}

fn on_cpu(machine: &Machine, plan: &Plan, models: Option<&Models>) -> Finding {
    let Some(models) = models else { return Check::Engines.skip("there are no models") };
    let backend = plan.config.detect.backend;
    let runtime =
        if backend == Backend::Builtin { Ok(Runtime::Builtin) } else { Runtime::onnxruntime() };
    match runtime.and_then(|on| CpuEyes::new(&on, models)) {
        Ok(_) => Check::Engines.ok(format!("none is needed: {backend} loads both networks")),
        Err(why) => Check::Engines.fail(why, plan.edit(machine, "correct [detect]")),
    }
}
