//! Surfaces as coloured triangles, and the pixels that they cover.

use crate::camera::{Intrinsics, Pixel, Vec3};

/// Red, green and blue, from 0 to 1.
pub type Colour = nalgebra::Vector3<f32>;

pub struct Vertex {
    pub at: Vec3,
    pub normal: Vec3,
    pub colour: Colour,
}

pub struct Mesh {
    pub vertices: Vec<Vertex>,
    /// The strength of its highlight, from 0 to 1.
    pub gloss: f32,
    triangles: Vec<[usize; 3]>,
}

/// One pixel of one triangle.
pub struct Fragment {
    /// Row by row from the top left.
    pub pixel: usize,
    pub z: f32,
    pub vertices: [usize; 3],
    pub weights: [f32; 3],
}

/// Triangles nearer than this are not drawn.
const NEAR_M: f32 = 0.05;

impl Mesh {
    /// Tessellates `surface`, which gives a point and a colour for each `u` and `v` from 0 to 1.
    pub fn sheet(
        [across, along]: [usize; 2],
        gloss: f32,
        mut surface: impl FnMut(f32, f32) -> (Vec3, Colour),
    ) -> Self {
        let (mut vertices, mut triangles) = (Vec::new(), Vec::new());
        for row in 0..=along {
            for column in 0..=across {
                let (at, colour) =
                    surface(column as f32 / across as f32, row as f32 / along as f32);
                let here = vertices.len();
                vertices.push(Vertex { at, normal: Vec3::zeros(), colour });
                if row > 0 && column > 0 {
                    let above = here - across - 1;
                    triangles.extend([[above - 1, above, here], [above - 1, here, here - 1]]);
                }
            }
        }
        for &triangle in &triangles {
            let [a, b, c] = triangle.map(|corner| vertices[corner].at);
            for corner in triangle {
                vertices[corner].normal += (b - a).cross(&(c - a));
            }
        }
        for vertex in &mut vertices {
            let normal = vertex.normal.try_normalize(0.0).unwrap_or(Vec3::z());
            vertex.normal = normal * -normal.dot(&vertex.at).signum(); // towards the camera
        }
        Self { vertices, gloss, triangles }
    }

    /// Calls `draw` for every pixel centre inside each triangle, hidden or not.
    /// `view` takes a point of the scene into `camera`'s frame.
    pub fn rasterise(
        &self,
        camera: &Intrinsics,
        view: impl Fn(Vec3) -> Vec3,
        mut draw: impl FnMut(Fragment),
    ) {
        let points = self.vertices.iter().map(|vertex| view(vertex.at));
        let seen: Vec<_> = points.map(|point| (camera.project(point), point.z)).collect();
        for &vertices in &self.triangles {
            let [(a, za), (b, zb), (c, zc)] = vertices.map(|corner| seen[corner]);
            let area = (b - a).perp(&(c - a));
            if za.min(zb).min(zc) < NEAR_M || area == 0.0 {
                continue;
            }
            let (low, high) = (a.inf(&b).inf(&c), a.sup(&b).sup(&c));
            let span = |low: f32, high: f32, limit: u32| {
                (low + 0.5) as usize..((high + 0.5) as usize).min(limit as usize)
            };
            for y in span(low.y, high.y, camera.height) {
                for x in span(low.x, high.x, camera.width) {
                    let at = Pixel::new(x as f32 + 0.5, y as f32 + 0.5);
                    let (a, b, c) = (a - at, b - at, c - at);
                    let weights = [b.perp(&c), c.perp(&a), a.perp(&b)].map(|part| part / area);
                    if weights.iter().all(|&weight| weight >= 0.0) {
                        let z = 1.0 / (weights[0] / za + weights[1] / zb + weights[2] / zc);
                        draw(Fragment {
                            pixel: y * camera.width as usize + x,
                            z,
                            vertices,
                            weights,
                        });
                    }
                }
            }
        }
    }
}
