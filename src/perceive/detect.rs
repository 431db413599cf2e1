//! The detector: shrinks the frame, runs the network, and reads boxes off its heat map's peaks.

use anyhow::{Result, bail};
use fast_image_resize::images::{TypedImage, TypedImageRef};
use fast_image_resize::pixels::U8x3;
use fast_image_resize::{FilterType, ResizeAlg, ResizeOptions, Resizer};
use image::RgbImage;

use super::sigmoid;
use crate::camera::{Pixel, Rect};
use crate::error::BadInput;
use crate::fruit::Detection;
use crate::infer::{DetectorSpec, Model, Network, Normalisation, Runtime, Tensor};

pub struct Detector {
    network: Box<dyn Network>,
    spec: DetectorSpec,
    normalisation: Normalisation,
    resizer: Resizer,
    small: Vec<[u8; 3]>,
    input: Vec<f32>,
}

impl Detector {
    pub fn new(runtime: &Runtime, model: &Model<DetectorSpec>) -> Result<Self, BadInput> {
        Ok(Self {
            network: runtime.load(model)?,
            spec: model.spec,
            normalisation: model.normalisation,
            resizer: Resizer::new(),
            small: Vec::new(),
            input: Vec::new(),
        })
    }

    pub fn detect(&mut self, colour: &RgbImage, min_score: f32) -> Result<Vec<Detection>> {
        let [width, height] = input_size(self.spec, colour.dimensions());
        self.shrink(colour, width, height)?;
        self.input.resize(3 * self.small.len(), 0.0);
        self.normalisation.apply(&self.small, &mut self.input);
        let outputs = self.network.run([1, 3, height as usize, width as usize], &self.input)?;

        let DetectorSpec::CentreHeatMap { stride, .. } = self.spec;
        let shape = [1, 5, height / stride, width / stride].map(|size| size as usize);
        match &outputs[..] {
            [cells] if cells.shape == shape => {
                Ok(peaks(cells, Rect::of_image(colour.dimensions()), min_score))
            }
            _ => bail!(BadInput(format!(
                "the detector's output is not the {shape:?} that its manifest implies"
            ))),
        }
    }

    fn shrink(&mut self, colour: &RgbImage, width: u32, height: u32) -> Result<()> {
        self.small.resize((width * height) as usize, [0; 3]);
        let from = TypedImageRef::<U8x3>::from_buffer(colour.width(), colour.height(), colour)?;
        let mut to = TypedImage::<U8x3>::from_buffer(width, height, self.small.as_flattened_mut())?;
        // A box filter is the cheapest, and smooth enough only when it spans several pixels.
        let filter =
            if colour.width() >= 2 * width { FilterType::Box } else { FilterType::Bilinear };
        let options = ResizeOptions::new().resize_alg(ResizeAlg::Convolution(filter));
        Ok(self.resizer.resize_typed(&from, &mut to, &options)?)
    }
}

/// The frame's shape at about the model's area. Sides are whole cells of the network's coarsest
/// level, which is half as fine as its heat map.
fn input_size(spec: DetectorSpec, (width, height): (u32, u32)) -> [u32; 2] {
    let DetectorSpec::CentreHeatMap { size: [long, short], stride } = spec;
    let by_area = ((long * short) as f32 / (width as f32 * height as f32)).sqrt();
    let scale = by_area.min(long as f32 / width.max(height) as f32);
    let step = 2 * stride;
    [width, height].map(|side| ((side as f32 * scale / step as f32).round() as u32).max(1) * step)
}

/// A box for each cell that is hotter than its eight neighbours; of equals, the first wins.
fn peaks(cells: &Tensor, picture: Rect, min_score: f32) -> Vec<Detection> {
    let (rows, columns) = (cells.shape[2], cells.shape[3]);
    let cell_px = picture.size().component_div(&Pixel::new(columns as f32, rows as f32));
    let value = |plane: usize, cell: usize| cells.values[plane * rows * columns + cell];
    let min_logit = (min_score / (1.0 - min_score)).ln();
    let hot = (0..rows * columns).filter(|&cell| value(0, cell) >= min_logit);
    let boxes = hot.filter_map(|cell| {
        let (row, column) = (cell / columns, cell % columns);
        let near = |at: usize, count: usize| at.saturating_sub(1)..(at + 2).min(count);
        let mut neighbours =
            near(row, rows).flat_map(|y| near(column, columns).map(move |x| y * columns + x));
        if neighbours.any(|other| (value(0, other), cell) > (value(0, cell), other)) {
            return None;
        }
        let centre =
            Pixel::new(column as f32 + 0.5 + value(1, cell), row as f32 + 0.5 + value(2, cell));
        let size = Pixel::new(value(3, cell).exp(), value(4, cell).exp());
        let bounds = Rect::around(centre.component_mul(&cell_px), size.component_mul(&cell_px));
        Some(Detection { bounds: bounds.intersection(&picture)?, score: sigmoid(value(0, cell)) })
    });
    boxes.collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_input_keeps_the_frames_shape_in_either_orientation() {
        let size =
            |frame| input_size(DetectorSpec::CentreHeatMap { size: [640, 384], stride: 8 }, frame);
        assert_eq!(size((1920, 1080)), [640, 368]);
        assert_eq!(size((720, 1280)), [368, 640]);
        assert_eq!(size((640, 640)), [496, 496]);
        assert_eq!(size((8000, 1)), [640, 16]);
    }

    #[test]
    fn two_equally_hot_neighbours_give_one_box_in_frame_pixels() {
        let mut cells = Tensor { shape: vec![1, 5, 4, 4], values: vec![0.0; 80] };
        cells.values[..16].fill(-9.0);
        cells.values[5..7].fill(0.0);
        cells.values[16 + 5] = 0.5;
        let found = peaks(&cells, Rect::of_image((400, 80)), 0.3);
        assert_eq!(
            found,
            [Detection { bounds: Rect::from_xywh([150.0, 20.0, 100.0, 20.0]), score: 0.5 }]
        );
    }
}
