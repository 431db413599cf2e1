//! Ways to watch the pipeline. A tap sees each frame's results and changes none of them.

mod background;
mod destination;
mod event;
mod export;
mod jsonl;
mod overlay;
mod timeline;
mod trace;

use std::sync::Arc;

use anyhow::Result;

pub use background::{Background, Keeping, Missed};
pub use destination::Destination;
pub use event::{Event, Note, Picks, Trouble};
pub use export::Export;
pub use jsonl::{FrameLine, FruitEntry, Lines};
pub use overlay::{Overlays, save_overlay};
pub use timeline::{Stage, Timeline, milliseconds};
pub use trace::Trace;

use crate::camera::Frame;
use crate::fruit::{Crop, Fruit};
use crate::harvest::{Harvest, Look, View};

/// All that became of one frame.
pub struct Processed {
    /// Counts from 0.
    pub index: u64,
    pub frame: Frame,
    pub view: View,
    pub fruits: Vec<Fruit>,
    /// One for each of `fruits`.
    pub crops: Vec<Crop>,
    pub(crate) given: Option<Given>,
    pub timeline: Timeline,
}

/// All that a frame's decisions were made from.
pub struct Given {
    /// As it was before this frame.
    pub before: Harvest,
    pub look: Look,
}

impl Processed {
    /// Only for a tap that [asks for it](Tap::wants_given).
    pub fn given(&self) -> &Given {
        self.given.as_ref().expect("the tap said that it wants this")
    }
}

/// What a tap is shown, in the order in which the harvest consumed it.
#[derive(Clone)]
pub enum Item {
    Frame(Arc<Processed>),
    Note(Arc<Note>),
}

impl Item {
    pub fn note(at_ms: u64, event: Event) -> Self {
        Self::Note(Arc::new(Note { at_ms, event }))
    }

    pub fn at_ms(&self) -> u64 {
        match self {
            Self::Frame(processed) => processed.view.at_ms,
            Self::Note(note) => note.at_ms,
        }
    }

    pub fn picture_bytes(&self) -> usize {
        let Self::Frame(processed) = self else { return 0 };
        let Frame { colour, depth, .. } = &processed.frame;
        colour.raw().1.len() + depth.as_ref().map_or(0, |depth| 2 * depth.image.len())
    }
}

pub trait Tap {
    /// Whether it calls [`Processed::given`], which costs each frame a copy of all the tracks.
    fn wants_given(&self) -> bool {
        false
    }

    fn observe(&mut self, _processed: &Processed) -> Result<()> {
        Ok(())
    }

    fn note(&mut self, _note: &Note) -> Result<()> {
        Ok(())
    }

    /// In place of those two, for a tap that holds on to what it is shown.
    fn take(&mut self, item: &Item) -> Result<()> {
        match item {
            Item::Frame(processed) => self.observe(processed),
            Item::Note(note) => self.note(note),
        }
    }

    /// Called once, however the run ends.
    fn finish(&mut self) -> Result<()> {
        Ok(())
    }
}

impl Tap for indicatif::ProgressBar {
    fn observe(&mut self, _: &Processed) -> Result<()> {
        self.inc(1);
        Ok(())
    }

    fn finish(&mut self) -> Result<()> {
        self.finish_and_clear();
        Ok(())
    }
}
