//! The public type of the CUDA device, and the ways to choose its context.

use std::fmt;
use std::sync::Arc;

use cudarc::driver::sys::CUcontext;
use cudarc::driver::{CudaContext, CudaStream};

use super::backend::CudaBackend;
use super::context::Context;
use super::driver::Driver;
use super::gpu::Gpu;
use super::queue::queue_of;
use crate::api::Device;
use crate::engine;
use crate::hal::{Backend, Queue};
use crate::sys::gl::{Current, Gl};
use crate::types::{Result, Sealed, Token, ensure, error};

/// CUDA as a [`Device`], on the driver API.
///
/// It works in one CUDA context, so a kernel can use plain allocations and GL objects together, whichever were made
/// first. Its streams are cudarc's; wrap a raw `CUstream` with [`CudaContext::wrap_borrowed_stream`]. No call changes
/// which CUDA context is current on the thread, though cudarc's own calls do.
///
/// ```no_run
/// use glshare::cudarc::driver::{LaunchConfig, PushKernelArg};
/// use glshare::{Cuda, Device, Gl};
///
/// # fn main() -> Result<(), Box<dyn std::error::Error>> {
/// # let (vbo, ptx) = (1, "");
/// // SAFETY: the context outlives everything made here, and `vbo` keeps its storage.
/// let (cuda, mut points) = unsafe {
///     let cuda = Cuda::new(&Gl::current()?)?;
///     let points = cuda.register_buffer::<[f32; 4]>(vbo)?;
///     (cuda, points)
/// };
/// let stream = cuda.context().new_stream()?;
/// let kernel = cuda.context().load_module(ptx.into())?.load_function("fill")?;
///
/// let len = points.len() as u32;
/// let mut mapped = cuda.map(points.overwrite(), &stream)?;
/// // SAFETY: the kernel takes a pointer and a length, and stays within it.
/// unsafe { stream.launch_builder(&kernel).arg(&mut mapped.views()).arg(&len).launch(LaunchConfig::for_num_elems(len)) }?;
/// mapped.unmap()?;
/// # Ok(())
/// # }
/// ```
#[derive(Clone)]
pub struct Cuda {
    core: engine::Device,
    backend: Arc<CudaBackend>,
}

impl Cuda {
    /// Uses the primary context of the GPU that GL runs on, which the CUDA runtime and PyTorch use too. If GL runs on
    /// no CUDA GPU, this takes the first, and frames go by the `Staged` route.
    pub fn new(gl: &Gl) -> Result<Self> {
        Self::build(gl, |driver, gl| Context::primary(driver, &Gpu::nearest(driver, gl)?))
    }

    /// Uses the primary context of the GPU with this [`ordinal`](Gpu::ordinal). If GL runs on another, frames go by the
    /// `Staged` route.
    pub fn on_gpu(gl: &Gl, ordinal: usize) -> Result<Self> {
        Self::build(gl, |driver, _| primary_context(driver, ordinal))
    }

    /// Uses the caller's cudarc context. If it is on another GPU than GL's, frames go by the `Staged` route.
    pub fn with_context(gl: &Gl, context: Arc<CudaContext>) -> Result<Self> {
        Self::build(gl, |driver, _| Ok(Context::new(driver, context)))
    }

    /// Uses a context that something else owns, such as a decoder's. It is never destroyed from here.
    ///
    /// # Safety
    /// `context` must be a live context that outlives the result and everything made from it. Drop all that while a GL
    /// context of theirs is current, or drop the [`Gl`] too: otherwise some of it is destroyed only at a later call.
    pub unsafe fn with_raw_context(gl: &Gl, context: CUcontext) -> Result<Self> {
        ensure!(!context.is_null(), InvalidArgument, "the CUDA context is null");
        // SAFETY: the caller's contract.
        Self::build(gl, |driver, _| unsafe { Context::borrowed(driver, context) })
    }

    /// Makes a context of its own with `cuGLCtxCreate`, on the GPU that GL runs on. It is no faster than the primary
    /// context, and cannot use that one's allocations.
    pub fn with_gl_ctx_create(gl: &Gl) -> Result<Self> {
        Self::build(gl, |driver, gl| {
            let gpu = Gpu::nearest(driver, gl)?;
            gpu.shares_with(driver, gl)??;
            Context::for_gl(driver, &gpu, gl)
        })
    }

    fn build(gl: &Gl, context: impl FnOnce(&'static Driver, Current<'_>) -> Result<Context>) -> Result<Self> {
        let (current, driver) = (gl.context().check()?, Driver::get()?);
        let context = context(driver, current)?;
        let gpu = gpu_of(&context)?;
        let shares = gpu.shares_with(driver, current)?;
        let backend = CudaBackend::new(context, gpu, shares);
        Ok(Self { core: engine::Device::new(gl.context(), backend.clone())?, backend })
    }

    /// The GPUs that CUDA can use. This needs no GL.
    pub fn gpus() -> Result<Vec<Gpu>> {
        Gpu::all(Driver::get()?)
    }

    /// The context, to make streams, allocations and modules from.
    pub fn context(&self) -> &Arc<CudaContext> {
        self.backend.context.cudarc()
    }

    /// Names a stream that is known only by its handle.
    ///
    /// # Safety
    /// The stream must be alive.
    #[cfg(feature = "dynamic")]
    pub(crate) unsafe fn raw_queue(&self, stream: usize) -> Queue {
        use super::driver::{call, entered};
        let mut context = self.context().cu_ctx();
        // SAFETY: the stream is alive, and the call writes one handle. If it fails, so will the stream's first use.
        _ = unsafe { entered!(self.backend.context, call, cuStreamGetCtx(stream as _, &mut context)) };
        queue_of(stream as _, context)
    }
}

fn primary_context(driver: &'static Driver, ordinal: usize) -> Result<Context> {
    let all = Gpu::all(driver)?;
    let missing = || error!(InvalidArgument, "there is no GPU {ordinal}: CUDA has {}", all.len());
    Context::primary(driver, all.get(ordinal).ok_or_else(missing)?)
}

/// A back end in a GPU's primary context that needs no GL, and the name of one of that context's streams.
#[cfg(feature = "dynamic")]
pub(crate) fn in_primary_context(stream: usize, ordinal: usize) -> Result<(Arc<dyn Backend>, Queue)> {
    backend_with_queue(primary_context(Driver::get()?, ordinal)?, stream)
}

#[cfg(feature = "dynamic")]
fn backend_with_queue(context: Context, stream: usize) -> Result<(Arc<dyn Backend>, Queue)> {
    let (queue, gpu) = (queue_of(stream as _, context.cudarc().cu_ctx()), gpu_of(&context)?);
    Ok((CudaBackend::new(context, gpu, Ok(())), queue))
}

/// A back end in a stream's context, for a process that has no GL, and that stream. A default stream is that of the
/// current context or, if none is current, of the primary context of the GPU with this ordinal.
///
/// # Safety
/// The stream and its context must outlive the results.
#[cfg(all(feature = "dynamic", import))]
pub(crate) unsafe fn without_gl(stream: usize, ordinal: usize) -> Result<(Arc<dyn Backend>, Queue)> {
    let driver = Driver::get()?;
    // SAFETY: the caller keeps the stream and its context alive, and the call writes one handle.
    let context = unsafe {
        let raw = match stream {
            0..=super::queue::PER_THREAD_STREAM => super::context::current_context()?,
            _ => {
                let mut raw = std::ptr::null_mut();
                super::driver::call!(driver, cuStreamGetCtx(stream as _, &mut raw)).map(|()| Some(raw))?
            }
        };
        raw.map_or_else(|| primary_context(driver, ordinal), |raw| Context::borrowed(driver, raw))?
    };
    backend_with_queue(context, stream)
}

fn gpu_of(context: &Context) -> Result<Gpu> {
    let gpu = Gpu::all(context.driver())?.into_iter().nth(context.cudarc().ordinal());
    gpu.ok_or_else(|| error!(InvalidArgument, "the context is on a GPU that CUDA does not list"))
}

impl Sealed for Cuda {}
impl Device for Cuda {
    type Stream = Arc<CudaStream>;

    fn core(&self, _: Token) -> &engine::Device {
        &self.core
    }

    fn with_core(&self, core: engine::Device, _: Token) -> Self {
        Self { core, ..self.clone() }
    }

    fn backend_of(stream: &Arc<CudaStream>, _: Token) -> Result<Arc<dyn Backend>> {
        let context = Context::new(Driver::get()?, stream.context().clone());
        let gpu = gpu_of(&context)?;
        Ok(CudaBackend::new(context, gpu, Ok(())))
    }

    fn queue(stream: &Arc<CudaStream>, _: Token) -> Queue {
        queue_of(stream.cu_stream(), stream.context().cu_ctx())
    }
}

impl fmt::Debug for Cuda {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Cuda").field("gpu", &self.backend.gpu).field("gl", self.gl()).finish()
    }
}
