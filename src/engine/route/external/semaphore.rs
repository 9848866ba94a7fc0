//! The semaphore with which a slot passes between GL and the device.
//!
//! A side signals when it releases the slot, and waits for the last signal when it acquires the slot. Signals and waits
//! strictly alternate, but the sides need not: a side may take back a slot that it released, by waiting for its own
//! signal. That is how a `Latest` ring reuses a frame that was skipped.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use crate::hal::LossListener;
use crate::sys::os::Fd;
use crate::sys::vulkan::{self, Vulkan};
use crate::types::{Result, lock, report};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Side {
    Gl,
    Device,
}

/// The signals that have been submitted. Only the side that holds the slot changes this.
#[derive(Clone, Copy, Default)]
pub(super) struct Signals {
    /// How many there have been, which on a timeline is the value of the last.
    pub(super) count: u64,
    /// Who made the last one, unless it has been waited for.
    pub(super) pending: Option<Side>,
}

/// Vulkan's original of a slot's semaphore, and the record of its use. Each side signals and waits on its own import.
pub(super) struct SlotSemaphore {
    /// One timeline semaphore, or a binary one for each side's signals. A single binary one would not do: with both
    /// sides' waits queued, the GPU may give a signal to the very side that made it.
    pub(super) originals: Vec<vulkan::Semaphore>,
    pub(super) signals: Mutex<Signals>,
    /// The timeline's value when the watchdog last looked.
    seen: AtomicU64,
}

impl SlotSemaphore {
    pub(super) fn new(vulkan: &Arc<Vulkan>, timeline: bool) -> Result<Arc<Self>> {
        let originals = (0..if timeline { 1 } else { 2 }).map(|_| vulkan::Semaphore::new(vulkan, timeline));
        originals.collect::<Result<_>>().map(Self::over)
    }

    pub(super) fn over(originals: Vec<vulkan::Semaphore>) -> Arc<Self> {
        Arc::new(Self { originals, signals: Mutex::default(), seen: AtomicU64::new(0) })
    }

    /// Makes one side's imports. `import` gets a descriptor, and whether it is a timeline's.
    pub(super) fn import<T>(&self, import: impl Fn(Fd, bool) -> Result<T>) -> Result<Vec<T>> {
        self.originals.iter().map(|original| import(original.export()?, original.timeline)).collect()
    }

    pub(super) fn signals(&self) -> Signals {
        *lock(&self.signals)
    }

    /// Which of the imports carries this side's signals.
    fn index_of(&self, side: Side) -> usize {
        if side == Side::Gl { 0 } else { self.originals.len() - 1 }
    }

    /// Has `signal` submit the next signal. It gets the index of the import to use, and the value.
    pub(super) fn signal(&self, side: Side, signal: impl FnOnce(usize, u64) -> Result<()>) -> Result<()> {
        let count = self.signals().count + 1;
        signal(self.index_of(side), count)?;
        *lock(&self.signals) = Signals { count, pending: Some(side) };
        Ok(())
    }

    /// Has `wait` queue a wait for the pending signal, if there is one.
    ///
    /// Returns whether this side has taken back its own binary signal. In that case the other side must queue no wait
    /// until this one has run, or it could get the old signal and leave this side waiting for ever.
    pub(super) fn wait(&self, side: Side, wait: impl FnOnce(usize, u64) -> Result<()>) -> Result<bool> {
        let Signals { count, pending: Some(signaller) } = self.signals() else { return Ok(false) };
        wait(self.index_of(signaller), count)?;
        lock(&self.signals).pending = None;
        Ok(signaller == side && self.originals.len() > 1)
    }
}

impl LossListener for SlotSemaphore {
    /// The host makes the signals that the device never will, so that GL does not wait for ever.
    fn device_lost(&self) -> bool {
        let signalled = self.originals[0].signal_from_host(self.signals().count);
        signalled.unwrap_or_else(|error| {
            report("releasing GL from a lost device", Err(error));
            false
        })
    }

    fn is_stalled(&self) -> bool {
        let (submitted, timeline) = (self.signals().count, &self.originals[0]);
        let stands_still = |value| self.seen.swap(value, Relaxed) == value;
        timeline.timeline && self.seen.load(Relaxed) < submitted && timeline.value().is_ok_and(stands_still)
    }
}
