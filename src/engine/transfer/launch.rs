//! Runs plans on mapped objects, and lets neighbouring ones share a launch.

use super::linear::Home;
use super::plan::{Plan, Work};
use crate::hal::{Arithmetic, Conversion, DeviceMemory, MOST_AT_ONCE, Operation, Queue};
use crate::types::Result;

/// A kernel that has this many texels takes longer than its launch, so it gains nothing by sharing one.
const LARGE: u64 = 1 << 20;

/// Queues plans in order. Small ones that are alike are held back, so that they reach the device together.
#[must_use = "call `finish`"]
pub(crate) struct Launcher<'a> {
    queue: Queue,
    /// The first of those that are held back fills the whole array, whose first `count` entries are in use.
    held: Option<[(&'a DeviceMemory, Conversion); MOST_AT_ONCE]>,
    count: usize,
}

impl<'a> Launcher<'a> {
    pub(crate) fn new(queue: Queue) -> Self {
        Self { queue, held: None, count: 0 }
    }

    /// # Safety
    /// As for [`Plan::run`], until `finish` has returned.
    pub(crate) unsafe fn push(&mut self, plan: &Plan, object: &'a DeviceMemory) -> Result<()> {
        let Some(conversion) = plan.small_conversion() else {
            // SAFETY: the caller's contract.
            return self.finish().and_then(|()| unsafe { plan.run(object, self.queue) });
        };
        let can_join = |(other, held): &(&DeviceMemory, Conversion)| {
            // Two writes to one image must keep their order.
            (held.operation, held.parameters.size) == (conversion.operation, conversion.parameters.size)
                && !(conversion.operation == Operation::ToImage && std::ptr::eq(*other, object))
                && std::sync::Arc::ptr_eq(&other.backend, &object.backend)
        };
        if self.count == MOST_AT_ONCE || !self.held.iter().flatten().take(self.count).all(can_join) {
            self.finish()?;
        }
        object.wait_for_other_queues()?;
        self.held.get_or_insert([(object, conversion); MOST_AT_ONCE])[self.count] = (object, conversion);
        self.count += 1;
        Ok(())
    }

    /// Queues what has been held back.
    pub(crate) fn finish(&mut self) -> Result<()> {
        let count = std::mem::take(&mut self.count);
        let Some(held) = self.held.as_ref().filter(|_| count > 0) else { return Ok(()) };
        // SAFETY: the caller of `push` vouches for each image and its memory, and `push` holds back only what is alike.
        unsafe { held[0].0.backend.convert_together(&held[..count], self.queue) }
    }
}

impl Plan {
    pub(super) fn home(&self) -> Home {
        self.memories[0].map_or(Home::Stream, |memory| memory.home)
    }

    pub(super) fn starts(&self) -> [u64; 3] {
        self.memories.map(|memory| memory.map_or(0, |memory| memory.start))
    }

    /// The plan's one kernel, if it is of a kind that can share a launch, and small enough to gain by that.
    fn small_conversion(&self) -> Option<Conversion> {
        let Work::Convert(conversion @ Conversion { operation, parameters, .. }, _) = self.work else { return None };
        let [width, height, layers] = parameters.size.map(u64::from);
        let can_share = self.home() == Home::Stream
            && matches!(operation, Operation::ToImage | Operation::FromImage)
            && parameters.arithmetic != Arithmetic::Stretched;
        (can_share && layers == 1 && width * height < LARGE)
            .then(|| Conversion { memories: self.starts(), ..conversion })
    }

    /// # Safety
    /// The device must have the object that this was planned for, and the memory must be what its `Home` says.
    pub(crate) unsafe fn run(&self, object: &DeviceMemory, queue: Queue) -> Result<()> {
        let (backend, home) = (&object.backend, self.home());
        if home != Home::Stream {
            // The host is about to wait for the queue, which would end a capture of it.
            backend.check_queue(queue)?;
        }
        object.wait_for_other_queues()?;
        // SAFETY: the caller vouches for the object and the memory.
        unsafe {
            match home {
                Home::Host if !backend.info().is_host => self.run_on_device_copies(object, queue),
                Home::Stream => self.queue(object, self.starts(), queue),
                _ => self.queue(object, self.starts(), queue).and(backend.drain(queue)),
            }
        }
    }

    /// Queues the work, with `starts` for the plan's memories.
    ///
    /// # Safety
    /// The device must have the object that this was planned for. Each start must be of memory on the device that is
    /// as large as the plan's, and that lives until the queue has passed the work.
    pub(super) unsafe fn queue(&self, object: &DeviceMemory, starts: [u64; 3], queue: Queue) -> Result<()> {
        let backend = &object.backend;
        // SAFETY: the caller vouches for the object and the memories, and `plan` has checked the work against both.
        unsafe {
            match self.work {
                Work::CopyBytes { offsets, bytes } => {
                    let (memory, buffer) = ((starts[0], offsets.memory), (object.address, offsets.buffer));
                    let (from, to) = if self.access.writes() { (memory, buffer) } else { (buffer, memory) };
                    backend.copy_bytes(from, to, bytes, queue)
                }
                Work::Convert(mut conversion, sources) => {
                    conversion.memories = sources.map(|source| starts[source]);
                    if conversion.parameters.arithmetic == Arithmetic::Stretched {
                        let extremes = object.extremes()?;
                        conversion.memories[1] = extremes.address;
                        backend.zero(extremes, queue)?;
                        backend.convert(
                            object,
                            &Conversion { operation: Operation::FindExtremes, ..conversion },
                            queue,
                        )?;
                    }
                    backend.convert(object, &conversion, queue)
                }
            }
        }
    }
}
