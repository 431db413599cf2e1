//! The few things that Pippin's threads all need.

use std::io;
use std::sync::{Mutex, MutexGuard, PoisonError, mpsc};
use std::thread::{Builder, JoinHandle};

/// The name shows in a panic's message, and in `top`.
pub fn spawn<T: Send + 'static>(
    name: &str,
    work: impl FnOnce() -> T + Send + 'static,
) -> io::Result<JoinHandle<T>> {
    Builder::new().name(name.into()).spawn(work)
}

/// For work that must not hold up a frame. Where this thread, or one that it starts, wants the same
/// core as the pipeline, it gets a tenth of the time. Without privileges there is no way back.
pub fn give_way() {
    const NICENESS: i32 = 10;
    // On Linux this is for the one thread. If it is refused, the work is still to be done.
    let _ = rustix::process::nice(NICENESS);
}

pub trait Lock<T> {
    /// A panic elsewhere is the supervisor's to deal with, and must not spread through a lock.
    fn locked(&self) -> MutexGuard<'_, T>;
}

impl<T> Lock<T> for Mutex<T> {
    fn locked(&self) -> MutexGuard<'_, T> {
        self.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// `make(0)`, `make(1)` and so on, in order, of which `lanes` are being made at once.
pub fn make_ahead<T: Send + 'static>(
    count: u64,
    lanes: usize,
    make: impl Fn(u64) -> T + Clone + Send + 'static,
) -> impl Iterator<Item = T> + Send {
    let lane = |first| read_ahead((first as u64..count).step_by(lanes).map(make.clone()));
    let mut made: Vec<_> = (0..lanes).map(lane).collect();
    (0..lanes).cycle().map_while(move |lane| made[lane].next())
}

/// Prepares each item on another thread while the one before is used.
pub fn read_ahead<T: Send + 'static>(
    mut items: impl Iterator<Item = T> + Send + 'static,
) -> impl Iterator<Item = T> + Send {
    let (sender, receiver) = mpsc::sync_channel(0);
    let mut reader = Some(std::thread::spawn(move || items.all(|item| sender.send(item).is_ok())));
    std::iter::from_fn(move || {
        receiver.recv().ok().or_else(|| match reader.take()?.join() {
            Ok(_) => None,
            Err(panic) => std::panic::resume_unwind(panic), // never pass for the end of the source
        })
    })
}

#[cfg(test)]
mod tests {
    use std::sync::{Arc, Barrier};

    use super::*;

    #[test]
    fn only_the_thread_that_gives_way_loses_its_priority() {
        let niceness = || rustix::process::getpriority_process(None).unwrap();
        let before = niceness();
        let theirs = std::thread::spawn(move || {
            give_way();
            niceness()
        });
        assert_eq!([theirs.join().unwrap(), niceness()], [(before + 10).min(19), before]);
    }

    #[test]
    fn items_are_made_at_once_and_come_in_order() {
        let all_begun = Arc::new(Barrier::new(3));
        let made = make_ahead(7, 3, move |index| {
            if index < 3 {
                all_begun.wait();
            }
            index
        });
        assert!(made.eq(0..7));
    }
}
