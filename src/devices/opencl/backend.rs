//! OpenCL's back end: the core trait, and the capabilities that it gives out.

use std::ptr::NonNull;
use std::sync::Arc;

use opencl3::command_queue::CommandQueue;

use super::context::Context;
use super::convert::Kernels;
use super::driver::{Driver, Id};
use super::gpu::Gpu;
use super::memory::{self, Objects};
use super::queue::{Marker, Queues};
use crate::hal::{
    Backend, Conversion, DeviceInfo, DeviceMemory, Endpoint, Event, ExternalSharing, HostPages, Loss, Memory,
    OwnedQueue, Queue, Registrar, Resource,
};
use crate::types::{Result, Shape};

/// Every device has at least this many dimensions of work items, which opencl3 wants to know for a queue.
pub(super) const DIMENSIONS: u32 = 3;

pub(super) struct OpenClBackend {
    kernels: Kernels,
    pub(super) context: Arc<Context>,
    /// `Ok` if the context shares with GL's, and otherwise the reason why it does not.
    shares_with_gl: Result<()>,
    /// The same for the import of Vulkan's memory and semaphores.
    imports_from_vulkan: Result<()>,
    info: DeviceInfo,
}

impl OpenClBackend {
    pub(super) fn new(gpu: Gpu, opencl3: opencl3::context::Context, shares_with_gl: Result<()>) -> Result<Arc<Self>> {
        let (driver, name, is_cpu) = (Driver::get()?, gpu.name.clone(), gpu.is_cpu);
        let context = Arc::new(Context { driver, queues: Queues::new(driver), gpu, opencl3 });
        let info = DeviceInfo {
            api: "OpenCL",
            name,
            memory: context.gpu.device.global_mem_size().ok(),
            is_cpu,
            is_host: false,
            needs_complete_textures: true,
        };
        let imports_from_vulkan = super::external::check_extensions(&context);
        Ok(Arc::new(Self { kernels: Kernels::new(driver), context, shares_with_gl, imports_from_vulkan, info }))
    }
}

impl Backend for OpenClBackend {
    fn info(&self) -> &DeviceInfo {
        &self.info
    }

    fn loss(&self) -> &Loss {
        &self.context.queues.loss
    }

    fn create_queue(&self) -> Result<OwnedQueue> {
        let handle = self.context.new_queue()?;
        Ok(OwnedQueue {
            queue: Queue { handle, ..Queue::default() },
            _owner: Box::new(CommandQueue::new(handle as _, DIMENSIONS)),
        })
    }

    fn check_queue(&self, queue: Queue) -> Result<()> {
        // SAFETY: the engine passes only queues that its caller keeps alive.
        unsafe { self.context.queues.admit(queue.handle, self.context.id(), self.context.gpu.id()) }
    }

    fn wait_queue(&self, queue: Queue) -> Result<()> {
        self.context.queues.finish(queue.handle)
    }

    fn wait_idle(&self) -> Result<()> {
        self.context.queues.finish_all()
    }

    fn create_event(&self) -> Box<dyn Event> {
        Box::new(Marker::new(&self.context.queues))
    }

    fn allocate(&self, shape: &Shape) -> Result<Arc<dyn Memory>> {
        self.context.gpu.check_holds(shape)?;
        // SAFETY: the context is alive, and no host memory is passed.
        Ok(Arc::new(unsafe { Objects::new(self.context.driver, self.context.id(), shape, None) }?))
    }

    fn zero(&self, memory: &DeviceMemory, queue: Queue) -> Result<()> {
        memory::zero(self.context.driver, &*memory.memory, &memory.shape, queue.handle)
    }

    unsafe fn copy(&self, from: Endpoint<'_>, to: Endpoint<'_>, shape: &Shape, queue: Queue) -> Result<()> {
        // SAFETY: the caller's contract is the same.
        unsafe { memory::copy(self.context.driver, from, to, shape, queue.handle) }
    }

    unsafe fn copy_bytes(&self, from: (u64, usize), to: (u64, usize), bytes: usize, queue: Queue) -> Result<()> {
        // SAFETY: the caller's contract is the same.
        unsafe { memory::copy_bytes(self.context.driver, from, to, bytes, queue.handle) }
    }

    unsafe fn convert(&self, image: &DeviceMemory, conversion: &Conversion, queue: Queue) -> Result<()> {
        let level = image.level(conversion.level)? as Id;
        // SAFETY: the image is the conversion's level, and the caller has checked the rest.
        unsafe { self.kernels.launch(&self.context, level, conversion, queue.handle) }
    }

    #[cfg(feature = "dynamic")]
    fn check_reachable(&self, buffer: u64, bytes: usize) -> Result<()> {
        // SAFETY: whoever asks for a transfer has promised that its memory is alive.
        let found = unsafe { memory::buffer_size(self.context.id(), buffer as Id) }?;
        crate::types::ensure!(bytes <= found, InvalidArgument, "the OpenCL buffer has {found} bytes, not {bytes}");
        Ok(())
    }

    fn registrar(&self) -> Result<&dyn Registrar> {
        self.shares_with_gl.clone().map(|()| &*self.context as _)
    }

    fn external_sharing(&self) -> Result<&dyn ExternalSharing> {
        self.imports_from_vulkan.clone().map(|()| &self.context as _)
    }

    fn host_pages(&self) -> Option<&dyn HostPages> {
        Some(self)
    }

    #[cfg(import)]
    fn importer(&self) -> &dyn crate::hal::Importer {
        &self.context
    }
}

impl HostPages for OpenClBackend {
    unsafe fn pin(&self, pages: NonNull<[u8]>) -> Result<Option<Resource>> {
        let (Context { driver, gpu, .. }, shape) = (&*self.context, Shape::Buffer(pages.len()));
        if !gpu.workarounds.pins_pages_only_under_a_buffer {
            return Ok(None);
        }
        // SAFETY: the caller keeps the pages mapped. No command uses the buffer, so the driver never writes to them for it.
        Ok(Some(Box::new(unsafe { Objects::new(driver, self.context.id(), &shape, Some(pages.cast())) }?)))
    }

    unsafe fn work_in(&self, pages: NonNull<u8>, shape: &Shape, queue: Queue) -> Result<Option<Arc<dyn Memory>>> {
        // A GPU that shares the host's memory has caches that only OpenCL's own map calls would flush. And in an image
        // with several levels, the later ones would not be aligned.
        if !self.info.is_cpu || shape.image().levels > 1 {
            return Ok(None);
        }
        self.context.gpu.check_holds(shape)?;
        // SAFETY: the caller's contract is the same.
        Ok(unsafe { self.context.work_in(pages, shape, queue) }?.map(|memory| Arc::new(memory) as _))
    }
}
