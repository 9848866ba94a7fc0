//! The driver's entry points. cudarc binds no GL call, and panics on a missing library or symbol, so the library's own
//! calls go through this table, where both are errors.

use std::ffi::{CStr, c_char, c_int, c_uint, c_void};
use std::sync::OnceLock;

use cudarc::driver::sys::*;
use libloading::Library;

use crate::types::{Error, ErrorKind, Result, error};

/// A `CUresult`, as an integer because a newer driver may return a value that no enum has.
pub(super) type Code = c_int;

pub(super) const NOT_READY: Code = 600;
pub(super) const CONTEXT_IS_DESTROYED: Code = 709;

/// `CUDA_ARRAY3D_DESCRIPTOR` as the driver fills it in, with the format as an integer because it may be one that cudarc lacks.
#[derive(Default)]
#[repr(C)]
pub(super) struct ArrayDescriptor {
    pub(super) size: [usize; 3],
    pub(super) format: c_uint,
    pub(super) channels: c_uint,
    flags: c_uint,
}

/// `CUeglFrame`, with its enums as integers for the same reason.
#[repr(C)]
#[cfg_attr(not(import), allow(dead_code))]
pub(super) struct EglFrame {
    /// These are arrays or addresses, as `frame_type` says.
    pub(super) planes: [usize; 3],
    pub(super) width: c_uint,
    pub(super) height: c_uint,
    _depth: c_uint,
    pub(super) pitch: c_uint,
    pub(super) plane_count: c_uint,
    pub(super) channels: c_uint,
    pub(super) frame_type: c_uint,
    _formats: [c_uint; 2],
}

macro_rules! entry_points {
    ($($name:ident($($argument:ty),*);)+) => {
        #[allow(non_snake_case)]
        #[cfg_attr(not(all(feature = "dynamic", import)), allow(dead_code))]
        pub(super) struct Driver {
            $(pub(super) $name: Option<unsafe extern "system" fn($($argument),*) -> Code>,)+
            library: Library,
        }

        impl Driver {
            fn bind(library: Library) -> Self {
                Self {
                    // SAFETY: these are the signatures in CUDA's headers, and the table keeps the library loaded.
                    $($name: unsafe { library.get(stringify!($name)) }.ok().map(|symbol| *symbol),)+
                    library,
                }
            }
        }
    };
}

entry_points! {
    cuInit(c_uint);
    cuGetErrorName(Code, *mut *const c_char);
    cuGetErrorString(Code, *mut *const c_char);
    cuDeviceGetCount(*mut c_int);
    cuDeviceGet(*mut CUdevice, c_int);
    cuDeviceGetName(*mut c_char, c_int, CUdevice);
    cuDeviceGetUuid(*mut [u8; 16], CUdevice);

    cuDeviceGetAttribute(*mut c_int, u32, CUdevice);
    cuDeviceTotalMem_v2(*mut usize, CUdevice);
    cuCtxGetCurrent(*mut CUcontext);
    cuCtxSetCurrent(CUcontext);
    cuCtxPushCurrent_v2(CUcontext);
    cuCtxPopCurrent_v2(*mut CUcontext);
    cuCtxGetDevice(*mut CUdevice);
    cuCtxGetId(CUcontext, *mut u64);
    cuCtxSynchronize();
    cuThreadExchangeStreamCaptureMode(*mut c_uint);
    cuCtxDestroy_v2(CUcontext);

    cuStreamCreate(*mut CUstream, c_uint);
    cuStreamDestroy_v2(CUstream);
    cuStreamQuery(CUstream);
    cuStreamSynchronize(CUstream);
    cuStreamWaitEvent(CUstream, CUevent, c_uint);
    cuStreamGetCtx(CUstream, *mut CUcontext);
    cuStreamIsCapturing(CUstream, *mut c_uint);
    cuEventCreate(*mut CUevent, c_uint);
    cuEventDestroy_v2(CUevent);
    cuEventRecord(CUevent, CUstream);
    cuEventQuery(CUevent);
    cuEventSynchronize(CUevent);

    cuMemAlloc_v2(*mut CUdeviceptr, usize);
    cuMemFree_v2(CUdeviceptr);
    cuPointerGetAttribute(*mut CUdeviceptr, c_uint, CUdeviceptr);
    cuMemsetD8Async(CUdeviceptr, u8, usize, CUstream);
    cuMemHostRegister_v2(*mut c_void, usize, c_uint);
    cuMemHostGetDevicePointer_v2(*mut CUdeviceptr, *mut c_void, c_uint);
    cuMemHostUnregister(*mut c_void);
    cuMemcpyHtoDAsync_v2(CUdeviceptr, *const c_void, usize, CUstream);
    cuMemcpyDtoHAsync_v2(*mut c_void, CUdeviceptr, usize, CUstream);
    cuMemcpyDtoDAsync_v2(CUdeviceptr, CUdeviceptr, usize, CUstream);
    cuMemcpy3DAsync_v2(*const CUDA_MEMCPY3D, CUstream);
    cuMipmappedArrayCreate(*mut CUmipmappedArray, *const CUDA_ARRAY3D_DESCRIPTOR, c_uint);
    cuMipmappedArrayGetLevel(*mut CUarray, CUmipmappedArray, c_uint);
    cuMipmappedArrayDestroy(CUmipmappedArray);
    cuArray3DGetDescriptor_v2(*mut ArrayDescriptor, CUarray);
    cuSurfObjectCreate(*mut CUsurfObject, *const CUDA_RESOURCE_DESC);
    cuSurfObjectDestroy(CUsurfObject);
    cuTexObjectCreate(*mut CUtexObject, *const CUDA_RESOURCE_DESC, *const CUDA_TEXTURE_DESC, *const c_void);
    cuTexObjectDestroy(CUtexObject);

    cuModuleLoadData(*mut CUmodule, *const c_void);
    cuModuleGetFunction(*mut CUfunction, CUmodule, *const c_char);
    cuModuleUnload(CUmodule);
    cuLaunchKernel(CUfunction, c_uint, c_uint, c_uint, c_uint, c_uint, c_uint, c_uint, CUstream, *mut *mut c_void, *mut *mut c_void);

    cuGLGetDevices_v2(*mut c_uint, *mut CUdevice, c_uint, c_uint);
    cuGLCtxCreate_v2(*mut CUcontext, c_uint, CUdevice);
    cuGraphicsGLRegisterBuffer(*mut CUgraphicsResource, c_uint, c_uint);
    cuGraphicsGLRegisterImage(*mut CUgraphicsResource, c_uint, c_uint, c_uint);
    cuGraphicsEGLRegisterImage(*mut CUgraphicsResource, *mut c_void, c_uint);
    cuGraphicsResourceGetMappedEglFrame(*mut EglFrame, CUgraphicsResource, c_uint, c_uint);
    cuGraphicsUnregisterResource(CUgraphicsResource);
    cuGraphicsMapResources(c_uint, *const CUgraphicsResource, CUstream);
    cuGraphicsUnmapResources(c_uint, *const CUgraphicsResource, CUstream);
    cuGraphicsResourceGetMappedPointer_v2(*mut CUdeviceptr, *mut usize, CUgraphicsResource);
    cuGraphicsResourceGetMappedMipmappedArray(*mut CUmipmappedArray, CUgraphicsResource);
    cuGraphicsSubResourceGetMappedArray(*mut CUarray, CUgraphicsResource, c_uint, c_uint);

    cuImportExternalMemory(*mut CUexternalMemory, *const CUDA_EXTERNAL_MEMORY_HANDLE_DESC);
    cuExternalMemoryGetMappedBuffer(*mut CUdeviceptr, CUexternalMemory, *const CUDA_EXTERNAL_MEMORY_BUFFER_DESC);
    cuExternalMemoryGetMappedMipmappedArray(*mut CUmipmappedArray, CUexternalMemory, *const CUDA_EXTERNAL_MEMORY_MIPMAPPED_ARRAY_DESC);
    cuDestroyExternalMemory(CUexternalMemory);
    cuImportExternalSemaphore(*mut CUexternalSemaphore, *const CUDA_EXTERNAL_SEMAPHORE_HANDLE_DESC);
    cuSignalExternalSemaphoresAsync(*const CUexternalSemaphore, *const CUDA_EXTERNAL_SEMAPHORE_SIGNAL_PARAMS, c_uint, CUstream);
    cuWaitExternalSemaphoresAsync(*const CUexternalSemaphore, *const CUDA_EXTERNAL_SEMAPHORE_WAIT_PARAMS, c_uint, CUstream);
    cuDestroyExternalSemaphore(CUexternalSemaphore);
}

/// Calls an entry point, inside the caller's `unsafe` block. The first argument has `driver()` and `check(name, code)`.
macro_rules! call {
    ($through:expr, $name:ident($($argument:expr),* $(,)?)) => {
        match $through.driver().$name {
            Some(function) => $through.check(stringify!($name), function($($argument),*)),
            None => Err($crate::devices::cuda::driver::missing(stringify!($name))),
        }
    };
}

/// As `call!`, for an entry point whose first argument receives a new value, which is returned.
macro_rules! make {
    ($through:expr, $name:ident($($argument:expr),* $(,)?)) => {{
        let mut made = std::mem::zeroed();
        $crate::devices::cuda::driver::call!($through, $name(&mut made, $($argument),*)).map(|()| made)
    }};
}

/// Enters a `Context`, and makes one `call!` or `make!` in it.
macro_rules! entered {
    ($context:expr, $how:ident, $($call:tt)+) => {
        $context.enter().and_then(|_entered| $how!($context, $($call)+))
    };
}

pub(super) use {call, entered, make};

pub(super) fn missing(name: &str) -> Error {
    error!(Unsupported, "the CUDA driver has no {name}: update it")
}

/// What cudarc calls to make and drop a context, and would panic without.
const CUDARC_NEEDS: [&str; 7] = [
    "cuInit",
    "cuDeviceGet",
    "cuDeviceGetAttribute",
    "cuDevicePrimaryCtxRetain",
    "cuDevicePrimaryCtxRelease_v2",
    "cuCtxGetCurrent",
    "cuCtxSetCurrent",
];

const LIBRARY: &str = if cfg!(windows) { "nvcuda.dll" } else { "libcuda.so.1" };

impl Driver {
    /// Loads the driver. It is never unloaded, and its absence is not remembered.
    pub(super) fn loaded() -> Result<&'static Self> {
        static DRIVER: OnceLock<Driver> = OnceLock::new();
        if let Some(driver) = DRIVER.get() {
            return Ok(driver);
        }
        // SAFETY: the driver's initialisers are harmless.
        let library = unsafe { Library::new(LIBRARY) }.map_err(|error| {
            let cause = std::error::Error::source(&error).map_or(error.to_string(), ToString::to_string);
            error!(NoDriver, "no NVIDIA driver is installed ({cause})")
        })?;
        Ok(DRIVER.get_or_init(|| Self::bind(library)))
    }

    /// Loads and starts the driver.
    pub(super) fn get() -> Result<&'static Self> {
        let driver = Self::loaded()?;
        // SAFETY: only the address is looked at.
        let lacks = |symbol: &&str| unsafe { driver.library.get::<*const ()>(*symbol) }.is_err();
        if let Some(symbol) = CUDARC_NEEDS.into_iter().find(lacks) {
            return Err(error!(
                NoDriver,
                "{LIBRARY} has no {symbol}, so it is broken or older than CUDA 11: install the NVIDIA driver again"
            ));
        }
        // SAFETY: no memory is passed.
        unsafe { call!(driver, cuInit(0)) }.map_err(|error| {
            let advice = match error.driver_code() {
                Some(34) => "this is the toolkit's stub library: take its `stubs` folder off the library path",
                Some(100) => "check CUDA_VISIBLE_DEVICES, and that a container has been given the GPU",
                Some(803 | 804) => "the driver's library and kernel module differ: reboot after an update",
                _ => "check that nvidia-smi works; after a suspend, reload the nvidia_uvm module",
            };
            Error::new(ErrorKind::NoDriver, format!("the NVIDIA driver does not start: {error}; {advice}"))
                .with_code(error.driver_code().unwrap_or(0))
        })?;
        Ok(driver)
    }

    pub(super) fn driver(&self) -> &Self {
        self
    }

    pub(super) fn check(&self, call: &str, code: Code) -> Result<()> {
        if code == 0 { Ok(()) } else { Err(self.error(call, code)) }
    }

    #[cold]
    pub(super) fn error(&self, call: &str, code: Code) -> Error {
        let kind = match code {
            2 => ErrorKind::OutOfMemory,
            801 => ErrorKind::Unsupported,
            _ if is_sticky(code) => ErrorKind::DeviceLost,
            _ => ErrorKind::Driver,
        };
        let ask = |function: Option<unsafe extern "system" fn(Code, *mut *const c_char) -> Code>| {
            let mut text = std::ptr::null();
            // SAFETY: on success the driver points `text` at a static C string.
            unsafe {
                (function?(code, &mut text) == 0 && !text.is_null()).then(|| CStr::from_ptr(text).to_string_lossy())
            }
        };
        let words =
            ask(self.cuGetErrorName).zip(ask(self.cuGetErrorString)).map(|(name, text)| format!(" ({name}: {text})"));
        let advice = match code {
            CONTEXT_IS_DESTROYED => {
                ". The CUDA context has been destroyed or reset, as by cudaDeviceReset: create the device and its objects again"
            }
            _ if is_sticky(code) => {
                ". The CUDA context cannot be used again: look for the faulty kernel with compute-sanitizer"
            }
            _ => "",
        };
        Error::new(kind, format!("{call} gave CUDA error {code}{}{advice}", words.unwrap_or_default())).with_code(code)
    }
}

/// Whether every later call in the context will fail too.
fn is_sticky(code: Code) -> bool {
    matches!(code, 214 | 226 | 700 | 702 | CONTEXT_IS_DESTROYED | 710 | 714..=719 | 721 | 810 | 911)
}
