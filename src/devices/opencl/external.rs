//! OpenCL's import of memory and semaphores that Vulkan has exported. Its semaphores are always binary.

use std::ptr::null;
use std::sync::Arc;

use super::context::Context;
use super::driver::{Id, NO_EVENT, NO_EVENTS, call, make};
use super::memory::Objects;
use crate::hal::{ExternalSharing, Memory, Queue, Semaphore};
use crate::sys::gl::Uuid;
use crate::sys::os::{Exported, Fd};
use crate::types::{Result, Shape, ensure, report};

const MEMORY_OPAQUE_FD: u64 = 0x2060;
pub(super) const MEMORY_DEVICES: u64 = 0x2051;
const SEMAPHORE_TYPE: u64 = 0x203D;
const SEMAPHORE_BINARY: u64 = 1;
const SEMAPHORE_OPAQUE_FD: u64 = 0x2055;
const SEMAPHORE_DEVICES: u64 = 0x2053;

pub(super) fn check_extensions(context: &Context) -> Result<()> {
    context.require("cl_khr_external_memory_opaque_fd")?;
    context.require("cl_khr_external_semaphore_opaque_fd")?;
    ensure!(context.gpu.uuid.is_some(), Unsupported, "OpenCL on \"{}\" lacks cl_khr_device_uuid", context.gpu.name);
    Ok(())
}

impl ExternalSharing for Arc<Context> {
    fn gpu(&self) -> Uuid {
        self.gpu.uuid.unwrap_or_default()
    }

    fn has_timeline_semaphores(&self) -> bool {
        false
    }

    fn may_misread_images(&self) -> bool {
        true
    }

    fn import_memory(&self, memory: Exported, shape: &Shape) -> Result<Arc<dyn Memory>> {
        ensure!(shape.image().levels <= 1, Unsupported, "OpenCL imports no mip levels");
        ensure!(
            matches!(shape, Shape::Buffer(_)) || !self.gpu.assumes_linear_images(MEMORY_OPAQUE_FD),
            Unsupported,
            "OpenCL on \"{}\" imports only images that are laid out row by row, and GL's are not",
            self.gpu.name
        );
        let objects = memory.fd.hand_over(|fd| {
            let properties = [MEMORY_OPAQUE_FD, fd as u64, MEMORY_DEVICES, self.gpu.id() as u64, 0, 0];
            // SAFETY: the context is alive, and the descriptor is an opaque one that was allocated for the shape.
            unsafe { Objects::imported(self.driver, self.id(), shape, &properties) }
        })?;
        Ok(Arc::new(objects))
    }

    fn import_semaphore(&self, fd: Fd, _: bool) -> Result<Box<dyn Semaphore>> {
        let fd = if self.gpu.workarounds.leaks_reused_descriptor_numbers { fd.with_high_number() } else { fd };
        let id = fd.hand_over(|fd| {
            let create = |devices| {
                let (fd, device) = (fd as u64, self.gpu.id() as u64);
                let properties = [SEMAPHORE_TYPE, SEMAPHORE_BINARY, SEMAPHORE_OPAQUE_FD, fd, devices, device, 0, 0];
                // SAFETY: the context is alive, the list ends in 0, and the descriptor is a binary semaphore's.
                unsafe { make!(self.gpu.functions, clCreateSemaphoreWithPropertiesKHR(self.id(), properties.as_ptr())) }
            };
            // While the extension was provisional, a semaphore's devices were listed under the key that memory uses.
            create(SEMAPHORE_DEVICES).or_else(|_| create(MEMORY_DEVICES))
        })?;
        Ok(Box::new(BinarySemaphore { id, context: self.clone() }))
    }

    unsafe fn begin_use(&self, list: &[usize], Queue { handle: queue, .. }: Queue) -> Result<()> {
        let (functions, count, list) = (&self.gpu.functions, list.len() as u32, list.as_ptr());
        // SAFETY: the caller promises that the list holds imported objects.
        unsafe { call!(functions, clEnqueueAcquireExternalMemObjectsKHR(queue, count, list, 0, NO_EVENTS, NO_EVENT)) }
    }

    unsafe fn end_use(&self, list: &[usize], Queue { handle: queue, .. }: Queue) -> Result<()> {
        let (functions, count, list) = (&self.gpu.functions, list.len() as u32, list.as_ptr());
        // SAFETY: the caller promises that the list holds acquired objects.
        unsafe { call!(functions, clEnqueueReleaseExternalMemObjectsKHR(queue, count, list, 0, NO_EVENTS, NO_EVENT)) }
    }
}

struct BinarySemaphore {
    id: Id,
    context: Arc<Context>,
}

impl Semaphore for BinarySemaphore {
    fn signal(&self, _: u64, Queue { handle: queue, .. }: Queue) -> Result<()> {
        let functions = &self.context.gpu.functions;
        // SAFETY: the queue and the semaphore are alive, and a binary semaphore takes no payload.
        unsafe {
            call!(functions, clEnqueueSignalSemaphoresKHR(queue, 1, &self.id, null(), 0, NO_EVENTS, NO_EVENT))?;
            // The signal is queued, so it must not be reported as failed. If the flush fails, so will the next call.
            _ = call!(self.context.driver, clFlush(queue));
        }
        Ok(())
    }

    fn wait(&self, _: u64, Queue { handle: queue, .. }: Queue) -> Result<()> {
        let functions = &self.context.gpu.functions;
        // SAFETY: the queue and the semaphore are alive, and the signal has been submitted.
        unsafe { call!(functions, clEnqueueWaitSemaphoresKHR(queue, 1, &self.id, null(), 0, NO_EVENTS, NO_EVENT)) }
    }
}

impl Drop for BinarySemaphore {
    fn drop(&mut self) {
        // SAFETY: the semaphore is this value's alone.
        report("releasing a semaphore", unsafe { call!(self.context.gpu.functions, clReleaseSemaphoreKHR(self.id)) });
    }
}
