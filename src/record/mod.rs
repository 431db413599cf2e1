//! Pippin's own recordings: MCAP files that hold all that a run saw, heard and decided, in the order
//! in which it did.

mod changes;
mod clips;
mod coverage;
mod file;
mod format;
mod quota;
mod reader;
mod recorder;
mod recording;
mod series;
mod sync;

pub use changes::{Change, pair_up};
pub use coverage::Coverage;
pub use format::{Hashes, Run};
pub use reader::{Entry, Pictures, Recorded};
pub use recorder::Recorder;
pub use recording::Recording;
pub use series::Series;
