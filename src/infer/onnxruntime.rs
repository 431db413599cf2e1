//! ONNX Runtime on the CPU, loaded at run time so that the program also starts without it.

use std::path::PathBuf;
use std::sync::OnceLock;

use anyhow::{Result, anyhow};
use ort::environment::Environment;
use ort::logging::LogLevel;
use ort::session::{Session, SessionInputValue, SessionOutputs};
use ort::value::TensorRef;

use super::{Graph, Input, Tensor};
use crate::error::BadInput;

pub const PATH_VARIABLE: &str = "ORT_DYLIB_PATH";
const FILE_NAME: &str = "libonnxruntime.so";

/// Microsoft's build stores a device id and reports home as its environment is made, before any call
/// can forbid that. Only a variable can, and one is safely set only before `main` starts a thread.
#[used]
// SAFETY: the loader calls each function in this section once, and this one reads no arguments.
#[unsafe(link_section = ".init_array")]
static FORBID_TELEMETRY: extern "C" fn() = {
    extern "C" fn forbid() {
        // SAFETY: there is no other thread yet.
        unsafe { std::env::set_var("ORT_DISABLE_TELEMETRY", "1") }
    }
    forbid
};

pub struct Library(Environment);

impl Library {
    pub fn open() -> Result<Self, BadInput> {
        // ONNX Runtime allows one environment in a process.
        static ENVIRONMENT: OnceLock<Result<Environment>> = OnceLock::new();
        ENVIRONMENT.get_or_init(environment).as_ref().cloned().map(Self).map_err(|cause| {
            BadInput(format!(
                "ONNX Runtime is not available ({cause}): run scripts/setup, \
                 or set {PATH_VARIABLE} to a {FILE_NAME}"
            ))
        })
    }

    pub fn load(&self, onnx: &[u8], threads: usize) -> Result<Session> {
        let plain = |cause: ort::Error<_>| anyhow!("{cause}");
        let builder = Session::builder(&self.0)?.with_intra_threads(threads).map_err(plain)?;
        // Its threads wait for each layer by spinning. After the last, the lanes need their cores.
        let builder = builder.with_config_entry("session.force_spinning_stop", "1");
        Ok(builder.map_err(plain)?.commit_from_memory(onnx)?)
    }
}

/// The library that the user names, else the one from `scripts/setup`, else the system's.
fn library_path() -> Result<PathBuf> {
    if let Some(named) = std::env::var_os(PATH_VARIABLE).filter(|path| !path.is_empty()) {
        return Ok(std::path::absolute(named)?);
    }
    let installed = dirs::data_dir().map(|data| data.join("pippin").join(FILE_NAME));
    Ok(installed.filter(|path| path.exists()).unwrap_or(FILE_NAME.into()))
}

fn environment() -> Result<Environment> {
    let builder = ort::init_from(library_path()?).map_err(|cause| anyhow!("{cause}"))?;
    let environment = builder.with_telemetry(false).build()?;
    environment.set_log_level(LogLevel::Error);
    Ok(environment)
}

impl Graph for Session {
    fn run_on(&mut self, inputs: &[Input]) -> Result<Vec<Tensor>> {
        let inputs = inputs.iter().map(|&input| Ok(TensorRef::from_array_view(input)?.into()));
        let inputs: Vec<SessionInputValue> = inputs.collect::<Result<_>>()?;
        floats(self.run(&inputs[..])?)
    }

    fn run_on_bytes(&mut self, shape: &[usize], bytes: &[u8]) -> Result<Vec<Tensor>> {
        floats(self.run([SessionInputValue::from(TensorRef::from_array_view((shape, bytes))?)])?)
    }
}

fn floats(outputs: SessionOutputs) -> Result<Vec<Tensor>> {
    let tensors = outputs.values().map(|output| {
        let (shape, values) = output.try_extract_tensor::<f32>()?;
        let shape = shape.iter().map(|&size| size as usize).collect();
        Ok(Tensor { shape, values: values.to_vec() })
    });
    tensors.collect()
}
