//! Draws a scene: its colour picture, its depth, and the true mask of each apple.

use image::{Rgb, RgbImage};
use nalgebra::Rotation3;
use rand::{RngExt, SeedableRng};
use rand_pcg::Pcg32;

use super::mesh::{Colour, Vertex};
use super::orchard::Scene;
use super::stereo;
use crate::camera::{Depth, Frame, Intrinsics, Timing, Vec3};

/// The pixels of one apple, as ascending indices, row by row from the top left.
pub struct TrueMasks {
    pub visible: Vec<usize>,
    pub whole: Vec<usize>,
}

impl Scene {
    /// What the camera delivers. The frame holds pixels only, none of the scene's truth.
    pub fn photograph(&self, name: String) -> Frame {
        let rng = &mut Pcg32::seed_from_u64(self.noise_seed);
        let Intrinsics { width, height, fx, .. } = self.camera;
        // Four samples a pixel soften the edges as a sensor does.
        let (samples, z) = self.paint(&Intrinsics::centred(2 * width, 2 * height, 2.0 * fx));
        let samples_of = |x: u32, y: u32| {
            [0, 1, 2 * width, 2 * width + 1].map(|next| (4 * y * width + 2 * x + next) as usize)
        };
        let colour = RgbImage::from_fn(width, height, |x, y| {
            let sum: Colour = samples_of(x, y).iter().map(|&sample| samples[sample]).sum();
            let grain = rng.random_range(-3.0..3.0);
            Rgb(sum.map(|level| (level * 255.0 / 4.0 + grain) as u8).into())
        });
        let true_z = |x, y| z[samples_of(x, y)[0]];
        let depth = Depth {
            image: stereo::measure(&self.camera, true_z, rng),
            metres_per_unit: stereo::METRES_PER_UNIT,
            intrinsics: self.camera,
            sensor: None,
        };
        Frame { name, timing: Timing::Still, colour: colour.into(), depth: Some(depth) }
    }

    /// In the order of `apples`.
    pub fn true_masks(&self) -> Vec<TrueMasks> {
        let nearest = self.nearest(&self.camera, |at| at);
        let bodies = &self.meshes[..self.apples.len()];
        let masks = bodies.iter().map(|body| {
            let (mut visible, mut whole) = (Vec::new(), Vec::new());
            body.rasterise(
                &self.camera,
                |at| at,
                |fragment| {
                    whole.push(fragment.pixel);
                    if fragment.z <= nearest[fragment.pixel] {
                        visible.push(fragment.pixel);
                    }
                },
            );
            for pixels in [&mut visible, &mut whole] {
                pixels.sort_unstable();
                pixels.dedup();
            }
            TrueMasks { visible, whole }
        });
        masks.collect()
    }

    /// The depth of the nearest surface at each pixel.
    fn nearest(&self, camera: &Intrinsics, view: impl Fn(Vec3) -> Vec3) -> Vec<f32> {
        let mut z = vec![f32::INFINITY; (camera.width * camera.height) as usize];
        for mesh in &self.meshes {
            mesh.rasterise(camera, &view, |f| z[f.pixel] = z[f.pixel].min(f.z));
        }
        z
    }

    /// Tells whether the sun reaches a point, from a depth picture taken from the sun's side.
    fn sunlight(&self) -> impl Fn(Vec3) -> bool {
        const SIDE: u32 = 600;
        let sun = Intrinsics::centred(SIDE, SIDE, 9000.0);
        let turn = Rotation3::face_towards(&-self.towards_sun, &Vec3::y()).inverse();
        let view = move |at: Vec3| turn * (at - Vec3::z() * 1.2) + Vec3::z() * 50.0;
        let nearest = self.nearest(&sun, view);
        move |at| {
            let [x, y] = sun.project(view(at)).map(|along| (along as u32).min(SIDE - 1)).into();
            view(at).z < nearest[(y * SIDE + x) as usize] + 0.02
        }
    }

    fn shade(&self, vertex: &Vertex, gloss: f32, sunlit: bool) -> Colour {
        let towards_camera = -vertex.at.normalize();
        let sun = if sunlit { self.sunshine } else { 0.15 * self.sunshine };
        let open_sky = 0.75 - 0.25 * vertex.normal.y + 0.25 * vertex.normal.dot(&towards_camera);
        let direct = vertex.normal.dot(&self.towards_sun).max(0.0);
        let mirror = vertex.normal.dot(&(self.towards_sun + towards_camera).normalize());
        let highlight = gloss * (0.3 + 1.5 * sun) * mirror.max(0.0).powi(30);
        let light = (1.0 - 0.6 * self.sunshine) * open_sky + 1.2 * sun * direct;
        (vertex.colour * light).add_scalar(highlight).map(|level| level.min(1.0))
    }

    fn paint(&self, camera: &Intrinsics) -> (Vec<Colour>, Vec<f32>) {
        let (sky, grass) = (Colour::new(0.72, 0.84, 0.97), Colour::new(0.3, 0.36, 0.17));
        let backdrop = (0..camera.height).flat_map(|y| {
            let below_horizon = (8.0 * y as f32 / camera.height as f32 - 3.5).clamp(0.0, 1.0);
            std::iter::repeat_n(sky.lerp(&grass, below_horizon), camera.width as usize)
        });
        let mut colours: Vec<_> = backdrop.collect();
        let mut z = vec![f32::INFINITY; colours.len()];
        let sunlit = self.sunlight();
        for mesh in &self.meshes {
            let shade = |vertex| self.shade(vertex, mesh.gloss, sunlit(vertex.at));
            let lit: Vec<_> = mesh.vertices.iter().map(shade).collect();
            mesh.rasterise(
                camera,
                |at| at,
                |f| {
                    if f.z < z[f.pixel] {
                        z[f.pixel] = f.z;
                        colours[f.pixel] = (0..3).map(|i| lit[f.vertices[i]] * f.weights[i]).sum();
                    }
                },
            );
        }
        (colours, z)
    }
}
