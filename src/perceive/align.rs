//! Carries depth from its own sensor into one fruit's window, or into the whole picture.
//!
//! As in librealsense, each depth pixel covers every colour pixel that its footprint touches, and
//! the nearest surface wins.

use image::Luma;

use crate::camera::{Depth, DepthImage, DepthSensor, Pixel, Rect, Vec3};
use crate::fruit::Window;

/// The depths between which a window's region is sought. Only the D405 reads nearer, and its
/// colour comes from its depth sensor.
const DEPTHS_M: [f32; 2] = [0.1, 100.0];

/// The depth at each pixel of the colour picture, along that camera's axis and in `depth`'s units.
pub fn aligned(depth: &Depth) -> DepthImage {
    let Some(sensor) = &depth.sensor else { return depth.image.clone() };
    let (width, height) = (depth.intrinsics.width, depth.intrinsics.height);
    let side = width.max(height) as usize;
    let depth_m =
        self::depth(depth, sensor, &Window { corner: Pixel::zeros(), cell_px: 1.0, side });
    DepthImage::from_fn(width, height, |x, y| {
        Luma([(depth_m[y as usize * side + x as usize] / depth.metres_per_unit).round() as u16])
    })
}

/// Left, top, right and bottom of the depth pixels that may land in `window`.
pub fn region(depth: &Depth, sensor: &DepthSensor, window: &Window) -> [u32; 4] {
    region_beyond(DEPTHS_M[0], depth, sensor, window)
}

/// Most of the `region` could land there only if it were nearer than anything in it is.
fn narrowed_region(depth: &Depth, sensor: &DepthSensor, window: &Window) -> [u32; 4] {
    /// For a lens that bows the region's sides.
    const MARGIN: f32 = 0.95;
    let [left, top, right, bottom] = region(depth, sensor, window);
    let rows = depth
        .image
        .chunks_exact(depth.image.width().max(1) as usize)
        .take(bottom as usize)
        .skip(top as usize);
    // No reading, which is 0, wraps round to the furthest.
    let least = rows.map(|row| {
        row[left as usize..right as usize]
            .iter()
            .fold(u16::MAX, |least, units| least.min(units.wrapping_sub(1)))
    });
    let z = (f32::from(least.min().unwrap_or(0)) + 1.0) * depth.metres_per_unit;
    let corners = [[left, top], [right, top], [left, bottom], [right, bottom]].map(|[x, y]| {
        (sensor.rotation * sensor.intrinsics.point(Pixel::new(x as f32, y as f32), z)
            + sensor.translation_m)
            .z
    });
    let nearest_m = MARGIN * corners.into_iter().fold(f32::INFINITY, f32::min);
    region_beyond(nearest_m.clamp(DEPTHS_M[0], DEPTHS_M[1]), depth, sensor, window)
}

fn region_beyond(nearest_m: f32, depth: &Depth, sensor: &DepthSensor, window: &Window) -> [u32; 4] {
    let far = window.corner.add_scalar(window.cell_px * window.side as f32);
    let outline = depth.intrinsics.outline(Rect { min: window.corner, max: far });
    let rays = outline.map(|at| depth.intrinsics.point(at, 1.0));
    let to_sensor = sensor.rotation.transpose();
    let points = rays.flat_map(|ray| {
        [nearest_m, DEPTHS_M[1]].map(|z| to_sensor * (ray * z - sensor.translation_m))
    });
    // A footprint reaches to the far side of each colour pixel that it touches.
    let margin = 2.0 + sensor.intrinsics.focal() / depth.intrinsics.focal();
    let region = sensor.intrinsics.bounds(points).and_then(|Rect { min, max }| {
        let padded = Rect { min: min.add_scalar(-margin), max: max.add_scalar(margin) };
        padded.intersection(&Rect::of_image(depth.image.dimensions()))
    });
    region.map_or([0; 4], |Rect { min, max }| [min.x, min.y, max.x, max.y].map(|at| at as u32))
}

/// In metres along the colour camera's axis, at the colour pixel under each cell's centre.
pub fn depth(depth: &Depth, sensor: &DepthSensor, window: &Window) -> Vec<f32> {
    // For each axis: the first cell at or past each edge between the colour picture's pixels.
    let first_cells =
        [(0, depth.intrinsics.width), (1, depth.intrinsics.height)].map(|(axis, extent)| {
            let cells = |edge: u32| (edge as f32 - window.corner[axis]) / window.cell_px - 0.5;
            (0..=extent).map(|edge| ceiling(cells(edge)).min(window.side)).collect::<Vec<_>>()
        });

    let mut patch = vec![f32::INFINITY; window.side * window.side];
    let [left, top, right, bottom] = narrowed_region(depth, sensor, window);
    // Through the pixels' upper left corners. Those of the next row are the lower right ones.
    let rays = |y: u32| -> Vec<Pixel> {
        let corners = (left..right + 1).map(|x| Pixel::new(x as f32, y as f32));
        corners.map(|corner| sensor.intrinsics.point(corner, 1.0).xy()).collect()
    };
    let mut corners = [Vec::new(), rays(top)];
    let mut ends = [(); 2].map(|()| vec![Vec3::zeros(); (right - left) as usize]);
    for y in top..bottom {
        corners = [std::mem::take(&mut corners[1]), rays(y + 1)];
        let row = &depth.image.as_raw()[(y * depth.image.width() + left) as usize..];
        carry(depth, sensor, &corners[0], row, &mut ends[0]);
        carry(depth, sensor, &corners[1][1..], row, &mut ends[1]);
        for ((from, to), &units) in ends[0].iter().zip(&ends[1]).zip(row) {
            if !(units > 0 && from.z > 0.0 && to.x >= 0.0 && to.y >= 0.0 && to.z > 0.0) {
                continue;
            }
            let cells = |axis: usize| {
                let (cells, last) = (&first_cells[axis], first_cells[axis].len() - 1);
                let (from, to) = (from[axis] as u32 as usize, to[axis] as u32 as usize);
                cells[from.min(last)]..cells[(to + 1).min(last)]
            };
            let (columns, z) = (cells(0), (from.z + to.z) / 2.0);
            for row in cells(1) {
                for cell in columns.clone().map(|column| row * window.side + column) {
                    patch[cell] = patch[cell].min(z);
                }
            }
        }
    }
    patch.into_iter().map(|z| if z.is_finite() { z } else { 0.0 }).collect()
}

/// Where the colour camera sees the point that each of `rays` has at its reading, and how far off.
/// In loops of their own, these steps are vectorised.
fn carry(depth: &Depth, sensor: &DepthSensor, rays: &[Pixel], readings: &[u16], seen: &mut [Vec3]) {
    for ((point, ray), &units) in seen.iter_mut().zip(rays).zip(readings) {
        let z = f32::from(units) * depth.metres_per_unit;
        *point = sensor.rotation * Vec3::new(ray.x * z, ray.y * z, z) + sensor.translation_m;
    }
    for point in seen {
        let pixel = depth.intrinsics.project(*point);
        (point.x, point.y) = (pixel.x, pixel.y);
    }
}

/// 0 for what is negative. On x86-64, `ceil` is a call to the C library.
fn ceiling(value: f32) -> usize {
    let whole = value as u32;
    whole as usize + usize::from((whole as f32) < value)
}

#[cfg(test)]
mod tests {
    use nalgebra::Matrix3;

    use super::*;
    use crate::camera::{Distortion, Intrinsics};

    /// A post 0.5 m away hides columns 100 to 119 of a wall at 2 m, for a sensor 50 mm to the right.
    #[test]
    fn a_near_post_shifts_further_than_the_wall_hides_it_and_leaves_a_shadow() {
        let intrinsics = Intrinsics::centred(200, 100, 200.0);
        let post_or_wall = |x, _| Luma([if (100..120).contains(&x) { 500 } else { 2000 }]);
        let (rotation, translation_m) = (Matrix3::identity(), Vec3::new(0.05, 0.0, 0.0));
        let sensor = DepthSensor { intrinsics, rotation, translation_m };
        let seen = Depth {
            image: DepthImage::from_fn(200, 100, post_or_wall),
            metres_per_unit: 0.001,
            intrinsics: Intrinsics::centred(400, 200, 400.0),
            sensor: Some(sensor),
        };
        let window = Window { corner: Pixel::new(190.0, 50.0), cell_px: 1.0, side: 100 };
        let row = &depth(&seen, &sensor, &window)[5000..5100];
        // The wall moves by 400 · 0.05 / 2 = 10 pixels, and the post by 40.
        for (columns, z) in [(190..209, 2.0), (212..238, 0.0), (241..279, 0.5), (282..290, 2.0)] {
            assert!(columns.clone().all(|x| (row[x - 190] - z).abs() < 1e-6), "{columns:?}");
        }
    }

    /// A wall that slopes away to the right, seen by two cameras whose lenses bend opposite ways.
    #[test]
    fn through_distorting_lenses_every_pixel_gets_the_depth_of_its_own_ray() {
        let lens = |k1| Distortion::ModifiedBrownConrady([k1, 0.0, 0.002, -0.001, 0.0]);
        let wall = |from_x: f32, ray: Vec3| (1.0 + 0.5 * from_x) / (1.0 - 0.5 * ray.x);
        let ray = |camera: &Intrinsics, x, y| {
            camera.point(Pixel::new(x as f32, y as f32).add_scalar(0.5), 1.0)
        };
        for k1 in [-0.15, 0.15] {
            let colour =
                Intrinsics { distortion: lens(k1), ..Intrinsics::centred(640, 360, 500.0) };
            let own =
                Intrinsics { distortion: lens(-k1 / 2.0), ..Intrinsics::centred(848, 480, 430.0) };
            let (rotation, translation_m) = (Matrix3::identity(), Vec3::new(0.05, 0.0, 0.0));
            let reading = |x, y| Luma([(10_000.0 * wall(0.05, ray(&own, x, y))) as u16]);
            let sensor = DepthSensor { intrinsics: own, rotation, translation_m };
            let seen = Depth {
                image: DepthImage::from_fn(848, 480, reading),
                metres_per_unit: 0.0001,
                intrinsics: colour,
                sensor: Some(sensor),
            };
            let whole = aligned(&seen);
            assert_eq!(whole.dimensions(), (640, 360));
            for (x, y, units) in whole.enumerate_pixels() {
                let ratio = f32::from(units[0]) / 10_000.0 / wall(0.0, ray(&colour, x, y));
                assert!((ratio - 1.0).abs() < 0.003, "{k1} at {x}, {y}: {ratio}");
            }
            // A window's sides bow too, and must lose nothing by it.
            let window = Window { corner: Pixel::new(270.0, 0.0), cell_px: 1.0, side: 360 };
            for (at, z) in window.centres().zip(depth(&seen, &sensor, &window)) {
                assert_eq!(
                    (z / 0.0001).round() as u16,
                    whole[(at.x as u32, at.y as u32)][0],
                    "{at}"
                );
            }
        }
    }
}
