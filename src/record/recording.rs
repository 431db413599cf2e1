//! The files of one run, found from what the user names.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use super::format::{Heading, Run};
use super::reader::{Entry, Pictures, Reader, read_heading};
use super::series::Series;
use crate::camera::Timing;
use crate::config::Config;
use crate::error::{BadInput, Blame};
use crate::infer::Backend;
use crate::source::{Frames, rosbag};

#[derive(Clone)]
pub struct Recording {
    pub run: Run,
    /// The one that was named, and the same run's later ones beside it.
    pub files: Vec<PathBuf>,
}

impl Recording {
    /// `None` if `path` is neither one of Pippin's nor a folder of them.
    pub fn find(path: &Path) -> Result<Option<Self>, BadInput> {
        if path.is_dir() {
            return Self::only_one_in(path);
        }
        let Some(Heading { run, .. }) = read_heading(path)? else { return Ok(None) };
        let same_run = |later: &PathBuf| {
            read_heading(later)
                .is_ok_and(|its| its.is_some_and(|its| its.run.started_us == run.started_us))
        };
        let later = Series::after(path).blame(path)?.into_iter().filter(same_run);
        Ok(Some(Self { files: [path.into()].into_iter().chain(later).collect(), run }))
    }

    fn only_one_in(folder: &Path) -> Result<Option<Self>, BadInput> {
        let files = rosbag::storage_files(folder)?;
        if !files.iter().any(|file| matches!(read_heading(file), Ok(Some(_)))) {
            return Ok(None);
        }
        let mut runs = Self::gather(&[folder.into()])?;
        if let [_, .., newest] = &runs[..] {
            let (count, newest) = (runs.len(), newest.files[0].display());
            let why = format!("it holds {count} runs: name the file of one, such as {newest}");
            return Err(BadInput::file(folder, why));
        }
        Ok(runs.pop())
    }

    /// The runs in some files and folders, oldest first, with each part once however often it is there.
    pub fn gather(paths: &[PathBuf]) -> Result<Vec<Self>, BadInput> {
        let mut runs = BTreeMap::new();
        for path in paths {
            let files = match fs::metadata(path).blame(path)?.is_dir() {
                true => fs::read_dir(path)
                    .blame(path)?
                    .map(|file| Ok(file?.path()))
                    .collect::<std::io::Result<_>>()
                    .blame(path)?,
                false => Self::find(path)?.map_or(Vec::new(), |recording| recording.files),
            };
            let mut found = false;
            for file in files {
                let heading =
                    read_heading(&file).inspect_err(|why| log::warn!("{why}; it is left out"));
                let Ok(Some(Heading { run, part, .. })) = heading else { continue };
                let (_, parts) = runs.entry(run.started_us).or_insert((run, BTreeMap::new()));
                // Of two copies, one may have been taken while it was being written.
                let copy = (fs::metadata(&file).blame(&file)?.len(), file);
                parts
                    .entry(part)
                    .and_modify(|other| *other = copy.clone().max(std::mem::take(other)))
                    .or_insert(copy);
                found = true;
            }
            if !found {
                return Err(BadInput::file(
                    path,
                    "no recording of Pippin's is there: make one with `pippin run SOURCE --record FILE.mcap`",
                ));
            }
        }
        let whole = |(run, parts): (Run, BTreeMap<u64, (u64, PathBuf)>)| Self {
            run,
            files: parts.into_values().map(|copy| copy.1).collect(),
        };
        Ok(runs.into_values().map(whole).collect())
    }

    /// What to replay it with: what is particular to the machine that recorded is left out.
    pub fn settings(&self) -> Config {
        let mut config = Config { record: Default::default(), ..self.run.config.clone() };
        config.detect.models.take_if(|folder| !(folder.is_absolute() && folder.exists()));
        config.detect.backend =
            if self.run.backend == Backend::Builtin { Backend::Builtin } else { Backend::Auto };
        if let Some(file) = &mut config.arm.calibration {
            *file = std::path::absolute(&self.files[0]).unwrap_or_default(); // it holds a copy
        }
        config
    }

    pub fn entries(
        &self,
        pictures: Pictures,
    ) -> impl Iterator<Item = Result<Entry, BadInput>> + Send + use<> {
        let (mut files, mut reader) = (self.files.clone().into_iter(), None::<Reader>);

        let mut next = move || loop {
            if let Some(reader) = &mut reader
                && let Some(entry) = reader.next_entry(pictures)?
            {
                return Ok(Some(entry));
            }
            let Some(path) = files.next() else { return Ok(None) };
            reader = Some(Reader::open(path)?);
        };
        std::iter::from_fn(move || next().transpose())
    }

    /// Its pictures alone, as of any other recording.
    pub fn frames(&self) -> Frames {
        let mut first_ms = None;
        Box::new(self.entries(Pictures::Decode).filter_map(move |entry| match entry {
            Ok(Entry::Frame(recorded)) => {
                let mut frame = recorded.frame?;
                if let Timing::At { ms } = &mut frame.timing {
                    *ms = ms.saturating_sub(*first_ms.get_or_insert(*ms));
                }
                Some(Ok(frame))
            }
            other => other.err().map(Err),
        }))
    }
}
