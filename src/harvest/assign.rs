//! Shares the ready fruit among the arms: front fruit first, each to one arm, and the arms apart.

use pippin_wire::{Status, TARGETS_PER_ARM};

use super::track::{Stage, Track};
use crate::camera::Vec3;
use crate::fruit::metres;
use crate::reach::Arms;

/// Within this of each other, two places are one fruit, whatever their ids.
const SAME_FRUIT_M: f32 = 0.03;

/// Pairs of an index into `tracks` and an arm, in the order of picking. `ready` indexes `tracks` too.
pub fn assign(
    tracks: &[Track],
    ready: &[usize],
    arms: &Arms,
    status: &Status,
) -> Vec<(usize, usize)> {
    let in_hand = arms.present().filter_map(|(number, arm)| {
        let (_, centre) = status.arms.get(number)?.picking?;
        Some((number, arm.to_camera(metres(centre))))
    });
    let in_hand: Vec<(usize, Vec3)> = in_hand.collect();
    // An arm may yet start on anything whose offer has not run out, retracted or not.
    let offered = tracks.iter().filter_map(|track| match track.stage {
        Stage::Offered { arm, .. } => Some((arm, track.size()?.centre_m)),
        _ => None,
    });
    let mut places: Vec<_> = offered.chain(in_hand.iter().copied()).collect();

    let mut ready: Vec<_> =
        ready.iter().filter_map(|&index| Some((index, tracks[index].size()?.centre_m))).collect();
    ready.retain(|(_, at)| in_hand.iter().all(|(_, held)| (held - at).norm() > SAME_FRUIT_M));
    ready.sort_by(|a, b| a.1.z.total_cmp(&b.1.z));

    let mut chosen: Vec<(usize, usize)> = Vec::new();
    for (index, at) in ready {
        let is_here = |other: usize| {
            tracks[other].size().is_some_and(|its| (its.centre_m - at).norm() <= SAME_FRUIT_M)
        };
        if chosen.iter().any(|&(other, _)| is_here(other)) {
            continue;
        }
        let queued = |arm| chosen.iter().filter(|&&(_, other)| other == arm).count();
        let may_take = |arm: usize| {
            let is_anothers =
                matches!(tracks[index].stage, Stage::Offered { arm: its, .. } if its != arm);
            let crowds = |&(other, place): &(usize, Vec3)| {
                other != arm && (place - at).norm() < arms.apart_m
            };
            tracks[index].is_open_to(arm)
                && !is_anothers
                && queued(arm) < TARGETS_PER_ARM
                && !places.iter().any(crowds)
        };
        let candidates =
            arms.present().filter(|&(number, _)| number < status.arms.len() && may_take(number));
        // The arm with the least to do and, of those, the nearest.
        let best = candidates.min_by_key(|&(number, arm)| {
            let work = queued(number) + usize::from(status.arms[number].picking.is_some());
            (work, (1000.0 * arm.to_base(at).norm()) as u32)
        });
        if let Some((arm, _)) = best {
            chosen.push((index, arm));
            places.push((arm, at));
        }
    }
    chosen
}
