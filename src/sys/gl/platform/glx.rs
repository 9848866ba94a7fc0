//! The GLX functions that the context guard needs. None of them takes a display, so they need no X lock.

use std::ffi::{CStr, c_char, c_void};
use std::sync::OnceLock;

use super::glx_known::KnownGlxContext;
use super::{KnownContext, Platform, find, function};

pub(super) struct Glx {
    current_context: extern "C" fn() -> usize,
    current_display: extern "C" fn() -> usize,
    proc_address: unsafe extern "C" fn(*const c_char) -> *const c_void,
}

pub(super) fn loaded() -> Option<&'static Glx> {
    static GLX: OnceLock<Glx> = OnceLock::new();
    // A program that links libOpenGL has libGLX but no libGL.
    // SAFETY: these are the signatures in the GLX specification, and `find` keeps the library loaded.
    find(&GLX, &["libGL.so.1", "libGLX.so.0"], |library| unsafe {
        Some(Glx {
            current_context: function(library, "glXGetCurrentContext")?,
            current_display: function(library, "glXGetCurrentDisplay")?,
            proc_address: function(library, "glXGetProcAddressARB")?,
        })
    })
}

impl Platform for Glx {
    fn current_context(&self) -> usize {
        (self.current_context)()
    }

    fn current_display(&self) -> [usize; 2] {
        const CL_GLX_DISPLAY_KHR: usize = 0x200A;
        [CL_GLX_DISPLAY_KHR, (self.current_display)()]
    }

    fn remember_current(&'static self) -> Box<dyn KnownContext> {
        // SAFETY: the current context's display is open.
        Box::new(unsafe { KnownGlxContext::new((self.current_display)(), self.current_context()) })
    }

    fn proc_address(&self, name: &CStr) -> *const c_void {
        // SAFETY: `name` is a C string.
        unsafe { (self.proc_address)(name.as_ptr()) }
    }
}
