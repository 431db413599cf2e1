//! What becomes of an output as the run ends.

use std::time::{Duration, Instant};

use anyhow::{Result, bail};
use pippin::tap::{Background, Event, Item, Note, Tap};

struct FullDisk;

impl Tap for FullDisk {
    fn note(&mut self, _: &Note) -> Result<()> {
        bail!("no space left")
    }
}

#[test]
fn a_write_that_fails_among_the_last_is_the_runs_error() {
    let mut output = Background::start("--jsonl", Box::new(FullDisk)).unwrap();
    output.offer(Item::note(0, Event::ViewEnded));
    let closed = output.close(0)(Instant::now() + Duration::from_secs(120));
    assert_eq!(closed.unwrap_err().to_string(), "no space left");
}
