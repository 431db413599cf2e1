//! A whole live robot in this process: the daemon, its outputs, a camera and a controller.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard};
use std::thread::JoinHandle;
use std::time::Duration;

use anyhow::{Result, bail};
use pippin::backend::Workers;
use pippin::camera::Frame;
use pippin::config::{Config, Keep};
use pippin::daemon::{Daemon, Deadlines, Feed, Health, Journal, Line, Live, Pipeline, Robot};
use pippin::fruit::{Crop, Detection};
use pippin::harvest::Harvest;
use pippin::infer::{Backend, Models};
use pippin::inputs::Inputs;
use pippin::perceive::{Eyes, Finder};
use pippin::record::{Recorder, Run};
use pippin::tap::{Background, Destination, Item, Lines, Tap, Trouble};
use pippin_wire::{Reason, State};
use serde_json::json;

use crate::bench::{Bench, eventually};
use crate::camera::{SERIAL, Script, TREE};
use crate::controller::{Heard, serve};

const CONFIG: &str = "
    pick = { min_diameter_mm = 40, max_diameter_sd_mm = 20 }
    record = { quota_mb = 100, before_s = 0.3 }
    [arm]
    calibration = 'arm.json'
    workspace = [{ min_mm = [-2000, -2000, 0], max_mm = [2000, 2000, 3000] }]";

pub const QUICK: Deadlines = Deadlines {
    frame: Duration::from_millis(700),
    warm_up: Duration::ZERO,
    blind: Duration::from_secs(3),
    call: Duration::from_secs(4),
    retry: Duration::from_millis(50),
};

#[derive(Clone, Copy, PartialEq)]
pub enum Breakage {
    GpuError,
    PanicInPipeline,
    StuckDisk,
    PanicInOutput,
}

type Switch = Arc<Mutex<Option<Breakage>>>;

/// The networks' answers on the tree, worked out once.
struct Remembered(Vec<Crop>, Switch);

impl Eyes for Remembered {
    fn detect(&mut self, _: &Frame, _: f32) -> Result<Vec<Detection>> {
        let breakage = *self.1.lock().unwrap();
        match breakage {
            Some(Breakage::GpuError) => bail!("the GPU failed"),
            Some(Breakage::PanicInPipeline) => panic!("a staged panic"),
            _ => Ok(self.0.iter().map(|crop| crop.detection).collect()),
        }
    }

    fn segment(&mut self, _: &Frame, _: &[Detection]) -> Result<Vec<Crop>> {
        Ok(self.0.clone())
    }
}

struct OnDisk(Recorder, Switch);

impl Tap for OnDisk {
    fn wants_given(&self) -> bool {
        self.0.wants_given()
    }

    fn take(&mut self, item: &Item) -> Result<()> {
        let breakage = || *self.1.lock().unwrap();
        while breakage() == Some(Breakage::StuckDisk) {
            std::thread::sleep(Duration::from_millis(10));
        }
        assert!(breakage() != Some(Breakage::PanicInOutput), "a staged panic");
        self.0.take(item)
    }

    fn finish(&mut self) -> Result<()> {
        self.0.finish()
    }
}

pub struct Rig {
    /// It records into `disk/a.mcap`.
    pub bench: Bench,
    pub camera: Script,
    pub health: Health,
    heard: Arc<Mutex<Heard>>,
    switch: Switch,
    stop: Arc<AtomicBool>,
    daemon: Option<JoinHandle<Result<()>>>,
    controller: Option<JoinHandle<()>>,
}

impl Rig {
    /// Returns once live targets are on offer. `jsonl` is where its lines go.
    pub fn start(jsonl: &str) -> Self {
        Self::keeping(Keep::All, jsonl)
    }

    pub fn keeping(keep: Keep, jsonl: &str) -> Self {
        let (bench, camera, health) = (Bench::empty(), Script::new(), Health::new(String::new()));
        let (heard, switch, stop): (Arc<Mutex<Heard>>, Switch, Arc<AtomicBool>) =
            Default::default();
        let theirs = (bench.path("tty"), camera.clone(), heard.clone());
        let controller = std::thread::spawn(|| serve(theirs.0, theirs.1, theirs.2));
        let paths = ["tty", "disk/a.mcap", jsonl].map(|name| bench.path(name));
        let theirs = (camera.clone(), health.clone(), switch.clone(), stop.clone());
        let daemon =
            std::thread::spawn(move || run(keep, paths, theirs.0, theirs.1, theirs.2, theirs.3));
        let rig = Self {
            bench,
            camera,
            health,
            heard,
            switch,
            stop,
            daemon: Some(daemon),
            controller: Some(controller),
        };
        rig.await_offer();
        rig
    }

    pub fn heard(&self) -> MutexGuard<'_, Heard> {
        self.heard.lock().unwrap()
    }

    pub fn set(&self, breakage: Option<Breakage>) {
        *self.switch.lock().unwrap() = breakage;
    }

    #[track_caller]
    pub fn await_offer(&self) {
        let offers = self.heard().offers;
        eventually("an offer", || self.heard().offers > offers + 3);
    }

    #[track_caller]
    pub fn await_state(&self, state: State, reason: Reason) {
        let is = || self.heard().outlook.map(|outlook| (outlook.state, outlook.reason));
        eventually(&format!("{state:?}, {reason:?}"), || is() == Some((state, reason)));
        assert_eq!(self.heard().targets, 0);
    }

    #[track_caller]
    pub fn await_trouble(&self, trouble: Trouble, words: &str) {
        let why = || self.health.report().troubles.remove(&trouble);
        eventually(words, || why().is_some_and(|why| why.contains(words)));
    }

    #[track_caller]
    pub fn await_recovery(&self) {
        eventually("recovery", || self.health.report().is_healthy());
        self.await_offer();
    }

    /// Waits for the daemon to end by itself.
    pub fn outcome(&mut self) -> Result<()> {
        eventually("the end", || self.daemon.as_ref().unwrap().is_finished());
        assert_eq!(self.heard().stale_offers, 0);
        self.daemon.take().unwrap().join().unwrap()
    }

    pub fn stop(&mut self) -> Result<()> {
        self.stop.store(true, Ordering::Relaxed);
        self.outcome()
    }
}

impl Drop for Rig {
    fn drop(&mut self) {
        self.stop.store(true, Ordering::Relaxed);
        self.set(None);
        self.camera.state().fault = None;
        (self.heard().done, self.heard().unplugged) = (true, false);
        self.controller.take().unwrap().join().unwrap();
    }
}

fn run(
    keep: Keep,
    [port, first, jsonl]: [std::path::PathBuf; 3],
    camera: Script,
    health: Health,
    switch: Switch,
    stop: Arc<AtomicBool>,
) -> Result<()> {
    let (mut config, models, inputs) =
        (toml::from_str::<Config>(CONFIG)?, Models::shipped()?, Inputs::new([]));
    config.record.keep = keep;
    let arm = json!({"arm": 0, "rotation": [[1, 0, 0], [0, 1, 0], [0, 0, 1]], "translation_mm": [0, 0, 0]});
    let calibration =
        serde_json::from_value(json!({"version": 1, "camera_serial": SERIAL, "arms": [arm]}))?;
    let harvest = Harvest::new(config.pick, config.arm.arms(Some(&calibration))?);

    let mut workers = Workers::start(Backend::Builtin, &models)?;
    let found = workers.eyes.detect(&TREE, config.detect.min_score)?;
    workers.eyes = Box::new(Remembered(workers.eyes.segment(&TREE, &found)?, switch.clone()));
    let pipeline =
        Pipeline::new(&config, Some(calibration.clone()), workers, Finder::Detector, false);

    let robot = Robot::new(Line::to_device(&port, config.arm.baud, true)?, None, stop.clone());
    let series = Recorder::check(&first, config.record, &inputs, true)?;
    let run = Run {
        pippin: "test".into(),
        started_us: 1,
        source: "realsense".into(),
        config,
        calibration: Some(calibration),
        simulated: false,
        backend: Backend::Tensorrt,
        models: (&models).into(),
        given_boxes: false,
    };
    let background = vec![
        Background::start("--jsonl", Box::new(Lines::from(Destination::open(&jsonl, &inputs)?)))?,
        Background::start(
            "--record",
            Box::new(OnDisk(Recorder::new(series, run, inputs, true), switch)),
        )?,
    ];
    health.ready(Backend::Builtin)?;
    let mut feed = Feed::Camera(Live::start(move || camera.open(), QUICK, false)?);
    let mut daemon = Daemon {
        pipeline,
        robot: Some(robot),
        realtime: false,
        playback: None,
        stop,
        health: health.clone(),
    };
    daemon.run(&mut feed, Journal::new(harvest, vec![&mut health.clone()], background))
}
