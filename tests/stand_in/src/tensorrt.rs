//! TensorRT's entry points, and the networks behind the classes of classes.cpp.

use std::ffi::c_void;
use std::rc::Rc;

use rten::{Model, ValueView};
use rten_tensor::Tensor;
use rten_tensor::prelude::*;

use crate::fault;
use crate::stream::{Stream, is_allocated};

unsafe extern "C" {
    safe fn classes_version() -> i32;
    safe fn classes_builder(logger: *mut c_void) -> *mut c_void;
    safe fn classes_runtime() -> *mut c_void;
    safe fn classes_parser(network: *mut c_void) -> *mut c_void;
}

#[unsafe(no_mangle)]
pub extern "C" fn getInferLibVersion() -> i32 {
    classes_version()
        + match &fault()[..] {
            "patch" => 1,
            "major" => -10_000,
            _ => 0,
        }
}

#[unsafe(no_mangle)]
pub extern "C" fn getInferLibBuildVersion() -> i32 {
    0
}

#[unsafe(no_mangle)]
pub extern "C" fn createInferBuilder_INTERNAL(logger: *mut c_void, _: i32) -> *mut c_void {
    classes_builder(logger)
}

#[unsafe(no_mangle)]
pub extern "C" fn createInferRuntime_INTERNAL(_: *mut c_void, _: i32) -> *mut c_void {
    classes_runtime()
}

#[unsafe(no_mangle)]
pub extern "C" fn createNvOnnxParser_INTERNAL(
    network: *mut c_void,
    _: usize,
    _: i32,
) -> *mut c_void {
    classes_parser(network)
}

pub struct Network {
    model: Model,
    /// What is added to every output.
    error: f32,
}

impl Network {
    fn run(&self, shape: [usize; 4], input: &[f32]) -> Option<Vec<Tensor>> {
        let input = (self.model.input_ids()[0], ValueView::from_shape(shape, input).ok()?.into());
        let outputs = self.model.run(vec![input], self.model.output_ids(), None).ok()?;
        outputs
            .into_iter()
            .map(|output| Some(output.into_tensor()?.map(|x| x + self.error)))
            .collect()
    }

    fn on_blank(&self, shape: [usize; 4]) -> Option<Vec<Tensor>> {
        self.run(shape, &vec![0.0; shape.iter().product()])
    }
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn network_load(
    onnx: *const u8,
    size: usize,
    outputs: &mut i32,
) -> Option<Box<Network>> {
    // SAFETY: the caller gives the model's address and size.
    let model = Model::load(unsafe { std::slice::from_raw_parts(onnx, size) }.to_vec()).ok()?;
    *outputs = model.output_ids().len() as i32;
    let wrong =
        fault() == "engines" || fault() == "fp16" && model.find_node("input_half").is_some();
    Some(Box::new(Network { model, error: if wrong { 1.0 } else { 0.0 } }))
}

#[unsafe(no_mangle)]
pub extern "C" fn network_shape(
    network: &Network,
    input: &[usize; 4],
    output: i32,
    sizes: &mut [usize; 8],
    rank: &mut i32,
) {
    if let Some(outputs) = network.on_blank(*input) {
        let shape = outputs[output as usize].shape();
        sizes[..shape.len()].copy_from_slice(shape);
        *rank = shape.len() as i32;
    }
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn network_enqueue(
    network: &'static Network,
    &shape: &[usize; 4],
    buffers: *const *mut f32,
    stream: &mut Stream,
) -> bool {
    let Some(outputs) = network.on_blank(shape) else { return false };
    let lengths = [shape.iter().product()].into_iter().chain(outputs.iter().map(Layout::len));
    // SAFETY: the caller gives one buffer for the input, and one for each output.
    let buffers = unsafe { std::slice::from_raw_parts(buffers, 1 + outputs.len()) }.to_vec();
    if !buffers.iter().zip(lengths).all(|(&at, length)| is_allocated(at as usize, 4 * length)) {
        return false;
    }
    // SAFETY: each buffer was just found to have room for its tensor.
    stream.push(Rc::new(move || unsafe {
        let input = std::slice::from_raw_parts(buffers[0], shape.iter().product());
        network.run(shape, input).is_some_and(|outputs| {
            for (output, &buffer) in outputs.iter().zip(&buffers[1..]) {
                buffer.copy_from(output.to_vec().as_ptr(), output.len());
            }
            true
        })
    }));
    true
}
