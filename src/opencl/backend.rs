//! OpenCL's primitives.

use std::ptr::{NonNull, null};
use std::sync::Mutex;

use opencl3::context::Context;

use super::convert::Kernels;
use super::driver::{Driver, Id, NO_EVENT, NO_EVENTS, call, make};
use super::gpu::Gpu;
use super::memory::{self, Memory};
use super::queue::{Queues, lock};
use crate::backend::{Backend, Conversion, Handle, Kind, Place, Queue, Resident};
use crate::sys::gl::{Functions, GlObject, Uuid};
use crate::sys::os::{Exported, Fd};
use crate::types::error::{Result, ensure, error};
use crate::types::shape::Shape;

const MEMORY_OPAQUE_FD: u64 = 0x2060;
pub(super) const MEMORY_DEVICES: u64 = 0x2051;
const SEMAPHORE_TYPE: u64 = 0x203D;
const SEMAPHORE_BINARY: u64 = 1;
const SEMAPHORE_OPAQUE_FD: u64 = 0x2055;
const SEMAPHORE_DEVICES: u64 = 0x2053;

pub(super) struct OpenClBackend {
    pub(super) driver: &'static Driver,
    kernels: Kernels,
    queues: Queues,
    /// The objects of the batch in hand.
    scratch: Mutex<Vec<Id>>,
    /// Whether the context shares with GL's, and why not.
    shares: Result<()>,
    /// Acquire and release order themselves with GL.
    implicit_sync: bool,
    pub(super) gpu: Gpu,
    pub(super) context: Context,
}

impl OpenClBackend {
    pub(super) fn new(gpu: Gpu, context: Context, shares: Result<()>) -> Result<Self> {
        let (driver, implicit_sync) = (Driver::get()?, gpu.orders_itself_with_gl());
        let (kernels, queues) = (Kernels::new(driver), Queues::new(driver));
        Ok(Self { driver, kernels, queues, scratch: Mutex::default(), shares, implicit_sync, gpu, context })
    }

    pub(super) fn context(&self) -> Id {
        self.context.get() as Id
    }

    pub(super) fn new_queue(&self) -> Result<Id> {
        // SAFETY: the context and its device are alive.
        unsafe { make!(self.driver, clCreateCommandQueue(self.context(), self.gpu.id(), 0)) }
    }

    /// Runs `work` with a count and a list of these memories' objects.
    fn with_shared(
        &self,
        memories: impl Iterator<Item = u64>,
        work: impl FnOnce(u32, *const Id) -> Result<()>,
    ) -> Result<()> {
        let mut list = lock(&self.scratch);
        list.clear();
        // SAFETY: the core passes only memories that it owns.
        list.extend(memories.flat_map(|memory| &unsafe { Memory::of(memory) }.parts));
        work(list.len() as u32, list.as_ptr())
    }

    /// Whether the device's own writes appear in these pages by themselves. Many drivers keep a copy of their own.
    ///
    /// # Safety
    /// `memory` must be over `pages`, which nothing else uses.
    pub(super) unsafe fn works_in_place(
        &self,
        memory: &Memory,
        pages: NonNull<u8>,
        shape: &Shape,
        queue: Queue,
    ) -> Result<bool> {
        // SAFETY: the caller's contract; the queue is idle when the host looks.
        unsafe {
            let ends = [pages, pages.add(shape.bytes() - 1)];
            ends.iter().for_each(|end| end.write_volatile(0xff));
            memory.zero(shape, queue.handle).and(self.drain(queue))?;
            Ok(ends.iter().all(|end| end.read_volatile() == 0))
        }
    }
}

impl Backend for OpenClBackend {
    fn api_name(&self) -> &'static str {
        "OpenCL"
    }

    fn device_name(&self) -> &str {
        &self.gpu.name
    }

    fn is_cpu(&self) -> bool {
        self.gpu.is_cpu
    }

    #[cfg(import)]
    fn importer(&self) -> &dyn crate::backend::Importer {
        self
    }

    fn destroy(&self, Handle { kind, raw }: Handle) -> Result<()> {
        // SAFETY: the handle is of its kind and is destroyed once, after the work that uses it.
        unsafe {
            match kind {
                Kind::Buffer | Kind::Image | Kind::Registration | Kind::Pinned => Memory::destroy(raw),
                Kind::Queue => call!(self.driver, clReleaseCommandQueue(raw as Id))?,
                Kind::Event => self.queues.destroy_event(raw)?,
                Kind::Semaphore => call!(self.gpu.functions, clReleaseSemaphoreKHR(raw as Id))?,
                Kind::Nothing | Kind::Array | Kind::ExternalMemory | Kind::Surface | Kind::Sampler => {}
            }
        }
        Ok(())
    }

    fn create_queue(&self) -> Result<(Handle, Queue)> {
        let handle = self.new_queue()?;
        Ok((Handle { kind: Kind::Queue, raw: handle as u64 }, Queue { handle, context: 0 }))
    }

    #[cfg(feature = "dynamic")]
    unsafe fn adopt_queue(&self, handle: usize) -> Queue {
        Queue { handle, context: 0 }
    }

    #[cfg(feature = "dynamic")]
    fn native(&self, memory: &Resident, level: u32) -> Result<u64> {
        Ok(super::Mem::of(memory, level).raw() as u64)
    }

    #[cfg(feature = "dynamic")]
    fn check_linear(&self, buffer: u64, bytes: usize) -> Result<()> {
        // SAFETY: whoever asks for a transfer has promised that its memory is alive.
        let found = unsafe { super::view::size_in(self.context(), buffer as Id) }?;
        crate::types::error::ensure!(
            bytes <= found,
            InvalidArgument,
            "the OpenCL buffer has {found} bytes, not {bytes}"
        );
        Ok(())
    }

    fn check_queue(&self, queue: Queue) -> Result<()> {
        // SAFETY: the caller holds the queue.
        unsafe { self.queues.admit(queue.handle, self.context(), self.gpu.id()) }
    }

    fn finish(&self, queue: Option<Queue>) -> Result<()> {
        queue.map_or_else(|| self.queues.finish_all(), |queue| self.queues.finish(queue.handle))
    }

    fn create_event(&self) -> Result<Handle> {
        Ok(Handle { kind: Kind::Event, raw: self.queues.create_event() })
    }

    fn record(&self, event: Handle, queue: Queue) -> Result<()> {
        self.queues.record(event.raw, queue.handle)
    }

    fn wait_event(&self, event: Handle, queue: Queue) -> Result<()> {
        self.queues.wait_event(event.raw, queue.handle)
    }

    fn is_reached(&self, event: Handle) -> Result<bool> {
        self.queues.is_reached(event.raw)
    }

    fn finish_event(&self, event: Handle) -> Result<()> {
        self.queues.finish_event(event.raw)
    }

    fn allocate(&self, shape: &Shape) -> Result<Handle> {
        self.gpu.check_holds(shape)?;
        // SAFETY: the context is alive.
        Ok(unsafe { Memory::new(self.driver, self.context(), shape, None) }?.into_handle(Kind::Buffer))
    }

    unsafe fn allocate_in(&self, pages: NonNull<u8>, shape: &Shape, queue: Queue) -> Result<Option<Handle>> {
        // A GPU that shares the host's memory has caches that only OpenCL's own map calls would flush. Later levels
        // would not be aligned.
        if !self.gpu.is_cpu || shape.image().levels > 1 {
            return Ok(None);
        }
        self.gpu.check_holds(shape)?;
        // SAFETY: the caller's contract.
        unsafe {
            let memory = Memory::new(self.driver, self.context(), shape, Some(pages))?;
            Ok(self.works_in_place(&memory, pages, shape, queue)?.then(|| memory.into_handle(Kind::Buffer)))
        }
    }

    fn zero(&self, memory: &Resident, queue: Queue) -> Result<()> {
        // SAFETY: the resident keeps its memory.
        unsafe { Memory::of(memory.memory.raw) }.zero(&memory.shape, queue.handle)
    }

    unsafe fn copy(&self, from: Place, to: Place, shape: &Shape, queue: Queue) -> Result<()> {
        // SAFETY: the caller's contract.
        unsafe { memory::copy(self.driver, from, to, shape, queue.handle) }
    }

    unsafe fn convert(&self, image: &Resident, conversion: &Conversion, queue: Queue) -> Result<()> {
        // SAFETY: the caller's contract.
        unsafe {
            let level = Memory::of(image.memory.raw).parts[conversion.level as usize];
            self.kernels.launch([self.context(), self.gpu.id()], level, conversion, queue.handle)
        }
    }

    // OpenCL has no call for this, but NVIDIA's driver page-locks whatever a buffer is made over.
    unsafe fn pin(&self, pages: NonNull<[u8]>) -> Result<Handle> {
        if !self.gpu.workarounds.pins_pages_only_under_a_buffer {
            return Ok(Handle::NOTHING);
        }
        // SAFETY: the caller's contract. No command uses the buffer, so the driver never writes to the pages for it.
        unsafe { Memory::new(self.driver, self.context(), &Shape::Buffer(pages.len()), Some(pages.cast())) }
            .map(|memory| memory.into_handle(Kind::Pinned))
    }

    fn needs_complete_textures(&self) -> bool {
        true
    }

    fn can_register(&self) -> Result<()> {
        self.shares.clone()
    }

    fn maps_block(&self) -> bool {
        !self.implicit_sync
    }

    fn register(&self, gl: &Functions, object: &GlObject) -> Result<Handle> {
        // SAFETY: `can_register` has passed, GL's context is current, and the object is what GL says. A driver may not
        // see storage that GL has yet to make.
        let memory = unsafe {
            gl.Finish();
            Memory::registered(self.driver, self.context(), object)
        };
        Ok(memory?.into_handle(Kind::Registration))
    }

    fn map(&self, gl: &Functions, registrations: &[u64], queue: Queue) -> Result<()> {
        // SAFETY: GL's context is current, and the list holds that many objects of GL's.
        self.with_shared(registrations.iter().copied(), |count, list| unsafe {
            if !self.implicit_sync {
                gl.Finish();
            }
            call!(self.driver, clEnqueueAcquireGLObjects(queue.handle, count, list, 0, NO_EVENTS, NO_EVENT))
        })
    }

    fn unmap(&self, _: &Functions, registrations: &[u64], queue: Queue) -> Result<()> {
        // SAFETY: GL's context is current, and the list holds that many acquired objects.
        self.with_shared(registrations.iter().copied(), |count, list| unsafe {
            call!(self.driver, clEnqueueReleaseGLObjects(queue.handle, count, list, 0, NO_EVENTS, NO_EVENT))?;
            if self.implicit_sync {
                call!(self.driver, clFlush(queue.handle))
            } else {
                self.queues.finish(queue.handle)
            }
        })
    }

    fn mapped(&self, registration: Handle, _: &GlObject) -> Result<Handle> {
        Ok(registration)
    }

    fn check_mapped(&self, memory: Handle, shape: &Shape) -> Result<()> {
        let Shape::Image(desc) = shape else { return Ok(()) };
        // SAFETY: the registration is alive.
        unsafe { Memory::of(memory.raw) }.check_levels(desc)
    }

    fn can_import(&self) -> Result<Uuid> {
        for extension in ["cl_khr_external_memory_opaque_fd", "cl_khr_external_semaphore_opaque_fd"] {
            ensure!(self.gpu.has(extension), Unsupported, "OpenCL on \"{}\" lacks {extension}", self.gpu.name);
        }
        self.gpu.uuid.ok_or_else(|| error!(Unsupported, "OpenCL on \"{}\" lacks cl_khr_device_uuid", self.gpu.name))
    }

    fn import_memory(&self, memory: Exported, shape: &Shape) -> Result<[Handle; 2]> {
        ensure!(shape.image().levels <= 1, Unsupported, "OpenCL imports no mip levels");
        let memory = memory.fd.hand_over(|fd| {
            let properties = [MEMORY_OPAQUE_FD, fd as u64, MEMORY_DEVICES, self.gpu.id() as u64, 0, 0];
            // SAFETY: the context is alive, and the descriptor is an opaque one that was allocated for the shape.
            unsafe { Memory::imported(self.driver, self.context(), shape, &properties) }
        })?;
        Ok([memory.into_handle(Kind::Buffer), Handle::NOTHING])
    }

    fn own_imported(&self, memories: &[Handle], own: bool, queue: Queue) -> Result<()> {
        let (functions, queue) = (&self.gpu.functions, queue.handle);
        // SAFETY: the list holds that many imported objects.
        self.with_shared(memories.iter().map(|memory| memory.raw), |count, list| unsafe {
            if own {
                call!(functions, clEnqueueAcquireExternalMemObjectsKHR(queue, count, list, 0, NO_EVENTS, NO_EVENT))
            } else {
                call!(functions, clEnqueueReleaseExternalMemObjectsKHR(queue, count, list, 0, NO_EVENTS, NO_EVENT))
            }
        })
    }

    fn import_semaphore(&self, fd: Fd, _: bool) -> Result<Handle> {
        let fd = if self.gpu.workarounds.leaks_reused_descriptor_numbers { fd.with_high_number() } else { fd };
        let semaphore = fd.hand_over(|fd| {
            let create = |devices| {
                let properties = [
                    SEMAPHORE_TYPE,
                    SEMAPHORE_BINARY,
                    SEMAPHORE_OPAQUE_FD,
                    fd as u64,
                    devices,
                    self.gpu.id() as u64,
                    0,
                    0,
                ];
                // SAFETY: the context is alive, the list ends in 0, and the descriptor is a binary semaphore's.
                unsafe {
                    make!(self.gpu.functions, clCreateSemaphoreWithPropertiesKHR(self.context(), properties.as_ptr()))
                }
            };
            // While the extension was provisional, semaphores named their devices with memory's key.
            create(SEMAPHORE_DEVICES).or_else(|_| create(MEMORY_DEVICES))
        })?;
        Ok(Handle { kind: Kind::Semaphore, raw: semaphore as u64 })
    }

    fn signal(&self, semaphore: Handle, _: u64, queue: Queue) -> Result<()> {
        // SAFETY: the queue and the semaphore are alive, and a binary one takes no payload.
        unsafe {
            call!(
                self.gpu.functions,
                clEnqueueSignalSemaphoresKHR(queue.handle, 1, &(semaphore.raw as Id), null(), 0, NO_EVENTS, NO_EVENT)
            )?;
            // The signal is queued, so it must not be reported as failed. The next call meets the same fault.
            _ = call!(self.driver, clFlush(queue.handle));
        }
        Ok(())
    }

    fn wait_semaphore(&self, semaphore: Handle, _: u64, queue: Queue) -> Result<()> {
        // SAFETY: as in `signal`; the signal has been submitted.
        unsafe {
            call!(
                self.gpu.functions,
                clEnqueueWaitSemaphoresKHR(queue.handle, 1, &(semaphore.raw as Id), null(), 0, NO_EVENTS, NO_EVENT)
            )
        }
    }
}
