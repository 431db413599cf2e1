//! Room and permission for what a run writes: its engines, and its recordings.

use std::path::Path;

use super::{Check, Finding, Machine, Plan, quoted, service};
use crate::files;

/// Enough for the engines and the journal, and for a recording to begin.
const MIN_FREE_MB: u64 = 1000;

pub(super) fn examine(machine: &Machine, plan: &Plan) -> Vec<Finding> {
    let cache = machine.user.cache.join("pippin");
    // Pippin makes its cache, but not a recording's folder.
    let nearest = cache.ancestors().find(|folder| folder.exists()).unwrap_or(&cache);
    let mut findings = vec![folder(machine, nearest, "engines")];
    if let Some(first) = &plan.record {
        let place = files::folder_of(first);
        let is_confined =
            machine.user.is_service() && !place.starts_with(machine.path(service::HOME));
        findings.push(if is_confined && !service::is_opened(machine, place) {
            let name = place.display();
            let fix =
                format!("sudo systemctl edit pippin  # add ReadWritePaths={name}; pippin-live too");
            Check::Disk.fail(format!("the service's hardening keeps it from writing {name}"), fix)
        } else {
            folder(machine, place, "recordings")
        });
        if plan.config.record.quota_mb.is_none() {
            let fix = plan.edit(machine, "set record.quota_mb");
            findings.push(Check::Disk.warn("with no quota, recordings will fill the disk", fix));
        }
    }
    findings
}

fn folder(machine: &Machine, path: &Path, purpose: &str) -> Finding {
    let (name, word, user) = (path.display(), quoted(path), &machine.user);
    if !path.metadata().is_ok_and(|folder| folder.is_dir() && user.may_write(&folder)) {
        let found = format!("{} cannot write {purpose} in {name}", user.name);
        let own = if purpose == "engines" { quoted(user.cache.join("pippin")) } else { word };
        return Check::Disk.fail(found, format!("sudo install -d -o {} {own}", quoted(&user.name)));
    }
    let make_room = format!("sudo du -xhd1 {word}  # delete what you can spare on that disk");
    match (machine.free_bytes)(path).map(|bytes| bytes / 1_000_000) {
        Ok(mb @ MIN_FREE_MB..) => {
            Check::Disk.ok(format!("{} GB for {purpose} in {name}", mb / 1000))
        }
        Ok(mb) => Check::Disk.fail(format!("only {mb} MB for {purpose} in {name}"), make_room),
        Err(why) => Check::Disk.fail(format!("{name}: {why}"), format!("df {word}")),
    }
}
