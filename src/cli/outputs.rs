//! The outputs that options ask for. No two share a place, and none takes an input's.

use std::path::{Path, PathBuf};

use anyhow::Result;

use super::options::Options;
use crate::error::BadInput;
use crate::inputs::Inputs;
use crate::tap::{Destination, Lines, Overlays, Tap};

pub type NamedTap = (&'static str, Box<dyn Tap + Send>);

#[derive(Default)]
pub struct Outputs {
    pub taps: Vec<NamedTap>,
    pub has_stdout: bool,
    pub has_files: bool,
    /// Of text, so far.
    files: Vec<PathBuf>,
}

impl Outputs {
    pub fn new(options: &Options, inputs: &mut Inputs) -> Result<Self, BadInput> {
        let mut outputs = Self { has_files: options.record.is_some(), ..Self::default() };
        if let Some(path) = &options.jsonl {
            let lines = Lines::from(outputs.open(path, inputs)?);
            outputs.add("--jsonl", lines);
        }
        if let Some(folder) = &options.overlay {
            inputs.add(&options.jsonl);
            outputs.add("--overlay", Overlays::new(folder, inputs.clone())?);
            outputs.has_files = true;
        }
        Ok(outputs)
    }

    pub fn add(&mut self, option: &'static str, tap: impl Tap + Send + 'static) {
        self.taps.push((option, Box::new(tap)));
    }

    pub fn open(&mut self, path: &Path, inputs: &Inputs) -> Result<Destination, BadInput> {
        let destination = Destination::open(path, inputs)?;
        let is_stdout = destination.is_stdout();
        if if is_stdout { self.has_stdout } else { Inputs::new(&self.files).has(path) } {
            return Err(BadInput::file(
                path,
                "another output goes there too: give each output its own place",
            ));
        }
        self.files.extend((!is_stdout).then(|| path.into()));
        self.has_stdout |= is_stdout;
        self.has_files |= !is_stdout;
        Ok(destination)
    }
}
