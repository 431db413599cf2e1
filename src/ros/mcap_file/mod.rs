//! Reads an MCAP file's messages from front to back, as far as a cut has left them.
//!
//! The `mcap` crate parses the records. Its readers are not used to find them: they refuse a chunk
//! that its writer never closed, and hold back what was compressed just before a cut.

mod chunk;
mod framing;
mod shelf;
#[cfg(test)]
mod tests;

use std::collections::HashMap;
use std::fs::File;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, ensure};
use byteorder::{LittleEndian, ReadBytesExt};
use mcap::MAGIC;
use mcap::records::{self, op};

pub use shelf::Shelf;

use super::Schemas;
use crate::error::{BadInput, Blame};
use chunk::{salvage, unpack};
use framing::{HEAD_BYTES, Records, head, parse};

/// The most that one message, or one chunk of them, may hold.
pub const MAX_RECORD_BYTES: u64 = 512 << 20;

/// Each message is given a copy of its topic's name and its schema's.
const MAX_NAME_BYTES: usize = 4096;
/// A power cut loses no more than the system had waiting for the disk.
const MAX_ZEROS_BYTES: u64 = 1 << 30;
const FOOTER_BYTES: u64 = 20;
const DAMAGED: &str = "the file is damaged; `mcap recover` may save the rest";

#[derive(Clone, Debug, PartialEq)]
pub struct Record {
    pub topic: String,
    /// Empty if the topic has no schema.
    pub schema_name: String,
    pub log_time_ns: u64,
    pub data: Vec<u8>,
}

/// A power cut can leave zeros in place of a file's last bytes. So a message that ends in zeros,
/// with only zeros after it, is taken for torn unless its chunk's CRC vouches for it.
pub struct McapFile {
    path: PathBuf,
    file: File,
    length: u64,
    /// Where the zeros at the end begin.
    written: u64,
    cut: bool,
    /// Of the next record, while there is one.
    offset: Option<u64>,
    library: String,
    schemas: HashMap<u16, String>,
    /// The topic and the schema's id.
    channels: HashMap<u16, (String, u16)>,
    /// The records that were last read.
    unpacked: Records,
    /// How many messages it has passed or given.
    messages: i64,
    shelf: Option<Shelf>,
}

impl McapFile {
    pub fn open(path: &Path) -> Result<Self, BadInput> {
        let file = File::open(path).blame(path)?;
        let length = file.metadata().blame(path)?.len();
        let written = before_zeros(&file, length).blame(path)?;
        let magic = MAGIC.len() as u64;
        if !MAGIC.starts_with(&read(&file, 0, magic.min(written)).blame(path)?) {
            return Err(BadInput::file(path, "not an MCAP file"));
        }
        let cut =
            written < 2 * magic || read(&file, written - magic, written).blame(path)? != MAGIC;
        let mut mcap = Self {
            path: path.into(),
            file,
            length,
            written,
            cut,
            offset: Some(magic),
            library: String::new(),
            schemas: HashMap::new(),
            channels: HashMap::new(),
            unpacked: Records::default(),
            messages: 0,
            shelf: None,
        };
        mcap.advance().blame(path)?;
        if mcap.unpacked.rest().first() == Some(&op::HEADER) {
            mcap.take_in(|_| false).context(DAMAGED).blame(path)?;
        }
        Ok(mcap)
    }

    /// For one of two readers that go through a file side by side.
    pub fn sharing(self, shelf: &Shelf) -> Self {
        Self { shelf: Some(shelf.clone()), ..self }
    }

    /// The next message on any of `topics`, and its place among all the file's messages.
    pub fn next_on(&mut self, topics: &[String]) -> Result<Option<(i64, Record)>, BadInput> {
        let found = self.next_wanted(|topic| topics.contains(topic))?;
        Ok(found.map(|record| (self.messages, record)))
    }

    /// Whether its writer never closed it, or its end was lost.
    pub fn is_cut(&self) -> bool {
        self.cut
    }

    /// What wrote it; empty if the cut is in the header.
    pub fn library(&self) -> &str {
        &self.library
    }

    /// Those of the topics that have a message. With no summary to tell, it reads to the end, or
    /// to any damage that comes after a message.
    pub fn schemas(self) -> Result<Schemas, BadInput> {
        if let Some(schemas) = Self::open(&self.path)?.summarised() {
            return Ok(schemas);
        }
        let mut schemas = Schemas::new();
        for record in self {
            match record {
                Ok(record) => schemas.extend([(record.topic, record.schema_name)]),
                Err(damage) if schemas.is_empty() => return Err(damage),
                Err(_) => break,
            }
        }
        Ok(schemas)
    }

    fn summarised(mut self) -> Option<Schemas> {
        let end = self.written.checked_sub(MAGIC.len() as u64).filter(|_| !self.cut)?;
        let footer = read(&self.file, end.checked_sub(FOOTER_BYTES)?, end).ok()?;
        let start = footer.as_slice().read_u64::<LittleEndian>().ok()?;
        let summary = (1..end).contains(&start).then(|| read(&self.file, start, end).ok())??;
        let mut counts = None;
        self.unpacked = Records::new(summary, 0);
        while let Some((opcode, body)) = self.unpacked.peek() {
            if opcode == op::STATISTICS
                && let records::Record::Statistics(statistics) = parse(opcode, body).ok()?
            {
                counts = Some(statistics.channel_message_counts);
            }
            self.take_in(|_| false).ok()?;
        }
        let used = counts?.into_iter().filter(|&(_, count)| count > 0).map(|(id, _)| {
            let (topic, schema) = self.channels.get(&id)?;
            let name = if *schema == 0 { "" } else { self.schemas.get(schema)? };
            Some((topic.clone(), name.into()))
        });
        used.collect::<Option<Schemas>>().filter(|schemas| !schemas.is_empty())
    }

    /// After an error there are no more.
    fn next_wanted(
        &mut self,
        wanted: impl Fn(&String) -> bool,
    ) -> Result<Option<Record>, BadInput> {
        self.next_message(wanted).map_err(|cause| {
            (self.offset, self.unpacked) = (None, Records::default());
            BadInput::file(&self.path, format!("{cause:#}"))
        })
    }

    fn next_message(&mut self, wanted: impl Fn(&String) -> bool) -> Result<Option<Record>> {
        loop {
            if self.unpacked.peek().is_some() {
                if let Some(message) = self.take_in(&wanted).context(DAMAGED)? {
                    return Ok(Some(message));
                }
            } else if self.offset.is_some() {
                self.advance()?;
            } else {
                return Ok(None);
            }
        }
    }

    fn advance(&mut self) -> Result<()> {
        let Some(offset) = self.offset.take() else { return Ok(()) };
        self.unpacked = Records::default();
        let read = self.record(offset);
        self.offset = read.map_err(|cause| anyhow!("unreadable from byte {offset}: {cause:#}"))?;
        Ok(())
    }

    /// Reads the record at `offset`, and says where the next one is.
    fn record(&mut self, offset: u64) -> Result<Option<u64>> {
        let start = offset + HEAD_BYTES as u64;
        if start > self.written {
            ensure!(self.cut, DAMAGED);
            return Ok(None);
        }
        let (opcode, length, _) = head(&read(&self.file, offset, start)?).context(DAMAGED)?;
        let end = start.saturating_add(length);
        let whole = end <= self.written;
        ensure!(opcode != 0 && (whole || self.cut), DAMAGED);
        self.unpacked = match opcode {
            op::DATA_END | op::FOOTER => return Ok(None),
            op::CHUNK if whole => {
                let unpacked = || {
                    let (records, _) = unpack(read(&self.file, start, end)?).context(DAMAGED)?;
                    ensure!(records.are_whole(), DAMAGED);
                    Ok(records)
                };
                match &self.shelf {
                    Some(shelf) => shelf.take_or(&self.path, offset, unpacked)?,
                    None => unpacked()?,
                }
            }
            op::CHUNK => {
                let rest =
                    read(&self.file, start, end.min(self.length.min(start + MAX_RECORD_BYTES)))?;
                match unpack(rest) {
                    Ok((records, true)) => records,
                    _ => salvage(&read(&self.file, start, self.written)?),
                }
            }
            op::HEADER | op::SCHEMA | op::CHANNEL | op::MESSAGE if whole => {
                Records::new(read(&self.file, offset, end)?, 0)
            }
            _ => Records::default(),
        };
        Ok(whole.then_some(end))
    }

    /// Takes in the next of the unpacked records, and returns it if it is a message on a `wanted` topic.
    fn take_in(&mut self, wanted: impl Fn(&String) -> bool) -> Result<Option<Record>> {
        let (opcode, body) = self.unpacked.take().context("a record is cut")?;
        if ![op::HEADER, op::SCHEMA, op::CHANNEL, op::MESSAGE].contains(&opcode) {
            return Ok(None);
        }
        let short = |name: String| {
            ensure!(name.len() <= MAX_NAME_BYTES, "a name is over {MAX_NAME_BYTES} bytes");
            Ok(name)
        };
        match parse(opcode, body)? {
            records::Record::Header(header) => self.library = header.library,
            records::Record::Schema { header, .. } => {
                self.schemas.insert(header.id, short(header.name)?);
            }
            records::Record::Channel(channel) => {
                self.channels.insert(channel.id, (short(channel.topic)?, channel.schema_id));
            }
            records::Record::Message { header, data } => {
                let (topic, schema) =
                    self.channels.get(&header.channel_id).context("a message has no channel")?;
                self.messages += 1;
                return Ok(wanted(topic).then(|| Record {
                    topic: topic.clone(),
                    schema_name: self.schemas.get(schema).cloned().unwrap_or_default(),
                    log_time_ns: header.log_time,
                    data: data.into_owned(),
                }));
            }
            _ => {}
        }
        Ok(None)
    }
}

impl Iterator for McapFile {
    type Item = Result<Record, BadInput>;

    fn next(&mut self) -> Option<Self::Item> {
        self.next_wanted(|_| true).transpose()
    }
}

fn read(file: &File, start: u64, end: u64) -> Result<Vec<u8>> {
    check_record_size(end - start)?;
    let mut bytes = vec![0; (end - start) as usize];
    file.read_exact_at(&mut bytes, start)?;
    Ok(bytes)
}

pub fn check_record_size(bytes: u64) -> Result<()> {
    ensure!(
        bytes <= MAX_RECORD_BYTES,
        "a message or chunk is over the limit of {} MiB",
        MAX_RECORD_BYTES >> 20
    );
    Ok(())
}

fn before_zeros(file: &File, length: u64) -> Result<u64> {
    let mut end = length;
    while end > 0 {
        let start = end.saturating_sub(1 << 16);
        let block = read(file, start, end)?;
        // Unlike a search, this goes many bytes at a time.
        if block.iter().fold(0, |any, byte| any | byte) != 0 {
            return Ok(end - block.iter().rev().take_while(|&&byte| byte == 0).count() as u64);
        }
        end = start;
        ensure!(
            length - end <= MAX_ZEROS_BYTES,
            "it ends in more zeros than the limit of {} GiB: copy it again",
            MAX_ZEROS_BYTES >> 30
        );
    }
    Ok(0)
}
