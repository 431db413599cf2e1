//! `pippin arm-check`: tests a controller's firmware.

use std::io::{self, Write};
use std::path::PathBuf;

use super::serial::Speed;
use crate::arm::{Check, Port};

#[derive(clap::Args)]
pub struct Args {
    /// The controller's serial port
    #[arg(long, value_name = "PATH")]
    port: PathBuf,
    #[command(flatten)]
    speed: Speed,
}

pub fn run(Args { port, speed }: Args) -> anyhow::Result<()> {
    let failures = Check::run(Port::open(&port, speed.baud)?, &mut |finding, passed| {
        Ok(writeln!(io::stdout(), "{}  {finding}", if passed { "ok  " } else { "FAIL" })?)
    })?;
    anyhow::ensure!(failures == 0, "the controller fails {failures} of the checks");
    Ok(())
}
