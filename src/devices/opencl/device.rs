//! The public type of the OpenCL device, and the ways to choose its context.

use std::fmt;
use std::sync::Arc;

use opencl3::command_queue::CommandQueue;
use opencl3::context::Context;

use super::backend::OpenClBackend;
use super::driver::{Driver, Id, call};
use super::gpu::{Gpu, failed};
use crate::api::Device;
use crate::engine;
use crate::hal::{Backend, Queue};
use crate::sys::gl::Gl;
use crate::types::{Result, Sealed, Token, error};

/// OpenCL 1.2 or later as a [`Device`]. Any number of programs and kernels of its context can use its objects. Its
/// stream is an in-order command queue.
///
/// ```no_run
/// use glshare::opencl3::kernel::{ExecuteKernel, Kernel};
/// use glshare::opencl3::program::Program;
/// use glshare::{Device, Headless, OpenCl};
///
/// # fn main() -> Result<(), Box<dyn std::error::Error>> {
/// let context = Headless::new()?;
/// let opencl = OpenCl::new(context.gl())?;
/// let queue = opencl.new_queue()?;
/// let source = "kernel void count(global uint *to) { to[get_global_id(0)] = get_global_id(0); }";
/// let kernel = Kernel::create(&Program::create_and_build_from_source(opencl.context(), source, "")?, "count")?;
///
/// let mut numbers = opencl.create_buffer::<u32>(1000)?;
/// let mut mapped = opencl.map(numbers.overwrite(), &queue)?;
/// // SAFETY: the kernel takes one buffer, and writes one element for each work item.
/// unsafe { ExecuteKernel::new(&kernel).set_arg(&mapped.views().mem()).set_global_work_size(1000).enqueue_nd_range(&queue) }?;
/// mapped.unmap()?;
/// # Ok(())
/// # }
/// ```
#[derive(Clone)]
pub struct OpenCl {
    core: engine::Device,
    backend: Arc<OpenClBackend>,
}

impl OpenCl {
    /// Makes a context on the device that GL runs on, else on the first GPU, else on the first device of any kind.
    pub fn new(gl: &Gl) -> Result<Self> {
        Self::on(gl, Gpu::nearest(gl.context().check()?)?)
    }

    /// Makes a context on this device. It shares with GL's where the driver allows that.
    pub fn with_device(gl: &Gl, device: opencl3::device::Device) -> Result<Self> {
        Self::on(gl, Gpu::describe(device)?)
    }

    /// Works in the context, and on the device, of the caller's queue. The context need not have been made with GL.
    pub fn with_queue(gl: &Gl, queue: &CommandQueue) -> Result<Self> {
        let (current, (gpu, context)) = (gl.context().check()?, device_and_context(queue)?);
        let shares = gpu.check_shares(&context, current);
        Self::build(gl, OpenClBackend::new(gpu, context, shares)?)
    }

    fn on(gl: &Gl, gpu: Gpu) -> Result<Self> {
        let (context, shares) = gpu.create_context(gl.context().check()?)?;
        Self::build(gl, OpenClBackend::new(gpu, context, shares)?)
    }

    fn build(gl: &Gl, backend: Arc<OpenClBackend>) -> Result<Self> {
        Ok(Self { core: engine::Device::new(gl.context(), backend.clone())?, backend })
    }

    /// The devices of every platform. This needs no GL.
    pub fn devices() -> Result<Vec<opencl3::device::Device>> {
        Gpu::all()
    }

    /// The context, to make programs and buffers in.
    pub fn context(&self) -> &Context {
        &self.backend.context.opencl3
    }

    /// The device.
    pub fn device(&self) -> opencl3::device::Device {
        self.backend.context.gpu.device
    }

    /// Makes an in-order queue.
    pub fn new_queue(&self) -> Result<Arc<CommandQueue>> {
        let dimensions = self.device().max_work_item_dimensions().map_err(failed("clGetDeviceInfo"))?;
        Ok(Arc::new(CommandQueue::new(self.backend.context.new_queue()? as _, dimensions)))
    }
}

/// A queue's device and context.
fn device_and_context(queue: &CommandQueue) -> Result<(Gpu, Context)> {
    let (driver, failed) = (Driver::get()?, failed("clGetCommandQueueInfo"));
    let gpu = Gpu::describe(opencl3::device::Device::new(queue.device().map_err(&failed)?))?;
    let raw = queue.context().map_err(&failed)?;
    // SAFETY: the queue keeps its context alive. `Context` gives up the new reference when it is dropped.
    unsafe { call!(driver, clRetainContext(raw as Id)) }?;
    let context = Context::new(raw, &[gpu.device.id()]);
    Ok((gpu, context))
}

/// Takes a reference to a queue that is known only by its handle.
///
/// # Safety
/// The queue must be alive.
#[cfg(feature = "dynamic")]
pub(crate) unsafe fn retain_queue(queue: Id) -> Result<CommandQueue> {
    let driver = Driver::get()?;
    // SAFETY: the caller's contract. `CommandQueue` gives up the new reference when it is dropped.
    unsafe { call!(driver, clRetainCommandQueue(queue)) }
        .map(|()| CommandQueue::new(queue as _, super::backend::DIMENSIONS))
}

impl Sealed for OpenCl {}
impl Device for OpenCl {
    type Stream = Arc<CommandQueue>;

    fn core(&self, _: Token) -> &engine::Device {
        &self.core
    }

    fn with_core(&self, core: engine::Device, _: Token) -> Self {
        Self { core, ..self.clone() }
    }

    fn backend_of(queue: &Arc<CommandQueue>, _: Token) -> Result<Arc<dyn Backend>> {
        let (gpu, context) = device_and_context(queue)?;
        Ok(OpenClBackend::new(gpu, context, Err(error!(NoContext, "there is no GL to share with")))?)
    }

    fn queue(queue: &Arc<CommandQueue>, _: Token) -> Queue {
        Queue { handle: queue.get() as Id, ..Queue::default() }
    }
}

impl fmt::Debug for OpenCl {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("OpenCl").field("name", &self.name()).field("gl", self.gl()).finish()
    }
}
