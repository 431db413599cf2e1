//! The cylinder that the cup sweeps on its way in to a fruit, checked against the depth picture.

use std::f32::consts::PI;

use nalgebra::Matrix3;

use crate::camera::{Depth, DepthSensor, Intrinsics, Pixel, Rect, Vec3};
use crate::fruit::{Crop, Measurement, Way};

/// Of the cup's face. A 3 mm wire across it covers about a tenth.
const MAX_OBSTACLE_SHARE: f32 = 0.03;
/// Of the rays through the corridor. Stereo always leaves some holes, and a shadow beside the fruit itself.
const MAX_UNSEEN_SHARE: f32 = 1.0 / 3.0;
/// Of the skin under the cup.
const MAX_COVERED_SHARE: f32 = 0.18;
/// A corridor that is wider than this in the picture is sampled more sparsely.
const MAX_RAYS_ACROSS: f32 = 96.0;
/// No depth camera sees nearer.
const NEAR_M: f32 = 0.05;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Corridor {
    pub radius_m: f32,
    pub length_m: f32,
}

impl Corridor {
    /// How far in front of a fruit its own skin may seem to lie: three deviations of a D435's
    /// depth outdoors, which grow with the square of the distance.
    pub fn noise_m(size: &Measurement) -> f32 {
        0.005 + 0.01 * size.contact_m.z.powi(2)
    }

    /// What lies on the skin is lost in the depth's noise, but shows in the masks; and a wire in
    /// front of it may show only as a strip with no depth.
    pub fn is_foot_covered(&self, crop: &Crop, size: &Measurement, camera: &Intrinsics) -> bool {
        let (middle, radius_px) =
            (camera.project(size.contact_m), self.radius_m * camera.focal() / size.contact_m.z);
        let (mut foot, mut covered) = (0_u32, 0_u32);
        let (window, side) = (crop.window, crop.window.side);
        let across: Vec<f32> =
            (0..side).map(|column| window.centre(column, 0).x - middle.x).collect();
        for row in 0..side {
            let (down, cells) = (window.centre(0, row).y - middle.y, row * side..(row + 1) * side);
            let masks = crop.whole[cells.clone()].iter().zip(&crop.visible[cells.clone()]);
            for (((&whole, &visible), &z), x) in masks.zip(&crop.depth_m[cells]).zip(&across) {
                let under = (x * x + down * down < radius_px * radius_px) & (whole > 0.0);
                foot += u32::from(under);
                covered += u32::from(under & ((visible <= 0.0) | (z == 0.0)));
            }
        }
        covered as f32 > MAX_COVERED_SHARE * foot as f32
    }

    /// The corridor runs along `approach`, from `gap_m` clear of `contact`. A ray shows it free only
    /// by a reading beyond it: a hole, the picture's edge and whatever hides it show nothing.
    pub fn way(&self, depth: &Depth, contact: Vec3, approach: Vec3, gap_m: f32) -> Way {
        let DepthSensor { intrinsics: camera, rotation, translation_m } =
            depth.sensor.unwrap_or(DepthSensor {
                intrinsics: depth.intrinsics,
                rotation: Matrix3::identity(),
                translation_m: Vec3::zeros(),
            });
        let start = rotation.tr_mul(&(contact + approach * gap_m - translation_m));
        let tube = Tube { start, axis: rotation.tr_mul(&approach), corridor: *self };
        let Some(region) = tube.region(&camera) else { return Way::Unknown };

        let step = (region.longer_side() / MAX_RAYS_ACROSS).ceil().max(1.0) as usize;
        let span = |axis: usize| (region.min[axis] as i32..=region.max[axis] as i32).step_by(step);
        let (mut counts, mut row) = ([0_u32; 3], vec![[0.0; 3]; span(0).count()]);
        for y in span(1) {
            for (sample, x) in row.iter_mut().zip(span(0)) {
                let ray = camera.point(Pixel::new(x as f32 + 0.5, y as f32 + 0.5), 1.0);
                let reading = depth.image.get_pixel_checked(x as u32, y as u32);
                *sample = [ray.x, ray.y, reading.map_or(0.0, |units| f32::from(units[0]))];
            }
            // In a loop of its own and without a branch, the geometry is vectorised.
            for &[x, y, units] in &row {
                let (z, (enters, leaves)) =
                    (units * depth.metres_per_unit, tube.depths_along(Vec3::new(x, y, 1.0)));
                let inside = enters < leaves;
                counts[0] += u32::from(inside);
                counts[1] += u32::from((enters <= z) & (z < leaves));
                counts[2] += u32::from(inside & (z < enters));
            }
        }
        let [rays, obstacles, unseen] = counts.map(|count| count as f32);
        let cup_rays = PI * (self.radius_m * camera.focal() / start.z / step as f32).powi(2);
        if obstacles > MAX_OBSTACLE_SHARE * cup_rays {
            Way::Blocked
        } else if unseen >= MAX_UNSEEN_SHARE * rays {
            Way::Unknown
        } else {
            Way::Clear
        }
    }
}

/// A corridor in place, in the depth sensor's frame.
struct Tube {
    start: Vec3,
    axis: Vec3,
    corridor: Corridor,
}

impl Tube {
    /// Around all of it in the picture; `None` if it comes too near the camera to be seen.
    fn region(&self, camera: &Intrinsics) -> Option<Rect> {
        let Corridor { radius_m, length_m } = self.corridor;
        let ends = [self.start, self.start + self.axis * length_m];
        let reach = self.axis.map(|along| radius_m * (1.0 - along * along).max(0.0).sqrt());
        let corners = ends.into_iter().flat_map(|end| {
            (0..8).map(move |bits| {
                end + reach.map_with_location(
                    |axis, _, out| if bits >> axis & 1 == 0 { out } else { -out },
                )
            })
        });
        let in_front = corners.clone().all(|corner| corner.z > NEAR_M);
        camera.bounds(corners).filter(|_| in_front)
    }

    /// The depths between which `ray`, whose z is 1, is inside it. They do not rise if it misses.
    #[inline]
    fn depths_along(&self, ray: Vec3) -> (f32, f32) {
        let (ray_along, start_along) = (ray.dot(&self.axis), self.start.dot(&self.axis));
        let (ray_out, start_out) =
            (ray - self.axis * ray_along, self.start - self.axis * start_along);
        // A ray along the axis is inside for ever, or never: a tiny slope gives just that.
        let slope = ray_out.norm_squared().max(1e-12);
        let nearest = ray_out.dot(&start_out) / slope;
        let room = self.corridor.radius_m.powi(2) - (ray_out * nearest - start_out).norm_squared();
        let half = (room / slope).sqrt();
        let [a, b] = [0.0, self.corridor.length_m].map(|along| (start_along + along) / ray_along);
        let (enters, leaves) = (a.min(b).max(nearest - half), a.max(b).min(nearest + half));
        (enters, if room > 0.0 { leaves } else { enters })
    }
}

#[cfg(test)]
mod tests {
    use image::Luma;

    use super::*;
    use crate::camera::{DepthImage, Distortion};

    const CORRIDOR: Corridor = Corridor { radius_m: 0.02, length_m: 0.15 };

    /// The way from straight ahead, or from 45° to the right, to a point on a wall 1 m away. At that
    /// distance a pixel is a millimetre; `changed` gives millimetres by the offset from the middle.
    fn ways(changed: impl Fn(i32, i32) -> Option<u16>) -> [Way; 2] {
        let reading = |x, y| Luma([changed(x as i32 - 200, y as i32 - 100).unwrap_or(1000)]);
        let depth = Depth {
            image: DepthImage::from_fn(400, 200, reading),
            metres_per_unit: 0.001,
            intrinsics: Intrinsics::centred(400, 200, 1000.0),
            sensor: None,
        };
        let approaches = [-Vec3::z(), Vec3::new(1.0, 0.0, -1.0).normalize()];
        approaches.map(|approach| CORRIDOR.way(&depth, Vec3::z(), approach, 0.025))
    }

    #[test]
    fn a_wire_blocks_only_the_way_that_it_crosses() {
        let wire = |at: i32, mm: u16| move |x: i32, _| (at..at + 3).contains(&x).then_some(mm);
        assert_eq!(ways(|_, _| None), [Way::Clear, Way::Clear]);
        assert_eq!(ways(wire(-10, 900)), [Way::Blocked, Way::Clear]);
        assert_eq!(ways(wire(100, 910)), [Way::Clear, Way::Blocked]);
        assert_eq!(ways(wire(100, 990)), [Way::Clear, Way::Clear]);
    }

    #[test]
    fn a_wire_is_found_where_a_distorting_sensor_beside_the_camera_sees_it() {
        let distortion = Distortion::BrownConrady([-0.3, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0]);
        let sensor = DepthSensor {
            intrinsics: Intrinsics { distortion, ..Intrinsics::centred(1200, 100, 1000.0) },
            rotation: Matrix3::identity(),
            translation_m: Vec3::new(-0.05, 0.0, 0.0),
        };
        // 0.45 m from the sensor's axis at 0.9 m is 500 pixels out, and 462.5 through the lens.
        for (out, way) in [(462, Way::Blocked), (500, Way::Clear)] {
            let reading = |x: u32, _| Luma([if x.abs_diff(600 + out) <= 1 { 900 } else { 1000 }]);
            let depth = Depth {
                image: DepthImage::from_fn(1200, 100, reading),
                metres_per_unit: 0.001,
                intrinsics: Intrinsics::centred(400, 200, 300.0),
                sensor: Some(sensor),
            };
            assert_eq!(CORRIDOR.way(&depth, Vec3::new(0.4, 0.0, 1.0), -Vec3::z(), 0.025), way);
        }
    }

    #[test]
    fn holes_and_what_lies_behind_something_nearer_are_not_free_space() {
        for mm in [0, 500] {
            assert_eq!(ways(|x, _| (x < 0).then_some(mm)), [Way::Unknown, Way::Clear]);
            assert_eq!(ways(|x, _| (x > 40).then_some(mm)), [Way::Clear, Way::Unknown]);
        }
        assert_eq!(ways(|x, y| ((x + 7 * y) % 10 == 0).then_some(0)), [Way::Clear, Way::Clear]);
    }
}
