//! Writes frames, and what was found in them, as a frame folder that is valid at every moment.

mod labels;
mod mask;

use std::fs;
use std::io::{ErrorKind, Write};
use std::num::NonZeroU64;
use std::path::{Path, PathBuf};
use std::time::Instant;

use anyhow::{Context, Result, bail};
use image::codecs::png::PngEncoder;
use serde_json::json;

use super::{Processed, Tap};
use crate::camera::{Distortion, Frame, Intrinsics, Timing};
use crate::error::{BadInput, Blame};
use crate::files::{Outlast, write_whole};
use crate::inputs::Inputs;
use crate::numbers::rounded;
use crate::perceive::aligned;
use labels::Labels;

const CONTENTS: [&str; 5] = ["color", "depth", "intrinsic.json", "annotations.json", "masks.json"];

/// A file's name may have 255 bytes, and this leaves room for what is added to it.
const MAX_NAME_BYTES: usize = 200;

/// The labels are rewritten whole, for no more than about one part in this many of the time.
const LABELLING_SHARE: u32 = 20;

pub struct Export {
    folder: PathBuf,
    every: NonZeroU64,
    seen: u64,
    kept: u64,
    /// Left out, of a source that has depth.
    depthless: u64,
    names: Names,
    /// The intrinsics and the depth unit of the first frame, if it had depth.
    camera: Option<(Intrinsics, f32)>,
    /// The times of a sequence's first and last frames.
    span_ms: Option<(u64, u64)>,
    labels: Labels,
    labels_due: Instant,
}

impl Export {
    pub fn check_vacant(folder: &Path) -> Result<(), BadInput> {
        match fs::read_dir(folder).map(|mut entries| entries.next().is_none()) {
            Ok(false) => Err(BadInput::file(folder, "it is not empty: export into a new folder")),
            Err(cause) if cause.kind() != ErrorKind::NotFound => Err(BadInput::file(folder, cause)),
            _ => Ok(()),
        }
    }

    pub fn new(folder: &Path, every: NonZeroU64, inputs: &Inputs) -> Result<Self, BadInput> {
        inputs.make_way(folder)?;
        fs::create_dir_all(folder).blame(folder)?;
        if let Some(taken) = CONTENTS
            .map(|name| folder.join(name))
            .iter()
            .find(|path| path.symlink_metadata().is_ok())
        {
            return Err(BadInput::file(
                taken,
                "it is there already, or another output goes there: choose another place",
            ));
        }
        Ok(Self {
            folder: folder.into(),
            every,
            seen: 0,
            kept: 0,
            depthless: 0,
            names: Names::default(),
            camera: None,
            span_ms: None,
            labels: Labels::new(folder).blame(folder)?,
            labels_due: Instant::now(),
        })
    }

    pub fn contents(&self) -> String {
        let (frames, fruit, folder) = (self.kept, self.labels.count(), self.folder.display());
        format!("{folder} holds {frames} frame(s), with {fruit} model-labelled box(es)")
    }

    /// Takes back the frames that came before depth began.
    fn start_again(&mut self) -> Result<()> {
        let colour = self.folder.join("color");
        fs::remove_dir_all(&colour)
            .with_context(|| format!("cannot remove {}", colour.display()))?;
        (self.depthless, self.seen, self.kept, self.span_ms) = (self.seen, 0, 0, None);
        (self.labels, self.labels_due) = (Labels::new(&self.folder)?, Instant::now());
        Ok(())
    }

    /// Depth goes first, since a colour picture is what makes a frame.
    fn write_pictures(&mut self, frame: &Frame, name: &str) -> Result<()> {
        let camera = frame.depth.as_ref().map(|depth| (depth.intrinsics, depth.metres_per_unit));
        if self.kept == 0 {
            self.camera = camera;
            self.write_intrinsic()?;
        } else if !is_same_camera(camera, self.camera) {
            bail!(BadInput(format!(
                "the camera's intrinsics or depth unit change at {}, and a frame folder has one \
                 camera: {} holds the frames before it",
                frame.name,
                self.folder.display()
            )));
        }
        let path = |kind: &str| self.folder.join(kind).join(format!("{name}.png"));
        if let Some(depth) = &frame.depth {
            write_whole(&path("depth"), Outlast::Kill, |file| {
                Ok(aligned(depth).write_with_encoder(PngEncoder::new(file))?)
            })?;
        }
        write_whole(&path("color"), Outlast::Kill, |file| {
            Ok(frame.colour.rgb().write_with_encoder(PngEncoder::new(file))?)
        })
    }

    fn write_intrinsic(&self) -> Result<()> {
        let Some((camera, metres_per_unit)) = self.camera else { return Ok(()) };
        let Intrinsics { width, height, fx, fy, cx, cy, distortion } = camera;
        let scale = plainest(1.0 / f64::from(metres_per_unit), |scale| {
            1.0 / scale as f32 == metres_per_unit
        });
        let matrix = [fx, 0.0, 0.0, 0.0, fy, 0.0, cx, cy, 1.0]
            .map(|entry| plainest(entry.into(), |plain| plain as f32 == entry));
        let mut file = json!({"width": width, "height": height, "intrinsic_matrix": matrix, "depth_scale": scale});
        if let Some(fps) = self.fps() {
            file["fps"] = fps.into();
        }
        if distortion != Distortion::None {
            file["distortion"] = json!(distortion);
        }
        write_whole(&self.folder.join("intrinsic.json"), Outlast::Kill, |out| {
            Ok(writeln!(out, "{file:#}")?)
        })
    }

    /// The mean rate, within what a frame folder may state.
    fn fps(&self) -> Option<f64> {
        let span_ms = self
            .span_ms
            .map(|(first, last)| last.saturating_sub(first) as f64)
            .filter(|&ms| ms > 0.0)?;
        let steps = 1000.0 * (self.kept - 1) as f64;
        Some(plainest(steps / span_ms, |fps| (steps / fps).round() == span_ms).clamp(0.01, 1000.0))
    }
}

impl Tap for Export {
    fn observe(&mut self, processed: &Processed) -> Result<()> {
        // Its labels would say that it has no fruit.
        if processed.view.is_unlisted() {
            return Ok(());
        }
        // A bag may have colour with no depth of its moment, which a folder with depth cannot hold.
        match (self.camera, &processed.frame.depth) {
            (Some(_), None) => {
                self.depthless += 1;
                return Ok(());
            }
            (None, Some(_)) if self.kept > 0 => self.start_again()?,
            _ => {}
        }
        self.seen += 1;
        if (self.seen - 1) % self.every != 0 {
            return Ok(());
        }
        let name = self.names.next(&processed.frame.name, self.kept);
        self.write_pictures(&processed.frame, &name)?;
        self.kept += 1;
        if let Timing::At { ms } = processed.frame.timing {
            self.span_ms.get_or_insert((ms, ms)).1 = ms;
        }
        self.labels
            .add(processed, &name)
            .with_context(|| format!("cannot write to {}", self.folder.display()))?;
        let began = Instant::now();
        if began >= self.labels_due {
            self.write_intrinsic()?;
            self.labels.write(&self.folder)?;
            self.labels_due = began + LABELLING_SHARE * began.elapsed();
        }
        Ok(())
    }

    /// Brings the labels up to date.
    fn finish(&mut self) -> Result<()> {
        if self.kept > 0 {
            self.write_intrinsic()?;
            self.labels.write(&self.folder)?;
        }
        if self.depthless > 0 {
            log::warn!("{} frame(s) have no depth, and are left out", self.depthless);
        }
        Ok(())
    }
}

/// But for the little that a D455's focal length moves as it warms.
fn is_same_camera(now: Option<(Intrinsics, f32)>, first: Option<(Intrinsics, f32)>) -> bool {
    let (Some((now, unit)), Some((first, first_unit))) = (now, first) else { return now == first };
    let is_close = |now: f32, first: f32| (now / first - 1.0).abs() <= 0.005;
    (Intrinsics { fx: first.fx, fy: first.fy, ..now }, unit) == (first, first_unit)
        && is_close(now.fx, first.fx)
        && is_close(now.fy, first.fy)
}

/// Gives frames their own names, as far as those are safe, new and in order.
#[derive(Default)]
struct Names {
    last: String,
    /// The last one that needed no number.
    stem: String,
}

impl Names {
    fn next(&mut self, wanted: &str, number: u64) -> String {
        let mut name = wanted[..wanted.floor_char_boundary(MAX_NAME_BYTES)]
            .replace(|letter: char| letter.is_control() || "/\\".contains(letter), "_");
        if name.trim().is_empty() || name.starts_with('.') {
            name.insert(0, '_');
        }
        if natord::compare(&name, &self.last).is_gt() {
            self.stem = name.clone();
        } else {
            name = format!("{}_{number:06}", self.stem);
        }
        self.last = name.clone();
        name
    }
}

/// `value` to the fewest decimals that are `good`, so that 1000 is not written as 999.99994.
fn plainest(value: f64, good: impl Fn(f64) -> bool) -> f64 {
    (0..9).map(|decimals| rounded(value, decimals)).find(|&plain| good(plain)).unwrap_or(value)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_camera_that_has_warmed_is_the_same_and_one_that_has_zoomed_is_not() {
        let camera = |focal| Some((Intrinsics::centred(1280, 720, focal), 0.001));
        let others = [camera(641.0), camera(650.0), None];
        assert_eq!(others.map(|other| is_same_camera(other, camera(640.0))), [true, false, false]);
    }

    #[test]
    fn names_stay_in_the_folder_and_in_order_whatever_a_recording_calls_its_frames() {
        let long = "é".repeat(300);
        let wanted =
            ["", "../../x", "/etc/x", "b2", "b10", "b2", "b10", "b 10", "c\0\n", &long, &long];
        let mut names = Names::default();
        let given: Vec<_> =
            wanted.iter().zip(0..).map(|(name, number)| names.next(name, number)).collect();
        assert_eq!(given[3..6], ["b2", "b10", "b10_000005"]);
        assert!(given.is_sorted_by(|a, b| natord::compare(a, b).is_lt()), "{given:?}");
        assert!(
            given.iter().all(|name| !name.contains(['/', '\0'])
                && !name.starts_with('.')
                && name.len() < 250)
        );
    }
}
