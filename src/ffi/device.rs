//! A device of any API, and the hand-off of a batch.

use std::sync::Arc;

use opencl3::command_queue::CommandQueue;

use super::{Access, Object};
use crate::backend::{Queue, StreamBackend};
use crate::cuda::Cuda;
use crate::device::Device;
use crate::host::Host;
use crate::opencl::OpenCl;
use crate::raw::{self, Objects};
use crate::sys::gl::Gl;
use crate::types::error::{Result, ensure};
use crate::types::sealed::{Sealed, TOKEN, Token};

pub use crate::cuda::context::current_context as current_cuda_context;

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
    let queue = Arc::new(unsafe { crate::opencl::retain_queue(queue) }?);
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
    core: raw::Device,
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

struct Visits<F>(F);

impl<F: FnMut(&mut dyn FnMut(&mut Object, Access))> Objects for Visits<F> {
    fn visit(&mut self, visitor: &mut dyn FnMut(&mut raw::Object, Access)) {
        (self.0)(&mut |object, access| visitor(&mut object.raw, access));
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
        // SAFETY: the caller's contract.
        AnyStream(unsafe { self.core.api.adopt_queue(handle) })
    }

    /// Hands objects to the device. `batch` visits the same distinct objects, in the same order, on every call.
    pub fn acquire(&self, stream: AnyStream, mut batch: impl FnMut(&mut dyn FnMut(&mut Object, Access))) -> Result<()> {
        let mut checked = Ok(());
        batch(&mut |object, _| checked = checked.clone().and_then(|()| object.check_unmapped()));
        checked?;
        self.core.acquire(&mut Visits(&mut batch), stream.0)?;
        batch(&mut |object, _| object.stream = stream);
        Ok(())
    }

    /// Hands mapped objects back to GL, from one batch or several. The access that `batch` gives is not looked at.
    pub fn release(&self, stream: AnyStream, mut batch: impl FnMut(&mut dyn FnMut(&mut Object, Access))) -> Result<()> {
        let (mut checked, mut strayed) = (Ok(()), false);
        batch(&mut |object, _| {
            strayed |= object.stream != stream;
            checked = checked.clone().and_then(|()| {
                let gl = object.raw.gl_object();
                ensure!(object.raw.device().is(&self.core), InvalidArgument, "{gl} was made by another device");
                object.view().map(drop)
            });
        });
        checked?;
        // The stream that they were mapped on may still be copying, and may be gone, so no event can be put on it.
        if strayed {
            self.core.exporter.watch(self.core.api.finish(None))?;
        }
        self.core.release(&mut Visits(batch), stream.0)
    }
}

impl Sealed for AnyDevice {}
impl Device for AnyDevice {
    type Stream = AnyStream;

    fn core(&self, _: Token) -> &raw::Device {
        &self.core
    }

    fn with_core(&self, core: raw::Device, _: Token) -> Self {
        Self { core, typed: self.typed.clone() }
    }

    fn backend_of(_: &AnyStream, _: Token) -> Result<StreamBackend> {
        Err(crate::types::error::error!(Unsupported, "a raw stream does not say which API it is of"))
    }

    fn queue(stream: &AnyStream, _: Token) -> Queue {
        stream.0
    }
}
