//! The segmenter's closer look at each box: what it is shown, and what its answer means.

use super::{align, patch, sigmoid};
use crate::camera::{Depth, Frame, Pixel, Rect};
use crate::error::BadInput;
use crate::fruit::{Crop, Detection, Window};
use crate::infer::{Model, Normalisation, SegmenterSpec, Tensor};

/// Red, green, blue and the prompt.
const PLANES: usize = 4;

#[derive(Clone, Copy)]
pub struct Cutter {
    pub side: usize,
    context: f32,
    pub normalisation: Normalisation,
}

impl Cutter {
    pub fn new(model: &Model<SegmenterSpec>) -> Self {
        let SegmenterSpec { size: side, context } = model.spec;
        Self { side, context, normalisation: model.normalisation }
    }

    pub fn input_shape(&self, batch: usize) -> [usize; 4] {
        [batch, PLANES, self.side, self.side]
    }

    /// A crop that has its place, and awaits its pixels and the network's part.
    pub fn place(&self, frame: &Frame, detection: Detection) -> Crop {
        Crop {
            detection,
            window: Window::around(&detection.bounds, self.context, self.side),
            picture: Rect::of_image(frame.colour.dimensions()),
            colour: Vec::new(),
            depth_m: Vec::new(),
            visible: Vec::new(),
            whole: Vec::new(),
            ripeness: 0.0,
            apple: 0.0,
        }
    }

    /// Gives each crop its pixels, and makes `input` the network's.
    pub fn cut(&self, frame: &Frame, detections: &[Detection], input: &mut Vec<f32>) -> Vec<Crop> {
        let values = PLANES * self.side * self.side;
        input.resize(detections.len() * values, 0.0);
        let crops = detections.iter().zip(input.chunks_exact_mut(values));
        crops.map(|(&detection, planes)| self.cut_one(frame, detection, planes)).collect()
    }

    /// `planes` is its part of the network's input.
    pub fn cut_one(&self, frame: &Frame, detection: Detection, planes: &mut [f32]) -> Crop {
        let mut crop = self.place(frame, detection);
        crop.colour = patch::colour(&frame.colour.rgb(), &crop.window);
        crop.depth_m = match &frame.depth {
            Some(depth @ Depth { sensor: Some(sensor), .. }) => {
                align::depth(depth, sensor, &crop.window)
            }
            aligned => patch::depth(aligned.as_ref(), &crop.window),
        };
        self.normalisation.apply(&crop.colour, planes);
        patch::prompt(prompt_reach(&crop), self.side, &mut planes[3 * crop.colour.len()..]);
        crop
    }

    /// Completes `crops` from the network's outputs for a batch that begins with them.
    pub fn complete(
        &self,
        crops: &mut [Crop],
        batch: usize,
        outputs: &[Tensor],
    ) -> Result<(), BadInput> {
        let (side, cells) = (self.side, self.side * self.side);
        let (masks, traits) = match outputs {
            [masks, traits]
                if masks.shape == [batch, 2, side, side] && traits.shape == [batch, 2] =>
            {
                (masks.values.chunks_exact(2 * cells), traits.values.as_chunks().0)
            }
            _ => {
                let why = "the segmenter's outputs are not two masks and two traits for each crop";
                return Err(BadInput(why.into()));
            }
        };
        for ((crop, masks), &[ripe, apple]) in crops.iter_mut().zip(masks).zip(traits) {
            (crop.visible, crop.whole) = (masks[..cells].to_vec(), masks[cells..].to_vec());
            (crop.ripeness, crop.apple) = (sigmoid(ripe), sigmoid(apple));
        }
        Ok(())
    }
}

/// Half the box's size, in cells.
pub fn prompt_reach(crop: &Crop) -> Pixel {
    crop.detection.bounds.size() / (2.0 * crop.window.cell_px)
}
