//! What OpenCL's views give to the app: memory objects.

use std::marker::PhantomData;
use std::sync::Arc;

use opencl3::command_queue::{CL_QUEUE_CONTEXT, CommandQueue};
use opencl3::memory::{Buffer, ClMem};
use opencl3::types::cl_mem;

use super::device::OpenCl;
use super::driver::{Driver, Id, ask};
use super::memory::buffer_size;
use crate::api::{BufferView, BufferViewMut, CopyDestination, CopySource, Element, TextureView};
use crate::hal::DeviceMemory;
use crate::types::{Result, Token};

/// A mapped buffer or image as a kernel argument: `kernel.set_arg(0, &view.mem())`.
///
/// Work that uses it must be queued on the mapping's queue, before the mapping ends. A kernel may write it only if it
/// was mapped for writing.
#[derive(Clone, Copy, Debug)]
#[repr(transparent)]
pub struct Mem<'v>(cl_mem, PhantomData<&'v ()>);

impl<'v> Mem<'v> {
    fn of(memory: &'v DeviceMemory, level: u32) -> Self {
        // A view is only ever of a level that the image has.
        Self(memory.level(level).unwrap_or(0) as cl_mem, PhantomData)
    }

    /// The driver's handle. It is not the caller's to release.
    pub fn raw(self) -> cl_mem {
        self.0
    }
}

impl<'v, T> BufferView<'v, T, OpenCl> {
    /// The buffer, as a `__global` pointer.
    pub fn mem(&self) -> Mem<'v> {
        Mem::of(self.memory, 0)
    }
}

impl<'v> TextureView<'v, OpenCl> {
    /// This level, as an `image2d_t`, an `image3d_t`, or for arrays and cube maps an `image2d_array_t`. sRGB is not
    /// decoded.
    pub fn mem(&self) -> Mem<'v> {
        Mem::of(self.memory, self.level)
    }
}

fn lend<T>(buffer: cl_mem, queue: &CommandQueue, work: impl FnOnce(u64, usize) -> Result<()>) -> Result<()> {
    let info = Driver::get()?.clGetCommandQueueInfo;
    // SAFETY: the caller has borrowed both the buffer and the queue.
    let bytes = unsafe { buffer_size(ask(info, queue.get() as Id, CL_QUEUE_CONTEXT)?, buffer as Id) }?;
    work(buffer as u64, bytes / size_of::<T>())
}

/// OpenCL orders nothing between queues, so other use of the memory must be on the copy's queue, or be over.
macro_rules! lenders {
    ($($lender:ident::$method:ident($($mutable:ident)?) for $memory:ty: $get:expr;)+) => {$(
        impl<T: Element> $lender<OpenCl, T> for $memory {
            fn $method(&$($mutable)? self, queue: &Arc<CommandQueue>, _: Token, work: impl FnOnce(u64, usize) -> Result<()>) -> Result<()> {
                let get: fn(&Self) -> cl_mem = $get;
                lend::<T>(get(self), queue, work)
            }
        }
    )+};
}

lenders! {
    CopySource::lend() for Buffer<T>: ClMem::get;
    CopySource::lend() for BufferView<'_, T, OpenCl>: |view| view.mem().raw();
    CopySource::lend() for BufferViewMut<'_, T, OpenCl>: |view| view.mem().raw();
    CopyDestination::lend_mut(mut) for Buffer<T>: ClMem::get;
    CopyDestination::lend_mut(mut) for BufferViewMut<'_, T, OpenCl>: |view| view.mem().raw();
}
