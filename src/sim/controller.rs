//! An emulated arm controller. It asks for rehearsal, its picks take time and sometimes fail, and
//! its base moves on when nothing is left.

use pippin_wire::{FromController, Gate, MAX_ARMS, Outcome, State, Target, Tick, ToController};
use rand::{RngExt, SeedableRng};
use rand_pcg::Pcg32;

use super::robot;
use crate::camera::Vec3;
use crate::fruit::{metres, millimetres};

/// Soon after the start, so that every run takes the clock across its wrap.
const FIRST_TICK: Tick = Tick(u32::MAX - 2000);
/// It hears "nothing left" for this long, and then drives for this long.
const DOUBT_MS: u64 = 300;
const DRIVE_MS: u64 = 600;

#[derive(Clone, Copy, Debug, clap::Args)]
pub struct Rig {
    /// How many arms it has
    #[arg(long, default_value_t = Rig::default().arms, value_parser = clap::value_parser!(u8).range(1..=MAX_ARMS as i64))]
    pub arms: u8,
    /// How long one pick takes; a real one takes about 6000
    #[arg(long, value_name = "MS", default_value_t = Rig::default().pick_ms, value_parser = clap::value_parser!(u32).range(..=20_000))]
    pub pick_ms: u32,
    /// How many picks in a hundred fail
    #[arg(long, value_name = "N", default_value_t = Rig::default().fail_percent, value_parser = clap::value_parser!(u32).range(..=100))]
    pub fail_percent: u32,
    /// Pick nothing, and have this arm show a fruit to the simulated camera for `pippin calibrate`
    #[arg(long, value_name = "ARM", value_parser = clap::value_parser!(u8).range(..robot::ARMS as i64))]
    pub show: Option<u8>,
}

impl Default for Rig {
    fn default() -> Self {
        Self { arms: robot::ARMS as u8, pick_ms: 800, fail_percent: 10, show: None }
    }
}

#[derive(Clone, Copy)]
enum Base {
    Still,
    /// Since when it has been hearing that nothing is left.
    Done {
        since_ms: u64,
    },
    Driving {
        until_ms: u64,
    },
}

pub struct Controller {
    rig: Rig,
    gate: Gate,
    /// For each arm: when its pick started, and the contact point.
    picks: [Option<(u64, Vec3)>; MAX_ARMS],
    base: Base,
    luck: Pcg32,
}

fn tick(now_ms: u64) -> Tick {
    FIRST_TICK.plus(now_ms as u32)
}

impl Controller {
    /// The time that its other methods take counts from now.
    pub fn new(rig: Rig) -> Self {
        let mut gate = Gate::rehearsal(rig.arms);
        gate.set_base_still(true, FIRST_TICK);
        Self {
            rig,
            gate,
            picks: [None; MAX_ARMS],
            base: Base::Still,
            luck: Pcg32::seed_from_u64(0),
        }
    }

    /// Returns the answer, if the message calls for one.
    pub fn hear(&mut self, message: ToController, now_ms: u64) -> Option<FromController> {
        self.gate.hear(message, tick(now_ms)).map(FromController::Welcome)
    }

    pub fn status(&mut self, now_ms: u64) -> FromController {
        FromController::Status(self.gate.status(tick(now_ms)).clone())
    }

    /// Lets time pass up to `now_ms`, and returns the picks that start then.
    pub fn advance(&mut self, now_ms: u64) -> Vec<Target> {
        if let Some(arm) = self.rig.show {
            self.gate.set_tool(arm, millimetres(robot::showing_pose(arm.into(), now_ms)));
            return Vec::new();
        }
        self.drive(now_ms);
        (0..self.rig.arms).filter_map(|arm| self.work(arm, now_ms)).collect()
    }

    /// An arm goes straight out to its fruit, and straight back.
    fn work(&mut self, arm: u8, now_ms: u64) -> Option<Target> {
        let (pick, pick_ms) = (&mut self.picks[usize::from(arm)], u64::from(self.rig.pick_ms));
        if pick.take_if(|&mut (started_ms, _)| now_ms >= started_ms + pick_ms).is_some() {
            let failed = self.luck.random_ratio(self.rig.fail_percent, 100);
            self.gate.finish(arm, if failed { Outcome::NoGrip } else { Outcome::Picked });
        }
        let started = self.gate.start(arm, tick(now_ms));
        *pick = pick.or(started.map(|target| (now_ms, metres(target.contact))));
        let tool = pick.map_or(Vec3::zeros(), |(started_ms, contact)| {
            let done = (now_ms - started_ms) as f32 / pick_ms.max(1) as f32;
            contact * (2.5 * done.min(1.0 - done)).min(1.0)
        });
        self.gate.set_tool(arm, millimetres(tool));
        started
    }

    fn drive(&mut self, now_ms: u64) {
        let done =
            self.gate.outlook(tick(now_ms)).is_some_and(|says| says.state == State::NothingLeft)
                && self.picks.iter().all(Option::is_none);
        self.base = match self.base {
            Base::Driving { until_ms } if now_ms < until_ms => self.base,
            Base::Done { since_ms } if done && now_ms >= since_ms + DOUBT_MS => {
                Base::Driving { until_ms: now_ms + DRIVE_MS }
            }
            Base::Done { .. } if done => self.base,
            Base::Still if done => Base::Done { since_ms: now_ms },
            _ => Base::Still,
        };
        self.gate.set_base_still(!matches!(self.base, Base::Driving { .. }), tick(now_ms));
    }
}
