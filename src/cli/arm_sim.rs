//! `pippin arm-sim`: the emulated controller as a program of its own, in real time.

use std::path::PathBuf;
use std::time::{Duration, Instant};

use crate::arm::Port;
use crate::config::{Arm, BAUD};
use crate::sim::{Controller, Rig};
use crate::tap::{Destination, Inputs};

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
    /// The port's speed
    #[arg(long, default_value_t = Arm::default().baud)]
    #[arg(value_parser = clap::value_parser!(u32).range(i64::from(*BAUD.start())..=i64::from(*BAUD.end())))]
    baud: u32,
    #[command(flatten)]
    rig: Rig,
}

/// Runs until it is interrupted or loses its port.
pub fn run(Args { port: path, jsonl, baud, rig }: Args) -> anyhow::Result<()> {
    // Holding the device's end open keeps a pseudo-terminal alive from one run to the next.
    let (mut port, _device) = match &path {
        Some(path) => (Port::open(path, baud)?, None),
        None => Port::pair().map(|(port, device)| (port, Some(device)))?,
    };
    let mut log = Destination::open(&jsonl, &Inputs::new(&path))?;
    log.begin()?;
    log::info!("emulating {} arm(s) on {}", rig.arms, port.name());

    let (mut controller, started) = (Controller::new(rig), Instant::now());
    loop {
        let mut welcome = None;
        let deadline = Instant::now() + PERIOD;
        while let Some(message) = port.receive(deadline)? {
            welcome = controller.hear(message).or(welcome);
        }
        for event in controller.advance(started.elapsed().as_millis() as u64) {
            log.write(&event)?;
        }
        port.send(&welcome.unwrap_or_else(|| controller.status()))?;
    }
}
