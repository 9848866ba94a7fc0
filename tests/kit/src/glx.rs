//! GLX contexts on pbuffers or small windows, made as an app would make them, without glshare's help.

use std::cell::OnceCell;
use std::ptr::{null, null_mut};
use std::sync::{Arc, OnceLock};

use anyhow::{Context as _, Result, ensure};
use x11_dl::glx::{self, Glx};
use x11_dl::xlib::{self, Xlib};

fn libraries() -> Result<&'static (Xlib, Glx)> {
    static LIBRARIES: OnceLock<Option<(Xlib, Glx)>> = OnceLock::new();
    let open = || {
        let xlib = Xlib::open().ok()?;
        // SAFETY: this is the first Xlib call.
        unsafe { (xlib.XInitThreads)() };
        Some((xlib, Glx::open().ok()?))
    };
    LIBRARIES.get_or_init(open).as_ref().context("libX11 or libGL is not installed")
}

/// A connection to `DISPLAY`. It is never closed, since drivers keep pointers to it.
pub struct Display {
    raw: usize,
    xlib: &'static Xlib,
    glx: &'static Glx,
}

impl Display {
    pub fn open() -> Result<Arc<Self>> {
        let (xlib, glx) = libraries()?;
        // SAFETY: null stands for `DISPLAY`.
        let raw = unsafe { (xlib.XOpenDisplay)(null()) };
        ensure!(!raw.is_null(), "no X display: run under xvfb-run");
        Ok(Arc::new(Self { raw: raw as usize, xlib, glx }))
    }

    /// The calling thread's own connection. One for each context would soon reach the server's limit on clients.
    pub fn of_this_thread() -> Result<Arc<Self>> {
        thread_local!(static DISPLAY: OnceCell<Arc<Display>> = const { OnceCell::new() });
        DISPLAY.with(|known| match known.get() {
            Some(display) => Ok(display.clone()),
            None => Self::open().inspect(|display| _ = known.set(display.clone())),
        })
    }

    /// Runs `work` under `XLockDisplay`, as threads that share a display do.
    pub fn locked<T>(&self, work: impl FnOnce() -> T) -> T {
        // SAFETY: the display is open.
        unsafe { (self.xlib.XLockDisplay)(self.raw()) };
        let result = work();
        // SAFETY: this thread has the lock.
        unsafe { (self.xlib.XUnlockDisplay)(self.raw()) };
        result
    }

    /// # Safety
    /// The configuration must be one of this display's.
    unsafe fn open_window(&self, config: glx::GLXFBConfig) -> Result<xlib::Window> {
        let (xlib, raw) = (self.xlib, self.raw());
        // SAFETY: the display is open, the visual is read only if there is one, and zeros are valid attributes.
        unsafe {
            let found = (self.glx.glXGetVisualFromFBConfig)(raw, config);
            let xlib::XVisualInfo { visual, depth, .. } = *found.as_ref().context("the configuration has no visual")?;
            (xlib.XFree)(found.cast());
            let root = (xlib.XDefaultRootWindow)(raw);
            let colormap = (xlib.XCreateColormap)(raw, root, visual, xlib::AllocNone);
            let mut attributes = xlib::XSetWindowAttributes { colormap, ..std::mem::zeroed() };
            let (class, given) = (xlib::InputOutput as u32, xlib::CWColormap | xlib::CWBorderPixel);
            let window = (xlib.XCreateWindow)(raw, root, 0, 0, 64, 64, 0, depth, class, visual, given, &mut attributes);
            (xlib.XMapWindow)(raw, window);
            Ok(window)
        }
    }

    fn raw(&self) -> *mut xlib::Display {
        self.raw as _
    }
}

/// A context that is current once made, and is really destroyed when dropped.
pub struct Context {
    display: Arc<Display>,
    context: glx::GLXContext,
    drawable: glx::GLXDrawable,
    is_window: bool,
}

// SAFETY: Xlib has been told that there are threads, and GLX refuses a context that is current on another.
unsafe impl Send for Context {}

impl Context {
    pub fn new(display: &Arc<Display>) -> Result<Self> {
        Self::sharing(display, None)
    }

    pub fn sharing(display: &Arc<Display>, with: Option<&Self>) -> Result<Self> {
        Self::create(display, with, false)
    }

    /// A context on a small double-buffered window, so that a swap costs little by itself.
    pub fn in_window(display: &Arc<Display>) -> Result<Self> {
        Self::create(display, None, true)
    }

    fn create(display: &Arc<Display>, with: Option<&Self>, is_window: bool) -> Result<Self> {
        let (xlib, glx, raw) = (display.xlib, display.glx, display.raw());
        let wanted: &[i32] = match is_window {
            true => &[glx::GLX_DRAWABLE_TYPE, glx::GLX_WINDOW_BIT, glx::GLX_DOUBLEBUFFER, 1, glx::GLX_RED_SIZE, 8, 0],
            false => &[glx::GLX_DRAWABLE_TYPE, glx::GLX_PBUFFER_BIT, glx::GLX_RENDER_TYPE, glx::GLX_RGBA_BIT, 0],
        };
        let size = [glx::GLX_PBUFFER_WIDTH, 16, glx::GLX_PBUFFER_HEIGHT, 16, 0];
        let shared = with.map_or(null_mut(), |other| other.context);
        // SAFETY: the display is open, both lists end in 0, and the configurations are read only if there are some.
        let this = unsafe {
            let mut count = 0;
            let configs = (glx.glXChooseFBConfig)(raw, (xlib.XDefaultScreen)(raw), wanted.as_ptr(), &mut count);
            ensure!(count > 0, "GLX has no such configuration");
            let config = *configs;
            (xlib.XFree)(configs.cast());
            let context = (glx.glXCreateNewContext)(raw, config, glx::GLX_RGBA_TYPE, shared, 1);
            ensure!(!context.is_null(), "glXCreateNewContext failed");
            let drawable = if is_window {
                display.open_window(config)?
            } else {
                (glx.glXCreatePbuffer)(raw, config, size.as_ptr())
            };
            Self { display: display.clone(), context, drawable, is_window }
        };
        this.make_current()?;
        Ok(this)
    }

    pub fn swap_buffers(&self) {
        // SAFETY: the display and the drawable are alive.
        unsafe { (self.display.glx.glXSwapBuffers)(self.display.raw(), self.drawable) };
    }

    pub fn make_current(&self) -> Result<()> {
        // SAFETY: the display, the drawable and the context are alive.
        let made = unsafe {
            (self.display.glx.glXMakeContextCurrent)(self.display.raw(), self.drawable, self.drawable, self.context)
        };
        ensure!(made != 0, "glXMakeContextCurrent failed");
        Ok(())
    }

    /// Leaves the thread with no context.
    pub fn make_none_current(&self) {
        // SAFETY: the display is open.
        unsafe { (self.display.glx.glXMakeContextCurrent)(self.display.raw(), 0, 0, null_mut()) };
    }

    /// The context's address, which a later one may have too.
    pub fn address(&self) -> usize {
        self.context as usize
    }
}

impl Drop for Context {
    fn drop(&mut self) {
        let (glx, raw) = (self.display.glx, self.display.raw());
        // SAFETY: both are ours, and are not used again.
        unsafe {
            if (glx.glXGetCurrentContext)() == self.context {
                self.make_none_current();
            }
            if self.is_window {
                (self.display.xlib.XDestroyWindow)(raw, self.drawable);
            } else {
                (glx.glXDestroyPbuffer)(raw, self.drawable);
            }
            (glx.glXDestroyContext)(raw, self.context);
        }
    }
}
