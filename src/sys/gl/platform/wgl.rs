//! The WGL functions that the context guard needs.

use std::ffi::{CStr, c_char, c_void};
use std::sync::OnceLock;

use libloading::Library;

use super::{KnownContext, Platform, already_loaded, find, function};

const LIBRARY: &str = "opengl32.dll";

pub(super) struct Wgl {
    library: Library,
    current_context: extern "system" fn() -> usize,
    current_display: extern "system" fn() -> usize,
    proc_address: unsafe extern "system" fn(*const c_char) -> *const c_void,
}

pub(super) fn loaded() -> Option<&'static Wgl> {
    static WGL: OnceLock<Wgl> = OnceLock::new();
    // SAFETY: these are the signatures in wingdi.h, and `find` keeps the library loaded.
    find(&WGL, &[LIBRARY], |library| unsafe {
        Some(Wgl {
            library: already_loaded(LIBRARY)?,
            current_context: function(library, "wglGetCurrentContext")?,
            current_display: function(library, "wglGetCurrentDC")?,
            proc_address: function(library, "wglGetProcAddress")?,
        })
    })
}

impl Platform for Wgl {
    fn current_context(&self) -> usize {
        (self.current_context)()
    }

    fn current_display(&self) -> [usize; 2] {
        const CL_WGL_HDC_KHR: usize = 0x200B;
        [CL_WGL_HDC_KHR, (self.current_display)()]
    }

    fn remember_current(&'static self) -> Box<dyn KnownContext> {
        Box::new(KnownWglContext)
    }

    fn proc_address(&self, name: &CStr) -> *const c_void {
        // SAFETY: `name` is a C string.
        let address = unsafe { (self.proc_address)(name.as_ptr()) };
        // Drivers return one of several small values for "not found". GL 1.1's functions come from opengl32.dll itself.
        if !(-1..=3).contains(&(address as isize)) {
            return address;
        }
        // SAFETY: the symbol is read as a plain address and is not called, and `self` keeps the library loaded.
        name.to_str().ok().and_then(|name| unsafe { function(&self.library, name) }).unwrap_or(std::ptr::null())
    }
}

/// WGL cannot be asked whether a context exists, and shares with none that is current on another thread.
struct KnownWglContext;

impl KnownContext for KnownWglContext {
    fn exists(&self) -> bool {
        true
    }

    fn with_temporary_context(&self, _: bool, _: &mut dyn FnMut()) {}
}
