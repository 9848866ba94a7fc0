//! A frame's memory as the app hands it over, before it has been checked.

use std::ffi::c_void;
use std::fmt;
use std::os::fd::OwnedFd;
use std::ptr::NonNull;

use super::android::{self, HardwareBuffer};
use super::desc::FrameDesc;
use crate::types::Result;

pub(super) enum Origin {
    Host(NonNull<[u8]>),
    Memfd(OwnedFd),
    DmaBuf(Vec<OwnedFd>),
    Hardware(HardwareBuffer),
}

/// A frame's memory and its description, for [`Device::import`](crate::Device::import), which checks one against the
/// other.
#[must_use = "pass it to `Device::import`"]
pub struct Source {
    pub(super) origin: Origin,
    pub(super) desc: FrameDesc,
    pub(super) writable: bool,
    /// Nothing else uses the memory while the frame is mapped.
    pub(super) synchronised: bool,
}

impl Source {
    /// A dma-buf, with one descriptor for each plane or one for all. It can be read as bytes only if its modifier is
    /// [`FrameDesc::LINEAR`].
    pub fn dma_buf(desc: FrameDesc, fds: impl IntoIterator<Item = OwnedFd>) -> Self {
        Self { origin: Origin::DmaBuf(fds.into_iter().collect()), desc, writable: true, synchronised: false }
    }

    /// A memfd or another regular file. It is used in place only if it has the seal `F_SEAL_SHRINK`.
    pub fn memfd(desc: FrameDesc, fd: OwnedFd) -> Self {
        Self { origin: Origin::Memfd(fd), desc, writable: true, synchronised: false }
    }

    /// The host's own memory, with any alignment.
    ///
    /// # Safety
    /// It must be initialised, be writable unless the source is made [`read_only`](Self::read_only), and stay allocated
    /// until the imported frame is dropped. Nothing else may write it during the import, a refresh or a mapping, or
    /// until [`Imported::finish`](crate::import::Imported::finish) after one; nor read it while it is mapped for writing.
    pub unsafe fn host(desc: FrameDesc, memory: NonNull<[u8]>) -> Self {
        Self { origin: Origin::Host(memory), desc, writable: true, synchronised: true }
    }

    /// An `AHardwareBuffer*`, which describes itself. This takes a reference of its own.
    ///
    /// # Safety
    /// `buffer` must be null, which is an error, or alive. It must not be locked or written by anything else at the
    /// times that [`host`](Self::host) names.
    pub unsafe fn hardware_buffer(buffer: *mut c_void) -> Result<Self> {
        // SAFETY: the caller's contract.
        let (buffer, desc) = unsafe { HardwareBuffer::acquire(buffer) }?;
        Ok(Self { origin: Origin::Hardware(buffer), desc, writable: true, synchronised: true })
    }

    /// The `ANativeWindow_Buffer` that `ANativeWindow_lock` filled in. Drop the imported frame before posting.
    ///
    /// # Safety
    /// `buffer` must be null, which is an error, or point to that structure. Its bits are as for [`host`](Self::host).
    pub unsafe fn window_buffer(buffer: *const c_void) -> Result<Self> {
        // SAFETY: the caller's contract.
        unsafe { android::window_buffer(buffer).map(|(desc, memory)| Self::host(desc, memory)) }
    }

    /// The frame is never written, and mapping it for writing is an error. A descriptor that cannot be written through
    /// is read-only without this.
    pub fn read_only(self) -> Self {
        Self { writable: false, ..self }
    }

    /// Lets [`Host`](crate::Host) lend a descriptor's own memory. Otherwise its slices are of a copy, since another
    /// process could change the bytes under them.
    ///
    /// # Safety
    /// While the frame is mapped, nothing else may write the memory; nor read it, if it is mapped for writing.
    pub unsafe fn assume_synchronized(self) -> Self {
        Self { synchronised: true, ..self }
    }

    /// The description that was given, or that the buffer gave.
    pub fn desc(&self) -> &FrameDesc {
        &self.desc
    }
}

impl fmt::Debug for Source {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Source").field("desc", &self.desc).finish_non_exhaustive()
    }
}
