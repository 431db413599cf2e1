//! Resamples a window of the full-resolution frame onto the window's grid.

use crate::camera::{Depth, Pixel, Rect, RgbView};
use crate::fruit::Window;

/// Weights are in 256ths, so that every machine gives the same bytes.
const ONE: u32 = 256;

/// Beyond this many samples across a cell, a finer average changes nothing that matters.
const MAX_SAMPLES: usize = 4;

/// Two neighbouring pixels along one axis, and their weights: none for a pixel outside the picture.
type Taps = [(usize, u32); 2];

/// Across one cell.
pub fn samples(window: &Window) -> usize {
    ((window.cell_px / 2.0).ceil() as usize).clamp(1, MAX_SAMPLES)
}

fn taps(window: &Window, axis: usize, samples: usize, extent: u32) -> Vec<Taps> {
    let step = window.cell_px / samples as f32;
    let positions =
        (0..window.side * samples).map(|i| window.corner[axis] + (i as f32 + 0.5) * step - 0.5);
    let tap = |pixel: f32, weight: u32| {
        if (0.0..extent as f32).contains(&pixel) { (pixel as usize, weight) } else { (0, 0) }
    };
    let taps = positions.map(|at| {
        let second = ((at - at.floor()) * ONE as f32).round() as u32;
        [tap(at.floor(), ONE - second), tap(at.floor() + 1.0, second)]
    });
    taps.collect()
}

/// Bilinear, averaged over several samples where a cell spans several pixels.
/// Beyond the picture it is black, as in training.
pub fn colour(image: &RgbView, window: &Window) -> Vec<[u8; 3]> {
    let samples = samples(window);
    let across = taps(window, 0, samples, image.width());
    let down = taps(window, 1, samples, image.height());
    let (pixels, width) = (image.as_chunks::<3>().0, image.width() as usize);
    let scale = 1.0 / (ONE * ONE * (samples * samples) as u32) as f32;

    let mut patch = Vec::with_capacity(window.side * window.side);
    let mut sums = vec![[0_u32; 3]; window.side * samples];
    for rows in down.chunks_exact(samples) {
        sums.fill([0; 3]);
        for &(y, row_weight) in rows.as_flattened() {
            let row = &pixels[y * width..][..width];
            for (sum, &[(left, a), (right, b)]) in sums.iter_mut().zip(&across) {
                let (left, right) = (row[left].map(u32::from), row[right].map(u32::from));
                for channel in 0..3 {
                    sum[channel] += row_weight * (a * left[channel] + b * right[channel]);
                }
            }
        }
        patch.extend(sums.chunks_exact(samples).map(|cell| {
            [0, 1, 2].map(|channel| {
                (cell.iter().map(|sum| sum[channel]).sum::<u32>() as f32 * scale + 0.5) as u8
            })
        }));
    }
    patch
}

/// Aligned depth in metres, from the pixel under each cell's centre: blending would invent surfaces at edges.
pub fn depth(depth: Option<&Depth>, window: &Window) -> Vec<f32> {
    let mut patch = vec![0.0; window.side * window.side];
    if let Some(Depth { image, metres_per_unit, .. }) = depth {
        let picture = Rect::of_image(image.dimensions());
        window.centres().enumerate().filter(|&(_, at)| picture.contains(at)).for_each(
            |(cell, at)| {
                patch[cell] = f32::from(image[(at.x as u32, at.y as u32)][0]) * metres_per_unit;
            },
        );
    }
    patch
}

/// How much of each cell is covered by a box that reaches `reach` cells from the middle.
pub fn prompt(reach: Pixel, side: usize, plane: &mut [f32]) {
    let cover = |cell: usize, reach: f32| {
        (reach - (cell as f32 + 0.5 - side as f32 / 2.0).abs() + 0.5).clamp(0.0, 1.0)
    };
    let across: Vec<f32> = (0..side).map(|column| cover(column, reach.x)).collect();
    for (row, values) in plane.chunks_exact_mut(side).enumerate() {
        let down = cover(row, reach.y);
        values.iter_mut().zip(&across).for_each(|(value, across)| *value = down * across);
    }
}

#[cfg(test)]
mod tests {
    use image::{Rgb, RgbImage};

    use super::*;
    use crate::camera::Colour;

    fn ramps() -> Colour {
        RgbImage::from_fn(250, 250, |x, y| Rgb([x as u8, y as u8, 200])).into()
    }

    #[test]
    fn a_ramp_is_read_at_each_cells_centre_at_any_scale() {
        for cell_px in [0.4, 1.0, 1.7, 5.0, 13.0] {
            let window = Window { corner: Pixel::new(10.3, 20.9), cell_px, side: 16 };
            for (at, [red, green, blue]) in window.centres().zip(colour(&ramps().rgb(), &window)) {
                let error = Pixel::new(red.into(), green.into()) - at.add_scalar(-0.5);
                assert!(error.amax() <= 0.51 && blue == 200, "{cell_px}: {error}");
            }
        }
    }

    #[test]
    fn beyond_the_picture_it_is_black() {
        let window = Window { corner: Pixel::new(249.0, -1.0), cell_px: 1.0, side: 2 };
        assert_eq!(colour(&ramps().rgb(), &window), [[0; 3], [0; 3], [249, 0, 200], [0; 3]]);
    }
}
