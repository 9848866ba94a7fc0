//! The mirror: the host's own copy of an imported frame, laid out as devices see it. A side that cannot have the source's
//! address gets the frame from here.

use std::ptr::NonNull;

use super::file;
use super::memory::{Backing, Memory};
use crate::hal::Direction;
use crate::sys::os::Pages;
use crate::types::Result;

#[derive(Default)]
pub(super) struct Mirror {
    /// These are made when first needed. They are whole pages, so page-locking them affects no other allocation.
    pages: Option<Pages>,
    /// The pages hold the source's latest frame.
    pub(super) is_fresh: bool,
}

impl Mirror {
    pub(super) fn pages(&mut self, memory: &Memory) -> Result<NonNull<[u8]>> {
        let pages = self.pages.take().map_or_else(|| Pages::create(memory.view.bytes()).map(|(_, pages)| pages), Ok)?;
        Ok(self.pages.insert(pages).bytes())
    }

    /// Gives the mirror's address, after having `fill` bring it up to date unless it is fresh.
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
        self.filled_by(memory, |bytes| transfer(memory, bytes, Direction::FromSource))
    }

    /// Has `fill` write a frame, and writes that to the source. `Memory::check_cpu` must have passed for writing.
    pub(super) fn write(&mut self, memory: &Memory, fill: impl FnOnce(NonNull<u8>) -> Result<()>) -> Result<()> {
        self.is_fresh = false;
        let write = |bytes: &mut [u8]| {
            fill(NonNull::from(&mut *bytes).cast()).and_then(|()| transfer(memory, bytes, Direction::ToSource))
        };
        self.filled_by(memory, write).map(drop)
    }
}

/// Copies between the source and `bytes`. Only the planes are copied, since what lies around them may be another frame's.
fn transfer(memory: &Memory, bytes: &mut [u8], direction: Direction) -> Result<()> {
    let planes = memory.desc.extents().zip(memory.view.extents());
    match &memory.backing {
        Backing::Files(files) => planes
            .zip(files.iter().cycle())
            .try_for_each(|((from, to), file)| file.transfer(from, &mut bytes[to], direction)),
        Backing::Hardware(buffer) if memory.desc.modifier.is_none() => buffer.repack(&memory.view, bytes, direction),
        _ => memory.locked(direction == Direction::ToSource, |start| {
            // SAFETY: the lock covers every plane, for that access.
            planes.for_each(|(from, to)| unsafe { file::copy(start.add(from.start), &mut bytes[to], direction) });
            Ok(())
        }),
    }
}
