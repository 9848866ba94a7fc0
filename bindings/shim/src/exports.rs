//! The entry points that the layer has in place of the driver's, by name and through `cuGetProcAddress`.

use std::ffi::{CStr, c_char, c_int, c_uint, c_void};

use crate::driver::{self, Handle, LEGACY_STREAM, Out, PER_THREAD_STREAM, forward};
use crate::failure::{Code, INVALID_VALUE, NOT_SUPPORTED, Result, require};
use crate::gl::{BUFFER, Name};
use crate::graphics::{self, on_resource};
use crate::process::enter;
use crate::{batch, contexts, legacy};

/// Each body is given the driver's own function of that name, ready to call with the same arguments.
macro_rules! exports {
    ($($($name:ident),+: $parameters:tt |$theirs:pat_param| $body:expr;)+) => {
        $($(exports!(@one $name $parameters |$theirs| $body);)+)+
    };
    (@one $name:ident ($($argument:ident: $type:ty),*) |$theirs:pat_param| $body:expr) => {
        /// # Safety
        /// As for the driver's function of this name.
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $name($($argument: $type),*) -> Code {
            // SAFETY: the signature is that in cuda.h or cudaGL.h, and the program answers for the arguments.
            #[allow(unused_unsafe)]
            unsafe {
                let theirs = || forward!($name($($argument: $type),*));
                let $theirs = theirs;
                enter(stringify!($name), || $body, theirs)
            }
        }
    };
}

exports! {
    // These two only show that the program reaches the driver through the layer.
    cuInit: (flags: c_uint) |theirs| theirs();
    cuGetExportTable: (table: Out<*const c_void>, id: *const c_void) |theirs| theirs();

    cuGetProcAddress: (name: *const c_char, function: Out<*const ()>, version: c_int, flags: u64)
        |theirs| theirs().map(|()| substitute(name, function, version, flags));
    cuGetProcAddress_v2: (name: *const c_char, function: Out<*const ()>, version: c_int, flags: u64, status: Out<c_int>)
        |theirs| theirs().map(|()| substitute(name, function, version, flags));

    cuCtxDestroy, cuCtxDestroy_v2: (context: Handle) |theirs| contexts::destroy(context, theirs);
    cuDevicePrimaryCtxReset, cuDevicePrimaryCtxReset_v2: (device: c_int)
        |theirs| contexts::reset_primary(device, theirs);
    cuDevicePrimaryCtxRelease, cuDevicePrimaryCtxRelease_v2: (device: c_int)
        |theirs| contexts::release_primary(device, theirs);

    cuGLGetDevices, cuGLGetDevices_v2: (count: Out<c_uint>, devices: Out<c_int>, capacity: c_uint, list: c_uint)
        |theirs| contexts::theirs_or(theirs, || contexts::gl_devices(count, devices, capacity, list));
    cuGLCtxCreate: (context: Out<Handle>, flags: c_uint, device: c_int)
        |theirs| contexts::theirs_or(theirs, || driver::cuCtxCreate(context, flags, device));
    cuGLCtxCreate_v2: (context: Out<Handle>, flags: c_uint, device: c_int)
        |theirs| contexts::theirs_or(theirs, || driver::cuCtxCreate_v2(context, flags, device));

    cuGraphicsGLRegisterBuffer: (resource: Out<Handle>, name: c_uint, flags: c_uint)
        |_| graphics::register(resource, Name { name, target: BUFFER }, flags);
    cuGraphicsGLRegisterImage: (resource: Out<Handle>, name: c_uint, target: c_uint, flags: c_uint)
        |_| graphics::register_image(resource, name, target, flags);
    cuGraphicsUnregisterResource: (resource: Handle) |theirs| graphics::unregister(resource, theirs);
    cuGraphicsResourceSetMapFlags, cuGraphicsResourceSetMapFlags_v2: (resource: Handle, flags: c_uint)
        |theirs| on_resource(resource, |staged| staged.set_map_flags(flags), theirs);

    cuGraphicsMapResources: (count: c_uint, resources: *const Handle, stream: Handle)
        |_| batch::map(list(resources, count)?, stream);
    cuGraphicsMapResources_ptsz: (count: c_uint, resources: *const Handle, stream: Handle)
        |_| batch::map(list(resources, count)?, per_thread(stream));
    cuGraphicsUnmapResources: (count: c_uint, resources: *const Handle, stream: Handle)
        |_| batch::unmap(list(resources, count)?, stream);
    cuGraphicsUnmapResources_ptsz: (count: c_uint, resources: *const Handle, stream: Handle)
        |_| batch::unmap(list(resources, count)?, per_thread(stream));

    cuGraphicsResourceGetMappedPointer: (pointer: Out<u32>, size: Out<u32>, resource: Handle)
        |theirs| on_resource(resource, |_| legacy::narrow_pointer(), theirs);
    cuGraphicsResourceGetMappedPointer_v2: (pointer: Out<u64>, size: Out<usize>, resource: Handle)
        |_| graphics::mapped_pointer(pointer, size, resource);
    cuGraphicsSubResourceGetMappedArray: (array: Out<Handle>, resource: Handle, index: c_uint, level: c_uint)
        |theirs| on_resource(resource, |staged| give(array, staged.array(index, level)), theirs);
    cuGraphicsResourceGetMappedMipmappedArray: (array: Out<Handle>, resource: Handle)
        |theirs| on_resource(resource, |staged| give(array, staged.mipmapped_array()), theirs);
    cuGraphicsResourceGetMappedEglFrame: (frame: *mut c_void, resource: Handle, index: c_uint, level: c_uint)
        |theirs| on_resource(resource, |_| Err(NOT_SUPPORTED.into()), theirs);

    cuGLInit: () |theirs| legacy::init(theirs);
    cuGLRegisterBufferObject: (name: c_uint) |theirs| legacy::register(name, theirs);
    cuGLUnregisterBufferObject: (name: c_uint) |theirs| legacy::unregister(name, theirs);
    cuGLSetBufferObjectMapFlags: (name: c_uint, flags: c_uint) |theirs| legacy::set_map_flags(name, flags, theirs);
    cuGLMapBufferObject: (pointer: Out<u32>, size: Out<u32>, name: c_uint) |theirs| legacy::map_narrow(name, theirs);
    cuGLMapBufferObject_v2, cuGLMapBufferObject_v2_ptds: (pointer: Out<u64>, size: Out<usize>, name: c_uint)
        |theirs| legacy::map((pointer, size), name, None, theirs);
    cuGLMapBufferObjectAsync: (pointer: Out<u32>, size: Out<u32>, name: c_uint, stream: Handle)
        |theirs| legacy::map_narrow(name, theirs);
    cuGLMapBufferObjectAsync_v2: (pointer: Out<u64>, size: Out<usize>, name: c_uint, stream: Handle)
        |theirs| legacy::map((pointer, size), name, Some(stream), theirs);
    cuGLMapBufferObjectAsync_v2_ptsz: (pointer: Out<u64>, size: Out<usize>, name: c_uint, stream: Handle)
        |theirs| legacy::map((pointer, size), name, Some(per_thread(stream)), theirs);
    cuGLUnmapBufferObject: (name: c_uint) |theirs| legacy::unmap(name, None, theirs);
    cuGLUnmapBufferObjectAsync: (name: c_uint, stream: Handle) |theirs| legacy::unmap(name, Some(stream), theirs);
}

/// The stream that a `_ptsz` form means.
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
    // SAFETY: the caller's contract.
    Ok(unsafe { std::slice::from_raw_parts(handles, count as usize) })
}

/// Puts our function in place of the one that the driver has just found, if we have one.
///
/// # Safety
/// The driver must have accepted the arguments.
unsafe fn substitute(name: *const c_char, function: Out<*const ()>, version: c_int, flags: u64) {
    const PER_THREAD_DEFAULT_STREAM: u64 = 2;
    let per_thread = flags & PER_THREAD_DEFAULT_STREAM != 0;

    /// For each name, the later forms that take its place and when, best first. The versions are those in
    /// cudaTypedefs.h and cudaGLTypedefs.h.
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

    // SAFETY: the caller's contract: so `name` is a C string, and `function` has been written.
    let name = unsafe {
        // The second version reports success, and gives null, for a name that it does not have.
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
