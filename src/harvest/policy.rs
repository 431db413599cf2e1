//! Decides what to do about one sighting. In doubt it does not pick.

use crate::fruit::{Reason, Sighting, Unsized};

/// Below this the segmenter takes the thing for something else.
const NOT_APPLE: f32 = 0.5;

#[derive(Clone, Copy, Debug, PartialEq, serde::Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Policy {
    pub min_diameter_mm: f32,
    pub max_diameter_mm: f32,
    pub max_diameter_sd_mm: f32,
    pub min_ripeness: f32,
    pub min_visible: f32,
}

impl Default for Policy {
    fn default() -> Self {
        Self {
            min_diameter_mm: 65.0,
            max_diameter_mm: 120.0,
            max_diameter_sd_mm: 6.0,
            min_ripeness: 0.7,
            min_visible: 0.6,
        }
    }
}

impl Policy {
    pub fn judge(&self, sighting: &Sighting) -> Reason {
        let ripe_enough = sighting.ripeness >= self.min_ripeness;
        if sighting.apple < NOT_APPLE {
            return Reason::NotApple;
        }
        if !ripe_enough && !sighting.is_ripe() {
            return Reason::Unripe;
        }
        let size = match sighting.size {
            Err(Unsized::NoDepth) => return Reason::NoDepth,
            Err(Unsized::Occluded) => return Reason::Occluded,
            _ if sighting.visible < self.min_visible => return Reason::Occluded,
            Err(Unsized::Implausible) => return Reason::Implausible,
            Ok(size) => size,
        };
        // A poor measurement still rules out a fruit that is two deviations out of range.
        let precise = size.diameter_sd_mm <= self.max_diameter_sd_mm;
        let doubt_mm = if precise { 0.0 } else { 2.0 * size.diameter_sd_mm };
        if size.diameter_mm + doubt_mm < self.min_diameter_mm {
            Reason::TooSmall
        } else if size.diameter_mm - doubt_mm > self.max_diameter_mm {
            Reason::TooLarge
        } else if precise && ripe_enough {
            Reason::Ready
        } else {
            Reason::Uncertain
        }
    }
}
