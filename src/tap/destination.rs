//! Where results are written, which is never over an input.

use std::fs::File;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde::Serialize;

use crate::error::{BadInput, Blame};
use crate::files::{self, identity};
use crate::inputs::Inputs;

/// Such a file is never overwritten, input or not.
const RECORDINGS: [&str; 3] = ["mcap", "bag", "db3"];

/// A file of text, such as JSON values one a line, or standard output for `-`.
pub struct Destination {
    path: PathBuf,
    file: Option<File>,
    /// The bytes of its whole lines, once it has begun.
    length: Option<u64>,
}

impl Destination {
    /// An existing file keeps its contents until the first result, so a run that fails
    /// before it has one loses nothing.
    pub fn open(path: &Path, inputs: &Inputs) -> Result<Self, BadInput> {
        let mut file = None;
        // Opened afresh, a log that the shell appends to would be emptied.
        let is_stdout =
            identity(path).is_some_and(|file| Some(file) == identity("/dev/stdout".as_ref()));
        if path != "-" && !is_stdout {
            inputs.make_way(path)?;

            if RECORDINGS.iter().any(|known| files::ends_in(path, known)) {
                return Err(BadInput::file(
                    path,
                    "that is the name of a recording: choose another",
                ));
            }
            file = Some(File::options().create(true).append(true).open(path).blame(path)?);
        }
        Ok(Self { path: path.into(), file, length: None })
    }

    pub fn is_stdout(&self) -> bool {
        self.file.is_none()
    }

    /// Empties the file, unless that has been done.
    pub fn begin(&mut self) -> Result<()> {
        let fresh = self.length.is_none();
        self.length.get_or_insert(0);
        match &self.file {
            Some(file) if fresh && file.metadata()?.is_file() => {
                file.set_len(0).with_context(|| self.failure())
            }
            _ => Ok(()),
        }
    }

    pub fn write(&mut self, value: &impl Serialize) -> Result<()> {
        self.write_text(&(serde_json::to_string(value)? + "\n"))
    }

    /// It goes out whole and at once, so whatever ends the run, all before it stays.
    pub fn write_text(&mut self, text: &str) -> Result<()> {
        let line = text.as_bytes();
        self.begin()?;
        let written = match &mut self.file {
            // A full disk must leave no half line.
            Some(file) => {
                file.write_all(line).inspect_err(|_| drop(file.set_len(self.length.unwrap_or(0))))
            }
            None => io::stdout().write_all(line),
        };
        written.with_context(|| self.failure())?;
        self.length = self.length.map(|length| length + line.len() as u64);
        Ok(())
    }

    fn failure(&self) -> String {
        format!("cannot write to {}", self.path.display())
    }
}
