//! Redraws a detector's box from the mask, which was made at the frame's full resolution.

use crate::camera::{Pixel, Rect};
use crate::fruit::Crop;

/// People draw a box about this many cells clear of the skin.
const MARGIN_CELLS: f32 = 0.4;

/// The mask's weight is the visible share to this power. Round a partly hidden fruit people take in
/// some of what is hidden, and so does the detector.
const SHARE_POWER: i32 = 6;

pub fn tightened(crop: &Crop) -> Option<Rect> {
    let (window, found) = (crop.window, crop.detection.bounds);
    let [columns, rows] = window.peaks(&crop.visible);
    let ([left, right], [top, bottom]) = (span(&columns)?, span(&rows)?);
    let weight = crop.visible_share().powi(SHARE_POWER);
    let towards = |from: Pixel, x: f32, y: f32| {
        from.lerp(&(window.corner + Pixel::new(x, y) * window.cell_px), weight)
    };
    let min = towards(found.min, left - MARGIN_CELLS, top - MARGIN_CELLS);
    let max = towards(found.max, right + MARGIN_CELLS, bottom + MARGIN_CELLS);
    Rect { min, max }.intersection(&crop.picture)
}

/// Where `logits` first rises above zero and last falls, in cells; `None` if that is out of sight.
fn span(logits: &[f32]) -> Option<[f32; 2]> {
    let before = logits.iter().position(|&logit| logit > 0.0)?.checked_sub(1)?;
    let last = logits.iter().rposition(|&logit| logit > 0.0)?;
    let crossing =
        |at: usize| Some(at as f32 + 0.5 + logits[at] / (logits[at] - logits.get(at + 1)?));
    Some([crossing(before)?, crossing(last)?])
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fruit::{Detection, Window};

    /// A disc of radius 20 about (100, 60), boxed badly, and seen only left of `leaf_x`.
    fn disc(leaf_x: f32) -> Crop {
        let bounds = Rect::from_xywh([76.0, 42.0, 46.0, 42.0]);
        let window = Window::around(&bounds, 1.5, 64);
        let inside = |at: Pixel| 20.0 - (at - Pixel::new(100.0, 60.0)).norm();
        Crop {
            detection: Detection { bounds, score: 1.0 },
            window,
            picture: Rect::of_image((200, 200)),
            visible: window.centres().map(|at| inside(at).min(leaf_x - at.x)).collect(),
            whole: window.centres().map(inside).collect(),
            colour: Vec::new(),
            depth_m: Vec::new(),
            ripeness: 1.0,
            apple: 1.0,
        }
    }

    #[test]
    fn a_fruit_in_full_view_gets_its_masks_box_and_a_half_hidden_one_keeps_the_detectors() {
        let (plain, hidden) = (disc(f32::MAX), disc(100.0));
        let side = 40.0 + 2.0 * MARGIN_CELLS * plain.window.cell_px;
        let due = Rect::around(Pixel::new(100.0, 60.0), Pixel::repeat(side));
        assert!(tightened(&plain).unwrap().iou(&due) > 0.998);
        assert!(tightened(&hidden).unwrap().iou(&hidden.detection.bounds) > 0.98);
        assert_eq!(tightened(&disc(0.0)), None);
    }
}
