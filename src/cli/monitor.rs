//! `pippin monitor`: decodes a link for a person to read, and never writes to it.

use std::io::{self, Write};
use std::path::PathBuf;
use std::time::{Duration, Instant};

use anyhow::Result;

use super::serial::Speed;
use crate::arm::{Port, Transcript};
use crate::error::BadInput;
use crate::files;

#[derive(clap::Args)]
pub struct Args {
    /// A file of bytes that were captured from the line
    #[arg(required_unless_present = "port", conflicts_with = "port")]
    capture: Option<PathBuf>,
    /// A serial port that listens to either side of the line
    #[arg(long, value_name = "PATH")]
    port: Option<PathBuf>,
    /// Show repeated messages too
    #[arg(long)]
    all: bool,
    #[command(flatten)]
    speed: Speed,
}

pub fn run(Args { capture, port, all, speed }: Args) -> Result<()> {
    let mut transcript = Transcript::default();
    let mut show = |bytes: Vec<u8>, time: &str| {
        let lines = bytes.into_iter().filter_map(|byte| transcript.push(byte));
        let mut news = lines.filter(|&(_, repeats)| all || !repeats);
        news.try_for_each(|(line, _)| writeln!(io::stdout(), "{time}{line}"))
    };
    if let Some(capture) = capture {
        let bytes = files::read(&capture)?;
        if !bytes.contains(&0) {
            return Err(BadInput::file(
                &capture,
                "it holds no frame: a capture is the line's raw bytes",
            )
            .into());
        }
        show(bytes, "")?;
    }
    let Some(path) = port else { return Ok(()) };
    let (mut port, opened) = (Port::open(&path, speed.baud)?, Instant::now());
    loop {
        let bytes = port.read(Duration::from_secs(1))?;
        show(bytes, &format!("{:>8.2} s  ", opened.elapsed().as_secs_f32()))?;
    }
}
