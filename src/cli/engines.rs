//! `pippin engines`: builds, lists and checks what the GPU path keeps in its cache.

use std::io::{self, Write};

use anyhow::Result;

use super::options::ModelOptions;
use crate::backend::{Accelerator, Verified};
use crate::cache::{Build, Cache, Entry};
use crate::infer::Models;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Build the engines and kernels that are missing, and self-test them
    Build {
        /// Build them all again, whatever the cache holds
        #[arg(long)]
        fresh: bool,
        #[command(flatten)]
        models: ModelOptions,
    },
    /// List the cache, and say what in it is current, stale, failed or damaged
    List(ModelOptions),
    /// Self-test what is in the cache, and build nothing
    Verify(ModelOptions),
}

pub fn run(command: Command) -> Result<()> {
    match command {
        Command::Build { fresh: true, models } => verify(&models.load()?, Build::Always),
        Command::Build { fresh: false, models } => verify(&models.load()?, Build::IfNeeded),
        Command::List(models) => list(&models.load()?),
        Command::Verify(models) => verify(&models.load()?, Build::Never),
    }
}

fn verify(models: &Models, build: Build) -> Result<()> {
    let accelerator = Accelerator::find()?;
    let Verified { precisions: [detector, segmenter], .. } =
        accelerator.verify(models, &Cache::open(build)?)?;
    let parts = format!("the kernels, the {detector} detector and the {segmenter} segmenter");
    Ok(writeln!(io::stdout(), "{}: {parts} agree with the CPU", accelerator.describe())?)
}

fn list(models: &Models) -> Result<()> {
    let (cache, out) = (Cache::open(Build::Never)?, &mut io::stdout());
    let entries = cache.entries()?;
    if entries.is_empty() {
        return Ok(writeln!(out, "{} is empty", cache.folder().display())?);
    }
    let current = Accelerator::find().map(|accelerator| accelerator.keys(models));
    let current = current.inspect_err(|why| log::warn!("{why}")).unwrap_or_default();
    writeln!(out, "In {}:", cache.folder().display())?;
    for Entry { path, whole } in entries {
        let file = path.file_name().unwrap_or_default().display().to_string();
        match whole {
            Some((key, bytes)) => {
                let state = match (current.contains(&key), bytes) {
                    (false, _) => "stale",
                    (true, 0) => "failed",
                    (true, _) => "current",
                };
                let size = format!("{} kB", bytes.div_ceil(1000));
                writeln!(out, "{state:<8} {file:<37} {size:>8}  {} on {}", key.compiler, key.gpu)?
            }
            None => writeln!(out, "damaged  {file}")?,
        }
    }
    Ok(())
}
