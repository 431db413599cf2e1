//! The bytes on the line, and what a controller may start.

use pippin_wire::*;
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

const EPOCH: Epoch = Epoch(0x1122_3344);
const GREETING: ToController = ToController::Greeting { version: 1, epoch: EPOCH };
const OUTLOOK: Outlook =
    Outlook { epoch: EPOCH, state: State::Offering, reason: Reason::None, pickable: 1, waiting: 0 };
const TARGET: Target = Target {
    id: TargetId(7),
    arm: 1,
    centre: Point { x: -20, y: 140, z: 1500 },
    contact: Point { x: -19, y: 137, z: 1465 },
    diameter_tenth_mm: 712,
    diameter_sd_tenth_mm: 19,
    ripeness_percent: 88,
    expiry: Tick(1500),
};
const NEXT: Target = Target { id: TargetId(8), ..TARGET };

fn live<const N: usize>(targets: [Target; N]) -> ToController {
    ToController::Live(OUTLOOK, targets.into())
}

fn rehearsal() -> ToController {
    ToController::Rehearsal(OUTLOOK, [TARGET].into())
}

fn decode<M: Message>(bytes: &[u8]) -> Vec<Result<M, DecodeError>> {
    let mut decoder = Decoder::default();
    bytes.iter().filter_map(|&byte| decoder.push(byte)).collect()
}

#[track_caller]
fn assert_bytes<M: Message + PartialEq + std::fmt::Debug>(message: M, hex: &str) {
    let bytes: Vec<u8> =
        hex.split_whitespace().map(|byte| u8::from_str_radix(byte, 16).unwrap()).collect();
    assert_eq!(encode(&message)[..], bytes);
    assert_eq!(decode(&bytes), [Ok(message)]);
}

fn hearing(mut gate: Gate, messages: impl IntoIterator<Item = ToController>) -> Gate {
    for message in messages {
        gate.hear(message);
    }
    gate
}

/// These bytes were worked out from the documented layout, without this crate.
#[test]
fn each_message_has_the_documented_bytes() {
    assert_bytes(GREETING, "01 0a 01 44 33 22 11 5f ac 8c 7e 00");
    let welcome = Welcome { version: 1, epoch: EPOCH, arms: 2, wants_rehearsal: true };
    assert_bytes(FromController::Welcome(welcome), "01 0c 01 44 33 22 11 02 01 bd fd ec ec 00");
    assert_bytes(
        rehearsal(),
        "07 03 44 33 22 11 02 02 01 03 01 07 01 01 05 01 ec ff 8c 06 dc 05 ed ff 89 06 b9 05 c8 02 \
         13 04 58 dc 05 01 05 59 57 1c dc 00",
    );
    let arm = ArmStatus {
        picking: Some((TARGET.id, TARGET.centre)),
        tool: Point { x: 1, y: 2, z: 3 },
        last: Some((TargetId(6), Outcome::Picked)),
    };
    let status = Status {
        epoch: Some(EPOCH),
        tick: Tick(1000),
        base_still: true,
        stops: 3,
        hold: false,
        arms: [arm].into(),
    };
    assert_bytes(
        FromController::Status(status),
        "09 01 01 44 33 22 11 e8 03 01 03 01 03 04 01 01 07 01 01 04 ec ff 8c 04 dc 05 01 02 02 02 \
         03 03 01 06 01 01 01 05 96 df b0 81 00",
    );
}

#[test]
fn the_largest_offer_fits_a_frame() {
    let largest = live([TARGET; MAX_ARMS * TARGETS_PER_ARM]);
    assert_eq!(decode(&encode(&largest)), [Ok(largest)]);
}

#[test]
fn no_flipped_bit_yields_a_message() {
    let frame = encode(&rehearsal());
    for bit in 0..8 * frame.len() {
        let mut damaged = frame.clone();
        damaged[bit / 8] ^= 1 << (bit % 8);
        assert!(decode::<ToController>(&damaged).iter().all(Result::is_err), "bit {bit}");
    }
}

#[test]
fn each_failure_has_its_own_error() {
    let error =
        |bytes: &[u8]| decode::<FromController>(&[bytes, &[0]].concat()).remove(0).unwrap_err();
    assert_eq!(error(&[1; 1000]), DecodeError::TooLong);
    assert_eq!(error(&[9, 1]), DecodeError::Cobs);
    assert_eq!(error(&[6, 1, 2, 3, 4, 5]), DecodeError::Checksum);
    assert_eq!(error(&encode(&rehearsal())), DecodeError::Unknown);
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn after_any_noise_the_second_frame_gets_through(noise in vec(any::<u8>(), 0..2000)) {
        let frame = encode(&rehearsal());
        prop_assert_eq!(decode(&[&noise[..], &frame, &frame].concat()).pop(), Some(Ok(rehearsal())));
    }
}

#[test]
fn real_arms_never_start_a_rehearsal_and_an_emulator_never_a_live_target() {
    let start = |gate, message| hearing(gate, [GREETING, message]).start(1, Tick(0));
    assert_eq!(start(Gate::live(2), rehearsal()), None);
    assert_eq!(start(Gate::live(2), live([TARGET])), Some(TARGET));
    assert_eq!(start(Gate::rehearsal(2), rehearsal()), Some(TARGET));
    assert_eq!(start(Gate::rehearsal(2), live([TARGET])), None);
}

#[test]
fn nothing_starts_without_a_greeting_of_this_epoch_and_version_or_once_retracted() {
    let greeting = |version, epoch| ToController::Greeting { version, epoch };
    for messages in [
        vec![live([TARGET])],
        vec![greeting(1, Epoch(5)), live([TARGET])],
        vec![greeting(2, EPOCH), live([TARGET])],
        vec![GREETING, live([TARGET]), greeting(1, Epoch(5))],
        vec![GREETING, live([TARGET]), ToController::Outlook(OUTLOOK)],
    ] {
        assert_eq!(hearing(Gate::live(2), messages).start(1, Tick(0)), None);
    }
}

#[test]
fn a_target_starts_only_on_its_arm_and_before_its_expiry_across_the_clocks_wrap() {
    let mut gate = hearing(Gate::live(2), [GREETING, live([TARGET])]);
    assert_eq!(gate.start(0, Tick(0)), None);
    assert_eq!(gate.start(1, Tick(1500)), None);
    assert_eq!(gate.start(1, Tick(u32::MAX)), Some(TARGET));
}

#[test]
fn a_target_starts_once_and_the_next_waits_until_pippin_has_heard() {
    let mut gate = hearing(Gate::live(2), [GREETING, live([TARGET, NEXT])]);
    assert_eq!([(); 2].map(|()| gate.start(1, Tick(0))), [Some(TARGET), None]);
    gate.hear(live([NEXT]));
    assert_eq!(gate.start(1, Tick(0)), Some(NEXT));
    assert_eq!(hearing(gate, [GREETING, live([TARGET])]).start(1, Tick(0)), None);
}
