//! OpenCL's ways into foreign memory: Arm's imports, external dma-bufs, EGLImages and host pointers.

use std::ffi::c_void;
use std::os::fd::AsRawFd;
use std::ptr::{NonNull, null};

use opencl3::error_codes::{CL_INVALID_PROPERTY, CL_INVALID_VALUE};
use opencl3::memory::*;

use super::backend::{MEMORY_DEVICES, OpenClBackend};
use super::driver::{Id, NO_EVENT, NO_EVENTS, ask, call, make};
use super::memory::{Memory, ORIGIN};
use crate::backend::{Backend, Foreign, Handle, Importer, Kind, PlaneCopy, Queue, Way};
use crate::sys::os::{Fd, Pages, failed, page_size};
use crate::types::error::{Error, ErrorKind, Result, ensure, error};
use crate::types::shape::{ImageDesc, Shape};

const IMPORT_TYPE: isize = 0x40B2;
const IMPORT_HOST: isize = 0x40B3;
const IMPORT_DMA_BUF: isize = 0x40B4;
const IMPORT_HARDWARE_BUFFER: isize = 0x41E2;
const CONSISTENCY_WITH_HOST: isize = 0x41E3;
const WHOLE_ALLOCATION: usize = usize::MAX;
/// Mali's. Without coherent caches, host memory must start on one.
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

/// The OpenCL object behind one of our handles.
fn object(opened: Handle) -> Id {
    // SAFETY: the core passes only memories that it owns.
    unsafe { Memory::of(opened.raw) }.parts[0]
}

impl OpenClBackend {
    fn require(&self, extension: &str) -> Result<()> {
        ensure!(self.gpu.has(extension), Unsupported, "OpenCL on \"{}\" lacks {extension}", self.gpu.name);
        Ok(())
    }

    fn size_of(&self, buffer: Id) -> Result<usize> {
        // SAFETY: callers hold the buffer.
        unsafe { ask(self.driver.clGetMemObjectInfo, buffer, CL_MEM_SIZE) }
    }

    /// # Safety
    /// As for `Importer::open`, here and in the next two.
    unsafe fn arm_import(&self, memory: Foreign<'_>, bytes: usize, flags: u64) -> Result<Id> {
        // SAFETY: the caller's contract, and each list below ends in 0.
        let import = |properties: &[isize], memory: *mut c_void, size| unsafe {
            make!(self.gpu.functions, clImportMemoryARM(self.context(), flags, properties.as_ptr(), memory, size))
        };
        match memory {
            Foreign::Pages(start) => {
                self.require("cl_arm_import_memory_host")?;
                let aligned = start.addr().get().is_multiple_of(CACHE_LINE);
                ensure!(aligned, Unsupported, "the memory is not aligned to {CACHE_LINE} bytes");
                import(&[IMPORT_TYPE, IMPORT_HOST, 0], start.as_ptr().cast(), bytes)
            }
            Foreign::DmaBuf(fd, size) => {
                self.require("cl_arm_import_memory_dma_buf")?;
                // The descriptor stays ours. A driver from before the second property always keeps the host consistent.
                let mut fd = fd.as_raw_fd();
                let fd = (&raw mut fd).cast();
                import(&[IMPORT_TYPE, IMPORT_DMA_BUF, CONSISTENCY_WITH_HOST, 1, 0], fd, size).or_else(|error| {
                    let unknown = matches!(error.driver_code(), Some(CL_INVALID_PROPERTY | CL_INVALID_VALUE));
                    if unknown { import(&[IMPORT_TYPE, IMPORT_DMA_BUF, 0], fd, size) } else { Err(error) }
                })
            }
            Foreign::HardwareBuffer(buffer) => {
                self.require("cl_arm_import_memory_android_hardware_buffer")?;
                import(&[IMPORT_TYPE, IMPORT_HARDWARE_BUFFER, 0], buffer.as_ptr(), WHOLE_ALLOCATION)
            }
            Foreign::Mapping(_) => Err(error!(Unsupported, "importing the mapping of a device's buffer is undefined")),
        }
    }

    unsafe fn external(&self, memory: Foreign<'_>, flags: u64) -> Result<Id> {
        let Foreign::DmaBuf(fd, size) = memory else { return Err(error!(Unsupported, "it is not a dma-buf")) };
        self.require("cl_khr_external_memory_dma_buf")?;
        let fd = rustix::io::fcntl_dupfd_cloexec(fd, 0).map_err(failed("duplicating a dma-buf"))?;
        Fd::from(fd).hand_over(|fd| {
            let properties = [MEMORY_DMA_BUF, fd as u64, MEMORY_DEVICES, self.gpu.id() as u64, 0, 0];
            let (properties, no_host) = (properties.as_ptr(), std::ptr::null_mut());
            // SAFETY: the list ends in 0, and the dma-buf has that size.
            unsafe {
                make!(self.driver, clCreateBufferWithProperties(self.context(), properties, flags, size, no_host))
            }
        })
    }

    unsafe fn over(&self, start: NonNull<u8>, bytes: usize, flags: u64) -> Result<Id> {
        let flags = flags | CL_MEM_USE_HOST_PTR;
        // SAFETY: the caller's contract.
        unsafe { make!(self.driver, clCreateBuffer(self.context(), flags, bytes, start.as_ptr().cast())) }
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
            unsafe {
                let trial = pages.bytes().cast::<u8>().add(start.addr().get() % page);
                let memory = Memory::new(self.driver, self.context(), &shape, Some(trial))?;
                self.works_in_place(&memory, trial, &shape, queue)?
            }
        };
        ensure!(in_place, Unsupported, "OpenCL on \"{}\" would keep a copy of that memory", self.gpu.name);
        Ok(())
    }

    /// A map and an unmap are how a driver learns to bring its caches into line with the host's.
    fn touch(&self, buffer: Id, flags: u64, queue: Id) -> Result<()> {
        let bytes = self.size_of(buffer)?;
        // SAFETY: the range is the whole buffer, and its address is only handed back.
        unsafe {
            let at = make!(self.driver, clEnqueueMapBuffer(queue, buffer, 0, flags, 0, bytes, 0, NO_EVENTS, NO_EVENT))?;
            call!(self.driver, clEnqueueUnmapMemObject(queue, buffer, at, 0, NO_EVENTS, NO_EVENT))
        }
    }
}

impl Importer for OpenClBackend {
    fn ways(&self) -> &'static [Way] {
        &[Way::ArmImport, Way::ExternalMemory, Way::EglImageCopy, Way::HostPointer]
    }

    unsafe fn open(
        &self,
        way: Way,
        memory: Foreign<'_>,
        bytes: usize,
        write: bool,
        queue: Queue,
    ) -> Result<[Handle; 2]> {
        // SAFETY: the caller's contract.
        let opened = Memory::of_parts(self.driver, 1, |_| unsafe {
            match (way, memory) {
                (Way::HostPointer, Foreign::Pages(start) | Foreign::Mapping(start)) => {
                    self.check_uses_host_pointers(start, bytes, queue)?;
                    self.over(start, bytes, access(write))
                }
                (Way::ArmImport, _) => self.arm_import(memory, bytes, access(write)).map_err(as_refusal),
                _ => self.external(memory, access(write)),
            }
        })?;
        let found = self.size_of(opened.parts[0])?;
        ensure!(found >= bytes, Unsupported, "OpenCL imports only {found} of the frame's {bytes} bytes");
        Ok([opened.into_handle(Kind::Buffer), Handle::NOTHING])
    }

    fn acquire(&self, way: Way, opened: Handle, queue: Queue) -> Result<()> {
        match way {
            Way::ExternalMemory => self.own_imported(&[opened], true, queue),
            // Any other kind of map could write the device's idea of the frame over the host's.
            Way::HostPointer => self.touch(object(opened), CL_MAP_WRITE_INVALIDATE_REGION, queue.handle),
            // SAFETY: the list holds one image of EGL's.
            Way::EglImage | Way::EglImageCopy => unsafe {
                let (functions, list) = (&self.gpu.functions, &object(opened));
                call!(functions, clEnqueueAcquireEGLObjectsKHR(queue.handle, 1, list, 0, NO_EVENTS, NO_EVENT))
            },
            _ => Ok(()),
        }
    }

    fn release(&self, way: Way, opened: Handle, written: bool, queue: Queue) -> Result<()> {
        match way {
            Way::ExternalMemory => self.own_imported(&[opened], false, queue),
            Way::HostPointer if written => self.touch(object(opened), CL_MAP_READ, queue.handle),
            // SAFETY: the list holds one acquired image.
            Way::EglImage | Way::EglImageCopy => unsafe {
                let (functions, list) = (&self.gpu.functions, &object(opened));
                call!(functions, clEnqueueReleaseEGLObjectsKHR(queue.handle, 1, list, 0, NO_EVENTS, NO_EVENT))
            },
            _ => Ok(()),
        }
    }

    unsafe fn open_image(&self, [display, image]: [usize; 2], write: bool) -> Result<Handle> {
        self.require("cl_khr_egl_image")?;
        // SAFETY: the caller's contract.
        let opened = Memory::of_parts(self.driver, 1, |_| unsafe {
            make!(self.gpu.functions, clCreateFromEGLImageKHR(self.context(), display, image, access(write), null()))
        });
        Ok(opened?.into_handle(Kind::Registration))
    }

    fn image_as_texture(&self, image: Handle, desc: &ImageDesc) -> Result<Handle> {
        self.gpu.check_holds(&Shape::Image(*desc))?;
        self.check_mapped(image, &Shape::Image(*desc)).map(|()| image)
    }

    fn prepare_copies(&self, image: Handle, desc: &ImageDesc) -> Result<()> {
        // SAFETY: the image is alive.
        let ask = |name| unsafe { ask::<usize>(self.driver.clGetImageInfo, object(image), name) };
        let found = [ask(CL_IMAGE_WIDTH)?, ask(CL_IMAGE_HEIGHT)?, ask(CL_IMAGE_ELEMENT_SIZE)?];
        ensure!(
            found == [desc.width as usize, desc.height as usize, desc.format.texel_size()],
            Unsupported,
            "OpenCL sees the EGLImage of a {desc} with width, height and texel size {found:?}"
        );
        // Copies between images and buffers know no pitch, so padded rows pass through a second part.
        // SAFETY: the context is alive, and nothing else refers to the image's memory just now.
        unsafe {
            let mut tight = Memory::new(self.driver, self.context(), &Shape::Buffer(desc.level_bytes(0)), None)?;
            Memory::extend(image.raw, &mut tight);
        }
        Ok(())
    }

    unsafe fn copy_plane(&self, copy: &PlaneCopy, back: bool, queue: Queue) -> Result<()> {
        let (PlaneCopy { desc, plane, .. }, driver, queue) = (copy, self.driver, queue.handle);
        let (row, height) = (desc.width as usize * desc.format.texel_size(), desc.height as usize);
        let (texels, bytes) = (&[desc.width as usize, height, 1], &[row, height, 1]);
        // SAFETY: the caller's contract; `prepare_copies` has made the second part.
        unsafe {
            let (image, tight, buffer) = (object(copy.image), Memory::of(copy.image.raw).parts[1], object(copy.buffer));
            let (through, at) = if plane.pitch == row { (buffer, plane.offset) } else { (tight, 0) };
            let (tight, padded) = ((tight, [0; 3], row), (buffer, [plane.offset, 0, 0], plane.pitch));
            let repack = |from: (Id, [usize; 3], usize), to: (Id, [usize; 3], usize)| {
                if through == buffer {
                    return Ok(());
                }
                call!(
                    driver,
                    clEnqueueCopyBufferRect(
                        queue, from.0, to.0, &from.1, &to.1, bytes, from.2, 0, to.2, 0, 0, NO_EVENTS, NO_EVENT
                    )
                )
            };
            if back {
                repack(padded, tight)?;
                call!(
                    driver,
                    clEnqueueCopyBufferToImage(queue, through, image, at, ORIGIN, texels, 0, NO_EVENTS, NO_EVENT)
                )
            } else {
                call!(
                    driver,
                    clEnqueueCopyImageToBuffer(queue, image, through, ORIGIN, texels, at, 0, NO_EVENTS, NO_EVENT)
                )?;
                repack(tight, padded)
            }
        }
    }
}
