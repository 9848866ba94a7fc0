//! What a device must supply to reach memory that something else allocated.

use std::ffi::c_void;
use std::fmt;
use std::os::fd::BorrowedFd;
use std::ptr::NonNull;

use super::{Handle, Queue};
use crate::types::error::{Error, Result, error};
use crate::types::shape::ImageDesc;

/// How GL, or a device, reaches an imported frame.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Way {
    /// In place, through an EGLImage.
    EglImage,
    /// In place, through `clImportMemoryARM`.
    ArmImport,
    /// In place, through `cl_khr_external_memory_dma_buf`.
    ExternalMemory,
    /// In place, at the host's address: `cuMemHostRegister`, `CL_MEM_USE_HOST_PTR`, or the CPU itself.
    HostPointer,
    /// The device copies each frame out of its EGLImages, without the host.
    EglImageCopy,
    /// GL copies each frame out of the pages themselves, with `GL_AMD_pinned_memory`.
    PinnedUpload,
    /// The host copies each frame. For GL, that is an upload.
    Copy,
}

impl Way {
    /// Whether that side works on the source's own memory.
    pub fn is_zero_copy(self) -> bool {
        matches!(self, Self::EglImage | Self::ArmImport | Self::ExternalMemory | Self::HostPointer)
    }
}

impl fmt::Display for Way {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::EglImage => "an EGLImage",
            Self::ArmImport => "clImportMemoryARM",
            Self::ExternalMemory => "external memory",
            Self::HostPointer => "the host's pointer",
            Self::EglImageCopy => "a copy from an EGLImage",
            Self::PinnedUpload => "an upload from pinned memory",
            Self::Copy => "a copy through the host",
        })
    }
}

/// Where one plane of a frame lies, in bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Plane {
    /// From the start of its memory to its first row.
    pub offset: usize,
    /// From the start of one row to the start of the next.
    pub pitch: usize,
}

impl Plane {
    /// A plane that starts at `offset`, with rows `pitch` apart.
    pub const fn new(offset: usize, pitch: usize) -> Self {
        Self { offset, pitch }
    }
}

/// Linear memory, as a driver is told about it.
#[derive(Clone, Copy)]
#[cfg_attr(not(feature = "opencl"), allow(dead_code))]
pub(crate) enum Foreign<'a> {
    /// The process's ordinary pages.
    Pages(NonNull<u8>),
    /// The CPU's mapping of a dma-buf or a hardware buffer, which no driver may pin.
    Mapping(NonNull<u8>),
    /// With its whole size.
    DmaBuf(BorrowedFd<'a>, usize),
    HardwareBuffer(NonNull<c_void>),
}

/// The defaults are for a device that knows nothing of EGL.
pub(crate) trait Importer {
    /// The ways worth trying, best first, but for `Way::Copy`, which every device has.
    fn ways(&self) -> &'static [Way];

    /// Whether its views are Rust references, under which nothing else may write.
    fn lends_slices(&self) -> bool {
        false
    }

    /// A buffer that is the first `bytes` of the memory itself, and what must be destroyed after it. It is never a
    /// hidden copy, and the memory is not written.
    ///
    /// # Safety
    /// The memory must have that many bytes, allow that access, and outlive the result.
    unsafe fn open(
        &self,
        way: Way,
        memory: Foreign<'_>,
        bytes: usize,
        write: bool,
        queue: Queue,
    ) -> Result<[Handle; 2]>;

    /// Precedes the device's every use of a buffer or image that was opened in that way.
    fn acquire(&self, _way: Way, _opened: Handle, _queue: Queue) -> Result<()> {
        Ok(())
    }

    /// Follows it. What was written is in the memory once the queue has passed this.
    fn release(&self, _way: Way, _opened: Handle, _written: bool, _queue: Queue) -> Result<()> {
        Ok(())
    }

    /// Opens an EGLImage, given after its display.
    ///
    /// # Safety
    /// The image must outlive the result.
    unsafe fn open_image(&self, _image: [usize; 2], _write: bool) -> Result<Handle> {
        Err(no_images())
    }

    /// An open image as a texture's memory, if the device sees it as `desc`. The result owns nothing.
    fn image_as_texture(&self, _image: Handle, _desc: &ImageDesc) -> Result<Handle> {
        Err(no_images())
    }

    /// An open image as a buffer that is laid out as `planes`. The result owns nothing.
    fn image_as_buffer(&self, _image: Handle, _planes: &[Plane]) -> Result<Handle> {
        Err(no_images())
    }

    /// Checks that an open image has the size and the bytes in a texel of `desc`, and readies it for `copy_plane`.
    fn prepare_copies(&self, _image: Handle, _desc: &ImageDesc) -> Result<()> {
        Err(no_images())
    }

    /// Queues a copy of an acquired image into a plane of a buffer, or `back`.
    ///
    /// # Safety
    /// `prepare_copies` must have passed with this `desc`, and the plane must lie within the buffer.
    unsafe fn copy_plane(&self, _copy: &PlaneCopy, _back: bool, _queue: Queue) -> Result<()> {
        Err(no_images())
    }
}

/// An open image, and its place in a buffer.
#[cfg_attr(not(any(feature = "cuda", feature = "opencl")), allow(dead_code))]
pub(crate) struct PlaneCopy {
    pub(crate) image: Handle,
    pub(crate) desc: ImageDesc,
    pub(crate) buffer: Handle,
    pub(crate) plane: Plane,
}

fn no_images() -> Error {
    error!(Unsupported, "the device cannot use an EGLImage so")
}
