//! The controller's last word on what may start, whatever arrives on the line.

use heapless::HistoryBuf;

use crate::{
    ArmStatus, Epoch, MAX_ARMS, Outcome, Outlook, Point, STALE_MS, Status, Target, TargetId,
    Targets, Tick, ToController, VERSION, Welcome,
};

/// An offer goes stale within a second, in which far fewer picks than this can start.
const REMEMBERED_STARTS: usize = 32;

/// Keeps a controller's side of the protocol. A pick starts only once, before its expiry, in the
/// current epoch, on a still base, and only if it is of the kind, live or rehearsal, that is wanted.
///
/// `now` may wrap but never go back. Every call that takes it also lets time pass, so make one at
/// least once a day.
pub struct Gate {
    wants_rehearsal: bool,
    status: Status,
    offer: Option<(Outlook, Targets)>,
    started: HistoryBuf<(Epoch, TargetId), REMEMBERED_STARTS>,
    /// When the epoch, the base or the hold last changed, and when each arm last started, if that
    /// was so lately that Pippin may not know.
    changed: Option<Tick>,
    starts: [Option<Tick>; MAX_ARMS],
}

impl Gate {
    /// For a controller that moves real arms. Its base counts as moving until it says otherwise.
    pub fn live(arms: u8) -> Self {
        let arms = (0..MAX_ARMS.min(arms.into())).map(|_| ArmStatus::default()).collect();
        let status =
            Status { epoch: None, tick: Tick(0), base_still: false, stops: 0, hold: false, arms };
        let (started, starts) = (HistoryBuf::new(), [None; MAX_ARMS]);
        Self { wants_rehearsal: false, status, offer: None, started, changed: None, starts }
    }

    /// For a controller that moves nothing.
    pub fn rehearsal(arms: u8) -> Self {
        Self { wants_rehearsal: true, ..Self::live(arms) }
    }

    /// Takes in a message, and returns the answer to send if it is a greeting.
    pub fn hear(&mut self, message: ToController, now: Tick) -> Option<Welcome> {
        self.pass_time(now);
        let (outlook, targets, wanted) = match message {
            ToController::Greeting { version, epoch } => return Some(self.greet(version, epoch)),
            ToController::Outlook(outlook) => (outlook, Targets::new(), true),
            ToController::Live(outlook, targets) => (outlook, targets, !self.wants_rehearsal),
            ToController::Rehearsal(outlook, targets) => (outlook, targets, self.wants_rehearsal),
        };
        if self.status.epoch == Some(outlook.epoch) {
            // Judged now, or one from the future would come true by the next call.
            let fresh = now.since(outlook.heard) <= STALE_MS;
            self.offer =
                (wanted && fresh && knows_of(self.changed, &outlook)).then_some((outlook, targets));
        }
        None
    }

    /// Send this at least ten times a second.
    pub fn status(&mut self, now: Tick) -> &Status {
        self.pass_time(now);
        &self.status
    }

    /// How things stand with Pippin at this stop, or `None` if it has not said so lately.
    pub fn outlook(&mut self, now: Tick) -> Option<Outlook> {
        self.pass_time(now);
        self.offer.as_ref().map(|&(outlook, _)| outlook)
    }

    pub fn set_base_still(&mut self, still: bool, now: Tick) {
        self.pass_time(now);
        if still != self.status.base_still {
            self.status.base_still = still;
            self.status.stops = self.status.stops.wrapping_add(still.into());
            self.change();
        }
    }

    pub fn set_hold(&mut self, hold: bool, now: Tick) {
        self.pass_time(now);
        if hold != self.status.hold {
            self.status.hold = hold;
            self.change();
        }
    }

    pub fn set_tool(&mut self, arm: u8, tool: Point) {
        if let Some(arm) = self.status.arms.get_mut(usize::from(arm)) {
            arm.tool = tool;
        }
    }

    /// Call this as an arm is about to move: the target returned counts as started.
    pub fn start(&mut self, arm: u8, now: Tick) -> Option<Target> {
        self.pass_time(now);
        let (outlook, targets) = self.offer.as_ref()?;
        let free = self.status.base_still && !self.status.hold;
        let state = self.status.arms.get_mut(usize::from(arm))?;
        // An arm waits until Pippin has heard of its last start, so that none goes unreported.
        let last_start = &mut self.starts[usize::from(arm)];
        if !free || state.picking.is_some() || !knows_of(*last_start, outlook) {
            return None;
        }
        let is_new = |id| id != TargetId::EARLIER && !self.started.contains(&(outlook.epoch, id));
        let due = |target: &&Target| target.arm == arm && now.is_before(target.expiry);
        let target = *targets.iter().filter(due).find(|target| is_new(target.id))?;
        self.started.write((outlook.epoch, target.id));
        (state.picking, *last_start) = (Some((target.id, target.centre)), Some(now));
        Some(target)
    }

    /// Call this once the arm has let go of its fruit, or has given up.
    pub fn finish(&mut self, arm: u8, outcome: Outcome) {
        if let Some(arm) = self.status.arms.get_mut(usize::from(arm))
            && let Some((id, _)) = arm.picking.take()
        {
            arm.last = (id != TargetId::EARLIER).then_some((id, outcome));
        }
    }

    fn greet(&mut self, version: u8, epoch: Epoch) -> Welcome {
        let adopted = (version == VERSION).then_some(epoch);
        if adopted != self.status.epoch {
            self.status.epoch = adopted;
            self.change();
            for arm in &mut self.status.arms {
                arm.picking = arm.picking.map(|(_, centre)| (TargetId::EARLIER, centre));
                arm.last = None;
            }
        }
        let arms = self.status.arms.len() as u8;
        Welcome { version: VERSION, epoch, arms, wants_rehearsal: self.wants_rehearsal }
    }

    fn change(&mut self) {
        (self.offer, self.changed) = (None, Some(self.status.tick));
    }

    /// Forgets what has gone stale, before the clock can wrap round to it again.
    fn pass_time(&mut self, now: Tick) {
        self.status.tick = now;
        let stale = |then: Tick| now.since(then) > STALE_MS;
        self.offer.take_if(|(outlook, _)| stale(outlook.heard));
        for mark in self.starts.iter_mut().chain([&mut self.changed]) {
            mark.take_if(|&mut then| stale(then));
        }
    }
}

/// Whether Pippin had heard a status from after `event` when it formed this outlook.
fn knows_of(event: Option<Tick>, outlook: &Outlook) -> bool {
    event.is_none_or(|event| event.is_before(outlook.heard))
}
