//! Pippin and a controller as two processes on a pseudo-terminal.

use std::io::{BufRead, BufReader};
use std::process::Stdio;

use pippin::arm::Port;
use pippin_wire::{Gate, Reason, State, ToController};

use crate::bench::*;

#[test]
fn the_emulator_picks_each_ready_fruit_once_where_it_hangs_in_one_run_after_another() {
    let bench = Bench::with_frames(&["a", "b"]);
    let mut emulator = bench
        .command("arm-sim --jsonl picks.jsonl --pick-ms 20")
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    let banner = BufReader::new(emulator.stderr.as_mut().unwrap()).lines().next().unwrap().unwrap();
    let arguments = format!("run frames --jsonl - --arm {}", banner.rsplit(' ').next().unwrap());
    let runs = [(); 2].map(|()| bench.run(&arguments));
    emulator.kill().unwrap();
    emulator.wait().unwrap();

    let mut picks = json_lines(bench.read("picks.jsonl"));
    for run in runs {
        let frames = json_lines(run.succeeded().stdout);
        let ready = to_pick(&frames);
        let started: Vec<_> = picks.drain(..ready.len()).collect();
        assert!(ready.len() > 6);
        for fruit in ready {
            let pick = started.iter().find(|pick| pick["target"] == fruit["track"]).unwrap();
            assert_eq!(
                (&pick["event"], &pick["diameter_mm"]),
                (&"pick".into(), &fruit["diameter_mm"])
            );
            for axis in 0..3 {
                let (mm, metres) = (&pick["centre_mm"][axis], &fruit["position_m"][axis]);
                assert!((mm.as_f64().unwrap() - 1000.0 * metres.as_f64().unwrap()).abs() < 1.1);
            }
        }
    }
    assert!(picks.is_empty());
}

#[test]
fn a_controller_with_real_arms_is_offered_nothing_from_a_recording_or_a_simulation() {
    let bench = Bench::with_frames(&["a", "b"]);
    for source in ["frames", "sim --frames 2"] {
        let command = bench.command(&format!("run {source} --jsonl out.jsonl"));
        let (run, heard) = as_controller(Gate::live(1), command);
        assert!(run.succeeded().stderr.contains("not live") && !heard.is_empty());
        for message in heard {
            let ToController::Outlook(outlook) = message else { panic!("sent {message:?}") };
            assert_eq!((outlook.state, outlook.reason), (State::Blind, Reason::NotLive));
        }
        assert!(!to_pick(&json_lines(bench.read("out.jsonl"))).is_empty());
    }
}

#[test]
fn a_silent_controller_is_reported_and_every_frame_is_still_processed() {
    let bench = Bench::with_frames(&["a", "b"]);
    let (_far_end, device) = Port::pair().unwrap();
    let run = bench.run(&format!("run frames --jsonl - --arm {}", device.name())).succeeded();
    assert!(run.stderr.contains("no controller answers") && run.stderr.contains(" 0 picked"));
    assert_eq!(json_lines(run.stdout).len(), 2);
}
