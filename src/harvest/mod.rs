//! Tracks fruit, decides on it and makes the offer. A pure state machine: sightings,
//! the controller's messages and the time all come in as values.

mod assign;
mod looks;
mod offer;
mod policy;
#[cfg(test)]
mod tests;
mod track;

use pippin_wire::{self as wire, MAX_ARMS, Outcome, State, Status};
use serde::{Deserialize, Serialize};

pub use looks::MIN_LOOKS;
use looks::{Estimate, Looks, WINDOW_MS};
pub use offer::OFFER_MS;
use policy::Access;
pub use policy::Policy;
use track::{Stage, Track};

use crate::camera::Depth;
use crate::fruit::{Crop, Fruit, Reason, Sighting, Way};
use crate::reach::Arms;

/// A fruit that no arm has touched is forgotten when unseen for longer than an arm can hide it.
const MEMORY_MS: u64 = 10_000;
/// A fruit that was out of reach must come this far into the workspace to count as in.
const REACH_INSET_M: f32 = 0.004;

/// What matters here about a frame, besides its fruit.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct View {
    pub at_ms: u64,
    /// A still stays current until the next frame, and shares no fruit with it.
    pub still: bool,
    /// A recording shows the same fruit wherever the base goes, picked or not.
    pub recorded: bool,
    /// Its targets may move real arms.
    pub live: bool,
    /// Why it would show no fruit even if there were some.
    pub blind: Option<wire::Reason>,
}

impl View {
    /// What the controller hears of a frame that `--detections` does not list: nothing looked at it.
    pub const UNLISTED: wire::Reason = wire::Reason::NoFrames;

    pub fn is_unlisted(&self) -> bool {
        self.blind == Some(Self::UNLISTED)
    }
}

/// All that the harvest is given of one frame.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Look {
    pub view: View,
    pub sightings: Vec<Sighting>,
}

/// Stored, it is its memory without its settings: see [`Harvest::recall`].
#[derive(Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Harvest {
    #[serde(skip)]
    policy: Policy,
    #[serde(skip)]
    arms: Arms,
    tracks: Vec<Track>,
    last_id: u32,
    view: Option<View>,
    controller: Option<Status>,
    /// Whether the base was still, and at which stop, when last heard.
    base: Option<(bool, u8)>,
    /// For each arm: since when it has been idle with targets on offer.
    idle_since_ms: [Option<u64>; MAX_ARMS],
    /// When the base was last heard to move or stop.
    moved_ms: u64,
    /// When an arm, the base, a hold or blindness last kept the tree from being watched; and the
    /// frames since.
    disturbed_ms: u64,
    quiet_frames: usize,
    /// What to report in place of any offer.
    halt: Option<(State, wire::Reason)>,
}

impl Harvest {
    pub fn new(policy: Policy, arms: Arms) -> Self {
        Self {
            policy,
            arms,
            tracks: Vec::new(),
            last_id: 0,
            view: None,
            controller: None,
            base: None,
            idle_since_ms: [None; MAX_ARMS],
            moved_ms: 0,
            disturbed_ms: 0,
            quiet_frames: 0,
            halt: None,
        }
    }

    /// Fills in the ways to all the fruit that is not plainly too green for them to matter.
    pub fn survey(&self, sightings: &mut [Sighting], crops: &[Crop], depth: Option<&Depth>) {
        self.arms.survey(sightings, crops, depth, |fruit| {
            fruit.ripeness.unwrap_or(0.0) >= self.policy.min_ripeness / 2.0
        });
    }

    pub fn arms(&self) -> &Arms {
        &self.arms
    }

    pub fn view(&self) -> Option<View> {
        self.view
    }

    pub fn controller(&self) -> Option<&Status> {
        self.controller.as_ref()
    }

    /// From now on nothing is offered, and the controller is told this.
    pub fn halt(&mut self, state: State, reason: wire::Reason) {
        self.halt = Some((state, reason));
    }

    /// Keeps its settings, and takes up where `earlier` was.
    pub fn recall(&mut self, earlier: Self) {
        *self = Self { policy: self.policy, arms: std::mem::take(&mut self.arms), ..earlier };
    }

    /// Nothing is offered until the next frame. What the arms have done is remembered.
    pub fn lose_sight(&mut self, now_ms: u64) {
        self.view.iter_mut().for_each(|view| view.blind = Some(wire::Reason::NoFrames));
        self.disturb(now_ms);
    }

    /// What was seen is no longer in front of the camera.
    pub fn forget_view(&mut self) {
        self.tracks.clear();
        self.view = None;
    }

    /// Returns one fruit for each sighting, in the same order.
    pub fn see(&mut self, view: View, sightings: Vec<Sighting>) -> Vec<Fruit> {
        let last_ms = self.view.replace(view).map(|last| last.at_ms);
        if view.blind.is_some() || last_ms.is_none_or(|last_ms| last_ms + OFFER_MS < view.at_ms) {
            self.disturb(view.at_ms);
        }
        self.quiet_frames += 1;
        self.tracks.retain(|track| {
            !view.still && (track.is_touched() || last_ms < Some(track.seen_ms + MEMORY_MS))
        });
        let matches = track::associate(&self.tracks, &sightings);
        let seen = sightings.into_iter().zip(matches).map(|(sighting, old)| {
            let index = old.unwrap_or_else(|| {
                self.last_id += 1;
                self.tracks.push(Track::new(self.last_id, sighting.clone()));
                self.tracks.len() - 1
            });
            self.update(index, sighting, &view, last_ms);
            index
        });
        let seen: Vec<usize> = seen.collect();
        seen.into_iter().map(|index| self.unless_duplicate(index, view.at_ms)).collect()
    }

    fn update(&mut self, index: usize, sighting: Sighting, view: &View, last_ms: Option<u64>) {
        let moving = !view.still
            && (view.at_ms < self.moved_ms
                || self.controller.as_ref().is_some_and(|is| !is.base_still));
        let track = &mut self.tracks[index];
        if !track.is_free() {
            // It keeps the place where it hung, whatever the arm does to the view.
            track.fruit.reason =
                if track.stage == Stage::Picked { Reason::Picked } else { Reason::Picking };
            (track.fruit.sighting.detection, track.seen_ms) = (sighting.detection, view.at_ms);
            return;
        }
        // Looks from before it was hidden say nothing of where it hangs now.
        if moving || last_ms > Some(track.seen_ms + WINDOW_MS) {
            track.looks = Looks::default();
        }
        let estimate = track.looks.add(view.at_ms, sighting);
        let (open_to, access) = self.access(&estimate, &self.tracks[index]);
        let (policy, track) = (&self.policy, &mut self.tracks[index]);
        let confirmed = view.still || !(1..policy.confirm_frames).contains(&estimate.looks);
        let reason = match policy.judge(&estimate, access, track.fruit.reason) {
            _ if track.failed_picks >= policy.max_attempts => Reason::GaveUp,
            _ if moving || !confirmed => Reason::Unconfirmed,
            Reason::Ready if estimate.measured_ms + OFFER_MS <= view.at_ms => Reason::Uncertain,
            reason => reason,
        };
        if moving {
            track.looks = Looks::default();
        }
        (track.seen_ms, track.measured_ms, track.open_to) =
            (view.at_ms, estimate.measured_ms, open_to);
        track.fruit = Fruit { track: track.fruit.track, sighting: estimate.sighting, reason };
    }

    /// Which arms could pick it now, and what that comes to.
    fn access(
        &self,
        Estimate { sighting, .. }: &Estimate,
        track: &Track,
    ) -> ([bool; MAX_ARMS], Access) {
        let count = self.controller.as_ref().map_or(MAX_ARMS, |status| status.arms.len());
        let inset_m = if track.fruit.reason == Reason::OutOfReach { REACH_INSET_M } else { 0.0 };
        let reached: [bool; MAX_ARMS] = std::array::from_fn(|number| {
            let pair = self.arms.each[number].zip(sighting.size.ok()).filter(|_| number < count);
            pair.is_some_and(|(arm, size)| arm.reaches(&size, inset_m))
        });
        let open_to = std::array::from_fn(|arm| reached[arm] && sighting.ways[arm] == Way::Clear);
        let any_unbarred = |arms: [bool; MAX_ARMS]| {
            arms.iter().zip(track.barred).any(|(&can, barred)| can && !barred)
        };
        let access = match (reached.contains(&true), any_unbarred(reached), any_unbarred(open_to)) {
            (false, ..) => Access::OutOfReach,
            (_, false, _) => Access::Barred,
            (.., false) => Access::Blocked,
            _ => Access::Open,
        };
        (open_to, access)
    }

    /// Of two tracks on one fruit, only one that is in hand, or else the older, stands for it.
    fn unless_duplicate(&mut self, index: usize, at_ms: u64) -> Fruit {
        let track = &self.tracks[index];
        let stands_for_it = |(other, twin): (usize, &Track)| {
            let first = !twin.is_free() || (other < index && twin.seen_ms == at_ms);
            first
                && twin
                    .size()
                    .zip(track.size())
                    .is_some_and(|(a, b)| track::same_place(&a, &b).is_some())
        };
        if track.is_free() && self.tracks.iter().enumerate().any(stands_for_it) {
            self.tracks[index].fruit.reason = Reason::Duplicate;
        }
        self.tracks[index].fruit.clone()
    }

    /// `None` when the controller has fallen silent or restarted.
    pub fn hear(&mut self, status: Option<Status>, now_ms: u64) {
        for track in &mut self.tracks {
            if follow(track, status.as_ref()) {
                self.last_id += 1;
                track.renew(self.last_id);
            }
        }
        let base = status.as_ref().map(|is| (is.base_still, is.stops));
        let moved = base.is_some_and(|base| self.base.replace(base) != Some(base));
        // A controller that was not heard may have moved meanwhile, so its loss starts afresh too.
        let changed = moved || self.controller.is_some() != status.is_some();
        if changed && self.view.is_none_or(|view| !view.still) {
            let same_tree = !moved || self.view.is_some_and(|view| view.recorded);
            self.tracks.retain(|track| same_tree && track.is_touched());
            self.tracks.iter_mut().for_each(|track| track.looks = Looks::default());
            self.moved_ms = now_ms;
            self.disturb(now_ms);
        }
        if !status.as_ref().is_some_and(Status::is_idle) {
            self.disturb(now_ms);
        }
        self.controller = status;
    }

    fn disturb(&mut self, at_ms: u64) {
        (self.disturbed_ms, self.quiet_frames) = (at_ms, 0);
    }
}

/// Moves a track on by what the controller says of it. Returns whether it needs a new id.
fn follow(track: &mut Track, status: Option<&Status>) -> bool {
    let Some(status) = status else {
        return matches!(track.stage, Stage::Offered { .. } | Stage::InHand);
    };
    let (id, arms) = (wire::TargetId(track.fruit.track), status.arms.iter());
    let in_hand = arms.clone().any(|arm| arm.picking.is_some_and(|(picking, _)| picking == id));
    let ended = arms
        .enumerate()
        .find_map(|(arm, state)| Some((arm, state.last.filter(|last| last.0 == id)?.1)));
    if let Some((arm, Outcome::Obstructed | Outcome::Unreachable)) = ended {
        track.barred[arm] = true;
    }
    match (track.stage, ended) {
        (Stage::Picked, _) => {}
        _ if in_hand => track.stage = Stage::InHand,
        (_, Some((_, Outcome::Picked))) => track.stage = Stage::Picked,
        // An outcome that was never heard is taken for a failure: if the fruit is gone, no harm is done.
        (_, Some(_)) | (Stage::InHand, None) => {
            track.failed_picks = track.failed_picks.saturating_add(1);
            return true;
        }
        (Stage::Offered { expiry, .. }, None) if expiry.is_before(status.tick) => {
            track.stage = Stage::Hanging
        }
        _ => {}
    }
    false
}
