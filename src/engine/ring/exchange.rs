//! What lies between a ring's two ends, as either of them sees it, and how they wait for it.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use super::slot::Slot;
use crate::types::{Result, Route};

/// How long a call may wait for a slot or a frame.
#[derive(Clone, Copy, Debug)]
pub enum Timeout {
    /// The host waits for as long as it takes, and GL's end may be given a frame that it must wait for on the GPU.
    Never,
    /// The host waits for this long. GL's end is given only frames that are complete, so it does not wait on the GPU.
    After(Duration),
    /// As `Never`, for a caller that must get control back after this long and will then call again.
    #[cfg_attr(not(feature = "dynamic"), allow(dead_code))]
    Interval(Duration),
}

impl Timeout {
    pub(super) fn limit(self) -> Option<Duration> {
        match self {
            Self::Never => None,
            Self::After(limit) | Self::Interval(limit) => Some(limit),
        }
    }
}

/// Keeps the slots that neither end holds, and decides who gets which. It gives a slot to an end only when that end's
/// work on the slot cannot be left waiting for ever.
pub(super) trait Exchange<P>: Send + Sync {
    fn route(&self) -> Route;
    fn depth(&self) -> usize;
    /// Takes a slot for the sender to fill.
    fn take_free(&self, timeout: Timeout) -> Result<Option<Box<Slot>>>;
    /// Takes the receiver's next frame.
    fn take_ready(&self, timeout: Timeout) -> Result<Option<(Box<Slot>, P)>>;
    fn publish(&self, slot: Box<Slot>, payload: P) -> Result<()>;
    /// Undoes `take_ready`.
    fn put_back(&self, frame: (Box<Slot>, P));
    /// Takes back a frame that has been used, or a draft that has been discarded.
    fn recycle(&self, slot: Box<Slot>);
    /// Puts the new slots that `make` gives in use. The slots that an end holds become outdated when they come back.
    fn replace(&self, make: &mut dyn FnMut() -> Result<VecDeque<Box<Slot>>>) -> Result<()>;
    /// Destroys the outdated slots that `is_due` picks, or all of them if they have piled up.
    fn destroy_outdated(&self, _is_due: fn(&Slot) -> bool) {}
    /// Drops the payloads of skipped frames. That runs the app's code, which may panic, so the caller must hold no lock
    /// and no slot that unwinding would lose.
    fn drop_skipped(&self) {}
    /// Tells the other end that this one is being dropped.
    fn close(&self);
}

/// The outcome of looking once for a slot or a frame.
pub(super) enum Attempt<T> {
    Got(T),
    /// The other end will wake this one when there is something new.
    WaitForOtherEnd,
    /// Nothing wakes this end when the GPU gets further or when time passes, so it has to poll.
    Poll,
}

/// What a waiting end does after an attempt.
pub(super) enum Next<T> {
    Return(Option<T>),
    Yield,
    /// It sleeps until it is woken, and for at most this long.
    Sleep(Duration),
}

impl<T> Attempt<T> {
    /// Decides what comes next in a wait that began at `start` and may take `limit`.
    pub(super) fn next(self, start: Instant, limit: Option<Duration>) -> Next<T> {
        /// A wait polls for this long before it sleeps. That is about one round trip of the GPU between GL and the
        /// device, which waking from a sleep would add to.
        const SPIN: Duration = Duration::from_micros(500);
        /// Nothing wakes a sleeping end when the device is lost, so it looks this often.
        const LONGEST_SLEEP: Duration = Duration::from_millis(20);
        let waited = start.elapsed();
        let sleep = match self {
            Self::Got(got) => return Next::Return(Some(got)),
            Self::WaitForOtherEnd => LONGEST_SLEEP,
            Self::Poll => (waited / 8).min(Duration::from_millis(1)),
        };
        match limit.map(|limit| limit.saturating_sub(waited)) {
            Some(Duration::ZERO) => Next::Return(None),
            _ if waited < SPIN => Next::Yield,
            left => Next::Sleep(left.map_or(sleep, |left| left.min(sleep))),
        }
    }
}
