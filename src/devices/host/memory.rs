//! The CPU device's memory, which is ordinary heap memory.

use std::alloc::{self, Layout};

use crate::hal::Linear;
use crate::types::{Result, Shape, ensure, error};

/// The pointer for an address that a `Memory` has given.
pub(super) fn pointer(address: u64) -> *mut u8 {
    std::ptr::with_exposed_provenance_mut(address as usize)
}

pub(super) struct Allocation {
    start: u64,
    layout: Layout,
}

/// Allocates zeroed memory for a shape, which is never empty.
pub(super) fn allocate(shape: Shape) -> Result<Linear<Allocation>> {
    let layout = Layout::from_size_align(shape.bytes().max(1), Shape::ALIGNMENT);
    let layout = layout.map_err(|_| error!(OutOfMemory, "a {shape} is larger than the address space"))?;
    // SAFETY: the layout is not empty.
    let start = unsafe { alloc::alloc_zeroed(layout) }.expose_provenance() as u64;
    ensure!(start != 0, OutOfMemory, "the host has no memory for a {shape}");
    Ok(Linear { start, shape, _owner: Allocation { start, layout } })
}

impl Drop for Allocation {
    fn drop(&mut self) {
        // SAFETY: the memory was allocated with this layout, and only this value frees it.
        unsafe { alloc::dealloc(pointer(self.start), self.layout) }
    }
}
