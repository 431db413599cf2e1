//! Keeps each fruit's identity from frame to frame, by where it is in the picture.

use crate::camera::Rect;
use crate::fruit::Fruit;

/// A sighting continues a track if their boxes overlap this much.
const SAME_FRUIT_IOU: f32 = 0.2;

pub struct Track {
    /// As last seen.
    pub fruit: Fruit,
    pub seen_ms: u64,
    /// Where it first appeared, from 0 at the picture's left to 1 at its right. This chooses
    /// its arm, once, so that it can never be on its way to two.
    pub across: f32,
    /// An arm has started on it.
    pub claimed: bool,
}

/// For each box, the track that it continues. The closest pairs are matched first.
pub fn associate(tracks: &[Track], boxes: &[Rect]) -> Vec<Option<usize>> {
    let mut pairs = Vec::new();
    for (old, track) in tracks.iter().enumerate() {
        let overlaps =
            boxes.iter().map(|bounds| bounds.iou(&track.fruit.sighting.detection.bounds));
        pairs.extend(
            overlaps
                .enumerate()
                .filter(|&(_, iou)| iou >= SAME_FRUIT_IOU)
                .map(|(new, iou)| (iou, new, old)),
        );
    }
    pairs.sort_by(|a, b| b.0.total_cmp(&a.0));
    let (mut matches, mut taken) = (vec![None; boxes.len()], vec![false; tracks.len()]);
    for (_, new, old) in pairs {
        if matches[new].is_none() && !taken[old] {
            (matches[new], taken[old]) = (Some(old), true);
        }
    }
    matches
}
