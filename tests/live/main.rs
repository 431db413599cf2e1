//! The daemon on a live camera, which here is a scripted one, with real arms on a pseudo-terminal.

#[allow(dead_code)]
#[path = "../cli/bench.rs"]
mod bench;
mod camera;
mod closing;
mod controller;
mod faults;
mod rig;
mod soak;
