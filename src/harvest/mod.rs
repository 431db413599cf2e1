//! Tracks fruit, decides on it and makes the offer. A pure state machine: sightings,
//! the controller's messages and the time all come in as values.

mod policy;
#[cfg(test)]
mod tests;
mod track;

use pippin_wire::{self as wire, State, Status, TARGETS_PER_ARM};

pub use policy::Policy;
use track::Track;

use crate::fruit::{Decision, Fruit, Offer, Sighting, Target};

/// A fruit may be offered for this long after it was last seen.
const OFFER_MS: u64 = 500;
/// A fruit that has not been seen for this long is forgotten.
const MEMORY_MS: u64 = 2000;

/// What matters here about a frame, besides its fruit.
#[derive(Clone, Copy, Debug)]
pub struct View {
    pub at_ms: u64,
    /// A still stays current until the next frame, and shares no fruit with it.
    pub still: bool,
    pub has_depth: bool,
    pub width_px: u32,
}

pub struct Harvest {
    policy: Policy,
    tracks: Vec<Track>,
    last_id: u32,
    view: Option<View>,
    controller: Option<Status>,
    failed: bool,
}

impl Harvest {
    pub fn new(policy: Policy) -> Self {
        Self { policy, tracks: Vec::new(), last_id: 0, view: None, controller: None, failed: false }
    }

    /// Returns one fruit for each sighting, in the same order.
    pub fn see(&mut self, view: View, sightings: Vec<Sighting>) -> Vec<Fruit> {
        let in_hand: Vec<u32> = self.being_picked().collect();
        let last_ms = self.view.map_or(0, |last| last.at_ms);
        self.tracks.retain(|track| {
            !view.still
                && (last_ms < track.seen_ms + MEMORY_MS || in_hand.contains(&track.fruit.track))
        });
        self.view = Some(view);
        let boxes: Vec<_> = sightings.iter().map(|sighting| sighting.detection.bounds).collect();
        let matches = track::associate(&self.tracks, &boxes);
        sightings
            .into_iter()
            .zip(matches)
            .map(|(sighting, old)| self.follow(&view, sighting, old))
            .collect()
    }

    fn follow(&mut self, view: &View, sighting: Sighting, old: Option<usize>) -> Fruit {
        let reason = self.policy.judge(&sighting);
        if let Some(track) = old.map(|index| &mut self.tracks[index]) {
            track.fruit = Fruit { track: track.fruit.track, sighting, reason };
            track.seen_ms = view.at_ms;
            return track.fruit.clone();
        }
        self.last_id += 1;
        let across = sighting.detection.bounds.centre().x / view.width_px as f32;
        let fruit = Fruit { track: self.last_id, sighting, reason };
        let track = Track { fruit: fruit.clone(), seen_ms: view.at_ms, across, claimed: false };
        self.tracks.push(track);
        fruit
    }

    /// `None` when the controller has fallen silent or restarted.
    pub fn hear(&mut self, status: Option<Status>) {
        let arms = status.iter().flat_map(|status| &status.arms);
        for id in arms
            .flat_map(|arm| [arm.picking.map(|(id, _)| id), arm.last.map(|(id, _)| id)])
            .flatten()
        {
            self.tracks.iter_mut().for_each(|track| track.claimed |= track.fruit.track == id.0);
        }
        let stops = |status: &Option<Status>| status.as_ref().map(|status| status.stops);
        let moved = stops(&self.controller).zip(stops(&status)).is_some_and(|(was, is)| was != is);
        if moved && self.view.is_some_and(|view| !view.still) {
            self.forget_view();
        }
        self.controller = status;
    }

    /// What was seen is no longer in front of the camera.
    pub fn forget_view(&mut self) {
        self.tracks.clear();
        self.view = None;
    }

    /// Perception has failed, and nothing that it said can be trusted.
    pub fn fail(&mut self) {
        self.failed = true;
    }

    /// Whether an arm is at work, or there is fruit that one could be given.
    pub fn has_work(&self, now_ms: u64) -> bool {
        self.being_picked().next().is_some()
            || self.unclaimed(Decision::Pick, now_ms).next().is_some()
    }

    pub fn offer(&self, now_ms: u64) -> Offer {
        let pickable = self.unclaimed(Decision::Pick, now_ms).count();
        let waiting = self.unclaimed(Decision::Wait, now_ms).count();
        let nothing =
            |state, reason| Offer { state, reason, pickable, waiting, targets: Vec::new() };
        if self.failed {
            return nothing(State::Fault, wire::Reason::Perception);
        }
        let Some(view) = self.view else { return nothing(State::Starting, wire::Reason::NoFrames) };
        if self.time_left_ms(view.at_ms, now_ms) == 0 {
            return nothing(State::Blind, wire::Reason::NoFrames);
        }
        if !view.has_depth {
            return nothing(State::Blind, wire::Reason::NoDepth);
        }
        match &self.controller {
            None | Some(Status { base_still: false, .. }) => {
                nothing(State::Looking, wire::Reason::BaseMoving)
            }
            Some(Status { hold: true, .. }) => nothing(State::Looking, wire::Reason::Hold),
            Some(status) if pickable > 0 => Offer {
                targets: self.targets(status.arms.len(), now_ms),
                ..nothing(State::Offering, wire::Reason::None)
            },
            Some(_) if waiting > 0 || self.has_work(now_ms) => {
                nothing(State::Looking, wire::Reason::None)
            }
            Some(_) => nothing(State::NothingLeft, wire::Reason::None),
        }
    }

    /// The arms share the picture in upright strips, and each takes its front fruit first.
    fn targets(&self, arms: usize, now_ms: u64) -> Vec<Target> {
        let ready = self.unclaimed(Decision::Pick, now_ms).filter_map(|track| {
            Some(Target {
                id: track.fruit.track,
                arm: ((track.across * arms as f32) as usize).min(arms.checked_sub(1)?) as u8,
                size: track.fruit.sighting.size.ok()?,
                ripeness: track.fruit.sighting.ripeness,
                valid_ms: self.time_left_ms(track.seen_ms, now_ms),
            })
        });
        let mut ready: Vec<Target> = ready.collect();
        ready.sort_by(|a, b| {
            a.arm.cmp(&b.arm).then(a.size.centre_m.z.total_cmp(&b.size.centre_m.z))
        });
        let queues = ready.chunk_by(|a, b| a.arm == b.arm);
        queues.flat_map(|queue| queue.iter().take(TARGETS_PER_ARM)).copied().collect()
    }

    fn unclaimed(&self, decision: Decision, now_ms: u64) -> impl Iterator<Item = &Track> {
        self.tracks.iter().filter(move |track| {
            let current = self.time_left_ms(track.seen_ms, now_ms) > 0;
            current && !track.claimed && track.fruit.reason.decision() == decision
        })
    }

    fn being_picked(&self) -> impl Iterator<Item = u32> {
        let arms = self.controller.iter().flat_map(|status| &status.arms);
        arms.filter_map(|arm| arm.picking).map(|(id, _)| id.0)
    }

    fn time_left_ms(&self, seen_ms: u64, now_ms: u64) -> u32 {
        let age_ms = if self.view.is_some_and(|view| view.still) {
            0
        } else {
            now_ms.saturating_sub(seen_ms)
        };
        OFFER_MS.saturating_sub(age_ms) as u32
    }
}
