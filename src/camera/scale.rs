//! What is known of the scale of a camera's depth.

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct DepthScale {
    /// A true length over the length that the camera reads.
    pub correction: f32,
    /// The relative deviation that is left.
    pub sd: f32,
}

/// Of a camera that has not been checked. Intel's limit of 2% for the D400s is two deviations.
impl Default for DepthScale {
    fn default() -> Self {
        Self { correction: 1.0, sd: 0.01 }
    }
}

impl DepthScale {
    /// A camera that is further out than this has some other fault.
    pub fn check(&self) -> Result<(), String> {
        if (0.9..=1.1).contains(&self.correction) && (0.0..=0.1).contains(&self.sd) {
            return Ok(());
        }
        Err("depth_correction needs a correction of 0.9 to 1.1, and an sd of 0 to 0.1".into())
    }
}
