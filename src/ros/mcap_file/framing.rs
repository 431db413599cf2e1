//! Tells one MCAP record from the next, and has the `mcap` crate parse it.

use std::sync::Arc;

use anyhow::{Context, Result};
use byteorder::{LittleEndian, ReadBytesExt};
use mcap::records::{self, op};

/// An opcode and a length open each record.
pub const HEAD_BYTES: usize = 9;

/// Some records, and how far they are taken. A small chunk may unpack to millions, so each is
/// parsed only when it is due.
#[derive(Clone, Default)]
pub struct Records {
    bytes: Arc<Vec<u8>>,
    taken: usize,
}

impl Records {
    /// Those that follow the first `skipped` bytes.
    pub fn new(bytes: Vec<u8>, skipped: usize) -> Self {
        Self { bytes: bytes.into(), taken: skipped }
    }

    pub fn rest(&self) -> &[u8] {
        &self.bytes[self.taken..]
    }

    /// The next one's opcode and body, if it is whole.
    pub fn peek(&self) -> Option<(u8, &[u8])> {
        let (opcode, length, rest) = head(self.rest())?;
        Some((opcode, rest.get(..length as usize)?))
    }

    pub fn take(&mut self) -> Option<(u8, &[u8])> {
        let (opcode, length) = self.peek().map(|(opcode, body)| (opcode, body.len()))?;
        self.taken += HEAD_BYTES + length;
        Some((opcode, &self.bytes[self.taken - length..self.taken]))
    }

    /// Whether the last one ends where the bytes do.
    pub fn are_whole(&self) -> bool {
        let mut records = self.clone();
        while records.take().is_some() {}
        records.rest().is_empty()
    }
}

/// A record's opcode and length, and what follows them.
pub fn head(mut bytes: &[u8]) -> Option<(u8, u64, &[u8])> {
    Some((bytes.read_u8().ok()?, bytes.read_u64::<LittleEndian>().ok()?, bytes))
}

/// The `mcap` crate reserves whatever a string's length states, so those are checked first.
pub fn parse(opcode: u8, body: &[u8]) -> Result<records::Record<'_>> {
    /// What follows a field that opens with its length, and the field.
    fn split(mut bytes: &[u8]) -> Option<(&[u8], &[u8])> {
        let length = bytes.read_u32::<LittleEndian>().ok()?;
        bytes.split_at_checked(length as usize).map(|(field, rest)| (rest, field))
    }
    let (fixed_bytes, fields) = match opcode {
        op::HEADER => (0, 2),
        op::SCHEMA => (2, 3),
        op::CHANNEL => (4, 3),
        op::CHUNK => (28, 1),
        _ => (0, 0),
    };
    let fit = || {
        let first = (body.get(fixed_bytes..)?, &[][..]);
        let (_, mut last) = (0..fields).try_fold(first, |(rest, _), _| split(rest))?;
        while opcode == op::CHANNEL && !last.is_empty() {
            last = split(split(last)?.0)?.0; // a key of its metadata, and the value
        }
        Some(())
    };
    fit().context("a string is longer than its record")?;
    Ok(mcap::parse_record(opcode, body)?)
}
