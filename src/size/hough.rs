//! The Hough circle of an outline.

use crate::camera::{Pixel, Rect};
use crate::numbers::mean;

/// The diameter of the circle that most of `outline` votes for, in an accumulator of bins `step`
/// wide. A ring two bins wide is counted, so that a circle on a bin's border loses no votes.
pub fn diameter(outline: &[Pixel], step: f32) -> Option<f32> {
    let bounds = Rect::enclosing(outline.iter().copied())?;
    let reach = (bounds.longer_side() / 3.0 / step) as i32;
    let centres = (-reach..=reach).flat_map(|y| (-reach..=reach).map(move |x| (x, y)));
    let bin = |at: &Pixel, centre: Pixel| ((at - centre).norm() / step) as usize;

    let mut votes = vec![0_u32; 2 * (bounds.longer_side() / step) as usize + 3];
    let circles = centres.filter_map(|(x, y)| {
        let centre = bounds.centre() + Pixel::new(x as f32, y as f32) * step;
        votes.fill(0);
        outline.iter().for_each(|at| votes[bin(at, centre)] += 1);
        let rings = votes.windows(2).map(|pair| pair[0] + pair[1]).zip(0..);
        rings.max().map(|(count, ring)| (count, ring, centre))
    });
    let (_, ring, centre) = circles.max_by_key(|&(count, ..)| count)?;
    let voters = outline.iter().filter(|at| (ring..=ring + 1).contains(&bin(at, centre)));
    Some(2.0 * mean(voters.map(|at| (at - centre).norm())))
}
