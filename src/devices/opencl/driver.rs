//! The ICD loader's entry points, with handles as plain integers. Extension functions are found for each platform.

use std::ffi::{CStr, c_char, c_void};
use std::sync::OnceLock;

use libloading::Library;
use opencl3::error_codes::*;
use opencl3::memory::{cl_image_desc, cl_image_format};

use crate::types::{Error, ErrorKind, Result, error};

/// Any OpenCL object.
pub(super) type Id = usize;
/// An empty list of events to wait for, and no event to return.
pub(super) const NO_EVENTS: *const Id = std::ptr::null();
pub(super) const NO_EVENT: *mut Id = std::ptr::null_mut();

/// One of the `clGet…Info` calls.
pub(super) type Info = unsafe extern "system" fn(Id, u32, usize, *mut c_void, *mut usize) -> i32;
type Triple = *const [usize; 3];

macro_rules! table {
    ($table:ident { $($name:ident($($argument:ty),*) -> $result:ty;)+ }) => {
        #[allow(non_snake_case)]
        #[cfg_attr(not(import), allow(dead_code))]
        pub(super) struct $table {
            $(pub(super) $name: Option<unsafe extern "system" fn($($argument),*) -> $result>,)+
        }

        impl $table {
            /// # Safety
            /// `find` must give the named function or null, and its library must stay loaded.
            pub(super) unsafe fn bind(find: impl Fn(&CStr) -> *const c_void) -> Self {
                let find = |name: &str| CStr::from_bytes_with_nul(name.as_bytes()).map_or(std::ptr::null(), &find);
                // SAFETY: these are the signatures in the OpenCL headers, and null becomes `None`.
                unsafe {
                    Self { $($name: std::mem::transmute::<*const c_void, Option<unsafe extern "system" fn($($argument),*) -> $result>>(find(concat!(stringify!($name), "\0"))),)+ }
                }
            }
        }
    };
}

table!(Driver {
    clGetExtensionFunctionAddressForPlatform(Id, *const c_char) -> *const c_void;
    clGetDeviceInfo(Id, u32, usize, *mut c_void, *mut usize) -> i32;
    clRetainContext(Id) -> i32;
    clCreateCommandQueue(Id, Id, u64, *mut i32) -> Id;
    clGetCommandQueueInfo(Id, u32, usize, *mut c_void, *mut usize) -> i32;
    clRetainCommandQueue(Id) -> i32;
    clReleaseCommandQueue(Id) -> i32;
    clFlush(Id) -> i32;
    clFinish(Id) -> i32;
    clEnqueueMarkerWithWaitList(Id, u32, *const Id, *mut Id) -> i32;
    clEnqueueBarrierWithWaitList(Id, u32, *const Id, *mut Id) -> i32;
    clGetEventInfo(Id, u32, usize, *mut c_void, *mut usize) -> i32;
    clWaitForEvents(u32, *const Id) -> i32;
    clReleaseEvent(Id) -> i32;

    clCreateBuffer(Id, u64, usize, *mut c_void, *mut i32) -> Id;
    clCreateImage(Id, u64, *const cl_image_format, *const cl_image_desc, *mut c_void, *mut i32) -> Id;
    clCreateBufferWithProperties(Id, *const u64, u64, usize, *mut c_void, *mut i32) -> Id;
    clCreateImageWithProperties(Id, *const u64, u64, *const cl_image_format, *const cl_image_desc, *mut c_void, *mut i32) -> Id;
    clGetMemObjectInfo(Id, u32, usize, *mut c_void, *mut usize) -> i32;
    clGetImageInfo(Id, u32, usize, *mut c_void, *mut usize) -> i32;
    clReleaseMemObject(Id) -> i32;
    clEnqueueFillBuffer(Id, Id, *const u8, usize, usize, usize, u32, *const Id, *mut Id) -> i32;
    clEnqueueFillImage(Id, Id, *const [u32; 4], Triple, Triple, u32, *const Id, *mut Id) -> i32;
    clEnqueueReadBuffer(Id, Id, u32, usize, usize, *mut u8, u32, *const Id, *mut Id) -> i32;
    clEnqueueWriteBuffer(Id, Id, u32, usize, usize, *const u8, u32, *const Id, *mut Id) -> i32;
    clEnqueueCopyBuffer(Id, Id, Id, usize, usize, usize, u32, *const Id, *mut Id) -> i32;
    clEnqueueReadImage(Id, Id, u32, Triple, Triple, usize, usize, *mut u8, u32, *const Id, *mut Id) -> i32;
    clEnqueueWriteImage(Id, Id, u32, Triple, Triple, usize, usize, *const u8, u32, *const Id, *mut Id) -> i32;
    clEnqueueCopyImage(Id, Id, Id, Triple, Triple, Triple, u32, *const Id, *mut Id) -> i32;
    clEnqueueCopyBufferRect(Id, Id, Id, Triple, Triple, Triple, usize, usize, usize, usize, u32, *const Id, *mut Id) -> i32;
    clEnqueueCopyImageToBuffer(Id, Id, Id, Triple, Triple, usize, u32, *const Id, *mut Id) -> i32;
    clEnqueueCopyBufferToImage(Id, Id, Id, usize, Triple, Triple, u32, *const Id, *mut Id) -> i32;
    clEnqueueMapBuffer(Id, Id, u32, u64, usize, usize, u32, *const Id, *mut Id, *mut i32) -> *mut c_void;
    clEnqueueUnmapMemObject(Id, Id, *mut c_void, u32, *const Id, *mut Id) -> i32;

    clCreateProgramWithSource(Id, u32, *const *const u8, *const usize, *mut i32) -> Id;
    clBuildProgram(Id, u32, *const Id, *const c_char, Id, Id) -> i32;
    clGetProgramBuildInfo(Id, Id, u32, usize, *mut u8, *mut usize) -> i32;
    clReleaseProgram(Id) -> i32;
    clCreateKernel(Id, *const c_char, *mut i32) -> Id;
    clReleaseKernel(Id) -> i32;
    clSetKernelArg(Id, u32, usize, *const c_void) -> i32;
    clEnqueueNDRangeKernel(Id, Id, u32, Triple, Triple, Triple, u32, *const Id, *mut Id) -> i32;

    clCreateFromGLBuffer(Id, u64, u32, *mut i32) -> Id;
    clCreateFromGLTexture(Id, u64, u32, i32, u32, *mut i32) -> Id;
    clCreateFromGLRenderbuffer(Id, u64, u32, *mut i32) -> Id;
    clEnqueueAcquireGLObjects(Id, u32, *const Id, u32, *const Id, *mut Id) -> i32;
    clEnqueueReleaseGLObjects(Id, u32, *const Id, u32, *const Id, *mut Id) -> i32;
});

table!(Extensions {
    clGetGLContextInfoKHR(*const isize, u32, usize, *mut Id, *mut usize) -> i32;
    clEnqueueAcquireExternalMemObjectsKHR(Id, u32, *const Id, u32, *const Id, *mut Id) -> i32;
    clEnqueueReleaseExternalMemObjectsKHR(Id, u32, *const Id, u32, *const Id, *mut Id) -> i32;
    clCreateSemaphoreWithPropertiesKHR(Id, *const u64, *mut i32) -> Id;
    clEnqueueWaitSemaphoresKHR(Id, u32, *const Id, *const u64, u32, *const Id, *mut Id) -> i32;
    clEnqueueSignalSemaphoresKHR(Id, u32, *const Id, *const u64, u32, *const Id, *mut Id) -> i32;
    clReleaseSemaphoreKHR(Id) -> i32;
    clImportMemoryARM(Id, u64, *const isize, *mut c_void, usize, *mut i32) -> Id;
    clCreateFromEGLImageKHR(Id, usize, usize, u64, *const isize, *mut i32) -> Id;
    clEnqueueAcquireEGLObjectsKHR(Id, u32, *const Id, u32, *const Id, *mut Id) -> i32;
    clEnqueueReleaseEGLObjectsKHR(Id, u32, *const Id, u32, *const Id, *mut Id) -> i32;
});

/// Calls a table's function that returns a status, inside the caller's `unsafe` block.
macro_rules! call {
    ($table:expr, $name:ident($($argument:expr),* $(,)?)) => {
        $crate::devices::opencl::driver::found($table.$name, stringify!($name))
            .and_then(|function| $crate::devices::opencl::driver::check(stringify!($name), function($($argument),*)))
    };
}

/// As `call!`, for a function that returns a new object and writes its status to a last argument.
macro_rules! make {
    ($table:expr, $name:ident($($argument:expr),* $(,)?)) => {
        $crate::devices::opencl::driver::found($table.$name, stringify!($name)).and_then(|function| {
            let mut status = 0;
            let made = function($($argument,)* &mut status);
            $crate::devices::opencl::driver::check(stringify!($name), status).map(|()| made)
        })
    };
}

pub(super) use {call, make};

pub(super) fn found<F>(function: Option<F>, name: &str) -> Result<F> {
    function.ok_or_else(|| error!(Unsupported, "the OpenCL driver or loader has no {name}: update it"))
}

pub(super) fn check(call: &str, code: i32) -> Result<()> {
    if code == CL_SUCCESS { Ok(()) } else { Err(failure(call, code)) }
}

#[cold]
pub(super) fn failure(call: &str, code: i32) -> Error {
    let kind = match code {
        CL_MEM_OBJECT_ALLOCATION_FAILURE | CL_OUT_OF_HOST_MEMORY | CL_INVALID_BUFFER_SIZE => ErrorKind::OutOfMemory,
        CL_IMAGE_FORMAT_NOT_SUPPORTED | CL_INVALID_IMAGE_FORMAT_DESCRIPTOR | CL_INVALID_IMAGE_SIZE => {
            ErrorKind::Unsupported
        }
        CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST => ErrorKind::DeviceLost,
        _ => ErrorKind::Driver,
    };
    Error::new(kind, format!("{call} gave OpenCL error {code} ({})", error_text(code))).with_code(code)
}

/// Asks for a value of a fixed size.
///
/// # Safety
/// `object` must be alive, and of the kind that `info` asks about.
pub(super) unsafe fn ask<T: bytemuck::Pod>(info: Option<Info>, object: Id, name: u32) -> Result<T> {
    let (info, mut value) = (found(info, "clGet…Info")?, T::zeroed());
    // SAFETY: the caller's contract; the call writes no more than the given size, and any bytes are a `T`.
    check("asking about an OpenCL object", unsafe {
        info(object, name, size_of::<T>(), (&raw mut value).cast(), std::ptr::null_mut())
    })?;
    Ok(value)
}

impl Driver {
    /// Loads the ICD loader. It is never unloaded, and its absence is not remembered.
    pub(super) fn get() -> Result<&'static Self> {
        static DRIVER: OnceLock<(Driver, Library)> = OnceLock::new();
        if let Some((driver, _)) = DRIVER.get() {
            return Ok(driver);
        }
        // This must find the same library as opencl3 does, since objects pass between the two. opencl3 knows no name
        // for it on Android.
        let name = if cfg!(windows) { "OpenCL.dll" } else { "libOpenCL.so.1" };
        let chosen = std::env::var("OPENCL_DYLIB_PATH").unwrap_or_default();
        let missing = || match cfg!(target_os = "android") {
            true => error!(
                NoDriver,
                "OpenCL was not found: set OPENCL_DYLIB_PATH=libOpenCL.so before its first use, and name that library \
                 in the manifest's <uses-native-library>"
            ),
            false => no_runtime(&format!("{name} is not installed")),
        };
        // SAFETY: the loader's initialisers are harmless, only addresses are taken, and the library is kept.
        unsafe {
            let mut names = chosen.split(';').filter(|path| !path.is_empty()).chain([name]);
            let library = names.find_map(|name| Library::new(name).ok()).ok_or_else(missing)?;
            let driver =
                Self::bind(|name| library.get::<*const c_void>(name).map_or(std::ptr::null(), |symbol| *symbol));
            Ok(&DRIVER.get_or_init(|| (driver, library)).0)
        }
    }

    /// # Safety
    /// `platform` must be one of the loader's.
    pub(super) unsafe fn extensions(&self, platform: Id) -> Extensions {
        let find = self.clGetExtensionFunctionAddressForPlatform;
        // SAFETY: the caller's contract; a platform is never unloaded.
        unsafe { Extensions::bind(|name| find.map_or(std::ptr::null(), |find| find(platform, name.as_ptr()))) }
    }
}

pub(super) fn no_runtime(found: &str) -> Error {
    error!(NoDriver, "{found}: install the GPU's OpenCL driver, or for the CPU, Debian's pocl-opencl-icd")
}
