//! The pixel work and both networks on the CPU.

use anyhow::Result;

use super::Eyes;
use super::detect::HeatMap;
use super::segment::Cutter;
use super::shrink::Shrinker;
use crate::camera::Frame;
use crate::error::BadInput;
use crate::fruit::{Crop, Detection};
use crate::infer::{DetectorSpec, Models, Network, Normalisation, Runtime};

/// More fruit than this go through in several batches, which bounds the memory.
const MAX_BATCH: usize = 32;

pub struct CpuEyes {
    detector: Box<dyn Network>,
    spec: DetectorSpec,
    normalisation: Normalisation,
    shrinker: Shrinker,
    segmenter: Box<dyn Network>,
    cutter: Cutter,
    batch: Vec<f32>,
}

impl CpuEyes {
    pub fn new(runtime: &Runtime, models: &Models) -> Result<Self, BadInput> {
        Ok(Self {
            detector: runtime.load(&models.detector)?,
            spec: models.detector.spec,
            normalisation: models.detector.normalisation,
            shrinker: Shrinker::default(),
            segmenter: runtime.load(&models.segmenter)?,
            cutter: Cutter::new(&models.segmenter),
            batch: Vec::new(),
        })
    }
}

impl Eyes for CpuEyes {
    fn detect(&mut self, frame: &Frame, min_score: f32) -> Result<Vec<Detection>> {
        let map = HeatMap::over(self.spec, frame.colour.dimensions());
        let input = self.shrinker.shrink(&frame.colour.rgb(), map.input, &self.normalisation)?;
        let outputs = self.detector.run(map.input_shape(), input)?;
        map.check_outputs(outputs.iter().map(|output| &output.shape))?;
        Ok(map.boxes(&map.peaks(&outputs[0].values, min_score)))
    }

    fn segment(&mut self, frame: &Frame, detections: &[Detection]) -> Result<Vec<Crop>> {
        let mut all = Vec::with_capacity(detections.len());
        for detections in detections.chunks(MAX_BATCH) {
            let mut crops = self.cutter.cut(frame, detections, &mut self.batch);
            let outputs = self.segmenter.run(self.cutter.input_shape(crops.len()), &self.batch)?;
            self.cutter.complete(&mut crops, detections.len(), &outputs)?;
            all.append(&mut crops);
        }
        Ok(all)
    }
}
