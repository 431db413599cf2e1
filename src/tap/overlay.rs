//! Draws each fruit's outline, millimetres and decision on its frame, for a grower to read.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use ab_glyph::FontRef;
use anyhow::{Context, Result};
use image::buffer::ConvertBuffer;
use image::{Rgb, RgbImage};
use imageproc::drawing::{draw_filled_circle_mut, draw_filled_rect_mut, draw_text_mut, text_size};

use super::{Processed, Tap};
use crate::camera::{Pixel, Rect};
use crate::error::{BadInput, Blame};
use crate::fruit::{Decision, Fruit};
use crate::inputs::Inputs;

static FONT: LazyLock<FontRef> = LazyLock::new(|| {
    FontRef::try_from_slice(dejavu::sans_condensed::bold()).expect("the embedded font is valid")
});

/// Writes `NAME.png` into a folder for each frame.
pub struct Overlays {
    folder: PathBuf,
    inputs: Inputs,
}

impl Overlays {
    pub fn new(folder: &Path, inputs: Inputs) -> Result<Self, BadInput> {
        inputs.make_way(folder)?;
        fs::create_dir_all(folder).blame(folder)?;
        Ok(Self { folder: folder.into(), inputs })
    }
}

impl Tap for Overlays {
    fn observe(&mut self, processed: &Processed) -> Result<()> {
        save_overlay(
            processed,
            &self.folder.join(format!("{}.png", processed.frame.name)),
            &self.inputs,
        )
    }
}

pub fn save_overlay(processed: &Processed, path: &Path, inputs: &Inputs) -> Result<()> {
    inputs.make_way(path)?;
    draw(processed).save(path).with_context(|| format!("cannot write {}", path.display()))
}

fn draw(Processed { frame, fruits, crops, .. }: &Processed) -> RgbImage {
    let mut picture: RgbImage = frame.colour.rgb().convert();
    let text_px = (picture.width().max(picture.height()) as f32 / 85.0).max(13.0);
    for (fruit, crop) in fruits.iter().zip(crops) {
        // The outline's points are a cell apart, so dots of this size join up.
        let radius = (0.5 * crop.window.cell_px).clamp(text_px / 14.0, text_px).round() as i32;
        for edge in crop.outline() {
            draw_filled_circle_mut(
                &mut picture,
                (edge.at.x as i32, edge.at.y as i32),
                radius,
                colour(fruit),
            );
        }
    }
    let mut taken: Vec<Rect> = fruits.iter().map(|fruit| fruit.sighting.detection.bounds).collect();
    for fruit in fruits {
        let label = draw_label(&mut picture, fruit, text_px, &taken);
        taken.push(label);
    }
    picture
}

/// Colours that no orchard has, and that differ for the colour-blind too.
fn colour(fruit: &Fruit) -> Rgb<u8> {
    match fruit.reason.decision() {
        Decision::Pick => Rgb([0, 229, 255]),
        Decision::Leave => Rgb([240, 240, 240]),
        Decision::Wait => Rgb([255, 190, 0]),
    }
}

/// Puts the label on the side of the fruit where it covers least of `taken`, and returns its place.
fn draw_label(picture: &mut RgbImage, fruit: &Fruit, text_px: f32, taken: &[Rect]) -> Rect {
    let decision = fruit.reason.decision();
    let mut lines = vec![decision.to_string().to_uppercase()];
    if let Ok(size) = fruit.sighting.size {
        lines[0] += &format!(" {:.0} mm", size.diameter_mm);
    }
    lines.extend((decision != Decision::Pick).then(|| fruit.reason.words()));

    let padding = text_px / 5.0;
    let widest = lines.iter().map(|line| text_size(text_px, &*FONT, line).0).max().unwrap_or(0);
    let size = Pixel::new(widest as f32 + 2.0 * padding, lines.len() as f32 * text_px + padding);
    let (bounds, extent) =
        (fruit.sighting.detection.bounds, Rect::of_image(picture.dimensions()).max);
    let reach = ((bounds.size() + size) / 2.0).add_scalar(padding);
    let places = [Pixel::y(), -Pixel::y(), Pixel::x(), -Pixel::x()].map(|side| {
        let centre = bounds.centre() + side.component_mul(&reach);
        Rect::around(centre.inf(&(extent - size / 2.0)).sup(&(size / 2.0)), size)
    });
    let covered = |place: &Rect| {
        taken
            .iter()
            .filter_map(|other| other.intersection(place))
            .map(|shared| shared.area() as u64)
            .sum::<u64>()
    };
    let place = places.into_iter().min_by_key(covered).unwrap_or(bounds);

    let panel = imageproc::rect::Rect::at(place.min.x as i32, place.min.y as i32);
    draw_filled_rect_mut(picture, panel.of_size(size.x as u32, size.y as u32), colour(fruit));
    for (row, line) in lines.iter().enumerate() {
        let at = place.min + Pixel::new(padding, padding / 2.0 + row as f32 * text_px);
        draw_text_mut(picture, Rgb([0; 3]), at.x as i32, at.y as i32, text_px, &*FONT, line);
    }
    place
}
