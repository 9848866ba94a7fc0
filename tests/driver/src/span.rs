//! Device memory, which is host memory at addresses that are never used twice.

use std::os::fd::{AsRawFd, BorrowedFd};
use std::ptr;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use crate::fault::{INVALID_VALUE, OUT_OF_MEMORY, Result, ensure};

pub const TOTAL_MEMORY: usize = 4 << 30;
/// What memory holds until it is written.
pub const GARBAGE: u8 = 0xcd;
/// A multiple of every page size.
pub const PAGE: usize = 1 << 16;

static USED: AtomicUsize = AtomicUsize::new(0);
/// Far from where the kernel puts other mappings.
static NEXT_ADDRESS: AtomicUsize = AtomicUsize::new(0x2000_4000_0000);

pub fn free_memory() -> usize {
    TOTAL_MEMORY.saturating_sub(USED.load(Relaxed))
}

struct Mapping {
    address: usize,
    len: usize,
}

impl Drop for Mapping {
    fn drop(&mut self) {
        // SAFETY: this is a whole mapping of ours, and the last span of it has gone.
        unsafe { libc::munmap(self.address as *mut _, self.len) };
        USED.fetch_sub(self.len, Relaxed);
    }
}

/// A range of bytes that it keeps alive. Access goes through raw pointers, since kernels and GL write to it too.
#[derive(Clone)]
pub struct Span {
    address: usize,
    len: usize,
    mapping: Option<Arc<Mapping>>,
}

impl Span {
    /// New memory, full of garbage.
    pub fn allocate(len: usize) -> Result<Self> {
        let span = Self::map(len, libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_POPULATE, -1, 0)?;
        span.fill(GARBAGE);
        Ok(span)
    }

    /// Part of a file, which must be that long.
    pub fn share(file: BorrowedFd<'_>, offset: usize, len: usize) -> Result<Self> {
        Self::map(len, libc::MAP_SHARED, file.as_raw_fd(), offset)
    }

    fn map(len: usize, flags: i32, fd: i32, offset: usize) -> Result<Self> {
        if len > free_memory() {
            return Err(OUT_OF_MEMORY.into());
        }
        // The gap after each mapping makes a kernel that runs far past the end crash.
        let hint = NEXT_ADDRESS.fetch_add(len.next_multiple_of(PAGE) + PAGE, Relaxed);
        // SAFETY: without MAP_FIXED the address is only a hint, so no other mapping is affected.
        let start = unsafe { libc::mmap(hint as _, len, libc::PROT_READ | libc::PROT_WRITE, flags, fd, offset as _) };
        if start == libc::MAP_FAILED {
            return Err(OUT_OF_MEMORY.into());
        }
        USED.fetch_add(len, Relaxed);
        let address = start as usize;
        Ok(Self { address, len, mapping: Some(Arc::new(Mapping { address, len })) })
    }

    /// # Safety
    ///
    /// The range stays valid for every access that is made through the result.
    pub unsafe fn borrowed(address: usize, len: usize) -> Self {
        Self { address, len, mapping: None }
    }

    pub fn address(&self) -> usize {
        self.address
    }

    pub fn end(&self) -> usize {
        self.address + self.len
    }

    pub fn len(&self) -> usize {
        self.len
    }

    pub fn as_ptr<T>(&self) -> *mut T {
        self.address as *mut T
    }

    pub fn slice(&self, offset: usize, len: usize) -> Result<Self> {
        let fits = offset.checked_add(len).is_some_and(|end| end <= self.len);
        ensure!(fits, INVALID_VALUE, "{len} bytes at offset {offset} do not fit in {} bytes", self.len);
        Ok(Self { address: self.address + offset, len, mapping: self.mapping.clone() })
    }

    pub fn fill(&self, byte: u8) {
        // SAFETY: a span is valid for its length.
        unsafe { self.as_ptr::<u8>().write_bytes(byte, self.len) };
    }

    pub fn holds_the_same(&self, other: &Self) -> bool {
        // SAFETY: a span is valid for its length.
        self.len == other.len && unsafe { libc::memcmp(self.as_ptr(), other.as_ptr(), self.len) } == 0
    }

    pub fn copy(&self, offset: usize, source: &Self, source_offset: usize, len: usize) {
        assert!(offset + len <= self.len && source_offset + len <= source.len);
        // SAFETY: both ranges were checked above, and `ptr::copy` lets them overlap.
        unsafe { ptr::copy(source.as_ptr::<u8>().add(source_offset), self.as_ptr::<u8>().add(offset), len) };
    }
}
