//! What the library needs from the operating system: file descriptors that pass between drivers, and shared memory.
//! Only Unix has descriptors, so elsewhere an `Fd` cannot exist.

mod exit;
mod limits;
#[cfg(import)]
mod pages;

use crate::types::Result;

pub(crate) use exit::{unless_exiting, watch_for_exit};
pub(crate) use limits::{check_free_descriptors, host_memory};
#[cfg(import)]
pub(crate) use pages::{Pages, failed, page_size};

#[cfg(unix)]
type Descriptor = std::os::fd::OwnedFd;
#[cfg(not(unix))]
type Descriptor = std::convert::Infallible;

/// An opaque descriptor from Vulkan.
pub(crate) struct Fd(Descriptor);

/// An exported dedicated allocation. One importer consumes it.
pub(crate) struct Exported {
    pub(crate) fd: Fd,
    /// The size of the allocation, which may be more than its contents.
    pub(crate) size: u64,
}

#[cfg(unix)]
impl Fd {
    /// # Safety
    /// `fd` must be open, and nothing else may own it.
    pub(crate) unsafe fn own(fd: i32) -> Result<Self> {
        // SAFETY: the caller guarantees that `fd` is open and has no other owner.
        Ok(Self(unsafe { std::os::fd::FromRawFd::from_raw_fd(fd) }))
    }

    /// Moves the descriptor to a number so high that no other is likely ever to get it. See
    /// `OpenClWorkarounds::leaks_reused_descriptor_numbers`.
    #[cfg(feature = "opencl")]
    pub(crate) fn with_high_number(self) -> Self {
        let mut limit = libc::rlimit { rlim_cur: 0, rlim_max: 0 };
        // SAFETY: the first call writes one limit, and the second gives a new descriptor or -1.
        unsafe {
            libc::getrlimit(libc::RLIMIT_NOFILE, &mut limit);
            let least = limit.rlim_cur.min(16_384).saturating_sub(8) as libc::c_int;
            match libc::fcntl(std::os::fd::AsRawFd::as_raw_fd(&self.0), libc::F_DUPFD_CLOEXEC, least) {
                -1 => self,
                moved => Self(std::os::fd::FromRawFd::from_raw_fd(moved)),
            }
        }
    }

    /// Passes the descriptor to an import call, which takes ownership if it succeeds. If it fails, the descriptor is
    /// closed.
    pub(crate) fn hand_over<T>(self, import: impl FnOnce(i32) -> Result<T>) -> Result<T> {
        let imported = import(std::os::fd::AsRawFd::as_raw_fd(&self.0))?;
        std::mem::forget(self);
        Ok(imported)
    }
}

#[cfg(import)]
impl Fd {
    pub(crate) fn as_fd(&self) -> std::os::fd::BorrowedFd<'_> {
        std::os::fd::AsFd::as_fd(&self.0)
    }

    pub(crate) fn duplicate(&self) -> Result<Self> {
        rustix::io::fcntl_dupfd_cloexec(&self.0, 0).map(Self).map_err(failed("duplicating a descriptor"))
    }
}

#[cfg(import)]
impl From<Descriptor> for Fd {
    fn from(descriptor: Descriptor) -> Self {
        Self(descriptor)
    }
}

#[cfg(not(unix))]
impl Fd {
    /// # Safety
    /// None: this always fails.
    pub(crate) unsafe fn own(_: i32) -> Result<Self> {
        Err(crate::types::error!(Unsupported, "this system has no file descriptors"))
    }

    #[cfg(feature = "opencl")]
    pub(crate) fn with_high_number(self) -> Self {
        self
    }

    pub(crate) fn hand_over<T>(self, _: impl FnOnce(i32) -> Result<T>) -> Result<T> {
        match self.0 {}
    }
}
