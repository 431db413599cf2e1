//! Reads a Jetson's sensors through a run, on a thread of its own, since each rail is a call over I²C.

use std::io;
use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use super::figures::{Level, Module};
use super::series::Series;
use crate::jetson::{Jetson, Reading};
use crate::numbers::rounded;
use crate::threads;

const PERIOD: Duration = Duration::from_millis(100);

pub struct Meter {
    stop: Sender<()>,
    thread: JoinHandle<Log>,
}

#[derive(Default)]
pub struct Log {
    power_mode: Option<String>,
    rails: Vec<String>,
    pub cpu_mhz: Series,
    pub gpu_mhz: Series,
    pub gpu_load_percent: Series,
    pub temperature_c: Series,
    pub power_w: Series,
    throttled: Series,
    over_current_events: Series,
}

impl Meter {
    pub fn start(jetson: Jetson, began: Instant) -> io::Result<Self> {
        let (stop, stopped) = mpsc::channel();
        let thread = threads::spawn("sensors", move || {
            threads::give_way();
            let (sensors, power_mode) = (jetson.sensors(), jetson.power_mode().map(|its| its.name));
            let mut log = Log { power_mode, rails: sensors.rail_names(), ..Log::default() };
            let mut sample = || log.add(began.elapsed().as_secs_f64(), sensors.read());
            sample();
            while stopped.recv_timeout(PERIOD) == Err(RecvTimeoutError::Timeout) {
                sample();
            }
            log
        })?;
        Ok(Self { stop, thread })
    }

    pub fn stop(self) -> Log {
        drop(self.stop);
        self.thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    }
}

impl Log {
    fn add(&mut self, at_s: f64, reading: Reading) {
        for (series, value) in [
            (&mut self.cpu_mhz, reading.cpu_mhz),
            (&mut self.gpu_mhz, reading.gpu_mhz),
            (&mut self.gpu_load_percent, reading.gpu_load_percent),
            (&mut self.temperature_c, reading.temperature_c),
            (&mut self.power_w, reading.power_w),
            (&mut self.throttled, reading.throttled.map(f64::from)),
            (&mut self.over_current_events, reading.over_current_events.map(|count| count as f64)),
        ] {
            value.into_iter().for_each(|value| series.push(at_s, value));
        }
    }

    pub fn figures(&self, seconds_a_frame: f64) -> Module {
        let level = |series: &Series| {
            let all = series.whole()?;
            let [min, mean, max] = [all.min, all.mean(), all.max].map(|value| rounded(value, 2));
            Some(Level { min, mean, max })
        };
        Module {
            power_mode: self.power_mode.clone(),
            cpu_mhz: level(&self.cpu_mhz),
            gpu_mhz: level(&self.gpu_mhz),
            gpu_load_percent: level(&self.gpu_load_percent),
            temperature_c: level(&self.temperature_c),
            throttled_share: self.throttled.whole().map(|all| rounded(all.mean(), 4)),
            over_current_events: self
                .over_current_events
                .whole()
                .map(|all| (all.max - all.min) as u64),
            power_w: level(&self.power_w),
            power_rails: self.rails.clone(),
            joules_per_frame: self
                .power_w
                .whole()
                .map(|all| rounded(all.mean() * seconds_a_frame, 4)),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ten_watts_at_twenty_frames_a_second_is_half_a_joule_and_only_new_events_count() {
        let mut log = Log::default();
        for (power_w, throttled, events) in [(8.0, false, 700), (12.0, true, 703)] {
            let (power_w, throttled, over_current_events) =
                (Some(power_w), Some(throttled), Some(events));
            log.add(0.0, Reading { power_w, throttled, over_current_events, ..Reading::default() });
        }
        let module = log.figures(1.0 / 20.0);
        assert_eq!(module.joules_per_frame, Some(0.5));
        assert_eq!((module.throttled_share, module.over_current_events), (Some(0.5), Some(3)));
        assert!(module.temperature_c.is_none());
    }
}
