//! WGL contexts, made as an app would make them, on the window of the context that is current.

use anyhow::{Context as _, Result, ensure};

type Create = unsafe extern "system" fn(usize, usize, *const i32) -> usize;

#[link(name = "opengl32")]
unsafe extern "system" {
    safe fn wglGetCurrentDC() -> usize;
    safe fn wglGetCurrentContext() -> usize;
    safe fn wglMakeCurrent(device_context: usize, context: usize) -> i32;
    safe fn wglDeleteContext(context: usize) -> i32;
    fn wglGetProcAddress(name: *const std::ffi::c_char) -> Option<Create>;
}

/// What it takes to make more contexts.
#[derive(Clone, Copy)]
pub struct Window {
    device_context: usize,
    create: Create,
}

impl Window {
    pub fn of_current_context() -> Result<Self> {
        // SAFETY: the name is a C string, and the result has the type of that function.
        let create = unsafe { wglGetProcAddress(c"wglCreateContextAttribsARB".as_ptr()) };
        Ok(Self { device_context: wglGetCurrentDC(), create: create.context("no WGL context is current")? })
    }
}

pub struct Context {
    window: Window,
    handle: usize,
}

impl Context {
    /// A new compatibility context, which is made current. `with` is the address of the one to share with, or 0.
    pub fn sharing(window: Window, with: usize) -> Result<Self> {
        // SAFETY: the device context has a pixel format, and the list of attributes is empty.
        let handle = unsafe { (window.create)(window.device_context, with, &0) };
        ensure!(handle != 0, "wglCreateContextAttribsARB failed");
        let made = Self { window, handle };
        made.make_current().map(|()| made)
    }

    pub fn make_current(&self) -> Result<()> {
        ensure!(wglMakeCurrent(self.window.device_context, self.handle) != 0, "wglMakeCurrent failed");
        Ok(())
    }

    pub fn make_none_current(&self) {
        wglMakeCurrent(0, 0);
    }

    pub fn address(&self) -> usize {
        self.handle
    }
}

impl Drop for Context {
    fn drop(&mut self) {
        if wglGetCurrentContext() == self.handle {
            self.make_none_current();
        }
        wglDeleteContext(self.handle);
    }
}
