//! Whole messages over a serial device, without ever blocking on a write.

use std::collections::VecDeque;
use std::fs::{File, TryLockError};
use std::io::{self, ErrorKind, Read, Write};
use std::os::fd::{AsRawFd, BorrowedFd};
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;
use std::time::{Duration, Instant};

use nix::fcntl::{FcntlArg, OFlag, fcntl};
use nix::sys::termios::{ControlFlags, SetArg, tcgetattr, tcsetattr};
use pippin_wire::{Decoder, MAX_FRAME, Message, encode};
use serialport::{SerialPort, TTYPort};

use crate::error::BadInput;

/// With its start bit and its stop bit.
const BITS_A_BYTE: u64 = 10;

#[derive(Debug, thiserror::Error)]
#[error("lost the serial port {name}: {cause}")]
pub struct PortError {
    name: String,
    cause: io::Error,
}

pub struct Port {
    name: String,
    tty: TTYPort,
    decoder: Decoder,
    unread: VecDeque<u8>,
    /// The rest of a frame that the device had no room for.
    unsent: Vec<u8>,
}

impl Port {
    /// 8 data bits, no parity, 1 stop bit, and closed to other programs.
    pub fn open(path: &Path, baud: u32) -> Result<Self, BadInput> {
        let name = path.to_string_lossy();
        let open = || {
            let _held = prepare(path)?;
            Self::new(name.to_string(), serialport::new(name.clone(), baud).open_native()?)
        };
        open().map_err(|cause| {
            BadInput::file(path, format!("cannot open it as a serial port: {cause}"))
        })
    }

    /// Both ends of a new pseudo-terminal. The name of each is the second's device path.
    pub fn pair() -> io::Result<(Self, Self)> {
        let (master, device) = TTYPort::pair()?;
        let name = device.name().unwrap_or_default();
        Ok((Self::new(name.clone(), master)?, Self::new(name, device)?))
    }

    fn new(name: String, tty: TTYPort) -> io::Result<Self> {
        // `serialport` polls before it writes, but a device with room for half a frame would block.
        fcntl(descriptor(&tty), FcntlArg::F_SETFL(OFlag::O_NONBLOCK))?;
        Ok(Self {
            name,
            tty,
            decoder: Decoder::default(),
            unread: VecDeque::new(),
            unsent: Vec::new(),
        })
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    /// Drops `message` if the last is still on its way: the next will say it all again, fresher.
    pub fn send(&mut self, message: &impl Message) -> Result<(), PortError> {
        self.send_frame(&encode(message))
    }

    /// The same, and returns when its last byte will have left at `baud`, unless it was dropped or
    /// cut short. That is worked out, since asking the device would mean waiting for it.
    pub fn send_timed(
        &mut self,
        message: &impl Message,
        baud: u32,
    ) -> Result<Option<Instant>, PortError> {
        let frame = encode(message);
        let on_wire = Duration::from_secs(BITS_A_BYTE * frame.len() as u64) / baud;
        Ok(self.put(&frame)?.then(|| Instant::now() + on_wire))
    }

    pub fn send_frame(&mut self, frame: &[u8]) -> Result<(), PortError> {
        self.put(frame).map(drop)
    }

    /// Returns whether the device took all of `frame`.
    fn put(&mut self, frame: &[u8]) -> Result<bool, PortError> {
        let queued = self.tty.bytes_to_write().map_err(|cause| self.lost(cause.into()))?;
        let is_free = self.unsent.is_empty() && queued == 0;
        if is_free {
            self.unsent.extend(frame);
        }
        let written = self.transfer(Duration::ZERO, |port| port.tty.write(&port.unsent))?;
        self.unsent.drain(..written);
        Ok(is_free && self.unsent.is_empty())
    }

    /// The next intact message, if one has come or comes by `deadline`.
    pub fn receive<M: Message>(&mut self, deadline: Instant) -> Result<Option<M>, PortError> {
        let mut expired = false;
        loop {
            while let Some(byte) = self.unread.pop_front() {
                match self.decoder.push(byte) {
                    Some(Ok(message)) => return Ok(Some(message)),
                    Some(Err(cause)) => log::debug!("{}: dropped a frame: {cause}", self.name),
                    None => {}
                }
            }
            if expired {
                return Ok(None);
            }
            let wait = deadline.saturating_duration_since(Instant::now());
            let bytes = self.read(wait)?;
            self.unread.extend(bytes);
            expired = wait.is_zero();
        }
    }

    /// The bytes that have come, or come within `wait`.
    pub fn read(&mut self, wait: Duration) -> Result<Vec<u8>, PortError> {
        let mut bytes = [0; 16 * MAX_FRAME];
        let count = self.transfer(wait, |port| port.tty.read(&mut bytes))?;
        Ok(bytes[..count].into())
    }

    /// Reads or writes once the device is ready; 0 bytes if it is not within `wait`.
    fn transfer(
        &mut self,
        wait: Duration,
        call: impl FnOnce(&mut Self) -> io::Result<usize>,
    ) -> Result<usize, PortError> {
        const NOT_READY: [ErrorKind; 3] =
            [ErrorKind::TimedOut, ErrorKind::WouldBlock, ErrorKind::Interrupted];
        match self.tty.set_timeout(wait).map_err(io::Error::from).and_then(|()| call(self)) {
            Err(cause) if NOT_READY.contains(&cause.kind()) => Ok(0),
            result => result.map_err(|cause| self.lost(cause)),
        }
    }

    fn lost(&self, cause: io::Error) -> PortError {
        PortError { name: self.name.clone(), cause }
    }
}

/// `serialport` lends only the bare number.
fn descriptor(tty: &TTYPort) -> BorrowedFd<'_> {
    // SAFETY: the port keeps it open until it is dropped, which the borrow rules out.
    unsafe { BorrowedFd::borrow_raw(tty.as_raw_fd()) }
}

/// Does what `serialport` leaves undone. The device must stay open until that has it too.
fn prepare(path: &Path) -> io::Result<File> {
    let flags = OFlag::O_NOCTTY | OFlag::O_NONBLOCK;
    let device = File::options().read(true).write(true).custom_flags(flags.bits()).open(path)?;
    // Root gets this far beside the holder, whose TIOCEXCL `serialport` would clear as it gave up.
    match device.try_lock() {
        Err(TryLockError::WouldBlock) => return Err(io::Error::other("another program has it")),
        locked => locked.map_err(io::Error::from).and_then(|()| device.unlock())?,
    }
    // Closing would drop DTR, and raising that again resets an Arduino, even in the middle of a pick.
    let mut settings = tcgetattr(&device)?;
    settings.control_flags.remove(ControlFlags::HUPCL);
    tcsetattr(&device, SetArg::TCSANOW, &settings)?;
    Ok(device)
}

#[cfg(test)]
mod tests {
    use pippin_wire::{Epoch, ToController};

    use super::*;

    fn greeting(epoch: u32) -> ToController {
        ToController::Greeting { version: 1, epoch: Epoch(epoch) }
    }

    fn soon() -> Instant {
        Instant::now() + Duration::from_millis(500)
    }

    #[test]
    fn a_peer_that_never_reads_blocks_nothing_and_is_left_no_torn_frame() {
        let (mut peer, mut port) = Port::pair().unwrap();
        (0..50_000).for_each(|epoch| port.send(&greeting(epoch)).unwrap());
        let heard: Vec<ToController> =
            std::iter::from_fn(|| peer.receive(soon()).unwrap()).collect();
        assert!((1..50_000).contains(&heard.len()));
        // The first may only finish the frame that was cut short.
        (0..2).for_each(|_| port.send(&greeting(7)).unwrap());
        assert_eq!(std::iter::from_fn(|| peer.receive(soon()).unwrap()).last(), Some(greeting(7)));
    }

    #[test]
    fn a_message_takes_ten_bits_a_byte_and_one_that_was_dropped_has_no_time() {
        let (_peer, mut port) = Port::pair().unwrap();
        let (message, before) = (greeting(1), Instant::now());
        let last_byte = port.send_timed(&message, 10).unwrap().unwrap();
        let written = last_byte - Duration::from_secs(encode(&message).len() as u64);
        assert!(before <= written && written <= Instant::now());
        assert!((0..50_000).any(|_| port.send_timed(&message, 10).unwrap().is_none()));
    }

    #[test]
    fn a_port_is_set_not_to_hang_up_on_the_controller_when_it_is_closed() {
        let (_peer, device) = Port::pair().unwrap();
        let mut settings = tcgetattr(descriptor(&device.tty)).unwrap();
        settings.control_flags.insert(ControlFlags::HUPCL); // as on any real port
        tcsetattr(descriptor(&device.tty), SetArg::TCSANOW, &settings).unwrap();
        let hangs_up = || {
            tcgetattr(descriptor(&device.tty)).unwrap().control_flags.contains(ControlFlags::HUPCL)
        };
        assert!(hangs_up());
        drop(Port::open(device.name().as_ref(), 115_200).unwrap());
        assert!(!hangs_up());
    }

    #[test]
    fn a_port_that_vanishes_is_named() {
        let (peer, mut port) = Port::pair().unwrap();
        drop(peer);
        let error = port.receive::<ToController>(soon()).unwrap_err();
        assert!(error.to_string().contains(port.name()));
    }
}
