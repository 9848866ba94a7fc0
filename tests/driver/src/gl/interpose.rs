//! The GL functions that the interposers hand out in place of the real ones, and the core functions among them.

use std::ffi::{CStr, c_char, c_void};

use gl::types::{GLenum, GLsync};

use super::context::load_real_functions;
use super::scope::{integer, raise};
use super::{gated, interpose, memory, semaphore};
use crate::abi::{In, Out, address_by_name};
use crate::counted::BLOCKING_CLIENT_WAIT;
use crate::driver::{Driver, State, count, enter, with_state};
use crate::fault::{INVALID_GRAPHICS_CONTEXT, INVALID_VALUE, Result, SUCCESS, ensure};
use crate::options::{DEVICE_UUIDS, DRIVER_UUID, GL_DEVICE, OPTIONS};

const NUM_DEVICE_UUIDS: GLenum = 0x9596;
const DEVICE_UUID: GLenum = 0x9597;
const DRIVER_UUID_QUERY: GLenum = 0x9598;

const EXTENSIONS: [&CStr; 5] = [
    c"GL_EXT_memory_object",
    c"GL_EXT_memory_object_fd",
    c"GL_EXT_semaphore",
    c"GL_EXT_semaphore_fd",
    c"GL_NV_timeline_semaphore",
];

/// What the `few-extensions` option hides. Mesa's own override cannot remove them all.
const AFTER_GL33: [&CStr; 5] = [
    c"GL_ARB_buffer_storage",
    c"GL_ARB_clear_texture",
    c"GL_ARB_copy_image",
    c"GL_ARB_direct_state_access",
    c"GL_ARB_texture_storage",
];

#[unsafe(no_mangle)]
extern "C" fn glshare_test_gl_override(name: In<c_char>) -> *const c_void {
    let found = replacement(&name.text().unwrap_or_default());
    if !found.is_null() {
        load_real_functions();
    }
    found
}

/// Null for a function that is left alone.
pub fn replacement(name: &str) -> *const c_void {
    if OPTIONS.foreign_gl {
        return std::ptr::null();
    }
    let added = address_by_name!(
        name,
        interpose::{
            glGetIntegerv, glGetStringi, glGetUnsignedBytevEXT, glGetUnsignedBytei_vEXT, glFlush, glFinish,
            glClientWaitSync,
        },
        memory::{
            glCreateMemoryObjectsEXT, glDeleteMemoryObjectsEXT, glIsMemoryObjectEXT, glMemoryObjectParameterivEXT,
            glImportMemoryFdEXT, glTexStorageMem2DEXT, glTexStorageMem3DEXT, glBufferStorageMemEXT, glDeleteTextures,
            glDeleteBuffers,
        },
        semaphore::{
            glGenSemaphoresEXT, glCreateSemaphoresNV, glDeleteSemaphoresEXT, glIsSemaphoreEXT, glSemaphoreParameterivNV,
            glSemaphoreParameterui64vEXT, glImportSemaphoreFdEXT, glSignalSemaphoreEXT, glWaitSemaphoreEXT,
        },
    );
    if added.is_null() { gated::address(name) } else { added }
}

/// Runs a GL entry point, which needs a current context. A failure sets GL's error flag.
pub fn call(function: &'static str, body: impl FnOnce(&mut Driver) -> Result) {
    let code = enter(function, |d| {
        d.current_gl()?;
        body(d)
    });
    if !matches!(code, SUCCESS | INVALID_GRAPHICS_CONTEXT) {
        raise(gl::INVALID_OPERATION);
    }
}

impl State {
    /// The current context's extensions as the app sees them. Mesa is slow to list them, so it is asked once a context.
    pub fn extensions(&mut self) -> Result<&[&'static CStr]> {
        Ok(self.current_gl()?.extensions.get_or_insert_with(list_extensions))
    }
}

fn list_extensions() -> Vec<&'static CStr> {
    let real = (0..integer(gl::NUM_EXTENSIONS).unwrap_or(0) as u32).map(|index| {
        // SAFETY: the index is in range, so the result is a terminated string, and Mesa's are static.
        unsafe { CStr::from_ptr(gl::GetStringi(gl::EXTENSIONS, index).cast()) }
    });
    let added = &EXTENSIONS[..EXTENSIONS.len() - usize::from(OPTIONS.binary_semaphores)];
    let hidden = |name: &&CStr| OPTIONS.few_extensions && AFTER_GL33.contains(name);
    real.filter(|name| !EXTENSIONS.contains(name) && !hidden(name)).chain(added.iter().copied()).collect()
}

extern "C" fn glGetIntegerv(query: GLenum, out: Out<i32>) {
    match query {
        gl::NUM_EXTENSIONS => call("glGetIntegerv", |d| out.set(d.extensions()?.len() as i32)),
        NUM_DEVICE_UUIDS => call("glGetIntegerv", |_| out.set(1)),
        _ => {
            count("glGetIntegerv");
            // SAFETY: the caller's arguments are passed on unchanged.
            unsafe { gl::GetIntegerv(query, out.as_ptr()) }
        }
    }
}

extern "C" fn glGetStringi(query: GLenum, index: u32) -> *const u8 {
    count("glGetStringi");
    match with_state(|state| state.extensions().ok()?.get(index as usize).copied()) {
        Some(name) if query == gl::EXTENSIONS => name.as_ptr().cast(),
        // SAFETY: the call takes no pointer.
        _ => unsafe { gl::GetStringi(query, index) },
    }
}

extern "C" fn glGetUnsignedBytevEXT(query: GLenum, out: Out<[u8; 16]>) {
    call("glGetUnsignedBytevEXT", |_| {
        ensure!(query == DRIVER_UUID_QUERY, INVALID_VALUE, "{query:#x} is not GL_DRIVER_UUID_EXT");
        out.set(DRIVER_UUID)
    });
}

extern "C" fn glGetUnsignedBytei_vEXT(query: GLenum, index: u32, out: Out<[u8; 16]>) {
    call("glGetUnsignedBytei_vEXT", |_| {
        ensure!((query, index) == (DEVICE_UUID, 0), INVALID_VALUE, "{query:#x}[{index}] is not GL_DEVICE_UUID_EXT[0]");
        out.set(DEVICE_UUIDS[GL_DEVICE])
    });
}

fn submit_signals(d: &mut Driver) -> Result {
    let context = d.current_gl()?;
    let (id, signalled) = (context.id, std::mem::take(&mut context.unflushed));
    signalled.into_iter().for_each(|semaphore| d.semaphores[semaphore].flush(id));
    Ok(())
}

extern "C" fn glFlush() {
    call("glFlush", submit_signals);
    // SAFETY: the call takes no arguments.
    unsafe { gl::Flush() };
}

extern "C" fn glFinish() {
    call("glFinish", submit_signals);
    // SAFETY: the call takes no arguments.
    unsafe { gl::Finish() };
    gl_is_done();
}

extern "C" fn glClientWaitSync(sync: GLsync, flags: u32, nanoseconds: u64) -> GLenum {
    count("glClientWaitSync");
    if nanoseconds > 0 {
        count(BLOCKING_CLIENT_WAIT);
    }
    // SAFETY: the caller's arguments are passed on unchanged.
    let outcome = unsafe { gl::ClientWaitSync(sync, flags, nanoseconds) };
    if matches!(outcome, gl::ALREADY_SIGNALED | gl::CONDITION_SATISFIED) {
        gl_is_done();
    }
    outcome
}

fn gl_is_done() {
    enter("a wait for GL", |d| {
        d.waits_for_gl += 1;
        d.exchange_egl_images(!d.drop_waits);
        Ok(())
    });
}
