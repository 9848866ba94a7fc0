//! The OpenCL context and device that a back end works on. Everything that the back end makes shares this.

use std::ptr::NonNull;

use super::driver::{Driver, Id, make};
use super::gpu::Gpu;
use super::memory::Objects;
use super::queue::Queues;
use crate::hal::Queue;
use crate::types::{Result, Shape, ensure};

pub(super) struct Context {
    pub(super) driver: &'static Driver,
    pub(super) queues: Queues,
    pub(super) gpu: Gpu,
    pub(super) opencl3: opencl3::context::Context,
}

impl Context {
    pub(super) fn id(&self) -> Id {
        self.opencl3.get() as Id
    }

    pub(super) fn new_queue(&self) -> Result<Id> {
        // SAFETY: the context and its device are alive.
        unsafe { make!(self.driver, clCreateCommandQueue(self.id(), self.gpu.id(), 0)) }
    }

    pub(super) fn require(&self, extension: &str) -> Result<()> {
        ensure!(self.gpu.has(extension), Unsupported, "OpenCL on \"{}\" lacks {extension}", self.gpu.name);
        Ok(())
    }

    /// Makes zeroed memory over the host's pages, if the device's writes really appear in them. Many drivers accept the
    /// pages, and then work in a copy of their own.
    ///
    /// # Safety
    /// The pages must hold `shape` and outlive the result, and nothing else may use them during the call.
    pub(super) unsafe fn work_in(&self, pages: NonNull<u8>, shape: &Shape, queue: Queue) -> Result<Option<Objects>> {
        // SAFETY: the caller vouches for the pages, and the queue is idle when the host looks at them.
        unsafe {
            let (memory, ends) =
                (Objects::new(self.driver, self.id(), shape, Some(pages))?, [pages, pages.add(shape.bytes() - 1)]);
            ends.iter().for_each(|end| end.write_volatile(0xff));
            let queued = super::memory::zero(self.driver, &memory, shape, queue.handle);
            queued.and(self.queues.finish(queue.handle).inspect_err(|_| _ = self.queues.finish_all()))?;
            Ok(ends.iter().all(|end| end.read_volatile() == 0).then_some(memory))
        }
    }
}
