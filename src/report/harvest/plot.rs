//! A histogram of fruit, with those that were picked at the foot of each bar.

use std::collections::BTreeMap;

use anyhow::Result;
use maud::Markup;
use plotters::prelude::*;

use crate::report::plot::{ACCENT, MUTED, PANEL, axes, chart};

/// Each of `values` comes with whether that fruit was picked.
pub fn histogram(
    values: impl Iterator<Item = (f64, bool)>,
    bin: f64,
    axis: &str,
) -> Result<Markup> {
    let mut bins = BTreeMap::<i32, [u32; 2]>::new();
    for (value, picked) in values {
        // A damaged recording may hold any number, and the cast saturates.
        let index = (value / bin).floor() as i16;
        let [picks, all] = bins.entry(index.into()).or_default();
        (*picks, *all) = (*picks + u32::from(picked), *all + 1);
    }
    let edge = |index: i32| f64::from(index) * bin;
    let [first, last] =
        [bins.keys().next(), bins.keys().next_back()].map(|end| end.copied().unwrap_or(0));
    let tallest = bins.values().map(|&[_, all]| all).max().unwrap_or(0);

    chart(PANEL, |blank| {
        let mut chart = blank.build_cartesian_2d(edge(first)..edge(last + 1), 0..tallest + 1)?;
        axes(&mut chart, axis, "fruit").x_label_formatter(&|value| format!("{value:.0}")).draw()?;
        for (part, colour) in [(1, MUTED), (0, ACCENT)] {
            let bars =
                bins.iter().filter(|(_, counts)| counts[part] > 0).map(|(&index, counts)| {
                    let mut bar = Rectangle::new(
                        [(edge(index), 0), (edge(index + 1), counts[part])],
                        colour.filled(),
                    );
                    bar.set_margin(0, 0, 1, 1);
                    bar
                });
            chart.draw_series(bars)?;
        }
        Ok(())
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_value_past_any_scale_has_a_bar_at_its_end() {
        let values = [f64::MIN, 70.0, f64::MAX].map(|value| (value, false));
        let bars = |values: &[(f64, bool)]| {
            histogram(values.iter().copied(), 3.0, "mm").unwrap().0.matches("<rect").count()
        };
        assert_eq!(bars(&values), bars(&values[1..2]) + 2);
    }
}
