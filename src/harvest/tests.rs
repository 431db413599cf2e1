//! The harvest, driven by made-up sightings and controller messages.

use pippin_wire::{ArmStatus, Outcome, Point, TargetId, Tick};

use super::*;
use crate::camera::{Rect, Vec3};
use crate::fruit::{Detection, Measurement, Reason, Unsized};

/// Ripe, in size and in plain view, `x` pixels across a picture 1000 wide and `z` metres away.
fn apple(x: f32, z: f32) -> Sighting {
    let centre_m = Vec3::new(0.0, 0.0, z);
    Sighting {
        detection: Detection { bounds: Rect::from_xywh([x, 100.0, 60.0, 60.0]), score: 0.9 },
        apple: 0.99,
        ripeness: 0.95,
        red_share: Some(0.9),
        visible: 1.0,
        size: Ok(Measurement {
            diameter_mm: 75.0,
            diameter_sd_mm: 2.0,
            centre_m,
            contact_m: centre_m,
        }),
    }
}

fn sized(diameter_mm: f32, diameter_sd_mm: f32) -> Sighting {
    let apple = apple(0.0, 1.0);
    Sighting {
        size: apple.size.map(|size| Measurement { diameter_mm, diameter_sd_mm, ..size }),
        ..apple
    }
}

fn frame(at_ms: u64) -> View {
    View { at_ms, still: false, has_depth: true, width_px: 1000 }
}

fn idle() -> Status {
    let arms = [ArmStatus::default(); 2].into();
    Status { epoch: None, tick: Tick(0), base_still: true, stops: 0, hold: false, arms }
}

fn picking(id: u32) -> Status {
    let mut status = idle();
    status.arms[0].picking = Some((TargetId(id), Point::default()));
    status
}

fn picked(id: u32) -> Status {
    let mut status = idle();
    status.arms[0].last = Some((TargetId(id), Outcome::Picked));
    status
}

fn facing(sightings: Vec<Sighting>) -> Harvest {
    let mut harvest = Harvest::new(Policy::default());
    harvest.hear(Some(idle()));
    harvest.see(frame(0), sightings);
    harvest
}

fn offered(harvest: &Harvest, now_ms: u64) -> Vec<(u8, u32)> {
    harvest.offer(now_ms).targets.iter().map(|target| (target.arm, target.id)).collect()
}

fn tracks(fruits: Vec<Fruit>) -> Vec<u32> {
    fruits.iter().map(|fruit| fruit.track).collect()
}

#[test]
fn each_doubt_and_defect_has_its_reason() {
    let good = || apple(0.0, 1.0);
    let cases = [
        (good(), Reason::Ready),
        (sized(65.0, 2.0), Reason::Ready),
        (sized(120.0, 2.0), Reason::Ready),
        (sized(64.9, 2.0), Reason::TooSmall),
        (sized(120.1, 2.0), Reason::TooLarge),
        (sized(75.0, 7.0), Reason::Uncertain),
        (sized(55.0, 7.0), Reason::Uncertain),
        (sized(50.0, 7.0), Reason::TooSmall),
        (sized(75.0, f32::NAN), Reason::Uncertain),
        (Sighting { ripeness: 0.4, ..good() }, Reason::Unripe),
        (Sighting { ripeness: 0.6, ..good() }, Reason::Uncertain),
        (Sighting { apple: 0.2, ..good() }, Reason::NotApple),
        (Sighting { visible: 0.5, ..good() }, Reason::Occluded),
        (Sighting { size: Err(Unsized::NoDepth), ..good() }, Reason::NoDepth),
        (Sighting { size: Err(Unsized::Implausible), ..good() }, Reason::Implausible),
    ];
    for (sighting, reason) in cases {
        assert_eq!(Policy::default().judge(&sighting), reason, "{sighting:?}");
    }
}

#[test]
fn each_arm_is_offered_the_two_front_fruit_on_its_side() {
    let harvest =
        facing(vec![apple(0.0, 1.3), apple(100.0, 1.2), apple(200.0, 1.1), apple(800.0, 1.5)]);
    assert_eq!(offered(&harvest, 0), [(0, 3), (0, 2), (1, 4)]);
    assert_eq!(harvest.offer(0).pickable, 4);
}

#[test]
fn nothing_is_offered_to_a_controller_that_is_unheard_moving_or_holding() {
    for status in
        [None, Some(Status { base_still: false, ..idle() }), Some(Status { hold: true, ..idle() })]
    {
        let mut harvest = facing(vec![apple(0.0, 1.0)]);
        harvest.hear(status);
        assert_eq!((offered(&harvest, 0), harvest.offer(0).state), (vec![], State::Looking));
    }
}

#[test]
fn what_was_seen_before_the_base_last_moved_is_not_offered() {
    let mut harvest = facing(vec![apple(0.0, 1.0)]);
    harvest.hear(Some(Status { stops: 1, ..idle() }));
    assert_eq!(offered(&harvest, 0), []);
}

#[test]
fn an_offer_runs_out_half_a_second_after_the_fruit_was_seen() {
    let harvest = facing(vec![apple(0.0, 1.0)]);
    assert_eq!(harvest.offer(200).targets[0].valid_ms, 300);
    assert_eq!((offered(&harvest, 500), harvest.offer(500).state), (vec![], State::Blind));
}

#[test]
fn a_fruit_keeps_its_track_and_its_arm_as_it_sways_across_the_middle() {
    let mut harvest = facing(vec![apple(460.0, 1.0), apple(530.0, 1.0)]);
    assert_eq!(tracks(harvest.see(frame(33), vec![apple(550.0, 1.0), apple(480.0, 1.0)])), [2, 1]);
    assert_eq!(offered(&harvest, 33), [(0, 1), (1, 2)]);
}

#[test]
fn stills_share_no_fruit_and_do_not_age() {
    let mut harvest = facing(vec![apple(0.0, 1.0)]);
    assert_eq!(tracks(harvest.see(View { still: true, ..frame(0) }, vec![apple(0.0, 1.0)])), [2]);
    assert_eq!(offered(&harvest, 60_000), [(0, 2)]);
}

#[test]
fn a_fruit_is_not_offered_again_though_the_arm_hides_it_for_a_whole_cycle() {
    let mut harvest = facing(vec![apple(0.0, 1.0)]);
    harvest.hear(Some(picking(1)));
    harvest.see(frame(6000), vec![]);
    assert_eq!(harvest.offer(6000).state, State::Looking);
    harvest.see(frame(6100), vec![apple(0.0, 1.0)]);
    harvest.hear(Some(picked(1)));
    assert_eq!((offered(&harvest, 6100), harvest.offer(6100).state), (vec![], State::NothingLeft));
}

#[test]
fn nothing_left_is_not_said_without_depth_or_while_a_fruit_is_undecided() {
    assert_eq!(facing(vec![sized(75.0, 9.0)]).offer(0).state, State::Looking);
    let mut harvest = facing(vec![]);
    assert_eq!(harvest.offer(0).state, State::NothingLeft);
    harvest.see(View { has_depth: false, ..frame(10) }, vec![]);
    assert_eq!(harvest.offer(10).state, State::Blind);
}
