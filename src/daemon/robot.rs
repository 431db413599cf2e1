//! Keeps the harvest and the controller talking, before, between and after frames.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use anyhow::Result;
use pippin_wire::{MAX_ARMS, Outcome, Reason, State, Status, TargetId, VERSION};

use super::line::Line;
use crate::arm::{Heard, Session};
use crate::harvest::Harvest;
use crate::sim::SharedWorld;

/// The offer is repeated this often.
const PERIOD_MS: u64 = 100;
/// Opening its port resets an Arduino for up to 3 s.
const GREETING_MS: u64 = 5000;
/// Five picking cycles without one result: the controller is not going to take what is left.
const PATIENCE_MS: u64 = 30_000;

/// What the controller has reported.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Picks {
    pub picked: u64,
    pub failed: u64,
}

pub struct Robot {
    line: Line,
    session: Session,
    stop: Arc<AtomicBool>,
    /// The simulated orchard, which must learn what the robot does.
    world: Option<SharedWorld>,
    picks: Picks,
    last_results: [Option<TargetId>; MAX_ARMS],
}

impl Robot {
    /// Every wait ends early once `stop` is set.
    pub fn new(line: Line, world: Option<SharedWorld>, stop: Arc<AtomicBool>) -> Self {
        Self {
            line,
            session: Session::default(),
            stop,
            world,
            picks: Picks::default(),
            last_results: [None; MAX_ARMS],
        }
    }

    pub fn now_ms(&self) -> u64 {
        self.line.now_ms()
    }

    pub fn picks(&self) -> Picks {
        self.picks
    }

    /// Gives the controller time to answer. If it does not, the greeting goes on between frames.
    pub fn greet(&mut self, harvest: &mut Harvest) -> Result<()> {
        let deadline_ms = self.now_ms() + GREETING_MS;
        while !self.session.is_joined() && self.now_ms() < deadline_ms && !self.stopped() {
            self.exchange(harvest, self.now_ms() + PERIOD_MS)?;
        }
        if self.session.welcome().is_none() {
            log::warn!(
                "no controller answers on {}: check the cable and arm.baud; nothing is offered until one does",
                self.line.name()
            );
        }
        Ok(())
    }

    pub fn say_offer(&mut self, harvest: &mut Harvest) -> Result<()> {
        self.exchange(harvest, self.now_ms())
    }

    /// Says the offer, at once and then regularly, until the clock reaches `until_ms`.
    pub fn talk_until(&mut self, harvest: &mut Harvest, until_ms: u64) -> Result<()> {
        loop {
            self.exchange(harvest, until_ms.min(self.now_ms() + PERIOD_MS))?;
            if self.now_ms() >= until_ms || self.stopped() {
                return Ok(());
            }
        }
    }

    /// Talks until all that is on offer has been picked, or cannot be.
    pub fn play_out(&mut self, harvest: &mut Harvest) -> Result<()> {
        let mut progress = (self.picks, self.now_ms());
        while self.session.takes_rehearsal() && harvest.has_work(self.now_ms()) && !self.stopped() {
            self.exchange(harvest, self.now_ms() + PERIOD_MS)?;
            if self.picks != progress.0 {
                progress = (self.picks, self.now_ms());
            } else if self.now_ms() > progress.1 + PATIENCE_MS {
                log::warn!(
                    "the controller has finished no pick for {} s: moving on",
                    PATIENCE_MS / 1000
                );
                break;
            }
        }
        Ok(())
    }

    /// Retracts the offer, so that nothing starts after Pippin has gone.
    pub fn leave(&mut self, harvest: &mut Harvest) -> Result<()> {
        harvest.forget_view();
        // It is said several times, since the port drops a message while the last is on its way.
        (0..3).try_for_each(|_| self.exchange(harvest, self.now_ms() + PERIOD_MS / 2))
    }

    /// Tells the controller that Pippin cannot start.
    pub fn report_fault(&mut self, harvest: &mut Harvest) -> Result<()> {
        harvest.halt(State::Fault, Reason::Perception);
        self.greet(harvest).and_then(|()| self.leave(harvest))
    }

    fn exchange(&mut self, harvest: &mut Harvest, until_ms: u64) -> Result<()> {
        self.listen(harvest, self.now_ms())?;
        self.line.send(&self.session.say(&harvest.offer(self.now_ms())))?;
        self.listen(harvest, until_ms)
    }

    fn listen(&mut self, harvest: &mut Harvest, until_ms: u64) -> Result<()> {
        // The second bound is for a controller that never stops talking.
        let (mut quiet, cut_off_ms) = (false, until_ms.max(self.now_ms()) + PERIOD_MS);
        while !quiet && self.now_ms() <= cut_off_ms {
            let (message, before) = (self.line.receive(until_ms)?, self.session.welcome());
            quiet = message.is_none();
            match self.session.hear(message, self.now_ms()) {
                Some(Heard::Status(status)) => {
                    self.count_results(&status);
                    self.world.iter().for_each(|world| world.lock().hear(&status));
                    harvest.hear(Some(status), self.now_ms());
                }
                Some(Heard::Lost) => {
                    log::warn!(
                        "the controller on {} restarted or fell silent: greeting it again",
                        self.line.name()
                    );
                    harvest.hear(None, self.now_ms());
                }
                None if self.session.welcome() != before => self.announce(harvest),
                None => {}
            }
        }
        Ok(())
    }

    fn count_results(&mut self, status: &Status) {
        for (arm, counted) in status.arms.iter().zip(&mut self.last_results) {
            let Some((id, outcome)) = arm.last.filter(|&(id, _)| Some(id) != *counted) else {
                continue;
            };
            *counted = Some(id);
            match outcome {
                Outcome::Picked => self.picks.picked += 1,
                _ => self.picks.failed += 1,
            }
        }
    }

    fn announce(&self, harvest: &Harvest) {
        let (Some(welcome), port) = (self.session.welcome(), self.line.name()) else { return };
        let arms = harvest.arms().each.iter().take(welcome.arms.into());
        for (number, _) in arms.enumerate().filter(|(_, arm)| arm.is_none()) {
            log::warn!("arm {number} has no calibration or no workspace, and is offered nothing");
        }
        if welcome.version != VERSION {
            log::warn!(
                "the controller on {port} speaks protocol {}, and Pippin {VERSION}: nothing is offered",
                welcome.version
            );
        } else if welcome.wants_rehearsal {
            log::info!("rehearsing with {} arm(s) on {port}", welcome.arms);
        } else {
            log::warn!(
                "the controller on {port} has real arms: it is offered nothing from frames that are not live"
            );
        }
    }

    fn stopped(&self) -> bool {
        self.stop.load(Ordering::Relaxed)
    }
}
