//! Unpacks an MCAP chunk, or as much of one as a cut has left.

use std::io::Read;

use anyhow::{Result, bail, ensure};
use byteorder::{LittleEndian, ReadBytesExt};
use mcap::records::{Record, op};

use super::framing::{Records, parse};
use super::{MAX_RECORD_BYTES, check_record_size};

/// Two times, a length and a CRC come before the compression's name, and a length after it.
const BEFORE_NAME_BYTES: usize = 28;
const AFTER_NAME_BYTES: usize = 8;

/// The records in a whole chunk, and whether a CRC vouches for them.
pub fn unpack(mut chunk: Vec<u8>) -> Result<(Records, bool)> {
    let Record::Chunk { header, data } = parse(op::CHUNK, &chunk)? else {
        bail!("not a chunk");
    };
    check_record_size(header.uncompressed_size)?;
    let length = header.uncompressed_size as usize;
    let records = if header.compression.is_empty() && length <= data.len() {
        let start = BEFORE_NAME_BYTES + size_of::<u32>() + AFTER_NAME_BYTES;
        chunk.truncate(start + length);
        Records::new(chunk, start)
    } else {
        let mut bytes = vec![0; length];
        decompressor(header.compression.as_bytes(), &data)?.read_exact(&mut bytes)?;
        Records::new(bytes, 0)
    };
    let has_crc = header.uncompressed_crc != 0;
    ensure!(
        !has_crc || crc32fast::hash(records.rest()) == header.uncompressed_crc,
        "a chunk fails its CRC"
    );
    Ok((records, has_crc))
}

/// What the start of a chunk holds. Its stated lengths may never have been filled in.
pub fn salvage(chunk: &[u8]) -> Records {
    let stream = || {
        let mut rest = chunk.get(BEFORE_NAME_BYTES..)?;
        let name_length = rest.read_u32::<LittleEndian>().ok()?;
        let (compression, rest) = rest.split_at_checked(name_length as usize)?;
        decompressor(compression, rest.get(AFTER_NAME_BYTES..)?).ok()
    };
    let mut records = Vec::new();
    if let Some(stream) = stream() {
        // The cut shows as an error, which leaves in `records` what came before it.
        stream.take(MAX_RECORD_BYTES).read_to_end(&mut records).ok();
    }
    Records::new(records, 0)
}

fn decompressor<'a>(compression: &[u8], data: &'a [u8]) -> Result<Box<dyn Read + 'a>> {
    Ok(match compression {
        b"" => Box::new(data),
        b"zstd" => Box::new(zstd::Decoder::with_buffer(data)?),
        b"lz4" => Box::new(lz4::Decoder::new(data)?),
        other => bail!("the compression \"{}\" is unknown", other.escape_ascii()),
    })
}
