//! RANSAC for anything that is a set of points at one distance from a centre: a sphere in space,
//! or a cone, whose unit rays all lie one chord from its unit axis.

use std::borrow::Cow;

use anyhow::Result;
use rand::Rng;
use rand_pcg::Pcg32;

use super::sphere::Sphere;
use super::{Retain, Search, Solver, trim};
use crate::camera::Vec3;

pub(super) const SEED: u64 = 0x7069_7070_696e;

/// A sample is degenerate if the square of the area or volume that its edges span is less than this
/// share of what they would span at right angles.
pub(super) const MIN_SPREAD: f32 = 1e-6;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Ransac {
    Cone,
    Sphere,
}

#[derive(Clone, Copy)]
pub struct Cloud<'a> {
    pub points: &'a [Vec3],
    /// How far from the surface an inlier may lie.
    pub tolerance: f32,
}

impl Ransac {
    /// The sphere's are those of Zhu et al.
    pub(super) fn rounds(self) -> u32 {
        match self {
            Self::Cone => 64,
            Self::Sphere => 1000,
        }
    }

    /// The share of inliers at which to stop looking.
    pub(super) fn enough(self) -> f32 {
        match self {
            Self::Cone => 0.95,
            Self::Sphere => 0.9,
        }
    }

    /// The winning hypothesis of one cloud, found on the CPU.
    pub(super) fn best(self, cloud: Cloud) -> Option<Sphere> {
        self.hypothesis(cloud.points, self.winner(cloud)?)
    }

    /// The first round with enough inliers or, failing that, the first with the most.
    /// A round's sample depends on its number alone, so rounds run in any order give one answer.
    pub(super) fn winner(self, cloud: Cloud) -> Option<u32> {
        let (mut most, mut winner) = (0, None);
        for round in (0..self.rounds()).take_while(|_| !cloud.points.is_empty()) {
            let Some(guess) = self.hypothesis(cloud.points, round) else { continue };
            let count = cloud.near(guess).count();
            if count > most {
                (most, winner) = (count, Some(round));
            }
            if count as f32 >= self.enough() * cloud.points.len() as f32 {
                break;
            }
        }
        winner
    }

    /// A point drawn twice makes a degenerate sample, which costs its round and nothing more.
    fn hypothesis(self, points: &[Vec3], round: u32) -> Option<Sphere> {
        let mut rng = Pcg32::new(SEED, round.into());
        let mut draw =
            || points[((u64::from(rng.next_u32()) * points.len() as u64) >> 32) as usize];
        let a = draw();
        match self {
            Self::Cone => cone_through(a, [draw() - a, draw() - a]),
            Self::Sphere => sphere_through(a, [draw() - a, draw() - a, draw() - a]),
        }
    }
}

/// The inliers of each cloud's best sphere; none where every sample is degenerate.
pub fn sphere_inliers(
    clouds: &[Cloud],
    retain: Option<Retain>,
    solver: &mut dyn Solver,
) -> Result<Vec<Vec<Vec3>>> {
    let found = solver.search(Search { retain, longest: false, sphere: true }, clouds)?;
    let inliers = clouds.iter().zip(found).map(|(cloud, found)| {
        let cloud = Cloud { points: &cloud.within(found.band), ..*cloud };
        let winner = found.winner.and_then(|round| Ransac::Sphere.hypothesis(cloud.points, round));
        winner.map_or(Vec::new(), |winner| cloud.near(winner).copied().collect())
    });
    Ok(inliers.collect())
}

impl Cloud<'_> {
    /// The points whose depth is in the band, if there is one.
    pub(super) fn within(&self, band: Option<[f32; 2]>) -> Cow<'_, [Vec3]> {
        band.map_or(self.points.into(), |band| trim::within(band, self.points, |at| at.z).into())
    }

    fn near(&self, Sphere { centre, radius }: Sphere) -> impl Iterator<Item = &Vec3> {
        let (inner, outer) = ((radius - self.tolerance).max(0.0), radius + self.tolerance);
        self.points.iter().filter(move |&at| {
            let square = (at - centre).norm_squared();
            (inner * inner <= square) & (square <= outer * outer)
        })
    }
}

/// Three unit rays, `a` and two steps from it, end on a plane whose normal is their cone's axis.
fn cone_through(a: Vec3, [u, v]: [Vec3; 2]) -> Option<Sphere> {
    let normal = u.cross(&v);
    let axis = normal / normal.norm().copysign(normal.dot(&a));
    (normal.norm_squared() > MIN_SPREAD * (u.norm_squared() * v.norm_squared()))
        .then(|| Sphere { centre: axis, radius: (a - axis).norm() })
}

/// The circumsphere of the tetrahedron that has these three edges at its corner `a`.
fn sphere_through(a: Vec3, [u, v, w]: [Vec3; 3]) -> Option<Sphere> {
    let [uu, vv, ww] = [u, v, w].map(|edge| edge.norm_squared());
    let volume = u.dot(&v.cross(&w));
    let offset = (v.cross(&w) * uu + w.cross(&u) * vv + u.cross(&v) * ww) / (2.0 * volume);
    (volume * volume > MIN_SPREAD * (uu * vv * ww))
        .then(|| Sphere { centre: a + offset, radius: offset.norm() })
}
