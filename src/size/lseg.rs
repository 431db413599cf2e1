//! The longest segment between any two of a set of points, exactly.

use crate::camera::Vec3;

/// Keeps rounding from pruning the true answer.
const BOUND_SLACK: f32 = 1.0 + 1e-5;

/// No segment is longer than the sum of its ends' distances from the middle,
/// so pairs are tried from the outside in until that sum falls short of the best.
pub fn longest(points: &[Vec3]) -> Option<f32> {
    let middle = points.iter().sum::<Vec3>() / points.len() as f32;
    let mut by_reach: Vec<_> =
        points.iter().map(|at| ((at - middle).norm() * BOUND_SLACK, at)).collect();
    by_reach.sort_unstable_by(|a, b| b.0.total_cmp(&a.0));
    let mut best = 0.0_f32;
    for (index, &(reach, from)) in by_reach.iter().enumerate() {
        let partners = by_reach[index + 1..].iter().take_while(|(other, _)| reach + other >= best);
        let furthest = partners.map(|&(_, to)| (to - from).norm_squared()).fold(0.0, f32::max);
        best = best.max(furthest.sqrt());
    }
    (points.len() >= 2).then_some(best)
}

#[cfg(test)]
mod tests {
    use rand::{RngExt, SeedableRng};

    use super::*;

    #[test]
    fn it_equals_the_best_of_all_pairs_for_clouds_rings_and_lines() {
        let rng = &mut rand_pcg::Pcg32::seed_from_u64(1);
        for case in 0..300 {
            let count = rng.random_range(2..200);
            let point = |_| {
                let at = Vec3::from_fn(|_, _| rng.random_range(-1.0..1.0));
                let shapes = [at, at.xy().normalize().push(0.0), Vec3::repeat(at.x)];
                shapes[case % 3] * 0.04 + Vec3::new(0.5, -0.3, 2.0)
            };
            let points: Vec<Vec3> = (0..count).map(point).collect();
            let pairs = points.iter().flat_map(|a| points.iter().map(move |b| (a - b).norm()));
            assert_eq!(longest(&points), pairs.reduce(f32::max));
        }
    }

    #[test]
    fn fewer_than_two_points_have_no_segment() {
        assert_eq!(longest(&[]), None);
        assert_eq!(longest(&[Vec3::x()]), None);
    }
}
