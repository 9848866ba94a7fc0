//! The WGL functions that the context guard and the clean-up need.

use std::ffi::{CStr, c_char, c_void};
use std::sync::OnceLock;

use libloading::Library;

use super::{KnownContext, Platform, already_loaded, find, function};

const LIBRARY: &str = "opengl32.dll";

/// `wglCreateContextAttribsARB`.
pub(in crate::sys::gl) type CreateContext = unsafe extern "system" fn(usize, usize, *const i32) -> usize;

pub(super) struct Wgl {
    library: Library,
    current_context: extern "system" fn() -> usize,
    current_display: extern "system" fn() -> usize,
    make_current: extern "system" fn(usize, usize) -> i32,
    delete_context: extern "system" fn(usize) -> i32,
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
            make_current: function(library, "wglMakeCurrent")?,
            delete_context: function(library, "wglDeleteContext")?,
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
        let create = self.proc_address(c"wglCreateContextAttribsARB");
        // SAFETY: that is the function's type, and a null address becomes `None`.
        let create = unsafe { std::mem::transmute::<*const c_void, Option<CreateContext>>(create) };
        let (device_context, context) = ((self.current_display)(), self.current_context());
        Box::new(KnownWglContext { wgl: self, device_context, context, create })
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

struct KnownWglContext {
    wgl: &'static Wgl,
    device_context: usize,
    context: usize,
    /// Only a context that is current can be asked for this function, so it is kept.
    create: Option<CreateContext>,
}

impl KnownContext for KnownWglContext {
    /// WGL cannot be asked this.
    fn exists(&self) -> bool {
        true
    }

    /// A driver may refuse to share with a context that is current on another thread. Nothing is done then.
    fn with_temporary_context(&self, sharing: bool, work: &mut dyn FnMut()) {
        let (Self { wgl, device_context, .. }, Some(create)) = (self, self.create) else { return };
        // SAFETY: the list of attributes is empty. The extension makes it an error if either handle is no longer valid.
        let temporary = unsafe { create(*device_context, if sharing { self.context } else { 0 }, &0) };
        if temporary == 0 {
            return;
        }
        if (wgl.make_current)(*device_context, temporary) != 0 {
            work();
            (wgl.make_current)(0, 0);
        }
        (wgl.delete_context)(temporary);
    }
}
