//! A slot as it travels between the two ends. It has everything but its GL objects, which stay at GL's end.

use std::sync::Arc;

use super::contents::Contents;
use crate::engine::route::external::{DeviceHalf, PendingImport};
use crate::hal::{Backend, DeviceMemory, Event, Queue};
use crate::types::{Result, report};

pub(super) struct Slot {
    /// One for each of the contents' shapes, or none until the slot is opened.
    pub(super) memories: Vec<DeviceMemory>,
    /// These two are for a slot in Vulkan's memory, which both sides import: after it has been opened, and before.
    half: Option<DeviceHalf>,
    pending: Option<PendingImport>,
    /// The end of the device's last use.
    done: Box<dyn Event>,
    backend: Arc<dyn Backend>,
    /// GL's end finds the slot's GL objects by this pointer, and keeps them for as long as a slot has it.
    pub(super) contents: Arc<Contents>,
    /// The number of resizes before the slot was made.
    pub(super) generation: u64,
    /// The device has queued a wait for its own binary signal. GL must not acquire the slot until that has run, or GL's
    /// wait could consume the signal.
    pub(super) must_finish: bool,
    /// The slot's number in a ring between processes.
    #[cfg_attr(not(import), allow(dead_code))]
    pub(super) index: usize,
}

impl Slot {
    /// With `pending`, the slot is in Vulkan's memory, and GL has released it. Without it, the device will allocate some.
    pub(super) fn new(
        backend: &Arc<dyn Backend>,
        contents: Arc<Contents>,
        pending: Option<PendingImport>,
    ) -> Box<Self> {
        let (done, backend, (memories, half, generation, must_finish, index)) =
            (backend.create_event(), backend.clone(), Default::default());
        Box::new(Self { memories, half, pending, done, backend, contents, generation, must_finish, index })
    }

    /// A slot that is open from the start.
    #[cfg(import)]
    pub(super) fn over(
        backend: &Arc<dyn Backend>,
        contents: Arc<Contents>,
        memories: Vec<DeviceMemory>,
        half: Option<DeviceHalf>,
    ) -> Box<Self> {
        let mut slot = Self::new(backend, contents, None);
        (slot.memories, slot.half) = (memories, half);
        slot
    }

    /// Makes the device's side of the slot, if it has none. That is left to the first use because the device's calls may
    /// wait for its kernels, and GL's thread must not wait for those when it resizes the ring.
    pub(super) fn open(&mut self, queue: Queue) -> Result<()> {
        if let Some(pending) = &self.pending {
            let (half, memories) = pending.import(&self.backend)?;
            (self.memories, self.half, self.pending) = (memories, Some(half), None);
        } else if !self.is_open() {
            let allocate = |shape| DeviceMemory::allocate(&self.backend, shape, queue);
            self.memories = self.contents.shapes().into_iter().map(allocate).collect::<Result<_>>()?;
        }
        Ok(())
    }

    pub(super) fn is_open(&self) -> bool {
        !self.memories.is_empty()
    }

    /// Whether the device has finished its last use.
    pub(super) fn is_done(&self) -> Result<bool> {
        self.done.is_reached()
    }

    pub(super) fn wait_until_done(&self) -> Result<()> {
        self.done.wait()
    }

    /// Begins a use by the device. The slot must be open.
    pub(super) fn acquire_on_device(&mut self, queue: Queue) -> Result<()> {
        self.half.as_ref().map_or(Ok(()), |half| half.acquire(&*self.backend, queue, &mut self.must_finish))
    }

    /// Ends a use by the device. Even after a failure, the next use is ordered after this one.
    pub(super) fn release_from_device(&mut self, queue: Queue) -> Result<()> {
        let mut release = || {
            self.backend.check_queue(queue)?;
            self.memories.iter().try_for_each(DeviceMemory::wait_for_other_queues)?;
            self.half.iter().try_for_each(|half| half.release(&*self.backend, queue))?;
            self.done.record(queue)
        };
        release().inspect_err(|_| self.backend.wait_instead_of("signal"))
    }
}

impl Drop for Slot {
    fn drop(&mut self) {
        report("waiting for a slot's last use", self.done.wait().or_else(|_| self.backend.wait_idle()));
    }
}
