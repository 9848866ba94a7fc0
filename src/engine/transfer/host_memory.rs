//! Transfers whose memory is the host's, on a device that cannot reach that. The kernel works on copies of it.

use std::ptr::NonNull;

use super::linear::{LinearMemory, Written};
use super::plan::Plan;
use crate::hal::{DeviceMemory, Endpoint, Queue};
use crate::types::{Result, error};

impl Plan {
    /// # Safety
    /// As for `run`.
    pub(super) unsafe fn run_on_device_copies(&self, object: &DeviceMemory, queue: Queue) -> Result<()> {
        let (backend, mut copies) = (&object.backend, [None, None, None]);
        for (index, memory) in self.memories.iter().flatten().enumerate() {
            copies[index] = Some((host_pointer(memory)?, object.scratch(index, memory.bytes)?));
        }
        let starts = copies.each_ref().map(|copy| copy.as_ref().map_or(0, |(_, copy)| copy.address));
        let mut each = copies.iter().flatten().enumerate();
        // SAFETY: the caller vouches for the object and the host's memories. Each copy has the size of its memory, and
        // the queue is drained before any is let go.
        let queued = unsafe {
            if self.access.writes() {
                each.try_for_each(|(_, (host, copy))| {
                    backend.copy(Endpoint::Host(*host), Endpoint::Device(copy), &copy.shape, queue)
                })
                .and_then(|()| self.queue(object, starts, queue))
            } else {
                self.queue(object, starts, queue)
                    .and_then(|()| each.try_for_each(|(index, (host, copy))| self.download(index, copy, *host, queue)))
            }
        };
        queued.and(backend.drain(queue))
    }

    /// Brings what the work has written in the copy of one memory to the host.
    ///
    /// # Safety
    /// `host` must be that memory, which has the size of `copy`.
    unsafe fn download(&self, index: usize, copy: &DeviceMemory, host: NonNull<u8>, queue: Queue) -> Result<()> {
        let (backend, shape) = (&copy.backend, &copy.shape);
        let written = || self.written.iter().flatten().filter(|written| written.memory == index);
        // SAFETY: each destination has the size of the copy, and the queue is drained before it is used or freed.
        let download = |to| unsafe {
            backend.copy(Endpoint::Device(copy), Endpoint::Host(to), shape, queue).and(backend.drain(queue))
        };
        if written().map(Written::bytes).sum::<usize>() == shape.bytes() {
            return download(host);
        }
        // The bytes between the values belong to the caller, so only the values are copied out of the download.
        let mut all = Vec::<u8>::new();
        all.try_reserve_exact(shape.bytes())
            .map_err(|_| error!(OutOfMemory, "the host has no memory for a {shape}"))?;
        let all = NonNull::from(all.spare_capacity_mut()).cast::<u8>();
        download(all)?;
        for written in written() {
            // SAFETY: the plan has checked that every value lies within the memory, and the download has filled `all`.
            written
                .offsets()
                .for_each(|at| unsafe { host.add(at).copy_from_nonoverlapping(all.add(at), written.size) });
        }
        Ok(())
    }
}

pub(super) fn host_pointer(memory: &LinearMemory) -> Result<NonNull<u8>> {
    NonNull::new(std::ptr::with_exposed_provenance_mut(memory.start as usize))
        .ok_or_else(|| error!(InvalidArgument, "the memory is null"))
}

impl Written {
    fn bytes(&self) -> usize {
        self.axes.iter().map(|(_, len)| len).product::<usize>() * self.size
    }

    /// The byte offset of every value.
    fn offsets(&self) -> impl Iterator<Item = usize> {
        let along = |axis: usize| {
            let (stride, len) = self.axes[axis];
            move |start| (0..len as i64).map(move |step| start + step * stride)
        };
        along(2)(self.offset).flat_map(along(1)).flat_map(along(0)).flat_map(along(3)).map(|at| at as usize)
    }
}
