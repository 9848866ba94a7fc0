//! CUDA's back end: the core trait, and the capabilities that it gives out.

use std::any::Any;
use std::ptr::NonNull;
use std::sync::Arc;

use super::context::Context;
use super::convert::{Job, Kernels};
use super::driver::{call, entered, make, missing};
use super::external::External;
use super::gpu::Gpu;
use super::handles::PinnedPages;
use super::memory;
use super::queue::{CudaEvent, stream};
use crate::engine::transfer::fill;
use crate::hal::{
    Backend, Conversion, DeviceInfo, DeviceMemory, Endpoint, Event, ExternalSharing, HostPages, Loss, MOST_AT_ONCE,
    Memory, OwnedQueue, Queue, Registrar, Resource,
};
use crate::types::{Result, Shape, error};

const TIMELINE_SEMAPHORE_INTEROP: u32 = 114;

pub(super) struct CudaBackend {
    kernels: Kernels,
    external: External,
    #[cfg(import)]
    importer: super::import::CudaImporter,
    pub(super) context: Arc<Context>,
    pub(super) gpu: Gpu,
    /// `Ok` if GL runs on this GPU, and otherwise what it runs on and what to do about that.
    shares_gpu: Result<()>,
    info: DeviceInfo,
}

impl CudaBackend {
    pub(super) fn new(context: Context, gpu: Gpu, shares_gpu: Result<()>) -> Arc<Self> {
        let (context, name) = (Arc::new(context), gpu.name.clone());
        // SAFETY: the call writes one size.
        let memory = unsafe { make!(context, cuDeviceTotalMem_v2(gpu.handle)) }.ok().map(|bytes: usize| bytes as u64);
        // SAFETY: the call writes one value. A driver that is too old to know the attribute gives an error.
        let timelines = unsafe { make!(context, cuDeviceGetAttribute(TIMELINE_SEMAPHORE_INTEROP, gpu.handle)) };
        Arc::new(Self {
            kernels: Kernels::new(&context),
            external: External {
                context: context.clone(),
                gpu: gpu.uuid,
                has_timeline_semaphores: timelines.is_ok_and(|has| has != 0),
            },
            #[cfg(import)]
            importer: super::import::CudaImporter { context: context.clone(), shares_gpu: shares_gpu.clone() },
            info: DeviceInfo {
                api: "CUDA",
                name,
                memory,
                is_cpu: false,
                is_host: false,
                needs_complete_textures: false,
            },
            context,
            gpu,
            shares_gpu,
        })
    }
}

/// The CUDA context that some memory belongs to.
pub(crate) fn context_of(memory: &DeviceMemory) -> Result<&Arc<Context>> {
    let backend = (&*memory.backend as &dyn Any).downcast_ref::<CudaBackend>();
    backend.map(|backend| &backend.context).ok_or_else(|| error!(InvalidArgument, "the object is not CUDA's"))
}

impl Backend for CudaBackend {
    fn info(&self) -> &DeviceInfo {
        &self.info
    }

    fn loss(&self) -> &Loss {
        &self.context.loss
    }

    fn create_queue(&self) -> Result<OwnedQueue> {
        self.context.create_queue()
    }

    fn check_queue(&self, queue: Queue) -> Result<()> {
        self.context.check_queue(queue)
    }

    fn is_capturing(&self, queue: Queue) -> bool {
        self.context.is_capturing(queue).unwrap_or(false)
    }

    fn probe(&self, queue: Queue) {
        // SAFETY: the stream is alive. Only a loss matters, and the context notices that by itself.
        _ = unsafe { entered!(self.context, call, cuStreamQuery(stream(queue))) };
    }

    fn wait_queue(&self, queue: Queue) -> Result<()> {
        // SAFETY: the stream is alive.
        unsafe { entered!(self.context, call, cuStreamSynchronize(stream(queue))) }
    }

    fn wait_idle(&self) -> Result<()> {
        // SAFETY: the call takes no arguments.
        unsafe { entered!(self.context, call, cuCtxSynchronize()) }
    }

    fn create_event(&self) -> Box<dyn Event> {
        Box::new(CudaEvent { context: self.context.clone(), event: None })
    }

    fn allocate(&self, shape: &Shape) -> Result<Arc<dyn Memory>> {
        memory::allocate(&self.context, shape)
    }

    fn zero(&self, memory: &DeviceMemory, queue: Queue) -> Result<()> {
        // SAFETY: the memory is the device's own, and each call covers exactly the buffer or one level.
        unsafe {
            match &memory.shape {
                Shape::Buffer(bytes) => {
                    entered!(self.context, call, cuMemsetD8Async(memory.address, 0, *bytes, stream(queue)))
                }
                Shape::Image(desc) => {
                    (0..desc.levels).try_for_each(|level| self.convert(memory, &fill(desc, level, [0.0; 4]), queue))
                }
            }
        }
    }

    unsafe fn copy(&self, from: Endpoint<'_>, to: Endpoint<'_>, shape: &Shape, queue: Queue) -> Result<()> {
        // SAFETY: the caller's contract is the same.
        unsafe { memory::copy(&self.context, from, to, shape, stream(queue)) }
    }

    unsafe fn copy_bytes(&self, from: (u64, usize), to: (u64, usize), bytes: usize, queue: Queue) -> Result<()> {
        let [from, to] = [from, to].map(|(start, offset)| start + offset as u64);
        // SAFETY: the caller's contract is the same.
        unsafe { entered!(self.context, call, cuMemcpyDtoDAsync_v2(to, from, bytes, stream(queue))) }
    }

    unsafe fn convert(&self, image: &DeviceMemory, conversion: &Conversion, queue: Queue) -> Result<()> {
        // SAFETY: the caller's contract is the same.
        unsafe { self.convert_together(&[(image, *conversion)], queue) }
    }

    unsafe fn convert_together(&self, all: &[(&DeviceMemory, Conversion)], queue: Queue) -> Result<()> {
        let (_entered, mut jobs) = (self.context.enter()?, [Job::default(); MOST_AT_ONCE]);
        for (job, (image, conversion)) in jobs.iter_mut().zip(all) {
            *job = Job::new(self.context.surface(image, conversion.level)?, conversion);
        }
        let Some((_, first)) = all.first() else { return Ok(()) };
        // SAFETY: each surface is over its conversion's level, and the caller has checked the rest.
        unsafe { self.kernels.convert(first.operation, jobs, all.len(), stream(queue)) }
    }

    fn fills_padding(&self) -> bool {
        true
    }

    /// The driver maps GL's own storage, in which the fourth channel holds anything. GL never looks at it.
    unsafe fn fill_padding(&self, image: &DeviceMemory, queue: Queue) -> Result<()> {
        let (_entered, desc) = (self.context.enter()?, image.shape.image());
        (0..desc.levels).try_for_each(|level| {
            let job = Job::new(self.context.surface(image, level)?, &fill(&desc, level, [1.0; 4]));
            // SAFETY: the device has the image, and the job covers exactly the level that its surface is over.
            unsafe { self.kernels.fill_alpha(job, stream(queue)) }
        })
    }

    /// A kernel that touched unreachable memory would take the whole context with it.
    #[cfg(feature = "dynamic")]
    fn check_reachable(&self, start: u64, bytes: usize) -> Result<()> {
        const DEVICE_POINTER: u32 =
            cudarc::driver::sys::CUpointer_attribute::CU_POINTER_ATTRIBUTE_DEVICE_POINTER as u32;
        const INVALID_VALUE: i32 = 1;
        for address in [start, start + bytes as u64 - 1] {
            // SAFETY: the call only looks the address up, and writes one pointer.
            let found = unsafe { entered!(self.context, make, cuPointerGetAttribute(DEVICE_POINTER, address)) };
            crate::types::ensure!(
                found.err().and_then(|error| error.driver_code()) != Some(INVALID_VALUE),
                InvalidArgument,
                "\"{}\" cannot reach address {address:#x}: it is pageable host memory, another GPU's, or past the end",
                self.gpu.name
            );
        }
        Ok(())
    }

    fn registrar(&self) -> Result<&dyn Registrar> {
        self.shares_gpu.clone().map(|()| &self.context as _)
    }

    fn external_sharing(&self) -> Result<&dyn ExternalSharing> {
        self.context.driver().cuImportExternalSemaphore.ok_or_else(|| missing("cuImportExternalSemaphore"))?;
        self.shares_gpu.clone().map(|()| &self.external as _)
    }

    fn host_pages(&self) -> Option<&dyn HostPages> {
        Some(self)
    }

    #[cfg(import)]
    fn importer(&self) -> &dyn crate::hal::Importer {
        &self.importer
    }
}

impl HostPages for CudaBackend {
    unsafe fn pin(&self, pages: NonNull<[u8]>) -> Result<Option<Resource>> {
        let start = pages.as_ptr().cast();
        // SAFETY: the caller keeps the pages mapped until the result has unregistered them.
        unsafe {
            entered!(self.context, call, cuMemHostRegister_v2(start, pages.len(), 0))?;
            Ok(Some(Box::new(PinnedPages::own(&self.context, start))))
        }
    }
}
