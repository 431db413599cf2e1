//! The options that `run`, `demo` and `profile` share.

use std::net::SocketAddr;
use std::path::PathBuf;

use crate::config::Config;
use crate::error::{BadInput, Blame};
use crate::infer::{Backend, Models};
use crate::size::{Retain, Sizer};
use crate::source::Extent;
use crate::source::rosbag::Topics;
use crate::web::{Access, parse_address};

#[derive(Default, clap::Args)]
pub struct Options {
    /// Write one JSON line a frame to this file, or to standard output for -
    #[arg(long, value_name = "FILE|-")]
    pub jsonl: Option<PathBuf>,
    /// Write each frame into this folder, with outlines, sizes and decisions
    #[arg(long, value_name = "DIR")]
    pub overlay: Option<PathBuf>,
    /// Record the frames, the controller and the decisions, for an exact replay
    #[arg(long, value_name = "FILE.mcap")]
    pub record: Option<PathBuf>,
    /// In a replay, write a JSON line for each decision that differs from the recorded one
    #[arg(long, value_name = "FILE|-")]
    pub changes: Option<PathBuf>,
    #[command(flatten)]
    pub web: WebOptions,
    #[command(flatten)]
    pub files: ModelOptions,
    /// Offer targets to the controller on this serial port, or to an emulated one
    #[arg(long, value_name = "PORT|sim")]
    pub arm: Option<PathBuf>,
    /// Send rehearsal targets only, as every recording and simulation does anyway
    #[arg(long)]
    pub shadow: bool,
    /// Wait for a camera, a serial port or a --web address that is not there yet
    #[arg(long)]
    pub wait: bool,
    #[command(flatten)]
    pub extent: Extent,
    #[command(flatten)]
    pub topics: Topics,
    /// Play a sequence at its own frame rate; --arm PORT implies it
    #[arg(long)]
    pub realtime: bool,
    /// What runs the networks [default: auto]
    #[arg(long)]
    pub backend: Option<Backend>,
    /// Report no fruit whose score is below this, from 0 to 1 [default: 0.3]
    #[arg(long, value_name = "X", allow_negative_numbers = true)]
    pub min_score: Option<f32>,
    /// Leave fruit smaller than this [default: 65]
    #[arg(long, value_name = "MM", allow_negative_numbers = true)]
    pub min_diameter: Option<f32>,
    /// Judge ripeness by this profile from `pippin cultivar`, and not by redness
    #[arg(long, value_name = "FILE.toml")]
    pub cultivar: Option<PathBuf>,
    /// How to measure [default: silhouette]
    #[arg(long, value_name = "NAME")]
    pub sizer: Option<Sizer>,
    /// The percentiles of a fruit's depths to keep [default: 30-70]
    #[arg(long, value_name = "LO-HI")]
    pub retain: Option<Retain>,
    /// Use this file's boxes, of every category, in place of the detector's
    #[arg(long, value_name = "COCO.json")]
    pub detections: Option<PathBuf>,
    /// A file that the subcommand itself reads.
    #[arg(skip)]
    pub also_read: Option<PathBuf>,
}

#[derive(Default, clap::Args)]
pub struct WebOptions {
    /// Serve a live page and Prometheus metrics; a bare port is for this machine alone
    #[arg(id = "web", long = "web", value_name = "[IP:]PORT", value_parser = parse_address)]
    pub address: Option<SocketAddr>,
    /// Viewers must know the token in this file; any address but loopback needs one
    #[arg(long = "web-token-file", value_name = "FILE", requires = "web")]
    pub token_file: Option<PathBuf>,
    /// Hold a recording at its first frame, to be stepped or played from the page
    #[arg(long, requires = "web")]
    pub paused: bool,
}

impl WebOptions {
    /// `None` if no page is asked for.
    pub fn access(&self, may_pause: bool) -> Result<Option<Access>, BadInput> {
        if self.paused && !may_pause {
            return Err(BadInput(
                "--paused is for a recording or a frame folder, with no arm on a port, and not for a profile".into(),
            ));
        }
        self.address.map(|address| Access::new(address, self.token_file.as_deref())).transpose()
    }
}

/// The options that choose the models, which `engines` takes too.
#[derive(Default, PartialEq, clap::Args)]
pub struct ModelOptions {
    /// A TOML file of settings; options given here win over it
    #[arg(long, value_name = "FILE")]
    pub config: Option<PathBuf>,
    /// A folder of ONNX models and their manifest.json, in place of the shipped ones
    #[arg(long, value_name = "DIR")]
    pub models: Option<PathBuf>,
}

impl ModelOptions {
    pub fn load(&self) -> Result<Models, BadInput> {
        self.settings()?.detect.load_models()
    }

    pub fn settings(&self) -> Result<Config, BadInput> {
        self.amend(Config::default())
    }

    fn amend(&self, base: Config) -> Result<Config, BadInput> {
        let mut config =
            self.config.as_deref().map(|path| base.amended_by(path)).unwrap_or(Ok(base))?;
        config.detect.models = self.models.clone().or(config.detect.models);
        Ok(config)
    }
}

impl Options {
    /// The serial port of a controller that is not emulated here.
    pub fn port(&self) -> Option<&PathBuf> {
        self.arm.as_ref().filter(|&arm| arm != "sim")
    }

    /// The files that they name to be read.
    pub fn inputs(&self) -> impl Iterator<Item = &PathBuf> {
        let Self { files, detections, cultivar, web, also_read, .. } = self;
        let named = [&files.config, detections, cultivar, &web.token_file, also_read];
        named.into_iter().flatten().chain(self.port())
    }

    /// `base`, then the file, then the command line.
    pub fn amend(&self, base: Config) -> Result<Config, BadInput> {
        let mut config = self.files.amend(base)?;
        if let Some(path) = &self.cultivar {
            let profile = Config::default().amended_by(path)?.cultivar;
            config.cultivar = Some(
                profile
                    .ok_or("it has no [cultivar]: make one with `pippin cultivar`")
                    .blame(path)?,
            );
        }
        config.detect.backend = self.backend.unwrap_or(config.detect.backend);
        config.detect.min_score = self.min_score.unwrap_or(config.detect.min_score);
        config.pick.min_diameter_mm = self.min_diameter.unwrap_or(config.pick.min_diameter_mm);
        config.size.sizer = self.sizer.unwrap_or(config.size.sizer);
        config.size.retain = self.retain.unwrap_or(config.size.retain);
        // The file was sound by itself, so the fault is an option's.
        config.check().map_err(|cause| {
            BadInput(
                cause
                    .replace("detect.min_score", "--min-score")
                    .replace("pick.min_diameter_mm", "--min-diameter"),
            )
        })?;
        Ok(config)
    }
}
