//! What Pippin has to tell the controller: its state, and the targets.

use pippin_wire::{self as wire, State, Status};

use super::track::{Stage, Track};
use super::{Harvest, View, assign};
use crate::fruit::{Decision, Measurement, Offer, Target};

/// A fruit may be offered for this long after it was last measured.
pub const OFFER_MS: u64 = 500;
/// Before "nothing left", the tree is watched for at least this long with nothing going on.
const SETTLE_MS: u64 = 1000;

/// An arm that stands idle before its targets for this long is not going to take them.
const IGNORED_MS: u64 = 10_000;

impl Harvest {
    /// Whatever is returned counts as sent.
    pub fn offer(&mut self, now_ms: u64) -> Offer {
        let ready = self.ready(now_ms);
        let waiting = self.tracks.iter().filter(|track| self.is_undecided(track, now_ms)).count();
        let mut targets = Vec::new();
        let (state, reason) = match self.able(now_ms) {
            Err(unable) => unable,
            Ok((view, status)) => {
                targets = self.targets(&ready, &status, now_ms);
                let outcome = self
                    .conclusion(&view, waiting)
                    .filter(|_| ready.is_empty() && !status.is_picking());
                let busy = if targets.is_empty() { State::Looking } else { State::Offering };
                outcome.map_or((busy, wire::Reason::None), |reason| (State::NothingLeft, reason))
            }
        };
        self.bar_idlers(&targets, now_ms);
        let heard = self.controller.as_ref().map(|status| status.tick);
        let live = self.view.is_some_and(|view| view.live);
        Offer { heard, live, state, reason, pickable: ready.len(), waiting, targets }
    }

    /// Whether an arm is at work, or there is fruit that one could be given.
    pub fn has_work(&self, now_ms: u64) -> bool {
        self.controller.as_ref().is_some_and(Status::is_picking) || !self.ready(now_ms).is_empty()
    }

    fn bar_idlers(&mut self, targets: &[Target], now_ms: u64) {
        let states = self.controller.iter().flat_map(|status| &status.arms);
        for (arm, (state, since_ms)) in states.zip(&mut self.idle_since_ms).enumerate() {
            let idles = state.picking.is_none()
                && targets.iter().any(|target| usize::from(target.arm) == arm);
            *since_ms = since_ms.or(Some(now_ms)).filter(|_| idles);
            if since_ms.take_if(|since_ms| now_ms >= *since_ms + IGNORED_MS).is_some() {
                log::warn!(
                    "arm {arm} has not started on its targets: they go to another arm, or are given up"
                );
                let its = |track: &&mut Track| matches!(track.stage, Stage::Offered { arm: to, .. } if to == arm);
                self.tracks.iter_mut().filter(its).for_each(|track| track.barred[arm] = true);
            }
        }
    }

    /// What an offer can rest on, or else the state to report and why.
    fn able(&self, now_ms: u64) -> Result<(View, Status), (State, wire::Reason)> {
        if let Some(halt) = self.halt {
            return Err(halt);
        }
        let view = self.view.ok_or((State::Starting, wire::Reason::NoFrames))?;
        if self.time_left_ms(view.at_ms, now_ms) == 0 {
            return Err((State::Blind, wire::Reason::NoFrames));
        }
        if let Some(why) = view.blind {
            return Err((State::Blind, why));
        }
        match &self.controller {
            None | Some(Status { base_still: false, .. }) => {
                Err((State::Looking, wire::Reason::BaseMoving))
            }
            Some(Status { hold: true, .. }) => Err((State::Looking, wire::Reason::Hold)),
            // Every fruit would be out of reach, and the robot would drive down the whole row.
            Some(status) if self.arms.present().all(|(number, _)| number >= status.arms.len()) => {
                Err((State::Fault, wire::Reason::None))
            }
            Some(status) => Ok((view, status.clone())),
        }
    }

    /// `Some` once looking longer is of no use, if there is no work.
    fn conclusion(&self, view: &View, waiting: usize) -> Option<wire::Reason> {
        let quiet_ms = view.at_ms.saturating_sub(self.disturbed_ms);
        let patience_ms = if waiting > 0 { (1000.0 * self.policy.patience_s) as u64 } else { 0 };
        let looked = quiet_ms >= SETTLE_MS.max(patience_ms)
            && self.quiet_frames > self.policy.confirm_frames;
        (looked || view.still).then_some(if waiting > 0 {
            wire::Reason::Undecided
        } else {
            wire::Reason::None
        })
    }

    fn targets(&mut self, ready: &[usize], status: &Status, now_ms: u64) -> Vec<Target> {
        let chosen = assign::assign(&self.tracks, ready, &self.arms, status);
        let targets = chosen.into_iter().filter_map(|(index, number)| {
            let expiry =
                status.tick.plus(self.time_left_ms(self.tracks[index].measured_ms, now_ms));
            let track = &mut self.tracks[index];
            let last = match track.stage {
                Stage::Offered { expiry: sent, .. } if expiry.is_before(sent) => sent,
                _ => expiry,
            };
            track.stage = Stage::Offered { arm: number, expiry: last };
            let (size, arm) = (track.size()?, self.arms.each[number]?);
            let (centre_m, contact_m) = (arm.to_base(size.centre_m), arm.to_base(size.contact_m));
            Some(Target {
                id: track.fruit.track,
                arm: number as u8,
                size: Measurement { centre_m, contact_m, ..size },
                ripeness: track.fruit.sighting.ripeness.unwrap_or(0.0),
                expiry,
            })
        });
        targets.collect()
    }

    /// Indices into `tracks`.
    fn ready(&self, now_ms: u64) -> Vec<usize> {
        let is_ready = |track: &Track| {
            track.is_free()
                && track.fruit.reason.decision() == Decision::Pick
                && (0..wire::MAX_ARMS).any(|arm| track.is_open_to(arm))
                && self.time_left_ms(track.measured_ms, now_ms) > 0
        };
        (0..self.tracks.len()).filter(|&index| is_ready(&self.tracks[index])).collect()
    }

    /// A ready fruit that has dropped out of sight counts: it may be behind an arm.
    fn is_undecided(&self, track: &Track, now_ms: u64) -> bool {
        track.is_free()
            && match track.fruit.reason.decision() {
                Decision::Pick => self.time_left_ms(track.measured_ms, now_ms) == 0,
                Decision::Wait => self.time_left_ms(track.seen_ms, now_ms) > 0,
                Decision::Leave => false,
            }
    }

    fn time_left_ms(&self, seen_ms: u64, now_ms: u64) -> u32 {
        let still = self.view.is_some_and(|view| view.still);
        OFFER_MS.saturating_sub(if still { 0 } else { now_ms.saturating_sub(seen_ms) }) as u32
    }
}
