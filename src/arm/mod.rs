//! The daemon's side of the serial link to the arm controller.

mod port;
mod session;

pub use port::{Port, PortError};
pub use session::{Heard, Session};
