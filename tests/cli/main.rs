//! Pippin as its users meet it: the built program, files on disk and serial devices.

mod aarch64;
mod bad_input;
mod bench;
mod files_as_saved;
mod link;
mod outputs;
mod public_data;
mod simulation;
