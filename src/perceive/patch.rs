//! Resamples a window of the full-resolution frame onto the window's grid.

use crate::camera::{Depth, Pixel, RgbView};
use crate::fetch;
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
    // With the count known to the compiler, the innermost loops unroll and the division is cheap.
    let by_samples: [fn(&RgbView, &Window) -> _; MAX_SAMPLES] =
        [average::<1>, average::<2>, average::<3>, average::<4>];
    by_samples[samples(window) - 1](image, window)
}

fn average<const SAMPLES: usize>(image: &RgbView, window: &Window) -> Vec<[u8; 3]> {
    let mut across = taps(window, 0, SAMPLES, image.width());
    let down = taps(window, 1, SAMPLES, image.height());
    let read = across.as_flattened().iter().filter(|&&(_, weight)| weight > 0).map(|&(x, _)| x);
    let (first, last) = (read.clone().min().unwrap_or(0), read.max().unwrap_or(0));
    across.as_flattened_mut().iter_mut().for_each(|(x, _)| *x = (*x).clamp(first, last) - first);
    let total = ONE * ONE * (SAMPLES * SAMPLES) as u32;

    let row =
        |y: usize| &image.as_raw()[3 * y * image.width() as usize..][3 * first..3 * (last + 1)];
    fetch::rows(down.as_flattened().iter().map(|&(y, _)| row(y)));

    // Down first, which runs along whole rows of bytes and so is vectorised; then across.
    let mut patch = vec![[0; 3]; window.side * window.side];
    let mut columns = vec![[0_u32; 3]; last + 1 - first];
    for (cells, rows) in patch.chunks_exact_mut(window.side).zip(down.as_chunks::<SAMPLES>().0) {
        let sums = columns.as_flattened_mut();
        let rows = rows.map(|taps| taps.map(|(y, weight)| (&row(y)[..sums.len()], weight as u16)));
        for (at, sum) in sums.iter_mut().enumerate() {
            let blend = |[(upper, a), (lower, b)]: [(&[u8], u16); 2]| {
                u32::from(a * u16::from(upper[at]) + b * u16::from(lower[at]))
            };
            *sum = rows.into_iter().map(blend).sum();
        }
        for (cell, taps) in cells.iter_mut().zip(across.as_chunks::<SAMPLES>().0) {
            let mut sums = [total / 2; 3];
            for &(x, weight) in taps.as_flattened() {
                sums = [0, 1, 2].map(|channel| sums[channel] + weight * columns[x][channel]);
            }
            *cell = sums.map(|sum| (sum / total) as u8);
        }
    }
    patch
}

/// Aligned depth in metres, from the pixel under each cell's centre: blending would invent surfaces at edges.
pub fn depth(depth: Option<&Depth>, window: &Window) -> Vec<f32> {
    let mut patch = vec![0.0; window.side * window.side];
    if let Some(Depth { image, metres_per_unit, .. }) = depth {
        let pixels = |axis: usize, extent: u32| {
            let centres = (0..window.side).map(move |cell| window.centre(cell, cell)[axis]);
            centres
                .enumerate()
                .filter(move |(_, at)| (0.0..extent as f32).contains(at))
                .map(|(cell, at)| (cell, at as usize))
        };
        let columns: Vec<_> = pixels(0, image.width()).collect();
        let (Some(&(skipped, first)), Some(&(_, last))) = (columns.first(), columns.last()) else {
            return patch;
        };
        let rows = pixels(1, image.height())
            .map(|(row, y)| (row, &image.as_raw()[y * image.width() as usize..][..=last]));
        let rows: Vec<_> = rows.collect();
        fetch::rows(rows.iter().map(|(_, units)| &units[first..]));
        for (row, units) in rows {
            for (z, &(_, x)) in patch[row * window.side + skipped..].iter_mut().zip(&columns) {
                *z = f32::from(units[x]) * metres_per_unit;
            }
        }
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
    use crate::camera::{Colour, DepthImage, Intrinsics};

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
    fn depth_is_the_pixels_under_each_cell_and_none_beyond_the_picture() {
        let picture = Depth {
            image: DepthImage::from_fn(3, 3, |x, y| [(1 + x + 10 * y) as u16].into()),
            metres_per_unit: 1.0,
            intrinsics: Intrinsics::centred(3, 3, 1.0),
            sensor: None,
        };
        let at = |x, y| {
            depth(Some(&picture), &Window { corner: Pixel::new(x, y), cell_px: 2.0, side: 2 })
        };
        assert_eq!(at(-0.5, -0.5), [1.0, 3.0, 21.0, 23.0]);
        assert_eq!(at(-2.0, 0.0), [0.0, 12.0, 0.0, 0.0]);
        assert_eq!(at(3.0, 0.0), [0.0; 4]);
    }

    #[test]
    fn beyond_the_picture_it_is_black() {
        let window = Window { corner: Pixel::new(249.0, -1.0), cell_px: 1.0, side: 2 };
        assert_eq!(colour(&ramps().rgb(), &window), [[0; 3], [0; 3], [249, 0, 200], [0; 3]]);
    }
}
