//! The memory that a producer of frames owns: memfds, the kernel's dma-bufs, and the heap.

use std::fs::File;
use std::io;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, FromRawFd, OwnedFd};
use std::os::unix::fs::FileExt;
use std::ptr::{NonNull, null_mut};

use anyhow::{Context, Result, ensure};
use rustix::fs::{MemfdFlags, SealFlags};
use rustix::mm::{MapFlags, MprotectFlags, ProtFlags};

pub const UDMABUF: &str = "/dev/udmabuf";
pub const DMA_HEAP: &str = "/dev/dma_heap/system";
/// What `/proc/self/maps` and `/proc/self/fd` call the tests' memfds.
pub const MEMFD_NAME: &str = "producer";

pub fn can_open(device: &str) -> bool {
    File::open(device).is_ok()
}

pub fn memfd(len: usize, seals: SealFlags) -> Result<File> {
    let file = File::from(rustix::fs::memfd_create(MEMFD_NAME, MemfdFlags::CLOEXEC | MemfdFlags::ALLOW_SEALING)?);
    file.set_len(len as u64)?;
    rustix::fs::fcntl_add_seals(&file, seals)?;
    Ok(file)
}

pub fn whole_pages(len: usize) -> usize {
    // SAFETY: the call takes no memory.
    len.next_multiple_of(unsafe { libc::sysconf(libc::_SC_PAGESIZE) } as usize)
}

/// # Safety
/// `argument` must have the layout that the request takes.
unsafe fn ioctl<T>(fd: BorrowedFd<'_>, request: u32, argument: &mut T) -> io::Result<i32> {
    // SAFETY: the caller's contract.
    let result = unsafe { libc::ioctl(fd.as_raw_fd(), request as _, std::ptr::from_mut(argument)) };
    if result < 0 { Err(io::Error::last_os_error()) } else { Ok(result) }
}

/// A block of bytes, and its producer's way to write it.
pub enum Block {
    /// It is reached through its descriptor, so that no mapping of it is the test's.
    File(File),
    DmaBuf(OwnedFd, usize),
    Heap(NonNull<[u8]>),
}

impl Block {
    /// It ends where a page without access begins, so that a read past its end shows.
    pub fn heap(len: usize) -> Result<Self> {
        let (usable, guard) = (whole_pages(len), whole_pages(1));
        // SAFETY: the system chooses the address, and the rest stays within that mapping.
        unsafe {
            let all = rustix::mm::mmap_anonymous(null_mut(), usable + guard, ProtFlags::empty(), MapFlags::PRIVATE)?;
            rustix::mm::mprotect(all, usable, MprotectFlags::READ | MprotectFlags::WRITE)?;
            Ok(Self::Heap(NonNull::slice_from_raw_parts(
                NonNull::new_unchecked(all.cast::<u8>().add(usable - len)),
                len,
            )))
        }
    }

    pub fn udmabuf(len: usize) -> Result<Self> {
        const CREATE: u32 = 0x4018_7542;
        #[repr(C)]
        struct Create {
            memfd: i32,
            close_on_exec: u32,
            offset: u64,
            size: u64,
        }
        let len = whole_pages(len);
        let (device, pages) = (File::open(UDMABUF)?, memfd(len, SealFlags::SHRINK)?);
        let mut request = Create { memfd: pages.as_raw_fd(), close_on_exec: 1, offset: 0, size: len as u64 };
        // SAFETY: this is `struct udmabuf_create`, and the result is a new descriptor.
        let fd = unsafe { OwnedFd::from_raw_fd(ioctl(device.as_fd(), CREATE, &mut request).context(UDMABUF)?) };
        Ok(Self::DmaBuf(fd, len))
    }

    pub fn dma_heap(len: usize) -> Result<Self> {
        const ALLOCATE: u32 = 0xc018_4800;
        #[repr(C)]
        struct Allocation {
            len: u64,
            fd: i32,
            fd_flags: i32,
            heap_flags: u64,
        }
        let (device, len) = (File::open(DMA_HEAP)?, whole_pages(len));
        let mut request =
            Allocation { len: len as u64, fd: 0, fd_flags: libc::O_RDWR | libc::O_CLOEXEC, heap_flags: 0 };
        // SAFETY: this is `struct dma_heap_allocation_data`, and a success leaves a new descriptor in it.
        unsafe {
            ioctl(device.as_fd(), ALLOCATE, &mut request).context(DMA_HEAP)?;
            Ok(Self::DmaBuf(OwnedFd::from_raw_fd(request.fd), len))
        }
    }

    /// Another descriptor of it.
    pub fn fd(&self) -> Result<OwnedFd> {
        match self {
            Self::File(file) => Ok(file.try_clone()?.into()),
            Self::DmaBuf(fd, _) => Ok(fd.try_clone()?),
            Self::Heap(_) => anyhow::bail!("the heap has no descriptor"),
        }
    }

    /// Reads and changes all of it. Nothing else may be using it.
    pub fn access<T>(&self, work: impl FnOnce(&mut [u8]) -> T) -> Result<T> {
        match self {
            Self::File(file) => {
                let mut bytes = vec![0; file.metadata()?.len() as usize];
                file.read_exact_at(&mut bytes, 0)?;
                let (before, result) = (bytes.clone(), work(&mut bytes));
                if bytes != before {
                    file.write_all_at(&bytes, 0)?;
                }
                Ok(result)
            }
            &Self::DmaBuf(ref fd, len) => {
                const SYNC: u32 = 0x4008_6200;
                let (mut begin, mut end, access) = (3u64, 7u64, ProtFlags::READ | ProtFlags::WRITE);
                // SAFETY: a dma-buf keeps its size, the request takes one word, and the slice ends with the mapping.
                unsafe {
                    let start = rustix::mm::mmap(null_mut(), len, access, MapFlags::SHARED, fd, 0)?;
                    ioctl(fd.as_fd(), SYNC, &mut begin)?;
                    let result = work(std::slice::from_raw_parts_mut(start.cast(), len));
                    ioctl(fd.as_fd(), SYNC, &mut end)?;
                    rustix::mm::munmap(start, len)?;
                    Ok(result)
                }
            }
            // SAFETY: the block owns the bytes, and nothing else is using them.
            Self::Heap(bytes) => Ok(work(unsafe { &mut *bytes.as_ptr() })),
        }
    }
}

impl Drop for Block {
    fn drop(&mut self) {
        if let Self::Heap(bytes) = self {
            let (usable, start) = (whole_pages(bytes.len()), bytes.as_ptr().cast::<u8>());
            // SAFETY: this is the mapping that `heap` made, and tests drop an import before its memory.
            _ = unsafe { rustix::mm::munmap(start.sub(usable - bytes.len()).cast(), usable + whole_pages(1)) };
        }
    }
}

/// Fails unless the bytes are the same, and says where they first differ.
pub fn same_bytes(found: &[u8], expected: &[u8]) -> Result<()> {
    ensure!(found.len() == expected.len(), "there are {} bytes, not {}", found.len(), expected.len());
    let mut wrong = (0..found.len()).filter(|&at| found[at] != expected[at]);
    let Some(first) = wrong.next() else { return Ok(()) };
    let near = first..found.len().min(first + 8);
    let (count, len, found, expected) = (1 + wrong.count(), found.len(), &found[near.clone()], &expected[near]);
    anyhow::bail!("{count} bytes of {len} are wrong: from byte {first} there is {found:02x?}, not {expected:02x?}")
}
