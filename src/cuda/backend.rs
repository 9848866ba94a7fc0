//! CUDA's primitives.

use std::mem::zeroed;
use std::ptr::NonNull;

use cudarc::driver::sys::*;

use super::context::Context;
use super::convert::Kernels;
use super::driver::{NOT_READY, call, make, missing};
use super::{Gpu, array};
use crate::backend::{Backend, Conversion, Handle, Kind, Place, Queue, Resident};
use crate::sys::gl::{Functions, GlObject, Uuid};
use crate::sys::os::{Exported, Fd};
use crate::types::error::{ErrorKind, Result, ensure, report};
use crate::types::shape::{Shape, Target};

pub(super) struct CudaBackend {
    pub(super) context: Context,
    pub(super) gpu: Gpu,
    /// Whether GL runs on this GPU, and why not.
    pub(super) shares: Result<()>,
    pub(super) kernels: Kernels,
}

/// Enters the context and calls the driver, inside the caller's `unsafe` block.
macro_rules! entered {
    ($backend:ident, $how:ident, $($call:tt)+) => {
        $backend.context.enter().and_then(|_entered| $how!($backend.context, $($call)+))
    };
}

fn stream(queue: Queue) -> CUstream {
    queue.handle as _
}

/// A registration's `u64` is passed to the driver as its pointer.
const _: () = assert!(size_of::<CUgraphicsResource>() == size_of::<u64>(), "CUDA needs a 64-bit target");

impl Backend for CudaBackend {
    fn api_name(&self) -> &'static str {
        "CUDA"
    }

    fn device_name(&self) -> &str {
        &self.gpu.name
    }

    #[cfg(import)]
    fn importer(&self) -> &dyn crate::backend::Importer {
        self
    }

    fn destroy(&self, Handle { kind, raw }: Handle) -> Result<()> {
        let (_entered, context) = (self.context.enter_to_free()?, &self.context);
        // SAFETY: the handle is of its kind and is destroyed once, after the work that uses it. A registration is
        // destroyed with its GL context current.
        let result = unsafe {
            match kind {
                Kind::Nothing | Kind::Array => Ok(()),
                Kind::Buffer => call!(context, cuMemFree_v2(raw)),
                Kind::Image => call!(context, cuMipmappedArrayDestroy(raw as _)),
                Kind::Queue => call!(context, cuStreamDestroy_v2(raw as _)),
                Kind::Event => call!(context, cuEventDestroy_v2(raw as _)),
                Kind::Pinned => call!(context, cuMemHostUnregister(raw as _)),
                Kind::Registration => call!(context, cuGraphicsUnregisterResource(raw as _)),
                Kind::ExternalMemory => call!(context, cuDestroyExternalMemory(raw as _)),
                Kind::Semaphore => call!(context, cuDestroyExternalSemaphore(raw as _)),
                Kind::Surface => call!(context, cuSurfObjectDestroy(raw)),
                Kind::Sampler => call!(context, cuTexObjectDestroy(raw)),
            }
        };
        // The loss has been reported once, and everything goes with the context.
        result.or_else(|error| if error.kind() == ErrorKind::DeviceLost { Ok(()) } else { Err(error) })
    }

    fn create_queue(&self) -> Result<(Handle, Queue)> {
        // SAFETY: the call writes one handle.
        let stream = unsafe { entered!(self, make, cuStreamCreate(CUstream_flags::CU_STREAM_NON_BLOCKING as u32)) }?;
        let queue = Queue { handle: stream as usize, context: self.context.cudarc().cu_ctx() as usize };
        Ok((Handle { kind: Kind::Queue, raw: stream as u64 }, queue))
    }

    #[cfg(feature = "dynamic")]
    unsafe fn adopt_queue(&self, handle: usize) -> Queue {
        const LEGACY: usize = 1;
        let mut context = self.context.cudarc().cu_ctx();
        // SAFETY: the caller's contract, and the call writes one handle. If it fails, so does the stream's first use.
        _ = unsafe { entered!(self, call, cuStreamGetCtx(handle as _, &mut context)) };
        Queue { handle: if handle == LEGACY { 0 } else { handle }, context: context as usize }
    }

    #[cfg(feature = "dynamic")]
    fn native(&self, memory: &Resident, level: u32) -> Result<u64> {
        let Shape::Image(desc) = &memory.shape else { return Ok(memory.memory.raw) };
        self.context.enter().and_then(|_entered| Ok(self.context.array(memory.memory, desc, level)? as u64))
    }

    // A kernel that touched such memory would take the whole context with it.
    #[cfg(feature = "dynamic")]
    fn check_linear(&self, start: u64, bytes: usize) -> Result<()> {
        const DEVICE_POINTER: u32 = CUpointer_attribute::CU_POINTER_ATTRIBUTE_DEVICE_POINTER as u32;
        const INVALID_VALUE: i32 = 1;
        for address in [start, start + bytes as u64 - 1] {
            // SAFETY: the call only looks the address up, and writes one pointer.
            let found = unsafe { entered!(self, make, cuPointerGetAttribute(DEVICE_POINTER, address)) };
            ensure!(
                found.err().and_then(|error| error.driver_code()) != Some(INVALID_VALUE),
                InvalidArgument,
                "\"{}\" cannot reach address {address:#x}: it is pageable host memory, another GPU's, or past the end",
                self.gpu.name
            );
        }
        Ok(())
    }

    fn check_queue(&self, queue: Queue) -> Result<()> {
        /// The legacy stream's answer while a stream that it would wait for is being captured.
        const CAPTURE_IMPLICIT: i32 = 906;
        let own = queue.context == self.context.cudarc().cu_ctx() as usize;
        ensure!(own, InvalidStream, "the stream belongs to another CUDA context: make it in the device's context");
        let mut status = 0;
        // SAFETY: the stream is alive, and the call writes one value.
        let capturing = match unsafe { entered!(self, call, cuStreamIsCapturing(stream(queue), &mut status)) } {
            Err(error) if error.driver_code() == Some(CAPTURE_IMPLICIT) => true,
            asked => asked.map(|()| status != 0)?,
        };
        ensure!(
            !capturing,
            InvalidStream,
            "the stream is being captured, and a graph cannot hold a hand-off: map before the capture begins, and unmap after it ends"
        );
        Ok(())
    }

    fn check_movable(&self, queue: Queue) -> Result<()> {
        const PER_THREAD: usize = 2;
        ensure!(
            queue.handle != PER_THREAD,
            InvalidStream,
            "the per-thread stream is another stream on each thread, so a ring cannot be bound to it: create a stream"
        );
        Ok(())
    }

    fn finish(&self, queue: Option<Queue>) -> Result<()> {
        // SAFETY: the stream is alive.
        unsafe {
            match queue {
                Some(queue) => entered!(self, call, cuStreamSynchronize(stream(queue))),
                None => entered!(self, call, cuCtxSynchronize()),
            }
        }
    }

    fn create_event(&self) -> Result<Handle> {
        // SAFETY: the call writes one handle.
        let event = unsafe { entered!(self, make, cuEventCreate(CUevent_flags::CU_EVENT_DISABLE_TIMING as u32)) }?;
        Ok(Handle { kind: Kind::Event, raw: event as u64 })
    }

    fn record(&self, event: Handle, queue: Queue) -> Result<()> {
        // SAFETY: the event and the stream are alive.
        unsafe { entered!(self, call, cuEventRecord(event.raw as _, stream(queue))) }
    }

    fn wait_event(&self, event: Handle, queue: Queue) -> Result<()> {
        // SAFETY: the event and the stream are alive.
        unsafe { entered!(self, call, cuStreamWaitEvent(stream(queue), event.raw as _, 0)) }
    }

    fn is_reached(&self, event: Handle) -> Result<bool> {
        let _entered = self.context.enter()?;
        let query = self.context.driver().cuEventQuery.ok_or_else(|| missing("cuEventQuery"))?;
        // SAFETY: the event is alive.
        match unsafe { query(event.raw as _) } {
            NOT_READY => Ok(false),
            code => self.context.check("cuEventQuery", code).map(|()| true),
        }
    }

    fn finish_event(&self, event: Handle) -> Result<()> {
        // SAFETY: the event is alive.
        unsafe { entered!(self, call, cuEventSynchronize(event.raw as _)) }
    }

    fn allocate(&self, shape: &Shape) -> Result<Handle> {
        // SAFETY: each call writes one handle.
        unsafe {
            Ok(match shape {
                Shape::Buffer(bytes) => {
                    Handle { kind: Kind::Buffer, raw: entered!(self, make, cuMemAlloc_v2(*bytes))? }
                }
                Shape::Image(desc) => {
                    let array = entered!(self, make, cuMipmappedArrayCreate(&array::descriptor(desc), desc.levels))?;
                    Handle { kind: Kind::Image, raw: array as u64 }
                }
            })
        }
    }

    fn zero(&self, memory: &Resident, queue: Queue) -> Result<()> {
        // SAFETY: the memory is ours, and each call covers exactly a buffer or a level.
        unsafe {
            match &memory.shape {
                Shape::Buffer(bytes) => {
                    entered!(self, call, cuMemsetD8Async(memory.memory.raw, 0, *bytes, stream(queue)))
                }
                Shape::Image(desc) => (0..desc.levels)
                    .try_for_each(|level| self.convert(memory, &crate::copy::fill(desc, level, [0.0; 4]), queue)),
            }
        }
    }

    unsafe fn copy(&self, from: Place, to: Place, shape: &Shape, queue: Queue) -> Result<()> {
        let (_entered, context, stream) = (self.context.enter()?, &self.context, stream(queue));
        // SAFETY: the caller's contract.
        unsafe {
            match (*shape, from, to) {
                (Shape::Image(desc), ..) => context.copy_image(from, to, &desc, stream),
                (Shape::Buffer(bytes), Place::Device(from), Place::Device(to)) => {
                    call!(context, cuMemcpyDtoDAsync_v2(to.raw, from.raw, bytes, stream))
                }
                (Shape::Buffer(bytes), Place::Device(from), Place::Host(to)) => {
                    call!(context, cuMemcpyDtoHAsync_v2(to.as_ptr().cast(), from.raw, bytes, stream))
                }
                (Shape::Buffer(bytes), Place::Host(from), Place::Device(to)) => {
                    call!(context, cuMemcpyHtoDAsync_v2(to.raw, from.as_ptr().cast(), bytes, stream))
                }
                (Shape::Buffer(_), Place::Host(_), Place::Host(_)) => {
                    Err(crate::types::error::error!(InvalidArgument, "a copy needs the device at one end"))
                }
            }
        }
    }

    unsafe fn convert(&self, image: &Resident, conversion: &Conversion, queue: Queue) -> Result<()> {
        let _entered = self.context.enter()?;
        let surface = self.context.surface(image, conversion.level)?;
        // SAFETY: the caller's contract.
        unsafe { self.kernels.launch(&self.context, surface, conversion, stream(queue)) }
    }

    unsafe fn pin(&self, pages: NonNull<[u8]>) -> Result<Handle> {
        // SAFETY: the caller's contract.
        unsafe { entered!(self, call, cuMemHostRegister_v2(pages.as_ptr().cast(), pages.len(), 0)) }?;
        Ok(Handle { kind: Kind::Pinned, raw: pages.addr().get() as u64 })
    }

    fn can_register(&self) -> Result<()> {
        self.shares.clone()
    }

    // Neither this nor `map` passes the read-only or write-discard hints: they gain nothing on one GPU, and discarding
    // would lose the rest of a buffer of which a range is shared.
    fn register(&self, _: &Functions, object: &GlObject) -> Result<Handle> {
        const SURFACES: u32 = CUgraphicsRegisterFlags::CU_GRAPHICS_REGISTER_FLAGS_SURFACE_LDST as u32;
        let is_cube = object.shape().image().target == Target::CubeMap;
        ensure!(!is_cube, Unsupported, "CUDA gives a registered cube map face by face, and never as a cube");
        // SAFETY: GL's context is current, the object is what GL says, and the call writes one handle.
        let resource = unsafe {
            match object {
                GlObject::Buffer(buffer) => entered!(self, make, cuGraphicsGLRegisterBuffer(buffer.name, 0)),
                GlObject::Image(image) => {
                    entered!(self, make, cuGraphicsGLRegisterImage(image.name, image.desc.target.gl_enum(), SURFACES))
                }
            }
        }?;
        Ok(Handle { kind: Kind::Registration, raw: resource as u64 })
    }

    fn map(&self, _: &Functions, registrations: &[u64], queue: Queue) -> Result<()> {
        // SAFETY: GL's context is current, and the list holds distinct, unmapped resources.
        unsafe {
            entered!(
                self,
                call,
                cuGraphicsMapResources(registrations.len() as u32, registrations.as_ptr().cast(), stream(queue))
            )
        }
    }

    fn unmap(&self, _: &Functions, registrations: &[u64], queue: Queue) -> Result<()> {
        // SAFETY: GL's context is current, and the list holds distinct, mapped resources.
        unsafe {
            entered!(
                self,
                call,
                cuGraphicsUnmapResources(registrations.len() as u32, registrations.as_ptr().cast(), stream(queue))
            )
        }
    }

    fn mapped(&self, registration: Handle, object: &GlObject) -> Result<Handle> {
        // An image's arrays are asked for when they are used.
        let GlObject::Buffer(buffer) = object else { return Ok(registration) };
        let mut bytes = 0;
        // SAFETY: the resource is mapped, and the call writes an address and a size.
        let start =
            unsafe { entered!(self, make, cuGraphicsResourceGetMappedPointer_v2(&mut bytes, registration.raw as _)) }?;
        ensure!(bytes >= buffer.offset + buffer.bytes, ObjectChanged, "CUDA maps only {bytes} bytes of {object}");
        Ok(Handle { kind: Kind::Buffer, raw: start + buffer.offset as u64 })
    }

    fn check_mapped(&self, memory: Handle, shape: &Shape) -> Result<()> {
        let Shape::Image(desc) = shape else { return Ok(()) };
        self.context.enter().and_then(|_entered| self.context.check_levels(memory, desc))
    }

    fn can_import(&self) -> Result<Uuid> {
        self.context.driver().cuImportExternalSemaphore.ok_or_else(|| missing("cuImportExternalSemaphore"))?;
        self.shares.clone().map(|()| self.gpu.uuid)
    }

    fn import_memory(&self, memory: Exported, shape: &Shape) -> Result<[Handle; 2]> {
        let _entered = self.context.enter()?;
        let import = self.context.import_memory(memory)?;
        let opened = self.context.open_imported(import, shape).inspect_err(|_| _ = self.destroy(import))?;
        Ok([opened, import])
    }

    fn takes_timelines(&self) -> bool {
        true
    }

    fn import_semaphore(&self, fd: Fd, timeline: bool) -> Result<Handle> {
        self.context.enter().and_then(|_entered| self.context.import_semaphore(fd, timeline))
    }

    fn signal(&self, semaphore: Handle, value: u64, queue: Queue) -> Result<()> {
        // SAFETY: the structure is plain data, and each list has one entry.
        unsafe {
            let mut parameters: CUDA_EXTERNAL_SEMAPHORE_SIGNAL_PARAMS = zeroed();
            parameters.params.fence.value = value;
            entered!(self, call, cuSignalExternalSemaphoresAsync(&(semaphore.raw as _), &parameters, 1, stream(queue)))
        }
    }

    fn wait_semaphore(&self, semaphore: Handle, value: u64, queue: Queue) -> Result<()> {
        // SAFETY: the structure is plain data, each list has one entry, and the signal has been submitted.
        unsafe {
            let mut parameters: CUDA_EXTERNAL_SEMAPHORE_WAIT_PARAMS = zeroed();
            parameters.params.fence.value = value;
            entered!(self, call, cuWaitExternalSemaphoresAsync(&(semaphore.raw as _), &parameters, 1, stream(queue)))
        }
    }
}

impl Drop for CudaBackend {
    fn drop(&mut self) {
        report(
            "unloading the copy kernels",
            self.context.enter_to_free().and_then(|_entered| self.kernels.unload(&self.context)),
        );
    }
}
