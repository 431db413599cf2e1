//! Pippin's side of the link and the emulated controller, over a line that does its worst.
//! `scripts/soak` runs it for longer.

use std::collections::{HashMap, HashSet, VecDeque};

use pippin::arm::{Heard, Session};
use pippin::camera::{Pixel, Rect, Vec3};
use pippin::config::Config;
use pippin::fruit::{Detection, Measurement, Sighting, Way};
use pippin::harvest::{Harvest, Policy, View};
use pippin::sim::{Controller, Rig};
use pippin_wire::*;
use rand::{RngExt, SeedableRng};
use rand_pcg::Pcg32;

use crate::bench::soak_size;

const STEP_MS: u64 = 50;
/// A stall, the silence that ends an epoch, a greeting, fresh looks and a move of the base fit
/// in this several times over.
const RESUME_MS: u64 = 30_000;

/// One direction. It keeps the order of its bytes, as a wire does.
#[derive(Default)]
struct Wire {
    bytes: VecDeque<u8>,
    stalled_until_ms: u64,
    messages: u64,
}

impl Wire {
    fn send(&mut self, message: &impl Message, now_ms: u64, rng: &mut Pcg32) {
        let mut frame = encode(message).to_vec();
        let at = rng.random_range(0..frame.len());
        match rng.random_range(0..1000) {
            0..40 => frame[at] ^= 1 << rng.random_range(0..8),
            40..80 => frame.clear(),
            80..100 => frame.truncate(at),
            100..140 => frame = frame.repeat(rng.random_range(2..5)),
            140..160 => drop(frame.splice(at..at, (0..at * 9).map(|_| rng.random::<u8>()))),
            160..163 => self.stalled_until_ms = now_ms + rng.random_range(100..2500),
            _ => {}
        }
        self.bytes.extend(frame);
        self.messages += 1;
    }

    fn receive<M: Message>(&mut self, decoder: &mut Decoder, now_ms: u64) -> Vec<M> {
        let arrived = if now_ms < self.stalled_until_ms { 0 } else { self.bytes.len() };
        self.bytes.drain(..arrived).filter_map(|byte| decoder.push(byte)?.ok()).collect()
    }
}

/// A row of fruit that no pick ever removes.
fn sightings() -> Vec<Sighting> {
    let sighting = |index: u8| {
        let centre_m = Vec3::new(0.2 * f32::from(index) - 0.5, 0.0, 1.0);
        Sighting {
            detection: Detection {
                bounds: Rect::around(1000.0 * centre_m.xy(), Pixel::repeat(75.0)),
                score: 1.0,
            },
            apple: 1.0,
            ripeness: Some(1.0),
            red_share: None,
            visible: 1.0,
            size: Ok(Measurement {
                diameter_mm: 75.0,
                diameter_sd_mm: 2.0,
                centre_m,
                contact_m: centre_m,
            }),
            ways: [Way::Clear; MAX_ARMS],
        }
    };
    (0..6).map(sighting).collect()
}

struct Pippin {
    /// Counts its restarts, since ids begin again at each.
    life: u64,
    session: Session,
    harvest: Harvest,
    decoder: Decoder,
}

impl Pippin {
    fn start(life: u64) -> Self {
        let harvest = Harvest::new(Policy::default(), Config::default().arm.arms(None).unwrap());
        Self { life, session: Session::default(), harvest, decoder: Decoder::default() }
    }

    fn step(&mut self, wire: &mut Wire, now_ms: u64) -> ToController {
        for message in wire.receive(&mut self.decoder, now_ms).into_iter().map(Some).chain([None]) {
            match self.session.hear(message, now_ms) {
                Some(Heard::Status(status)) => self.harvest.hear(Some(status), now_ms),
                Some(Heard::Lost) => self.harvest.hear(None, now_ms),
                None => {}
            }
        }
        let view = View { at_ms: now_ms, still: false, recorded: false, live: false, blind: None };
        self.harvest.see(view, sightings());
        self.session.say(&self.harvest.offer(now_ms))
    }
}

#[test]
fn no_pick_starts_twice_late_in_an_old_epoch_or_from_damaged_bytes_and_picking_resumes() {
    let (rng, messages) = (&mut Pcg32::seed_from_u64(4), soak_size("PIPPIN_MESSAGES", 100_000));
    let boot = || (Controller::new(Rig { pick_ms: 300, ..Rig::default() }), Decoder::default());
    let (mut pippin, (mut controller, mut decoder)) = (Pippin::start(0), boot());
    let (mut out, mut back) = (Wire::default(), Wire::default());
    // Every target that was sent, by epoch and id: in which life, and when on the true clock.
    let mut sent: HashMap<_, Vec<(Target, u64, u64)>> = HashMap::new();
    let mut started = HashSet::new();
    let [mut now_ms, mut booted_ms, mut boots, mut last_start_ms, mut longest_gap_ms] = [0; 5];

    while out.messages + back.messages < messages {
        now_ms += STEP_MS;
        match rng.random_range(0..2000) {
            0 => pippin = Pippin::start(pippin.life + 1),
            // Its clock wraps 2 s after each boot.
            1 => ((controller, decoder), booted_ms, boots) = (boot(), now_ms, boots + 1),
            _ => {}
        }
        if now_ms.is_multiple_of(2 * STEP_MS) {
            let message = pippin.step(&mut back, now_ms);
            if let ToController::Rehearsal(outlook, targets) = &message {
                for &target in targets {
                    sent.entry((outlook.epoch.0, target.id.0)).or_default().push((
                        target,
                        pippin.life,
                        now_ms,
                    ));
                }
            }
            out.send(&message, now_ms, rng);
        }

        let uptime_ms = now_ms - booted_ms;
        for message in out.receive(&mut decoder, now_ms) {
            controller
                .hear(message, uptime_ms)
                .iter()
                .for_each(|welcome| back.send(welcome, now_ms, rng));
        }
        let (starts, message) = (controller.advance(uptime_ms), controller.status(uptime_ms));
        let FromController::Status(status) = &message else { unreachable!() };
        for target in starts {
            let versions =
                sent.get(&(status.epoch.unwrap().0, target.id.0)).expect("sent in this epoch");
            let &(_, life, sent_ms) =
                versions.iter().rfind(|version| version.0 == target).expect("sent as it is");
            assert!(
                status.tick.is_before(target.expiry) && now_ms < sent_ms + 500,
                "late at {now_ms}"
            );
            assert!(started.insert((life, target.id.0)), "twice at {now_ms}");
            last_start_ms = now_ms;
        }
        back.send(&message, now_ms, rng);
        longest_gap_ms = longest_gap_ms.max(now_ms - last_start_ms);
        assert!(longest_gap_ms < RESUME_MS, "picking has stopped at {now_ms}");
    }
    println!(
        "link: {messages} messages, {} picks, {} restarts of Pippin and {boots} of the controller, \
         at most {longest_gap_ms} ms between picks",
        started.len(),
        pippin.life,
    );
    assert!(pippin.life > 10 && boots > 10 && started.len() as u64 > messages / 100);
}
