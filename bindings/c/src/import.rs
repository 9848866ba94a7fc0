//! The C functions that import frames and EGLImages, and that export a texture. They exist on every system, and work on
//! Linux and Android.

#![cfg_attr(not(import), allow(unused))]

use std::ffi::c_void;

#[cfg(import)]
use glshare::{ffi, import::Source};

use crate::arguments::{Out, Versioned, array, constant};
use crate::desc::glshare_desc;
use crate::device::glshare_device;
use crate::frame_desc::{glshare_frame_desc, glshare_frame_info};
use crate::map::{GLSHARE_ACCESS_READ, GLSHARE_ACCESS_READ_WRITE};
use crate::object::{self, Object};
use crate::object_handle::glshare_object;
use crate::status::{Result, call, glshare_status, invalid, on_linux};
use crate::{arguments, handles};

/// # Safety
/// `frame` must be null or writable.
#[cfg(import)]
unsafe fn import(
    device: glshare_device,
    access: u32,
    frame: *mut glshare_object,
    source: impl FnOnce() -> Result<Source>,
) -> glshare_status {
    let import = |device: &ffi::AnyDevice| {
        let accesses = [(GLSHARE_ACCESS_READ_WRITE, false), (GLSHARE_ACCESS_READ, true)];
        let is_read_only = constant(access, "GLSHARE_ACCESS_READ and GLSHARE_ACCESS_READ_WRITE", accesses)?;
        // SAFETY: the header requires that nothing else uses the memory while the frame is mapped.
        let source = unsafe { source()?.assume_synchronized() };
        Ok(ffi::Object::import(device, if is_read_only { source.read_only() } else { source })?)
    };
    // SAFETY: the caller guarantees that `frame` is null or writable.
    unsafe { object::make(device, frame, import) }
}

/// Imports a frame in the host's memory, which has `desc->bytes` bytes and must outlive the handle.
///
/// An imported frame is an object like any other. GL samples it as textures (see glshare_frame_describe), and a device
/// maps it as a buffer of bytes. Import it once. Then, for each new picture in the same memory, call
/// glshare_frame_finish, let the producer write, and call glshare_frame_refresh. Nothing else may use the memory while
/// the frame is mapped.
///
/// `access` is GLSHARE_ACCESS_READ_WRITE, or GLSHARE_ACCESS_READ if the memory must never be written. Imports and the
/// export work on Linux and Android, and give GLSHARE_ERROR_UNSUPPORTED elsewhere.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn glshare_import_host(
    device: glshare_device,
    desc: *const glshare_frame_desc,
    memory: *const c_void,
    access: u32,
    frame: *mut glshare_object,
) -> glshare_status {
    // SAFETY: the header requires a readable `desc`, a writable `frame`, and memory that outlives the frame.
    on_linux!(unsafe {
        import(device, access, frame, || {
            let desc = glshare_frame_desc::read(desc)?;
            let memory = std::ptr::NonNull::new(array(memory.cast::<u8>(), desc.bytes, "memory")?);
            let memory = memory.filter(|memory| !memory.is_empty());
            let memory =
                memory.ok_or_else(|| invalid!("the glshare_frame_desc's `bytes` is 0: give the memory's size"))?;
            Ok(Source::host(desc.frame()?, memory))
        })
    })
}

/// Imports a dma-buf, with one descriptor for each plane or one for all. The library duplicates the descriptors, so the
/// caller closes its own. See glshare_import_host for how to use a frame.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn glshare_import_dma_buf(
    device: glshare_device,
    desc: *const glshare_frame_desc,
    fds: *const i32,
    count: usize,
    access: u32,
    frame: *mut glshare_object,
) -> glshare_status {
    // SAFETY: the header requires a readable `desc`, `count` descriptors at `fds`, and a writable `frame`.
    on_linux!(unsafe {
        import(device, access, frame, || {
            let fds = (*array(fds, count, "fds")?).iter().map(|&fd| arguments::duplicate(fd));
            Ok(Source::dma_buf(glshare_frame_desc::read(desc)?.frame()?, fds.collect::<Result<Vec<_>>>()?))
        })
    })
}

/// Imports a frame in a memfd or another regular file. It is used in place only if it has the seal F_SEAL_SHRINK. The
/// library duplicates the descriptor.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn glshare_import_memfd(
    device: glshare_device,
    desc: *const glshare_frame_desc,
    fd: i32,
    access: u32,
    frame: *mut glshare_object,
) -> glshare_status {
    // SAFETY: the header requires a readable `desc` and a writable `frame`.
    on_linux!(unsafe {
        let source = || Ok(Source::memfd(glshare_frame_desc::read(desc)?.frame()?, arguments::duplicate(fd)?));
        import(device, access, frame, source)
    })
}

/// Imports an AHardwareBuffer, which describes itself. The library takes a reference of its own.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn glshare_import_hardware_buffer(
    device: glshare_device,
    buffer: *mut c_void,
    access: u32,
    frame: *mut glshare_object,
) -> glshare_status {
    // SAFETY: the header requires a live buffer and a writable `frame`.
    on_linux!(unsafe { import(device, access, frame, || Ok(Source::hardware_buffer(buffer)?)) })
}

/// Imports the ANativeWindow_Buffer that ANativeWindow_lock has filled in. Destroy the frame before posting the buffer.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn glshare_import_window_buffer(
    device: glshare_device,
    buffer: *const c_void,
    access: u32,
    frame: *mut glshare_object,
) -> glshare_status {
    // SAFETY: the header requires a locked buffer that outlives the frame, and a writable `frame`.
    on_linux!(unsafe { import(device, access, frame, || Ok(Source::window_buffer(buffer)?)) })
}

/// Makes a 2D texture whose storage is an EGLImage of the current EGL display. The image must outlive the handle. The
/// result is an ordinary texture, and not a frame.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn glshare_import_egl_image(
    device: glshare_device,
    image: *mut c_void,
    desc: *const glshare_desc,
    texture: *mut glshare_object,
) -> glshare_status {
    // SAFETY: the header requires a live image, a readable `desc` and a writable `texture`.
    on_linux!(unsafe {
        object::make(device, texture, |device| {
            Ok(ffi::Object::import_egl_image(device, image, &glshare_desc::read(desc)?.kind()?.desc()?)?)
        })
    })
}

/// Fills in `desc` with the layout of an imported frame in the memory that a map gives, and `info` with its textures.
/// Either may be null, and otherwise its `size` must be set.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn glshare_frame_describe(
    frame: glshare_object,
    desc: *mut glshare_frame_desc,
    info: *mut glshare_frame_info,
) -> glshare_status {
    on_linux!(call(|| {
        handles::with(frame, |Object { object, .. }| {
            let found = object.frame()?;
            // SAFETY: the header requires each struct to be null, or to have as many writable bytes as its `size` says.
            unsafe {
                // A call that fails writes nothing, so the second struct is checked before the first is written.
                if !info.is_null() {
                    glshare_frame_info::size_at(info)?;
                }
                if !desc.is_null() {
                    glshare_frame_desc::of(&found.view, object.kind().bytes()).write(desc)?;
                }
                if info.is_null() { Ok(()) } else { glshare_frame_info::of(found).write(info) }
            }
        })
    }))
}

/// Says that the producer has finished writing a new picture into an imported frame's memory.
#[unsafe(no_mangle)]
pub extern "C" fn glshare_frame_refresh(frame: glshare_object) -> glshare_status {
    on_linux!(call(|| handles::with(frame, |own: &mut Object| Ok(own.object.refresh()?))))
}

/// Waits until GL and the device have done all their work on an imported frame, so that the producer may write again.
#[unsafe(no_mangle)]
pub extern "C" fn glshare_frame_finish(frame: glshare_object) -> glshare_status {
    on_linux!(call(|| handles::with(frame, |own: &mut Object| Ok(own.object.finish()?))))
}

/// Exports level 0 of a 2D texture as a dma-buf, where EGL has EGL_MESA_image_dma_buf_export. It fills in `desc`, whose
/// `size` must be set, and the four elements of `fds`: a descriptor for each plane, which the caller must close, and -1
/// in the others. This waits for the work so far. The caller must order later work itself.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn glshare_export_dma_buf(
    texture: glshare_object,
    desc: *mut glshare_frame_desc,
    fds: *mut i32,
) -> glshare_status {
    on_linux!(call(|| {
        // SAFETY: the header requires room for four descriptors, and as many writable bytes as `size` says.
        unsafe {
            let fds = glshare_frame_desc::size_at(desc).and_then(|_| Out::new(fds.cast::<[i32; 4]>(), "fds"))?;
            let (exported, owned) = object::with(texture, |found| Ok(found.object()?.export_dma_buf()?))?;
            glshare_frame_desc::of(&exported, 0).write(desc)?;
            let mut raw = owned.into_iter().map(std::os::fd::IntoRawFd::into_raw_fd);
            fds.set(std::array::from_fn(|_| raw.next().unwrap_or(-1)))
        }
    }))
}
