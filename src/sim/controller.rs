//! An emulated arm controller. It asks for rehearsal, its base stands still, and its picks succeed.

use pippin_wire::{
    ArmStatus, FromController, Gate, MAX_ARMS, Outcome, Point, Status, Target, Tick, ToController,
};
use serde::Serialize;

/// Soon after the start, so that every run takes the clock across its wrap.
const FIRST_TICK: Tick = Tick(u32::MAX - 2000);

#[derive(Clone, Copy, Debug, clap::Args)]
pub struct Rig {
    /// How many arms it has
    #[arg(long, default_value_t = Rig::default().arms, value_parser = clap::value_parser!(u8).range(1..=MAX_ARMS as i64))]
    pub arms: u8,
    /// How long one pick takes; a real one takes about 6000
    #[arg(long, value_name = "MS", default_value_t = Rig::default().pick_ms, value_parser = clap::value_parser!(u32).range(..=20_000))]
    pub pick_ms: u32,
}

impl Default for Rig {
    fn default() -> Self {
        Self { arms: 2, pick_ms: 200 }
    }
}

/// A line of the emulator's log.
#[derive(Debug, PartialEq, Serialize)]
#[serde(tag = "event", rename_all = "snake_case")]
pub enum Event {
    Pick { target: u32, arm: u8, centre_mm: [i16; 3], contact_mm: [i16; 3], diameter_mm: f32 },
}

#[derive(Clone, Default)]
struct Arm {
    status: ArmStatus,
    done_ms: u64,
}

pub struct Controller {
    gate: Gate,
    arms: Vec<Arm>,
    pick_ms: u32,
    tick: Tick,
}

impl Controller {
    pub fn new(Rig { arms, pick_ms }: Rig) -> Self {
        Self {
            gate: Gate::rehearsal(arms),
            arms: vec![Arm::default(); arms.into()],
            pick_ms,
            tick: FIRST_TICK,
        }
    }

    /// Returns the answer, if the message calls for one.
    pub fn hear(&mut self, message: ToController) -> Option<FromController> {
        let before = self.gate.epoch();
        let welcome = self.gate.hear(message);
        if self.gate.epoch() != before {
            // A target's id means nothing in another epoch.
            self.arms.iter_mut().for_each(|arm| arm.status = ArmStatus::default());
        }
        welcome.map(FromController::Welcome)
    }

    /// Lets time pass up to `now_ms`, and returns the picks that start then.
    pub fn advance(&mut self, now_ms: u64) -> Vec<Event> {
        self.tick = FIRST_TICK.plus(now_ms as u32);
        let mut events = Vec::new();
        for (number, arm) in (0..).zip(&mut self.arms) {
            if let Some((id, _)) = arm.status.picking.take_if(|_| now_ms >= arm.done_ms) {
                arm.status.last = Some((id, Outcome::Picked));
            }
            if arm.status.picking.is_none()
                && let Some(target) = self.gate.start(number, self.tick)
            {
                (arm.status.picking, arm.status.tool) =
                    (Some((target.id, target.centre)), target.contact);
                arm.done_ms = now_ms + u64::from(self.pick_ms);
                events.push(pick_event(&target));
            }
        }
        events
    }

    pub fn status(&self) -> FromController {
        FromController::Status(Status {
            epoch: self.gate.epoch(),
            tick: self.tick,
            base_still: true,
            stops: 0,
            hold: false,
            arms: self.arms.iter().map(|arm| arm.status).collect(),
        })
    }
}

fn pick_event(target: &Target) -> Event {
    let millimetres = |Point { x, y, z }| [x, y, z];
    Event::Pick {
        target: target.id.0,
        arm: target.arm,
        centre_mm: millimetres(target.centre),
        contact_mm: millimetres(target.contact),
        diameter_mm: f32::from(target.diameter_tenth_mm) / 10.0,
    }
}
