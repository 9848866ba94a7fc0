//! Asks about a GLX context that is not current, and makes a temporary one beside it.
//!
//! This uses an X connection of the library's own, because the app's may be locked or closed, and because an X error on
//! it would end the process. It needs libglvnd, the only GLX that checks a context's handle before it uses it.

use std::ffi::{CStr, CString, c_char, c_int, c_ulong, c_void};
use std::sync::{Mutex, OnceLock};

use super::{KnownContext, address, find};
use crate::types::lock;

const SCREEN: c_int = 0x800C;
const DRAWABLE_TYPE: c_int = 0x8010;
const PBUFFER_BIT: c_int = 4;
const RGBA_TYPE: c_int = 0x8014;
const PBUFFER_HEIGHT: c_int = 0x8040;
const PBUFFER_WIDTH: c_int = 0x8041;

type ErrorFilter = extern "C" fn(usize, usize, usize) -> c_int;

functions! {
    struct Xlib {
        XDisplayString(usize) -> *const c_char;
        XOpenDisplay(*const c_char) -> usize;
        XESetWireToError(usize, c_int, ErrorFilter) -> usize;
        XDefaultScreen(usize) -> c_int;
        XSync(usize, c_int) -> c_int;
        XFree(*mut c_void) -> c_int;
    }
}

functions! {
    struct Glvnd {
        glXQueryContext(usize, usize, c_int, *mut c_int) -> c_int;
        glXChooseFBConfig(usize, c_int, *const c_int, *mut c_int) -> *mut usize;
        glXCreateNewContext(usize, usize, c_int, usize, c_int) -> usize;
        glXCreatePbuffer(usize, usize, *const c_int) -> c_ulong;
        glXMakeContextCurrent(usize, c_ulong, c_ulong, usize) -> c_int;
        glXDestroyPbuffer(usize, c_ulong) -> ();
        glXDestroyContext(usize, usize) -> ();
    }
}

fn libraries() -> Option<(&'static Xlib, &'static Glvnd)> {
    static XLIB: OnceLock<Xlib> = OnceLock::new();
    static GLVND: OnceLock<Glvnd> = OnceLock::new();
    // SAFETY: `find` keeps each library loaded.
    unsafe {
        let xlib = find(&XLIB, &["libX11.so.6"], |library| Xlib::load(|name| address(library, name)))?;
        Some((xlib, find(&GLVND, &["libGLX.so.0"], |library| Glvnd::load(|name| address(library, name)))?))
    }
}

pub(super) struct KnownGlxContext {
    /// The name of the X server.
    server: Option<CString>,
    handle: usize,
}

impl KnownGlxContext {
    /// # Safety
    /// The display must be open.
    pub(super) unsafe fn new(display: usize, handle: usize) -> Self {
        // SAFETY: an open display has a name, which is a C string.
        let server = libraries().map(|(xlib, _)| unsafe { CStr::from_ptr((xlib.XDisplayString)(display)) }.into());
        Self { server, handle }
    }

    /// Runs `work` with the library's own connection to the server. That is never closed, since drivers keep pointers to it.
    fn with_display<T>(&self, work: impl FnOnce(&Xlib, &Glvnd, usize) -> T) -> Option<T> {
        static DISPLAYS: Mutex<Vec<(CString, usize)>> = Mutex::new(Vec::new());
        extern "C" fn ignore(_: usize, _: usize, _: usize) -> c_int {
            0
        }
        let (server, (xlib, glx), mut displays) = (self.server.as_ref()?, libraries()?, lock(&DISPLAYS));
        if let Some(&(_, display)) = displays.iter().find(|(known, _)| known == server) {
            return Some(work(xlib, glx, display));
        }
        // SAFETY: the name is a C string, and the filter, which drops an error, is set on an open display.
        let display = unsafe {
            let display = Some((xlib.XOpenDisplay)(server.as_ptr())).filter(|&display| display != 0)?;
            (1..256).for_each(|code| _ = (xlib.XESetWireToError)(display, code, ignore));
            display
        };
        displays.push((server.clone(), display));
        Some(work(xlib, glx, display))
    }

    /// The context's screen, unless the context has been destroyed.
    fn screen(&self, glx: &Glvnd, display: usize) -> Option<c_int> {
        let mut screen = 0;
        // SAFETY: the display is open, libglvnd checks the context, and the call writes one value.
        (unsafe { (glx.glXQueryContext)(display, self.handle, SCREEN, &mut screen) } == 0).then_some(screen)
    }
}

impl KnownContext for KnownGlxContext {
    fn exists(&self) -> bool {
        self.with_display(|_, glx, display| self.screen(glx, display).is_some()).unwrap_or(true)
    }

    fn with_temporary_context(&self, sharing: bool, work: &mut dyn FnMut()) {
        // SAFETY: the display is open, both lists end in 0, and a configuration is read only if there is one. The
        // context to share with has just been found to exist, and the thread has no other context to lose.
        self.with_display(|xlib, glx, display| unsafe {
            let screen = if sharing { self.screen(glx, display)? } else { (xlib.XDefaultScreen)(display) };
            let configs = (glx.glXChooseFBConfig)(display, screen, [DRAWABLE_TYPE, PBUFFER_BIT, 0].as_ptr(), &mut 0);
            let config = *configs.as_ref()?;
            (xlib.XFree)(configs.cast());
            let shared = if sharing { self.handle } else { 0 };
            let context =
                Some((glx.glXCreateNewContext)(display, config, RGBA_TYPE, shared, 1)).filter(|&it| it != 0)?;
            let pbuffer = (glx.glXCreatePbuffer)(display, config, [PBUFFER_WIDTH, 1, PBUFFER_HEIGHT, 1, 0].as_ptr());
            if (glx.glXMakeContextCurrent)(display, pbuffer, pbuffer, context) != 0 {
                work();
                (glx.glXMakeContextCurrent)(display, 0, 0, 0);
            }
            (glx.glXDestroyPbuffer)(display, pbuffer);
            (glx.glXDestroyContext)(display, context);
            Some((xlib.XSync)(display, 0))
        });
    }
}
