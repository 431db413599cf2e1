//! All that the checks know of the machine, so that tests can make one up.

use std::fs::{self, Metadata};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result};
use nix::unistd;

use super::{quoted, service};
use crate::daemon::{Deadlines, Health, Report};
use crate::source::realsense::{self, Attached};

pub struct Machine {
    /// `/`, but in tests.
    pub root: PathBuf,
    pub user: User,
    /// Those that are running, or why one does not answer.
    pub daemons: Result<Vec<Report>>,
    /// The RealSense SDK's version.
    pub sdk: Result<String>,
    /// Lists the cameras through the SDK, given sysfs.
    pub survey: fn(&Path) -> Result<Vec<Attached>>,
    /// A survey that takes longer has hung.
    pub patience: Duration,
    pub free_bytes: fn(&Path) -> Result<u64>,
}

pub struct User {
    pub name: String,
    pub uid: u32,
    pub groups: Vec<u32>,
    /// The folder above Pippin's own.
    pub cache: PathBuf,
}

impl Machine {
    pub fn this() -> Result<Self> {
        let uid = unistd::geteuid();
        let groups = unistd::getgroups()?.into_iter().chain([unistd::getegid()]);
        let user = User {
            name: unistd::User::from_uid(uid)?.map_or(uid.to_string(), |user| user.name),
            uid: uid.as_raw(),
            groups: groups.map(unistd::Gid::as_raw).collect(),
            cache: dirs::cache_dir().context("there is no cache folder: set XDG_CACHE_HOME")?,
        };
        Ok(Self {
            root: "/".into(),
            user,
            daemons: Health::ask_all(),
            sdk: realsense::sdk::version().map_err(Into::into),
            survey: realsense::attached,
            patience: Deadlines::default().call,
            free_bytes: |folder| {
                let disk = nix::sys::statvfs::statvfs(folder)?;
                Ok(disk.blocks_available() * disk.fragment_size())
            },
        })
    }

    /// Where one of the system's own absolute paths lies.
    pub(super) fn path(&self, path: &str) -> PathBuf {
        self.root.join(path.trim_start_matches('/'))
    }

    pub(super) fn read(&self, path: &str) -> Option<String> {
        fs::read(self.path(path)).ok().map(String::from_utf8_lossy_owned)
    }

    /// Each process's id, with one file of its folder in `/proc`.
    pub(super) fn processes(&self, file: &str) -> impl Iterator<Item = (u32, String)> {
        let entries = fs::read_dir(self.path("/proc")).into_iter().flatten().flatten();
        let ids = entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok());
        ids.filter_map(move |id| Some((id, self.read(&format!("/proc/{id}/{file}"))?)))
    }

    pub(super) fn daemons(&self) -> &[Report] {
        self.daemons.as_deref().unwrap_or_default()
    }

    /// The command that opens `file`, and what to `change` in it.
    pub fn edit(&self, file: &Path, change: &str) -> String {
        let may = file.metadata().is_ok_and(|file| self.user.may_write(&file));
        let editor = if may || !file.exists() { "editor" } else { "sudoedit" };
        format!("{editor} {}  # {change}", quoted(file))
    }
}

impl User {
    pub fn is_service(&self) -> bool {
        self.name == service::USER
    }

    /// And read.
    pub(super) fn may_write(&self, file: &Metadata) -> bool {
        let shift = match () {
            _ if file.uid() == self.uid => 6,
            _ if self.groups.contains(&file.gid()) => 3,
            _ => 0,
        };
        self.uid == 0 || (file.mode() >> shift) & 0o6 == 0o6
    }
}
