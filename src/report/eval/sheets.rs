//! The findings as CSV.

use anyhow::Result;

use super::errors::Errors;
use super::{Evaluation, Findings};
use crate::numbers::rounded;
use crate::report::sheet::{as_text, csv};
use crate::tap::FruitEntry;

fn short(value: impl Into<Option<f64>>) -> Option<f64> {
    value.into().map(|value| rounded(value, 4))
}

pub fn detection_sheet(findings: &Findings) -> Result<Vec<u8>> {
    let columns =
        "class apples found judged_right ap50 ap75 map precision50 recall50 recall75 mean_recall";
    let rows = findings.detection.rows().map(|(class, it)| {
        let precisions = [it.ap50, it.ap75, it.map, it.precision50].map(short);
        let recalls = [it.recall50, it.recall75, it.mean_recall].map(short);
        (class, it.apples, it.found, it.judged_right, precisions, recalls)
    });
    csv(&Vec::from_iter(columns.split_whitespace()), rows)
}

/// A row for each sizer, retention and kind of box.
pub fn sizing_sheet(findings: &Findings) -> Result<Vec<u8>> {
    let columns = "boxes sizer retain_from retain_to apples found sized share_sized within_2_sd \
        bias_mm mae_mm rmse_mm bias_low bias_high mae_low mae_high rmse_low rmse_high \
        p5_mm p25_mm p50_mm p75_mm p95_mm";
    let rows = findings.sizing.iter().flat_map(|tables| &tables.methods).map(|method| {
        let Errors { apples, found, sized, figures: it, intervals, percentiles_mm } = method.errors;
        let figures = [it.share_sized, it.within_2_sd, it.bias_mm, it.mae_mm, it.rmse_mm];
        let intervals = [intervals.bias_mm, intervals.mae_mm, intervals.rmse_mm].map(cells);
        // A spreadsheet would take "10-90" for a date.
        let who = (method.boxes, method.sizer, method.retain.percents());
        (who, [apples, found, sized], figures.map(short), intervals, cells(percentiles_mm))
    });
    csv(&Vec::from_iter(columns.split_whitespace()), rows)
}

fn cells<const N: usize>(values: Option<[f64; N]>) -> [Option<f64>; N] {
    values.map_or([None; N], |values| values.map(short))
}

/// A row for each calipered apple in each frame.
pub fn fruit_sheet(Evaluation { sizes, .. }: &Evaluation) -> Result<Vec<u8>> {
    let columns = "frame annotation_id fruit_id caliper_mm visibility distance_m off_axis_deg \
        diameter_mm diameter_sd_mm error_mm annotated_error_mm score decision reason";
    let rows = sizes.trials.iter().map(|trial| {
        let fruit_id = trial.label.fruit.as_deref().unwrap_or_default();
        let entry = trial.reported.as_ref().map(FruitEntry::from);
        let entry = entry.as_ref();
        let measures = [
            Some(trial.caliper_mm),
            Some(trial.visibility),
            trial.distance_m,
            Some(trial.off_axis_deg),
            entry.and_then(|entry| entry.diameter_mm),
            entry.and_then(|entry| entry.diameter_sd_mm),
            trial.outcome().error_mm(),
            sizes.annotated(trial).error_mm(),
            entry.map(|entry| entry.score),
        ];
        let verdict = (entry.map(|entry| entry.decision), entry.map(|entry| entry.reason));
        ([&trial.frame, &trial.label.id, fruit_id].map(as_text), measures.map(short), verdict)
    });
    csv(&Vec::from_iter(columns.split_whitespace()), rows)
}
