//! The entry points that the layer exports in place of the driver's. A program reaches them by name, or through
//! `cuGetProcAddress`.

use std::ffi::{CStr, c_char, c_int, c_uint, c_void};

use crate::driver::{self, Handle, LEGACY_STREAM, Out, PER_THREAD_STREAM, forward};
use crate::failure::{Code, INVALID_VALUE, NOT_SUPPORTED, Result, require};
use crate::gl::{BUFFER, Name};
use crate::graphics::{self, on_resource};
use crate::process::enter;
use crate::{batch, contexts, legacy};

/// Defines entry points. Each body receives `in_driver`, a closure that calls the driver's function of the same name
/// with the same arguments.
macro_rules! exports {
    ($($($name:ident),+: $parameters:tt |$in_driver:pat_param| $body:expr;)+) => {
        $($(exports!(@one $name $parameters |$in_driver| $body);)+)+
    };
    (@one $name:ident ($($argument:ident: $type:ty),*) |$in_driver:pat_param| $body:expr) => {
        /// # Safety
        /// The arguments must meet the requirements of the driver's function of this name.
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $name($($argument: $type),*) -> Code {
            // SAFETY: the signature matches cuda.h or cudaGL.h, and the program guarantees the arguments to the driver.
            #[allow(unused_unsafe)]
            unsafe {
                let in_driver = || forward!($name($($argument: $type),*));
                let $in_driver = in_driver;
                enter(stringify!($name), || $body, in_driver)
            }
        }
    };
}

exports! {
    // These two are intercepted only to record that the program reaches the driver through the layer.
    cuInit: (flags: c_uint) |in_driver| in_driver();
    cuGetExportTable: (table: Out<*const c_void>, id: *const c_void) |in_driver| in_driver();

    cuGetProcAddress: (name: *const c_char, function: Out<*const ()>, version: c_int, flags: u64)
        |in_driver| in_driver().map(|()| substitute(name, function, version, flags));
    cuGetProcAddress_v2: (name: *const c_char, function: Out<*const ()>, version: c_int, flags: u64, status: Out<c_int>)
        |in_driver| in_driver().map(|()| substitute(name, function, version, flags));

    cuCtxDestroy, cuCtxDestroy_v2: (context: Handle) |in_driver| contexts::destroy(context, in_driver);
    cuDevicePrimaryCtxReset, cuDevicePrimaryCtxReset_v2: (device: c_int)
        |in_driver| contexts::reset_primary(device, in_driver);
    cuDevicePrimaryCtxRelease, cuDevicePrimaryCtxRelease_v2: (device: c_int)
        |in_driver| contexts::release_primary(device, in_driver);

    cuGLGetDevices, cuGLGetDevices_v2: (count: Out<c_uint>, devices: Out<c_int>, capacity: c_uint, list: c_uint)
        |in_driver| contexts::in_driver_or(in_driver, || contexts::gl_devices(count, devices, capacity, list));
    cuGLCtxCreate: (context: Out<Handle>, flags: c_uint, device: c_int)
        |in_driver| contexts::in_driver_or(in_driver, || driver::cuCtxCreate(context, flags, device));
    cuGLCtxCreate_v2: (context: Out<Handle>, flags: c_uint, device: c_int)
        |in_driver| contexts::in_driver_or(in_driver, || driver::cuCtxCreate_v2(context, flags, device));

    cuGraphicsGLRegisterBuffer: (resource: Out<Handle>, name: c_uint, flags: c_uint)
        |_| graphics::register(resource, Name { name, target: BUFFER }, flags);
    cuGraphicsGLRegisterImage: (resource: Out<Handle>, name: c_uint, target: c_uint, flags: c_uint)
        |_| graphics::register_image(resource, name, target, flags);
    cuGraphicsUnregisterResource: (resource: Handle) |in_driver| graphics::unregister(resource, in_driver);
    cuGraphicsResourceSetMapFlags, cuGraphicsResourceSetMapFlags_v2: (resource: Handle, flags: c_uint)
        |in_driver| on_resource(resource, |staged| staged.set_map_flags(flags), in_driver);

    cuGraphicsMapResources: (count: c_uint, resources: *const Handle, stream: Handle)
        |_| batch::map(list(resources, count)?, stream);
    cuGraphicsMapResources_ptsz: (count: c_uint, resources: *const Handle, stream: Handle)
        |_| batch::map(list(resources, count)?, per_thread(stream));
    cuGraphicsUnmapResources: (count: c_uint, resources: *const Handle, stream: Handle)
        |_| batch::unmap(list(resources, count)?, stream);
    cuGraphicsUnmapResources_ptsz: (count: c_uint, resources: *const Handle, stream: Handle)
        |_| batch::unmap(list(resources, count)?, per_thread(stream));

    cuGraphicsResourceGetMappedPointer: (pointer: Out<u32>, size: Out<u32>, resource: Handle)
        |in_driver| on_resource(resource, |_| legacy::refuse_32_bit_pointer(), in_driver);
    cuGraphicsResourceGetMappedPointer_v2: (pointer: Out<u64>, size: Out<usize>, resource: Handle)
        |_| graphics::mapped_pointer(pointer, size, resource);
    cuGraphicsSubResourceGetMappedArray: (array: Out<Handle>, resource: Handle, index: c_uint, level: c_uint)
        |in_driver| on_resource(resource, |staged| give(array, staged.array(index, level)), in_driver);
    cuGraphicsResourceGetMappedMipmappedArray: (array: Out<Handle>, resource: Handle)
        |in_driver| on_resource(resource, |staged| give(array, staged.mipmapped_array()), in_driver);
    cuGraphicsResourceGetMappedEglFrame: (frame: *mut c_void, resource: Handle, index: c_uint, level: c_uint)
        |in_driver| on_resource(resource, |_| Err(NOT_SUPPORTED.into()), in_driver);

    cuGLInit: () |in_driver| legacy::init(in_driver);
    cuGLRegisterBufferObject: (name: c_uint) |in_driver| legacy::register(name, in_driver);
    cuGLUnregisterBufferObject: (name: c_uint) |in_driver| legacy::unregister(name, in_driver);
    cuGLSetBufferObjectMapFlags: (name: c_uint, flags: c_uint) |in_driver| legacy::set_map_flags(name, flags, in_driver);
    cuGLMapBufferObject: (pointer: Out<u32>, size: Out<u32>, name: c_uint) |in_driver| legacy::map_32_bit(name, in_driver);
    cuGLMapBufferObject_v2, cuGLMapBufferObject_v2_ptds: (pointer: Out<u64>, size: Out<usize>, name: c_uint)
        |in_driver| legacy::map((pointer, size), name, None, in_driver);
    cuGLMapBufferObjectAsync: (pointer: Out<u32>, size: Out<u32>, name: c_uint, stream: Handle)
        |in_driver| legacy::map_32_bit(name, in_driver);
    cuGLMapBufferObjectAsync_v2: (pointer: Out<u64>, size: Out<usize>, name: c_uint, stream: Handle)
        |in_driver| legacy::map((pointer, size), name, Some(stream), in_driver);
    cuGLMapBufferObjectAsync_v2_ptsz: (pointer: Out<u64>, size: Out<usize>, name: c_uint, stream: Handle)
        |in_driver| legacy::map((pointer, size), name, Some(per_thread(stream)), in_driver);
    cuGLUnmapBufferObject: (name: c_uint) |in_driver| legacy::unmap(name, None, in_driver);
    cuGLUnmapBufferObjectAsync: (name: c_uint, stream: Handle) |in_driver| legacy::unmap(name, Some(stream), in_driver);
}

/// Translates a `_ptsz` function's stream argument, in which 0 means the per-thread stream.
fn per_thread(stream: Handle) -> Handle {
    if stream == LEGACY_STREAM { PER_THREAD_STREAM } else { stream }
}

fn give(out: Out<Handle>, array: Result<Handle>) -> Result {
    array.and_then(|array| out.required().map(|out| out.set(array)))
}

/// # Safety
/// `handles` must be null, or hold `count` handles for the length of the call.
unsafe fn list<'a>(handles: *const Handle, count: c_uint) -> Result<&'a [Handle]> {
    require(!handles.is_null(), INVALID_VALUE)?;
    // SAFETY: `handles` is not null, so the caller guarantees that it holds `count` handles.
    Ok(unsafe { std::slice::from_raw_parts(handles, count as usize) })
}

/// Replaces the function that `cuGetProcAddress` has just found with the layer's own, if the layer has one.
///
/// # Safety
/// The driver must have accepted the arguments.
unsafe fn substitute(name: *const c_char, function: Out<*const ()>, version: c_int, flags: u64) {
    const PER_THREAD_DEFAULT_STREAM: u64 = 2;
    let per_thread = flags & PER_THREAD_DEFAULT_STREAM != 0;

    /// Each line gives a name, and then the later variants that replace it with their conditions, best first. The
    /// version numbers are those in cudaTypedefs.h and cudaGLTypedefs.h.
    macro_rules! forms {
        ($name:expr; $($first:ident $(, $later:ident if $applies:expr)*;)+) => {
            match $name {
                $(
                    $(stringify!($first) if $applies => $later as *const (),)*
                    stringify!($first) => $first as *const (),
                )+
                _ => return,
            }
        };
    }

    // SAFETY: the driver accepted the arguments, so `name` is a C string and `function` has been written.
    let name = unsafe {
        // For an unknown name, `cuGetProcAddress_v2` reports success and gives null.
        if name.is_null() || function.as_ptr().as_ref().is_none_or(|found| found.is_null()) {
            return;
        }
        CStr::from_ptr(name).to_str().unwrap_or_default()
    };
    function.set(forms! { name;
        cuGetProcAddress, cuGetProcAddress_v2 if version >= 12000;
        cuCtxDestroy, cuCtxDestroy_v2 if version >= 4000;
        cuDevicePrimaryCtxReset, cuDevicePrimaryCtxReset_v2 if version >= 11000;
        cuDevicePrimaryCtxRelease, cuDevicePrimaryCtxRelease_v2 if version >= 11000;
        cuGLGetDevices, cuGLGetDevices_v2 if version >= 6050;
        cuGLCtxCreate, cuGLCtxCreate_v2 if version >= 3020;
        cuGraphicsGLRegisterBuffer;
        cuGraphicsGLRegisterImage;
        cuGraphicsUnregisterResource;
        cuGraphicsResourceSetMapFlags, cuGraphicsResourceSetMapFlags_v2 if version >= 6050;
        cuGraphicsMapResources, cuGraphicsMapResources_ptsz if per_thread;
        cuGraphicsUnmapResources, cuGraphicsUnmapResources_ptsz if per_thread;
        cuGraphicsResourceGetMappedPointer, cuGraphicsResourceGetMappedPointer_v2 if version >= 3020;
        cuGraphicsSubResourceGetMappedArray;
        cuGraphicsResourceGetMappedMipmappedArray;
        cuGraphicsResourceGetMappedEglFrame;
        cuGLInit;
        cuGLRegisterBufferObject;
        cuGLUnregisterBufferObject;
        cuGLSetBufferObjectMapFlags;
        cuGLMapBufferObject, cuGLMapBufferObject_v2_ptds if per_thread, cuGLMapBufferObject_v2 if version >= 3020;
        cuGLMapBufferObjectAsync, cuGLMapBufferObjectAsync_v2_ptsz if per_thread,
            cuGLMapBufferObjectAsync_v2 if version >= 3020;
        cuGLUnmapBufferObject;
        cuGLUnmapBufferObjectAsync;
    });
}
