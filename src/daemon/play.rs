//! The loop for a source of which every frame counts: a folder, a bag or the simulation.

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};

use super::{Daemon, Journal, Robot};
use crate::camera::{Origin, Timing};
use crate::error::BadInput;
use crate::source::Source;
use crate::tap::Event;

impl Daemon {
    pub(super) fn play(&mut self, source: &mut Source, journal: &mut Journal) -> Result<()> {
        let (mut started, started_ms) =
            (Instant::now(), self.robot.as_ref().map_or(0, Robot::now_ms));
        let (mut unlisted, mut first_unlisted) = (0, None);
        for frame in &mut source.frames {
            let frame = frame?;
            let still = frame.timing == Timing::Still;
            let fetched_ms = self.robot.as_ref().map(Robot::now_ms);
            let played_ms = if let Timing::At { ms } = frame.timing { ms } else { 0 };
            if !still {
                self.with_robot(journal, |robot, journal| {
                    robot.talk_until(journal, started_ms + played_ms)
                })?;
                self.keep_pace(started + Duration::from_millis(played_ms));
            }
            if self.stopped() {
                break;
            }
            if let Err(why) = self.pipeline.finder().covers(&frame) {
                unlisted += 1;
                first_unlisted.get_or_insert(why);
            }
            // A recording is seen as it is played. Any other frame was taken before the wait.
            let now_ms = self.robot.as_ref().map(Robot::now_ms);
            let at_ms = if frame.origin == Origin::Recording { now_ms } else { fetched_ms }
                .unwrap_or(played_ms);
            self.process(frame, at_ms, journal)?;
            self.with_robot(journal, Robot::say_offer)?;
            if still {
                self.with_robot(journal, Robot::play_out)?;
                journal.enter(journal.now_ms(), Event::ViewEnded);
            }
            journal.flush()?;
            started += self.wait_while_paused();
        }
        if let Some(why) = first_unlisted {
            let frames = self.pipeline.index;
            // A file that lists none of them is of some other source.
            ensure!(
                unlisted < frames,
                BadInput(format!("{why}; and it lists no other frame that was read"))
            );
            log::warn!("{why}; {unlisted} of {frames} frames are unlisted");
        }
        self.with_robot(journal, Robot::play_out)
    }

    /// Returns how long that was.
    pub(super) fn wait_while_paused(&self) -> Duration {
        const NAP: Duration = Duration::from_millis(20);
        let mut waited = Duration::ZERO;
        while !self.stopped() && self.playback.as_ref().is_some_and(|its| !its.may_go_on()) {
            self.health.progress();
            let began = Instant::now();
            std::thread::sleep(NAP);
            waited += began.elapsed();
        }
        waited
    }

    pub(super) fn keep_pace(&self, due: Instant) {
        const NAP: Duration = Duration::from_millis(100);
        while self.realtime
            && !self.stopped()
            && let Some(wait) = due.checked_duration_since(Instant::now())
        {
            std::thread::sleep(wait.min(NAP));
        }
    }
}
