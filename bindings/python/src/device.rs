//! The extension's side of `glshare.Device`: it opens a device, and makes objects and rings on it.

use std::sync::Arc;

use glshare::ffi::{self, AnyDevice, Kind, RingEnd};
use glshare::opencl3::command_queue::CommandQueue;
use glshare::{Cuda, Host, Route, Routing};
use pyo3::prelude::*;

use crate::context::current_gl;
use crate::desc::{Contents, Desc, Plan, TARGETS, parse};
use crate::errors::{Result, named};
use crate::guarded::{Freed, Guarded, call};
use crate::mapping::Mapping;
use crate::object::Object;
use crate::ping_pong::{PingPong, Settings};
use crate::ring::{End, Ring};
use crate::transfer::{self, Job, Stream};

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

/// Blocks until a stream of this GPU is idle.
#[pyfunction]
pub(crate) fn wait_for_cuda_stream(py: Python<'_>, gpu: usize, stream: usize) -> PyResult<()> {
    // SAFETY: the array that names the stream keeps it alive, as the array interface requires.
    call(py, || Ok(unsafe { ffi::wait_for_cuda_stream(stream, gpu) }?))
}

impl Device {
    /// Runs `work` without the GIL. Other threads can use the device meanwhile.
    pub(crate) fn with<R: Send>(
        &self,
        py: Python<'_>,
        work: impl FnOnce(&AnyDevice) -> Result<R> + Send,
    ) -> PyResult<R> {
        call(py, || work(&self.any.ask(|any| Ok(any.clone()))?).map_err(|failure| self.any.blame_thread(failure)))
    }
}

#[pymethods]
impl Device {
    #[new]
    fn new(py: Python<'_>, api: &str, native: Option<usize>, route: &str) -> PyResult<Self> {
        let open = [("auto".to_owned(), Routing::Auto), ("zero_copy".to_owned(), Routing::ZeroCopy)];
        let forced = Route::ALL.iter().map(|&route| (route.to_string(), Routing::Only(route)));
        let routing = named("the route", route, open.into_iter().chain(forced))?;
        call(py, || {
            let gl = current_gl()?;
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
        self.with(py, |any| Ok(Object::new(any, ffi::Object::create(any, Kind::Texture(parse(&desc)?))?)))
    }

    fn register_texture(&self, py: Python<'_>, name: u32, target: &str) -> PyResult<Object> {
        let target = named("the target", target, TARGETS)?;
        // SAFETY: the manual asks the user to keep the texture and its storage. Every use checks that too, and misses
        // only new storage of the same size.
        let register = |any: &AnyDevice| unsafe { ffi::Object::register_texture(any, name, target, None) };
        self.with(py, |any| Ok(Object::new(any, register(any)?)))
    }

    fn create_buffer(&self, py: Python<'_>, bytes: usize) -> PyResult<Object> {
        let make = |any: &AnyDevice| ffi::Object::create(any, Kind::Buffer(bytes));
        self.with(py, |any| Ok(Object::new(any, ffi::Object::lasting(any, true, make)?)))
    }

    fn register_buffer(&self, py: Python<'_>, name: u32) -> PyResult<Object> {
        // SAFETY: the manual asks the user to keep the buffer and its storage, and every use checks its size.
        let make = |any: &AnyDevice| unsafe { ffi::Object::register_buffer(any, name, None) };
        self.with(py, |any| Ok(Object::new(any, ffi::Object::lasting(any, false, make)?)))
    }

    /// Whether GL's work can be done on this thread now.
    fn is_current(&self, py: Python<'_>) -> PyResult<bool> {
        self.with(py, |any| Ok(ffi::is_current(any.gl())))
    }

    /// Hands objects to the device, each in its mode. The caller keeps the stream alive until the mapping ends.
    fn map(&self, py: Python<'_>, objects: Vec<Py<Object>>, modes: Vec<String>, stream: usize) -> PyResult<Mapping> {
        let objects = Object::shared_of(&objects);
        self.with(py, |any| Mapping::begin(any, objects, &modes, stream))
    }

    /// Does one job for each object, all in one hand-off.
    fn copy(&self, py: Python<'_>, objects: Vec<Py<Object>>, jobs: Vec<Job>, stream: Stream) -> PyResult<()> {
        let objects = Object::shared_of(&objects);
        self.with(py, |any| {
            Guarded::ask_all(&objects, |all| {
                transfer::run_all(any, all.into_iter().map(|shared| &mut shared.value).collect(), &jobs, stream)
            })
        })
    }

    fn ping_pong(&self, py: Python<'_>, contents: &Contents, settings: Settings) -> PyResult<PingPong> {
        self.with(py, |any| PingPong::new(any, &contents.kinds(), settings))
    }

    /// Makes a ring, and returns its sender and receiver. The caller must keep the stream alive for as long as they
    /// live.
    fn ring(&self, py: Python<'_>, plan: Plan, to_gl: bool, stream: usize) -> PyResult<(End, End)> {
        let (contents, delivery, depth) = plan.parts();
        self.with(py, |any| {
            // SAFETY: the package's ring classes keep the stream alive until their end is closed.
            let stream = unsafe { any.stream(stream) };
            let (sender, receiver) = RingEnd::pair(any, to_gl, contents, delivery, depth, stream)?;
            Ok((End::new(Ring::Local(sender), !to_gl), End::new(Ring::Local(receiver), to_gl)))
        })
    }
}
