//! How the daemon is doing, for `pippin status` and for systemd. The run only updates a value:
//! other threads do the talking.

use std::collections::BTreeMap;
use std::fs::{self, DirBuilder, Permissions};
use std::io::{self, ErrorKind, Read};
use std::os::unix::fs::{DirBuilderExt, PermissionsExt};
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use pippin_wire::{Outlook, ToController};
use sd_notify::NotifyState;
use serde::{Deserialize, Serialize};

use crate::infer::Backend;
use crate::numbers::rounded;
use crate::tap::{Event, Note, Picks, Processed, Tap, Trouble};
use crate::threads::{self, Lock};

/// The service's runtime folder.
const SERVICE_FOLDER: &str = "/run/pippin";
const NOTIFY_PERIOD: Duration = Duration::from_millis(200);
/// With no frame, tick or attempt at the camera for this long, it is stuck.
const STALL: Duration = Duration::from_secs(10);
/// The frame rate is over at least this long.
const RATE_SPAN: Duration = Duration::from_secs(1);

/// What `pippin status --json` prints.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Report {
    pub pid: u32,
    pub source: String,
    /// Absent while it starts.
    pub backend: Option<Backend>,
    pub uptime_s: u64,
    pub stalled: bool,
    pub troubles: BTreeMap<Trouble, String>,
    pub frames: u64,
    pub frames_per_s: f64,
    pub last_frame_age_s: Option<f64>,
    /// Of the last frame.
    pub processing_ms: f64,
    pub fruit_in_view: usize,
    /// What the controller was last told, unless that was a greeting.
    pub outlook: Option<Outlook>,
    pub live: bool,
    pub picks: Picks,
}

impl Report {
    pub fn is_healthy(&self) -> bool {
        self.backend.is_some() && !self.stalled && self.troubles.is_empty()
    }

    pub fn verdict(&self) -> &'static str {
        match self.backend {
            None => "starting",
            _ if self.stalled => "stalled",
            _ if self.is_healthy() => "healthy",
            _ => "in trouble",
        }
    }
}

struct State {
    report: Report,
    started: Instant,
    active: Instant,
    last_frame: Option<Instant>,
    /// When the rate was last worked out, and the frames until then.
    counted: (Instant, u64),
    /// Since systemd was last told.
    progressed: bool,
}

#[derive(Clone)]
pub struct Health(Arc<Mutex<State>>);

/// Removes the socket when dropped.
pub struct Published(PathBuf);

impl Drop for Published {
    fn drop(&mut self) {
        let _ = fs::remove_file(&self.0); // else the next daemon does
    }
}

impl Health {
    pub fn new(source: String) -> Self {
        let (now, report) =
            (Instant::now(), Report { pid: std::process::id(), source, ..Report::default() });
        let state = State {
            report,
            started: now,
            active: now,
            last_frame: None,
            counted: (now, 0),
            progressed: false,
        };
        Self(Arc::new(Mutex::new(state)))
    }

    /// Answers `pippin status` from now on.
    pub fn publish(&self) -> Result<Published> {
        let folder = own_folder().context("there is no home folder")?;
        DirBuilder::new().recursive(true).mode(0o700).create(&folder)?;
        for socket in sockets_in(&folder) {
            if UnixStream::connect(&socket)
                .is_err_and(|why| why.kind() == ErrorKind::ConnectionRefused)
            {
                fs::remove_file(socket).ok(); // a daemon that was killed left it
            }
        }
        let path = folder.join(format!("{}.sock", std::process::id()));
        let (listener, published) = (UnixListener::bind(&path)?, Published(path));
        // It takes no input, so whoever may enter the folder may ask.
        fs::set_permissions(&published.0, Permissions::from_mode(0o666))?;
        let health = self.clone();
        threads::spawn("status", move || {
            for asker in listener.incoming().flatten() {
                let _ = serde_json::to_writer(io::BufWriter::new(asker), &health.report());
            }
        })?;
        Ok(published)
    }

    /// Those of this user's daemons, and the service's.
    pub fn ask_all() -> Result<Vec<Report>> {
        let mut folders: Vec<PathBuf> =
            own_folder().into_iter().chain([SERVICE_FOLDER.into()]).collect();
        folders.dedup();
        let sockets = folders.iter().flat_map(|folder| sockets_in(folder));
        let answering =
            sockets.filter_map(|socket| Some((UnixStream::connect(&socket).ok()?, socket)));
        let reports = answering.map(|(stream, socket)| {
            stream.set_read_timeout(Some(Duration::from_secs(5)))?;
            serde_json::from_reader(io::BufReader::new(stream.take(1 << 20)))
                .with_context(|| format!("the daemon at {} does not answer", socket.display()))
        });
        reports.collect()
    }

    /// Tells systemd so, and from now on feeds its watchdog for as long as there is progress.
    pub fn ready(&self, backend: Backend) -> io::Result<()> {
        let mut state = self.0.locked();
        (state.report.backend, state.active) = (Some(backend), Instant::now());
        let health = self.clone();
        let feed = move || {
            let mut has_failed = false;
            // After a failure it goes on, or systemd would kill a healthy daemon.
            let mut notify = |news: &[NotifyState]| match sd_notify::notify(news) {
                Err(why) if !has_failed => {
                    log::warn!("systemd cannot be told: {why}");
                    has_failed = true;
                }
                _ => {}
            };
            notify(&[NotifyState::Ready]);
            loop {
                std::thread::sleep(NOTIFY_PERIOD);
                if std::mem::take(&mut health.0.locked().progressed) {
                    let trouble = health.report().troubles.into_values().next();
                    let status = trouble.map_or("healthy".into(), |why| why.replace('\n', " "));
                    notify(&[NotifyState::Watchdog, NotifyState::Status(&status)]);
                }
            }
        };
        threads::spawn("systemd", feed).map(drop)
    }

    pub(super) fn progress(&self) {
        let mut state = self.0.locked();
        (state.progressed, state.active) = (true, Instant::now());
    }

    pub fn report(&self) -> Report {
        let state = self.0.locked();
        let age = state.last_frame.map(|at| at.elapsed());
        let flowing = age.is_some_and(|age| age < 2 * RATE_SPAN);
        Report {
            uptime_s: state.started.elapsed().as_secs(),
            stalled: state.report.backend.is_some() && state.active.elapsed() > STALL,
            last_frame_age_s: age.map(|age| rounded(age.as_secs_f64(), 2)),
            frames_per_s: if flowing { state.report.frames_per_s } else { 0.0 },
            ..state.report.clone()
        }
    }
}

impl Tap for Health {
    fn observe(&mut self, processed: &Processed) -> Result<()> {
        self.progress();
        let State { report, last_frame, counted, .. } = &mut *self.0.locked();
        let (now, spent) = (Instant::now(), processed.timeline.total());
        report.frames += 1;
        report.processing_ms = rounded(1000.0 * spent.as_secs_f64(), 1);
        (report.fruit_in_view, *last_frame) = (processed.fruits.len(), Some(now));
        if now - counted.0 >= RATE_SPAN {
            report.frames_per_s =
                rounded((report.frames - counted.1) as f64 / (now - counted.0).as_secs_f64(), 1);
            *counted = (now, report.frames);
        }
        Ok(())
    }

    fn note(&mut self, Note { event, .. }: &Note) -> Result<()> {
        let State { report, active, .. } = &mut *self.0.locked();
        *active = Instant::now();
        report.picks.count(event);
        match event {
            Event::Trouble { trouble, why } => drop(report.troubles.insert(*trouble, why.clone())),
            Event::Recovered { trouble } => drop(report.troubles.remove(trouble)),
            Event::Said { message } => {
                report.live = matches!(message, ToController::Live(..));
                report.outlook = match message {
                    ToController::Greeting { .. } => None,
                    ToController::Outlook(outlook)
                    | ToController::Live(outlook, _)
                    | ToController::Rehearsal(outlook, _) => Some(*outlook),
                };
            }
            _ => {}
        }
        Ok(())
    }
}

fn own_folder() -> Option<PathBuf> {
    Some(dirs::runtime_dir().or_else(dirs::state_dir)?.join("pippin"))
}

fn sockets_in(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    let paths = fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path());
    paths.filter(|path| path.extension().is_some_and(|extension| extension == "sock"))
}
