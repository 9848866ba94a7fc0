//! OpenCL reaches an imported frame through Arm's import extension, as an external dma-buf, through EGLImages, or at the
//! host's address.

use std::ffi::c_void;
use std::os::fd::AsRawFd;
use std::ptr::{NonNull, null};
use std::sync::Arc;

use opencl3::error_codes::{CL_INVALID_PROPERTY, CL_INVALID_VALUE};
use opencl3::memory::*;

use super::context::Context;
use super::driver::{Id, NO_EVENT, NO_EVENTS, ask, call, make};
use super::external::MEMORY_DEVICES;
use super::memory::{ORIGIN, Objects};
use crate::hal::{
    DeviceMemory, Direction, ExternalSharing, ForeignMemory, Importer, Memory, Plane, PlaneImage, Queue, Registration,
    Way,
};
use crate::sys::os::{Fd, Pages, failed, page_size};
use crate::types::{Error, ErrorKind, ImageDesc, Result, Shape, ensure, error};

const IMPORT_TYPE: isize = 0x40B2;
const IMPORT_HOST: isize = 0x40B3;
const IMPORT_DMA_BUF: isize = 0x40B4;
const IMPORT_HARDWARE_BUFFER: isize = 0x41E2;
const CONSISTENCY_WITH_HOST: isize = 0x41E3;
const WHOLE_ALLOCATION: usize = usize::MAX;
/// The size of a cache line on Mali GPUs. Without coherent caches, host memory must start at the start of one.
const CACHE_LINE: usize = 64;
const MEMORY_DMA_BUF: u64 = 0x2067;
const HOST_UNIFIED_MEMORY: u32 = 0x1035;

fn access(write: bool) -> u64 {
    if write { CL_MEM_READ_WRITE } else { CL_MEM_READ_ONLY }
}

/// Arm's extension names no error for pages that cannot be mapped, and an import allocates none, so "out of memory" is
/// taken as a refusal of this memory.
fn as_refusal(error: Error) -> Error {
    match error.driver_code() {
        Some(code) if error.kind() == ErrorKind::OutOfMemory => error!(Unsupported, "{error}").with_code(code),
        _ => error,
    }
}

impl Context {
    fn size_of(&self, buffer: Id) -> Result<usize> {
        // SAFETY: callers hold the buffer.
        unsafe { ask(self.driver.clGetMemObjectInfo, buffer, CL_MEM_SIZE) }
    }

    /// # Safety
    /// As for `Importer::open_memory`, here and in the next two.
    unsafe fn arm_import(&self, memory: ForeignMemory<'_>, bytes: usize, flags: u64) -> Result<Id> {
        // SAFETY: the caller's contract, and each list below ends in 0.
        let import = |properties: &[isize], memory: *mut c_void, size| unsafe {
            make!(self.gpu.functions, clImportMemoryARM(self.id(), flags, properties.as_ptr(), memory, size))
        };
        match memory {
            ForeignMemory::Pages(start) => {
                self.require("cl_arm_import_memory_host")?;
                let aligned = start.addr().get().is_multiple_of(CACHE_LINE);
                ensure!(aligned, Unsupported, "the memory is not aligned to {CACHE_LINE} bytes");
                import(&[IMPORT_TYPE, IMPORT_HOST, 0], start.as_ptr().cast(), bytes)
            }
            ForeignMemory::DmaBuf(fd, size) => {
                self.require("cl_arm_import_memory_dma_buf")?;
                // The driver does not take the descriptor. One that is too old to know the second property always keeps
                // the host consistent, so the import is tried again without it.
                let mut fd = fd.as_raw_fd();
                let fd = (&raw mut fd).cast();
                import(&[IMPORT_TYPE, IMPORT_DMA_BUF, CONSISTENCY_WITH_HOST, 1, 0], fd, size).or_else(|error| {
                    let unknown = matches!(error.driver_code(), Some(CL_INVALID_PROPERTY | CL_INVALID_VALUE));
                    if unknown { import(&[IMPORT_TYPE, IMPORT_DMA_BUF, 0], fd, size) } else { Err(error) }
                })
            }
            ForeignMemory::HardwareBuffer(buffer) => {
                self.require("cl_arm_import_memory_android_hardware_buffer")?;
                import(&[IMPORT_TYPE, IMPORT_HARDWARE_BUFFER, 0], buffer.as_ptr(), WHOLE_ALLOCATION)
            }
            ForeignMemory::Mapping(_) => {
                Err(error!(Unsupported, "importing the mapping of a device's buffer is undefined"))
            }
        }
    }

    unsafe fn external(&self, memory: ForeignMemory<'_>, flags: u64) -> Result<Id> {
        let ForeignMemory::DmaBuf(fd, size) = memory else { return Err(error!(Unsupported, "it is not a dma-buf")) };
        if !self.gpu.imports(MEMORY_DMA_BUF) {
            self.require("cl_khr_external_memory_dma_buf")?;
        }
        let fd = rustix::io::fcntl_dupfd_cloexec(fd, 0).map_err(failed("duplicating a dma-buf"))?;
        Fd::from(fd).hand_over(|fd| {
            let properties = [MEMORY_DMA_BUF, fd as u64, MEMORY_DEVICES, self.gpu.id() as u64, 0, 0];
            let (properties, no_host) = (properties.as_ptr(), std::ptr::null_mut());
            // SAFETY: the list ends in 0, and the dma-buf has that size.
            unsafe { make!(self.driver, clCreateBufferWithProperties(self.id(), properties, flags, size, no_host)) }
        })
    }

    unsafe fn over(&self, start: NonNull<u8>, bytes: usize, flags: u64) -> Result<Id> {
        let flags = flags | CL_MEM_USE_HOST_PTR;
        // SAFETY: the caller's contract.
        unsafe { make!(self.driver, clCreateBuffer(self.id(), flags, bytes, start.as_ptr().cast())) }
    }

    /// Drivers may answer `CL_MEM_USE_HOST_PTR` with a copy, often by the alignment of the address and the size. This
    /// tries pages of our own that are aligned alike.
    fn check_uses_host_pointers(&self, start: NonNull<u8>, bytes: usize, queue: Queue) -> Result<()> {
        // SAFETY: the device is alive.
        let unified = unsafe { ask::<u32>(self.driver.clGetDeviceInfo, self.gpu.id(), HOST_UNIFIED_MEMORY) };
        let in_place = (self.gpu.is_cpu || unified.is_ok_and(|unified| unified != 0)) && {
            let (page, shape) = (page_size(), Shape::Buffer(page_size() + bytes % page_size()));
            let (_, pages) = Pages::create(3 * page)?;
            // SAFETY: less than three pages are used, they outlive the buffer, and the queue is idle when the host looks.
            unsafe { self.work_in(pages.bytes().cast::<u8>().add(start.addr().get() % page), &shape, queue) }?.is_some()
        };
        ensure!(in_place, Unsupported, "OpenCL on \"{}\" would keep a copy of that memory", self.gpu.name);
        Ok(())
    }

    /// Maps and unmaps a buffer, which is the only way to have a driver bring its caches into line with the host's.
    fn sync_caches(&self, buffer: Id, flags: u64, queue: Id) -> Result<()> {
        let bytes = self.size_of(buffer)?;
        // SAFETY: the range is the whole buffer, and its address is only handed back.
        unsafe {
            let at = make!(self.driver, clEnqueueMapBuffer(queue, buffer, 0, flags, 0, bytes, 0, NO_EVENTS, NO_EVENT))?;
            call!(self.driver, clEnqueueUnmapMemObject(queue, buffer, at, 0, NO_EVENTS, NO_EVENT))
        }
    }
}

/// A buffer or an image that was opened in one of the ways, each of which brackets the device's use differently.
struct Opened {
    objects: Objects,
    way: Way,
    context: Arc<Context>,
}

impl Memory for Opened {
    fn level(&self, level: u32) -> Result<u64> {
        self.objects.level(level)
    }

    fn begin_use(&self, queue: Queue) -> Result<()> {
        let (id, functions) = (self.objects.first(), &self.context.gpu.functions);
        // SAFETY: each list holds one live object, which was opened in that way.
        unsafe {
            match self.way {
                Way::ExternalMemory => self.context.begin_use(&[id], queue),
                // Any other kind of map could write the device's old copy of the frame over the host's new one.
                Way::HostPointer => self.context.sync_caches(id, CL_MAP_WRITE_INVALIDATE_REGION, queue.handle),
                Way::EglImage => {
                    call!(functions, clEnqueueAcquireEGLObjectsKHR(queue.handle, 1, &id, 0, NO_EVENTS, NO_EVENT))
                }
                _ => Ok(()),
            }
        }
    }

    fn end_use(&self, written: bool, queue: Queue) -> Result<()> {
        let (id, functions) = (self.objects.first(), &self.context.gpu.functions);
        // SAFETY: each list holds one object, whose use has begun.
        unsafe {
            match self.way {
                Way::ExternalMemory => self.context.end_use(&[id], queue),
                Way::HostPointer if written => self.context.sync_caches(id, CL_MAP_READ, queue.handle),
                Way::EglImage => {
                    call!(functions, clEnqueueReleaseEGLObjectsKHR(queue.handle, 1, &id, 0, NO_EVENTS, NO_EVENT))
                }
                _ => Ok(()),
            }
        }
    }
}

/// # Safety
/// The image must outlive the result.
unsafe fn open_image(context: &Arc<Context>, [display, image]: [usize; 2], write: bool) -> Result<Opened> {
    context.require("cl_khr_egl_image")?;
    // SAFETY: the image is alive, and the list of properties may be null.
    let objects = Objects::from_fn(context.driver, 1, |_| unsafe {
        make!(context.gpu.functions, clCreateFromEGLImageKHR(context.id(), display, image, access(write), null()))
    })?;
    Ok(Opened { objects, way: Way::EglImage, context: context.clone() })
}

impl Importer for Arc<Context> {
    fn ways(&self) -> &'static [Way] {
        &[Way::ArmImport, Way::ExternalMemory, Way::EglImageCopy, Way::HostPointer]
    }

    unsafe fn open_memory(
        &self,
        way: Way,
        memory: ForeignMemory<'_>,
        bytes: usize,
        write: bool,
        queue: Queue,
    ) -> Result<Arc<dyn Memory>> {
        // SAFETY: the caller's contract.
        let objects = Objects::from_fn(self.driver, 1, |_| unsafe {
            match (way, memory) {
                (Way::HostPointer, ForeignMemory::Pages(start) | ForeignMemory::Mapping(start)) => {
                    self.check_uses_host_pointers(start, bytes, queue)?;
                    self.over(start, bytes, access(write))
                }
                (Way::ArmImport, _) => self.arm_import(memory, bytes, access(write)).map_err(as_refusal),
                _ => self.external(memory, access(write)),
            }
        })?;
        let found = self.size_of(objects.first())?;
        ensure!(found >= bytes, Unsupported, "OpenCL imports only {found} of the frame's {bytes} bytes");
        Ok(Arc::new(Opened { objects, way, context: self.clone() }))
    }

    unsafe fn open_as_texture(&self, image: [usize; 2], desc: &ImageDesc) -> Result<Arc<dyn Memory>> {
        // SAFETY: the caller keeps the image alive.
        let image = unsafe { open_image(self, image, true) }?;
        self.gpu.check_holds(&Shape::Image(*desc))?;
        image.objects.check_levels(desc)?;
        Ok(Arc::new(image))
    }

    unsafe fn open_plane(&self, image: [usize; 2], desc: &ImageDesc, write: bool) -> Result<Box<dyn PlaneImage>> {
        // SAFETY: the caller keeps the image alive.
        let image = unsafe { open_image(self, image, write) }?;
        // SAFETY: the image has just been opened.
        let ask = |name| unsafe { ask::<usize>(self.driver.clGetImageInfo, image.objects.first(), name) };
        let found = [ask(CL_IMAGE_WIDTH)?, ask(CL_IMAGE_HEIGHT)?, ask(CL_IMAGE_ELEMENT_SIZE)?];
        ensure!(
            found == [desc.width as usize, desc.height as usize, desc.format.texel_size()],
            Unsupported,
            "OpenCL sees the EGLImage of a {desc} with width, height and texel size {found:?}"
        );
        // SAFETY: the context is alive, and no host memory is passed.
        let tight = unsafe { Objects::new(self.driver, self.id(), &Shape::Buffer(desc.level_bytes(0)), None) }?;
        Ok(Box::new(EglPlane { image, tight, desc: *desc }))
    }
}

struct EglPlane {
    image: Opened,
    /// Copies between images and buffers take no pitch, so padded rows pass through this tightly packed buffer.
    tight: Objects,
    desc: ImageDesc,
}

impl PlaneImage for EglPlane {
    unsafe fn copy(&self, buffer: &DeviceMemory, plane: Plane, direction: Direction, queue: Queue) -> Result<()> {
        let (driver, desc, image, buffer) =
            (self.image.context.driver, &self.desc, self.image.objects.first(), buffer.address as Id);
        let (row, height, on) = (desc.width as usize * desc.format.texel_size(), desc.height as usize, queue.handle);
        let (texels, bytes) = (&[desc.width as usize, height, 1], &[row, height, 1]);
        let (through, at) = if plane.pitch == row { (buffer, plane.offset) } else { (self.tight.first(), 0) };
        let (tight, padded) = ((self.tight.first(), [0; 3], row), (buffer, [plane.offset, 0, 0], plane.pitch));
        let repack = |(from, from_origin, from_pitch), (to, to_origin, to_pitch)| {
            if through == buffer {
                return Ok(());
            }
            // SAFETY: the tight buffer was made for this plane, and the caller vouches for the padded one.
            unsafe {
                call!(
                    driver,
                    clEnqueueCopyBufferRect(
                        on,
                        from,
                        to,
                        &from_origin,
                        &to_origin,
                        bytes,
                        from_pitch,
                        0,
                        to_pitch,
                        0,
                        0,
                        NO_EVENTS,
                        NO_EVENT
                    )
                )
            }
        };
        self.image.begin_use(queue)?;
        // SAFETY: the image was checked against `desc` when it was opened, and `through` holds that many bytes at `at`.
        let copied = unsafe {
            match direction {
                Direction::ToSource => repack(padded, tight).and_then(|()| {
                    call!(
                        driver,
                        clEnqueueCopyBufferToImage(on, through, image, at, ORIGIN, texels, 0, NO_EVENTS, NO_EVENT)
                    )
                }),
                Direction::FromSource => call!(
                    driver,
                    clEnqueueCopyImageToBuffer(on, image, through, ORIGIN, texels, at, 0, NO_EVENTS, NO_EVENT)
                )
                .and_then(|()| repack(tight, padded)),
            }
        };
        copied.and(self.image.end_use(direction == Direction::ToSource, queue))
    }
}
