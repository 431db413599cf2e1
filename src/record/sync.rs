//! Takes a live recording to the disk as it grows, on a thread of its own: the wait is as long as
//! many frames.

use std::fs::File;
use std::io;
use std::sync::Arc;
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use nix::fcntl::{PosixFadviseAdvice, posix_fadvise};

use crate::threads;

const PERIOD: Duration = Duration::from_millis(500);
/// A disk that takes longer holds up the writer, which bounds what a power cut can lose.
const PATIENCE: Duration = Duration::from_secs(1);

pub struct Syncer {
    file: Arc<File>,
    /// When the last sync began.
    began: Instant,
    running: Option<JoinHandle<io::Result<()>>>,
}

impl Syncer {
    pub fn new(file: Arc<File>) -> Self {
        Self { file, began: Instant::now(), running: None }
    }

    /// Begins a sync if one is due. An error is that of the one before.
    pub fn keep_up(&mut self) -> io::Result<()> {
        let is_busy = self.running.as_ref().is_some_and(|sync| !sync.is_finished());
        if self.began.elapsed() >= if is_busy { PATIENCE } else { PERIOD } {
            self.wait()?;
            let file = self.file.clone();
            self.running = Some(threads::spawn("sync", move || sync(&file))?);
            self.began = Instant::now();
        }
        Ok(())
    }

    pub fn finish(mut self) -> io::Result<()> {
        self.wait()?;
        sync(&self.file)
    }

    fn wait(&mut self) -> io::Result<()> {
        let Some(running) = self.running.take() else { return Ok(()) };
        running.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    }
}

fn sync(file: &File) -> io::Result<()> {
    file.sync_data()?;
    // Nobody reads it back, and on a Jetson the cache would fill the memory that the GPU shares.
    let _ = posix_fadvise(file, 0, 0, PosixFadviseAdvice::POSIX_FADV_DONTNEED);
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Linux refuses to sync `/dev/null`.
    #[test]
    fn a_sync_that_fails_in_the_background_is_reported_by_the_next() {
        let mut syncer = Syncer::new(File::create("/dev/null").unwrap().into());
        let mut overdue = || {
            syncer.began -= PATIENCE;
            syncer.keep_up().map_err(|why| why.kind())
        };
        assert_eq!([overdue(), overdue()], [Ok(()), Err(io::ErrorKind::InvalidInput)]);
    }
}
