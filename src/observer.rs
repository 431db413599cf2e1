//! The library's front door: frames in, judged and measured fruit out.

use std::ffi::OsStr;

use anyhow::Result;

use crate::backend::Workers;
use crate::camera::{Frame, Timing};
use crate::config::Config;
use crate::daemon::Pipeline;
use crate::error::BadInput;
use crate::fruit::Fruit;
use crate::harvest::Harvest;
use crate::perceive::Finder;
use crate::source::{Extent, Source};

/// Does what `pippin run` does with no arm. It offers nothing, and opens no port.
pub struct Observer {
    pipeline: Pipeline,
    harvest: Harvest,
}

impl Observer {
    /// Loads the networks. A first start on a GPU also builds their engines, which takes minutes.
    pub fn new(config: &Config) -> Result<Self> {
        config.check().map_err(BadInput)?;
        let workers = Workers::start(config.detect.backend, &config.detect.load_models()?)?;
        let calibration = config.arm.read_calibration()?;
        let harvest = Harvest::new(config.pick, config.arm.arms(calibration.as_ref())?);
        let pipeline = Pipeline::new(config, calibration, workers, Finder::Detector, true);
        Ok(Self { pipeline, harvest })
    }

    /// The frame's fruit, best first. The frames of a sequence must come in order.
    pub fn see(&mut self, frame: Frame) -> Result<Vec<Fruit>> {
        let (still, at_ms) = match frame.timing {
            Timing::Still => (true, 0),
            Timing::At { ms } => (false, ms),
        };
        let fruits = self.pipeline.process(frame, at_ms, &mut self.harvest)?.fruits;
        if still {
            self.harvest.forget_view();
        }
        Ok(fruits)
    }
}

/// Those of a frame folder, a bag or a recording. The next is decoded while this one is used.
pub fn frames(source: impl AsRef<OsStr>) -> Result<impl Iterator<Item = Result<Frame, BadInput>>> {
    Ok(Source::open(source.as_ref(), Extent::default(), &Default::default())?.read_ahead().frames)
}
