//! The daemon's side of the serial link to the arm controller.

mod check;
mod port;
mod session;
mod transcript;

pub use check::Check;
pub use port::{Port, PortError};
pub use session::{Heard, Session};
pub use transcript::Transcript;
