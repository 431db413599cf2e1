//! The option that every subcommand with a port of its own shares.

use crate::config::{Arm, BAUD};

#[derive(clap::Args)]
pub struct Speed {
    /// The port's speed
    #[arg(long, default_value_t = Arm::default().baud)]
    #[arg(value_parser = clap::value_parser!(u32).range(i64::from(*BAUD.start())..=i64::from(*BAUD.end())))]
    pub baud: u32,
}
