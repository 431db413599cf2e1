//! The serial line and the clock that it runs by: the wall's, or the frames' own.

use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use pippin_wire::{FromController, ToController};

use crate::arm::Port;
use crate::sim::{Controller, Rig};

/// How long a pseudo-terminal may take to pass one frame, on a machine that is very busy.
const LOCKSTEP_TIMEOUT: Duration = Duration::from_secs(10);

pub struct Line {
    port: Port,
    peer: Peer,
}

enum Peer {
    /// Whatever is at the far end keeps its own time.
    Outside { opened: Instant },
    /// The emulator, on the other end of a pseudo-terminal. It answers each message once, and time
    /// passes only when told to, so every run goes the same way.
    Lockstep { port: Box<Port>, controller: Box<Controller>, now_ms: u64, answered: bool },
}

impl Line {
    pub fn to_device(path: &Path, baud: u32) -> Result<Self> {
        Ok(Self { port: Port::open(path, baud)?, peer: Peer::Outside { opened: Instant::now() } })
    }

    pub fn to_emulator() -> Result<Self> {
        let (far_end, port) =
            Port::pair().context("cannot make a pseudo-terminal for the emulated arm")?;
        let controller = Box::new(Controller::new(Rig::default()));
        Ok(Self {
            port,
            peer: Peer::Lockstep {
                port: Box::new(far_end),
                controller,
                now_ms: 0,
                answered: false,
            },
        })
    }

    pub fn name(&self) -> &str {
        self.port.name()
    }

    pub fn now_ms(&self) -> u64 {
        match self.peer {
            Peer::Outside { opened } => opened.elapsed().as_millis() as u64,
            Peer::Lockstep { now_ms, .. } => now_ms,
        }
    }

    pub fn send(&mut self, message: &ToController) -> Result<()> {
        self.port.send(message)?;
        if let Peer::Lockstep { port, controller, now_ms, answered } = &mut self.peer {
            let heard = port
                .receive(Instant::now() + LOCKSTEP_TIMEOUT)?
                .context("the emulated arm heard nothing")?;
            let welcome = controller.hear(heard);
            controller.advance(*now_ms);
            port.send(&welcome.unwrap_or_else(|| controller.status()))?;
            *answered = true;
        }
        Ok(())
    }

    /// The next message, or `None` once the clock has reached `until_ms`.
    pub fn receive(&mut self, until_ms: u64) -> Result<Option<FromController>> {
        match &mut self.peer {
            Peer::Outside { opened } => {
                Ok(self.port.receive(*opened + Duration::from_millis(until_ms))?)
            }
            Peer::Lockstep { answered: answered @ true, .. } => {
                *answered = false;
                let answer = self.port.receive(Instant::now() + LOCKSTEP_TIMEOUT)?;
                answer.context("the emulated arm did not answer").map(Some)
            }
            Peer::Lockstep { now_ms, .. } => {
                *now_ms = until_ms.max(*now_ms);
                Ok(None)
            }
        }
    }
}
