//! A stream: work that is queued, captured into graphs, and run only when waited for.

use std::collections::BTreeMap;
use std::rc::Rc;
use std::sync::Mutex;

/// False if it fails.
pub type Work = Rc<dyn Fn() -> bool>;

/// Each allocation's size by its address. Holding this lock also keeps the fibres to one thread.
pub static MEMORY: Mutex<BTreeMap<usize, usize>> = Mutex::new(BTreeMap::new());

/// This many bytes of this value lie on each side of every allocation.
pub const FENCE: (usize, u8) = (256, 0xfb);

#[derive(Default)]
pub struct Stream {
    queued: Vec<Work>,
    pub capture: Option<Vec<Work>>,
    waits: u64,
}

impl Stream {
    pub fn push(&mut self, work: Work) {
        self.capture.as_mut().unwrap_or(&mut self.queued).push(work);
    }

    pub fn wait(&mut self) -> bool {
        let memory = MEMORY.lock().unwrap();
        let ran = self.queued.drain(..).all(|work| work());
        let fences = memory.iter().flat_map(|(&start, &size)| [start - FENCE.0, start + size]);
        // SAFETY: each fence is part of its allocation.
        let mut fences = fences.map(|at| unsafe { &*(at as *const [u8; FENCE.0]) });
        self.waits += 1;
        let last = crate::fault().strip_prefix("lost_after:").map(|count| count.parse().unwrap());
        ran && fences.all(|fence| *fence == [FENCE.1; FENCE.0])
            && self.capture.is_none()
            && last.is_none_or(|last| self.waits <= last)
    }
}

/// Whether `size` bytes at `address` lie within one allocation.
pub fn is_allocated(address: usize, size: usize) -> bool {
    let memory = MEMORY.lock().unwrap();
    memory.range(..=address).next_back().is_some_and(|(start, room)| address + size <= start + room)
}
