//! Turns options into a daemon and its taps, and sees it through a source.

use std::ffi::OsStr;
use std::io::{self, Write};
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use anyhow::{Result, bail};
use indicatif::{ProgressBar, ProgressStyle};
use pippin_wire::{Reason, State};
use signal_hook::consts::{SIGINT, SIGTERM};

use super::options::Options;
use super::setting::Setting;
use super::{TERMINAL, is_closed_pipe};
use crate::backend::Workers;
use crate::daemon::{Daemon, Line, Pipeline, Robot};
use crate::error::BadInput;
use crate::harvest::Harvest;
use crate::infer::Backend;
use crate::perceive::{CocoBoxes, Finder};
use crate::report::Summary;
use crate::sim::{Rig, SharedWorld};
use crate::source::Source;
use crate::tap::{Destination, Inputs, Overlays, Tap};

pub struct Job {
    pub daemon: Daemon,
    pub backend: Backend,
    pub inputs: Inputs,
    world: Option<SharedWorld>,
    jsonl: Option<Destination>,
    overlays: Option<Overlays>,
    json_on_stdout: bool,
    writes_files: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Purpose {
    Pick,
    /// It does not read ahead: decoding the next frame would take a core from the one being timed.
    Profile,
    /// This arm shows a ball, and nothing is offered.
    Calibrate {
        arm: u8,
    },
}

impl Job {
    /// `name` is the source's.
    pub fn new(options: &Options, name: &OsStr, purpose: Purpose) -> Result<(Self, Source)> {
        let config = options.settings()?;
        let models = config.detect.load_models()?;
        let shown = if let Purpose::Calibrate { arm } = purpose { Some(arm) } else { None };
        let Setting { source, arms, world } = Setting::new(options, &config, name, shown)?;
        let source =
            if purpose == Purpose::Pick && world.is_none() { source.read_ahead() } else { source };
        let mut harvest = Harvest::new(config.pick, arms);
        let finder = match &options.detections {
            Some(path) => Finder::Given(CocoBoxes::read(path)?),
            None if shown.is_some() => Finder::AnythingRound,
            None => Finder::Detector,
        };
        if shown.is_some() {
            harvest.halt(State::Starting, Reason::None);
        }

        let device = options.arm.as_ref().filter(|&arm| arm != "sim");
        let line = match device {
            Some(path) => Some(Line::to_device(path, config.arm.baud)?),
            None if options.arm.is_some() => {
                Some(Line::to_emulator(Rig { show: shown, ..Rig::default() })?)
            }
            None => None,
        };
        let named = options
            .files
            .config
            .iter()
            .chain(&options.detections)
            .chain(device)
            .chain(&config.arm.calibration);
        let mut inputs = Inputs::new(named.chain(&source.paths).chain(&models.files));
        let jsonl =
            options.jsonl.as_deref().map(|path| Destination::open(path, &inputs)).transpose()?;
        let overlays = options.overlay.as_deref().map(|folder| {
            inputs.add(&options.jsonl);
            Overlays::new(folder, inputs.clone())
        });
        let overlays = overlays.transpose()?;

        let stop = Arc::new(AtomicBool::new(false));
        let mut robot = line.map(|line| Robot::new(line, world.clone(), stop.clone()));
        // This comes last, since a first start on a GPU takes minutes.
        let workers = Workers::start(config.detect.backend, &models).inspect_err(|why| {
            if let Some(robot) = robot.as_mut().filter(|_| !why.is::<BadInput>()) {
                robot.report_fault(&mut harvest).unwrap_or_else(|lost| log::warn!("{lost:#}"));
            }
        })?;
        stop_on_signal(&stop)?;
        let job = Self {
            world,
            backend: workers.backend,
            daemon: Daemon {
                pipeline: Pipeline::new(&config, workers, finder, harvest, options.shadow),
                robot,
                realtime: options.realtime,
                stop,
            },
            json_on_stdout: jsonl.as_ref().is_some_and(Destination::is_stdout),
            writes_files: overlays.is_some(),
            inputs,
            jsonl,
            overlays,
        };
        Ok((job, source))
    }

    /// Opens a further output of the subcommand's own.
    pub fn open(&mut self, path: &Path) -> Result<Destination, BadInput> {
        let destination = Destination::open(path, &self.inputs)?;
        if self.jsonl.as_ref().is_some_and(|jsonl| jsonl.is_same_as(&destination)) {
            return Err(BadInput::file(
                path,
                "--jsonl writes there too: give each output its own place",
            ));
        }
        self.json_on_stdout |= destination.is_stdout();
        self.writes_files |= !destination.is_stdout();
        Ok(destination)
    }

    /// `extra` is a tap of the subcommand's own.
    pub fn run(&mut self, source: Source, extra: Option<&mut dyn Tap>) -> Result<Summary> {
        let (mut summary, mut progress) = (Summary::default(), progress_bar(source.length)?);
        let mut taps: Vec<&mut dyn Tap> = vec![&mut summary, &mut progress];
        taps.extend(self.jsonl.as_mut().map(|tap| tap as &mut dyn Tap));
        taps.extend(self.overlays.as_mut().map(|tap| tap as &mut dyn Tap));
        taps.extend(extra.map(|tap| tap as &mut dyn Tap));
        let result = self.daemon.run(source, &mut taps);
        progress.finish_and_clear();
        summary.truth = self.world.as_ref().map(|world| world.lock().ledger.clone());
        summary.picks = self.daemon.robot.as_ref().map(Robot::picks);
        match result {
            // A closed pipe ends the program quietly, unless that leaves a file unfinished.
            Err(why) if self.writes_files && is_closed_pipe(&why) => {
                bail!("{why:#}; the other outputs are incomplete")
            }
            result => result.map(|()| summary),
        }
    }

    /// Text for a person goes to standard output, unless JSON has it.
    pub fn print(&self, text: impl std::fmt::Display) -> Result<()> {
        if self.json_on_stdout {
            write!(io::stderr(), "{text}")?
        } else {
            write!(io::stdout(), "{text}")?
        }
        Ok(())
    }
}

/// The first signal ends the run in good order, and a second ends it at once.
fn stop_on_signal(stop: &Arc<AtomicBool>) -> io::Result<()> {
    for signal in [SIGINT, SIGTERM] {
        signal_hook::flag::register_conditional_default(signal, stop.clone())?;
        signal_hook::flag::register(signal, stop.clone())?;
    }
    Ok(())
}

/// It shows only on a terminal.
fn progress_bar(frames: Option<u64>) -> Result<ProgressBar> {
    let (bar, template) = match frames {
        Some(frames) => (ProgressBar::new(frames), "{wide_bar} {pos}/{len} frames, {eta} left"),
        None => (ProgressBar::no_length(), "{spinner} {pos} frames in {elapsed}"),
    };
    Ok(TERMINAL.add(bar.with_style(ProgressStyle::with_template(template)?)))
}
