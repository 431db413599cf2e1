//! Reads the files that users supply, within limits on their size, and writes files whole.

use std::fs::{self, File, Permissions};
use std::io::{BufWriter, Read, Write};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

use anyhow::Context;
use encoding_rs::{Encoding, UTF_8};
use serde::de::DeserializeOwned;
use sha2::{Digest, Sha256};

use crate::error::{BadInput, Blame};

const MAX_BYTES: u64 = 512 << 20;
/// Parsed, a text takes many times its size.
const MAX_SETTINGS_BYTES: u64 = 1 << 20;

pub fn read(path: &Path) -> Result<Vec<u8>, BadInput> {
    read_within(path, MAX_BYTES)
}

fn read_within(path: &Path, limit: u64) -> Result<Vec<u8>, BadInput> {
    let too_large =
        || BadInput::file(path, format!("larger than the limit of {} MiB", limit >> 20));
    let file = File::open(path).blame(path)?;
    let stated = file.metadata().blame(path)?.len();
    if stated > limit {
        return Err(too_large());
    }
    let mut bytes = Vec::new();
    bytes.try_reserve_exact(stated as usize).blame(path)?;
    // A pipe or a device states no length.
    let length = file.take(limit + 1).read_to_end(&mut bytes).blame(path)?;
    if length as u64 > limit { Err(too_large()) } else { Ok(bytes) }
}

/// UTF-8, or what a byte-order mark says it is.
pub fn read_text(path: &Path) -> Result<String, BadInput> {
    read(path).map(text)
}

/// The text of a configuration, intrinsics, calibration or manifest, which is never long.
pub fn read_settings(path: &Path) -> Result<String, BadInput> {
    read_within(path, MAX_SETTINGS_BYTES).map(text)
}

fn text(bytes: Vec<u8>) -> String {
    let decode = |bytes: &[u8]| UTF_8.decode(bytes).0.into_owned();
    match Encoding::for_bom(&bytes) {
        Some(_) => decode(&bytes),
        None => String::from_utf8(bytes).unwrap_or_else(|invalid| decode(invalid.as_bytes())),
    }
}

pub fn read_json<T: DeserializeOwned>(path: &Path) -> Result<T, BadInput> {
    parse_json(path, &read_text(path)?)
}

pub fn read_json_settings<T: DeserializeOwned>(path: &Path) -> Result<T, BadInput> {
    parse_json(path, &read_settings(path)?)
}

pub fn parse_json<T: DeserializeOwned>(path: &Path, text: &str) -> Result<T, BadInput> {
    let mut json = serde_json::Deserializer::from_str(text);
    let value = serde_path_to_error::deserialize(&mut json).blame(path)?;
    json.end().blame(path)?;
    Ok(value)
}

/// What is in a folder and not hidden, in the order of the names' bytes.
pub fn list(folder: &Path) -> Result<Vec<PathBuf>, BadInput> {
    let mut names = Vec::new();
    for entry in fs::read_dir(folder).blame(folder)? {
        names.push(entry.blame(folder)?.file_name());
    }
    names.retain(|name| !name.as_encoded_bytes().starts_with(b"."));
    names.sort();
    Ok(names.iter().map(|name| folder.join(name)).collect())
}

/// What must not leave a file half written.
#[derive(Clone, Copy, PartialEq)]
pub enum Outlast {
    Kill,
    /// It waits for the disk.
    PowerCut,
}

/// The file takes its name, and any other's place, only once it is whole. Until then it is hidden.
pub fn write_whole(
    path: &Path,
    outlast: Outlast,
    fill: impl FnOnce(&mut BufWriter<&File>) -> anyhow::Result<()>,
) -> anyhow::Result<()> {
    let write = || {
        let folder = folder_of(path);
        fs::create_dir_all(folder)?;
        let as_any_file = Permissions::from_mode(0o666); // less the umask
        let partial = tempfile::Builder::new().permissions(as_any_file).tempfile_in(folder)?;
        let mut out = BufWriter::new(partial.as_file());
        fill(&mut out)?;
        out.flush()?;
        drop(out);
        if outlast == Outlast::PowerCut {
            partial.as_file().sync_all()?;
        }
        partial.persist(path).map_err(|failed| failed.error)?;
        anyhow::Ok(())
    };
    write().with_context(|| format!("cannot write {}", path.display()))
}

/// The same for every name and link of one file.
pub fn identity(path: &Path) -> Option<(u64, u64)> {
    fs::metadata(path).ok().map(|file| (file.dev(), file.ino()))
}

/// That of a bare name is the current one.
pub fn folder_of(file: &Path) -> &Path {
    file.parent().filter(|folder| !folder.is_empty()).unwrap_or(".".as_ref())
}

/// In any letter case.
pub fn ends_in(path: &Path, extension: &str) -> bool {
    path.extension().is_some_and(|ending| ending.eq_ignore_ascii_case(extension))
}

pub fn check_version(stated: &serde_json::Value, known: u32) -> Result<(), String> {
    if *stated == known {
        Ok(())
    } else {
        Err(format!("version is {stated}, and this release reads {known}"))
    }
}

/// In hexadecimal.
pub fn sha256(bytes: impl AsRef<[u8]>) -> String {
    hex::encode(Sha256::digest(bytes))
}
