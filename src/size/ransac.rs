//! RANSAC for anything that is a set of points at one distance from a centre: a sphere in space,
//! or a cone, whose unit rays all lie one chord from its unit axis.

use rand::Rng;
use rand_pcg::Pcg32;

use super::sphere::Sphere;
use crate::camera::Vec3;

const SEED: u64 = 0x7069_7070_696e;

pub struct Ransac {
    /// How far from the surface an inlier may lie.
    pub tolerance: f32,
    /// The share of inliers at which to stop looking.
    pub enough: f32,
    pub rounds: u32,
}

impl Ransac {
    /// The inliers of the winning hypothesis, each of which is `through` `N` of the points.
    ///
    /// The winner is the first round with enough inliers or, failing that, the first with the most.
    /// A round's sample depends on its number alone, so rounds run in any order give one answer.
    pub fn inliers<const N: usize>(
        &self,
        points: &[Vec3],
        through: impl Fn([Vec3; N]) -> Option<Sphere>,
    ) -> Option<Vec<Vec3>> {
        if points.len() < N {
            return None;
        }
        let is_inlier = |sphere: &Sphere, at: &Vec3| sphere.height_of(at).abs() <= self.tolerance;
        let (mut most, mut winner) = (0, None);
        for round in 0..self.rounds {
            let Some(sphere) = through(sample(points, round)) else { continue };
            let count = points.iter().filter(|at| is_inlier(&sphere, at)).count();
            if count > most {
                (most, winner) = (count, Some(sphere));
            }
            if count as f32 >= self.enough * points.len() as f32 {
                break;
            }
        }
        winner.map(|sphere| points.iter().filter(|at| is_inlier(&sphere, at)).copied().collect())
    }
}

/// A point drawn twice makes a degenerate sample, which costs its round and nothing more.
fn sample<const N: usize>(points: &[Vec3], round: u32) -> [Vec3; N] {
    let mut rng = Pcg32::new(SEED, round.into());
    std::array::from_fn(|_| {
        points[((u64::from(rng.next_u32()) * points.len() as u64) >> 32) as usize]
    })
}
