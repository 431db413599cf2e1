//! Scores what the simulated robot did against the truth.

use std::fmt;
use std::ops::RangeInclusive;

use super::plant::Apple;
use super::render::{Movement, Stage};
use crate::camera::Depth;
use crate::fruit::{GRADE_MM, Measurement, Way};
use crate::reach::{Arm, Arms, Corridor};

/// What a vacuum cup is taken to forgive.
const MISS_M: f32 = 0.015;
/// A fruit counts as within reach and unblocked if it is so wherever a steady wind can swing it.
const SWING_M: f32 = 0.006;

#[derive(Clone)]
pub struct Ledger {
    arms: Arms,
    size_mm: RangeInclusive<f32>,
    stops: u64,
    /// Ripe and in size: the fruit that was picked, and that was left though it could have been.
    picked: u64,
    missed: u64,
    starts: u64,
    /// Picks of fruit that is unripe or out of size, or that are aimed too far from any.
    wrong: u64,
    /// Picks of a fruit that another arm was at.
    shared: u64,
    /// Picks whose corridor had something in it.
    obstructed: u64,
    /// Picks that were over before the controller told where they were aimed.
    pub(super) unseen: u64,
}

impl Ledger {
    pub fn new(arms: Arms, size_mm: RangeInclusive<f32>) -> Self {
        Self {
            arms,
            size_mm,
            stops: 0,
            picked: 0,
            missed: 0,
            starts: 0,
            wrong: 0,
            shared: 0,
            obstructed: 0,
            unseen: 0,
        }
    }

    /// A pick has started, at this fruit and this far from its centre, or at none.
    pub(super) fn start(&mut self, at: Option<(&Apple, f32)>, shared: bool) {
        let tolerated = self.size_mm.start() - GRADE_MM..=self.size_mm.end() + GRADE_MM;
        let right = at.is_some_and(|(apple, miss_m)| {
            apple.ripe && tolerated.contains(&apple.diameter_mm) && miss_m <= MISS_M
        });
        if !right {
            log::debug!("a wrong pick: {at:?}");
        }
        self.starts += 1;
        self.wrong += u64::from(!right);
        self.shared += u64::from(shared);
    }

    /// `depth` is the truth, with the fruit at rest; so the corridor is narrowed by what they swing.
    pub(super) fn check_way(&mut self, apple: &Apple, arm: &Arm, depth: &Depth) {
        self.obstructed += u64::from(self.way(apple, arm, depth, -SWING_M) == Way::Blocked);
    }

    pub(super) fn close_stop(&mut self, stage: &mut Stage, hanging: &[bool]) {
        let depth = stage.true_depth(&Movement::at_rest(hanging));
        for (apple, &hangs) in stage.scene().apples.iter().zip(hanging) {
            let wanted = apple.ripe && self.size_mm.contains(&apple.diameter_mm);
            let missed = wanted && hangs && self.could_be_picked(apple, &depth);
            if missed {
                log::debug!("missed at stop {}: {apple:?}", self.stops);
            }
            self.picked += u64::from(wanted && !hangs);
            self.missed += u64::from(missed);
        }
        self.stops += 1;
    }

    fn could_be_picked(&self, apple: &Apple, depth: &Depth) -> bool {
        self.arms.present().any(|(_, arm)| {
            arm.reaches(&exact(apple), SWING_M)
                && self.way(apple, arm, depth, SWING_M) == Way::Clear
        })
    }

    fn way(&self, apple: &Apple, arm: &Arm, depth: &Depth, wider_m: f32) -> Way {
        let corridor =
            Corridor { radius_m: self.arms.corridor.radius_m + wider_m, ..self.arms.corridor };
        corridor.way(depth, exact(apple).contact_m, arm.approach(&exact(apple)), SWING_M)
    }
}

fn exact(apple @ &Apple { centre_m, diameter_mm, .. }: &Apple) -> Measurement {
    let contact_m = centre_m - centre_m.normalize() * apple.radius_m();
    Measurement { diameter_mm, diameter_sd_mm: 0.0, centre_m, contact_m }
}

impl fmt::Display for Ledger {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let Self { stops, picked, missed, starts, wrong, shared, obstructed, .. } = self;
        writeln!(
            f,
            "truth, over {stops} finished stop(s): {picked} of {} due fruit picked; \
             {wrong} of {starts} picks wrong, and {obstructed} obstructed; {shared} fruit given to two arms",
            picked + missed
        )?;
        if let unseen @ 1.. = self.unseen {
            writeln!(
                f,
                "{unseen} more are not scored: the controller never showed them under way"
            )?;
        }
        Ok(())
    }
}
