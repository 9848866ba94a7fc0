//! The driver's half of OpenCL's sharing with GL. The other half is the layer over PoCL in `tests/android/stand_in`,
//! whose `driver.h` declares these entry points.
//!
//! PoCL works in the driver's memory itself, and runs its own queues. The driver moves the bytes to and from GL, and
//! checks the order of the calls. An entry point returns 0 on success.

mod external;
mod registered;

use std::ffi::c_char;

use crate::abi::{In, Out};
use crate::driver::enter;
use crate::fault::{Code, INVALID_VALUE, ensure, violation};
use crate::layout::Layout;
use crate::objects::Handle;
use crate::options::{DEVICE_UUIDS, GL_DEVICE};
use crate::span::Span;

/// A `cl_command_queue`.
type CommandQueue = usize;

/// The OpenCL functions whose calls the driver counts, once the layer is in use.
pub const FUNCTIONS: &[&str] = &[
    "clCreateSemaphoreWithPropertiesKHR",
    "clEnqueueAcquireExternalMemObjectsKHR",
    "clEnqueueAcquireGLObjects",
    "clEnqueueReleaseExternalMemObjectsKHR",
    "clEnqueueReleaseGLObjects",
    "clEnqueueSignalSemaphoresKHR",
    "clEnqueueWaitSemaphoresKHR",
    "clFinish",
    "clFlush",
];

/// The memory over which the layer makes an OpenCL buffer or image.
#[repr(C)]
#[derive(Clone, Copy)]
struct Shared {
    handle: Handle,
    /// Keeps the memory alive after the handle has gone, since PoCL may still have commands queued.
    keeper: *mut Span,
    start: usize,
    size: usize,
    /// An image's width, height, slices and texel bytes, or zeros.
    extent: [usize; 4],
    /// The `cl_image_format` of a GL image, or zeros.
    format: [u32; 2],
}

impl Shared {
    fn new(handle: Handle, span: Span, extent: [usize; 4], format: [u32; 2]) -> Self {
        Self { handle, start: span.address(), size: span.len(), keeper: Box::into_raw(Box::new(span)), extent, format }
    }
}

fn extent(image: &Layout) -> [usize; 4] {
    [image.width, image.height, image.slices, image.texel_bytes]
}

/// This takes no lock. PoCL calls it on its own threads, for which a holder of the lock may be waiting.
#[unsafe(no_mangle)]
extern "C" fn glshare_opencl_free(keeper: Box<Span>) {
    drop(keeper);
}

#[unsafe(no_mangle)]
extern "C" fn glshare_opencl_violation(text: In<c_char>) {
    violation!(INVALID_VALUE, "{}", text.text().unwrap_or_default()).report("OpenCL");
}

#[unsafe(no_mangle)]
extern "C" fn glshare_opencl_uuid(out: Out<[u8; 16]>) -> Code {
    enter("clGetDeviceInfo", |_| out.set(DEVICE_UUIDS[GL_DEVICE]))
}

/// The app has given up its last reference to a memory object.
#[unsafe(no_mangle)]
extern "C" fn glshare_opencl_destroy(memory: Handle, acquired: bool) -> Code {
    enter("clReleaseMemObject", |d| {
        d.objects.remove(memory);
        ensure!(!acquired, INVALID_VALUE, "{memory} is freed while it is acquired");
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn glshare_opencl_flushed(queue: CommandQueue) -> Code {
    enter("clFlush", |d| {
        d.submit_opencl_signals(queue);
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn glshare_opencl_finished(queue: CommandQueue) -> Code {
    enter("clFinish", |d| {
        d.submit_opencl_signals(queue);
        d.show_released_to_gl(queue);
        Ok(())
    })
}
