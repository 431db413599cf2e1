//! The orchard as it answers to a controller: arms hide fruit, picked fruit disappears, the wind
//! blows, and the base moves on. It learns what the robot does from the controller's status alone.

use std::f32::consts::TAU;

use pippin_wire::{Outcome, Status, TargetId};
use rand::RngExt;
use rand_pcg::Pcg32;

use super::ledger::Ledger;
use super::orchard::Scene;
use super::render::{Movement, Stage};
use super::robot;
use crate::camera::{Frame, Timing, Vec3};
use crate::fruit::metres;
use crate::reach::Arm;

const FRAME_MS: u64 = 100;
/// The run ends if the robot does nothing for this long.
const IDLE_MS: u64 = 60_000;
/// A cup that lands this near a fruit's centre takes it, well aimed or not.
const GRIP_M: f32 = 0.04;
/// Every so often a gust, this long, makes fruit swing three times as far.
const GUST_MS: (u64, u64) = (9000, 2000);

pub struct World {
    seed: u64,
    stop: u64,
    /// How many stops the row has, unless it is endless.
    stops: Option<u64>,
    stage: Stage,
    /// For each apple: how far it swings in a steady wind, its frequency and its phase.
    swings: Vec<(Vec3, f32, f32)>,
    hanging: Vec<bool>,
    /// The picks that have started and not ended, and the fruit that each is at.
    picks: Vec<(TargetId, Option<usize>)>,
    /// The arm that holds the first apple at its tool point.
    holder: Option<usize>,
    status: Option<Status>,
    now_ms: u64,
    active_ms: u64,
    pub ledger: Ledger,
}

impl World {
    pub fn new(seed: u64, stops: Option<u64>, holder: Option<usize>, ledger: Ledger) -> Self {
        let (stage, swings) = grow(seed, 0);
        Self {
            seed,
            stop: 0,
            stops,
            hanging: vec![true; swings.len()],
            stage,
            swings,
            picks: Vec::new(),
            holder,
            status: None,
            now_ms: 0,
            active_ms: 0,
            ledger,
        }
    }

    /// `None` at the end of the row.
    pub fn next_frame(&mut self) -> Option<Frame> {
        if self.now_ms > self.active_ms + IDLE_MS && self.stops.is_some() {
            log::warn!("the simulated robot has done nothing for {} s", IDLE_MS / 1000);
            return None;
        }
        if self.has_ended() {
            return None;
        }
        let name = format!("sim{}_{:04}_{:06}", self.seed, self.stop, self.now_ms / FRAME_MS);
        let frame = Frame {
            timing: Timing::At { ms: self.now_ms },
            ..self.stage.shoot(name, &self.movement())
        };
        self.now_ms += FRAME_MS;
        Some(frame)
    }

    pub fn hear(&mut self, status: &Status) {
        let before = self.status.replace(status.clone());
        let tools = |status: &Status| status.arms.iter().map(|arm| arm.tool).collect::<Vec<_>>();
        if before
            .as_ref()
            .is_some_and(|before| before.stops != status.stops || tools(before) != tools(status))
        {
            self.active_ms = self.now_ms;
        }
        for (number, arm) in status.arms.iter().enumerate().take(robot::ARMS) {
            if let Some((id, outcome)) = arm.last {
                let was = before.as_ref().and_then(|before| before.arms.get(number)?.last);
                if was != arm.last && self.is_unseen(id) && outcome == Outcome::Picked {
                    self.ledger.unseen += 1;
                }
                self.end_pick(id, outcome);
            }
            if let Some((id, centre)) = arm.picking.filter(|&(id, _)| self.is_unseen(id)) {
                self.start_pick(id, &robot::arm(number), metres(centre));
            }
        }
        if before.as_ref().is_some_and(|before| before.epoch != status.epoch) {
            self.picks.clear();
        }
        if before.is_some_and(|before| before.stops != status.stops) && !self.has_ended() {
            self.move_on();
        }
    }

    fn is_unseen(&self, id: TargetId) -> bool {
        id != TargetId::EARLIER && self.picks.iter().all(|pick| pick.0 != id)
    }

    fn has_ended(&self) -> bool {
        self.stops.is_some_and(|stops| self.stop >= stops)
    }

    fn start_pick(&mut self, id: TargetId, arm: &Arm, aim: Vec3) {
        let (aim, depth) =
            (arm.to_camera(aim), self.stage.true_depth(&Movement::at_rest(&self.hanging)));
        let (apples, offsets) = (&self.stage.scene().apples, self.movement().apples);
        let misses =
            apples.iter().zip(offsets).enumerate().filter_map(|(index, (apple, offset))| {
                Some((index, (apple.centre_m + offset? - aim).norm()))
            });
        let nearest =
            misses.min_by(|a, b| a.1.total_cmp(&b.1)).filter(|&(_, miss_m)| miss_m < GRIP_M);
        let fruit = nearest.map(|(index, _)| index);
        let shared = fruit.is_some() && self.picks.iter().any(|pick| pick.1 == fruit);
        self.ledger.start(nearest.map(|(index, miss_m)| (&apples[index], miss_m)), shared);
        fruit.iter().for_each(|&index| self.ledger.check_way(&apples[index], arm, &depth));
        self.picks.push((id, fruit));
    }

    fn end_pick(&mut self, id: TargetId, outcome: Outcome) {
        for (_, fruit) in self.picks.extract_if(.., |pick| pick.0 == id) {
            if let Some(index) = fruit.filter(|_| outcome == Outcome::Picked) {
                self.hanging[index] = false;
            }
        }
    }

    fn move_on(&mut self) {
        self.ledger.close_stop(&mut self.stage, &self.hanging);
        self.stop += 1;
        if !self.has_ended() {
            (self.stage, self.swings) = grow(self.seed, self.stop);
            (self.hanging, self.picks) = (vec![true; self.swings.len()], Vec::new());
        }
    }

    fn movement(&self) -> Movement {
        let arms =
            self.status.iter().flat_map(|status| status.arms.iter().take(robot::ARMS).enumerate());
        let ends = |(number, tool)| {
            [Vec3::zeros(), metres(tool)].map(|at| robot::arm(number).to_camera(at))
        };
        let mut arms: Vec<[Vec3; 2]> = arms.map(|(number, arm)| ends((number, arm.tool))).collect();

        let into_gust = ((self.now_ms + 4000) % GUST_MS.0) as f32 / GUST_MS.1 as f32;
        let strength = 1.0 + 2.0 * (into_gust.min(1.0) * TAU / 2.0).sin().powi(2);
        let swing = |(&(reach, hertz, phase), &hanging): (&(Vec3, f32, f32), &bool)| {
            hanging.then(|| {
                reach * strength * (TAU * hertz * self.now_ms as f32 / 1000.0 + phase).sin()
            })
        };
        let mut apples: Vec<_> = self.swings.iter().zip(&self.hanging).map(swing).collect();
        if let Some([base, tool]) = self.holder.and_then(|holder| arms.get_mut(holder)) {
            let held = &self.stage.scene().apples[0];
            apples[0] = Some(*tool - held.centre_m);
            *tool = *base; // the arm itself is not drawn, so that it hides none of the fruit
        }
        Movement { apples, arms }
    }
}

/// The wind at a stop is anything from a calm to one that swings fruit 6 mm between gusts.
fn grow(seed: u64, stop: u64) -> (Stage, Vec<(Vec3, f32, f32)>) {
    let (scene, rng) = (Scene::new(seed, stop), &mut Pcg32::new(!seed, stop));
    let wind = Vec3::new(1.0, 0.15, rng.random_range(-0.5..0.5)).normalize()
        * rng.random_range(0.0..0.006);
    let swing = |_| {
        (wind * rng.random_range(0.5..1.0), rng.random_range(0.7..1.3), rng.random_range(0.0..TAU))
    };
    let swings = scene.apples.iter().map(swing).collect();
    (Stage::new(scene), swings)
}

#[cfg(test)]
mod tests {
    use pippin_wire::{Gate, Tick};

    use super::*;
    use crate::reach::Arms;

    #[test]
    fn a_pick_that_is_never_seen_under_way_is_counted_once_as_unscored() {
        let mut world = World::new(1, None, None, Ledger::new(Arms::default(), 65.0..=120.0));
        let mut status = Gate::rehearsal(1).status(Tick(0)).clone();
        status.arms[0].last = Some((TargetId(7), Outcome::Picked));
        (0..2).for_each(|_| world.hear(&status));
        assert!(world.ledger.to_string().contains("\n1 more are not scored"));
    }
}
