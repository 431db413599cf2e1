//! The detector's heat map: how it lies over a frame, and the boxes at its peaks.

use super::sigmoid;
use crate::camera::{Pixel, Rect};
use crate::error::BadInput;
use crate::fruit::Detection;
use crate::infer::DetectorSpec;

/// A logit, the centre's offset from the cell's, and the log of the size, in cells.
const PLANES: usize = 5;

/// A cell that is hotter than its eight neighbours; of equals, the first.
#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq, bytemuck::Pod, bytemuck::Zeroable)]
pub struct Peak {
    pub cell: u32,
    pub values: [f32; PLANES],
}

#[derive(Clone, Copy)]
pub struct HeatMap {
    /// The width and height of the network's input.
    pub input: [u32; 2],
    pub columns: usize,
    pub rows: usize,
    picture: Rect,
}

impl HeatMap {
    /// The input has the frame's shape at about the model's area. Its sides are whole cells of the
    /// network's coarsest level, which is half as fine as the heat map.
    pub fn over(spec: DetectorSpec, (width, height): (u32, u32)) -> Self {
        let DetectorSpec { size: [long, short], stride } = spec;
        let by_area = ((long * short) as f32 / (width as f32 * height as f32)).sqrt();
        let scale = by_area.min(long as f32 / width.max(height) as f32);
        let step = 2 * stride;
        let input = [width, height]
            .map(|side| ((side as f32 * scale / step as f32).round() as u32).max(1) * step);
        let [columns, rows] = input.map(|side| (side / stride) as usize);
        Self { input, columns, rows, picture: Rect::of_image((width, height)) }
    }

    /// The smallest input that any frame gives, a RealSense's, and the largest.
    pub fn input_range(spec: DetectorSpec) -> [[usize; 4]; 3] {
        let DetectorSpec { size: [long, _], stride } = spec;
        let square = |side: u32| [1, 3, side as usize, side as usize];
        let usual = Self::over(spec, (1280, 720)).input_shape();
        [square(2 * stride), usual, square(long.next_multiple_of(2 * stride))]
    }

    pub fn input_shape(&self) -> [usize; 4] {
        [1, 3, self.input[1] as usize, self.input[0] as usize]
    }

    pub fn values(&self) -> usize {
        PLANES * self.rows * self.columns
    }

    pub fn check_outputs<'a>(
        &self,
        shapes: impl IntoIterator<Item = &'a Vec<usize>>,
    ) -> Result<(), BadInput> {
        let shape = [1, PLANES, self.rows, self.columns];
        shapes.into_iter().eq([&shape]).ok_or_else(|| {
            BadInput(format!(
                "the detector's output is not the {shape:?} that its manifest implies"
            ))
        })
    }

    /// In the order of their cells.
    pub fn peaks(&self, cells: &[f32], min_score: f32) -> Vec<Peak> {
        let (Self { rows, columns, .. }, min_logit) = (*self, logit(min_score));
        let beats = |a: usize, b: usize| cells[a] > cells[b] || (cells[a] == cells[b] && a < b);
        let is_peak = |&cell: &usize| {
            let near = |at: usize, count: usize| at.saturating_sub(1)..(at + 2).min(count);
            let across = near(cell % columns, columns);
            near(cell / columns, rows)
                .flat_map(|y| across.clone().map(move |x| y * columns + x))
                .all(|other| !beats(other, cell))
        };
        let hot = (0..rows * columns).filter(|&cell| cells[cell] >= min_logit);
        let values = |cell| std::array::from_fn(|plane| cells[plane * rows * columns + cell]);
        hot.filter(is_peak).map(|cell| Peak { cell: cell as u32, values: values(cell) }).collect()
    }

    /// In the frame's pixels, and cut to it.
    pub fn boxes(&self, peaks: &[Peak]) -> Vec<Detection> {
        let cells = Pixel::new(self.columns as f32, self.rows as f32);
        let cell_px = self.picture.size().component_div(&cells);
        let boxes =
            peaks.iter().filter_map(|&Peak { cell, values: [heat, dx, dy, wide, tall] }| {
                let (row, column) = (cell as usize / self.columns, cell as usize % self.columns);
                let centre = Pixel::new(column as f32 + 0.5 + dx, row as f32 + 0.5 + dy);
                let size = Pixel::new(wide.exp(), tall.exp());
                let bounds =
                    Rect::around(centre.component_mul(&cell_px), size.component_mul(&cell_px));
                Some(Detection {
                    bounds: bounds.intersection(&self.picture)?,
                    score: sigmoid(heat),
                })
            });
        boxes.collect()
    }
}

pub fn logit(chance: f32) -> f32 {
    (chance / (1.0 - chance)).ln()
}

#[cfg(test)]
mod tests {
    use super::*;

    const SPEC: DetectorSpec = DetectorSpec { size: [640, 384], stride: 8 };

    #[test]
    fn the_input_keeps_the_frames_shape_in_either_orientation() {
        let size = |frame| HeatMap::over(SPEC, frame).input;
        assert_eq!(size((1920, 1080)), [640, 368]);
        assert_eq!(size((720, 1280)), [368, 640]);
        assert_eq!(size((640, 640)), [496, 496]);
        assert_eq!(size((8000, 1)), [640, 16]);
    }

    #[test]
    fn two_equally_hot_neighbours_give_one_box_in_frame_pixels() {
        let map = HeatMap { columns: 4, rows: 4, ..HeatMap::over(SPEC, (400, 80)) };
        let mut cells = vec![0.0; 80];
        cells[..16].fill(-9.0);
        cells[5..7].fill(0.0);
        cells[16 + 5] = 0.5;
        assert_eq!(
            map.boxes(&map.peaks(&cells, 0.3)),
            [Detection { bounds: Rect::from_xywh([150.0, 20.0, 100.0, 20.0]), score: 0.5 }]
        );
    }
}
