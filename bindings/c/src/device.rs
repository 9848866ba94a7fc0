//! Devices, and what a stream argument means on each.

use std::ffi::{CString, c_char, c_void};
use std::ptr::null_mut;
use std::sync::Arc;

use glshare::ffi::{self, AnyDevice, AnyStream};
use glshare::opencl3::command_queue::CommandQueue;
use glshare::{Cuda, Device as _, Gl, Host, OpenCl, Route, Routing};

use crate::arguments::{Out, Versioned, constant};
use crate::handles::{self, Held};
use crate::status::{Result, call, glshare_status};

pub struct glshare_device_opaque;
/// A compute API paired with a GL context.
pub type glshare_device = *mut glshare_device_opaque;

pub const GLSHARE_API_CUDA: u32 = 1;
pub const GLSHARE_API_OPENCL: u32 = 2;
/// The CPU. It works with any GL.
pub const GLSHARE_API_HOST: u32 = 3;

/// The best route that works, or the one that the variable GLSHARE_ROUTE names.
pub const GLSHARE_ROUTE_AUTO: u32 = 0;
/// The driver's own interop.
pub const GLSHARE_ROUTE_REGISTERED: u32 = 1;
/// Memory and semaphores that both sides import, which lets ping-pongs and rings keep several frames in flight.
pub const GLSHARE_ROUTE_EXTERNAL: u32 = 2;
/// Copies through host memory. It works wherever GL runs.
pub const GLSHARE_ROUTE_STAGED: u32 = 3;
/// As GLSHARE_ROUTE_AUTO, but an error where frames would be copied.
pub const GLSHARE_ROUTE_ZERO_COPY: u32 = 4;

/// What a device is. Its pointers are the device's, and last as long as it does.
#[repr(C)]
pub struct glshare_device_info {
    pub size: usize,
    /// The name of the GPU or processor.
    pub name: *const c_char,
    /// GL_RENDERER.
    pub renderer: *const c_char,
    /// The CUcontext or cl_context.
    pub context: *mut c_void,
    /// OpenCL: the cl_device_id.
    pub cl_device: *mut c_void,
    /// OpenCL: the cl_command_queue that stream 0 stands for.
    pub cl_queue: *mut c_void,
    /// A GLSHARE_API_ constant.
    pub api: u32,
    /// CUDA: the GPU's number, for cudaSetDevice.
    pub cuda_device: i32,
}

// SAFETY: it starts with its size, and holds integers and pointers with no padding.
unsafe impl Versioned for glshare_device_info {
    const NAME: &str = "glshare_device_info";
}

/// A device's API, with what its stream 0 stands for. It can go to any thread.
#[derive(Clone)]
pub(crate) enum Streams {
    Cuda,
    OpenCl(Arc<CommandQueue>),
    Host,
}

impl Streams {
    /// The same number for every way to name one stream.
    pub(crate) fn resolve(&self, stream: *mut c_void) -> usize {
        const CU_STREAM_LEGACY: usize = 1;
        match (self, stream.expose_provenance()) {
            (Self::Host, _) | (Self::Cuda, CU_STREAM_LEGACY) => 0,
            (Self::OpenCl(queue), 0) => queue.get().expose_provenance(),
            (_, handle) => handle,
        }
    }
}

#[derive(Clone)]
pub(crate) struct Device {
    pub(crate) any: AnyDevice,
    pub(crate) streams: Streams,
    /// The device's name and the renderer's.
    names: Arc<[CString; 2]>,
}

impl Held for Device {
    type Opaque = glshare_device_opaque;
    const NAME: &str = "glshare_device";
}

impl Device {
    /// # Safety
    /// `native` must be what `glshare_device_create` says.
    unsafe fn new(api: u32, native: *mut c_void) -> Result<Self> {
        constant(api, "GLSHARE_API_", [GLSHARE_API_CUDA, GLSHARE_API_OPENCL, GLSHARE_API_HOST].map(|api| (api, ())))?;
        // SAFETY: the header has the app destroy its handles before their context.
        let gl = unsafe { Gl::current() }?;
        let (any, streams): (AnyDevice, _) = match api {
            // SAFETY: the caller's contract.
            GLSHARE_API_CUDA => (unsafe { cuda(&gl, native) }?.into(), Streams::Cuda),
            GLSHARE_API_OPENCL => {
                // SAFETY: the caller's contract.
                let (opencl, queue) = unsafe { ffi::opencl_with_queue(&gl, native.expose_provenance()) }?;
                (opencl.into(), Streams::OpenCl(queue))
            }
            _ => (Host::new(&gl)?.into(), Streams::Host),
        };
        let names = Arc::new([any.name(), gl.renderer()].map(|name| CString::new(name).unwrap_or_default()));
        Ok(Self { any, streams, names })
    }

    /// # Safety
    /// The stream must live as long as the header says.
    pub(crate) unsafe fn stream(&self, stream: *mut c_void) -> AnyStream {
        // SAFETY: the caller's contract.
        unsafe { self.any.stream(self.streams.resolve(stream)) }
    }

    fn info(&self) -> glshare_device_info {
        let (cuda, opencl) = (self.any.cuda().map(Cuda::context), self.any.opencl());
        let cl_context = opencl.map(|opencl| opencl.context().get());
        glshare_device_info {
            size: 0,
            name: self.names[0].as_ptr(),
            renderer: self.names[1].as_ptr(),
            context: cuda.map(|context| context.cu_ctx().cast()).or(cl_context).unwrap_or(null_mut()),
            cl_device: opencl.map(OpenCl::device).map_or(null_mut(), |device| device.id()),
            cl_queue: std::ptr::with_exposed_provenance_mut(self.streams.resolve(null_mut())),
            api: match self.streams {
                Streams::Cuda => GLSHARE_API_CUDA,
                Streams::OpenCl(_) => GLSHARE_API_OPENCL,
                Streams::Host => GLSHARE_API_HOST,
            },
            cuda_device: cuda.map_or(0, |context| context.ordinal() as i32),
        }
    }
}

/// # Safety
/// `context` must be null, or a context that outlives the result. So must the current one.
unsafe fn cuda(gl: &Gl, context: *mut c_void) -> glshare::Result<Cuda> {
    match if context.is_null() { ffi::current_cuda_context()? } else { Some(context.cast()) } {
        // SAFETY: the caller's contract.
        Some(context) => unsafe { Cuda::with_raw_context(gl, context) },
        None => Cuda::new(gl),
    }
}

const ROUTES: [(u32, Route); 3] = [
    (GLSHARE_ROUTE_REGISTERED, Route::Registered),
    (GLSHARE_ROUTE_EXTERNAL, Route::External),
    (GLSHARE_ROUTE_STAGED, Route::Staged),
];

pub(crate) fn route_code(route: Route) -> u32 {
    ROUTES.iter().find(|(_, known)| *known == route).map_or(GLSHARE_ROUTE_AUTO, |(code, _)| *code)
}

/// Pairs a GLSHARE_API_ with the GL context that is current. `native` may be null.
///
/// CUDA: `native` is the CUcontext to work in. With null it is the one that is current, as after cudaSetDevice; and if
/// none is, the primary context of the GPU that GL runs on. A context of the app's must outlive all that is made from
/// the device, so destroy that before cudaDeviceReset. No call changes which context is current.
///
/// OpenCL: `native` is a cl_command_queue whose context and device are used. With null, both are made, on the device
/// that GL runs on if there is one.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn glshare_device_create(
    api: u32,
    native: *mut c_void,
    device: *mut glshare_device,
) -> glshare_status {
    // SAFETY: the caller's contract.
    call(|| unsafe { Out::new(device, "device")?.set(handles::insert(Device::new(api, native)?)) })
}

/// Fills in `info`, whose `size` must be set.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn glshare_device_describe(
    device: glshare_device,
    info: *mut glshare_device_info,
) -> glshare_status {
    // SAFETY: the caller's contract.
    call(|| handles::with(device, |device: &mut Device| unsafe { device.info().write(info) }))
}

/// Chooses, by a GLSHARE_ROUTE_ constant, the routes that what is made from now on may take.
#[unsafe(no_mangle)]
pub extern "C" fn glshare_device_set_route(device: glshare_device, route: u32) -> glshare_status {
    call(|| {
        let open = [(GLSHARE_ROUTE_AUTO, Routing::Auto), (GLSHARE_ROUTE_ZERO_COPY, Routing::ZeroCopy)];
        let forced = ROUTES.map(|(code, route)| (code, Routing::Only(route)));
        let routing = constant(route, "GLSHARE_ROUTE_", open.into_iter().chain(forced))?;
        handles::with(device, |device: &mut Device| {
            device.any = device.any.with_routing(routing);
            Ok(())
        })
    })
}

/// What was made from the device goes on working.
#[unsafe(no_mangle)]
pub extern "C" fn glshare_device_destroy(device: glshare_device) -> glshare_status {
    call(|| handles::destroy::<Device>(device))
}
