//! `pippin rig-check`: measures a camera's depth scale with a ball of known size, and may store it.

use std::ffi::OsString;
use std::path::PathBuf;

use anyhow::{Result, bail};

use super::calibration_file::{CalibrationFile, Store};
use super::job::{Job, Purpose};
use super::options::{ModelOptions, Options};
use super::setting::camera_serial;
use crate::calibrate::{Ball, Calibration};
use crate::camera::Origin;
use crate::error::{BadInput, Blame};
use crate::size::{PLAUSIBLE_MM, Retain, Sizer};
use crate::source::Extent;
use crate::source::rosbag::Topics;
use crate::tap::{Processed, Tap};

/// Ten seconds of a camera.
const FRAMES: u64 = 300;

#[derive(clap::Args)]
pub struct Args {
    /// A camera, recording or frame folder in which the ball is the largest round thing
    source: OsString,
    /// The ball's diameter. It must be smooth and matt: felt reads large
    #[arg(long, value_name = "MM")]
    ball: f32,
    /// How many frames to look at
    #[arg(long, value_name = "N", default_value_t = FRAMES, value_parser = clap::value_parser!(u64).range(1..))]
    frames: u64,
    /// Use this file's boxes in place of the detector's
    #[arg(long, value_name = "COCO.json")]
    detections: Option<PathBuf>,
    /// Store the correction in the camera's calibration, so that it applies to every size
    #[arg(long)]
    store: bool,
    /// The serial number of the camera that made a recording or a folder
    #[arg(long, value_name = "SERIAL", requires = "store", value_parser = clap::builder::NonEmptyStringValueParser::new())]
    camera: Option<String>,
    #[command(flatten)]
    file: Store,
    #[command(flatten)]
    topics: Topics,
    #[command(flatten)]
    files: ModelOptions,
}

pub fn run(args: Args) -> Result<()> {
    let Args { source, ball, frames, detections, store, camera, file, topics, files } = args;
    if !PLAUSIBLE_MM.contains(&ball) {
        let (least, most) = PLAUSIBLE_MM.into_inner();
        bail!(BadInput(format!("--ball is {ball}, and must be {least} to {most} millimetres")));
    }
    if !store && file.is_given() {
        bail!(BadInput("--out and --new-camera are for --store".into()));
    }
    if store && camera.is_some() == camera_serial(&source).is_some() {
        bail!(BadInput("--store needs --camera SERIAL, unless the source is a camera".into()));
    }
    let path = PathBuf::from(&source);
    let mut out = store.then(|| file.open(&files, detections.iter().chain([&path]))).transpose()?;
    if let (Some(out), Some(serial)) = (&mut out, &camera) {
        out.is_for(serial)?;
    }

    let extent = Extent { frames: Some(frames), ..Extent::default() };
    // Another sizer's bias would be stored as the camera's.
    let (sizer, retain) = (Some(Sizer::Silhouette), Some(Retain::default()));
    let options =
        Options { files, extent, topics, detections, sizer, retain, ..Options::default() };
    let (mut job, feed) = Job::new(&options, &source, Purpose::CheckRig)?;
    let mut watcher = Watcher { ball: Ball::new(ball), out };
    job.run(feed, Some(&mut watcher))?;
    let check = watcher.ball.check().blame(&path)?;
    job.print(&check)?;
    let correct = |it: &mut Calibration| it.depth_correction = Some(check.scale);
    watcher.out.map_or(Ok(()), |out| out.amend("depth scale", correct))
}

struct Watcher {
    ball: Ball,
    out: Option<CalibrationFile>,
}

impl Tap for Watcher {
    fn wants_given(&self) -> bool {
        true
    }

    fn observe(&mut self, processed: &Processed) -> Result<()> {
        if let (Some(out), Origin::Camera { serial }) = (&mut self.out, &processed.frame.origin) {
            out.is_for(serial)?;
        }
        self.ball.watch(&processed.given().look.sightings);
        Ok(())
    }
}
