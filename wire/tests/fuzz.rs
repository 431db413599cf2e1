//! Feeds both ends' decoders, and the gate, mutated messages. Most have a checksum that is right,
//! so that they reach the parser. `FUZZ_FRAMES` and `FUZZ_SEED` make the run longer or different.

use std::collections::VecDeque;

use crc::{CRC_32_ISCSI, Crc};
use pippin_wire::*;

const FRAMES_A_LIFE: u64 = 1000;

#[test]
fn mutated_frames_never_break_a_decoder_or_a_rule() {
    let setting = |name, usual| std::env::var(name).map_or(usual, |text| text.parse().unwrap());
    let frames = setting("FUZZ_FRAMES", 50_000);
    let (mut dice, mut tally) = (Dice(setting("FUZZ_SEED", 1)), Tally::default());
    for _ in 0..frames / FRAMES_A_LIFE {
        let mut robot = Robot::boot(&mut dice);
        for _ in 0..FRAMES_A_LIFE {
            let offer = robot.pippins_next(&mut dice);
            for message in deliver(offer, &mut dice, &mut tally) {
                robot.hear(message);
            }
            tally.starts += u64::from(robot.work(&mut dice));
            let status = FromController::Status(robot.gate.status(robot.now).clone());
            deliver::<FromController>(body_of(&status), &mut dice, &mut tally);
        }
    }
    println!("Rust: {frames} frames each way, {tally:?}");
    // A run that never got far enough would prove nothing.
    assert!(tally.errors.iter().all(|&count| count > 0) && tally.starts > frames / 200);
}

#[derive(Debug, Default)]
struct Tally {
    decoded: u64,
    errors: [u64; 4],
    starts: u64,
}

/// The high half of Knuth's 64-bit linear congruential generator.
struct Dice(u64);

impl Dice {
    fn below(&mut self, limit: u32) -> u32 {
        self.0 = self.0.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
        (self.0 >> 32) as u32 % limit
    }

    fn byte(&mut self, limit: u32) -> u8 {
        self.below(limit) as u8
    }

    fn one_in(&mut self, times: u32) -> bool {
        self.below(times) == 0
    }

    /// Mostly below `usual`, and now and then below `rare`.
    fn mostly_below(&mut self, usual: u32, rare: u32) -> u32 {
        let limit = if self.one_in(8) { rare } else { usual };
        self.below(limit)
    }

    fn mutate(&mut self, bytes: &mut Vec<u8>) {
        // The fields that steer the parser come first.
        let at = self.mostly_below(16, 256) as usize % (bytes.len() + 1);
        match (self.below(5), bytes.get_mut(at)) {
            (0, Some(byte)) => *byte ^= 1 << self.below(8),
            (1, Some(byte)) => *byte = self.mostly_below(10, 256) as u8,
            // The same number, as a varint of two bytes.
            (2, Some(byte)) => {
                *byte |= 0x80;
                bytes.insert(at + 1, 0);
            }
            (3, _) => bytes.truncate(at),
            _ => bytes.insert(at, self.byte(256)),
        }
    }
}

fn body_of(message: &impl Message) -> Vec<u8> {
    postcard::to_slice(message, &mut [0; MAX_FRAME]).unwrap().to_vec()
}

/// Sends a message over a bad line, and returns what arrives.
fn deliver<M: Message>(mut body: Vec<u8>, dice: &mut Dice, tally: &mut Tally) -> Vec<M> {
    const CRC_32C: Crc<u32> = Crc::<u32>::new(&CRC_32_ISCSI);
    while dice.one_in(3) {
        dice.mutate(&mut body);
    }
    let plain = [&body[..], &CRC_32C.checksum(&body).to_le_bytes()].concat();
    let mut line = vec![0; cobs::max_encoding_length(plain.len())];
    let length = cobs::encode(&plain, &mut line);
    line.truncate(length);
    if dice.one_in(8) {
        dice.mutate(&mut line);
        line = line.repeat(1 + dice.below(3) as usize);
    }
    let (mut decoder, mut messages) = (Decoder::default(), Vec::new());
    for result in line.into_iter().chain([0]).filter_map(|byte| decoder.push(byte)) {
        match result {
            Ok(message) => {
                assert_eq!(body_of(&message), body, "a message has one spelling");
                tally.decoded += 1;
                messages.push(message);
            }
            Err(error) => tally.errors[error as usize - 1] += 1,
        }
    }
    messages
}

/// A gate and, kept apart from it, what it has been told since boot.
struct Robot {
    gate: Gate,
    rehearsal: bool,
    now: Tick,
    epoch: Option<Epoch>,
    offer: Option<(Outlook, Targets)>,
    busy: [bool; 6],
    started: VecDeque<(Epoch, TargetId)>,
    pippins_epoch: u32,
    next_id: u32,
}

impl Robot {
    fn boot(dice: &mut Dice) -> Self {
        let (rehearsal, arms) = (dice.one_in(2), dice.byte(6));
        Self {
            gate: if rehearsal { Gate::rehearsal(arms) } else { Gate::live(arms) },
            rehearsal,
            // The clock wraps within most lives.
            now: Tick(dice.below(100_000).wrapping_neg()),
            epoch: None,
            offer: None,
            busy: [false; 6],
            started: VecDeque::new(),
            pippins_epoch: 0,
            next_id: 0,
        }
    }

    fn pippins_next(&mut self, dice: &mut Dice) -> Vec<u8> {
        if dice.one_in(20) {
            self.pippins_epoch += u32::from(dice.one_in(4));
            return [&[0, VERSION][..], &self.pippins_epoch.to_le_bytes()].concat();
        }
        let mut body = vec![1 + dice.byte(3)];
        body.extend(self.pippins_epoch.to_le_bytes());
        body.extend(self.now.0.wrapping_sub(dice.mostly_below(50, 1100)).to_le_bytes());
        body.extend([6, 9, 256, 256].map(|limit| dice.byte(limit)));
        if body[0] > 1 {
            // Nine is one too many, and still fits a frame.
            let count = dice.byte(10);
            body.push(count);
            for _ in 0..count {
                body.extend((self.next_id + dice.below(4)).to_le_bytes());
                body.push(dice.byte(5));
                body.extend([256; 17].map(|limit| dice.byte(limit)));
                body.extend(self.now.plus(dice.below(600)).0.wrapping_sub(100).to_le_bytes());
            }
            self.next_id += dice.below(2);
        }
        body
    }

    fn hear(&mut self, message: ToController) {
        self.gate.hear(message.clone(), self.now);
        let (outlook, targets, wanted) = match message {
            ToController::Greeting { version, epoch } => {
                self.epoch = (version == VERSION).then_some(epoch);
                return;
            }
            ToController::Outlook(outlook) => (outlook, Targets::new(), false),
            ToController::Live(outlook, targets) => (outlook, targets, !self.rehearsal),
            ToController::Rehearsal(outlook, targets) => (outlook, targets, self.rehearsal),
        };
        if Some(outlook.epoch) == self.epoch {
            self.offer = wanted.then_some((outlook, targets));
        }
    }

    /// Returns whether a pick started.
    fn work(&mut self, dice: &mut Dice) -> bool {
        self.now = self.now.plus(dice.mostly_below(100, 1200));
        let (still, hold) = (!dice.one_in(40), dice.one_in(40));
        self.gate.set_base_still(still, self.now);
        self.gate.set_hold(hold, self.now);
        let (done, arm) = (dice.byte(6), dice.byte(6));
        self.gate.finish(done, Outcome::Picked);
        self.busy[usize::from(done)] = false;

        let Some(target) = self.gate.start(arm, self.now) else { return false };
        let (outlook, targets) = self.offer.as_ref().expect("an offer of the kind that is wanted");
        assert!(Some(outlook.epoch) == self.epoch && targets.contains(&target));
        assert!(self.now.0.wrapping_sub(outlook.heard.0) <= 1000);
        assert!((1..1 << 31).contains(&target.expiry.0.wrapping_sub(self.now.0)));
        assert!(still && !hold && target.arm == arm && !self.busy[usize::from(arm)]);
        assert!(target.id.0 != 0 && !self.started.contains(&(outlook.epoch, target.id)));
        self.busy[usize::from(arm)] = true;
        self.started.push_front((outlook.epoch, target.id));
        self.started.truncate(32);
        true
    }
}
