//! How far the device has got, and what can be destroyed once it gets further.

use std::collections::VecDeque;

use crate::backend::{Api, Handle, Owned, Queue};
use crate::types::error::{Result, report};

/// The host waits rather than run further ahead than this many hand-offs, which bounds all that is kept for them.
const MOST_UNFINISHED: usize = 256;

/// The end of a hand-off, by its number. The default is before the first.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) struct Mark(u64);

/// One event for each recent hand-off, reused in turn. An event is reached before it is reused, so every older mark
/// is known to be reached too, whichever queue it was on.
pub(super) struct Progress {
    api: Api,
    retired: VecDeque<(Mark, Owned)>,
    events: Vec<Owned>,
    last: Mark,
    /// Every mark up to this one is known to be reached.
    finished: Mark,
}

impl Progress {
    pub(super) fn new(api: &Api) -> Self {
        let events = Vec::with_capacity(MOST_UNFINISHED);
        Self { api: api.clone(), retired: VecDeque::new(), events, last: Mark(0), finished: Mark(0) }
    }

    fn event(&self, mark: Mark) -> Option<Handle> {
        let recent = mark.0 > 0 && self.last.0 - mark.0 < MOST_UNFINISHED as u64;
        recent.then(|| self.events[(mark.0 - 1) as usize % MOST_UNFINISHED].handle)
    }

    pub(super) fn mark(&mut self, queue: Queue) -> Result<Mark> {
        let index = self.last.0 as usize % MOST_UNFINISHED;
        match self.events.get(index) {
            Some(event) if self.api.is_reached(event.handle)? => {}
            Some(event) => self.api.finish_event(event.handle)?,
            None => self.events.push(Owned::new(&self.api, self.api.create_event()?)),
        }
        self.api.record(self.events[index].handle, queue)?;
        self.last.0 += 1;
        Ok(self.last)
    }

    /// Makes the queue's later work wait for the mark. This costs nothing on the queue that made the mark; that is
    /// not tested for, since a destroyed queue's handle may come back as a new one.
    pub(super) fn order_after(&self, mark: Mark, queue: Queue) -> Result<()> {
        self.event(mark).map_or(Ok(()), |event| self.api.wait_event(event, queue))
    }

    /// Blocks until the mark is reached, and destroys what was kept for it.
    pub(super) fn finish(&mut self, mark: Mark) -> Result<()> {
        let result =
            self.event(mark).map_or(Ok(()), |event| self.api.finish_event(event).or_else(|_| self.api.finish(None)));
        self.retired.retain(|(used, _)| *used != mark);
        result
    }

    /// Blocks until every mark is reached.
    pub(super) fn finish_all(&mut self) -> Result<()> {
        let oldest = self.finished.0.max(self.last.0.saturating_sub(MOST_UNFINISHED as u64)) + 1;
        (oldest..=self.last.0).try_for_each(|mark| self.finish(Mark(mark)))?;
        self.finished = self.last;
        Ok(())
    }

    /// Makes room for as many accessors as the host can run ahead by, so that steady frames do not allocate.
    pub(super) fn expect(&mut self, accessors: usize) {
        self.retired.reserve((accessors * (MOST_UNFINISHED + 1)).saturating_sub(self.retired.len()));
    }

    /// Destroying a surface does not wait for kernels, so it is kept until the device has passed `mark`.
    pub(super) fn retire(&mut self, mark: Mark, accessors: impl Iterator<Item = Owned>) {
        self.retired.extend(accessors.map(|accessor| (mark, accessor)));
    }

    /// Destroys what the device has passed.
    pub(super) fn sweep(&mut self) -> Result<()> {
        while let Some(&(mark, _)) = self.retired.front() {
            if !self.event(mark).map_or(Ok(true), |event| self.api.is_reached(event))? {
                break;
            }
            while self.retired.front().is_some_and(|(used, _)| *used == mark) {
                self.retired.pop_front();
            }
        }
        Ok(())
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        while let Some(&(mark, _)) = self.retired.front() {
            report("waiting for the device", self.finish(mark));
        }
    }
}
