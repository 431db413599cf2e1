//! Framing: a message, then its little-endian CRC-32C, COBS-encoded and ended by a zero byte.

use crc::{CRC_32_ISCSI, Crc};
use heapless::Vec;
use serde::{Serialize, de::DeserializeOwned};

use crate::{FromController, ToController};

/// No frame is longer, its final zero included.
pub const MAX_FRAME: usize = 256;

pub type Frame = Vec<u8, MAX_FRAME>;

const CRC_32C: Crc<u32> = Crc::<u32>::new(&CRC_32_ISCSI);
const ALWAYS_FITS: &str = "every message is bounded, and fits a frame";

/// What may travel in a frame.
pub trait Message: Serialize + DeserializeOwned {}
impl Message for ToController {}
impl Message for FromController {}

/// Why a frame was dropped. The numbers are fixed, so that firmware can report them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[repr(u8)]
pub enum DecodeError {
    #[error("the frame is too long")]
    TooLong = 1,
    #[error("the frame is not valid COBS")]
    Cobs = 2,
    #[error("the checksum is missing or wrong")]
    Checksum = 3,
    #[error("the checksum is right, but the message is not one of this protocol version")]
    Unknown = 4,
}

pub fn encode(message: &impl Message) -> Frame {
    let mut plain = [0; MAX_FRAME];
    let length = postcard::to_slice(message, &mut plain).expect(ALWAYS_FITS).len();
    let checksum = CRC_32C.checksum(&plain[..length]).to_le_bytes();
    plain[length..length + 4].copy_from_slice(&checksum);
    let mut frame = Frame::from_array([0; MAX_FRAME]);
    let length = cobs::try_encode(&plain[..length + 4], &mut frame).expect(ALWAYS_FITS);
    frame.truncate(length + 1);
    frame
}

/// Gathers bytes into messages. Whatever went wrong, it starts afresh after each zero.
#[derive(Default)]
pub struct Decoder {
    frame: Frame,
}

impl Decoder {
    /// Returns something when `byte` ends a frame that is not empty.
    pub fn push<M: Message>(&mut self, byte: u8) -> Option<Result<M, DecodeError>> {
        if byte != 0 {
            // A full buffer has no room for the zero, which is how `decode` knows of the overflow.
            let _ = self.frame.push(byte);
            return None;
        }
        let message = (!self.frame.is_empty()).then(|| decode(&mut self.frame));
        self.frame.clear();
        message
    }
}

fn decode<M: Message>(frame: &mut Frame) -> Result<M, DecodeError> {
    if frame.is_full() {
        return Err(DecodeError::TooLong);
    }
    let length = cobs::decode_in_place(frame).map_err(|_| DecodeError::Cobs)?;
    let (body, checksum) = frame[..length].split_last_chunk().ok_or(DecodeError::Checksum)?;
    if CRC_32C.checksum(body) != u32::from_le_bytes(*checksum) {
        return Err(DecodeError::Checksum);
    }
    let message = postcard::from_bytes(body).map_err(|_| DecodeError::Unknown)?;
    // postcard overlooks bytes left over, and reads a variant or a length stretched to several bytes.
    let is_shortest = postcard::serialized_size(&message).is_ok_and(|size| size == body.len());
    if is_shortest { Ok(message) } else { Err(DecodeError::Unknown) }
}
