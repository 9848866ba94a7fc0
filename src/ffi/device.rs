//! A device whose API is chosen at run time, and its streams as raw handles.

use std::sync::Arc;

use opencl3::command_queue::CommandQueue;

use crate::api::Device;
use crate::devices::cuda::{self, Cuda};
use crate::devices::host::Host;
use crate::devices::opencl::{self, OpenCl};
use crate::engine;
use crate::hal::Queue;
use crate::sys::gl::Gl;
use crate::types::{Result, Routing, TOKEN};

/// The CUDA context that is current on this thread, if one is.
pub fn current_cuda_context() -> Result<Option<cudarc::driver::sys::CUcontext>> {
    cuda::current_context()
}

/// Blocks until a `CUstream` is idle. A default stream is that of the primary context of the GPU numbered `gpu`.
///
/// # Safety
/// The stream must be alive.
pub unsafe fn wait_for_cuda_stream(stream: usize, gpu: usize) -> Result<()> {
    let (backend, queue) = cuda::in_primary_context(stream, gpu)?;
    backend.check_queue(queue).and_then(|()| backend.wait_queue(queue))
}

/// An OpenCL device in the context of a `cl_command_queue`, and a reference to that queue. With 0, both are new.
///
/// # Safety
/// The queue must be alive.
pub unsafe fn opencl_with_queue(gl: &Gl, queue: usize) -> Result<(OpenCl, Arc<CommandQueue>)> {
    if queue == 0 {
        let opencl = OpenCl::new(gl)?;
        return opencl.new_queue().map(|queue| (opencl, queue));
    }
    // SAFETY: the caller's contract.
    let queue = Arc::new(unsafe { opencl::retain_queue(queue) }?);
    Ok((OpenCl::with_queue(gl, &queue)?, queue))
}

#[derive(Clone)]
enum Typed {
    Cuda(Cuda),
    OpenCl(OpenCl),
    Host,
}

/// [`Cuda`], [`OpenCl`] or [`Host`].
#[derive(Clone)]
pub struct AnyDevice {
    pub(super) core: engine::Device,
    typed: Typed,
}

/// A `CUstream`, a `cl_command_queue`, or nothing for the host. It keeps nothing alive.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct AnyStream(pub(super) Queue);

impl AnyStream {
    /// The driver's handle.
    pub fn handle(self) -> usize {
        self.0.handle
    }
}

impl From<Cuda> for AnyDevice {
    fn from(cuda: Cuda) -> Self {
        Self { core: cuda.core(TOKEN).clone(), typed: Typed::Cuda(cuda) }
    }
}

impl From<OpenCl> for AnyDevice {
    fn from(opencl: OpenCl) -> Self {
        Self { core: opencl.core(TOKEN).clone(), typed: Typed::OpenCl(opencl) }
    }
}

impl From<Host> for AnyDevice {
    fn from(host: Host) -> Self {
        Self { core: host.core(TOKEN).clone(), typed: Typed::Host }
    }
}

impl AnyDevice {
    /// The CUDA device that this is.
    pub fn cuda(&self) -> Option<&Cuda> {
        if let Typed::Cuda(cuda) = &self.typed { Some(cuda) } else { None }
    }

    /// The OpenCL device that this is.
    pub fn opencl(&self) -> Option<&OpenCl> {
        if let Typed::OpenCl(opencl) = &self.typed { Some(opencl) } else { None }
    }

    /// For CUDA, 0 and 1 are the legacy stream of the device's context, and 2 is its per-thread stream. A stream of
    /// another context is refused where it is used.
    ///
    /// # Safety
    /// The stream must be alive whenever the result, or a mapping, step or ring that was given it, is used.
    pub unsafe fn stream(&self, handle: usize) -> AnyStream {
        AnyStream(match &self.typed {
            // SAFETY: the caller keeps the stream alive.
            Typed::Cuda(cuda) => unsafe { cuda.raw_queue(handle) },
            Typed::OpenCl(_) => Queue { handle, ..Queue::default() },
            Typed::Host => Queue::default(),
        })
    }

    /// The library's own stream, which has none of the app's work to wait for.
    pub fn own_stream(&self) -> AnyStream {
        AnyStream(self.core.own_queue())
    }

    /// Whether the host memory at this address is known to be pageable, so that no stream can be writing it.
    pub fn is_pageable(&self, address: u64) -> bool {
        self.cuda().is_some() && self.core.backend.check_reachable(address, 1).is_err()
    }

    /// The name of the GPU or processor.
    pub fn name(&self) -> &str {
        &self.core.backend.info().name
    }

    /// The GL context that the device was made with.
    pub fn gl(&self) -> &Gl {
        self.core.gl.as_gl()
    }

    /// See [`Device::set_paced`].
    pub fn set_paced(&self, paced: bool) {
        self.core.paced.store(paced, std::sync::atomic::Ordering::Relaxed);
    }

    /// A handle to the same device that makes its objects on other routes.
    pub fn with_routing(&self, routing: Routing) -> Self {
        Self { core: self.core.with_routing(routing), typed: self.typed.clone() }
    }
}
