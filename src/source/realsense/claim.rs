//! Keeps two daemons from opening one camera, whoever runs them.
//!
//! The claim is a name in Linux's abstract socket namespace. That needs no folder that all users
//! may write, holds against root, and ends with its process however that ends.

use std::fs;
use std::io::ErrorKind;
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixDatagram};
use std::path::Path;

use anyhow::{Context, Result, bail};

pub struct Claim {
    _socket: UnixDatagram,
}

impl Claim {
    /// Fails while another holds it.
    pub fn take(sysfs: &Path, serial: &str) -> Result<Self> {
        let name = SocketAddr::from_abstract_name(prefix(sysfs) + serial);
        match name.and_then(|name| UnixDatagram::bind_addr(&name)) {
            Err(why) if why.kind() == ErrorKind::AddrInUse => {
                bail!("another Pippin has it open: see `pippin status`, and stop that one")
            }
            bound => Ok(Self { _socket: bound.context("it cannot be claimed")? }),
        }
    }

    /// The serials of the cameras that are claimed. Looking takes none.
    pub fn all(sysfs: &Path) -> Vec<String> {
        let (sockets, prefix) = (fs::read("/proc/net/unix"), format!(" @{}", prefix(sysfs)));
        let sockets = String::from_utf8_lossy_owned(sockets.unwrap_or_default());
        sockets.lines().filter_map(|line| Some(line.split_once(&prefix)?.1.into())).collect()
    }
}

/// A made-up sysfs is a machine of its own.
fn prefix(sysfs: &Path) -> String {
    format!("pippin{}/camera/", sysfs.display())
}
