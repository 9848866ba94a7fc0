//! The end of a ring that fills frames.

use std::sync::Arc;

use super::contents::Contents;
use super::end::{End, HeldSlot};
use super::exchange::{Exchange, Timeout};
use super::slot::Slot;
use crate::types::{Result, Route, report};

pub(crate) struct Sender<P> {
    /// The draft's slot lives here and not in a guard, so that forgetting the guard loses nothing.
    draft: Option<Box<Slot>>,
    exchange: Arc<dyn Exchange<P>>,
    end: End,
}

impl<P> Sender<P> {
    pub(super) fn new(end: End, exchange: Arc<dyn Exchange<P>>) -> Self {
        Self { draft: None, exchange, end }
    }

    pub(crate) fn route(&self) -> Route {
        self.exchange.route()
    }

    pub(crate) fn depth(&self) -> usize {
        self.exchange.depth()
    }

    /// The draft that has begun, if one has.
    pub(crate) fn draft(&self) -> Option<HeldSlot<'_>> {
        self.draft.as_deref().map(|slot| HeldSlot { slot, end: &self.end })
    }

    /// Begins a draft in a free slot. Returns false if no slot is free in time.
    pub(crate) fn begin(&mut self, timeout: Timeout) -> Result<bool> {
        self.end.enter(&*self.exchange)?;
        self.discard()?;
        if let Some(mut slot) = self.exchange.take_free(timeout)? {
            if let Err(error) = self.end.prepare(&mut slot, false).and_then(|()| self.end.acquire(&mut slot)) {
                self.exchange.recycle(slot);
                return Err(error);
            }
            self.draft = Some(slot);
        }
        self.exchange.drop_skipped();
        Ok(self.draft.is_some())
    }

    /// Ends the draft and gives it to the receiver. If that fails, the draft is discarded.
    pub(crate) fn publish(&mut self, payload: P) -> Result<()> {
        let Some(mut slot) = self.draft.take() else { return Ok(()) };
        if let Err(error) = self.end.release(&mut slot, true) {
            self.exchange.recycle(slot);
            return Err(error);
        }
        self.exchange.publish(slot, payload)
    }

    /// Ends the draft, if there is one, so that the receiver never sees it.
    pub(crate) fn discard(&mut self) -> Result<()> {
        let Some(mut slot) = self.draft.take() else { return Ok(()) };
        let released = self.end.release(&mut slot, false);
        self.exchange.recycle(slot);
        released
    }

    pub(crate) fn resize(&mut self, contents: &Contents) -> Result<()> {
        self.end.resize(&*self.exchange, contents)
    }
}

impl<P> Drop for Sender<P> {
    fn drop(&mut self) {
        report("discarding a draft", self.discard());
        self.exchange.close();
    }
}
