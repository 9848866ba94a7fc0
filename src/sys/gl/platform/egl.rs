//! The EGL functions that the context guard, EGLImages and headless contexts need.

use std::ffi::{CStr, c_char, c_void};
use std::sync::OnceLock;

use super::egl_known::{KnownEglContext, LIBRARIES};
use super::{KnownContext, Platform, find, function};

/// `CL_EGL_DISPLAY_KHR`.
pub(in crate::sys::gl) const DISPLAY_KEY: usize = 0x2009;

#[cfg_attr(not(all(feature = "headless", import)), allow(dead_code))]
pub(in crate::sys::gl) struct Egl {
    current_context: extern "system" fn() -> usize,
    current_display: extern "system" fn() -> usize,
    current_surface: extern "system" fn(i32) -> usize,
    make_current: unsafe extern "system" fn(usize, usize, usize, usize) -> u32,
    proc_address: unsafe extern "system" fn(*const c_char) -> *const c_void,
    query_string: unsafe extern "system" fn(usize, i32) -> *const c_char,
    pub(in crate::sys::gl) error: extern "system" fn() -> i32,
}

pub(in crate::sys::gl) fn loaded() -> Option<&'static Egl> {
    static EGL: OnceLock<Egl> = OnceLock::new();
    // SAFETY: these are the signatures in the EGL specification, and `find` keeps the library loaded.
    find(&EGL, LIBRARIES, |library| unsafe {
        Some(Egl {
            current_context: function(library, "eglGetCurrentContext")?,
            current_display: function(library, "eglGetCurrentDisplay")?,
            current_surface: function(library, "eglGetCurrentSurface")?,
            make_current: function(library, "eglMakeCurrent")?,
            proc_address: function(library, "eglGetProcAddress")?,
            query_string: function(library, "eglQueryString")?,
            error: function(library, "eglGetError")?,
        })
    })
}

#[cfg(import)]
impl Egl {
    pub(in crate::sys::gl) fn has(&self, display: usize, extension: &str) -> bool {
        const EXTENSIONS: i32 = 0x3055;
        // SAFETY: EGL validates the display, and returns null or a C string that lives as long as the display.
        let list = unsafe {
            let list = (self.query_string)(display, EXTENSIONS);
            (!list.is_null()).then(|| CStr::from_ptr(list))
        };
        list.is_some_and(|list| list.to_string_lossy().split_whitespace().any(|listed| listed == extension))
    }
}

impl Platform for Egl {
    fn current_context(&self) -> usize {
        (self.current_context)()
    }

    fn current_display(&self) -> [usize; 2] {
        [DISPLAY_KEY, (self.current_display)()]
    }

    fn remember_current(&'static self) -> Box<dyn KnownContext> {
        Box::new(KnownEglContext::new(self, (self.current_display)(), self.current_context()))
    }

    fn proc_address(&self, name: &CStr) -> *const c_void {
        // SAFETY: `name` is a C string.
        unsafe { (self.proc_address)(name.as_ptr()) }
    }
}

/// Notes the current EGL context, if there is one, and returns a function that makes it current again.
#[cfg(feature = "headless")]
pub(in crate::sys::gl) fn save_current() -> impl FnOnce() {
    const DRAW: i32 = 0x3059;
    const READ: i32 = 0x305A;
    let saved = loaded().filter(|egl| egl.current_context() != 0).map(|egl| {
        (egl, (egl.current_display)(), (egl.current_surface)(DRAW), (egl.current_surface)(READ), egl.current_context())
    });
    move || {
        if let Some((egl, display, draw, read, context)) = saved {
            // SAFETY: EGL validates its handles.
            unsafe { (egl.make_current)(display, draw, read, context) };
        }
    }
}

/// Leaves the thread with no context, if it has this one.
#[cfg(feature = "headless")]
pub(in crate::sys::gl) fn release_if_current(context: usize) {
    if let Some(egl) = loaded().filter(|egl| egl.current_context() == context) {
        // SAFETY: EGL validates its handles.
        unsafe { (egl.make_current)((egl.current_display)(), 0, 0, 0) };
    }
}
