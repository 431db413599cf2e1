//! The command line: one file a subcommand.

mod arm_check;
mod arm_sim;
mod calibrate;
mod calibration_file;
mod cultivar;
mod demo;
mod doctor;
mod engines;
mod eval;
mod export;
mod job;
mod logger;
mod manual;
mod monitor;
mod options;
mod outputs;
mod profile;
mod report;
mod rig_check;
mod run;
mod serial;
mod setting;
mod signals;
mod status;

use std::io::{self, Write};
use std::process::ExitCode;
use std::sync::LazyLock;

use clap::Parser;
use indicatif::MultiProgress;

use crate::daemon::Hung;
use crate::error::{BadInput, is_closed_pipe, printable};

/// Log lines pass through this, so that they appear above the progress bar and not across it.
static TERMINAL: LazyLock<MultiProgress> = LazyLock::new(MultiProgress::new);

/// Finds apples in RGB-D frames, judges and measures them, and tells an arm controller which to pick
#[derive(Parser)]
#[command(name = "pippin", version)]
enum Command {
    /// Pick in a simulated orchard, and leave a picture of it here
    Demo(demo::Args),
    /// Find, judge and measure the fruit in a source's frames
    Run(run::Args),
    /// Score detection, sizes and decisions against annotated frames
    Eval(eval::Args),
    /// Time each stage of the pipeline
    Profile(profile::Args),
    /// Turn a source into a frame folder, with COCO boxes and masks
    Export(export::Args),
    /// Turn recordings into a page and a spreadsheet of what became of the fruit
    Report(report::Args),
    /// Say whether the robot is ready, and how to mend what is not; it changes nothing
    Doctor(doctor::Args),
    /// Say how the running daemon is doing
    Status(status::Args),
    /// Be an emulated arm controller on a serial port
    ArmSim(arm_sim::Args),
    /// Test a controller's firmware against the protocol, with rehearsal targets only
    ArmCheck(arm_check::Args),
    /// Decode the serial link for a person to read
    Monitor(monitor::Args),
    /// Measure and store the transform from the camera to an arm
    Calibrate(calibrate::Args),
    /// Measure the error in a camera's depth scale, with a ball of known size
    RigCheck(rig_check::Args),
    /// Learn what ripe looks like in a cultivar, from a few labelled fruit
    Cultivar(cultivar::Args),
    /// Build, list or check the TensorRT engines and CUDA kernels
    #[command(subcommand)]
    Engines(engines::Command),
    /// Print the script that completes these commands in a shell
    Completions(manual::Completions),
    /// Write the manual pages
    Man(manual::Man),
}

/// 0 on success, 2 for a wrong call, configuration or input, and 1 for anything else.
pub fn main() -> ExitCode {
    let command = Command::parse();
    let result = logger::start().and_then(|()| match command {
        Command::Demo(args) => demo::run(args),
        Command::Run(args) => run::run(args),
        Command::Eval(args) => eval::run(args),
        Command::Profile(args) => profile::run(args),
        Command::Export(args) => export::run(args),
        Command::Report(args) => report::run(args),
        Command::Doctor(args) => doctor::run(args),
        Command::Status(args) => status::run(args),
        Command::ArmSim(args) => arm_sim::run(args),
        Command::ArmCheck(args) => arm_check::run(args),
        Command::Monitor(args) => monitor::run(args),
        Command::Calibrate(args) => calibrate::run(args),
        Command::RigCheck(args) => rig_check::run(args),
        Command::Cultivar(args) => cultivar::run(args),
        Command::Engines(command) => engines::run(command),
        Command::Completions(args) => manual::completions(args),
        Command::Man(args) => manual::man(args),
    });
    log::logger().flush();
    let Err(error) = result else { return ExitCode::SUCCESS };
    if is_closed_pipe(&error) {
        return ExitCode::SUCCESS; // whoever was reading has seen enough
    }
    // If standard error is gone too, the status is all that is left to say it with.
    let _ = writeln!(io::stderr(), "error: {}", printable(format_args!("{error:#}")));
    if error.is::<Hung>() {
        signals::fail_at_once()
    }
    ExitCode::from(if error.is::<BadInput>() { 2 } else { 1 })
}
