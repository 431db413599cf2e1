//! Gathers point pairs from a ball that an arm holds at its tool point, one pose after another.

use super::Pair;
use crate::camera::Vec3;
use crate::fruit::Fruit;

/// The tool must rest this long, so that all the looks that are fused are of this pose.
const REST_MS: u64 = 2000;
const REST_M: f32 = 0.0015;
/// Poses nearer each other than this are one pose, and so are two things that the camera sees.
const SAME_PLACE_M: f32 = 0.03;

#[derive(Default)]
pub struct Poses {
    /// Where the tool is, and since when.
    resting: Option<(Vec3, u64)>,
    /// Each pose's tool point, and the centres of all that was in view, the likeliest first.
    taken: Vec<(Vec3, Vec<Vec3>)>,
}

impl Poses {
    /// Returns whether this frame gave a new pose.
    pub fn watch(&mut self, at_ms: u64, tool: Vec3, fruits: &[Fruit]) -> bool {
        self.resting.take_if(|(rest, _)| (*rest - tool).norm() > REST_M);
        let (_, since_ms) = *self.resting.get_or_insert((tool, at_ms));
        let is_new = self.taken.iter().all(|(other, _)| (other - tool).norm() > SAME_PLACE_M);
        let due = is_new && at_ms >= since_ms + REST_MS;
        if due {
            let sizes = fruits.iter().filter_map(|fruit| fruit.sighting.size.ok());
            self.taken.push((tool, sizes.map(|size| size.centre_m).collect()));
        }
        due
    }

    /// The ball is what moved: anything that another pose saw in the same place is the background.
    pub fn pairs(&self) -> Vec<Pair> {
        let pairs = self.taken.iter().filter_map(|(tool, seen)| {
            let others =
                self.taken.iter().filter(|(other, _)| other != tool).flat_map(|(_, seen)| seen);
            let moved =
                |at: &&Vec3| others.clone().all(|other| (other - *at).norm() > SAME_PLACE_M);
            Some(Pair { camera: *seen.iter().find(moved)?, arm: *tool })
        });
        pairs.collect()
    }
}
