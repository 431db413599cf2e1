//! Means, medians and percentiles, and rounding for people.

/// Not a number, of none.
pub fn mean(values: impl IntoIterator<Item = f32>) -> f32 {
    mean_f64(values.into_iter().map(f64::from)) as f32
}

pub fn mean_f64(values: impl IntoIterator<Item = f64>) -> f64 {
    let (sum, count) =
        values.into_iter().fold((0.0, 0), |(sum, count), value| (sum + value, count + 1));
    sum / f64::from(count)
}

/// Of an even count, the upper of the middle two.
pub fn median(values: impl IntoIterator<Item = f32>) -> Option<f32> {
    percentiles(&Vec::from_iter(values), [50]).map(|[median]| median)
}

/// The values of the nearest ranks.
pub fn percentiles<const N: usize>(values: &[f32], percents: [u8; N]) -> Option<[f32; N]> {
    let (last, mut values) = (values.len().checked_sub(1)?, values.to_vec());
    Some(percents.map(|percent| {
        let rank = (last * usize::from(percent) + 50) / 100;
        *values.select_nth_unstable_by(rank, f32::total_cmp).1
    }))
}

/// Interpolated between ranks, as NumPy's are.
pub fn quantiles<const N: usize>(mut values: Vec<f64>, shares: [f64; N]) -> Option<[f64; N]> {
    let last = values.len().checked_sub(1)?;
    values.sort_unstable_by(f64::total_cmp);
    Some(shares.map(|share| {
        let rank = share * last as f64;
        let [below, above] = [rank.floor(), rank.ceil()].map(|rank| values[rank as usize]);
        below + rank.fract() * (above - below)
    }))
}

/// So that 71.2 is written as 71.2.
pub fn rounded(value: impl Into<f64>, decimals: i32) -> f64 {
    let scale = 10_f64.powi(decimals);
    (value.into() * scale).round() / scale + 0.0 // adding zero turns -0.0 into 0.0
}
