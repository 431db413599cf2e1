//! `pippin run`: the main job.

use std::ffi::OsString;

use super::job::Job;
use super::options::Options;
use crate::source::Source;

#[derive(clap::Args)]
#[group(skip)]
pub struct Args {
    /// A frame folder, or sim[:SEED] for a simulated orchard
    pub source: OsString,
    #[command(flatten)]
    pub options: Options,
}

pub fn run(Args { source, options }: Args) -> anyhow::Result<()> {
    let source = Source::open(&source, options.extent)?.read_ahead();
    let mut job = Job::new(&options, &source)?;
    let summary = job.run(source, None)?;
    job.print(summary)
}
