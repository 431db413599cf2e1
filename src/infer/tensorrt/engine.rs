//! Runs one engine, from buffers that never move, as a CUDA graph for each shape of input.

use std::collections::HashMap;
use std::ptr::null_mut;
use std::rc::Rc;

use anyhow::{Result, ensure};
use cudarc::driver::CudaGraph;
use cudarc::driver::sys::{CUgraphInstantiate_flags_enum, CUstreamCaptureMode};

use super::TensorRt;
use super::shim::{Handle, Shim};
use crate::gpu::{Buffer, Gpu};
use crate::infer::{Network, Tensor};

/// Each shape holds its own activations. A camera needs one, and a folder of photographs any number.
const MAX_SHAPES: usize = 8;

/// One of the shim's objects, and the function that frees it.
struct Owned(Handle, unsafe extern "C" fn(Handle));

impl Drop for Owned {
    fn drop(&mut self) {
        // SAFETY: the shim made the object, and nothing else frees it.
        unsafe { (self.1)(self.0) }
    }
}

/// A graph holds its context's state as it was when captured, so each shape has its own context.
struct Recorded {
    /// Absent for a network that cannot be captured.
    graph: Option<CudaGraph>,
    context: Owned,
    output_shapes: Vec<Vec<usize>>,
}

// Fields drop in this order: graphs, contexts, the engine, its buffers.
pub struct Engine {
    by_shape: HashMap<[usize; 4], Recorded>,
    engine: Owned,
    input: Buffer<f32>,
    outputs: Vec<Buffer<f32>>,
    shim: &'static Shim,
    gpu: Rc<Gpu>,
    /// How many values each buffer was made for: the input's, then each output's.
    room: Vec<usize>,
}

impl Engine {
    pub(super) fn load(
        TensorRt { shim, host, .. }: &TensorRt,
        gpu: &Rc<Gpu>,
        plan: &[u8],
        largest: [usize; 4],
    ) -> Result<Self> {
        let (mut handle, mut outputs) = (null_mut(), 0);
        // SAFETY: the plan outlives the call, and TensorRT built it: the cache checked its hash.
        unsafe { (shim.load)(host, plan.as_ptr(), plan.len(), &mut handle, &mut outputs) }
            .check()?;
        let mut engine = Self {
            by_shape: HashMap::new(),
            engine: Owned(handle, shim.drop_engine),
            input: Buffer::new(gpu),
            outputs: (0..outputs).map(|_| Buffer::new(gpu)).collect(),
            shim,
            gpu: gpu.clone(),
            room: vec![largest.iter().product()],
        };
        let (_, shapes) = engine.context(largest)?;
        engine.room.extend(shapes.iter().map(|shape| shape.iter().product::<usize>()));
        let buffers = [&mut engine.input].into_iter().chain(&mut engine.outputs);
        buffers.zip(&engine.room).try_for_each(|(buffer, &room)| buffer.resize(room))?;
        Ok(engine)
    }

    /// For a kernel to fill.
    pub fn input(&self) -> &Buffer<f32> {
        &self.input
    }

    /// For a kernel to read.
    pub fn outputs(&self) -> &[Buffer<f32>] {
        &self.outputs
    }

    /// Queues the network on what is in `input`, and returns the shapes of its outputs.
    pub fn launch(&mut self, shape: [usize; 4]) -> Result<&[Vec<usize>]> {
        if !self.by_shape.contains_key(&shape) {
            if self.by_shape.len() == MAX_SHAPES {
                self.gpu.wait()?;
                self.by_shape.clear();
            }
            let recorded = self.record(shape)?;
            self.by_shape.insert(shape, recorded);
        }
        let Recorded { graph, context, output_shapes } = &self.by_shape[&shape];
        match graph {
            Some(graph) => graph.launch()?,
            None => self.enqueue(context)?,
        }
        Ok(output_shapes)
    }

    /// Runs the network on what is in `input`, and brings its outputs to the host.
    pub fn infer(&mut self, shape: [usize; 4]) -> Result<Vec<Tensor>> {
        let shapes = self.launch(shape)?.to_vec();
        for (output, shape) in self.outputs.iter_mut().zip(&shapes) {
            output.resize(shape.iter().product())?;
            output.request()?;
        }
        let outputs = self.outputs.iter_mut().zip(shapes);
        outputs
            .map(|(output, shape)| Ok(Tensor { shape, values: output.receive()?.into() }))
            .collect()
    }

    fn context(&self, shape: [usize; 4]) -> Result<(Owned, Vec<Vec<usize>>)> {
        let (mut handle, shape) = (null_mut(), shape.map(|size| size as i64));
        // SAFETY: the engine is alive, and outlives the context.
        unsafe { (self.shim.create_context)(self.engine.0, &shape, &mut handle) }.check()?;
        let context = Owned(handle, self.shim.drop_context);
        let shapes = (0..self.outputs.len() as i32).map(|output| {
            let (mut sizes, mut rank) = ([0; 8], 0);
            // SAFETY: the context is alive.
            unsafe { (self.shim.output_shape)(handle, output, &mut sizes, &mut rank) }.check()?;
            Ok(sizes[..rank as usize].iter().map(|&size| size as usize).collect())
        });
        Ok((context, shapes.collect::<Result<_>>()?))
    }

    fn record(&self, shape: [usize; 4]) -> Result<Recorded> {
        let (context, output_shapes) = self.context(shape)?;
        let needs = [&shape[..]].into_iter().chain(output_shapes.iter().map(Vec::as_slice));
        let fits =
            needs.zip(&self.room).all(|(shape, &room)| shape.iter().product::<usize>() <= room);
        ensure!(fits, "an input of {shape:?} needs more room than the engine's largest");

        // The first run after a shape is set does work that a graph cannot capture.
        self.enqueue(&context).and(self.gpu.wait())?;
        let stream = self.gpu.stream();
        stream.begin_capture(CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_THREAD_LOCAL)?;
        let enqueued = self.enqueue(&context);
        let captured = stream.end_capture(CUgraphInstantiate_flags_enum(0));
        let graph = enqueued.ok().and(captured.ok().flatten());
        if graph.is_none() {
            log::warn!("an engine cannot be captured as a CUDA graph, and will run more slowly");
        }
        Ok(Recorded { graph, context, output_shapes })
    }

    /// `context` is one that `record` has checked.
    fn enqueue(&self, context: &Owned) -> Result<()> {
        let addresses: Vec<_> =
            [&self.input].into_iter().chain(&self.outputs).map(Buffer::address).collect();
        let (count, stream) = (addresses.len() as i32, self.gpu.stream().cu_stream().cast());
        // SAFETY: each buffer has room for its tensor, and outlives the context and the graph.
        unsafe { (self.shim.enqueue)(context.0, addresses.as_ptr(), count, stream) }.check()
    }
}

impl Network for Engine {
    fn run(&mut self, shape: [usize; 4], input: &[f32]) -> Result<Vec<Tensor>> {
        ensure!(
            input.len() <= self.room[0],
            "an input of {shape:?} is beyond the engine's largest"
        );
        self.input.upload(input)?;
        self.infer(shape)
    }
}

impl Drop for Engine {
    fn drop(&mut self) {
        let _ = self.gpu.wait(); // a GPU that has failed runs nothing more
    }
}
