//! The Hough circle of an outline.

use std::cmp::Reverse;

use crate::camera::{Pixel, Rect};
use crate::numbers::mean;

/// In bins. A circle on a bin's border thus loses no votes.
const RING: usize = 2;
/// Centres are tried in blocks of 3 × 3, in which each is less than two bins from the middle one.
/// So whatever votes for a ring about any of them lies within a ring this wide about that one.
const BLOCK_RING: usize = RING + 2 * 2;

/// Steps from the middle of the outline's box: down, and across.
type Centre = [i32; 2];

/// The diameter of the circle that most of `outline` votes for, in an accumulator of bins `step` wide.
pub fn diameter(outline: &[Pixel], step: f32) -> Option<f32> {
    let mut ballot = Ballot::new(outline, step)?;
    let (_, centre, ring) = ballot.winner()?;
    let distances = outline.iter().map(|at| (at - ballot.pixel(centre)).norm());
    let voters = distances.filter(|far| (ring..ring + RING).contains(&((far / step) as usize)));
    Some(2.0 * mean(voters))
}

struct Ballot {
    /// The outline's x and y apart, which lets the distances be vectorised.
    outline: [Vec<f32>; 2],
    middle: Pixel,
    step: f32,
    /// How many steps a centre may be from the middle, each way.
    reach: i32,
    distances: Vec<f32>,
    votes: Vec<u32>,
}

impl Ballot {
    fn new(outline: &[Pixel], step: f32) -> Option<Self> {
        let bounds = Rect::enclosing(outline.iter().copied())?;
        Some(Self {
            outline: [0, 1].map(|axis| outline.iter().map(|at| at[axis]).collect()),
            middle: bounds.centre(),
            step,
            reach: (bounds.longer_side() / 3.0 / step) as i32,
            distances: vec![0.0; outline.len()],
            // A corner of the box is √2 · (1/2 + 1/3) sides from the furthest centre.
            votes: vec![0; (1.2 * bounds.longer_side() / step) as usize + BLOCK_RING],
        })
    }

    /// The votes, the centre and the ring; of equals, the last. A block that cannot win is passed over.
    fn winner(&mut self) -> Option<(u32, Centre, usize)> {
        let reach = self.reach;
        let spans = || (-reach..=reach).step_by(3).map(move |first| first..=reach.min(first + 2));
        let blocks = spans().flat_map(|down| spans().map(move |across| [down.clone(), across]));
        let bounded = blocks.map(|block| {
            let middle = block.each_ref().map(|span| reach.min(span.start() + 1));
            (self.fullest::<BLOCK_RING>(middle).0, block)
        });
        let mut bounded: Vec<_> = bounded.collect();
        bounded.sort_unstable_by_key(|&(most, _)| Reverse(most));

        let mut best: Option<(u32, Centre, usize)> = None;
        for (most, [down, across]) in bounded {
            if best.is_some_and(|(votes, ..)| votes > most) {
                break;
            }
            for centre in down.flat_map(|y| across.clone().map(move |x| [y, x])) {
                let (votes, ring) = self.fullest::<RING>(centre);
                best = best.max(Some((votes, centre, ring)));
            }
        }
        best
    }

    /// The votes of the fullest ring of `BINS` about `centre`, and its first bin.
    fn fullest<const BINS: usize>(&mut self, centre: Centre) -> (u32, usize) {
        let (centre, [xs, ys]) = (self.pixel(centre), &self.outline);
        for ((bins, x), y) in self.distances.iter_mut().zip(xs).zip(ys) {
            *bins = ((x - centre.x).powi(2) + (y - centre.y).powi(2)).sqrt() / self.step;
        }
        self.votes.fill(0);
        self.distances.iter().for_each(|&bins| self.votes[bins as u32 as usize] += 1);
        let rings = self.votes.array_windows::<BINS>().map(|ring| ring.iter().sum());
        rings.zip(0..).max().unwrap_or_default()
    }

    fn pixel(&self, [y, x]: Centre) -> Pixel {
        self.middle + Pixel::new(x as f32, y as f32) * self.step
    }
}

#[cfg(test)]
mod tests {
    use rand::{RngExt, SeedableRng};

    use super::*;

    /// Ragged arcs of any length, down to a single point, so that there are many ties.
    #[test]
    fn passing_over_blocks_finds_what_trying_every_centre_does() {
        let rng = &mut rand_pcg::Pcg32::seed_from_u64(1);
        for points in 1..120 {
            let (radius, ragged) = (rng.random_range(1.0..30.0), rng.random_range(0.01..0.5_f32));
            let outline = (0..points).map(|point| {
                let (sine, cosine) = (point as f32 / 17.0).sin_cos();
                Pixel::new(cosine, sine) * radius * (1.0 + rng.random_range(0.0..ragged))
            });
            let mut ballot = Ballot::new(&outline.collect::<Vec<_>>(), 1.3).unwrap();
            let steps = -ballot.reach..=ballot.reach;
            let centres = steps.clone().flat_map(|y| steps.clone().map(move |x| [y, x]));
            let circles = centres.map(|centre| {
                let (votes, ring) = ballot.fullest::<RING>(centre);
                (votes, centre, ring)
            });
            let due = circles.max();
            assert_eq!(ballot.winner(), due, "{points} points");
        }
    }
}
