//! A file descriptor that holds a frame's planes: what kind of file it really is, and how the CPU reads and writes it.

use std::ops::Range;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::fs::FileExt;
use std::ptr::NonNull;

use rustix::fs::{self, FileType, OFlags, SealFlags, SeekFrom};
use rustix::io::{Errno, retry_on_intr};
use rustix::ioctl::{self, Setter};

use crate::hal::Direction;
use crate::sys::os::{Pages, failed};
use crate::types::{Result, ensure, error};

const DMA_BUF_MAGIC: u32 = 0x444D_4142;
/// Before Linux 5.3 all dma-bufs share one anonymous inode.
const ANON_INODE_MAGIC: u32 = 0x0904_1934;

pub(super) struct File {
    file: std::fs::File,
    pub(super) size: u64,
    pub(super) writable: bool,
    /// It is a real dma-buf, whose size is fixed, and not a regular file that the app has passed as one.
    pub(super) is_dma_buf: bool,
    /// `Ok` if the file cannot shrink while a driver has it mapped, and otherwise the reason why it can.
    pub(super) keeps_its_pages: Result<()>,
    /// The file's device and inode, if those tell it from every other file.
    pub(super) identity: Option<(u64, u64)>,
    /// Its mapping, or why it has none.
    pages: Result<Pages>,
}

impl File {
    pub(super) fn new(fd: OwnedFd) -> Result<Self> {
        let magic = fs::fstatfs(&fd).map_err(failed("fstatfs"))?.f_type as u32;
        let is_dma_buf = [DMA_BUF_MAGIC, ANON_INODE_MAGIC].contains(&magic);
        // The seals come before the size, which means nothing without them.
        let keeps_its_pages = if is_dma_buf { Ok(()) } else { Pages::check_sealed(fd.as_fd()) };
        let seals = fs::fcntl_get_seals(&fd).unwrap_or(SealFlags::empty());
        let (stat, flags) = (fs::fstat(&fd).map_err(failed("fstat"))?, fs::fcntl_getfl(&fd).map_err(failed("fcntl"))?);
        let size = match FileType::from_raw_mode(stat.st_mode as _) {
            _ if is_dma_buf => fs::seek(&fd, SeekFrom::End(0)).ok(),
            FileType::RegularFile => Some(stat.st_size as u64),
            _ => None,
        };
        let size = size.ok_or_else(|| error!(InvalidArgument, "the descriptor is not a dma-buf, a memfd or a file"))?;
        let mode = flags & OFlags::RWMODE;
        ensure!(
            mode != OFlags::WRONLY && !flags.contains(OFlags::PATH),
            InvalidArgument,
            "the descriptor is not open for reading"
        );
        Ok(Self {
            file: fd.into(),
            size,
            writable: mode == OFlags::RDWR
                && !flags.contains(OFlags::APPEND)
                && !seals.intersects(SealFlags::WRITE | SealFlags::FUTURE_WRITE),
            is_dma_buf,
            keeps_its_pages,
            identity: (magic != ANON_INODE_MAGIC).then_some((stat.st_dev as _, stat.st_ino as _)),
            pages: Err(error!(Unsupported, "the frame is not mapped")),
        })
    }

    pub(super) fn fd(&self) -> BorrowedFd<'_> {
        self.file.as_fd()
    }

    /// Maps the first `bytes`, which the file is known to have, if that is safe. A file that cannot be mapped is read and
    /// written instead, so only a lack of memory is an error.
    pub(super) fn map(&mut self, bytes: usize, write: bool) -> Result<()> {
        self.pages = if self.is_dma_buf {
            // SAFETY: a dma-buf keeps its size.
            unsafe { Pages::map(self.fd(), bytes, write) }
        } else {
            Pages::sealed(self.fd(), bytes, write)
        };
        self.address().map(drop).or_else(|error| if error.is_route_specific() { Ok(()) } else { Err(error) })
    }

    pub(super) fn address(&self) -> Result<NonNull<u8>> {
        self.pages.as_ref().map(|pages| pages.bytes().cast()).map_err(Clone::clone)
    }

    /// Checks that `transfer` can work. A dma-buf must be mapped for that, because it takes no `pread`.
    pub(super) fn check_transfers(&self) -> Result<()> {
        if self.is_dma_buf { self.address().map(drop) } else { Ok(()) }
    }

    /// `DMA_BUF_IOCTL_SYNC`, which brackets the CPU's every access. The start waits for the buffer's own fences.
    pub(super) fn sync(&self, end: bool, write: bool) -> Result<()> {
        const SYNC: ioctl::Opcode = ioctl::opcode::write::<u64>(b'b', 0);
        const READ: u64 = 1;
        const WRITE: u64 = 2;
        const END: u64 = 4;
        let flags = READ | if write { WRITE } else { 0 } | if end { END } else { 0 };
        loop {
            // SAFETY: this request reads one 64-bit word of flags.
            match retry_on_intr(|| unsafe { ioctl::ioctl(self.fd(), Setter::<SYNC, u64>::new(flags)) }) {
                Err(Errno::AGAIN) => std::thread::yield_now(),
                // A file that does not know the request has no caches to keep in line.
                Err(Errno::NOTTY) => return Ok(()),
                Err(_) if !self.is_dma_buf => return Ok(()),
                result => return result.map_err(failed("DMA_BUF_IOCTL_SYNC")),
            }
        }
    }

    /// Copies between a range of the file, which must lie within what `map` was given, and `bytes` of that length.
    pub(super) fn transfer(&self, range: Range<usize>, bytes: &mut [u8], direction: Direction) -> Result<()> {
        let write = direction == Direction::ToSource;
        let Ok(pages) = &self.pages else {
            let at = range.start as u64;
            let done = if write { self.file.write_all_at(bytes, at) } else { self.file.read_exact_at(bytes, at) };
            return done.map_err(|error| match Errno::from_io_error(&error) {
                Some(errno) => failed("copying the frame's file")(errno),
                None => error!(ObjectChanged, "the file has shrunk, and no longer has the frame's {} bytes", range.end),
            });
        };
        self.sync(false, write)?;
        // SAFETY: the range is mapped, and writable if a frame is written back. No reference to it is made.
        unsafe { copy(pages.bytes().cast::<u8>().add(range.start), bytes, direction) };
        self.sync(true, write)
    }
}

/// Copies between a source's memory, which others may be writing, and `bytes`.
///
/// # Safety
/// `source` must be valid for that length and that direction.
pub(super) unsafe fn copy(source: NonNull<u8>, bytes: &mut [u8], direction: Direction) {
    let (source, own) = (source.as_ptr(), bytes.as_mut_ptr());
    let (from, to) = if direction == Direction::ToSource { (own, source) } else { (source, own) };
    // SAFETY: the caller vouches for `source`, and it cannot overlap a unique borrow.
    unsafe { to.copy_from_nonoverlapping(from, bytes.len()) }
}
