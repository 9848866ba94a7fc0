//! The CPU's primitives. All work is done by the time a call returns, so queues and events are nothing.

use std::alloc::{self, Layout};

use crate::backend::{Backend, Conversion, Handle, Kind, Place, Queue, Resident};
use crate::types::error::{Result, ensure, error};
use crate::types::shape::Shape;

pub(super) struct HostBackend;

/// An allocation starts with a header that holds its layout, and its handle is the address after that.
const HEADER: usize = Shape::ALIGNMENT;

pub(super) fn address(memory: u64) -> *mut u8 {
    std::ptr::with_exposed_provenance_mut(memory as usize)
}

impl Backend for HostBackend {
    fn api_name(&self) -> &'static str {
        "Host"
    }

    fn device_name(&self) -> &str {
        "CPU"
    }

    fn is_cpu(&self) -> bool {
        true
    }

    #[cfg(import)]
    fn importer(&self) -> &dyn crate::backend::Importer {
        self
    }

    fn destroy(&self, handle: Handle) -> Result<()> {
        if handle.kind == Kind::Buffer {
            // SAFETY: the handle came from `allocate`, and is destroyed once.
            unsafe {
                let start = address(handle.raw).sub(HEADER);
                alloc::dealloc(start, start.cast::<Layout>().read());
            }
        }
        Ok(())
    }

    fn create_queue(&self) -> Result<(Handle, Queue)> {
        Ok((Handle::NOTHING, Queue::default()))
    }

    fn check_queue(&self, _: Queue) -> Result<()> {
        Ok(())
    }

    fn finish(&self, _: Option<Queue>) -> Result<()> {
        Ok(())
    }

    fn create_event(&self) -> Result<Handle> {
        Ok(Handle::NOTHING)
    }

    fn record(&self, _: Handle, _: Queue) -> Result<()> {
        Ok(())
    }

    fn wait_event(&self, _: Handle, _: Queue) -> Result<()> {
        Ok(())
    }

    fn is_reached(&self, _: Handle) -> Result<bool> {
        Ok(true)
    }

    fn finish_event(&self, _: Handle) -> Result<()> {
        Ok(())
    }

    fn allocate(&self, shape: &Shape) -> Result<Handle> {
        let layout = Layout::from_size_align(HEADER + shape.bytes(), Shape::ALIGNMENT);
        let layout = layout.map_err(|_| error!(OutOfMemory, "a {shape} is larger than the address space"))?;
        // SAFETY: the layout is not empty.
        let start = unsafe { alloc::alloc_zeroed(layout) };
        ensure!(!start.is_null(), OutOfMemory, "the host has no memory for a {shape}");
        // SAFETY: the header is large and aligned enough for a `Layout`.
        unsafe { start.cast::<Layout>().write(layout) };
        Ok(Handle { kind: Kind::Buffer, raw: (start.expose_provenance() + HEADER) as u64 })
    }

    #[cfg(feature = "dynamic")]
    fn reaches_host(&self) -> bool {
        true
    }

    #[cfg(feature = "dynamic")]
    fn native(&self, memory: &Resident, level: u32) -> Result<u64> {
        Ok(memory.memory.raw + memory.shape.image().level_offset(level) as u64)
    }

    fn zero(&self, _: &Resident, _: Queue) -> Result<()> {
        // `allocate` has.
        Ok(())
    }

    unsafe fn copy(&self, from: Place, to: Place, shape: &Shape, _: Queue) -> Result<()> {
        let [from, to] = [from, to].map(|place| match place {
            Place::Device(memory) => address(memory.raw),
            Place::Host(start) => start.as_ptr(),
        });
        // SAFETY: the caller's contract.
        unsafe { to.copy_from_nonoverlapping(from, shape.bytes()) };
        Ok(())
    }

    unsafe fn convert(&self, image: &Resident, conversion: &Conversion, _: Queue) -> Result<()> {
        // SAFETY: the caller's contract.
        unsafe { super::convert::run(address(image.memory.raw), &image.shape.image(), conversion) };
        Ok(())
    }
}
