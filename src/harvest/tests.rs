//! The harvest, driven by made-up sightings and controller messages.

use nalgebra::Isometry3;
use pippin_wire::{ArmStatus, Point, TargetId, Tick};

use super::*;
use crate::camera::{Pixel, Rect, Vec3};
use crate::config::Config;
use crate::fruit::{Detection, Measurement, Offer, Unsized};
use crate::reach::{Arm, Workspace};

/// Ripe, in size, in plain view and by a clear way, `x` metres to the right and `z` away.
fn apple(x: f32, z: f32) -> Sighting {
    let centre_m = Vec3::new(x, 0.0, z);
    let contact_m = centre_m - Vec3::z() * 0.0375;
    let bounds = Rect::around(Pixel::new(1000.0 * x / z, 0.0), Pixel::repeat(75.0 / z));
    Sighting {
        detection: Detection { bounds, score: 0.9 },
        apple: 0.99,
        ripeness: Some(0.95),
        red_share: Some(0.9),
        visible: 1.0,
        size: Ok(Measurement { diameter_mm: 75.0, diameter_sd_mm: 2.0, centre_m, contact_m }),
        ways: [Way::Clear; MAX_ARMS],
    }
}

fn good() -> Sighting {
    apple(0.0, 1.0)
}

fn sized(diameter_mm: f32, diameter_sd_mm: f32) -> Sighting {
    Sighting {
        size: good().size.map(|size| Measurement { diameter_mm, diameter_sd_mm, ..size }),
        ..good()
    }
}

/// A harvest at 10 frames a second, and a controller whose clock is the same.
struct Bench {
    harvest: Harvest,
    status: Status,
    view: View,
}

impl Bench {
    /// The arms stand 0.4 m apart, with the camera's axes, and reach 1.5 m ahead.
    fn with_arms(count: usize) -> Self {
        let arm = |number: usize| Arm {
            from_camera: Isometry3::translation(0.2 - 0.4 * number as f32, 0.0, 0.0),
            workspace: Some(Workspace {
                min_mm: [-900.0, -500.0, 0.0],
                max_mm: [900.0, 500.0, 1500.0],
            }),
        };
        let each = std::array::from_fn(|number| Some(arm(number)));
        let arms = Arms { each, ..Config::default().arm.arms(None).unwrap() };
        let idle = (0..count).map(|_| ArmStatus::default()).collect();
        Self {
            harvest: Harvest::new(Policy::default(), arms),
            status: Status {
                epoch: None,
                tick: Tick(0),
                base_still: true,
                stops: 0,
                hold: false,
                arms: idle,
            },
            view: View { at_ms: 0, still: false, recorded: false, live: false, blind: None },
        }
    }

    /// With `sightings` confirmed.
    fn facing(sightings: &[Sighting]) -> Self {
        let mut bench = Self::with_arms(2);
        bench.watch(3, sightings);
        bench
    }

    /// Returns the last frame's fruit.
    fn watch(&mut self, frames: usize, sightings: &[Sighting]) -> Vec<Fruit> {
        let mut fruits = Vec::new();
        for _ in 0..frames {
            self.view.at_ms += 100;
            self.status.tick = Tick(self.view.at_ms as u32);
            self.harvest.hear(Some(self.status.clone()), self.view.at_ms);
            fruits = self.harvest.see(self.view, sightings.into());
        }
        fruits
    }

    fn said_of(&mut self, frames: usize, sighting: Sighting) -> (u32, Reason) {
        let fruit = self.watch(frames, &[sighting]).remove(0);
        (fruit.track, fruit.reason)
    }

    fn offer(&mut self) -> Offer {
        self.harvest.offer(self.view.at_ms)
    }

    /// Arms and ids.
    fn offered(&mut self) -> Vec<(u8, u32)> {
        self.offer().targets.iter().map(|target| (target.arm, target.id)).collect()
    }

    fn start(&mut self, id: u32) {
        self.status.arms[0].picking = Some((TargetId(id), Point { x: 200, y: 0, z: 1000 }));
    }

    fn finish(&mut self, outcome: Outcome) {
        self.status.arms[0].last = self.status.arms[0].picking.take().map(|(id, _)| (id, outcome));
    }
}

#[test]
fn one_look_with_colour_among_grey_ones_picks_nothing() {
    let mut bench = Bench::facing(&[Sighting { ripeness: None, ..good() }]);
    assert_eq!(bench.said_of(1, good()).1, Reason::NoColour);
    assert_eq!(bench.said_of(3, good()).1, Reason::Ready);
}

#[test]
fn each_doubt_and_defect_has_its_reason() {
    let cases = [
        (good(), Reason::Ready),
        (sized(65.0, 1.5), Reason::Ready),
        (sized(120.0, 1.5), Reason::Ready),
        // Two deviations may reach 62 mm and 123 mm, and no further.
        (sized(70.0, 4.0), Reason::Ready),
        (sized(69.9, 4.0), Reason::Uncertain),
        (sized(115.0, 4.0), Reason::Ready),
        (sized(115.1, 4.0), Reason::Uncertain),
        (sized(64.9, 0.1), Reason::TooSmall),
        (sized(64.9, 2.0), Reason::TooSmall),
        (sized(120.1, 2.0), Reason::TooLarge),
        (sized(75.0, 7.0), Reason::Uncertain),
        (sized(55.0, 7.0), Reason::Uncertain),
        (sized(50.0, 7.0), Reason::TooSmall),
        (sized(75.0, f32::NAN), Reason::Uncertain),
        (Sighting { ripeness: Some(0.4), ..good() }, Reason::Unripe),
        (Sighting { ripeness: Some(0.6), ..good() }, Reason::Uncertain),
        (Sighting { ripeness: None, ..good() }, Reason::NoColour),
        (Sighting { apple: 0.2, ..good() }, Reason::NotApple),
        (Sighting { visible: 0.5, ..good() }, Reason::Occluded),
        (Sighting { size: Err(Unsized::NoDepth), ..good() }, Reason::NoDepth),
        (Sighting { size: Err(Unsized::Implausible), ..good() }, Reason::Implausible),
        (Sighting { ways: [Way::Blocked; MAX_ARMS], ..good() }, Reason::Blocked),
        (Sighting { ways: [Way::Unknown; MAX_ARMS], ..good() }, Reason::Blocked),
        (apple(0.0, 1.51), Reason::OutOfReach),
        (apple(1.2, 1.0), Reason::OutOfReach), // only for arms that this controller lacks
    ];
    for (sighting, reason) in cases {
        assert_eq!(Bench::with_arms(2).said_of(3, sighting.clone()).1, reason, "{sighting:?}");
    }
}

#[test]
fn a_fruit_is_confirmed_before_it_is_offered_and_a_still_is_decided_on_its_one_look() {
    let mut bench = Bench::with_arms(2);
    assert_eq!((bench.said_of(2, good()), bench.offered()), ((1, Reason::Unconfirmed), vec![]));
    assert_eq!((bench.said_of(1, good()), bench.offered()), ((1, Reason::Ready), vec![(0, 1)]));
    bench.view.still = true;
    assert_eq!(bench.said_of(1, good()), (2, Reason::Ready));
    assert_eq!(bench.harvest.offer(60_000).targets.len(), 1);
}

#[test]
fn sizes_are_averaged_a_poor_look_is_left_out_and_repeats_do_not_narrow_the_deviation() {
    let mut bench = Bench::with_arms(2);
    for _ in 0..20 {
        for look in [sized(74.0, 3.0), sized(76.0, 3.0), sized(50.0, 9.0)] {
            bench.watch(1, &[look]);
        }
    }
    let size = bench.watch(1, &[sized(75.0, 3.0)])[0].sighting.size.unwrap();
    assert!((size.diameter_mm - 75.0).abs() < 0.01 && size.diameter_sd_mm == 3.0, "{size:?}");
}

#[test]
fn a_fruit_at_a_limit_does_not_flicker() {
    use Reason::{Ready, TooLarge, TooSmall, Uncertain};
    for (limit_mm, sd_mm, below, above) in [
        (65.0, 1.0, TooSmall, Ready),
        (65.0, 4.0, TooSmall, Uncertain),
        (70.0, 4.0, Uncertain, Ready),
        (115.0, 4.0, Ready, Uncertain),
        (120.0, 4.0, Uncertain, TooLarge),
        (120.0, 1.0, Ready, TooLarge),
    ] {
        for (side, first, other) in [(-1.0, below, above), (1.0, above, below)] {
            let (mut bench, at) = (Bench::with_arms(2), |mm: f32| sized(limit_mm + mm, sd_mm));
            assert_eq!(bench.said_of(3, at(0.2 * side)).1, first, "{limit_mm}");
            for step in 0..60 {
                let wobble_mm = 0.4 * (step as f32 / 5.0).sin();
                assert_eq!(bench.said_of(1, at(wobble_mm)).1, first, "{limit_mm}");
            }
            assert_eq!(bench.said_of(20, at(-0.6 * side)).1, other, "{limit_mm}");
        }
    }
}

#[test]
fn touching_fruit_keep_their_ids_through_sway_and_wait_until_it_dies_down() {
    let mut bench = Bench::with_arms(2);
    let mut said = |x: f32| {
        let fruits = bench.watch(1, &[apple(x + 0.02, 1.07), apple(x, 1.0), apple(x + 0.076, 1.0)]);
        assert!(fruits.iter().map(|fruit| fruit.track).eq([1, 2, 3]));
        fruits[1].reason
    };
    let swaying: Vec<_> = (0..40).map(|step| said(0.02 * (step as f32 * 0.6).sin())).collect();
    assert!(swaying[8..].iter().all(|&reason| reason == Reason::Swaying), "{swaying:?}");
    assert_eq!((0..17).map(|_| said(0.0)).last(), Some(Reason::Ready));
}

#[test]
fn a_fruit_keeps_its_id_behind_an_arm_and_when_its_depth_fails() {
    let mut bench = Bench::facing(&[good()]);
    bench.watch(60, &[]);
    assert_eq!(bench.offered(), []);
    assert_eq!(
        bench.said_of(1, Sighting { size: Err(Unsized::NoDepth), ..good() }),
        (1, Reason::NoDepth)
    );
    assert_eq!(bench.said_of(3, good()), (1, Reason::Ready));
}

#[test]
fn two_boxes_on_one_fruit_make_one_target() {
    let mut bench = Bench::facing(&[good(), apple(0.002, 1.0)]);
    assert_eq!(bench.offered(), [(0, 1)]);
}

#[test]
fn each_of_up_to_four_arms_gets_two_front_fruit_in_its_own_frame() {
    let row: Vec<_> =
        (0..12).map(|i| apple(0.16 * (11 - i) as f32 - 0.5, 1.4 - 0.01 * i as f32)).collect();
    for count in 1..=4 {
        let mut bench = Bench::with_arms(count);
        bench.watch(3, &row);
        let targets = bench.offer().targets;
        assert_eq!(targets.len(), 2 * count);
        assert!(targets.is_sorted_by(|a, b| a.id > b.id), "front first, and none twice");
        for target in targets {
            let x = row[target.id as usize - 1].size.unwrap().centre_m.x;
            assert!(
                (target.size.centre_m.x - (x + 0.2 - 0.4 * f32::from(target.arm))).abs() < 1e-5
            );
        }
    }
}

#[test]
fn no_arm_is_sent_near_what_another_is_picking_or_may_yet_start() {
    let only = |arm: usize, sighting: Sighting| Sighting {
        ways: std::array::from_fn(|other| if other == arm { Way::Clear } else { Way::Blocked }),
        ..sighting
    };
    let pair = [only(0, good()), only(1, apple(0.1, 1.05))];
    let mut bench = Bench::facing(&pair);
    assert_eq!(bench.offered(), [(0, 1)]);
    // Retracted, but its offer has not run out.
    bench.watch(1, &[only(2, good()), pair[1].clone()]);
    assert_eq!(bench.offered(), []);
    bench.start(1);
    bench.watch(10, &pair);
    assert_eq!(bench.offered(), []);
    bench.finish(Outcome::Picked);
    bench.watch(1, &pair[1..]);
    assert_eq!(bench.offered(), [(1, 2)]);
}

#[test]
fn a_fruit_that_an_arm_took_in_an_earlier_epoch_is_not_offered() {
    let mut bench = Bench::with_arms(2);
    bench.start(0);
    bench.watch(5, &[good()]);
    assert_eq!(bench.offered(), []);
}

#[test]
fn an_offer_runs_out_half_a_second_after_the_fruit_was_measured() {
    let mut bench = Bench::facing(&[good()]);
    bench.watch(2, &[sized(75.0, 5.0)]);
    assert_eq!(bench.offer().targets[0].expiry, Tick(800));
    assert_eq!(bench.said_of(3, sized(75.0, 5.0)), (1, Reason::Uncertain));
    assert_eq!(bench.harvest.offer(1300).state, State::Blind);
}

#[test]
fn a_move_a_hold_or_silence_retracts_everything_and_a_new_stop_starts_afresh() {
    let mut bench = Bench::facing(&[good()]);
    bench.status.hold = true;
    bench.watch(1, &[good()]);
    assert_eq!((bench.offered(), bench.offer().reason), (vec![], wire::Reason::Hold));
    (bench.status.hold, bench.status.base_still) = (false, false);
    assert_eq!((bench.said_of(9, good()).1, bench.offered()), (Reason::Unconfirmed, vec![]));
    (bench.status.base_still, bench.status.stops) = (true, 1);
    assert_eq!(bench.said_of(2, good()), (3, Reason::Unconfirmed));
    assert_eq!(bench.said_of(1, good()), (3, Reason::Ready));
    bench.status.stops = 2; // no status told of the move itself
    assert_eq!(bench.said_of(1, good()), (4, Reason::Unconfirmed));
    bench.watch(3, &[good()]);
    bench.harvest.hear(None, bench.view.at_ms);
    assert_eq!(bench.offered(), []);
}

#[test]
fn a_failed_pick_is_retried_under_a_new_id_after_fresh_looks_and_only_so_often() {
    let mut bench = Bench::facing(&[good()]);
    for id in 1..=3 {
        assert_eq!(bench.offered(), [(0, id)]);
        bench.start(id);
        assert_eq!(bench.said_of(1, good()), (id, Reason::Picking));
        bench.watch(120, &[]);
        bench.finish(Outcome::NoGrip);
        bench.watch(2, &[good()]);
        assert_eq!(bench.offered(), []);
        bench.watch(1, &[good()]);
    }
    assert_eq!((bench.said_of(1, good()), bench.offered()), ((4, Reason::GaveUp), vec![]));
}

#[test]
fn a_picked_fruit_is_never_offered_again_and_the_one_behind_it_is() {
    let mut bench = Bench::facing(&[good()]);
    bench.start(1);
    assert_eq!(bench.said_of(30, apple(0.0, 1.08)), (2, Reason::Ready));
    bench.finish(Outcome::Picked);
    assert_eq!(bench.said_of(5, good()), (1, Reason::Picked));
    assert_eq!(bench.said_of(3, apple(0.0, 1.08)), (2, Reason::Ready));
}

#[test]
fn nothing_left_is_said_only_after_a_proper_look_and_never_when_blind() {
    let mut bench = Bench::facing(&[]);
    assert_eq!(bench.offer().state, State::Looking);
    bench.watch(10, &[]);
    assert_eq!(bench.offer().state, State::NothingLeft);
    bench.view.blind = Some(wire::Reason::NoDepth);
    bench.watch(100, &[]);
    assert_eq!(bench.offer().state, State::Blind);
    bench.view.blind = None;
    bench.watch(1, &[]);
    assert_eq!(bench.offer().state, State::Looking);
    bench.view.at_ms += 5000; // the camera stalls
    bench.watch(5, &[]);
    assert_eq!(bench.offer().state, State::Looking);
}

#[test]
fn an_undecided_fruit_holds_the_robot_for_five_seconds_and_is_then_reported() {
    let mut bench = Bench::facing(&[sized(75.0, 9.0)]);
    bench.watch(45, &[sized(75.0, 9.0)]);
    assert_eq!(bench.offer().state, State::Looking);
    bench.watch(5, &[sized(75.0, 9.0)]);
    let Offer { state, reason, waiting, .. } = bench.offer();
    assert_eq!((state, reason, waiting), (State::NothingLeft, wire::Reason::Undecided, 1));
}

#[test]
fn an_arm_that_met_an_obstacle_is_not_sent_that_way_again_even_after_the_link_was_lost() {
    let mut bench = Bench::facing(&[good()]);
    bench.start(1);
    bench.finish(Outcome::Obstructed);
    bench.watch(1, &[good()]);
    bench.harvest.hear(None, bench.view.at_ms);
    bench.watch(3, &[good()]);
    assert_eq!(bench.offered(), [(1, 2)]);
}

#[test]
fn a_target_that_no_arm_starts_goes_to_the_next_arm_and_is_then_given_up() {
    let mut bench = Bench::facing(&[good()]);
    let mut said: Vec<_> =
        (0..250).map(|_| (bench.watch(1, &[good()]), bench.offered()).1).collect();
    said.dedup();
    assert_eq!(said, [vec![(0, 1)], vec![], vec![(1, 1)], vec![]]);
    assert_eq!(
        (bench.said_of(1, good()).1, bench.offer().state),
        (Reason::GaveUp, State::NothingLeft)
    );
}

#[test]
fn a_way_that_can_no_longer_be_seen_is_retracted_at_once() {
    let mut bench = Bench::facing(&[good()]);
    bench.watch(9, &[good()]);
    bench.watch(1, &[Sighting { ways: [Way::Unknown; MAX_ARMS], ..good() }]);
    assert_eq!(bench.offered(), []);
}

#[test]
fn with_no_arm_in_common_the_controller_hears_of_a_fault_and_not_of_a_bare_tree() {
    let mut bench = Bench::with_arms(1);
    bench.harvest.arms.each[0] = None;
    bench.watch(30, &[good()]);
    assert_eq!(bench.offer().state, State::Fault);
}
