//! What all messages share: their CDR encoding, their definitions, and the header.

use anyhow::{Context, Result, bail};
use byteorder::{BigEndian, LittleEndian};
use serde::{Deserialize, Serialize};

/// The first two of the four bytes that open a message, from the RTPS specification.
const CDR_BE: [u8; 2] = [0, 0];
const CDR_LE: [u8; 2] = [0, 1];

/// A type's name, and its fields as a `.msg` file lists them.
pub type Definition = (&'static str, &'static str);

pub(super) const HEADER: Definition =
    ("std_msgs/Header", "builtin_interfaces/Time stamp\nstring frame_id");
pub(super) const TIME: Definition = ("builtin_interfaces/Time", "int32 sec\nuint32 nanosec");

pub trait Message: Serialize + Sized {
    const NAME: &str;
    const FIELDS: &str;
    /// Every type that the fields use, at any depth.
    const USES: &[Definition];

    /// In MCAP's `ros2msg` encoding.
    fn schema() -> String {
        let rule = "=".repeat(80);
        let used =
            Self::USES.iter().map(|(name, fields)| format!("{rule}\nMSG: {name}\n{fields}\n"));
        format!("{}\n{}", Self::FIELDS, used.collect::<String>())
    }

    fn encode(&self) -> Vec<u8> {
        let mut bytes = Vec::new();
        self.encode_into(&mut bytes);
        bytes
    }

    /// In place of what `bytes` held.
    fn encode_into(&self, bytes: &mut Vec<u8>) {
        bytes.clear();
        bytes.extend([CDR_LE, [0, 0]].as_flattened());
        cdr_encoding::to_writer::<_, LittleEndian, _>(bytes, self)
            .expect("every sequence knows its length");
    }

    fn decode<'a>(bytes: &'a [u8]) -> Result<Self>
    where
        Self: Deserialize<'a>,
    {
        let decoded = match bytes.split_first_chunk::<4>() {
            Some((&[a, b, ..], body)) if [a, b] == CDR_LE => {
                cdr_encoding::from_bytes::<Self, LittleEndian>(body)
            }
            Some((&[a, b, ..], body)) if [a, b] == CDR_BE => {
                cdr_encoding::from_bytes::<Self, BigEndian>(body)
            }
            _ => bail!("a {} is not in plain CDR", Self::NAME),
        };
        Ok(decoded.with_context(|| format!("a {} is damaged", Self::NAME))?.0)
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Time {
    pub sec: i32,
    pub nanosec: u32,
}

impl Time {
    pub fn ns(self) -> i64 {
        i64::from(self.sec) * 1_000_000_000 + i64::from(self.nanosec)
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Header {
    pub stamp: Time,
    pub frame_id: String,
}

impl Header {
    pub fn new(stamp_ns: u64, frame_id: &str) -> Self {
        let (sec, nanosec) = ((stamp_ns / 1_000_000_000) as i32, (stamp_ns % 1_000_000_000) as u32);
        Self { stamp: Time { sec, nanosec }, frame_id: frame_id.into() }
    }
}

/// It opens most messages, so it can be decoded from them without the rest.
impl Message for Header {
    const NAME: &str = "std_msgs/msg/Header";
    const FIELDS: &str = HEADER.1;
    const USES: &[Definition] = &[TIME];
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_header_has_the_bytes_that_cdr_specifies_in_either_order() {
        let header = Header::new(2_000_000_003, "ab");
        let little = [0, 1, 0, 0, 2, 0, 0, 0, 3, 0, 0, 0, 3, 0, 0, 0, b'a', b'b', 0];
        let big = [0, 0, 0, 0, 0, 0, 0, 2, 0, 0, 0, 3, 0, 0, 0, 3, b'a', b'b', 0];
        assert_eq!(header.encode(), little);
        assert_eq!(Header::decode(&big).unwrap(), header);
        assert!((0..little.len()).all(|cut| Header::decode(&little[..cut]).is_err()));
    }
}
