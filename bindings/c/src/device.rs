//! The C functions that make and describe devices, and the meaning of a stream argument on each kind of device.

use std::ffi::{CString, c_char, c_void};
use std::ptr::null_mut;
use std::sync::Arc;

use glshare::ffi::{self, AnyDevice, AnyStream};
use glshare::opencl3::command_queue::CommandQueue;
use glshare::{Cuda, Gl, Host, OpenCl, Route, Routing};

use crate::arguments::{Out, Versioned, constant};
use crate::handles::{self, HandleType};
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
/// Like GLSHARE_ROUTE_AUTO, but an error where frames would be copied.
pub const GLSHARE_ROUTE_ZERO_COPY: u32 = 4;

/// A description of a device. The device owns everything that the pointers point to, until it is destroyed.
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

// SAFETY: the struct starts with its size, and holds integers and pointers with no padding.
unsafe impl Versioned for glshare_device_info {
    const NAME: &str = "glshare_device_info";
}

/// Resolves stream arguments for one device's API.
#[derive(Clone)]
pub(crate) enum Streams {
    Cuda,
    OpenCl(Arc<CommandQueue>),
    Host,
}

impl Streams {
    /// The stream's handle, in one canonical form, so that two names for the same stream compare equal.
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

impl HandleType for Device {
    type Opaque = glshare_device_opaque;
    const NAME: &str = "glshare_device";
    const TAKES_TURNS: bool = true;
}

impl Device {
    /// # Safety
    /// `native` must be null, or a live `CUcontext` or `cl_command_queue`, as `api` requires.
    unsafe fn new(api: u32, native: *mut c_void) -> Result<Self> {
        check_api(api)?;
        // SAFETY: the header requires the app to destroy its handles before their GL context.
        let gl = unsafe { Gl::current() }?;
        let (any, streams): (AnyDevice, _) = match api {
            // SAFETY: the caller guarantees that `native` is null or a CUDA context, which must outlive the device.
            GLSHARE_API_CUDA => (unsafe { cuda(&gl, native) }?.into(), Streams::Cuda),
            GLSHARE_API_OPENCL => {
                // SAFETY: the caller guarantees that `native` is null or a live OpenCL queue.
                let (opencl, queue) = unsafe { ffi::opencl_with_queue(&gl, native.expose_provenance()) }?;
                (opencl.into(), Streams::OpenCl(queue))
            }
            _ => (Host::new(&gl)?.into(), Streams::Host),
        };
        let names = Arc::new([any.name(), gl.renderer()].map(|name| CString::new(name).unwrap_or_default()));
        Ok(Self { any, streams, names })
    }

    /// # Safety
    /// The stream must outlive the call, mapping, step or ring that it is given to.
    pub(crate) unsafe fn stream(&self, stream: *mut c_void) -> AnyStream {
        // SAFETY: the caller guarantees that the stream outlives its use.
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
/// `context`, or the current context if it is null, must outlive the result.
unsafe fn cuda(gl: &Gl, context: *mut c_void) -> glshare::Result<Cuda> {
    match if context.is_null() { ffi::current_cuda_context()? } else { Some(context.cast()) } {
        // SAFETY: the caller guarantees that the context outlives the device.
        Some(context) => unsafe { Cuda::with_raw_context(gl, context) },
        None => Cuda::new(gl),
    }
}

pub(crate) fn check_api(api: u32) -> Result<()> {
    constant(api, "GLSHARE_API_", [GLSHARE_API_CUDA, GLSHARE_API_OPENCL, GLSHARE_API_HOST].map(|api| (api, ())))
}

const ROUTES: [(u32, Route); 3] = [
    (GLSHARE_ROUTE_REGISTERED, Route::Registered),
    (GLSHARE_ROUTE_EXTERNAL, Route::External),
    (GLSHARE_ROUTE_STAGED, Route::Staged),
];

pub(crate) fn routing(route: u32) -> Result<Routing> {
    let open = [(GLSHARE_ROUTE_AUTO, Routing::Auto), (GLSHARE_ROUTE_ZERO_COPY, Routing::ZeroCopy)];
    let forced = ROUTES.map(|(code, route)| (code, Routing::Only(route)));
    constant(route, "GLSHARE_ROUTE_", open.into_iter().chain(forced))
}

pub(crate) fn route_code(route: Route) -> u32 {
    ROUTES.iter().find(|(_, known)| *known == route).map_or(GLSHARE_ROUTE_AUTO, |(code, _)| *code)
}

/// Makes a device for a GLSHARE_API_ constant and the GL context that is current. `native` may be null.
///
/// CUDA: `native` is the CUcontext to work in. Null selects the current context, such as the one from cudaSetDevice, or
/// if there is none, the primary context of the GPU that GL runs on. The app's own context must outlive everything that
/// is made from the device. After cudaDeviceReset, those handles give GLSHARE_ERROR_DEVICE_LOST and can only be
/// destroyed. No glshare call changes which context is current.
///
/// OpenCL: `native` is a cl_command_queue, whose context and device are used. With null, glshare makes a context and a
/// queue, on the device that GL runs on if there is one.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn glshare_device_create(
    api: u32,
    native: *mut c_void,
    device: *mut glshare_device,
) -> glshare_status {
    // SAFETY: the header requires `device` to be writable, and `native` to be null or a live handle of that API.
    call(|| unsafe { Out::new(device, "device")?.set(handles::insert(Device::new(api, native)?)) })
}

/// Fills in `info`, whose `size` must be set.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn glshare_device_describe(
    device: glshare_device,
    info: *mut glshare_device_info,
) -> glshare_status {
    // SAFETY: the header requires `info` to have as many writable bytes as its `size` says.
    call(|| handles::with(device, |device: &mut Device| unsafe { device.info().write(info) }))
}

/// Restricts the routes of everything that is made from the device from now on, with a GLSHARE_ROUTE_ constant.
#[unsafe(no_mangle)]
pub extern "C" fn glshare_device_set_route(device: glshare_device, route: u32) -> glshare_status {
    call(|| {
        let routing = routing(route)?;
        handles::with(device, |device: &mut Device| {
            device.any = device.any.with_routing(routing);
            Ok(())
        })
    })
}

/// Turns pacing on (1) or off (0) for everything that has been or will be made from the device. With pacing, the host
/// waits for the last hand-off's work before it begins the next. Turn it on if a frame's work is forked to other
/// streams and joined by events: with many such frames queued, each costs a whole time slice of the GPU, about 2 ms.
#[unsafe(no_mangle)]
pub extern "C" fn glshare_device_set_paced(device: glshare_device, paced: i32) -> glshare_status {
    call(|| {
        handles::with(device, |device: &mut Device| {
            device.any.set_paced(paced != 0);
            Ok(())
        })
    })
}

/// Destroys the device's handle. Objects, ping-pongs and rings that were made from it keep working.
#[unsafe(no_mangle)]
pub extern "C" fn glshare_device_destroy(device: glshare_device) -> glshare_status {
    call(|| handles::destroy::<Device>(device))
}
