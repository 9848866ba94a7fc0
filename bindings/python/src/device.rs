//! The extension's side of `glshare.Device`: it opens a device, and makes objects and rings on it.

use std::sync::Arc;

use glshare::ffi::{self, AnyDevice, Kind, RingEnd};
use glshare::opencl3::command_queue::CommandQueue;
use glshare::ring::{Contents, Delivery};
use glshare::{Cuda, Gl, Host, Route, Routing};
use pyo3::prelude::*;

use crate::desc::{Desc, TARGETS, parse};
use crate::errors::named;
use crate::guarded::{Freed, Guarded, call};
use crate::object::Object;
use crate::ring::End;

impl Freed for AnyDevice {}

#[pyclass(frozen, module = "glshare._glshare")]
pub(crate) struct Device {
    any: Guarded<AnyDevice>,
    /// Keeps the OpenCL queue alive. The package's objects each hold this device, so the queue outlives them.
    _queue: Option<Arc<CommandQueue>>,
    #[pyo3(get)]
    name: String,
    #[pyo3(get)]
    renderer: String,
    /// CUDA's number for the GPU, or OpenCL's `cl_command_queue`.
    #[pyo3(get)]
    native: usize,
}

#[pymethods]
impl Device {
    #[new]
    fn new(py: Python<'_>, api: &str, native: Option<usize>, route: &str) -> PyResult<Self> {
        let open = [("auto".to_owned(), Routing::Auto), ("zero_copy".to_owned(), Routing::ZeroCopy)];
        let forced = Route::ALL.iter().map(|&route| (route.to_string(), Routing::Only(route)));
        let routing = named("the route", route, open.into_iter().chain(forced))?;
        call(py, || {
            // SAFETY: Python cannot enforce the contract, so the manual asks the user not to destroy the context while
            // an object is mapped or in use.
            let gl = unsafe { Gl::current() }?;
            let (any, native, _queue): (AnyDevice, _, _) = match api {
                "cuda" => {
                    let cuda = native.map_or_else(|| Cuda::new(&gl), |ordinal| Cuda::on_gpu(&gl, ordinal))?;
                    (cuda.clone().into(), cuda.context().ordinal(), None)
                }
                "opencl" => {
                    // SAFETY: the package has taken the handle from a live pyopencl queue.
                    let (opencl, queue) = unsafe { ffi::opencl_with_queue(&gl, native.unwrap_or(0)) }?;
                    (opencl.into(), queue.get().expose_provenance(), Some(queue))
                }
                _ => (Host::new(&gl)?.into(), 0, None),
            };
            let (name, renderer) = (any.name().to_owned(), gl.renderer().to_owned());
            Ok(Self { any: Guarded::new(any.with_routing(routing)), _queue, name, renderer, native })
        })
    }

    fn create_texture(&self, py: Python<'_>, desc: Desc) -> PyResult<Object> {
        self.any.with(py, |any| Ok(Object::new(any, ffi::Object::create(any, Kind::Texture(parse(&desc)?))?)))
    }

    fn register_texture(&self, py: Python<'_>, name: u32, target: &str) -> PyResult<Object> {
        let target = named("the target", target, TARGETS)?;
        // SAFETY: the manual asks the user to keep the texture and its storage. Every use checks that too, and misses
        // only new storage of the same size.
        let register = |any: &AnyDevice| unsafe { ffi::Object::register_texture(any, name, target, None) };
        self.any.with(py, |any| Ok(Object::new(any, register(any)?)))
    }

    fn create_buffer(&self, py: Python<'_>, bytes: usize) -> PyResult<Object> {
        let make = |any: &AnyDevice| ffi::Object::create(any, Kind::Buffer(bytes));
        self.any.with(py, |any| Ok(Object::new(any, ffi::Object::lasting(any, true, make)?)))
    }

    fn register_buffer(&self, py: Python<'_>, name: u32) -> PyResult<Object> {
        // SAFETY: the manual asks the user to keep the buffer and its storage, and every use checks its size.
        let make = |any: &AnyDevice| unsafe { ffi::Object::register_buffer(any, name, None) };
        self.any.with(py, |any| Ok(Object::new(any, ffi::Object::lasting(any, false, make)?)))
    }

    /// Makes a ring, and returns its sender and receiver. The caller must keep the stream alive for as long as they
    /// live.
    fn ring(
        &self,
        py: Python<'_>,
        desc: Desc,
        depth: usize,
        latest: bool,
        to_gl: bool,
        stream: usize,
    ) -> PyResult<(End, End)> {
        let delivery = if latest { Delivery::Latest } else { Delivery::Fifo };
        self.any.with(py, |any| {
            // SAFETY: the package's ring classes keep the stream alive until their end is closed.
            let (contents, stream) = (Contents::new().texture(parse(&desc)?), unsafe { any.stream(stream) });
            let (sender, receiver) = RingEnd::pair(any, to_gl, &contents, delivery, depth, stream)?;
            Ok((End::new(sender), End::new(receiver)))
        })
    }
}
