//! Where a run's time, memory and power go. A run of any length takes the same memory to profile.

mod figures;
mod meter;
mod page;
mod series;
mod table;

use std::collections::BTreeMap;
use std::fs;
use std::time::{Duration, Instant};

use anyhow::Result;
use hdrhistogram::Histogram;

pub use figures::Figures;
use figures::{Spread, Stages};
use meter::{Log, Meter};
use series::Series;
pub use table::Table;

use crate::infer::Backend;
use crate::jetson::Jetson;
use crate::numbers::rounded;
use crate::tap::{Event, Note, Processed, Tap, milliseconds};

#[derive(Default)]
pub struct Profile {
    frames: u64,
    fruits: usize,
    /// When the first frame began, and the time from then until the last was decided.
    span: Option<(Instant, Duration)>,
    stages: Times,
    gpu_stages: Times,
    latencies: Times,
    totals_ms: Series,
    skipped: u64,
    /// Frames whose offer did not go out. That is only counted if there is a port.
    unsent: u64,
    has_port: bool,
    /// Its meter runs from the first frame, and leaves the log.
    jetson: Option<Jetson>,
    meter: Option<Meter>,
    log: Option<Log>,
}

/// By name, in the order first met. Each is in microseconds, to three figures.
#[derive(Default)]
struct Times(Vec<(&'static str, Histogram<u64>)>);

impl Times {
    fn add(&mut self, name: &'static str, time: Duration) -> Result<()> {
        let index = self.0.iter().position(|&(its, _)| its == name).unwrap_or(self.0.len());
        if index == self.0.len() {
            self.0.push((name, Histogram::new(3)?));
        }
        Ok(self.0[index].1.record(time.as_micros() as u64)?)
    }

    fn of(&self, name: &str) -> Option<Spread> {
        self.0.iter().find(|&&(its, _)| its == name).map(|(_, times)| spread(times))
    }

    fn all(&self) -> Stages {
        Stages(self.0.iter().map(|(name, times)| (name.to_string(), spread(times))).collect())
    }
}

fn spread(times: &Histogram<u64>) -> Spread {
    let [p50, p99, max] = [0.5, 0.99, 1.0].map(|share| times.value_at_quantile(share) as f64 / 1e3);
    Spread { p50, p99, max }
}

impl Profile {
    pub fn new(jetson: Option<Jetson>) -> Self {
        Self { jetson, ..Self::default() }
    }

    /// `missed` is how many frames each output dropped.
    pub fn figures(&self, backend: Backend, missed: &BTreeMap<&str, u64>) -> Figures {
        let seconds_a_frame = self.span.map(|(_, span)| span.as_secs_f64() / self.frames as f64);
        let own = [("camera", self.skipped), ("port", if self.has_port { self.unsent } else { 0 })];
        let dropped = missed.iter().map(|(&output, &count)| (output, count)).chain(own);
        Figures {
            backend: backend.to_string(),
            frames: self.frames,
            fruits_per_frame: rounded(self.fruits as f64 / self.frames.max(1) as f64, 1),
            stages_ms: self.stages.all(),
            gpu_stages_ms: self.gpu_stages.all(),
            capture_to_decision_ms: self.latencies.of("decision"),
            capture_to_serial_ms: self.latencies.of("serial"),
            frames_per_s: seconds_a_frame.map(|seconds| rounded(1.0 / seconds, 2)),
            dropped_frames: Some(dropped.map(|(place, count)| (place.into(), count)).collect()),
            peak_memory_mb: peak_memory_mb(),
            jetson: self.log.as_ref().zip(seconds_a_frame).map(|(log, each)| log.figures(each)),
        }
    }
}

impl Tap for Profile {
    fn observe(&mut self, Processed { fruits, timeline, .. }: &Processed) -> Result<()> {
        let (began, span) = self.span.get_or_insert((timeline.began, Duration::ZERO));
        *span = timeline.decided() - *began;
        if let Some(jetson) = self.jetson.take() {
            self.meter = Some(Meter::start(jetson, *began)?);
        }
        self.totals_ms.push(span.as_secs_f64(), milliseconds(timeline.total()));
        self.frames += 1;
        self.fruits += fruits.len();
        self.skipped += timeline.skipped;
        self.unsent += u64::from(timeline.sent.is_none());

        timeline.times().try_for_each(|(stage, took)| self.stages.add(stage, took))?;
        for stage in &timeline.stages {
            stage.on_gpu.map_or(Ok(()), |busy| self.gpu_stages.add(stage.name, busy))?;
        }
        if timeline.captured < timeline.began {
            self.latencies.add("decision", timeline.decided() - timeline.captured)?;
        }
        timeline.latency().map_or(Ok(()), |latency| self.latencies.add("serial", latency))
    }

    fn note(&mut self, note: &Note) -> Result<()> {
        self.has_port |= matches!(note.event, Event::Said { .. });
        Ok(())
    }

    fn finish(&mut self) -> Result<()> {
        self.log = self.meter.take().map(Meter::stop);
        Ok(())
    }
}

/// The most that has ever been resident.
fn peak_memory_mb() -> Option<f64> {
    let status = fs::read_to_string("/proc/self/status").ok()?;
    let kib: f64 = status.split_once("VmHWM:")?.1.split_whitespace().next()?.parse().ok()?;
    Some(rounded(kib * 1024.0 / 1e6, 1))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn of_one_to_a_thousand_microseconds_the_percentiles_are_the_500th_and_the_990th() {
        let mut times = Times::default();
        (1..=1000).rev().for_each(|us| times.add("a", Duration::from_micros(us)).unwrap());
        let Spread { p50, p99, max } = times.of("a").unwrap();
        assert_eq!([p50, p99, max], [0.5, 0.99, 1.0]);
    }
}
