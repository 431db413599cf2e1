//! Where readers of one recording leave chunks for each other, so that each is unpacked only once.

use std::collections::VecDeque;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use anyhow::Result;

use super::framing::Records;
use crate::threads::Lock;

/// Readers that keep abreast are a frame or two apart. Others each unpack for themselves.
const MAX_BYTES: usize = 32 << 20;
const MAX_CHUNKS: usize = 64;

#[derive(Clone, Default)]
pub struct Shelf(Arc<Mutex<VecDeque<Chunk>>>);

struct Chunk {
    file: PathBuf,
    offset: u64,
    records: Records,
}

impl Shelf {
    /// Takes the chunk if it is there. If not, it is unpacked, and left for the next reader.
    pub(super) fn take_or(
        &self,
        file: &Path,
        offset: u64,
        unpack: impl FnOnce() -> Result<Records>,
    ) -> Result<Records> {
        let mut chunks = self.0.locked();
        let place = chunks.iter().position(|chunk| chunk.offset == offset && chunk.file == file);
        if let Some(chunk) = place.and_then(|place| chunks.remove(place)) {
            return Ok(chunk.records);
        }
        let records = unpack()?;
        chunks.push_back(Chunk { file: file.into(), offset, records: records.clone() });
        while chunks.len() > MAX_CHUNKS
            || chunks.iter().map(|chunk| chunk.records.rest().len()).sum::<usize>() > MAX_BYTES
        {
            chunks.pop_front();
        }
        Ok(records)
    }
}
