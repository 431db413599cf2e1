//! The shapes and colours of apples, leaves, wood and arms.

use std::f32::consts::{PI, TAU};

use nalgebra::Rotation3;
use rand::RngExt;
use rand_pcg::Pcg32;

use super::mesh::{Colour, Mesh};
use crate::camera::Vec3;

/// The truth about one simulated apple.
#[derive(Clone, Copy, Debug)]
pub struct Apple {
    pub centre_m: Vec3,
    /// The largest equatorial diameter.
    pub diameter_mm: f32,
    pub ripe: bool,
}

impl Apple {
    pub(super) fn radius_m(&self) -> f32 {
        self.diameter_mm / 2000.0
    }
}

/// Each component is uniform within ± that of `reach`.
pub fn scatter(reach: [f32; 3], rng: &mut Pcg32) -> Vec3 {
    Vec3::from(reach.map(|reach| reach * rng.random_range(-1.0..1.0)))
}

fn between(a: [f32; 3], b: [f32; 3], rng: &mut Pcg32) -> Colour {
    Colour::from(a).lerp(&b.into(), rng.random())
}

/// A smooth random pattern over space, mostly within ±1.
fn mottle(frequency: [f32; 3], rng: &mut Pcg32) -> impl Fn(Vec3) -> f32 + use<> {
    let waves: [_; 6] =
        std::array::from_fn(|_| (scatter(frequency, rng), rng.random::<f32>() * TAU));
    move |at| waves.iter().map(|(wave, phase)| (wave.dot(&at) + phase).sin()).sum::<f32>() / 3.0
}

/// A flattened, tapered and slightly lobed body with a hollow at each end, and its stalk.
pub fn apple(truth: &Apple, rng: &mut Pcg32) -> [Mesh; 2] {
    let tall = rng.random_range(0.92..1.06);
    let taper = rng.random_range(0.03..0.13);
    let (oval, lobed) = (rng.random_range(0.0..0.02), rng.random_range(0.0..0.012));
    // At `down` radians from the stalk: the distance from the axis, and along it.
    let profile = |down: f32| {
        let hollow = |from_end: f32, depth: f32| depth * (-(from_end / 0.42).powi(2)).exp();
        let out = down.sin().abs().powf(0.88) * (1.0 + taper * down.cos());
        (out, -tall * down.cos() + hollow(down, 0.33) - hollow(PI - down, 0.24))
    };
    let widest = (0..=90).map(|step| profile(step as f32 * PI / 180.0).0).fold(0.0, f32::max);
    // Five lobes cancel across any diameter, so the oval alone sets the largest.
    let scale = truth.radius_m() / widest / (1.0 + oval);
    let spin = Rotation3::new(Vec3::y() * rng.random_range(0.0..TAU));
    let turn = Rotation3::new(scatter([0.7, 0.0, 0.6], rng)) * spin;

    let ground = between([0.42, 0.58, 0.2], [0.74, 0.74, 0.32], rng);
    let blush = between([0.55, 0.05, 0.1], [0.85, 0.24, 0.2], rng);
    let cover = if truth.ripe { rng.random_range(0.5..1.7) } else { rng.random_range(-1.8..-0.6) };
    let sunny_side = scatter([0.6; 3], rng);
    let (patches, streaks) = (mottle([3.0; 3], rng), mottle([22.0, 2.5, 22.0], rng));
    let body = Mesh::sheet([56, 36], rng.random_range(0.1..0.5), |u, v| {
        let (round, (out, along)) = (u * TAU, profile(v * PI));
        let out = out * (1.0 + oval * (2.0 * round).cos() + lobed * (5.0 * round).cos());
        let at = Vec3::new(out * round.cos(), along, out * round.sin());
        let red = cover + at.dot(&sunny_side) + 0.3 * patches(at) + 0.3 * streaks(at);
        let skin = ground.lerp(&blush, (0.5 + red / 2.0).clamp(0.0, 1.0));
        let in_hollow = (1.0 - out / 0.3).max(0.0);
        let colour = skin.lerp(&Colour::new(0.2, 0.17, 0.07), in_hollow);
        (truth.centre_m + turn * at * scale, colour * rng.random_range(0.96..1.04))
    });
    let on_axis = |height: f32| truth.centre_m - turn * Vec3::y() * height * scale;
    [body, wood(on_axis(0.6), on_axis(1.5), 0.0013, rng)]
}

/// A pointed blade, folded along its midrib and curled towards its tip.
pub fn leaf(centre: Vec3, length: f32, green: Colour, rng: &mut Pcg32) -> Mesh {
    let spin = Rotation3::new(Vec3::z() * rng.random_range(0.0..TAU));
    let turn = Rotation3::new(scatter([1.0, 1.0, 0.0], rng)) * spin;
    let width = rng.random_range(0.22..0.32);
    let (fold, curl) = (rng.random_range(0.1..0.8), rng.random_range(-0.2..0.9));
    let colour = green.component_mul(&between([0.6, 0.7, 0.7], [1.45, 1.3, 1.2], rng));
    let detail = if centre.z < 2.0 { [6, 10] } else { [2, 5] };
    Mesh::sheet(detail, rng.random_range(0.0..0.25), |u, v| {
        let x = (2.0 * u - 1.0) * width * (PI * v.powf(0.85)).sin().abs().powf(0.8);
        let at = Vec3::new(x, v - 0.5, curl * (v - 0.5).powi(2) - fold * x.abs());
        let midrib = if u == 0.5 { 1.25 } else { 1.0 };
        (centre + turn * at * length, colour * midrib * rng.random_range(0.9..1.1))
    })
}

/// A crooked, tapering length of trunk, branch or stalk.
pub fn wood(from: Vec3, to: Vec3, radius: f32, rng: &mut Pcg32) -> Mesh {
    let axis = to - from;
    let side = axis.cross(&Vec3::z()).normalize();
    let front = side.cross(&axis).normalize();
    let bark = between([0.25, 0.19, 0.13], [0.48, 0.42, 0.35], rng);
    let crook = mottle([9.0; 3], rng);
    Mesh::sheet([10, 8 + (axis.norm() * 40.0) as usize], 0.0, |u, v| {
        let pith = from + axis * v + side * crook(axis * v) * radius * (PI * v).sin();
        let out = side * (u * TAU).cos() + front * (u * TAU).sin();
        (pith + out * radius * (1.0 - 0.4 * v), bark * rng.random_range(0.75..1.2))
    })
}

/// A straight grey tube: a robot's arm.
pub fn tube(from: Vec3, to: Vec3, radius: f32) -> Mesh {
    let turn = Rotation3::rotation_between(&Vec3::z(), &(to - from)).unwrap_or_default();
    Mesh::sheet([12, 24], 0.3, |u, v| {
        let out = turn * Vec3::new((u * TAU).cos(), (u * TAU).sin(), 0.0);
        (from.lerp(&to, v) + out * radius, Colour::new(0.55, 0.57, 0.6))
    })
}
