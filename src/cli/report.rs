//! `pippin report`: recordings as one page and one spreadsheet.

use std::io::{self, Write};
use std::path::PathBuf;

use anyhow::Result;

use crate::files::{Outlast, write_whole};
use crate::inputs::Inputs;
use crate::record::Recording;
use crate::report::harvest::{Tally, page, sheet};

#[derive(clap::Args)]
pub struct Args {
    /// Files that --record wrote, or folders of them
    #[arg(required = true, value_name = "RECORDING")]
    recordings: Vec<PathBuf>,
    /// The folder for report.html and fruit.csv
    #[arg(long, value_name = "DIR", default_value = "pippin-report")]
    out: PathBuf,
}

pub fn run(Args { recordings, out }: Args) -> Result<()> {
    let recordings = Recording::gather(&recordings)?;
    let inputs = Inputs::new(recordings.iter().flat_map(|recording| &recording.files));
    let paths = ["report.html", "fruit.csv"].map(|name| out.join(name));
    paths.iter().try_for_each(|path| inputs.make_way(path))?;

    let mut tally = Tally::default();
    recordings.iter().for_each(|recording| tally.add(recording));
    tally.damage.iter().for_each(|why| log::warn!("{why}"));
    for (path, contents) in paths.iter().zip([page(&tally)?.into_bytes(), sheet(&tally)?]) {
        write_whole(path, Outlast::Kill, |file| Ok(file.write_all(&contents)?))?;
    }
    let [page, sheet] = paths.each_ref().map(|path| path.display());
    Ok(writeln!(
        io::stdout(),
        "{} fruit in {} run(s): see {page} and {sheet}",
        tally.fruit.len(),
        tally.runs.len()
    )?)
}
