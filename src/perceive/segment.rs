//! The segmenter: a closer look at each box, for its masks, its ripeness and whether it is an apple.

use anyhow::{Result, bail};

use super::{patch, sigmoid};
use crate::camera::{Frame, Rect};
use crate::error::BadInput;
use crate::fruit::{Crop, Detection, Window};
use crate::infer::{Model, Network, Normalisation, Runtime, SegmenterSpec};

/// More fruit than this go through in several batches, which bounds the memory.
const MAX_BATCH: usize = 32;

/// Red, green, blue and the prompt.
const PLANES: usize = 4;

pub struct Segmenter {
    network: Box<dyn Network>,
    side: usize,
    context: f32,
    normalisation: Normalisation,
    input: Vec<f32>,
}

impl Segmenter {
    pub fn new(runtime: &Runtime, model: &Model<SegmenterSpec>) -> Result<Self, BadInput> {
        let SegmenterSpec::BoxPromptedCrop { size: side, context } = model.spec;
        let input = vec![0.0; MAX_BATCH * PLANES * side * side];
        Ok(Self {
            network: runtime.load(model)?,
            side,
            context,
            normalisation: model.normalisation,
            input,
        })
    }

    pub fn segment(&mut self, frame: &Frame, detections: &[Detection]) -> Result<Vec<Crop>> {
        let mut crops: Vec<Crop> =
            detections.iter().map(|&found| self.cut_out(frame, found)).collect();
        crops.chunks_mut(MAX_BATCH).try_for_each(|batch| self.judge(batch))?;
        Ok(crops)
    }

    /// A crop that has its pixels, and awaits the network's part.
    fn cut_out(&self, frame: &Frame, detection: Detection) -> Crop {
        let window = Window::around(&detection.bounds, self.context, self.side);
        Crop {
            detection,
            window,
            picture: Rect::of_image(frame.colour.dimensions()),
            colour: patch::colour(&frame.colour, &window),
            depth_m: patch::depth(frame.depth.as_ref(), &window),
            visible: Vec::new(),
            whole: Vec::new(),
            ripeness: 0.0,
            apple: 0.0,
        }
    }

    fn judge(&mut self, crops: &mut [Crop]) -> Result<()> {
        let (count, side, cells) = (crops.len(), self.side, self.side * self.side);
        let input = &mut self.input[..count * PLANES * cells];
        for (crop, planes) in crops.iter().zip(input.chunks_exact_mut(PLANES * cells)) {
            self.normalisation.apply(&crop.colour, planes);
            draw_prompt(crop, &mut planes[3 * cells..]);
        }
        let outputs = self.network.run([count, PLANES, side, side], input)?;
        let (masks, traits) = match &outputs[..] {
            [masks, traits]
                if masks.shape == [count, 2, side, side] && traits.shape == [count, 2] =>
            {
                (masks.values.chunks_exact(2 * cells), traits.values.as_chunks().0)
            }
            _ => bail!(BadInput(
                "the segmenter's outputs are not two masks and two traits for each crop".into()
            )),
        };
        for ((crop, masks), &[ripe, apple]) in crops.iter_mut().zip(masks).zip(traits) {
            (crop.visible, crop.whole) = (masks[..cells].to_vec(), masks[cells..].to_vec());
            (crop.ripeness, crop.apple) = (sigmoid(ripe), sigmoid(apple));
        }
        Ok(())
    }
}

/// How much of each cell the box covers.
fn draw_prompt(crop: &Crop, plane: &mut [f32]) {
    let Window { side, cell_px, .. } = crop.window;
    let reach = crop.detection.bounds.size() / (2.0 * cell_px);
    let cover = |cell: usize, reach: f32| {
        (reach - (cell as f32 + 0.5 - side as f32 / 2.0).abs() + 0.5).clamp(0.0, 1.0)
    };
    let across: Vec<f32> = (0..side).map(|column| cover(column, reach.x)).collect();
    for (row, values) in plane.chunks_exact_mut(side).enumerate() {
        let down = cover(row, reach.y);
        values.iter_mut().zip(&across).for_each(|(value, across)| *value = down * across);
    }
}
