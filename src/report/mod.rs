//! What is said of a whole run once it is over.

mod profile;
mod summary;

pub use profile::Profile;
pub use summary::Summary;
