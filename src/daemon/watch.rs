//! The loop for a live camera, in which nothing may block the way to the arm.

use std::time::{Duration, Instant, SystemTime};

use anyhow::Result;
use pippin_wire::Reason;

use super::{Daemon, Journal, Live, Robot};
use crate::camera::{Frame, Timing};
use crate::harvest::OFFER_MS;
use crate::source::Capture;
use crate::tap::Trouble;

/// While there is no frame, the controller is listened to this often.
const POLL: Duration = Duration::from_millis(10);

impl Daemon {
    pub(super) fn watch(&mut self, camera: &mut Live, journal: &mut Journal) -> Result<()> {
        let started_ms = self.robot.as_ref().map_or(0, Robot::now_ms);
        let (started, run) = (Instant::now(), SystemTime::UNIX_EPOCH.elapsed()?.as_secs());
        let now_ms = || started_ms + started.elapsed().as_millis() as u64;
        while !self.stopped() && camera.limit != Some(self.pipeline.index) {
            let news = camera.next(POLL);
            journal.advance(now_ms());
            self.with_robot(journal, |robot, journal| robot.listen(journal, now_ms()))?;
            let has_news = news.is_some();
            match news {
                Some(Ok((Capture { frame, .. }, _))) if self.pipeline.cold => {
                    let warmed = self.pipeline.warm_up(&frame, &journal.harvest);
                    warmed.or_else(|why| journal.suffer(Trouble::Perception, why))?;
                    camera.discard();
                }
                // One from before the clock started has no age that the harvest could judge.
                Some(Ok((Capture { frame, taken }, skipped))) if taken >= started => {
                    let ms = (taken.min(Instant::now()) - started).as_millis() as u64;
                    let name = format!("{run}_{:07}", self.pipeline.index);
                    journal.check(Trouble::CameraLost, None);
                    self.check_origin(&frame, journal);
                    let frame = Frame { name, timing: Timing::At { ms }, ..frame };
                    self.process(frame, started_ms + ms, journal)?;
                    if let Some(timeline) = journal.timeline() {
                        (timeline.captured, timeline.skipped) = (taken, skipped);
                    }
                    check_view(journal, now_ms());
                }
                Some(Err((trouble, why))) => {
                    self.health.progress(); // waiting for a camera is work that no restart would do better
                    journal.suffer(trouble, why)?;
                }
                _ => {}
            }
            if let Some(robot) = self.robot.as_mut().filter(|robot| has_news || robot.is_due()) {
                robot.talk_until(journal, now_ms())?;
            }
            journal.flush()?;
        }
        Ok(())
    }

    fn check_origin(&self, frame: &Frame, journal: &mut Journal) {
        let matters =
            self.pipeline.may_be_live && self.robot.as_ref().is_some_and(Robot::has_real_arms);
        let why = journal.harvest.arms().may_follow(&frame.origin).err().filter(|_| matters);
        journal.check(Trouble::NotLive, why.map(|why| format!("nothing is offered, since {why}")));
    }
}

/// The harvest offers nothing on such a frame by itself. This says why.
fn check_view(journal: &mut Journal, now_ms: u64) {
    let Some(view) = journal.harvest.view() else { return };
    let blind = view.blind.map(|reason| match reason {
        Reason::NoLight => {
            "the picture is too dark or dazzled: clear the lens, or check camera.colour_exposure_us"
        }
        Reason::NoFrames => "--detections does not list this frame",
        _ => "the camera gives next to no depth: it is covered or faces the sky, or in sun it needs camera.depth_exposure_us",
    });
    journal.check(Trouble::Blind, blind.map(|why| format!("{why}; nothing is offered")));
    let age_ms = now_ms.saturating_sub(view.at_ms);
    let late = || {
        format!("a frame was {age_ms} ms old once decided, and nothing is offered after {OFFER_MS}")
    };
    journal.check(Trouble::Late, (age_ms >= OFFER_MS).then(late));
}
