//! The capability to reach a frame that something else allocated, such as a camera or a decoder.

use std::ffi::c_void;
use std::fmt;
use std::os::fd::BorrowedFd;
use std::ptr::NonNull;
use std::sync::Arc;

use super::{DeviceMemory, Memory, Queue};
use crate::types::{Error, ImageDesc, Result, Route, error};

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

    /// The route that this way counts as.
    pub(crate) fn route(self) -> Route {
        if self == Self::Copy { Route::Staged } else { Route::Registered }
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

/// A frame's bytes, in the form in which a driver is told about them.
#[derive(Clone, Copy)]
#[cfg_attr(not(feature = "opencl"), allow(dead_code))]
pub(crate) enum ForeignMemory<'a> {
    /// The process's ordinary pages.
    Pages(NonNull<u8>),
    /// The CPU's mapping of a dma-buf or a hardware buffer, which no driver may pin.
    Mapping(NonNull<u8>),
    /// A dma-buf, and its whole size.
    DmaBuf(BorrowedFd<'a>, usize),
    /// An `AHardwareBuffer`.
    HardwareBuffer(NonNull<c_void>),
}

/// Which way a copy between a frame's source and a copy of that frame goes.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Direction {
    FromSource,
    ToSource,
}

/// Opens imported frames. The defaults are for a device that knows nothing of EGL.
///
/// An `image` argument is the EGL display, then the EGLImage.
pub(crate) trait Importer {
    /// The ways worth trying, best first. `Way::Copy` is not listed, because every device has it.
    fn ways(&self) -> &'static [Way];

    /// Opens the first `bytes` of the memory as a buffer. The result is never a hidden copy, and opening writes nothing.
    ///
    /// # Safety
    /// The memory must have that many bytes, allow that access, and outlive the result.
    unsafe fn open_memory(
        &self,
        way: Way,
        memory: ForeignMemory<'_>,
        bytes: usize,
        write: bool,
        queue: Queue,
    ) -> Result<Arc<dyn Memory>>;

    /// Opens an EGLImage as a texture's memory, if the device sees it as `desc`.
    ///
    /// # Safety
    /// The image must outlive the result.
    unsafe fn open_as_texture(&self, _image: [usize; 2], _desc: &ImageDesc) -> Result<Arc<dyn Memory>> {
        Err(cannot_open("a texture"))
    }

    /// Opens an EGLImage as a buffer, if the device sees it laid out as `planes`.
    ///
    /// # Safety
    /// The image must outlive the result.
    unsafe fn open_as_buffer(&self, _image: [usize; 2], _planes: &[Plane]) -> Result<Arc<dyn Memory>> {
        Err(cannot_open("a buffer"))
    }

    /// Opens an EGLImage of one plane for copies, if it has the size and the texel size of `desc`.
    ///
    /// # Safety
    /// The image must outlive the result.
    unsafe fn open_plane(&self, _image: [usize; 2], _desc: &ImageDesc, _write: bool) -> Result<Box<dyn PlaneImage>> {
        Err(cannot_open("a plane to copy"))
    }
}

fn cannot_open(as_what: &str) -> Error {
    error!(Unsupported, "this device cannot open an EGLImage as {as_what}")
}

/// One plane of a frame, as an EGLImage that the device can copy from and to.
pub(crate) trait PlaneImage: Send + Sync {
    /// Queues a copy between the image, which is the source, and a plane of a buffer.
    ///
    /// # Safety
    /// The plane must lie within the buffer.
    unsafe fn copy(&self, buffer: &DeviceMemory, plane: Plane, direction: Direction, queue: Queue) -> Result<()>;
}
