//! The pixel work and both networks on the CPU.

use anyhow::Result;

use super::Eyes;
use super::detect::HeatMap;
use super::segment::Cutter;
use super::shrink::Shrinker;
use crate::camera::Frame;
use crate::error::BadInput;
use crate::fruit::{Crop, Detection};
use crate::infer::{DetectorSpec, Graph, Models, Network, Normalisation, Runtime};
use crate::lanes;

pub struct CpuEyes {
    detector: Detector,
    spec: DetectorSpec,
    shrinker: Shrinker,
    /// A segmenter for each lane, and its input. Its layers are too small to share among threads.
    segmenters: Vec<(Box<dyn Network + Send>, Vec<f32>)>,
    cutter: Cutter,
}

enum Detector {
    Floats(Box<dyn Network>, Normalisation),
    Int8(Box<dyn Graph>),
}

impl CpuEyes {
    pub fn new(runtime: &Runtime, models: &Models) -> Result<Self, BadInput> {
        let Models { detector, segmenter, .. } = models;
        let cutter = Cutter::new(segmenter);
        let input = vec![0.0; cutter.input_shape(1).iter().product()];
        let lanes =
            (0..lanes::count()).map(|_| Ok((runtime.load_for_a_lane(segmenter)?, input.clone())));
        Ok(Self {
            detector: match runtime.load_int8(detector)? {
                Some(network) => Detector::Int8(network),
                None => Detector::Floats(runtime.load(detector)?, detector.normalisation),
            },
            spec: detector.spec,
            shrinker: Shrinker::default(),
            segmenters: lanes.collect::<Result<_, BadInput>>()?,
            cutter,
        })
    }
}

impl Eyes for CpuEyes {
    fn detect(&mut self, frame: &Frame, min_score: f32) -> Result<Vec<Detection>> {
        let (map, rgb) = (HeatMap::over(self.spec, frame.colour.dimensions()), frame.colour.rgb());
        let outputs = match &mut self.detector {
            Detector::Floats(network, normalisation) => network
                .run(map.input_shape(), self.shrinker.shrink(&rgb, map.input, normalisation)?)?,
            Detector::Int8(network) => {
                let [.., height, width] = map.input_shape();
                let pixels = self.shrinker.resize(&rgb, map.input)?.as_flattened();
                network.run_on_bytes(&[1, height, width, 3], pixels)?
            }
        };
        map.check_outputs(outputs.iter().map(|output| &output.shape))?;
        Ok(map.boxes(&map.peaks(&outputs[0].values, min_score)))
    }

    fn segment(&mut self, frame: &Frame, detections: &[Detection]) -> Result<Vec<Crop>> {
        let cutter = self.cutter;
        let crops =
            lanes::map_with(&mut self.segmenters, detections, |(network, input), &found| {
                let mut crop = cutter.cut_one(frame, found, input);
                let outputs = network.run(cutter.input_shape(1), input)?;
                cutter.complete(std::slice::from_mut(&mut crop), 1, &outputs)?;
                Ok(crop)
            });
        crops.into_iter().collect()
    }
}
