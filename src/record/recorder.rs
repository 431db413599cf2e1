//! The tap behind `--record`: it writes each item, and starts a new file when one is full or fails.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow};

use super::clips::Clips;
use super::file::RecordingFile;
use super::format::{FORMAT_VERSION, Heading, Run};
use super::quota::{self, MAX_FILE_BYTES, MB, Quota};
use super::series::Series;
use crate::config::{Keep, Record};
use crate::error::{BadInput, Blame};
use crate::files;
use crate::inputs::Inputs;
use crate::tap::{Event, Item, Missed, Note, Tap};

/// Room for the messages around one frame's pictures.
const SLACK_BYTES: u64 = MB / 2;
const RETRY: Duration = Duration::from_secs(2);

pub struct Recorder {
    series: Series,
    run: Run,
    quota: Option<Quota>,
    live: bool,
    clips: Option<Clips>,
    file: Option<(PathBuf, RecordingFile)>,
    /// The most that the present one may hold.
    file_bytes: u64,
    next_frame: Option<u64>,
    /// What it has been told of since its last frame.
    missed: Missed,
    /// How many files it has begun.
    parts: u64,
    /// When writing last failed, and why.
    failure: Option<(Instant, String)>,
}

impl Recorder {
    /// If `first` exists, a daemon goes on with the next number, and any other run is refused.
    pub fn check(
        first: &Path,
        settings: Record,
        inputs: &Inputs,
        live: bool,
    ) -> Result<Series, BadInput> {
        if !files::ends_in(first, "mcap") {
            return Err(BadInput::file(first, "the name of a recording must end in .mcap"));
        }
        inputs.make_way(first)?;
        let series = Series::new(first);
        if let Some((_, existing)) = series.members().blame(first)?.first()
            && !live
            && settings.quota_mb.is_none()
        {
            return Err(BadInput::file(
                existing,
                "it exists, and a recording is never overwritten: choose another name",
            ));
        }
        tempfile::tempfile_in(series.folder()).blame(first)?;
        Ok(series)
    }

    pub fn new(series: Series, run: Run, inputs: Inputs, live: bool) -> Self {
        let settings = run.config.record;
        let clips = (settings.keep == Keep::Events).then(|| Clips::new(settings));
        Self {
            series,
            run,
            quota: settings.quota_mb.map(|mb| Quota::new(mb, inputs)),
            live,
            clips,
            file: None,
            file_bytes: MAX_FILE_BYTES,
            next_frame: None,
            missed: Missed::default(),
            parts: 0,
            failure: None,
        }
    }

    /// After a failure the file is given up, and another is tried a little later.
    fn write(&mut self, item: &Item, with_pictures: bool) -> Result<()> {
        if let Some((_, why)) = self.failure.as_ref().filter(|(at, _)| at.elapsed() < RETRY) {
            return Err(anyhow!("{why}"));
        }
        let written = self.append(item, with_pictures).with_context(|| {
            let place = self.file.take().map_or(self.series.folder().into(), |(path, _)| path);
            format!("cannot record to {}", place.display())
        });
        self.failure = written.as_ref().err().map(|why| (Instant::now(), format!("{why:#}")));
        written
    }

    fn append(&mut self, item: &Item, with_pictures: bool) -> Result<()> {
        // Depth, which is up to half of it, doubles if it is stored as floats.
        let needed =
            SLACK_BYTES + if with_pictures { item.picture_bytes() as u64 * 3 / 2 } else { 0 };
        if let Some((_, file)) = &self.file
            && !file.has_room(needed, self.file_bytes)?
        {
            self.close_file()?;
        }
        if let (None, Some(quota)) = (&self.file, &self.quota) {
            self.file_bytes = quota.make_room(&self.series, needed)?;
        }
        if self.live {
            quota::check_reserve(&self.series, needed)?;
        }
        let (_, file) = match &mut self.file {
            Some(open) => open,
            None => {
                let opened = self.open_file(item.at_ms())?;
                self.file.insert(opened)
            }
        };
        match item {
            Item::Frame(processed) => {
                // Only the numbers tell for certain which frames were lost, here or on the way here.
                let frames = self
                    .next_frame
                    .map_or(self.missed.frames, |next| processed.index.saturating_sub(next));
                if let Some(event) = (Missed { frames, ..self.missed }).gap() {
                    file.note(&Note { at_ms: item.at_ms(), event })?;
                }
                file.frame(processed, with_pictures)?;
                (self.next_frame, self.missed) = (Some(processed.index + 1), Missed::default());
                Ok(())
            }
            Item::Note(note) => file.note(note),
        }
    }

    fn open_file(&mut self, at_ms: u64) -> Result<(PathBuf, RecordingFile)> {
        let (path, file) = self.series.create_next()?;
        let expendable_as = self.quota.as_ref().map(|_| quota::name_of(&path));
        let heading = Heading {
            format: FORMAT_VERSION,
            part: self.parts,
            expendable_as,
            run: self.run.clone(),
        };
        let file = RecordingFile::new(file, &heading, at_ms, self.live)
            .inspect_err(|_| drop(fs::remove_file(&path)))?;
        self.parts += 1;
        log::info!("recording to {}", path.display());
        Ok((path, file))
    }

    fn close_file(&mut self) -> Result<()> {
        let Some((path, file)) = self.file.take() else { return Ok(()) };
        file.finish().with_context(|| format!("cannot close {}", path.display()))
    }

    fn release(&mut self, ending: bool) -> Result<()> {
        while let Some((item, wanted)) = self.clips.as_mut().and_then(|clips| clips.pop(ending)) {
            self.write(&item, wanted)?;
        }
        Ok(())
    }
}

impl Tap for Recorder {
    fn wants_given(&self) -> bool {
        true
    }

    fn take(&mut self, item: &Item) -> Result<()> {
        if let Item::Note(note) = item
            && let Event::Gap { frames, events } = note.event
        {
            self.missed += Missed { frames, events };
            return Ok(());
        }
        let Some(clips) = &mut self.clips else { return self.write(item, true) };
        clips.push(item.clone());
        self.release(false)
    }

    fn finish(&mut self) -> Result<()> {
        let released = self.release(true);
        let marked = match (self.missed.gap(), &mut self.file) {
            (Some(event), Some((_, file))) => file.note(&Note { at_ms: file.at_ms(), event }),
            _ => Ok(()),
        };
        released.and(marked).and(self.close_file())
    }
}
