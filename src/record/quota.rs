//! How much of the disk a recording may take, and which of its files give way.

use std::fs::{self, File, TryLockError};
use std::path::Path;

use anyhow::{Result, ensure};

use super::reader::read_heading;
use super::series::Series;
use crate::config::MIN_QUOTA_MB;
use crate::inputs::Inputs;

pub const MB: u64 = 1_000_000;
/// It fits a FAT stick.
pub const MAX_FILE_BYTES: u64 = 4000 * MB;
/// So that deleting the oldest file gives up little of the quota.
const FILES_A_QUOTA: u64 = 8;
/// A live run stops recording before it would leave less than this free for everything else.
const RESERVE_BYTES: u64 = 200 * MB;

pub struct Quota {
    bytes: u64,
    /// They are never deleted.
    inputs: Inputs,
}

impl Quota {
    pub fn new(mb: u64, inputs: Inputs) -> Self {
        Self { bytes: mb * MB, inputs }
    }

    /// Says how large the next file may be, which `needed` bytes will go into. Deletes the oldest
    /// of its own until that fits the quota, or what the disk has left of it.
    pub fn make_room(&self, series: &Series, needed: u64) -> Result<u64> {
        let own = series.members()?.into_iter().filter(|(_, path)| self.owns(path));
        let own =
            own.map(|(_, path)| Ok((path.metadata()?.len(), path))).collect::<Result<Vec<_>>>()?;
        let held: u64 = own.iter().map(|(bytes, _)| bytes).sum();
        let room = (held + free_bytes(series)?).saturating_sub(RESERVE_BYTES);
        // Where others have taken the whole disk, giving up what it has would gain nothing.
        let budget = if room < MIN_QUOTA_MB * MB { self.bytes } else { self.bytes.min(room) };
        let file_bytes = MAX_FILE_BYTES.min(budget / FILES_A_QUOTA);
        let mut total = file_bytes.max(needed);
        for (bytes, path) in own.iter().rev() {
            total += bytes;
            if total > budget {
                fs::remove_file(path)?;
                log::info!("deleted {}, to stay within {} MB", path.display(), budget / MB);
            }
        }
        Ok(file_bytes)
    }

    /// Pippin wrote it under this name and under a quota, and nobody is using it.
    fn owns(&self, path: &Path) -> bool {
        let is_written = || {
            File::open(path)
                .is_ok_and(|file| matches!(file.try_lock(), Err(TryLockError::WouldBlock)))
        };
        !path.is_symlink()
            && !self.inputs.has(path)
            && read_heading(path).is_ok_and(|heading| {
                heading.is_some_and(|its| its.expendable_as == Some(name_of(path)))
            })
            && !is_written()
    }
}

/// Fails if `needed` bytes would cut into the reserve.
pub fn check_reserve(series: &Series, needed: u64) -> Result<()> {
    let free = free_bytes(series)?;
    ensure!(free >= RESERVE_BYTES + needed, "the disk is full, but for {} MB", free / MB);
    Ok(())
}

fn free_bytes(series: &Series) -> Result<u64> {
    let disk = nix::sys::statvfs::statvfs(series.folder())?;
    Ok(disk.blocks_available() * disk.fragment_size())
}

/// What a file's heading must hold for it to be deleted.
pub fn name_of(path: &Path) -> String {
    path.file_name().unwrap_or_default().to_string_lossy().into()
}
