//! Opaque fds. Each is a memfd that starts with a header; for memory, the bytes follow a page later.

use std::fs::File;
use std::os::fd::{AsFd, BorrowedFd, FromRawFd, RawFd};
use std::os::unix::fs::{FileExt, MetadataExt};

use crate::driver::State;
use crate::fault::{INVALID_VALUE, OUT_OF_MEMORY, Result, ensure, violation};
use crate::layout::Layout;
use crate::semaphore::SemaphoreId;
use crate::span::{GARBAGE, PAGE, Span};

const MEMORY: usize = usize::from_le_bytes(*b"glsh-mem");
const SEMAPHORE: usize = usize::from_le_bytes(*b"glsh-sem");

/// A tag, the device, and up to seven words that the tag explains.
type Header = [usize; 9];

fn create(words: &[usize]) -> Result<File> {
    // SAFETY: the name is a terminated string.
    let fd = unsafe { libc::memfd_create(c"glshare-test-driver".as_ptr(), libc::MFD_CLOEXEC) };
    if fd < 0 {
        return Err(OUT_OF_MEMORY.into());
    }
    // SAFETY: the fd is new, so nothing else owns it.
    let file = unsafe { File::from_raw_fd(fd) };
    let mut bytes: Vec<_> = words.iter().flat_map(|word| word.to_le_bytes()).collect();
    bytes.resize(size_of::<Header>(), 0);
    file.write_all_at(&bytes, 0).map_err(|_| OUT_OF_MEMORY)?;
    Ok(file)
}

/// Lets `accept` inspect the caller's fd, and closes it only if that succeeds.
fn import<T>(fd: RawFd, tag: usize, device: usize, accept: impl FnOnce(BorrowedFd, Header) -> Result<T>) -> Result<T> {
    let mut header = Header::default();
    // SAFETY: the buffer is as long as stated, any bytes are a valid header, and a bad fd only fails the read.
    let read = unsafe { libc::pread(fd, header.as_mut_ptr().cast(), size_of::<Header>(), 0) };
    let exported = read == size_of::<Header>() as isize && header[0] == tag;
    ensure!(exported, INVALID_VALUE, "fd {fd} is closed, or was not exported for this kind of object");
    ensure!(header[1] == device, INVALID_VALUE, "fd {fd} comes from device {}, not from {device}", header[1]);
    // SAFETY: the read shows that the fd is open, and the caller lends it for the call.
    let imported = accept(unsafe { BorrowedFd::borrow_raw(fd) }, header)?;
    // SAFETY: a successful import takes ownership of the fd.
    unsafe { libc::close(fd) };
    Ok(imported)
}

fn outline(image: &Layout) -> [usize; 5] {
    [image.width, image.height, image.slices, image.levels, image.texel_bytes]
}

/// `image` is the one that the memory is dedicated to, if any.
pub fn create_memory(device: usize, size: usize, dedicated: bool, image: Option<Layout>) -> Result<File> {
    let outline = image.as_ref().map(outline).unwrap_or_default();
    let file = create(&[&[MEMORY, device, size, dedicated.into()], &outline[..]].concat())?;
    file.set_len(PAGE.saturating_add(size) as u64).map_err(|_| OUT_OF_MEMORY)?;
    Span::share(file.as_fd(), PAGE, size)?.fill(GARBAGE);
    Ok(file)
}

/// What tells one allocation from another, however often it is imported: its memfd's inode.
pub type MemoryId = u64;

#[derive(Clone)]
pub struct SharedMemory {
    pub id: MemoryId,
    pub span: Span,
    /// All zero unless it is dedicated to an image.
    pub outline: [usize; 5],
}

impl SharedMemory {
    pub fn import(fd: RawFd, device: usize, size: usize, dedicated: bool) -> Result<Self> {
        import(fd, MEMORY, device, |file, [_, _, allocated, was_dedicated, outline @ ..]| {
            ensure!(size == allocated, INVALID_VALUE, "an allocation of {allocated} bytes is imported as {size}");
            ensure!(usize::from(dedicated) == was_dedicated, INVALID_VALUE, "the dedicated flag differs from Vulkan's");
            Self::map(file, size, outline)
        })
    }

    /// OpenCL's import states no size and no flags.
    pub fn import_whole(fd: RawFd, device: usize) -> Result<Self> {
        import(fd, MEMORY, device, |file, [_, _, allocated, _, outline @ ..]| Self::map(file, allocated, outline))
    }

    fn map(file: BorrowedFd, size: usize, outline: [usize; 5]) -> Result<Self> {
        let about = file.try_clone_to_owned().and_then(|copy| File::from(copy).metadata());
        Ok(Self { id: about.map_err(|_| OUT_OF_MEMORY)?.ino(), span: Span::share(file, PAGE, size)?, outline })
    }

    pub fn image(&self, offset: usize, layout: &Layout) -> Result<Span> {
        let (vulkan, asked) = (self.outline, outline(layout));
        let agrees = vulkan == asked || vulkan == [0; 5];
        ensure!(agrees, INVALID_VALUE, "size, levels and texel bytes are {asked:?}, but {vulkan:?} in Vulkan");
        self.span.slice(offset, layout.bytes())
    }
}

pub fn export_semaphore(device: usize, id: SemaphoreId) -> Result<File> {
    create(&[SEMAPHORE, device, std::process::id() as usize, id])
}

impl State {
    pub fn import_semaphore(&self, fd: RawFd, device: usize, timeline: bool) -> Result<SemaphoreId> {
        import(fd, SEMAPHORE, device, |_, [_, _, process, id, ..]| {
            let semaphore = self.semaphores.get(id).filter(|_| process == std::process::id() as usize);
            let semaphore = semaphore.ok_or_else(|| violation!(INVALID_VALUE, "semaphores cannot cross processes"))?;
            ensure!(semaphore.timeline == timeline, INVALID_VALUE, "binary and timeline semaphores are mixed up");
            Ok(id)
        })
    }
}
