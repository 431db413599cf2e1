//! The report as one HTML page that needs nothing else.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::time::Duration;

use anyhow::Result;
use humantime::{format_duration, format_rfc3339_seconds};
use maud::{Markup, html};

use super::plot::histogram;
use super::tally::{Fate, Tally};
use crate::fruit::{GRADE_MM, Reason};
use crate::report::page::{document, headline};

pub fn page(tally: &Tally) -> Result<String> {
    let Tally { runs, fruit, picks, troubles, damage } = tally;
    let is_picked = |fate: &Fate| fate.reason == Reason::Picked;
    let sizes = fruit.iter().filter_map(|fate| Some((fate.look.diameter_mm?, is_picked(fate))));
    let ripeness = fruit
        .iter()
        .filter_map(|fate| Some(((100.0 * fate.look.ripeness?).min(99.9), is_picked(fate))));
    let mut left = BTreeMap::new();
    for fate in fruit.iter().filter(|fate| !is_picked(fate)) {
        *left.entry(why_left(fate.reason)).or_default() += 1;
    }
    let picked = picks.get("picked").copied().unwrap_or(0);
    let missing = runs.iter().map(|run| run.missed_frames).fold(0, u64::saturating_add);
    let counts = [
        (fruit.len() as u64, "fruit seen"),
        (fruit.iter().filter(|fate| fate.look.ripe == Some(true)).count() as u64, "ripe"),
        (picked, "picked"),
        (left.values().sum(), "left"),
        (picks.values().sum::<u64>() - picked, "failed picks"),
    ];
    let body = html! {
        (headline(counts))
        @if missing > 0 { p.caution { (missing) " frames are missing from these recordings, and what happened in them is not counted." } }
        @for why in damage { p.caution { (why) } }
        div.panels {
            (plot("Size", histogram(sizes, GRADE_MM.into(), "diameter, mm")?))
            (plot("Ripeness", histogram(ripeness, 5.0, "chance that it is ripe, %")?))
            (bars("Picks, by how they ended", picks.iter().map(|(end, &count)| (end.replace('_', " "), count))))
            (bars("Why fruit was left", left.into_iter()))
        }
        @if !troubles.is_empty() {
            h2 { "Trouble" }
            table {
                tr { th { "kind" } th.number { "times" } th { "last cause" } }
                @for (kind, (count, why)) in troubles {
                    tr { td { (kind.to_string().replace('_', " ")) } td.number { (count) } td { (why) } }
                }
            }
        }
        h2 { "Runs" }
        table {
            tr { th { "started" } th { "source" } th.number { "length" } th.number { "frames" } th.number { "frames missing" } }
            @for run in runs {
                tr {
                    td { (format_rfc3339_seconds(run.started)) }
                    td { (run.source) }
                    td.number { (format_duration(Duration::from_secs(run.length.as_secs()))) }
                    td.number { (run.frames) }
                    td.number { (run.missed_frames) }
                }
            }
        }
    };
    Ok(document("Harvest report", body))
}

fn why_left(reason: Reason) -> String {
    if reason == Reason::Ready { "ready, but no arm took it".into() } else { reason.words() }
}

fn plot(title: &str, svg: Markup) -> Markup {
    html! { section { h2 { (title) small { i.accent {} "picked" i {} "left" } } (svg) } }
}

/// The commonest first.
fn bars(title: &str, counts: impl Iterator<Item = (String, u64)>) -> Markup {
    let mut counts: Vec<_> = counts.collect();
    counts.sort_by_key(|&(_, count)| Reverse(count));
    let total: u64 = counts.iter().map(|(_, count)| count).sum();
    html! {
        section {
            h2 { (title) }
            @if counts.is_empty() { p { "None." } }
            table {
                @for (what, count) in counts {
                    tr {
                        td { (what) }
                        td.number { (count) }
                        td.bar { i.accent[what == "picked"] style={ "width:" (100 * count / total) "%" } {} }
                    }
                }
            }
        }
    }
}
