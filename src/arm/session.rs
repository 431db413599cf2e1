//! The conversation with the controller: the greeting, the epoch, and what it may be sent.

use pippin_wire::{
    self as wire, Epoch, FromController, Outlook, STALE_MS, State, Status, ToController, VERSION,
    Welcome,
};

use crate::fruit::{Offer, Target, millimetres};

/// What a message, or the lack of one, means for the harvest.
#[derive(Debug, PartialEq)]
pub enum Heard {
    Status(Status),
    /// The controller restarted or fell silent, and its state is unknown.
    Lost,
}

pub struct Session {
    epoch: Epoch,
    welcome: Option<Welcome>,
    /// A status has had this epoch.
    joined: bool,
    heard_ms: u64,
}

impl Default for Session {
    fn default() -> Self {
        Self { epoch: Epoch(rand::random()), welcome: None, joined: false, heard_ms: 0 }
    }
}

impl Session {
    /// The controller's answer to the current greeting.
    pub fn welcome(&self) -> Option<Welcome> {
        self.welcome
    }

    /// Whether it has answered and told its state.
    pub fn is_joined(&self) -> bool {
        self.joined
    }

    pub fn takes_rehearsal(&self) -> bool {
        self.joined && self.welcome.is_some_and(|welcome| welcome.wants_rehearsal)
    }

    /// `message` is `None` when the line has been quiet up to `now_ms`.
    pub fn hear(&mut self, message: Option<FromController>, now_ms: u64) -> Option<Heard> {
        let greeted = self.welcome.is_some_and(|welcome| welcome.version == VERSION);
        match message {
            Some(FromController::Welcome(welcome))
                if welcome.epoch == self.epoch && !self.joined =>
            {
                (self.welcome, self.heard_ms) = (Some(welcome), now_ms);
                None
            }
            Some(FromController::Status(status)) if greeted && status.epoch == Some(self.epoch) => {
                (self.joined, self.heard_ms) = (true, now_ms);
                Some(Heard::Status(status))
            }
            Some(FromController::Status(_)) if greeted => Some(self.start_again()),
            _ if greeted && now_ms > self.heard_ms + u64::from(STALE_MS) => {
                Some(self.start_again())
            }
            _ => None,
        }
    }

    pub fn say(&self, offer: &Offer) -> ToController {
        let Some(heard) = offer.heard.filter(|_| self.joined) else {
            return ToController::Greeting { version: VERSION, epoch: self.epoch };
        };
        let count = |fruit: usize| fruit.try_into().unwrap_or(u8::MAX);
        let outlook = Outlook {
            epoch: self.epoch,
            heard,
            state: offer.state,
            reason: offer.reason,
            pickable: count(offer.pickable),
            waiting: count(offer.waiting),
        };
        let targets = offer.targets.iter().map(for_wire).collect();
        match offer.state {
            State::Fault | State::Starting => ToController::Outlook(outlook),
            _ if self.takes_rehearsal() => ToController::Rehearsal(outlook, targets),
            _ if offer.live => ToController::Live(outlook, targets),
            // Not even "nothing left here" may reach a real robot, which would drive on.
            _ => {
                let (state, reason) = (State::Blind, wire::Reason::NotLive);
                ToController::Outlook(Outlook { state, reason, pickable: 0, waiting: 0, ..outlook })
            }
        }
    }

    fn start_again(&mut self) -> Heard {
        *self = Self::default();
        Heard::Lost
    }
}

fn for_wire(target: &Target) -> wire::Target {
    wire::Target {
        id: wire::TargetId(target.id),
        arm: target.arm,
        centre: millimetres(target.size.centre_m),
        contact: millimetres(target.size.contact_m),
        diameter_tenth_mm: (10.0 * target.size.diameter_mm).round() as u16,
        diameter_sd_tenth_mm: (10.0 * target.size.diameter_sd_mm).round() as u16,
        ripeness_percent: (100.0 * target.ripeness).round() as u8,
        expiry: target.expiry,
    }
}

#[cfg(test)]
mod tests {
    use pippin_wire::Tick;

    use super::*;
    use crate::camera::Vec3;
    use crate::fruit::Measurement;

    fn offer(live: bool) -> Offer {
        let (centre_m, contact_m) = (Vec3::new(-0.02, 0.14, 1.5), Vec3::new(-0.019, 0.137, 1.465));
        let size = Measurement { diameter_mm: 71.2, diameter_sd_mm: 1.9, centre_m, contact_m };
        let targets = vec![Target { id: 7, arm: 0, size, ripeness: 0.88, expiry: Tick(300) }];
        let (state, reason) = (State::Offering, wire::Reason::None);
        Offer { heard: Some(Tick(0)), live, state, reason, pickable: 1, waiting: 0, targets }
    }

    fn status(epoch: Option<Epoch>) -> Option<FromController> {
        let (tick, arms) = (Tick(0), Default::default());
        Some(FromController::Status(Status {
            epoch,
            tick,
            base_still: true,
            stops: 0,
            hold: false,
            arms,
        }))
    }

    fn joined(version: u8, wants_rehearsal: bool) -> Session {
        let mut session = Session::default();
        let welcome = Welcome { version, epoch: session.epoch, arms: 1, wants_rehearsal };
        session.hear(Some(FromController::Welcome(welcome)), 0);
        session.hear(status(Some(session.epoch)), 0);
        session
    }

    #[test]
    fn real_arms_get_only_live_targets_in_millimetres_and_an_emulator_only_rehearsal() {
        let ToController::Live(_, targets) = joined(VERSION, false).say(&offer(true)) else {
            panic!()
        };
        assert_eq!(targets[0].centre, wire::Point { x: -20, y: 140, z: 1500 });
        assert_eq!(targets[0].diameter_tenth_mm, 712);
        assert!(matches!(joined(VERSION, false).say(&offer(false)), ToController::Outlook(_)));
        assert!(matches!(joined(VERSION, true).say(&offer(true)), ToController::Rehearsal(..)));
    }

    #[test]
    fn a_controller_of_another_version_is_only_ever_greeted() {
        assert!(matches!(
            joined(VERSION + 1, true).say(&offer(true)),
            ToController::Greeting { .. }
        ));
    }

    #[test]
    fn a_controller_that_restarts_or_falls_silent_is_greeted_with_a_new_epoch() {
        for (message, now_ms) in [(status(None), 10), (None, 1001)] {
            let mut session = joined(VERSION, true);
            let old = session.epoch;
            assert_eq!(session.hear(message, now_ms), Some(Heard::Lost));
            assert!(
                matches!(session.say(&offer(true)), ToController::Greeting { epoch, .. } if epoch != old)
            );
        }
    }
}
