//! Plays `vectors.txt`, which explains its own form, to the Rust library.

use pippin_wire::*;

const OUTCOMES: [Outcome; 6] = {
    use Outcome::*;
    [Picked, NoGrip, Dropped, Unreachable, Obstructed, Aborted]
};

#[test]
fn the_library_gives_every_answer() {
    play(include_str!("../vectors.txt"));
}

#[test]
#[ignore = "scripts/test-controllers makes the traffic, and names its file in WIRE_TRAFFIC"]
fn the_library_agrees_with_the_python_client_on_random_traffic() {
    play(&std::fs::read_to_string(std::env::var("WIRE_TRAFFIC").unwrap()).unwrap());
}

fn play(script: &str) {
    let (mut player, mut checked) = (Player::new(Gate::live(0)), 0);
    for (row, line) in (1..).zip(script.lines()) {
        for step in line.split('#').next().unwrap().split_terminator(';') {
            let (command, expected) = step.split_once(" -> ").unzip();
            let answer = player.obey(command.unwrap_or(step));
            if let Some(expected) = expected {
                assert_eq!(answer.as_deref().unwrap_or("none"), expected, "line {row}: {step}");
                checked += 1;
            }
        }
    }
    assert!(checked > 0);
}

struct Player {
    decoder: Decoder,
    gate: Gate,
    now: Tick,
    said: Option<FromController>,
}

impl Player {
    fn new(gate: Gate) -> Self {
        Self { decoder: Decoder::default(), gate, now: Tick(0), said: None }
    }

    fn obey(&mut self, command: &str) -> Option<String> {
        let Self { gate, now, .. } = self;
        match command.split_whitespace().collect::<Vec<_>>()[..] {
            ["boot", "live", arms] => *self = Self::new(Gate::live(number(arms))),
            ["boot", "rehearsal", arms] => *self = Self::new(Gate::rehearsal(number(arms))),
            ["at", tick] => *now = Tick(number(tick)),
            ["hear", kind, epoch, heard, ref targets @ ..] => {
                assert_eq!(gate.hear(offer(kind, epoch, heard, targets), *now), None);
            }
            ["base", still] => gate.set_base_still(still == "1", *now),
            ["hold", hold] => gate.set_hold(hold == "1", *now),
            ["tool", arm, x, y, z] => {
                gate.set_tool(number(arm), Point { x: number(x), y: number(y), z: number(z) });
            }
            ["finish", arm, outcome] => {
                gate.finish(number(arm), OUTCOMES[number::<usize>(outcome)])
            }
            ["start", arm] => return Some(gate.start(number(arm), *now)?.id.0.to_string()),
            ["outlook"] => return Some(gate.outlook(*now)?.heard.0.to_string()),
            ["receive", hex] => return self.receive(hex),
            ["greet", version, epoch] => return self.greet(number(version), Epoch(number(epoch))),
            ["status"] => return Some(self.status()),
            ["frame"] => return self.frame(),
            _ => panic!("unknown command: {command}"),
        }
        None
    }

    fn receive(&mut self, hex: &str) -> Option<String> {
        let mut answers = Vec::new();
        for at in (0..hex.len()).step_by(2) {
            match self.decoder.push(u8::from_str_radix(&hex[at..at + 2], 16).unwrap()) {
                Some(Ok(message)) => {
                    answers.push(describe(&message));
                    assert_is_the_end_of(&hex[..at + 2], &message);
                    self.hear(message);
                }
                Some(Err(error)) => {
                    let names = ["too-long", "cobs", "checksum", "unknown"];
                    answers.push(names[error as usize - 1].to_owned());
                }
                None => {}
            }
        }
        (!answers.is_empty()).then(|| answers.join(", "))
    }

    fn hear(&mut self, message: ToController) -> Option<Welcome> {
        let welcome = self.gate.hear(message, self.now)?;
        self.said = Some(FromController::Welcome(welcome));
        Some(welcome)
    }

    fn greet(&mut self, version: u8, epoch: Epoch) -> Option<String> {
        let Welcome { version, epoch, arms, wants_rehearsal } =
            self.hear(ToController::Greeting { version, epoch })?;
        Some(format!("welcome {version} {} {arms} {}", epoch.0, u8::from(wants_rehearsal)))
    }

    fn status(&mut self) -> String {
        let status = self.gate.status(self.now);
        self.said = Some(FromController::Status(status.clone()));
        let shown = |value: Option<u32>| value.map_or("-".to_owned(), |value| value.to_string());
        let (still, hold) = (u8::from(status.base_still), u8::from(status.hold));
        let epoch = shown(status.epoch.map(|epoch| epoch.0));
        let mut text = format!("{epoch} {} {still} {} {hold}", status.tick.0, status.stops);
        for arm in &status.arms {
            let picking = shown(arm.picking.map(|(id, _)| id.0));
            let (id, outcome) = arm.last.map(|(id, outcome)| (id.0, outcome as u32)).unzip();
            text += &format!(" | {picking} {} {}", shown(id), shown(outcome));
        }
        text
    }

    /// Pippin's end is in this crate too, so it must also read what the controller writes.
    fn frame(&self) -> Option<String> {
        let said = self.said.clone()?;
        let (frame, mut decoder) = (encode(&said), Decoder::default());
        assert_eq!(frame.iter().find_map(|&byte| decoder.push(byte)), Some(Ok(said)));
        Some(to_hex(&frame))
    }
}

/// Pippin's end must write the very bytes that were read, of which `hex` may hold more or fewer.
fn assert_is_the_end_of(hex: &str, message: &ToController) {
    let written = to_hex(&encode(message));
    assert!(hex.ends_with(&written) || written.ends_with(hex), "{message:?} encodes as {written}");
}

fn to_hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}

fn number<T: std::str::FromStr>(word: &str) -> T {
    word.parse().unwrap_or_else(|_| panic!("not a fitting number: {word}"))
}

fn offer(kind: &str, epoch: &str, heard: &str, targets: &[&str]) -> ToController {
    let (epoch, heard) = (Epoch(number(epoch)), Tick(number(heard)));
    let (state, reason) = (State::Offering, Reason::None);
    let outlook = Outlook { epoch, heard, state, reason, pickable: 0, waiting: 0 };
    let targets = targets.chunks(3).map(|words| Target {
        id: TargetId(number(words[0])),
        arm: number(words[1]),
        centre: Point { x: -20, y: 140, z: 1500 },
        contact: Point::default(),
        diameter_tenth_mm: 0,
        diameter_sd_tenth_mm: 0,
        ripeness_percent: 0,
        expiry: Tick(number(words[2])),
    });
    match kind {
        "live" => ToController::Live(outlook, targets.collect()),
        "rehearsal" => ToController::Rehearsal(outlook, targets.collect()),
        _ => ToController::Outlook(outlook),
    }
}

fn describe(message: &ToController) -> String {
    let (kind, outlook, targets) = match message {
        ToController::Greeting { version, epoch } => {
            return format!("greeting {version} {}", epoch.0);
        }
        ToController::Outlook(outlook) => ("outlook", outlook, &[][..]),
        ToController::Live(outlook, targets) => ("live", outlook, &targets[..]),
        ToController::Rehearsal(outlook, targets) => ("rehearsal", outlook, &targets[..]),
    };
    let &Outlook { epoch: Epoch(epoch), heard: Tick(heard), pickable, waiting, .. } = outlook;
    let (state, reason) = (outlook.state as u8, outlook.reason as u8);
    let mut text = format!("{kind} {epoch} {heard} {state} {reason} {pickable} {waiting}");
    for target in targets {
        text += &format!(" | {} {}", target.id.0, target.arm);
        for Point { x, y, z } in [target.centre, target.contact] {
            text += &format!(" {x} {y} {z}");
        }
        text += &format!(" {} {}", target.diameter_tenth_mm, target.diameter_sd_tenth_mm);
        text += &format!(" {} {}", target.ripeness_percent, target.expiry.0);
    }
    text
}
