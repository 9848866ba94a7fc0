//! The host's own copy of a frame, laid out as devices see it. Every side that cannot have the source's address gets
//! the frame from here.

use std::ptr::NonNull;

use super::memory::{Backing, Memory};
use crate::sys::os::Pages;
use crate::types::error::Result;

/// Copies from `source` into `bytes`, or `back`.
///
/// # Safety
/// `source` must be valid for that length and that access.
pub(super) unsafe fn exchange(source: NonNull<u8>, bytes: &mut [u8], back: bool) {
    let (source, own) = (source.as_ptr(), bytes.as_mut_ptr());
    let (from, to) = if back { (own, source) } else { (source, own) };
    // SAFETY: the caller's contract; nothing overlaps a unique borrow.
    unsafe { to.copy_from_nonoverlapping(from, bytes.len()) }
}

#[derive(Default)]
pub(super) struct Mirror {
    /// Made on first need. They are whole pages, so that they can be page-locked whatever else is.
    pages: Option<Pages>,
    /// They hold the source's latest frame.
    pub(super) is_fresh: bool,
}

impl Mirror {
    pub(super) fn pages(&mut self, memory: &Memory) -> Result<NonNull<[u8]>> {
        let pages = self.pages.take().map_or_else(|| Pages::create(memory.view.bytes()).map(|(_, pages)| pages), Ok)?;
        Ok(self.pages.insert(pages).bytes())
    }

    /// Unless the copy is fresh, has `fill` make it so.
    pub(super) fn filled_by(
        &mut self,
        memory: &Memory,
        fill: impl FnOnce(&mut [u8]) -> Result<()>,
    ) -> Result<NonNull<u8>> {
        let mut pages = self.pages(memory)?;
        if !self.is_fresh {
            // SAFETY: nothing else has the pages, and every copy from or to them has been waited for.
            fill(unsafe { pages.as_mut() })?;
            self.is_fresh = true;
        }
        Ok(pages.cast())
    }

    /// The latest frame. `Memory::check_cpu` must have passed.
    pub(super) fn read(&mut self, memory: &Memory) -> Result<NonNull<u8>> {
        self.filled_by(memory, |bytes| transfer(memory, bytes, false))
    }

    /// Has `fill` write a frame, and writes that to the source. `Memory::check_cpu` must have passed for writing.
    pub(super) fn write(&mut self, memory: &Memory, fill: impl FnOnce(NonNull<u8>) -> Result<()>) -> Result<()> {
        self.is_fresh = false;
        let write =
            |bytes: &mut [u8]| fill(NonNull::from(&mut *bytes).cast()).and_then(|()| transfer(memory, bytes, true));
        self.filled_by(memory, write).map(drop)
    }
}

/// Only the planes are copied: what lies around them may be another frame's.
fn transfer(memory: &Memory, bytes: &mut [u8], back: bool) -> Result<()> {
    let planes = memory.desc.extents().zip(memory.view.extents());
    match &memory.backing {
        Backing::Files(files) => planes
            .zip(files.iter().cycle())
            .try_for_each(|((from, to), file)| file.transfer(from, &mut bytes[to], back)),
        Backing::Hardware(buffer) if memory.desc.modifier.is_none() => buffer.repack(&memory.view, bytes, back),
        _ => memory.locked(back, |start| {
            // SAFETY: the lock covers every plane, for that access.
            planes.for_each(|(from, to)| unsafe { exchange(start.add(from.start), &mut bytes[to], back) });
            Ok(())
        }),
    }
}
