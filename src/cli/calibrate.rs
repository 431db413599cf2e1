//! `pippin calibrate`: measures the transform from the camera to one arm, and stores it.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use anyhow::{Result, bail};
use pippin_wire::MAX_ARMS;

use super::calibration_file::{CalibrationFile, Store};
use super::job::{Job, Purpose};
use super::options::{ModelOptions, Options};
use crate::calibrate::{Pair, Poses, fit, read_pairs};
use crate::camera::{Origin, Timing};
use crate::error::BadInput;
use crate::fruit::metres;
use crate::tap::{Processed, Tap};

#[derive(clap::Args)]
pub struct Args {
    /// The camera that sees a ball or a fruit held at the tool point, or sim
    #[arg(required_unless_present = "pairs", conflicts_with = "pairs", requires = "arm")]
    source: Option<OsString>,
    /// The controller that reports the tool point; it is offered nothing
    #[arg(long, value_name = "PORT|sim")]
    arm: Option<PathBuf>,
    /// How many poses to gather; Ctrl-C makes do with fewer
    #[arg(long, value_name = "N", default_value_t = 12, value_parser = clap::value_parser!(u16).range(6..=200))]
    poses: u16,
    /// In place of a source: a CSV of camera_x_mm, camera_y_mm, camera_z_mm, arm_x_mm, arm_y_mm, arm_z_mm
    #[arg(long, value_name = "FILE.csv", requires = "camera")]
    pairs: Option<PathBuf>,
    /// The serial number of the camera that measured the pairs
    #[arg(long, value_name = "SERIAL", requires = "pairs", value_parser = clap::builder::NonEmptyStringValueParser::new())]
    camera: Option<String>,
    /// Which arm, as the controller counts them
    #[arg(long, value_name = "N", default_value_t = 0, value_parser = clap::value_parser!(u8).range(..MAX_ARMS as i64))]
    arm_number: u8,
    #[command(flatten)]
    file: Store,
    #[command(flatten)]
    files: ModelOptions,
}

pub fn run(args: Args) -> Result<()> {
    let number = usize::from(args.arm_number);
    let mut out = args.file.open(&args.files, &args.pairs)?;
    let (pairs, from) = match (&args.pairs, &args.camera) {
        (Some(csv), Some(serial)) => {
            out.is_for(serial)?;
            (read_pairs(csv)?, csv.clone())
        }
        _ => gather(args, &mut out)?,
    };
    let fit = fit(&pairs).map_err(|why| BadInput::file(&from, why))?;
    out.amend(&format!("{fit}arm {number}"), |it| it.set_arm(number, &fit))
}

/// The pairs, and the source's name.
fn gather(
    Args { source, arm, poses, arm_number, files, .. }: Args,
    out: &mut CalibrationFile,
) -> Result<(Vec<Pair>, PathBuf)> {
    let (name, options) =
        (source.unwrap_or_default(), Options { arm, files, ..Options::default() });
    let (mut job, source) = Job::new(&options, &name, Purpose::Calibrate { arm: arm_number })?;
    let stop = job.daemon.stop.clone();
    let mut watcher =
        Watcher { poses: Poses::default(), wanted: poses.into(), arm_number, out, stop };
    log::info!(
        "move arm {arm_number} to {poses} places across its workspace, and rest 2 s at each"
    );
    job.run(source, Some(&mut watcher))?;
    Ok((watcher.poses.pairs(), Path::new(&name).into()))
}

struct Watcher<'a> {
    poses: Poses,
    wanted: usize,
    arm_number: u8,
    out: &'a mut CalibrationFile,
    stop: Arc<AtomicBool>,
}

impl Tap for Watcher<'_> {
    fn wants_given(&self) -> bool {
        true
    }

    fn observe(&mut self, processed @ Processed { frame, fruits, .. }: &Processed) -> Result<()> {
        let (serial, at_ms) = match (&frame.origin, frame.timing) {
            (Origin::Camera { serial }, Timing::At { ms }) => (&serial[..], ms),
            (Origin::Simulation, Timing::At { ms }) => ("sim", ms),
            _ => bail!(BadInput(
                "a recording does not show the arm as it is now: use --pairs".into()
            )),
        };
        self.out.is_for(serial)?;
        let Some(status) = processed.given().before.controller() else { return Ok(()) };
        let Some(arm) = status.arms.get(usize::from(self.arm_number)) else {
            bail!(BadInput(format!(
                "--arm-number is {}, and the controller has {} arm(s)",
                self.arm_number,
                status.arms.len()
            )));
        };
        if self.poses.watch(at_ms, metres(arm.tool), fruits) {
            let count = self.poses.pairs().len();
            log::info!("{count} of {} poses show the ball", self.wanted);
            self.stop.fetch_or(count >= self.wanted, Ordering::Relaxed);
        }
        Ok(())
    }
}
