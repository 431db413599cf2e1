//! The files of one recording, read as one run of messages.

use std::io::Read;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use crate::error::BadInput;
use crate::files::{self, ends_in};
use crate::ros::{Db3File, MAX_RECORD_BYTES, McapFile, Record, Schemas, Shelf, check_record_size};
use crate::source::folder::has_colour_folder;

const ZSTD_MAGIC: [u8; 4] = [0x28, 0xb5, 0x2f, 0xfd];

/// Where a message is: in which file, and how far into it.
pub type Place = (usize, i64);

pub struct Bag {
    parts: Vec<PathBuf>,
    /// Of the topics that have a message.
    pub schemas: Schemas,
    shelf: Shelf,
}

impl Bag {
    pub fn open(path: &Path) -> Result<Self> {
        let parts = parts(path)?.context("not a ROS 2 recording")?;
        let number = |part: &PathBuf| split_name(part).map_or(0, |(_, number)| number);
        for pair in parts.windows(2).filter(|pair| number(&pair[1]) - number(&pair[0]) > 1) {
            log::warn!("a part of the recording is missing before {}", pair[1].display());
        }
        let (mut schemas, shelf) = (Schemas::new(), Shelf::default());
        for part in &parts {
            schemas.extend(match Storage::open(part, &shelf)? {
                Storage::Db3(file) => file.schemas()?,
                Storage::Mcap(file) => {
                    if file.is_cut() {
                        log::warn!("{} was cut short, and is read up to the cut", part.display());
                    }
                    file.schemas()?
                }
            });
        }
        Ok(Self { parts, schemas, shelf })
    }

    /// The topics whose type is one of `names`.
    pub fn topics_of<'a>(&'a self, names: &'a [&str]) -> impl Iterator<Item = &'a String> {
        self.schemas
            .iter()
            .filter(|(_, name)| names.contains(&name.as_str()))
            .map(|(topic, _)| topic)
    }

    pub fn read(&self, topics: Vec<String>) -> Messages {
        Messages {
            parts: self.parts.clone(),
            part: 0,
            file: None,
            topics,
            shelf: self.shelf.clone(),
        }
    }

    /// The first message on each of `topics` that has one.
    pub fn firsts(&self, mut topics: Vec<String>) -> impl Iterator<Item = Result<Record>> + use<> {
        topics.retain(|topic| self.schemas.contains_key(topic));
        let mut messages = self.read(topics);
        std::iter::from_fn(move || {
            Some(messages.next_message().transpose()?.map(|(_, record)| {
                messages.topics.retain(|topic| *topic != record.topic);
                record
            }))
        })
    }
}

pub struct Messages {
    parts: Vec<PathBuf>,
    part: usize,
    file: Option<Storage>,
    topics: Vec<String>,
    shelf: Shelf,
}

impl Messages {
    pub fn next_message(&mut self) -> Result<Option<(Place, Record)>> {
        while let Some(path) = self.parts.get(self.part).filter(|_| !self.topics.is_empty()) {
            let file = match &mut self.file {
                Some(file) => file,
                none => none.insert(Storage::open(path, &self.shelf)?),
            };
            if let Some((row, mut record)) = file.next_on(&self.topics)? {
                record.data = expand(record.data).with_context(|| record.topic.clone())?;
                return Ok(Some(((self.part, row), record)));
            }
            (self.part, self.file) = (self.part + 1, None);
        }
        Ok(None)
    }
}

enum Storage {
    Mcap(McapFile),
    Db3(Db3File),
}

impl Storage {
    fn open(path: &Path, shelf: &Shelf) -> Result<Self, BadInput> {
        Ok(if ends_in(path, "db3") {
            Self::Db3(Db3File::open(path)?)
        } else {
            Self::Mcap(McapFile::open(path)?.sharing(shelf))
        })
    }

    fn next_on(&mut self, topics: &[String]) -> Result<Option<(i64, Record)>, BadInput> {
        match self {
            Self::Db3(file) => file.next_on(topics),
            Self::Mcap(file) => file.next_on(topics),
        }
    }
}

/// rosbag2 and the RealSense SDK can compress each message by itself. CDR never begins as zstd does.
pub fn expand(data: Vec<u8>) -> Result<Vec<u8>> {
    if !data.starts_with(&ZSTD_MAGIC) {
        return Ok(data);
    }
    let stated = zstd::zstd_safe::get_frame_content_size(&data).ok().flatten().unwrap_or(0);
    check_record_size(stated)?;
    let mut expanded = Vec::new();
    let stream = zstd::Decoder::with_buffer(&data[..])?.single_frame();
    let read = stream.take(MAX_RECORD_BYTES + 1).read_to_end(&mut expanded);
    check_record_size(read.context("a compressed message is damaged")? as u64)?;
    Ok(expanded)
}

fn is_storage(path: &Path) -> bool {
    ends_in(path, "mcap") || ends_in(path, "db3")
}

/// The `.mcap` and `.db3` files that `path` stands for, whether or not they belong together.
pub fn storage_files(path: &Path) -> Result<Vec<PathBuf>, BadInput> {
    // Frames may have a recording beside them, and rosbag2's folder some pictures of its user's.
    let is_rosbag2 = path.join("metadata.yaml").exists() && !path.join("color").is_dir();
    if has_colour_folder(path) && !is_rosbag2 {
        return Ok(Vec::new());
    }
    let mut files = if path.is_dir() { files::list(path)? } else { vec![path.to_owned()] };
    let is_packed = |file: &&PathBuf| {
        let unpacked = file.with_extension("");
        ends_in(file, "zstd") && is_storage(&unpacked) && !files.contains(&unpacked)
    };
    if let Some(packed) = files.iter().find(is_packed) {
        return Err(BadInput::file(
            packed,
            "it is compressed as a whole: unpack it first, with `zstd -d FILE.zstd -o FILE`",
        ));
    }
    files.retain(|file| is_storage(file));
    Ok(files)
}

/// The files of the recording at `path`, in order; `None` if it is not one.
pub fn parts(path: &Path) -> Result<Option<Vec<PathBuf>>, BadInput> {
    let mut files = storage_files(path)?;
    files.sort_by(|a, b| natord::compare(&a.to_string_lossy(), &b.to_string_lossy()));
    for pair in files.windows(2) {
        match (split_name(&pair[0]), split_name(&pair[1])) {
            (Some((a, earlier)), Some((b, later))) if a == b && earlier < later => {}
            _ => {
                let [a, b] = [0, 1].map(|which| pair[which].display());
                return Err(BadInput(format!(
                    "{a} and {b} are not parts of one recording: name one file"
                )));
            }
        }
    }
    Ok((!files.is_empty()).then_some(files))
}

/// rosbag2 names a part `NAME_0` up to ROS 2 Kilted, and `0_NAME_2026_05_22-14_03_59` from Lyrical on.
fn split_name(part: &Path) -> Option<(String, u64)> {
    const TIME: &[u8] = b"_0000_00_00-00_00_00";
    let stem = part.file_stem()?.to_string_lossy();
    let is_time = |text: &str| {
        text.bytes().map(|it| if it.is_ascii_digit() { b'0' } else { it }).eq(TIME.iter().copied())
    };
    let (number, name) = match stem.split_at_checked(stem.len().saturating_sub(TIME.len())) {
        Some((untimed, time)) if is_time(time) => untimed.split_once('_')?,
        _ => stem.rsplit_once('_').map(|(name, number)| (number, name))?,
    };
    Some((name.into(), number.parse().ok()?))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn parts_are_numbered_as_either_generation_of_rosbag2_names_them() {
        for (file, name, number) in [
            ("row_3_12.db3", "row_3", 12),
            ("rosbag2_2026_05_22-14_03_59_1.mcap", "rosbag2_2026_05_22-14_03_59", 1),
            ("10_row_3_2026_05_22-14_03_59.mcap", "row_3", 10),
        ] {
            assert_eq!(split_name(file.as_ref()), Some((name.into(), number)));
        }
    }
}
