//! What lies between the two ends, as either of them sees it, and how they wait.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::slot::Slot;
use crate::route::Route;
use crate::route::external::Exporter;
use crate::types::error::{Error, ErrorKind, Result};

/// How long a call may wait.
#[derive(Clone, Copy, Debug)]
pub enum Patience {
    /// On the host, and for GL's end also on the GPU.
    Forever,
    /// On the host. GL's end is then given nothing that it would wait for on the GPU.
    For(Duration),
    /// As `Forever`, by a caller that comes back after this long.
    #[cfg_attr(not(feature = "dynamic"), allow(dead_code))]
    PartOfForever(Duration),
}

impl Patience {
    pub(crate) fn limit(self) -> Option<Duration> {
        match self {
            Self::Forever => None,
            Self::For(limit) | Self::PartOfForever(limit) => Some(limit),
        }
    }
}

/// Keeps the slots that neither end holds, and decides who gets which. A slot is given to an end only when that end's
/// work on it cannot wait for ever.
pub(crate) trait Exchange<P>: Send + Sync {
    /// A slot for the sender to fill.
    fn take_free(&self, patience: Patience) -> Result<Option<Box<Slot>>>;
    /// The receiver's next frame.
    fn take_ready(&self, patience: Patience) -> Result<Option<(Box<Slot>, P)>>;
    fn publish(&self, slot: Box<Slot>, payload: P) -> Result<()>;
    /// Undoes `take_ready`.
    fn put_back(&self, frame: (Box<Slot>, P));
    /// Takes back a frame that has been used, or a draft that has been given up.
    fn recycle(&self, slot: Box<Slot>);
    /// Puts the new generation of slots that `make` gives in use. Those that are out become outdated when they return.
    fn replace(&self, make: &mut dyn FnMut() -> Result<VecDeque<Box<Slot>>>) -> Result<()>;
    /// Destroys the outdated slots that `ripe` picks; and all, if they have piled up.
    fn destroy_outdated(&self, _ripe: fn(&Slot) -> bool) {}
    /// Drops the payloads of skipped frames. That runs the app's code, so the caller holds no lock and no loose slot.
    fn drop_skipped(&self) {}
    /// An end is being dropped.
    fn close(&self);
    /// Ends both ends' waits, now and later.
    fn fail(&self, error: &Error);
}

pub struct Channel<P> {
    pub(crate) exchange: Box<dyn Exchange<P>>,
    pub(crate) exporter: Arc<Exporter>,
    pub(crate) route: Route,
    pub(crate) depth: usize,
}

impl<P> Channel<P> {
    /// Passes a result on. If it says that the device is lost, this first wakes the other end, and GL.
    pub(super) fn watch<T>(&self, result: Result<T>) -> Result<T> {
        self.exporter.watch(result).inspect_err(|error| {
            if error.kind() == ErrorKind::DeviceLost {
                self.exchange.fail(error);
            }
        })
    }
}

/// One try of a wait.
pub(crate) enum Attempt<T> {
    Got(T),
    /// The other end will wake us.
    WaitForPeer,
    /// Nothing wakes us when the GPU gets further, so that is polled.
    WaitForGpu,
}

/// What comes after one try.
pub(crate) enum Next<T> {
    Return(Option<T>),
    Yield,
    /// Until woken, and at most this long.
    Sleep(Duration),
}

impl<T> Attempt<T> {
    pub(crate) fn next(self, start: Instant, limit: Option<Duration>) -> Next<T> {
        /// A wait polls for this long before it sleeps: about one switch of the GPU there and back, which waking from
        /// a sleep would add to.
        const SPIN: Duration = Duration::from_micros(500);
        let waited = start.elapsed();
        let nap = match self {
            Self::Got(got) => return Next::Return(Some(got)),
            Self::WaitForPeer => Duration::from_secs(3600),
            Self::WaitForGpu => (waited / 8).min(Duration::from_millis(1)),
        };
        match limit.map(|limit| limit.saturating_sub(waited)) {
            Some(Duration::ZERO) => Next::Return(None),
            _ if waited < SPIN => Next::Yield,
            left => Next::Sleep(left.map_or(nap, |left| left.min(nap))),
        }
    }
}
