//! Fuses the last second and a half of one fruit's sightings.

use std::collections::VecDeque;

use serde::{Deserialize, Serialize};

use crate::camera::Vec3;
use crate::fruit::{Measurement, Sighting, Way};
use crate::numbers::mean;

/// Longer than a branch takes to swing out and back.
pub const WINDOW_MS: u64 = 1500;
/// At a low frame rate, this many looks are kept however old they are.
pub const MIN_LOOKS: usize = 5;
/// A look counts if its deviation is within this factor of the best one's.
const GOOD: f32 = 1.5;

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Looks(VecDeque<(u64, Sighting)>);

/// All that is known of a fruit.
pub struct Estimate {
    /// Fused, but with the last look's box.
    pub sighting: Sighting,
    /// How many looks the size rests on, and when the last of them was taken.
    pub looks: usize,
    pub measured_ms: u64,
    /// How far it strays from its mean position.
    pub sway_mm: f32,
}

impl Looks {
    pub fn add(&mut self, at_ms: u64, sighting: Sighting) -> Estimate {
        self.0.push_back((at_ms, sighting.clone()));
        while self.0.len() > MIN_LOOKS && self.0[0].0 + WINDOW_MS < at_ms {
            self.0.pop_front();
        }
        let sized = self.0.iter().filter_map(|(at_ms, look)| Some((*at_ms, look, look.size.ok()?)));
        let best_sd_mm =
            sized.clone().map(|(.., size)| size.diameter_sd_mm).fold(f32::INFINITY, f32::min);
        let good: Vec<_> =
            sized.filter(|(.., size)| size.diameter_sd_mm <= GOOD * best_sd_mm).collect();
        let Some(&(measured_ms, _, last)) = good.last() else {
            return Estimate { sighting, looks: 0, measured_ms: at_ms, sway_mm: 0.0 };
        };

        let diameter_mm = mean(good.iter().map(|(.., size)| size.diameter_mm));
        let scatter_mm =
            mean(good.iter().map(|(.., size)| (size.diameter_mm - diameter_mm).powi(2))).sqrt();
        let centre_m =
            Vec3::from_fn(|axis, _| mean(good.iter().map(|(.., size)| size.centre_m[axis])));
        let strays = good.iter().map(|(.., size)| 1000.0 * (size.centre_m - centre_m).norm());
        let size = Measurement {
            diameter_mm,
            // Looks from one place share their errors, so no number of them beats the best one.
            diameter_sd_mm: best_sd_mm.max(scatter_mm),
            centre_m,
            contact_m: last.contact_m + (centre_m - last.centre_m),
        };
        let judged: Vec<f32> = good.iter().filter_map(|(_, look, _)| look.ripeness).collect();
        let sighting = Sighting {
            apple: mean(good.iter().map(|(_, look, _)| look.apple)),
            // A speck of colour in one look must not decide a pick.
            ripeness: (2 * judged.len() > good.len()).then(|| mean(judged)),
            visible: mean(good.iter().map(|(_, look, _)| look.visible)),
            size: Ok(size),
            ways: std::array::from_fn(|arm| self.way(arm)),
            ..sighting
        };
        Estimate { sighting, looks: good.len(), measured_ms, sway_mm: strays.fold(0.0, f32::max) }
    }

    /// A doubt counts at once, and then for as long as it shows in one look of four: a leaf that
    /// swings across the way does, and a speck of noise does not.
    fn way(&self, arm: usize) -> Way {
        let mut ways = self.0.iter().map(|(_, look)| look.ways[arm]);
        let mut doubts = ways.clone().filter(|&way| way != Way::Clear);
        let is_clear =
            ways.next_back() == Some(Way::Clear) && 4 * doubts.clone().count() < self.0.len();
        doubts.next_back().filter(|_| !is_clear).unwrap_or(Way::Clear)
    }
}
