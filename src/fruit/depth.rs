//! How far a crop's fruit is, without a fit.

use super::Crop;
use crate::numbers::median;

impl Crop {
    /// The median of the readings on its visible skin.
    pub fn skin_depth_m(&self) -> Option<f32> {
        let cells = self.depth_m.iter().zip(&self.visible);
        median(cells.filter(|&(&z, &logit)| z > 0.0 && logit > 0.0).map(|(&z, _)| z))
    }
}
