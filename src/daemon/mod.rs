//! Feeds a source's frames through the pipeline, to the arm and the taps.

mod blind;
mod line;
mod pipeline;
mod robot;

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use anyhow::Result;
use pippin_wire::{Reason, State};

pub use line::Line;
pub use pipeline::Pipeline;
pub use robot::{Picks, Robot};

use crate::camera::{Origin, Timing};
use crate::harvest::Harvest;
use crate::source::Source;
use crate::tap::Tap;

pub struct Daemon {
    pub pipeline: Pipeline,
    pub robot: Option<Robot>,
    /// Play a sequence no faster than it was taken.
    pub realtime: bool,
    /// Set to end the run after the current frame.
    pub stop: Arc<AtomicBool>,
}

impl Daemon {
    /// However the run ends, the offer is retracted.
    pub fn run(&mut self, source: Source, taps: &mut [&mut dyn Tap]) -> Result<()> {
        let played = self.play(source, taps);
        let left = self.with_robot(Robot::leave);
        played.and(left)
    }

    fn play(&mut self, source: Source, taps: &mut [&mut dyn Tap]) -> Result<()> {
        self.with_robot(Robot::greet)?;
        let (started, started_ms) = (Instant::now(), self.robot.as_ref().map_or(0, Robot::now_ms));
        for frame in source.frames {
            let frame = frame?;
            let still = frame.timing == Timing::Still;
            let fetched_ms = self.robot.as_ref().map(Robot::now_ms);
            let played_ms = if let Timing::At { ms } = frame.timing { ms } else { 0 };
            if !still {
                self.with_robot(|robot, harvest| {
                    robot.talk_until(harvest, started_ms + played_ms)
                })?;
                self.keep_pace(started + Duration::from_millis(played_ms));
            }
            if self.stopped() {
                break;
            }
            // A recording is seen as it is played. Any other frame was taken before the wait.
            let now_ms = self.robot.as_ref().map(Robot::now_ms);
            let at_ms = if frame.origin == Origin::Recording { now_ms } else { fetched_ms }
                .unwrap_or(played_ms);
            let processed = self.pipeline.process(frame, at_ms).inspect_err(|_| {
                self.pipeline.harvest.halt(State::Fault, Reason::Perception);
            })?;
            self.with_robot(Robot::say_offer)?;
            taps.iter_mut().try_for_each(|tap| tap.observe(&processed))?;
            if still {
                self.with_robot(Robot::play_out)?;
                self.pipeline.harvest.forget_view();
            }
        }
        self.with_robot(Robot::play_out)
    }

    fn with_robot(
        &mut self,
        talk: impl FnOnce(&mut Robot, &mut Harvest) -> Result<()>,
    ) -> Result<()> {
        self.robot.as_mut().map_or(Ok(()), |robot| talk(robot, &mut self.pipeline.harvest))
    }

    fn keep_pace(&self, due: Instant) {
        const NAP: Duration = Duration::from_millis(100);
        while self.realtime
            && !self.stopped()
            && let Some(wait) = due.checked_duration_since(Instant::now())
        {
            std::thread::sleep(wait.min(NAP));
        }
    }

    fn stopped(&self) -> bool {
        self.stop.load(Ordering::Relaxed)
    }
}
