//! Measures the error in a depth camera's scale, from how large it makes a ball of known size.

use std::fmt;

use crate::camera::DepthScale;
use crate::fruit::Sighting;
use crate::numbers::{median, percentiles};

const MIN_LOOKS: usize = 5;
const MIN_ACROSS_PX: f32 = 60.0;
const MIN_VISIBLE: f32 = 0.95;
/// What the width of a smooth ball's picture may be off by, in every look alike.
const ACROSS_SD_PX: f32 = 0.5;
/// Looks that agree no better than this are of different things, or the error is not one of scale.
const MAX_SCATTER: f32 = 0.02;

pub struct Ball {
    diameter_mm: f32,
    looks: Vec<Look>,
}

struct Look {
    /// Its measured size over its true size.
    ratio: f32,
    range_m: f32,
    across_px: f32,
}

pub struct RigCheck {
    pub scale: DepthScale,
    diameter_mm: f32,
    looks: usize,
    /// The range and the ratio of the nearer half of the looks, and of the further.
    halves: [(f32, f32); 2],
}

impl Ball {
    pub fn new(diameter_mm: f32) -> Self {
        Self { diameter_mm, looks: Vec::new() }
    }

    /// The ball is the largest round thing in the picture, and counts if it is in full view.
    pub fn watch(&mut self, sightings: &[Sighting]) {
        let across_px = |seen: &Sighting| seen.detection.bounds.size().min();
        let largest = sightings.iter().max_by(|a, b| across_px(a).total_cmp(&across_px(b)));
        if let Some(ball) = largest
            && let Ok(size) = ball.size
            && ball.visible >= MIN_VISIBLE
            && across_px(ball) >= MIN_ACROSS_PX
        {
            let (ratio, range_m) = (size.diameter_mm / self.diameter_mm, size.centre_m.norm());
            self.looks.push(Look { ratio, range_m, across_px: across_px(ball) });
        }
    }

    pub fn check(self) -> Result<RigCheck, String> {
        let Self { diameter_mm, mut looks } = self;
        if looks.len() < MIN_LOOKS {
            return Err(format!(
                "{} frame(s) show a ball in full view, with depth and at least {MIN_ACROSS_PX} \
                 pixels across, and {MIN_LOOKS} must: hold it nearer, and clear of other things",
                looks.len()
            ));
        }
        let ratio = typical(&looks, |look| look.ratio);
        let strays: Vec<_> = looks.iter().map(|look| (look.ratio / ratio - 1.0).abs()).collect();
        // Four in five of a normal distribution lie within 1.28 deviations.
        let scatter = percentiles(&strays, [80]).map_or(f32::NAN, |[stray]| stray / 1.28);
        if scatter > MAX_SCATTER {
            return Err(format!(
                "the ball's size varies by {:.1}% from frame to frame: keep it the largest round \
                 thing in view; if it was, the camera needs its maker's calibration",
                100.0 * scatter
            ));
        }
        let sd = scatter.hypot(ACROSS_SD_PX / typical(&looks, |look| look.across_px));
        let scale = DepthScale { correction: 1.0 / ratio, sd };
        if scale.check().is_err() {
            return Err(format!(
                "the ball measures {:.1} mm, too far from {diameter_mm} mm for an error of scale: \
                 check --ball, the depth unit and the intrinsics",
                ratio * diameter_mm
            ));
        }
        looks.sort_by(|a, b| a.range_m.total_cmp(&b.range_m));
        let halves = <[_; 2]>::from(looks.split_at(looks.len() / 2))
            .map(|half| (typical(half, |look| look.range_m), typical(half, |look| look.ratio)));
        Ok(RigCheck { scale, diameter_mm, looks: looks.len(), halves })
    }
}

fn typical(looks: &[Look], of: impl Fn(&Look) -> f32) -> f32 {
    median(looks.iter().map(of)).expect("there are looks")
}

impl fmt::Display for RigCheck {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let Self { scale: DepthScale { correction, sd }, diameter_mm, looks, halves } = self;
        let measured_mm = diameter_mm / correction;
        writeln!(f, "a ball of {diameter_mm} mm measures {measured_mm:.1} mm, in {looks} frames")?;
        let percent = |ratio: f32| 100.0 * (ratio - 1.0);
        writeln!(f, "depth scale error: {:+.1}% ± {:.1}%", percent(1.0 / correction), 100.0 * sd)?;
        halves.iter().try_for_each(|&(range_m, ratio)| {
            writeln!(f, "  at {range_m:.2} m: {:+.1}%", percent(ratio))
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::camera::{Rect, Vec3};
    use crate::fruit::{Detection, Measurement};

    fn seen(diameter_mm: f32, across_px: f32) -> Sighting {
        let bounds = Rect::from_xywh([0.0, 0.0, across_px, across_px]);
        let (centre_m, contact_m) = (Vec3::z(), Vec3::z());
        Sighting {
            detection: Detection { bounds, score: 1.0 },
            apple: 0.0,
            ripeness: None,
            red_share: None,
            visible: 1.0,
            size: Ok(Measurement { diameter_mm, diameter_sd_mm: 1.0, centre_m, contact_m }),
            ways: Default::default(),
        }
    }

    /// A smaller fruit is in every frame too.
    fn check(sizes_mm: &[f32], across_px: f32) -> Result<DepthScale, String> {
        let mut ball = Ball::new(50.0);
        sizes_mm.iter().for_each(|&mm| ball.watch(&[seen(80.0, 40.0), seen(mm, across_px)]));
        ball.check().map(|check| check.scale)
    }

    #[test]
    fn one_look_at_something_else_changes_nothing() {
        let scale = check(&[52.0, 52.0, 52.0, 75.0, 52.0, 52.0], 100.0).unwrap();
        assert_eq!((scale.correction, scale.sd), (1.0 / 1.04, 0.005));
    }

    #[test]
    fn a_ball_that_is_seldom_seen_far_off_unsteady_or_of_another_size_is_refused() {
        for (sizes_mm, across_px, cause) in [
            (&[51.0; 4][..], 100.0, "4 frame(s)"),
            (&[51.0; 9], 50.0, "0 frame(s)"),
            (&[47.0, 48.0, 50.0, 52.0, 53.0], 100.0, "varies"),
            (&[60.0; 9], 100.0, "measures 60.0 mm"),
        ] {
            assert!(check(sizes_mm, across_px).unwrap_err().contains(cause), "{cause}");
        }
    }
}
