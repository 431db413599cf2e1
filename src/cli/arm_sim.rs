//! `pippin arm-sim`: the emulated controller as a program of its own, in real time.

use std::path::PathBuf;
use std::time::{Duration, Instant};

use pippin_wire::{Point, Target, encode};
use serde_json::json;

use super::serial::Speed;
use crate::arm::Port;
use crate::inputs::Inputs;
use crate::numbers::rounded;
use crate::sim::{Controller, Rig};
use crate::tap::Destination;

/// The status is repeated this often.
const PERIOD: Duration = Duration::from_millis(50);

#[derive(clap::Args)]
pub struct Args {
    /// The serial port to answer on; without it, a pseudo-terminal is made and its path is logged
    #[arg(long, value_name = "PATH")]
    port: Option<PathBuf>,
    /// Write a JSON line for each pick that starts to this file, or to standard output for -
    #[arg(long, value_name = "FILE|-", default_value = "-")]
    jsonl: PathBuf,
    #[command(flatten)]
    speed: Speed,
    #[command(flatten)]
    rig: Rig,
}

/// Runs until it is interrupted or loses its port.
pub fn run(Args { port: path, jsonl, speed, rig }: Args) -> anyhow::Result<()> {
    // Holding the device's end open keeps a pseudo-terminal alive from one run to the next.
    let (mut port, _device) = match &path {
        Some(path) => (Port::open(path, speed.baud)?, None),
        None => Port::pair().map(|(port, device)| (port, Some(device)))?,
    };
    let mut log = Destination::open(&jsonl, &Inputs::new(&path))?;
    log.begin()?;
    log::info!("emulating {} arm(s) on {}", rig.arms, port.name());

    let (mut controller, started) = (Controller::new(rig), Instant::now());
    let now_ms = || started.elapsed().as_millis() as u64;
    loop {
        let mut welcome = None;
        let deadline = Instant::now() + PERIOD;
        while let Some(message) = port.receive(deadline)? {
            welcome = controller.hear(message, now_ms()).or(welcome);
        }
        for target in controller.advance(now_ms()) {
            log.write(&pick_event(target))?;
        }
        let answers = welcome.into_iter().chain([controller.status(now_ms())]);
        port.send_frame(&answers.flat_map(|answer| encode(&answer)).collect::<Vec<_>>())?;
    }
}

fn pick_event(target: Target) -> serde_json::Value {
    let millimetres = |Point { x, y, z }| [x, y, z];
    json!({
        "event": "pick",
        "target": target.id.0,
        "arm": target.arm,
        "centre_mm": millimetres(target.centre),
        "contact_mm": millimetres(target.contact),
        "diameter_mm": rounded(f64::from(target.diameter_tenth_mm) / 10.0, 1),
    })
}
