//! Calls the real driver. The layer exports the same names, so the driver's functions are looked up in its own library.

use std::ffi::{CStr, c_int, c_uint, c_void};
use std::ptr::NonNull;
use std::sync::atomic::{AtomicPtr, Ordering};

use glshare::cudarc::driver::sys::{CUDA_ARRAY3D_DESCRIPTOR, CUDA_MEMCPY3D};

use crate::failure::{Code, Failure, INVALID_CONTEXT, INVALID_VALUE, NOT_FOUND, Result, require};

/// A context, stream, array or graphics resource. Each is a pointer that only the driver dereferences.
pub type Handle = usize;

pub const LEGACY_STREAM: Handle = 0;
pub const PER_THREAD_STREAM: Handle = 2;

/// An output parameter of an entry point. The driver API requires it to be null or writable.
#[repr(transparent)]
pub struct Out<T>(*mut T);

impl<T> Clone for Out<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for Out<T> {}

impl<T: Copy> Out<T> {
    pub fn required(self) -> Result<Self> {
        require(!self.0.is_null(), INVALID_VALUE).map(|()| self)
    }

    /// Writes the value, unless the program passed null.
    pub fn set(self, value: T) {
        if !self.0.is_null() {
            // SAFETY: an `Out` only ever comes from an entry point's argument, so a non-null one is writable.
            unsafe { self.0.write(value) }
        }
    }

    pub fn as_ptr(self) -> *mut T {
        self.0
    }
}

/// A symbol that is looked up on first use. It takes no lock, because the caller may hold the dynamic loader's lock.
pub struct Symbol(AtomicPtr<c_void>);

impl Symbol {
    pub const fn new() -> Self {
        Self(AtomicPtr::new(std::ptr::null_mut()))
    }

    /// Finds `name` in a library that is already loaded, and keeps that library loaded. A failed search is tried again.
    fn find(&self, library: &CStr, name: &CStr) -> Option<NonNull<c_void>> {
        NonNull::new(self.0.load(Ordering::Acquire)).or_else(|| {
            // SAFETY: both are C strings, and with `RTLD_NOLOAD` no initialiser runs.
            let address = unsafe {
                let library = NonNull::new(libc::dlopen(library.as_ptr(), libc::RTLD_LAZY | libc::RTLD_NOLOAD));
                let address = library.and_then(|library| NonNull::new(libc::dlsym(library.as_ptr(), name.as_ptr())));
                // Clear the loader's error, so that the program does not mistake a failure here for its own.
                libc::dlerror();
                address?
            };
            self.0.store(address.as_ptr(), Ordering::Release);
            Some(address)
        })
    }

    pub fn in_driver(&self, name: &CStr) -> Result<NonNull<c_void>> {
        let missing = || {
            Failure::new(NOT_FOUND, format!("the driver has no {}: update the NVIDIA driver", name.to_string_lossy()))
        };
        self.find(c_string!(env!("GLSHARE_DRIVER_LINK")), name).ok_or_else(missing)
    }
}

macro_rules! c_string {
    ($text:expr) => {
        const {
            match std::ffi::CStr::from_bytes_with_nul(concat!($text, "\0").as_bytes()) {
                Ok(text) => text,
                Err(_) => panic!("a name holds no zero byte"),
            }
        }
    };
}

/// Calls the driver's function with this name and signature, inside the caller's `unsafe` block.
macro_rules! forward {
    ($name:ident($($argument:ident: $type:ty),*)) => {{
        static SYMBOL: $crate::driver::Symbol = $crate::driver::Symbol::new();
        SYMBOL.in_driver($crate::driver::c_string!(stringify!($name))).and_then(|address| {
            type Function = unsafe extern "C" fn($($type),*) -> $crate::failure::Code;
            let code = std::mem::transmute::<std::ptr::NonNull<std::ffi::c_void>, Function>(address)($($argument),*);
            $crate::failure::require(code == 0, code)
        })
    }};
}

pub(crate) use {c_string, forward};

macro_rules! functions {
    ($($name:ident($($argument:ident: $type:ty),*);)+) => {$(
        /// # Safety
        /// The arguments must meet CUDA's documented requirements for this function.
        #[allow(non_snake_case)]
        pub unsafe fn $name($($argument: $type),*) -> Result {
            // SAFETY: the signature matches cuda.h or cudaGL.h, and the caller guarantees the arguments.
            unsafe { forward!($name($($argument: $type),*)) }
        }
    )+};
}

functions! {
    cuDeviceGet(device: &mut c_int, ordinal: c_int);
    cuDeviceGetCount(count: &mut c_int);
    cuDevicePrimaryCtxGetState(device: c_int, flags: &mut c_uint, active: &mut c_int);
    cuDevicePrimaryCtxRetain(context: &mut Handle, device: c_int);
    cuDevicePrimaryCtxRelease_v2(device: c_int);
    cuCtxCreate(context: Out<Handle>, flags: c_uint, device: c_int);
    cuCtxCreate_v2(context: Out<Handle>, flags: c_uint, device: c_int);
    cuCtxGetCurrent(context: &mut Handle);
    cuCtxGetDevice(device: &mut c_int);
    cuCtxGetId(context: Handle, id: &mut u64);
    cuCtxPushCurrent_v2(context: Handle);
    cuCtxPopCurrent_v2(context: &mut Handle);
    cuCtxSynchronize();
    cuArray3DCreate_v2(array: &mut Handle, descriptor: &CUDA_ARRAY3D_DESCRIPTOR);
    cuArray3DGetDescriptor_v2(descriptor: *mut CUDA_ARRAY3D_DESCRIPTOR, array: Handle);
    cuArrayDestroy(array: Handle);
    cuMemcpy3DAsync_v2(copy: &CUDA_MEMCPY3D, stream: Handle);
    cuGraphicsGLRegisterBuffer(resource: &mut Handle, name: c_uint, flags: c_uint);
    cuGraphicsGLRegisterImage(resource: &mut Handle, name: c_uint, target: c_uint, flags: c_uint);
    cuGraphicsMapResources(count: c_uint, resources: *const Handle, stream: Handle);
    cuGraphicsUnmapResources(count: c_uint, resources: *const Handle, stream: Handle);
    cuGraphicsResourceGetMappedPointer_v2(pointer: Out<u64>, size: Out<usize>, resource: Handle);
}

/// Runs a driver call that has one output parameter, and returns the value that it wrote.
pub fn answer<T: Default>(call: impl FnOnce(&mut T) -> Result) -> Result<T> {
    let mut value = T::default();
    call(&mut value).map(|()| value)
}

/// The CUDA context that is current on this thread.
pub fn current_context() -> Result<Handle> {
    // SAFETY: the call writes one handle.
    let context = answer(|context| unsafe { cuCtxGetCurrent(context) })?;
    require(context != 0, INVALID_CONTEXT).map(|()| context)
}

/// The context's unique id, on drivers from CUDA 12 on. A primary context keeps its handle across a reset, but gets a
/// new id.
///
/// # Safety
/// `context` must be a live context or a primary context.
pub unsafe fn context_id(context: Handle) -> Option<u64> {
    // SAFETY: the caller guarantees that the driver knows `context`, and the call writes one id.
    answer(|id| unsafe { cuCtxGetId(context, id) }).ok()
}

/// Runs `work` with `context` current.
///
/// # Safety
/// The context must be alive.
pub unsafe fn within<T>(context: Handle, work: impl FnOnce() -> Result<T>) -> Result<T> {
    // SAFETY: the caller guarantees that the context is alive, and the pop undoes this function's own push.
    unsafe {
        cuCtxPushCurrent_v2(context)?;
        let result = work();
        cuCtxPopCurrent_v2(&mut 0).and(result)
    }
}

pub fn code(result: Result) -> Code {
    result.map_or_else(|failure| failure.code, |()| 0)
}
