//! Resizes and normalises a frame for the detector.

use anyhow::Result;
use fast_image_resize::images::{TypedImage, TypedImageRef};
use fast_image_resize::pixels::U8x3;
use fast_image_resize::{Filter, FilterType, ResizeAlg, ResizeOptions, Resizer};

use crate::camera::RgbView;
use crate::infer::Normalisation;
use crate::{fetch, lanes};

/// The filter is a trapezoid over output pixels: 1 out to its flat half-width, and 0 from 1 less
/// that. At a third it costs as little as a box, and no pixel hangs on a rounding at its edge.
const FLAT: f64 = 1.0 / 3.0;

/// The flat filter is smooth enough only where it spans several pixels. At 0 it is bilinear.
pub fn flat_half_width(from_width: u32, to_width: u32) -> f64 {
    if from_width >= 2 * to_width { FLAT } else { 0.0 }
}

/// The picture is resized in this many bands, which stay in the cache and are shared among lanes.
const BANDS: u32 = 8;

pub struct Shrinker {
    resizers: Vec<Resizer>,
    small: Vec<[u8; 3]>,
    planes: Vec<f32>,
}

impl Default for Shrinker {
    fn default() -> Self {
        Self { resizers: vec![Resizer::new(); lanes::count()], small: vec![], planes: vec![] }
    }
}

impl Shrinker {
    /// Returns three planes.
    pub fn shrink(
        &mut self,
        colour: &RgbView,
        size: [u32; 2],
        normalisation: &Normalisation,
    ) -> Result<&[f32]> {
        self.resize(colour, size)?;
        self.planes.resize(3 * self.small.len(), 0.0);
        normalisation.apply(&self.small, &mut self.planes);
        Ok(&self.planes)
    }

    /// Returns the pixels, row by row.
    pub fn resize(&mut self, colour: &RgbView, [width, height]: [u32; 2]) -> Result<&[[u8; 3]]> {
        self.small.resize((width * height) as usize, [0; 3]);
        let from = TypedImageRef::<U8x3>::from_buffer(colour.width(), colour.height(), colour)?;
        let filter = if flat_half_width(colour.width(), width) > 0.0 {
            let weight = |x: f64| ((1.0 - FLAT - x.abs()) / (1.0 - 2.0 * FLAT)).clamp(0.0, 1.0);
            FilterType::Custom(Filter::new("trapezoid", weight, 1.0 - FLAT)?)
        } else {
            FilterType::Bilinear
        };
        let options = ResizeOptions::new().resize_alg(ResizeAlg::Convolution(filter));
        let source_row = |row: u32| f64::from(row) * f64::from(colour.height()) / f64::from(height);
        let band_rows = height.div_ceil(BANDS);
        let bands = self.small.chunks_mut((band_rows * width) as usize).enumerate();
        let resized = lanes::map_with(&mut self.resizers, bands, |resizer, (index, band)| {
            let (first, rows) = (index as u32 * band_rows, band.len() as u32 / width);
            // On a binary grid, so that rounding cannot take the last band past the picture's end.
            let [top, bottom] =
                [first, first + rows].map(|row| (source_row(row) * 65536.0).round() / 65536.0);
            let row_bytes = 3 * colour.width() as usize;
            fetch::rows([&colour.as_raw()[top as usize * row_bytes..bottom as usize * row_bytes]]);
            let options = options.crop(0.0, top, colour.width().into(), bottom - top);
            let mut to = TypedImage::<U8x3>::from_buffer(width, rows, band.as_flattened_mut())?;
            Ok(resizer.resize_typed(&from, &mut to, &options)?)
        });
        resized.into_iter().collect::<Result<()>>()?;
        Ok(&self.small)
    }
}
