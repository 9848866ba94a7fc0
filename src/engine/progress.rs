//! How far the device has got through its hand-offs, and what can be destroyed once it gets further.

use std::collections::VecDeque;
use std::sync::Arc;

use crate::hal::{Accessor, Backend, Event, Queue};
use crate::types::{Result, report};

/// The host waits rather than run further ahead than this many hand-offs, which bounds all that is kept for them.
const MOST_UNFINISHED: usize = 256;

/// The end of a hand-off, by its number. The default is a point before the first, which is always reached.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) struct Mark(u64);

/// Holds one event for each recent hand-off, and reuses them in turn. An event is waited for before it is reused, so a
/// mark that no longer has an event is known to be reached, whichever queue it was on.
pub(super) struct Progress {
    backend: Arc<dyn Backend>,
    /// Accessors that kernels may use until the device reaches their mark, oldest first.
    retired: VecDeque<(Mark, Accessor)>,
    events: Vec<Box<dyn Event>>,
    last: Mark,
    /// Every mark up to this one is known to be reached.
    finished: Mark,
}

impl Progress {
    pub(super) fn new(backend: &Arc<dyn Backend>) -> Self {
        let events = (0..MOST_UNFINISHED).map(|_| backend.create_event()).collect();
        Self { backend: backend.clone(), retired: VecDeque::new(), events, last: Mark(0), finished: Mark(0) }
    }

    fn event(&self, mark: Mark) -> Option<&dyn Event> {
        let recent = mark.0 > 0 && self.last.0 - mark.0 < MOST_UNFINISHED as u64;
        recent.then(|| &*self.events[(mark.0 - 1) as usize % MOST_UNFINISHED])
    }

    pub(super) fn is_latest(&self, mark: Mark) -> bool {
        mark == self.last
    }

    /// Marks the end of the work that is on `queue` now.
    pub(super) fn mark(&mut self, queue: Queue) -> Result<Mark> {
        let event = &mut self.events[self.last.0 as usize % MOST_UNFINISHED];
        if !event.is_reached()? {
            event.wait()?;
        }
        event.record(queue)?;
        self.last.0 += 1;
        Ok(self.last)
    }

    /// Makes the queue's later work wait for the mark. That costs nothing if the mark was made on the same queue. It is
    /// not skipped in that case, because a new queue may have the handle of one that was destroyed.
    pub(super) fn order_after(&self, mark: Mark, queue: Queue) -> Result<()> {
        self.event(mark).map_or(Ok(()), |event| event.order_before(queue))
    }

    /// Blocks until the mark is reached, and destroys what was kept for it.
    pub(super) fn wait(&mut self, mark: Mark) -> Result<()> {
        let result = self.event(mark).map_or(Ok(()), |event| event.wait().or_else(|_| self.backend.wait_idle()));
        self.retired.retain(|(used, _)| *used != mark);
        result
    }

    /// Blocks until every mark is reached.
    pub(super) fn wait_all(&mut self) -> Result<()> {
        let oldest = self.finished.0.max(self.last.0.saturating_sub(MOST_UNFINISHED as u64)) + 1;
        (oldest..=self.last.0).try_for_each(|mark| self.wait(Mark(mark)))?;
        self.finished = self.last;
        Ok(())
    }

    /// Destroying a surface does not wait for kernels, so it is kept until the device has passed `mark`.
    pub(super) fn retire(&mut self, mark: Mark, accessor: Accessor) {
        self.retired.push_back((mark, accessor));
    }

    /// Makes room to retire this many accessors in each hand-off, so that steady frames do not allocate.
    pub(super) fn reserve(&mut self, accessors: usize) {
        self.retired.reserve((accessors * (MOST_UNFINISHED + 1)).saturating_sub(self.retired.len()));
    }

    /// Destroys the retired accessors whose marks the device has passed.
    pub(super) fn sweep(&mut self) -> Result<()> {
        while let Some(&(mark, _)) = self.retired.front() {
            if !self.event(mark).map_or(Ok(true), Event::is_reached)? {
                break;
            }
            while self.retired.pop_front_if(|(used, _)| *used == mark).is_some() {}
        }
        Ok(())
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        while let Some(&(mark, _)) = self.retired.front() {
            report("waiting for the device", self.wait(mark));
        }
    }
}
