//! Asks about an EGL context that is not current, and makes a temporary one beside it. EGL checks every handle that it
//! is given, so a destroyed context or a terminated display does no harm.

use std::ptr::null_mut;
use std::sync::OnceLock;

use super::{KnownContext, Platform, address, find};

pub(super) const LIBRARIES: &[&str] = &["libEGL.so.1", "libEGL.so"];

const NONE: i32 = 0x3038;
const CONFIG_ID: i32 = 0x3028;
const CLIENT_TYPE: i32 = 0x3097;
const CLIENT_VERSION: i32 = 0x3098;
const OPENGL_ES_API: i32 = 0x30A0;
const DEVICE: i32 = 0x322C;
const PLATFORM_DEVICE: u32 = 0x313F;

functions! {
    struct Core {
        eglInitialize(usize, *mut i32, *mut i32) -> u32;
        eglBindAPI(i32) -> u32;
        eglQueryContext(usize, usize, i32, *mut i32) -> u32;
        eglChooseConfig(usize, *const i32, *mut usize, i32, *mut i32) -> u32;
        eglCreateContext(usize, usize, usize, *const i32) -> usize;
        eglMakeCurrent(usize, usize, usize, usize) -> u32;
        eglDestroyContext(usize, usize) -> u32;
        eglReleaseThread() -> u32;
    }
}

functions! {
    struct Devices {
        eglQueryDisplayAttribEXT(usize, i32, *mut usize) -> u32;
        eglGetPlatformDisplayEXT(u32, usize, *const i32) -> usize;
    }
}

fn core() -> Option<&'static Core> {
    static CORE: OnceLock<Core> = OnceLock::new();
    // SAFETY: `find` keeps the library loaded.
    find(&CORE, LIBRARIES, |library| unsafe { Core::load(|name| address(library, name)) })
}

/// Initialises a display again, in case another library has terminated it. That does nothing to one that is in use.
#[cfg(feature = "headless")]
pub(in crate::sys::gl) fn initialise(display: usize) {
    // SAFETY: EGL checks the display, and takes null for both results.
    core().inspect(|egl| _ = unsafe { (egl.eglInitialize)(display, null_mut(), null_mut()) });
}

pub(super) struct KnownEglContext {
    display: usize,
    handle: usize,
    /// Desktop GL or GLES.
    api: i32,
    /// The GPU behind the display, and the functions that give a display for that alone.
    device: Option<(usize, Devices)>,
}

impl KnownEglContext {
    pub(super) fn new(egl: &dyn Platform, display: usize, handle: usize) -> Self {
        let named = |name: &str| std::ffi::CString::new(name).map_or(std::ptr::null(), |name| egl.proc_address(&name));
        let mut device = 0;
        // SAFETY: EGL stays loaded and checks the display, and the query writes one handle.
        let devices = unsafe {
            Devices::load(named).filter(|it| (it.eglQueryDisplayAttribEXT)(display, DEVICE, &mut device) != 0)
        };
        let this = Self { display, handle, api: 0, device: devices.map(|devices| (device, devices)) };
        Self { api: this.ask(CLIENT_TYPE).unwrap_or(OPENGL_ES_API), ..this }
    }

    fn ask(&self, attribute: i32) -> Option<i32> {
        let mut value = 0;
        // SAFETY: EGL checks both handles, and writes one value.
        (unsafe { (core()?.eglQueryContext)(self.display, self.handle, attribute, &mut value) } != 0).then_some(value)
    }

    /// The context's configuration, or 0 if it has none.
    fn config(&self, egl: &Core) -> usize {
        let (mut config, mut count) = (0, 0);
        if let Some(id) = self.ask(CONFIG_ID).filter(|&id| id != 0) {
            // SAFETY: the list ends in `NONE`, and each result has room for one value.
            unsafe { (egl.eglChooseConfig)(self.display, [CONFIG_ID, id, NONE].as_ptr(), &mut config, 1, &mut count) };
        }
        config
    }

    /// A display on the same GPU that needs no window system, since the app may have closed its connection to that. It
    /// is never terminated, because the app may use the same one.
    fn device_display(&self, egl: &Core) -> Option<usize> {
        let (device, devices) = self.device.as_ref()?;
        // SAFETY: EGL checks the device and the display, and the list ends in `NONE`.
        unsafe {
            let display = (devices.eglGetPlatformDisplayEXT)(PLATFORM_DEVICE, *device, &NONE);
            ((egl.eglInitialize)(display, null_mut(), null_mut()) != 0).then_some(display)
        }
    }
}

impl KnownContext for KnownEglContext {
    fn exists(&self) -> bool {
        core().is_none() || self.ask(CLIENT_TYPE).is_some()
    }

    fn with_temporary_context(&self, sharing: bool, work: &mut dyn FnMut()) {
        let Some(egl) = core() else { return };
        let (display, config, shared) = match sharing {
            true => (self.display, self.config(egl), self.handle),
            false => (self.device_display(egl).unwrap_or(0), 0, 0),
        };
        let attributes = [if self.api == OPENGL_ES_API { CLIENT_VERSION } else { NONE }, 3, NONE];
        // SAFETY: EGL checks every handle, and the list ends in `NONE`. The thread has no other context to lose.
        unsafe {
            (egl.eglBindAPI)(self.api);
            let context = (egl.eglCreateContext)(display, config, shared, attributes.as_ptr());
            if context != 0 && (egl.eglMakeCurrent)(display, 0, 0, context) != 0 {
                work();
                (egl.eglMakeCurrent)(display, 0, 0, 0);
            }
            (egl.eglDestroyContext)(display, context);
            (egl.eglReleaseThread)();
        }
    }
}
