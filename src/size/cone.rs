//! The cone of rays that graze a fruit: a circle, bent by as much as apples are out of round.
//!
//! Lengths are chords between unit rays, and deviations are shares of the cone's radius.

use nalgebra::{SMatrix, SVector};

use super::ransac::{Cloud, Ransac};
use super::rim::{SPOKES, SkinEnd, Spoke};
use super::sphere::Sphere;
use crate::camera::Vec3;
use crate::numbers::mean;

/// The radius, the axis's two moves, and the cosine and sine of harmonics 2, 3 and 4.
type Terms = SVector<f32, 9>;

/// How large those harmonics are in an apple's outline.
const SHAPE_SD: [f32; 3] = [0.025, 0.015, 0.008];
/// What one spoke is off by, through the fruit's lumps and through the picture.
const LUMP_SD: f32 = 0.02;
const EDGE_SD_PX: f32 = 0.4;
/// The weight of an edge that only the mask shows, over that of a clear one.
const UNCLEAR: f32 = 0.25;
/// The hidden rim as the segmenter guesses it counts only where the rim in view settles nothing.
const GUESS_SD: f32 = 1.0;
/// Skin that ends this many deviations outside the outline has a quarter of its weight.
const OUTSIDE: f32 = 2.5;
/// With less of the rim than this there is no size.
const MIN_SEEN: f32 = 0.08;
/// A fit that explains less of the rim than this may span two touching fruit.
const WELL_EXPLAINED: f32 = 0.6;
/// Then a smaller cone, which RANSAC starts, takes its place if it explains this much more.
const BETTER: f32 = 1.25;
/// RANSAC's tolerance.
const OUT_OF_ROUND: f32 = 0.05;

struct Round {
    /// It multiplies how far skin may end from the outline.
    slack: f32,
    /// As `OUTSIDE`. A leaf's edge can only lie inside, so less lets the circle grow past it.
    inside: f32,
    /// It multiplies `SHAPE_SD`.
    supple: f32,
}

/// From a circle that heeds every spoke, to an outline that heeds those near it.
const ROUNDS: [Round; 7] = [
    Round { slack: 4.0, inside: 1.0, supple: 0.1 },
    Round { slack: 4.0, inside: 1.0, supple: 0.1 },
    Round { slack: 2.5, inside: 1.0, supple: 0.1 },
    Round { slack: 1.7, inside: 1.0, supple: 0.3 },
    Round { slack: 1.3, inside: 1.0, supple: 0.6 },
    Round { slack: 1.0, inside: OUTSIDE, supple: 1.0 },
    Round { slack: 1.0, inside: OUTSIDE, supple: 1.0 },
];
const FIRST_FINE_ROUND: usize = 3;

pub struct Cone {
    pub axis: Vec3,
    /// The mean.
    pub radius: f32,
    /// The harmonics, after three zeros.
    shape: Terms,
    /// Of `radius`, were the spokes' errors independent.
    pub radius_sd: f32,
    /// The share of the rim that it rests on.
    pub seen: f32,
    /// How far the rim lies from it, on average.
    pub stray: f32,
}

impl Cone {
    pub fn fit(spokes: &[Spoke], focal_px: f32) -> Option<Self> {
        let centre = spokes.iter().map(|spoke| spoke.guess).sum::<Vec3>().try_normalize(0.0)?;
        let radius = mean(spokes.iter().map(|spoke| (spoke.guess - centre).norm()));
        let whole = Self::settle(Sphere { centre, radius }, &ROUNDS, spokes, focal_px)?;

        let own = || spokes.iter().filter_map(|spoke| spoke.skin).filter(|end| end.own > 0.5);
        let is_doubtful = whole.seen * (SPOKES as f32) < WELL_EXPLAINED * own().count() as f32;
        let part = is_doubtful.then(|| {
            let points: Vec<_> = own().map(|end| end.ray).collect();
            let start =
                Ransac::Cone.best(Cloud { points: &points, tolerance: OUT_OF_ROUND * radius })?;
            Self::settle(start, &ROUNDS[FIRST_FINE_ROUND..], spokes, focal_px)
        });
        let best = part
            .flatten()
            .filter(|part| part.radius < whole.radius && part.seen > BETTER * whole.seen)
            .unwrap_or(whole);
        (best.seen >= MIN_SEEN).then_some(best)
    }

    /// Of the mean half angle: a sphere's radius over the range to its centre.
    pub fn sine(&self) -> f32 {
        self.radius * (1.0 - self.radius.powi(2) / 4.0).sqrt()
    }

    /// The largest equatorial diameter over the outline's mean. Fruit hangs by its stalk, so an oval
    /// that lies level is a flat fruit, and counts in full. One that stands upright is as likely a
    /// tall fruit as a flat one on its side, and counts for nothing.
    pub fn widening(&self) -> f32 {
        1.0 + (self.shape[3].hypot(self.shape[4]) + self.shape[3]) / 2.0
    }

    fn settle(start: Sphere, rounds: &[Round], spokes: &[Spoke], focal_px: f32) -> Option<Self> {
        let Sphere { centre: axis, radius } = start;
        let first =
            Self { axis, radius, shape: Terms::zeros(), radius_sd: 0.0, seen: 0.0, stray: 0.0 };
        rounds.iter().try_fold(first, |cone, round| cone.improved(round, spokes, focal_px))
    }

    /// One step of reweighted least squares. Weights fade smoothly, so that a hair's change in the
    /// mask moves the answer by a hair.
    fn improved(&self, round: &Round, spokes: &[Spoke], focal_px: f32) -> Option<Self> {
        let across = (Vec3::x() - self.axis * self.axis.x).normalize();
        let down = self.axis.cross(&across);
        // A ray's harmonics, and how far outside the circle it lies.
        let place = |ray: Vec3| {
            let out = (ray - self.axis) / self.radius;
            let first = nalgebra::Complex::new(out.dot(&across), out.dot(&down));
            let first = first / first.norm_sqr().sqrt();
            let second = first * first;
            let [a, b, c, d] = [first, second, second * first, second * second];
            (Terms::from([1.0, a.re, a.im, b.re, b.im, c.re, c.im, d.re, d.im]), out.norm() - 1.0)
        };
        let [two, three, four] = SHAPE_SD.map(|sd| (sd * round.supple).powi(-2));
        let prior = Terms::from([1.0, 1.0, 1.0, two, two, three, three, four, four]);
        let (mut information, mut pull) = (SMatrix::from_diagonal(&prior), Terms::zeros());
        let mut observe = |(terms, height): (Terms, f32), weight: f32| {
            information += terms * (terms * weight).transpose();
            pull += terms * (weight * height);
        };

        let spoke_sd = LUMP_SD.hypot(EDGE_SD_PX / (focal_px * self.radius));
        let (mut seen, mut stray) = (0.0, 0.0);
        for &Spoke { guess, skin } in spokes {
            let hidden = 1.0 - skin.map_or(0.0, |end| end.own);
            if hidden > 0.1 {
                observe(place(guess), hidden / GUESS_SD.powi(2));
            }
            let Some(SkinEnd { ray, own, step }) = skin else { continue };
            let (terms, height) = place(ray);
            let off = height - terms.dot(&self.shape);
            // Whatever it ends at, skin cannot lie outside its fruit.
            let (trust, reach) = if off > 0.0 { (1.0, OUTSIDE) } else { (own, round.inside) };
            let trust = trust / (1.0 + (off / (round.slack * reach * spoke_sd)).powi(2)).powi(2);
            let clear = UNCLEAR + (1.0 - UNCLEAR) * step.clarity;
            observe((terms, height), trust * clear / spoke_sd.powi(2));
            (seen, stray) = (seen + trust, stray + own * off.abs());
        }

        let factors = information.cholesky()?;
        let mut shape = factors.solve(&pull);
        let axis = (self.axis + (across * shape[1] + down * shape[2]) * self.radius).normalize();
        let radius = self.radius * (1.0 + shape[0]);
        shape.fixed_rows_mut::<3>(0).fill(0.0);
        let radius_sd = factors.solve(&Terms::ith(0, 1.0))[0].sqrt();
        let (seen, stray) = (seen / SPOKES as f32, stray / seen);
        (radius > 0.0).then_some(Self { axis, radius, shape, radius_sd, seen, stray })
    }
}
