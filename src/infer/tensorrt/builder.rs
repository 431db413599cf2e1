//! Builds a plan from an ONNX file, and tells of its progress.

use std::ffi::{CStr, c_char, c_void};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Instant;

use anyhow::{Context, Result};

use super::shim::Order;
use super::{Recipe, TensorRt};

/// Progress goes to the log, and not to a bar, because a robot's first start has no terminal.
const REPORT_EVERY_S: u64 = 5;

/// Shared with the callbacks, which TensorRT may call from several threads.
struct Job {
    title: String,
    started: Instant,
    reports: AtomicU64,
    plan: OnceLock<Vec<u8>>,
}

impl TensorRt {
    pub fn build(&self, recipe: &Recipe) -> Result<Vec<u8>> {
        let job = Job {
            title: format!("the {}'s {} engine", recipe.name, recipe.precision),
            started: Instant::now(),
            reports: AtomicU64::new(0),
            plan: OnceLock::new(),
        };
        log::info!("building {}, which can take minutes and is then kept", job.title);
        let order = Order {
            onnx: recipe.onnx.as_ptr(),
            onnx_size: recipe.onnx.len(),
            shapes: recipe.shapes.map(|shape| shape.map(|size| size as i64)),
            client: (&raw const job).cast(),
            progress,
            deliver,
        };
        // SAFETY: the model and `job` outlive the call, after which the shim keeps neither.
        unsafe { (self.shim.build)(&self.host, &order) }.check()?;
        log::info!("built {} in {} s", job.title, job.started.elapsed().as_secs());
        job.plan.into_inner().context("TensorRT gave no plan")
    }
}

unsafe extern "C" fn progress(client: *const c_void, phase: *const c_char) {
    // SAFETY: `client` is the job in `build`, and a phase's name is null-terminated.
    let (job, phase) = unsafe { (&*client.cast::<Job>(), CStr::from_ptr(phase)) };
    let seconds = job.started.elapsed().as_secs();
    let due = 1 + seconds / REPORT_EVERY_S;
    if job.reports.fetch_max(due, Ordering::Relaxed) < due {
        log::info!("{}, after {seconds} s: {}", job.title, phase.to_string_lossy());
    }
}

unsafe extern "C" fn deliver(client: *const c_void, plan: *const u8, size: usize) {
    // SAFETY: `client` is the job in `build`, and the plan lives until this returns.
    let (job, plan) = unsafe { (&*client.cast::<Job>(), std::slice::from_raw_parts(plan, size)) };
    job.plan.get_or_init(|| plan.into());
}
