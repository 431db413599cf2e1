//! What the vectors cannot say: how much of the line is used, and how frames fare under noise.

use pippin_wire::*;
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

const EPOCH: Epoch = Epoch(0x1122_3344);
const TARGET: Target = Target {
    id: TargetId(7),
    arm: 1,
    centre: Point { x: -20, y: 140, z: 1500 },
    contact: Point { x: -19, y: 137, z: 1465 },
    diameter_tenth_mm: 712,
    diameter_sd_tenth_mm: 19,
    ripeness_percent: 88,
    expiry: Tick(1400),
};

fn full_offer(arms: usize) -> ToController {
    let (state, reason) = (State::Offering, Reason::None);
    let outlook =
        Outlook { epoch: EPOCH, heard: Tick(1000), state, reason, pickable: 9, waiting: 0 };
    ToController::Live(outlook, std::iter::repeat_n(TARGET, arms * TARGETS_PER_ARM).collect())
}

fn full_status(arms: usize) -> FromController {
    let arm = ArmStatus {
        picking: Some((TARGET.id, TARGET.centre)),
        tool: TARGET.contact,
        last: Some((TargetId(6), Outcome::Picked)),
    };
    let arms = std::iter::repeat_n(arm, arms).collect();
    let (epoch, tick) = (Some(EPOCH), Tick(1000));
    FromController::Status(Status { epoch, tick, base_still: true, stops: 3, hold: false, arms })
}

fn decode<M: Message>(bytes: &[u8]) -> Vec<Result<M, DecodeError>> {
    let mut decoder = Decoder::default();
    bytes.iter().filter_map(|&byte| decoder.push(byte)).collect()
}

/// The lengths are those in docs/protocol.md. With 8N1 a byte takes ten bits.
#[test]
fn offers_at_10_hz_and_statuses_at_20_hz_each_take_under_a_fifth_of_115_200_baud() {
    for (arms, offer_bytes, status_bytes) in [(2, 124, 66), (MAX_ARMS, 228, 112)] {
        let (offer, status) = (encode(&full_offer(arms)).len(), encode(&full_status(arms)).len());
        assert_eq!((offer, status), (offer_bytes, status_bytes));
        assert!(10 * (10 * offer).max(20 * status) < 115_200 / 5);
    }
}

#[test]
fn no_flipped_bit_yields_a_message() {
    fn flip_each_bit<M: Message>(message: M) {
        let frame = encode(&message);
        for bit in 0..8 * frame.len() {
            let mut damaged = [&frame[..], &[0]].concat();
            damaged[bit / 8] ^= 1 << (bit % 8);
            assert!(decode::<M>(&damaged).iter().all(Result::is_err), "bit {bit}");
        }
    }
    flip_each_bit(full_offer(MAX_ARMS));
    flip_each_bit(full_status(MAX_ARMS));
}

#[test]
fn pippin_takes_no_echo_of_its_own_messages_for_the_controllers() {
    for echo in [ToController::Greeting { version: VERSION, epoch: EPOCH }, full_offer(1)] {
        assert_eq!(decode::<FromController>(&encode(&echo)), [Err(DecodeError::Unknown)]);
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn after_any_noise_the_second_frame_gets_through(noise in vec(any::<u8>(), 0..2000)) {
        let frame = encode(&full_offer(2));
        prop_assert_eq!(decode(&[&noise[..], &frame, &frame].concat()).pop(), Some(Ok(full_offer(2))));
    }
}
