//! One fruit's patch of a frame, on a small square grid.

use super::Detection;
use crate::camera::{Pixel, Rect};

/// A square of the frame, cut into `side` × `side` cells that are numbered row by row.
#[derive(Clone, Copy, Debug)]
pub struct Window {
    pub corner: Pixel,
    pub cell_px: f32,
    pub side: usize,
}

impl Window {
    /// Centred on `bounds`, and `context` times as wide as its longer side.
    pub fn around(bounds: &Rect, context: f32, side: usize) -> Self {
        let width = context * bounds.longer_side();
        Self {
            corner: bounds.centre().add_scalar(-width / 2.0),
            cell_px: width / side as f32,
            side,
        }
    }

    pub fn centre(&self, column: usize, row: usize) -> Pixel {
        self.corner + Pixel::new(column as f32 + 0.5, row as f32 + 0.5) * self.cell_px
    }

    /// The centre of each cell, in order.
    pub fn centres(self) -> impl Iterator<Item = Pixel> + Clone {
        (0..self.side)
            .flat_map(move |row| (0..self.side).map(move |column| self.centre(column, row)))
    }

    /// The highest of `logits` in each column, and in each row.
    pub fn peaks(&self, logits: &[f32]) -> [Vec<f32>; 2] {
        // Unlike `f32::max`, and with several running at once, this is vectorised.
        fn raise(peaks: &mut [f32], logits: &[f32]) {
            for (peak, &logit) in peaks.iter_mut().zip(logits) {
                *peak = if logit > *peak { logit } else { *peak };
            }
        }
        let mut columns = vec![f32::MIN; self.side];
        let rows = logits.chunks_exact(self.side).map(|row| {
            raise(&mut columns, row);
            let (mut peaks, (fours, rest)) = ([f32::MIN; 4], row.as_chunks::<4>());
            fours.iter().for_each(|four| raise(&mut peaks, four));
            raise(&mut peaks, rest);
            peaks.into_iter().fold(f32::MIN, f32::max)
        });
        let rows = rows.collect();
        [columns, rows]
    }
}

/// Every list has one entry for each cell of `window`.
#[derive(Clone, Debug)]
pub struct Crop {
    pub detection: Detection,
    pub window: Window,
    /// The extent of the whole picture.
    pub picture: Rect,
    /// Logits: positive on the fruit's visible skin.
    pub visible: Vec<f32>,
    /// Logits: positive on the whole fruit, hidden parts included.
    pub whole: Vec<f32>,
    pub colour: Vec<[u8; 3]>,
    /// At the pixel under each cell's centre; 0 is no reading.
    pub depth_m: Vec<f32>,
    /// The chance that it is ripe.
    pub ripeness: f32,
    /// The chance that it is an apple.
    pub apple: f32,
}

/// A point on the outline of the visible skin, placed to a fraction of a cell.
#[derive(Clone, Copy, Debug)]
pub struct Edge {
    pub at: Pixel,
    /// The fruit really ends here, and does not go on behind a leaf or beyond the picture.
    pub own: bool,
}

/// The whole fruit may reach this many cells past an edge that still counts as its own,
/// since the two masks never agree exactly.
const OWN_EDGE_SLACK: usize = 2;

impl Crop {
    /// Where the visible mask's logit crosses zero, between each pair of neighbouring cells.
    pub fn outline(&self) -> Vec<Edge> {
        let side = self.window.side;
        let mut edges = Vec::new();
        for row in 0..side {
            for column in 0..side {
                let cell = row * side + column;
                let crosses =
                    |next: usize| (self.visible[cell] > 0.0) != (self.visible[next] > 0.0);
                if column + 1 < side && crosses(cell + 1) {
                    edges.push(self.edge([column, row], 0));
                }
                if row + 1 < side && crosses(cell + side) {
                    edges.push(self.edge([column, row], 1));
                }
            }
        }
        edges
    }

    /// The crossing between `first` and the next cell along `axis`.
    fn edge(&self, first: [usize; 2], axis: usize) -> Edge {
        let side = self.window.side;
        let index = |[column, row]: [usize; 2]| row * side + column;
        let along = |steps: isize| {
            let mut cell = first;
            cell[axis] = cell[axis].saturating_add_signed(steps).min(side - 1);
            cell
        };
        let (here, next) = (self.visible[index(first)], self.visible[index(along(1))]);
        let mut at = self.window.centre(first[0], first[1]);
        at[axis] += self.window.cell_px * here / (here - next);
        let slack = OWN_EDGE_SLACK as isize;
        let beyond = if here > 0.0 { along(slack) } else { along(1 - slack) };
        let in_picture = self.picture.contains(self.window.centre(beyond[0], beyond[1]));
        Edge { at, own: in_picture && self.whole[index(beyond)] <= 0.0 }
    }

    /// The share of the whole fruit that is in view.
    pub fn visible_share(&self) -> f32 {
        let (mut seen, mut all) = (0_u32, 0_u32);
        for (&visible, &whole) in self.visible.iter().zip(&self.whole) {
            seen += u32::from(visible > 0.0);
            all += u32::from((visible > 0.0) | (whole > 0.0));
        }
        seen as f32 / all.max(1) as f32
    }

    /// The share of the visible skin whose hue lies between magenta and orange.
    pub fn red_share(&self) -> Option<f32> {
        let (mut skin, mut red) = (0_u32, 0_u32);
        for (colour, &logit) in self.colour.iter().zip(&self.visible) {
            let [r, g, b] = colour.map(f32::from);
            skin += u32::from(logit > 0.0);
            red += u32::from((logit > 0.0) & (r > 1.08 * g) & (r + b > 2.0 * g));
        }
        (skin > 0).then(|| red as f32 / skin as f32)
    }

    /// The box around the whole fruit.
    pub fn whole_bounds(&self) -> Option<Rect> {
        let [columns, rows] = self.window.peaks(&self.whole);
        let ends = |peaks: Vec<f32>| {
            let inside = |&logit: &f32| logit > 0.0;
            peaks.iter().position(inside).zip(peaks.iter().rposition(inside))
        };
        let ((left, right), (top, bottom)) = (ends(columns)?, ends(rows)?);
        Some(Rect { min: self.window.centre(left, top), max: self.window.centre(right, bottom) })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn peaks_take_in_every_cell_of_a_side_that_is_not_whole_fours() {
        let (window, mut logits) =
            (Window { corner: Pixel::zeros(), cell_px: 1.0, side: 5 }, [-1.0; 25]);
        (logits[4], logits[16], logits[19]) = (2.0, 3.0, 1.0);
        assert_eq!(
            window.peaks(&logits),
            [[-1.0, 3.0, -1.0, -1.0, 2.0], [2.0, -1.0, -1.0, 3.0, -1.0]]
        );
    }
}
