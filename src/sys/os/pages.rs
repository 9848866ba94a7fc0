//! Maps memory that is shared with other processes, in a way that keeps them from causing a fault in this one.

use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::ptr::NonNull;

use rustix::fs::{self, MemfdFlags, SealFlags};
use rustix::io::Errno;
use rustix::mm::{self, MapFlags, ProtFlags};

use crate::types::{Error, ErrorKind, Result, ensure, error};

/// The error for a failed system call.
pub(crate) fn failed(doing: &'static str) -> impl Fn(Errno) -> Error {
    move |errno| {
        let short = [Errno::NOMEM, Errno::NOSPC, Errno::MFILE, Errno::NFILE, Errno::NOBUFS].contains(&errno);
        let kind = if short { ErrorKind::OutOfMemory } else { ErrorKind::Driver };
        Error::new(kind, format!("{doing} failed: {errno}")).with_code(errno.raw_os_error())
    }
}

pub(crate) fn page_size() -> usize {
    // SAFETY: no memory is passed, and Linux always knows this.
    unsafe { libc::sysconf(libc::_SC_PAGESIZE) as usize }
}

/// A shared mapping of the start of a file. Others may write it at any time, so no reference to its bytes is made.
pub(crate) struct Pages(NonNull<[u8]>);

// SAFETY: a mapping belongs to the process, and this gives out only its address.
unsafe impl Send for Pages {}
// SAFETY: a shared reference gives out only the address, and never reads or writes through it.
unsafe impl Sync for Pages {}

impl Pages {
    /// A zeroed memfd whose size nobody can change, and its mapping.
    pub(crate) fn create(bytes: usize) -> Result<(OwnedFd, Self)> {
        let failed = failed("making shared memory");
        let fd = fs::memfd_create(c"glshare", MemfdFlags::CLOEXEC | MemfdFlags::ALLOW_SEALING).map_err(&failed)?;
        fs::ftruncate(&fd, bytes as u64).map_err(&failed)?;
        fs::fcntl_add_seals(&fd, SealFlags::SHRINK | SealFlags::GROW | SealFlags::SEAL).map_err(&failed)?;
        Self::sealed(fd.as_fd(), bytes, true).map(|pages| (fd, pages))
    }

    /// Maps a memfd that is sealed against shrinking. Any other file gives `Unsupported`, because touching a page that
    /// has been cut off would end the process with SIGBUS. Huge pages are refused too: they fault in the same way when
    /// the system runs out of them.
    pub(crate) fn sealed(fd: BorrowedFd<'_>, bytes: usize, writable: bool) -> Result<Self> {
        Self::check_sealed(fd)?;
        // The size is read after the seal has been checked, because until then it could still change.
        let size = fs::fstat(fd).map_err(failed("fstat"))?.st_size as u64;
        ensure!(size >= bytes as u64, InvalidArgument, "the file has {size} bytes, and {bytes} are needed");
        // SAFETY: the file has at least `bytes` bytes, and its seal keeps it from shrinking.
        unsafe { Self::map(fd, bytes, writable) }
    }

    /// Checks that a file is safe to map, as `sealed` does. Use it for a file that a driver will map.
    pub(crate) fn check_sealed(fd: BorrowedFd<'_>) -> Result<()> {
        const TMPFS_MAGIC: u32 = 0x0102_1994;
        let sealed = fs::fcntl_get_seals(fd).is_ok_and(|seals| seals.contains(SealFlags::SHRINK));
        ensure!(sealed, Unsupported, "the file could shrink under a mapping: give it the seal F_SEAL_SHRINK");
        let ordinary = fs::fstatfs(fd).map_err(failed("fstatfs"))?.f_type as u32 == TMPFS_MAGIC;
        ensure!(ordinary, Unsupported, "the memfd is not made of ordinary pages: create it without MFD_HUGETLB");
        Ok(())
    }

    /// # Safety
    /// The file must have `bytes` bytes for as long as the result is used.
    pub(crate) unsafe fn map(fd: BorrowedFd<'_>, bytes: usize, writable: bool) -> Result<Self> {
        let access = if writable { ProtFlags::READ | ProtFlags::WRITE } else { ProtFlags::READ };
        // SAFETY: the system chooses the address, so nothing is replaced.
        let start = unsafe { mm::mmap(std::ptr::null_mut(), bytes, access, MapFlags::SHARED, fd, 0) };
        let start = NonNull::new(start.map_err(failed("mmap"))?.cast()).ok_or_else(|| error!(Driver, "mmap gave 0"))?;
        Ok(Self(NonNull::slice_from_raw_parts(start, bytes)))
    }

    pub(crate) fn bytes(&self) -> NonNull<[u8]> {
        self.0
    }
}

impl Drop for Pages {
    fn drop(&mut self) {
        // SAFETY: this is the whole mapping, and its owner has ended all use of it.
        _ = unsafe { mm::munmap(self.0.as_ptr().cast(), self.0.len()) };
    }
}
