//! ROS 2 recordings: `.mcap`, `.db3`, or a folder of them.
//!
//! Colour and depth are read by two cursors of their own, so that nothing has to be held while the
//! other stream catches up, however the file is ordered.

mod bag;
mod choice;
mod decode;
mod mount;
mod pairs;
mod rvl;
mod sdk;
mod stream;

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::Frames;
use super::intrinsic::DEPTH_SCALES;
use crate::camera::{Depth, DepthImage, Frame, Origin, Timing};
use crate::error::BadInput;
use crate::ros::Db3File;
use bag::Bag;
use choice::Choice;
use mount::Mount;
use pairs::Pairs;
use stream::{Shot, Stream};

pub use bag::storage_files;

const HEADING: &str = "ROS 2 recordings";

/// What stands in for the time between two frames when the recorder's clock was set back.
const SEAM_NS: i64 = 100_000_000;
/// A Jetson's clock can leap by years once it finds a network, and an arm would wait them out.
const MAX_PAUSE_NS: i64 = 60_000_000_000;

/// Which streams to read, where a recording has several, and what it leaves unsaid.
#[derive(Clone, Debug, Default, PartialEq, clap::Args)]
pub struct Topics {
    /// The topic of the colour pictures [default: found]
    #[arg(long, alias = "colour-topic", value_name = "TOPIC", help_heading = HEADING)]
    pub color_topic: Option<String>,
    /// The topic of the depth pictures, or none to go without [default: found]
    #[arg(long, value_name = "TOPIC|none", help_heading = HEADING)]
    pub depth_topic: Option<String>,
    /// The topic of the colour camera's CameraInfo [default: found]
    #[arg(long, alias = "colour-info-topic", value_name = "TOPIC", help_heading = HEADING)]
    pub color_info_topic: Option<String>,
    /// The topic of the depth camera's CameraInfo [default: found]
    #[arg(long, value_name = "TOPIC", help_heading = HEADING)]
    pub depth_info_topic: Option<String>,
    /// Depth is seen from the colour camera, though the recording does not say so
    #[arg(long, help_heading = HEADING)]
    pub depth_aligned: bool,
    /// Depth units in a metre, if they are not as ROS or the recording has them
    #[arg(long, value_name = "N", value_parser = depth_scale, help_heading = HEADING)]
    pub depth_scale: Option<f32>,
}

fn depth_scale(text: &str) -> Result<f32, &'static str> {
    let scale = text.parse().ok().filter(|scale| DEPTH_SCALES.contains(scale));
    scale.ok_or("it counts units in a metre: 1000 for millimetres")
}

impl Topics {
    /// For any other kind of source, on which they would silently have no effect.
    pub fn refuse(&self) -> Result<(), BadInput> {
        if *self == Self::default() {
            return Ok(());
        }
        Err(BadInput("the --color-… and --depth-… options are only for ROS 2 recordings".into()))
    }
}

/// What `path` is made of; `None` if it is not a ROS 2 recording.
pub fn files(path: &Path) -> Result<Option<Vec<PathBuf>>, BadInput> {
    Ok(bag::parts(path)?.map(|mut files| {
        let journals: Vec<_> = files.iter().flat_map(|file| Db3File::journals(file)).collect();
        files.extend(journals);
        files.push(path.join("metadata.yaml"));
        files
    }))
}

/// Every frame, with its time counted from the first.
pub fn play(path: &Path, topics: &Topics) -> Result<Frames, BadInput> {
    let blame = |path: &Path, cause: anyhow::Error| {
        cause.downcast().unwrap_or_else(|cause| BadInput::file(path, format!("{cause:#}")))
    };
    let mut player = Player::open(path, topics).map_err(|cause| blame(path, cause))?;
    let path = path.to_owned();
    Ok(Box::new(std::iter::from_fn(move || {
        player.frame().map_err(|cause| blame(&path, cause)).transpose()
    })))
}

struct Player {
    name: String,
    shots: Shots,
    depth_scale: Option<f32>,
    /// The last frame's stamp, and its time since the first.
    last_ns: Option<(i64, i64)>,
}

enum Shots {
    Colour(Box<Stream>),
    Paired(Box<Pairs<Stream>>, Mount),
}

impl Player {
    fn open(path: &Path, topics: &Topics) -> Result<Self> {
        let bag = Bag::open(path)?;
        let Choice { colour, depth } = Choice::make(&bag, topics)?;
        let shots = match depth {
            None => {
                log::info!(
                    "colour is {}; with no depth, no fruit is sized or picked",
                    colour.topic
                );
                Shots::Colour(Box::new(Stream::new(&bag, &colour)))
            }
            Some(depth) => {
                let mount = Mount::find(&bag, &colour, &depth, topics.depth_aligned)?;
                log::info!("colour is {}, and depth is {}", colour.topic, depth.topic);
                let pairs = Pairs::new(Stream::new(&bag, &colour), Stream::new(&bag, &depth));
                Shots::Paired(Box::new(pairs), mount)
            }
        };
        let name = path.file_stem().unwrap_or("frame".as_ref()).to_string_lossy().into_owned();
        Ok(Self { name, shots, depth_scale: topics.depth_scale, last_ns: None })
    }

    fn frame(&mut self) -> Result<Option<Frame>> {
        let (shot, depth) = match &mut self.shots {
            Shots::Colour(stream) => {
                let Some(shot) = stream.next().transpose()? else { return Ok(None) };
                (shot, None)
            }
            Shots::Paired(pairs, mount) => {
                let Some([colour, depth]) = pairs.next_pair()? else { return Ok(None) };
                (colour, Some((depth, mount)))
            }
        };
        let colour = decode::colour(&shot.record).with_context(|| shot.to_string())?;
        let depth = depth.map(|(depth, mount)| -> Result<Depth> {
            let intrinsics = shot.intrinsics(colour.dimensions())?;
            let (image, metres_per_unit) = read_depth(&depth, self.depth_scale)?;
            let own = if depth.lenses.is_empty() { &shot } else { &depth };
            let own = own.intrinsics(image.dimensions()).with_context(|| format!("for {depth}"))?;
            Ok(Depth { image, metres_per_unit, intrinsics, sensor: mount.sensor(&intrinsics, own) })
        });
        let depth = depth.transpose()?;
        let timing = self.timing(shot.stamp_ns);
        let name = format!("{}_{:06}", self.name, shot.number);
        Ok(Some(Frame { name, origin: Origin::Recording, timing, colour, depth }))
    }

    fn timing(&mut self, stamp_ns: i64) -> Timing {
        let played_ns = self.last_ns.map_or(0, |(last_ns, played_ns)| {
            let pause = stamp_ns.saturating_sub(last_ns);
            played_ns + if pause > 0 { pause.min(MAX_PAUSE_NS) } else { SEAM_NS }
        });
        self.last_ns = Some((stamp_ns, played_ns));
        Timing::At { ms: (played_ns as u64 + 500_000) / 1_000_000 }
    }
}

/// The picture and its unit, in metres.
fn read_depth(shot: &Shot, depth_scale: Option<f32>) -> Result<(DepthImage, f32)> {
    let (image, unit) =
        decode::depth(&shot.record, depth_scale).with_context(|| shot.to_string())?;
    let unit = unit.or(shot.metres_per_unit).with_context(|| {
        format!(
            "{shot} has no depth unit: give --depth-scale, which is 10000 for a D405 and else 1000"
        )
    })?;
    Ok((image, unit))
}
