//! The controller's last word on what may start, whatever arrives on the line.

use heapless::HistoryBuf;

use crate::{Epoch, Target, TargetId, Targets, Tick, ToController, VERSION, Welcome};

/// An offer lasts half a second, in which far fewer picks than this can start.
const REMEMBERED_STARTS: usize = 32;

/// Lets a pick start only once, before its expiry, in the current epoch, and only if it is
/// of the kind, live or rehearsal, that this controller wants.
pub struct Gate {
    arms: u8,
    wants_rehearsal: bool,
    epoch: Option<Epoch>,
    offer: Targets,
    started: HistoryBuf<(Epoch, TargetId), REMEMBERED_STARTS>,
}

impl Gate {
    /// For a controller that moves real arms.
    pub fn live(arms: u8) -> Self {
        let (offer, started) = (Targets::new(), HistoryBuf::new());
        Self { arms, wants_rehearsal: false, epoch: None, offer, started }
    }

    /// For a controller that moves nothing.
    pub fn rehearsal(arms: u8) -> Self {
        Self { wants_rehearsal: true, ..Self::live(arms) }
    }

    /// What to put in each status.
    pub fn epoch(&self) -> Option<Epoch> {
        self.epoch
    }

    /// Takes in a message, and returns the answer to send if it is a greeting.
    pub fn hear(&mut self, message: ToController) -> Option<Welcome> {
        let (outlook, offer) = match message {
            ToController::Greeting { version, epoch } => {
                self.epoch = (version == VERSION).then_some(epoch);
                self.offer.clear();
                let Self { arms, wants_rehearsal, .. } = *self;
                return Some(Welcome { version: VERSION, epoch, arms, wants_rehearsal });
            }
            ToController::Live(outlook, offer) if !self.wants_rehearsal => (outlook, offer),
            ToController::Rehearsal(outlook, offer) if self.wants_rehearsal => (outlook, offer),
            ToController::Outlook(outlook)
            | ToController::Live(outlook, _)
            | ToController::Rehearsal(outlook, _) => (outlook, Targets::new()),
        };
        if self.epoch == Some(outlook.epoch) {
            self.offer = offer;
        }
        None
    }

    /// Call this as an idle arm is about to move: the target returned counts as started.
    ///
    /// While the arm's offer still lists a started target, Pippin has not heard of that pick.
    /// The arm then waits, so that no pick's news is overwritten by the next.
    pub fn start(&mut self, arm: u8, now: Tick) -> Option<Target> {
        let epoch = self.epoch?;
        let mut offered = self.offer.iter().filter(|target| target.arm == arm);
        if offered.clone().any(|target| self.started.contains(&(epoch, target.id))) {
            return None;
        }
        let target = *offered.find(|target| now.is_before(target.expiry))?;
        self.started.write((epoch, target.id));
        Some(target)
    }
}
