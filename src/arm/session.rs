//! The conversation with the controller: greeting, epoch, its clock, and what it may be sent.
//!
//! A target is live only if it comes from a physical, calibrated camera. Every source so far is
//! a recording or a simulation, so nothing here builds a `Live` message.

use pippin_wire::{
    self as wire, Epoch, FromController, Outlook, State, Status, Tick, ToController, VERSION,
    Welcome,
};

use crate::camera::Vec3;
use crate::fruit::{Offer, Target};

/// A controller that says nothing for this long is greeted afresh.
const SILENCE_MS: u64 = 1000;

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
    tick: Option<Tick>,
    heard_ms: u64,
}

impl Default for Session {
    fn default() -> Self {
        Self { epoch: Epoch(rand::random()), welcome: None, tick: None, heard_ms: 0 }
    }
}

impl Session {
    /// The controller's answer to the current greeting.
    pub fn welcome(&self) -> Option<Welcome> {
        self.welcome
    }

    /// Whether it has answered and told its state.
    pub fn is_joined(&self) -> bool {
        self.tick.is_some()
    }

    pub fn takes_rehearsal(&self) -> bool {
        self.is_joined() && self.welcome.is_some_and(|welcome| welcome.wants_rehearsal)
    }

    /// `message` is `None` when the line has been quiet up to `now_ms`.
    pub fn hear(&mut self, message: Option<FromController>, now_ms: u64) -> Option<Heard> {
        let greeted = self.is_greeted();
        match message {
            Some(FromController::Welcome(welcome)) if welcome.epoch == self.epoch => {
                (self.welcome, self.heard_ms) = (Some(welcome), now_ms);
                None
            }
            Some(FromController::Status(status)) if greeted && status.epoch == Some(self.epoch) => {
                (self.tick, self.heard_ms) = (Some(status.tick), now_ms);
                Some(Heard::Status(status))
            }
            Some(FromController::Status(_)) if greeted => Some(self.start_again()),
            _ if greeted && now_ms > self.heard_ms + SILENCE_MS => Some(self.start_again()),
            _ => None,
        }
    }

    pub fn say(&self, offer: &Offer) -> ToController {
        if !self.is_greeted() {
            return ToController::Greeting { version: VERSION, epoch: self.epoch };
        }
        let count = |fruit: usize| fruit.try_into().unwrap_or(u8::MAX);
        let outlook = Outlook {
            epoch: self.epoch,
            state: offer.state,
            reason: offer.reason,
            pickable: count(offer.pickable),
            waiting: count(offer.waiting),
        };
        match self.tick {
            _ if offer.state == State::Fault => ToController::Outlook(outlook),
            Some(tick) if self.takes_rehearsal() => {
                let targets = offer.targets.iter().map(|target| for_wire(target, tick));
                ToController::Rehearsal(outlook, targets.collect())
            }

            // Not even "nothing left here" may reach a real robot, which would drive on.
            _ => ToController::Outlook(Outlook {
                state: State::Blind,
                reason: wire::Reason::NotLive,
                pickable: 0,
                waiting: 0,
                ..outlook
            }),
        }
    }

    fn is_greeted(&self) -> bool {
        self.welcome.is_some_and(|welcome| welcome.version == VERSION)
    }

    fn start_again(&mut self) -> Heard {
        *self = Self::default();
        Heard::Lost
    }
}

/// Without a calibration, a rehearsing arm's base frame is the camera's.
fn for_wire(target: &Target, last_tick: Tick) -> wire::Target {
    let point = |metres: Vec3| {
        let [x, y, z] = metres.map(|along| (1000.0 * along).round() as i16).into();
        wire::Point { x, y, z }
    };
    wire::Target {
        id: wire::TargetId(target.id),
        arm: target.arm,
        centre: point(target.size.centre_m),
        contact: point(target.size.contact_m),
        diameter_tenth_mm: (10.0 * target.size.diameter_mm).round() as u16,
        diameter_sd_tenth_mm: (10.0 * target.size.diameter_sd_mm).round() as u16,
        ripeness_percent: (100.0 * target.ripeness).round() as u8,
        expiry: last_tick.plus(target.valid_ms),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fruit::Measurement;

    fn offer() -> Offer {
        let (centre_m, contact_m) = (Vec3::new(-0.02, 0.14, 1.5), Vec3::new(-0.019, 0.137, 1.465));
        let size = Measurement { diameter_mm: 71.2, diameter_sd_mm: 1.9, centre_m, contact_m };
        let targets = vec![Target { id: 7, arm: 0, size, ripeness: 0.88, valid_ms: 300 }];
        Offer {
            state: State::Offering,
            reason: wire::Reason::None,
            pickable: 1,
            waiting: 0,
            targets,
        }
    }

    fn status(epoch: Option<Epoch>) -> Option<FromController> {
        let (tick, arms) = (Tick(u32::MAX - 99), Default::default());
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
    fn a_target_goes_out_in_millimetres_and_expires_on_the_controllers_clock() {
        let ToController::Rehearsal(_, targets) = joined(VERSION, true).say(&offer()) else {
            panic!()
        };
        assert_eq!(targets[0].centre, wire::Point { x: -20, y: 140, z: 1500 });
        assert_eq!((targets[0].diameter_tenth_mm, targets[0].expiry), (712, Tick(200)));
    }

    #[test]
    fn a_controller_of_another_version_is_only_ever_greeted() {
        assert!(matches!(joined(VERSION + 1, true).say(&offer()), ToController::Greeting { .. }));
    }

    #[test]
    fn a_controller_that_restarts_or_falls_silent_is_greeted_with_a_new_epoch() {
        for (message, now_ms) in [(status(None), 10), (None, 1001)] {
            let mut session = joined(VERSION, true);
            let old = session.epoch;
            assert_eq!(session.hear(message, now_ms), Some(Heard::Lost));
            assert!(
                matches!(session.say(&offer()), ToController::Greeting { epoch, .. } if epoch != old)
            );
        }
    }
}
