//! Decides what to do about one fruit. In doubt it does not pick.

use serde::{Deserialize, Serialize};

use super::looks::Estimate;
use crate::fruit::{GRADE_MM, Measurement, Reason, Unsized};

/// Below this the segmenter takes the thing for something else.
const NOT_APPLE: f32 = 0.5;
/// How far a size must cross a limit to change a verdict.
const STEADYING_MM: f32 = 0.5;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Policy {
    pub min_diameter_mm: f32,
    pub max_diameter_mm: f32,
    pub max_diameter_sd_mm: f32,
    pub min_ripeness: f32,
    pub min_visible: f32,
    pub max_sway_mm: f32,
    pub confirm_frames: usize,
    pub max_attempts: u8,
    pub patience_s: f32,
}

impl Default for Policy {
    fn default() -> Self {
        Self {
            min_diameter_mm: 65.0,
            max_diameter_mm: 120.0,
            max_diameter_sd_mm: 6.0,
            min_ripeness: 0.7,
            min_visible: 0.6,
            max_sway_mm: 10.0,
            confirm_frames: 3,
            max_attempts: 3,
            patience_s: 5.0,
        }
    }
}

/// What the arms can do about a fruit.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Access {
    OutOfReach,
    /// Every arm that reaches it has been barred from it.
    Barred,
    Blocked,
    Open,
}

/// Each limit is a `step` easier for a fruit that has passed it and a `step` harder for one that
/// has failed it, so that a fruit at a limit does not flicker.
fn ease(last: Reason, step: f32, failures: &[Reason]) -> f32 {
    match last {
        Reason::Unconfirmed => 0.0,
        _ if failures.contains(&last) => -step,
        _ => step,
    }
}

impl Policy {
    fn after(&self, last: Reason) -> Self {
        let ease = |step, failures: &[Reason]| ease(last, step, failures);
        let unripe = [Reason::Unripe, Reason::Uncertain];
        Self {
            min_diameter_mm: self.min_diameter_mm - ease(STEADYING_MM, &[Reason::TooSmall]),
            max_diameter_mm: self.max_diameter_mm + ease(STEADYING_MM, &[Reason::TooLarge]),
            max_diameter_sd_mm: self.max_diameter_sd_mm * (1.0 + ease(0.05, &[Reason::Uncertain])),
            // A limit of 0 stays one that every fruit passes.
            min_ripeness: self.min_ripeness * (1.0 - ease(0.04, &unripe)),
            min_visible: self.min_visible * (1.0 - ease(0.04, &[Reason::Occluded])),
            max_sway_mm: self.max_sway_mm * (1.0 + ease(0.1, &[Reason::Swaying])),
            ..*self
        }
    }

    /// It measures within range, and two deviations take it no more than a grade out of range.
    fn is_surely_in_size(&self, size: &Measurement, last: Reason) -> bool {
        let failures = [Reason::Uncertain, Reason::TooSmall, Reason::TooLarge];
        let inset_mm =
            (2.0 * size.diameter_sd_mm - GRADE_MM).max(0.0) - ease(last, STEADYING_MM, &failures);
        (self.min_diameter_mm + inset_mm..=self.max_diameter_mm - inset_mm)
            .contains(&size.diameter_mm)
    }

    /// `last` is what was said of this fruit before.
    pub fn judge(&self, estimate: &Estimate, access: Access, last: Reason) -> Reason {
        let (Estimate { sighting, sway_mm, .. }, limits) = (estimate, self.after(last));
        let ripe_enough = sighting.ripeness.unwrap_or(0.0) >= limits.min_ripeness;
        if sighting.apple < NOT_APPLE {
            return Reason::NotApple;
        }
        if !ripe_enough && sighting.is_ripe() == Some(false) {
            return Reason::Unripe;
        }
        let size = match sighting.size {
            Ok(_) if access == Access::OutOfReach => return Reason::OutOfReach,
            Ok(_) if access == Access::Barred => return Reason::GaveUp,
            _ if !ripe_enough && sighting.ripeness.is_none() => return Reason::NoColour,
            Err(Unsized::NoDepth) => return Reason::NoDepth,
            Err(Unsized::Occluded) => return Reason::Occluded,
            _ if sighting.visible < limits.min_visible => return Reason::Occluded,
            Err(Unsized::Implausible) => return Reason::Implausible,
            Ok(size) => size,
        };
        // A poor measurement still rules out a fruit that is two deviations out of range.
        let precise = size.diameter_sd_mm <= limits.max_diameter_sd_mm;
        let doubt_mm = if precise { 0.0 } else { 2.0 * size.diameter_sd_mm };
        if size.diameter_mm + doubt_mm < limits.min_diameter_mm {
            Reason::TooSmall
        } else if size.diameter_mm - doubt_mm > limits.max_diameter_mm {
            Reason::TooLarge
        } else if !(precise && ripe_enough && self.is_surely_in_size(&size, last)) {
            Reason::Uncertain
        } else if access == Access::Blocked {
            Reason::Blocked
        } else if *sway_mm > limits.max_sway_mm {
            Reason::Swaying
        } else {
            Reason::Ready
        }
    }
}
