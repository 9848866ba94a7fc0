//! OpenCL's way into a view: its memory object.

use std::marker::PhantomData;
use std::sync::Arc;

use opencl3::command_queue::{CL_QUEUE_CONTEXT, CommandQueue};
use opencl3::memory::{Buffer, CL_MEM_CONTEXT, CL_MEM_OBJECT_BUFFER, CL_MEM_SIZE, CL_MEM_TYPE, ClMem};
use opencl3::types::cl_mem;

use super::OpenCl;
use super::driver::{Driver, Id, ask};
use super::memory::Memory;
use crate::backend::Resident;
use crate::copy::{CopyDestination, CopySource, Element};
use crate::share::{BufferView, BufferViewMut, TextureView};
use crate::types::error::{Result, ensure};
use crate::types::sealed::Token;

/// A mapped buffer or image as a kernel argument: `kernel.set_arg(0, &view.mem())`.
///
/// Work that uses it must be queued on the mapping's queue, before the mapping ends. A kernel may write it only if it
/// was mapped for writing.
#[derive(Clone, Copy, Debug)]
#[repr(transparent)]
pub struct Mem<'v>(cl_mem, PhantomData<&'v ()>);

impl<'v> Mem<'v> {
    pub(super) fn of(resident: &'v Resident, level: u32) -> Self {
        // SAFETY: a view exists only while its resident's memory does.
        Self(unsafe { Memory::of(resident.memory.raw) }.parts[level as usize] as cl_mem, PhantomData)
    }

    /// The driver's handle. It is not the caller's to release.
    pub fn raw(self) -> cl_mem {
        self.0
    }
}

impl<'v, T> BufferView<'v, T, OpenCl> {
    /// The buffer, as a `__global` pointer.
    pub fn mem(&self) -> Mem<'v> {
        Mem::of(self.resident, 0)
    }
}

impl<'v> TextureView<'v, OpenCl> {
    /// This level, as an `image2d_t`, an `image3d_t`, or for arrays and cube maps an `image2d_array_t`. sRGB is not
    /// decoded.
    pub fn mem(&self) -> Mem<'v> {
        Mem::of(self.resident, self.level)
    }
}

/// The bytes of a buffer, once it is known to be of this context.
///
/// # Safety
/// The buffer must be alive.
pub(super) unsafe fn size_in(context: Id, buffer: Id) -> Result<usize> {
    let info = Driver::get()?.clGetMemObjectInfo;
    // SAFETY: the caller's contract.
    let (owner, kind, bytes) = unsafe {
        (
            ask::<Id>(info, buffer, CL_MEM_CONTEXT)?,
            ask::<u32>(info, buffer, CL_MEM_TYPE)?,
            ask(info, buffer, CL_MEM_SIZE)?,
        )
    };
    ensure!(
        owner == context,
        InvalidArgument,
        "the buffer belongs to another OpenCL context: make it in the device's context"
    );
    ensure!(kind == CL_MEM_OBJECT_BUFFER, InvalidArgument, "the memory is an OpenCL image, and a copy needs a buffer");
    Ok(bytes)
}

fn lend<T>(buffer: cl_mem, queue: &CommandQueue, work: impl FnOnce(u64, usize) -> Result<()>) -> Result<()> {
    let info = Driver::get()?.clGetCommandQueueInfo;
    // SAFETY: the caller has borrowed both the buffer and the queue.
    let bytes = unsafe { size_in(ask(info, queue.get() as Id, CL_QUEUE_CONTEXT)?, buffer as Id) }?;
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
