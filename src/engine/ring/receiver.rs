//! The end of a ring that uses frames.

use std::sync::Arc;

use super::contents::Contents;
use super::end::{End, HeldSlot};
use super::exchange::{Exchange, Timeout};
use super::slot::Slot;
use crate::types::{Result, Route, report};

pub(crate) struct Receiver<P> {
    /// The frame that was received last, and its payload.
    frame: Option<(Box<Slot>, P)>,
    exchange: Arc<dyn Exchange<P>>,
    end: End,
}

impl<P> Receiver<P> {
    pub(super) fn new(end: End, exchange: Arc<dyn Exchange<P>>) -> Self {
        Self { frame: None, exchange, end }
    }

    pub(crate) fn route(&self) -> Route {
        self.exchange.route()
    }

    pub(crate) fn depth(&self) -> usize {
        self.exchange.depth()
    }

    /// The frame that was received last, and its payload.
    pub(crate) fn frame(&self) -> Option<(HeldSlot<'_>, &P)> {
        self.frame.as_ref().map(|(slot, payload)| (HeldSlot { slot, end: &self.end }, payload))
    }

    /// Moves on to a new frame. Returns false, and keeps the last one, if there is none in time.
    pub(crate) fn advance(&mut self, timeout: Timeout) -> Result<bool> {
        self.end.enter(&*self.exchange)?;
        let new = self.exchange.take_ready(timeout)?;
        let advanced = new.map_or(Ok(false), |new| self.switch_to(new).map(|()| true))?;
        self.exchange.drop_skipped();
        Ok(advanced)
    }

    fn switch_to(&mut self, mut new: (Box<Slot>, P)) -> Result<()> {
        // The old payload is dropped last, so that a destructor that panics cannot take the new frame's slot with it.
        let mut old_payload = None;
        let switched = self.end.prepare(&mut new.0, true).and_then(|()| {
            // The old frame is released before the new one is waited for, or its signal would wait for the new one too.
            self.release_frame(&mut old_payload)?;
            self.end.acquire(&mut new.0)
        });
        match switched {
            Ok(()) => self.frame = Some(new),
            Err(_) => self.exchange.put_back(new),
        }
        switched
    }

    /// Gives the frame's slot back to the exchange, and moves its payload to `keep`.
    fn release_frame(&mut self, keep: &mut Option<P>) -> Result<()> {
        let Some((mut slot, payload)) = self.frame.take() else { return Ok(()) };
        *keep = Some(payload);
        let released = self.end.release(&mut slot, false);
        self.exchange.recycle(slot);
        released
    }

    pub(crate) fn resize(&mut self, contents: &Contents) -> Result<()> {
        self.end.resize(&*self.exchange, contents)
    }
}

impl<P> Drop for Receiver<P> {
    fn drop(&mut self) {
        // The ring is closed first, so that the sender cannot take a slot whose release may have failed.
        self.exchange.close();
        report("releasing a frame", self.release_frame(&mut None));
    }
}
