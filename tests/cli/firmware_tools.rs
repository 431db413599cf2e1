//! `pippin arm-check` and `pippin monitor`.

use std::process::Stdio;
use std::time::{Duration, Instant};

use pippin::arm::Port;
use pippin_wire::*;

use crate::bench::*;
use crate::link::Emulator;

#[test]
fn the_emulator_passes_every_check() {
    let bench = Bench::empty();
    let emulator = Emulator::start(&bench, "--pick-ms 200");
    let report = bench.run(&format!("arm-check --port {}", emulator.port)).succeeded().stdout;
    assert!(report.lines().all(|line| line.starts_with("ok")) && report.contains("arm 1 reports"));
    assert_eq!(json_lines(bench.read("picks.jsonl")).len(), 2);
}

/// Checks one-armed firmware whose only fault is what `tamper` does to each offer before its gate.
fn check(mut gate: Gate, tamper: impl Fn(&mut Outlook, &mut Target, &Status)) -> Run {
    let (bench, (mut port, device), booted) =
        (Bench::empty(), Port::pair().unwrap(), Instant::now());
    let mut command = bench.command(&format!("arm-check --port {}", device.name()));
    let mut child = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    while child.try_wait().unwrap().is_none() {
        let mut message = port.receive(Instant::now() + Duration::from_millis(40)).unwrap();
        let now = Tick(booted.elapsed().as_millis() as u32);
        gate.set_base_still(true, now);
        match &mut message {
            Some(ToController::Live(..)) => panic!("a live target was sent"),
            Some(ToController::Rehearsal(outlook, targets)) => {
                tamper(outlook, &mut targets[0], gate.status(now))
            }
            _ => {}
        }
        if let Some(welcome) = message.and_then(|message| gate.hear(message, now)) {
            port.send(&FromController::Welcome(welcome)).unwrap();
        }
        gate.finish(0, Outcome::Picked);
        gate.start(0, now);
        port.send(&FromController::Status(gate.status(now).clone())).unwrap();
    }
    Run::from_output(child.wait_with_output().unwrap())
}

#[test]
fn firmware_that_ignores_expiry_and_epoch_fails_those_two_checks() {
    let Run { code, stdout, .. } = check(Gate::rehearsal(1), |outlook, target, status| {
        (outlook.epoch, target.expiry) = (status.epoch.unwrap(), status.tick.plus(400));
    });
    let failed: Vec<_> =
        stdout.lines().filter_map(|line| line.strip_prefix("FAIL  it does not start ")).collect();
    assert_eq!((code, failed), (Some(1), vec!["an expired target", "a target of another epoch"]));
}

#[test]
fn firmware_with_real_arms_is_sent_no_target_at_all() {
    let Run { code, stderr, .. } = check(Gate::live(1), |_, _, _| panic!("a target was sent"));
    assert!(code == Some(1) && stderr.contains("does not ask for rehearsal"), "{stderr}");
}

#[test]
fn a_capture_reads_as_what_each_side_said_without_the_repeats() {
    let (bench, mut gate) = (Bench::empty(), Gate::live(1));
    let greeting = ToController::Greeting { version: 1, epoch: Epoch(0xabcd) };
    let welcome = FromController::Welcome(gate.hear(greeting.clone(), Tick(0)).unwrap());
    let [early, late] =
        [1, 99].map(|ms| encode(&FromController::Status(gate.status(Tick(ms)).clone())));
    bench.write(
        "capture",
        [&b"boot\0"[..], &encode(&greeting), &encode(&welcome), &early, &late].concat(),
    );
    assert_eq!(
        bench.run("monitor capture").succeeded().stdout,
        "damaged     the frame is not valid COBS\n\
         pippin      greeting: version 1, epoch 0000abcd\n\
         controller  welcome: version 1, epoch 0000abcd, 1 arm(s), wants LIVE targets\n\
         controller  epoch 0000abcd, moving after stop 0; arm 0 idle\n"
    );
    assert_eq!(bench.run("monitor capture --all").stdout.lines().count(), 5);
}
