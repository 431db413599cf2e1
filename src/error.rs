//! The error that the person at the keyboard can fix, which ends the program with status 2.

use std::fmt::Display;
use std::path::Path;

/// A wrong call, configuration or input.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct BadInput(pub String);

impl BadInput {
    pub fn file(path: &Path, cause: impl Display) -> Self {
        Self(format!("{}: {cause}", path.display()))
    }
}

/// Turns any failure into a [`BadInput`] that names the file at fault.
pub(crate) trait Blame<T> {
    fn blame(self, path: &Path) -> Result<T, BadInput>;
}

impl<T, E: Display> Blame<T> for Result<T, E> {
    fn blame(self, path: &Path) -> Result<T, BadInput> {
        self.map_err(|cause| BadInput::file(path, cause))
    }
}
