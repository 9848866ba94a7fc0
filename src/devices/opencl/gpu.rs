//! OpenCL's devices, what each can share with GL, and the making of a context.

use opencl3::context::Context;
use opencl3::device::{CL_DEVICE_TYPE_ALL, CL_DEVICE_TYPE_CPU, CL_DEVICE_TYPE_GPU, Device};
use opencl3::error_codes::ClError;
use opencl3::platform::{Platform, get_platforms};

use super::driver::{Driver, Extensions, Id, ask, call, failure, no_runtime};
use crate::sys::gl::{Current, Uuid, make_gl_symbols_global};
use crate::sys::workarounds::OpenClWorkarounds;
use crate::types::{Error, Format, Result, Shape, ensure, error};

const DEVICE_UUID: u32 = 0x106A;
#[cfg(import)]
const IMPORTED_HANDLE_TYPES: u32 = 0x204F;
const HANDLE_TYPES_OF_LINEAR_IMAGES: u32 = 0x2052;
const CONTEXT_PLATFORM: isize = 0x1084;
const CURRENT_DEVICE_FOR_GL_CONTEXT: u32 = 0x2006;
const GL_CONTEXT: isize = 0x2008;

pub(super) fn failed(call: &'static str) -> impl Fn(ClError) -> Error {
    move |error| failure(call, error.0)
}

pub(super) struct Gpu {
    pub(super) device: Device,
    pub(super) name: String,
    pub(super) uuid: Option<Uuid>,
    pub(super) is_cpu: bool,
    pub(super) workarounds: OpenClWorkarounds,
    pub(super) functions: Extensions,
    /// Acquire and release need no wait by the host, as `cl_khr_gl_event` promises.
    pub(super) orders_itself_with_gl: bool,
    is_gpu: bool,
    platform: Id,
    /// The extensions of the device and of its platform.
    extensions: String,
}

impl Gpu {
    pub(super) fn all() -> Result<Vec<Device>> {
        Driver::get()?;
        // A platform without a device, or a broken one, does not hide the others.
        let platforms = get_platforms().unwrap_or_default();
        let devices =
            platforms.iter().flat_map(|platform| platform.get_devices(CL_DEVICE_TYPE_ALL).unwrap_or_default());
        let devices: Vec<_> = devices.map(Device::new).collect();
        if devices.is_empty() { Err(no_runtime("OpenCL lists no device")) } else { Ok(devices) }
    }

    pub(super) fn describe(device: Device) -> Result<Self> {
        let (driver, failed) = (Driver::get()?, failed("clGetDeviceInfo"));
        let (platform, kind) = (device.platform().map_err(&failed)?, device.dev_type().map_err(&failed)?);
        let extensions =
            [device.extensions().map_err(&failed)?, Platform::new(platform).extensions().map_err(&failed)?];
        let mut this = Self {
            name: device.name().map_err(&failed)?,
            uuid: None,
            is_cpu: kind & CL_DEVICE_TYPE_CPU != 0,
            workarounds: OpenClWorkarounds::detect(
                device.vendor_id().map_err(&failed)?,
                &Platform::new(platform).name().unwrap_or_default(),
            ),
            orders_itself_with_gl: false,
            is_gpu: kind & CL_DEVICE_TYPE_GPU != 0,
            // SAFETY: the loader has just named the platform.
            functions: unsafe { driver.extensions(platform as Id) },
            platform: platform as Id,
            extensions: extensions.join(" "),
            device,
        };
        this.orders_itself_with_gl = this.has("cl_khr_gl_event") && !this.workarounds.acquire_may_not_wait_for_gl;
        if this.has("cl_khr_device_uuid") {
            // SAFETY: the device has just answered other questions.
            this.uuid = unsafe { ask(driver.clGetDeviceInfo, this.id(), DEVICE_UUID) }.ok();
        }
        Ok(this)
    }

    /// The device that GL runs on, else the first GPU, else the first of any kind.
    pub(super) fn nearest(gl: Current<'_>) -> Result<Self> {
        let all = Self::all()?.into_iter().filter_map(|device| Self::describe(device).ok());
        all.min_by_key(|gpu| (!gpu.runs(gl), !gpu.is_gpu)).ok_or_else(|| no_runtime("no OpenCL device answers"))
    }

    pub(super) fn id(&self) -> Id {
        self.device.id() as Id
    }

    pub(super) fn has(&self, extension: &str) -> bool {
        self.extensions.split_whitespace().any(|known| known == extension)
    }

    /// Whether the device lists this kind of external memory. Intel's driver does that, and names no extension for it.
    #[cfg(import)]
    pub(super) fn imports(&self, handle_type: u64) -> bool {
        self.lists(IMPORTED_HANDLE_TYPES, handle_type)
    }

    /// Whether the device takes an image in this kind of external memory to be laid out row by row.
    pub(super) fn assumes_linear_images(&self, handle_type: u64) -> bool {
        self.lists(HANDLE_TYPES_OF_LINEAR_IMAGES, handle_type)
    }

    fn lists(&self, query: u32, handle_type: u64) -> bool {
        // SAFETY: the device is alive. The list has room for more handle types than exist.
        let list =
            Driver::get().and_then(|driver| unsafe { ask::<[u32; 32]>(driver.clGetDeviceInfo, self.id(), query) });
        list.is_ok_and(|list| list.contains(&(handle_type as u32)))
    }

    /// Refuses a shape that the driver would accept and then get wrong.
    pub(super) fn check_holds(&self, shape: &Shape) -> Result<()> {
        let spoilt =
            self.workarounds.corrupts_r16f_images && matches!(shape, Shape::Image(desc) if desc.format == Format::R16F);
        ensure!(
            !spoilt,
            Unsupported,
            "this OpenCL device has no image for a {shape} that its kernels can use: take R32F"
        );
        Ok(())
    }

    /// Checks that OpenCL's GL entry points may be called. PoCL lists neither extension, accepts a GL context anyway,
    /// and then ends the process. NVIDIA's driver shares with GL although it lists only `cl_khr_gl_event`.
    fn check_knows_gl(&self) -> Result<()> {
        let listed = self.has("cl_khr_gl_sharing") || self.has("cl_khr_gl_event");
        ensure!(listed, Unsupported, "OpenCL on \"{}\" lacks cl_khr_gl_sharing", self.name);
        ensure!(
            !self.workarounds.needs_global_gl_symbols || make_gl_symbols_global(),
            Unsupported,
            "OpenCL on \"{}\" shares with GL only through libGL or libOpenGL, and neither is installed",
            self.name
        );
        Ok(())
    }

    fn sharing_properties(&self, gl: Current<'_>) -> [isize; 7] {
        let [context, display_key, display] = gl.native_handles().map(|handle| handle as isize);
        [GL_CONTEXT, context, display_key, display, CONTEXT_PLATFORM, self.platform as isize, 0]
    }

    /// Whether GL runs on this device, by their UUIDs or else by asking the platform.
    fn runs(&self, gl: Current<'_>) -> bool {
        if let Some((own, (gl_gpu, _))) = self.uuid.zip(gl.caps().uuids) {
            return own == gl_gpu;
        }
        let (properties, mut device) = (self.sharing_properties(gl), 0);
        // SAFETY: the platform knows GL, whose context is current; the list ends in 0, and one handle is written.
        let ask = || unsafe {
            call!(
                self.functions,
                clGetGLContextInfoKHR(
                    properties.as_ptr(),
                    CURRENT_DEVICE_FOR_GL_CONTEXT,
                    size_of::<Id>(),
                    &mut device,
                    std::ptr::null_mut()
                )
            )
        };
        self.check_knows_gl().is_ok() && gl.checked("clGetGLContextInfoKHR", ask).is_ok() && device == self.id()
    }

    /// Makes a context that shares with GL if it can, and says why not if it cannot.
    pub(super) fn create_context(&self, gl: Current<'_>) -> Result<(Context, Result<()>)> {
        let create = |properties: &[isize]| {
            Context::from_devices(&[self.device.id()], properties, None, std::ptr::null_mut())
                .map_err(failed("clCreateContext"))
        };
        let sharing = self.check_knows_gl().and_then(|()| {
            ensure!(self.runs(gl), Unsupported, "GL runs on \"{}\", OpenCL on \"{}\"", gl.caps().renderer, self.name);
            gl.checked("clCreateContext", || create(&self.sharing_properties(gl))).map_err(|cause| {
                error!(Unsupported, "OpenCL does not share with this GL context; NVIDIA's does not under EGL ({cause})")
            })
        });
        match sharing {
            Ok(context) => Ok((context, Ok(()))),
            Err(why) => Ok((create(&[CONTEXT_PLATFORM, self.platform as isize, 0])?, Err(why))),
        }
    }

    /// Whether the caller's context was made with a GL context of this share group.
    pub(super) fn check_shares(&self, context: &Context, gl: Current<'_>) -> Result<()> {
        self.check_knows_gl()?;
        let properties = context.properties().unwrap_or_default();
        let shares = properties.chunks(2).any(|pair| matches!(*pair, [GL_CONTEXT, it] if gl.shares_with(it as usize)));
        ensure!(shares, Unsupported, "the OpenCL context was not made with this GL context (CL_GL_CONTEXT_KHR)");
        Ok(())
    }
}
