//! `pippin demo`: the whole robot in simulation, with nothing to download or plug in.

use std::fmt::Write;
use std::path::Path;

use anyhow::Result;

use super::job::{Job, Purpose};
use super::options::Options;
use crate::fruit::Reason;
use crate::inputs::Inputs;
use crate::tap::{Processed, Tap, save_overlay};

const PICTURE: &str = "pippin-demo.png";

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    options: Options,
}

pub fn run(Args { mut options }: Args) -> Result<()> {
    options.arm.get_or_insert("sim".into());
    options.realtime |= options.web.address.is_some(); // or it is over before anyone has looked
    if !options.extent.looped {
        options.extent.stops.get_or_insert(1);
    }
    let (mut job, source) = Job::new(&options, "sim".as_ref(), Purpose::Pick)?;
    let mut first = FirstLook { inputs: job.inputs.clone(), table: String::new(), done: false };
    let summary = job.run(source, Some(&mut first))?;
    job.print(format_args!("{}{summary}", first.table))
}

/// Draws and lists the fruit as it is when most of it has just been confirmed.
struct FirstLook {
    inputs: Inputs,
    table: String,
    done: bool,
}

impl Tap for FirstLook {
    fn observe(&mut self, processed: &Processed) -> Result<()> {
        if self.done {
            return Ok(());
        }
        let unconfirmed =
            processed.fruits.iter().filter(|fruit| fruit.reason == Reason::Unconfirmed);
        self.done = 2 * unconfirmed.count() <= processed.fruits.len();
        self.table.clear();
        save_overlay(processed, Path::new(PICTURE), &self.inputs)?;
        writeln!(self.table, "A simulated tree, drawn in {PICTURE}:\n")?;
        writeln!(self.table, "apple  ripeness  visible        size  distance  decision")?;
        for fruit in &processed.fruits {
            let (sighting, reason) = (&fruit.sighting, fruit.reason);
            let (size, distance) = sighting.size.map_or(("-".into(), "-".into()), |size| {
                (
                    format!("{:.0} ± {:.0} mm", size.diameter_mm, size.diameter_sd_mm),
                    format!("{:.2} m", size.centre_m.norm()),
                )
            });
            writeln!(
                self.table,
                "{:>5}  {:>8}  {:>6.0}%  {size:>10}  {distance:>8}  {}: {}",
                fruit.track,
                sighting.ripeness.map_or("-".into(), |chance| format!("{:.0}%", 100.0 * chance)),
                100.0 * sighting.visible,
                reason.decision(),
                reason.words(),
            )?;
        }
        Ok(writeln!(self.table)?)
    }
}
