//! A GL context on the Wayland compositor's GPU, which is the one that a window would get.

use std::ptr::{null, null_mut};

use anyhow::{Context, Result, ensure};
use glshare::Gl;
use libloading::Library;

const PLATFORM_WAYLAND: u32 = 0x31D8;
const OPENGL_API: u32 = 0x30A2;
const MAJOR_VERSION: i32 = 0x3098;
const MINOR_VERSION: i32 = 0x30FB;
const NONE: i32 = 0x3038;

pub fn open() -> Result<Gl> {
    // SAFETY: EGL's initialisers are harmless.
    let egl = Box::leak(Box::new(unsafe { Library::new("libEGL.so.1") }.context("libEGL is not installed")?));
    macro_rules! call {
        ($name:ident($($argument:expr => $kind:ty),*) -> $result:ty) => {
            egl.get::<unsafe extern "C" fn($($kind),*) -> $result>(stringify!($name))?($($argument),*)
        };
    }
    let version = [MAJOR_VERSION, 3, MINOR_VERSION, 3, NONE];
    // SAFETY: these are EGL's signatures, EGL validates its handles, and the list ends in `NONE`. Given no native display,
    // EGL connects to the compositor itself. The context is never destroyed.
    unsafe {
        let display =
            call!(eglGetPlatformDisplay(PLATFORM_WAYLAND => u32, 0 => usize, null() => *const isize) -> usize);
        let opened = call!(eglInitialize(display => usize, null_mut() => *mut i32, null_mut() => *mut i32) -> u32);
        ensure!(opened != 0, "WAYLAND_DISPLAY names a compositor that EGL cannot open");
        call!(eglBindAPI(OPENGL_API => u32) -> u32);
        let context =
            call!(eglCreateContext(display => usize, 0 => usize, 0 => usize, version.as_ptr() => *const i32) -> usize);
        let is_current = call!(eglMakeCurrent(display => usize, 0 => usize, 0 => usize, context => usize) -> u32);
        ensure!(context != 0 && is_current != 0, "the compositor gives no GL context");
        Ok(Gl::current()?)
    }
}
