//! Keeps every output from overwriting what a run reads.

use std::collections::HashSet;
use std::fs;
use std::path::{Path, PathBuf};

use crate::error::{BadInput, Blame};
use crate::files::identity;

/// The files and folders that a run reads, under whatever name or link they are reached.
#[derive(Clone)]
pub struct Inputs(HashSet<(u64, u64)>);

impl Inputs {
    pub fn new<'a>(paths: impl IntoIterator<Item = &'a PathBuf>) -> Self {
        Self(paths.into_iter().filter_map(|path| identity(path)).collect())
    }

    pub fn add<'a>(&mut self, paths: impl IntoIterator<Item = &'a PathBuf>) {
        self.0.extend(Self::new(paths).0);
    }

    pub fn has(&self, path: &Path) -> bool {
        identity(path).is_some_and(|file| self.0.contains(&file))
    }

    /// Makes the folder that `output` goes into, unless it is an input or lies in a folder of frames.
    pub fn make_way(&self, output: &Path) -> Result<(), BadInput> {
        self.spare(output)?;
        fs::create_dir_all(output.parent().unwrap_or(output)).blame(output)?;
        self.spare(output) // `new/../input` leads somewhere only now
    }

    fn spare(&self, output: &Path) -> Result<(), BadInput> {
        let absolute = std::path::absolute(output).blame(output)?;
        if absolute.ancestors().take(2).any(|path| self.has(path)) {
            return Err(BadInput::file(
                output,
                "writing there would overwrite or add to an input, or another output: choose another place",
            ));
        }
        Ok(())
    }
}
