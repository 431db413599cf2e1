//! Pippin finds apples in RGB-D frames, judges their ripeness, measures them, and tells an arm
//! controller which to pick.
//!
//! Another program gives an [`Observer`] each [`Frame`], its own or one of [`frames`], and gets back
//! the [`Fruit`] in it. `examples/list_fruit.rs` shows how. The hidden modules serve Pippin's own
//! binary and tests, and may change in any release.

#[doc(hidden)]
pub mod arm;
#[doc(hidden)]
pub mod backend;
#[doc(hidden)]
pub mod cache;
#[doc(hidden)]
pub mod calibrate;
pub mod camera;
#[doc(hidden)]
pub mod cli;
#[doc(hidden)]
pub mod coco;
pub mod config;
#[doc(hidden)]
pub mod daemon;
#[doc(hidden)]
pub mod doctor;
pub mod error;
mod fetch;
mod files;
pub mod fruit;
#[cfg(test)]
mod fuzz;
#[doc(hidden)]
pub mod gpu;
#[doc(hidden)]
pub mod harvest;
#[doc(hidden)]
pub mod infer;
#[doc(hidden)]
pub mod inputs;
#[doc(hidden)]
pub mod jetson;
mod lanes;
mod numbers;
mod observer;
#[doc(hidden)]
pub mod perceive;
#[doc(hidden)]
pub mod reach;
#[doc(hidden)]
pub mod record;
#[doc(hidden)]
pub mod report;
#[doc(hidden)]
pub mod ros;
#[doc(hidden)]
pub mod sim;
#[doc(hidden)]
pub mod size;
#[doc(hidden)]
pub mod source;
mod spreadsheet;
#[doc(hidden)]
pub mod tap;
mod threads;
#[doc(hidden)]
pub mod web;

pub use camera::Frame;
pub use config::Config;
pub use fruit::Fruit;
pub use observer::{Observer, frames};
