//! The pixel work as CUDA kernels and both networks on TensorRT. Pixels go up once, and only
//! peaks and crops come down.

mod jobs;
mod pixels;

use anyhow::Result;

pub use pixels::Pixels;

use super::Eyes;
use super::detect::HeatMap;
use super::segment::Cutter;
use crate::camera::Frame;
use crate::fruit::{Crop, Detection};
use crate::infer::{DetectorSpec, Engine, Models, Normalisation};

/// A batch is padded to one of these sizes, since each size has a CUDA graph of its own.
pub const BATCHES: [usize; 4] = [16, 32, 48, 64];

pub struct GpuEyes {
    pixels: Pixels,
    detector: Engine,
    spec: DetectorSpec,
    normalisation: Normalisation,
    segmenter: Engine,
    cutter: Cutter,
}

impl GpuEyes {
    pub fn new(pixels: Pixels, detector: Engine, segmenter: Engine, models: &Models) -> Self {
        let (spec, normalisation) = (models.detector.spec, models.detector.normalisation);
        let cutter = Cutter::new(&models.segmenter);
        Self { pixels, detector, spec, normalisation, segmenter, cutter }
    }
}

impl Eyes for GpuEyes {
    fn take(&mut self, frame: &Frame) -> Result<()> {
        self.pixels.upload(frame)
    }

    fn detect(&mut self, frame: &Frame, min_score: f32) -> Result<Vec<Detection>> {
        let map = HeatMap::over(self.spec, frame.colour.dimensions());
        self.pixels.shrink(map.input, &self.normalisation, self.detector.input())?;
        map.check_outputs(self.detector.launch(map.input_shape())?)?;
        Ok(map.boxes(&self.pixels.peaks(&map, &self.detector.outputs()[0], min_score)?))
    }

    fn segment(&mut self, frame: &Frame, detections: &[Detection]) -> Result<Vec<Crop>> {
        let mut crops: Vec<_> =
            detections.iter().map(|&found| self.cutter.place(frame, found)).collect();
        for crops in crops.chunks_mut(BATCHES[BATCHES.len() - 1]) {
            let batch = crops.len().next_multiple_of(BATCHES[0]);
            self.pixels.cut(frame, &self.cutter, crops, self.segmenter.input())?;
            let outputs = self.segmenter.infer(self.cutter.input_shape(batch))?;
            self.pixels.deliver(crops)?;
            self.cutter.complete(crops, batch, &outputs)?;
        }
        Ok(crops)
    }
}
