//! What an app does without glshare's help: its own GL objects, GL contexts and CUDA contexts.

use std::ffi::CStr;
use std::ptr::null;
use std::sync::{Arc, LazyLock};

use anyhow::{Result, ensure};
use glshare::cudarc::driver::sys::{CUcontext, cuCtxPopCurrent_v2};
use glshare::cudarc::driver::{CudaContext, result};
pub use glshare_testkit::app::{generate, gl_objects};
use glshare_testkit::context::Platform;
use glshare_testkit::glx;
#[cfg(windows)]
use glshare_testkit::wgl;
use libloading::Library;

use super::frame::{InGl, Size};

/// A state value that is a single integer.
pub fn integer(parameter: u32) -> i32 {
    let mut value = 0;
    // SAFETY: a context is current, and callers name single-valued state only.
    unsafe { gl::GetIntegerv(parameter, &mut value) };
    value
}

fn is_embedded() -> bool {
    // SAFETY: a context is current, so it has a version, which is a C string.
    unsafe { CStr::from_ptr(gl::GetString(gl::VERSION).cast()) }.to_bytes().starts_with(b"OpenGL ES")
}

pub fn no_error() -> Result<()> {
    // SAFETY: a context is current.
    let code = unsafe { gl::GetError() };
    ensure!(code == gl::NO_ERROR, "GL has error {code:#x}");
    Ok(())
}

pub fn finish() {
    // SAFETY: a context is current.
    unsafe { gl::Finish() }
}

/// Immutable where the version promises that, since only then can a GLES shader write it.
pub fn texture(size: Size) -> u32 {
    let (name, [width, height]) = (generate(gl::GenTextures), size.map(|side| side as i32));
    let immutable = (integer(gl::MAJOR_VERSION), integer(gl::MINOR_VERSION)) >= (4, 2) || is_embedded();
    // SAFETY: a context is current, and no memory is passed.
    unsafe {
        gl::BindTexture(gl::TEXTURE_2D, name);
        if immutable {
            gl::TexStorage2D(gl::TEXTURE_2D, 1, gl::RGBA8, width, height);
        } else {
            gl::TexImage2D(gl::TEXTURE_2D, 0, gl::RGBA8 as i32, width, height, 0, gl::RGBA, gl::UNSIGNED_BYTE, null());
        }
        gl::TexParameteri(gl::TEXTURE_2D, gl::TEXTURE_MIN_FILTER, gl::NEAREST as i32);
    }
    name
}

pub fn buffer(bytes: usize) -> u32 {
    let name = generate(gl::GenBuffers);
    // SAFETY: a context is current, and no memory is passed.
    unsafe {
        gl::BindBuffer(gl::COPY_WRITE_BUFFER, name);
        gl::BufferData(gl::COPY_WRITE_BUFFER, bytes as isize, null(), gl::DYNAMIC_COPY);
    }
    name
}

/// Writes a frame from the host's memory.
pub fn upload(object: InGl, frame: u32) {
    let (words, [width, height]) = (object.words(frame), object.size.map(|side| side as i32));
    let start = words.as_ptr().cast();
    // SAFETY: a context is current, and `words` is the whole frame.
    unsafe {
        if object.is_texture {
            gl::BindTexture(gl::TEXTURE_2D, object.name);
            gl::TexSubImage2D(gl::TEXTURE_2D, 0, 0, 0, width, height, gl::RGBA, gl::UNSIGNED_BYTE, start);
        } else {
            gl::BindBuffer(gl::COPY_WRITE_BUFFER, object.name);
            gl::BufferSubData(gl::COPY_WRITE_BUFFER, 0, size_of_val(&words[..]) as isize, start);
        }
    }
}

/// Makes `count` objects of each kind that the library makes too. In a new context they take the first names.
pub fn fill_with_objects(count: usize) {
    for _ in 0..count {
        texture([1, 1]);
        buffer(4);
        // SAFETY: a context is current, and no memory is passed.
        unsafe {
            gl::BindFramebuffer(gl::READ_FRAMEBUFFER, generate(gl::GenFramebuffers));
            gl::BindVertexArray(generate(gl::GenVertexArrays));
        }
    }
}

/// Calls a function of a library that the process has loaded, inside the caller's `unsafe` block.
macro_rules! foreign {
    ($library:ident.$name:ident($($argument:expr => $kind:ty),*) -> $result:ty) => {
        $library.get::<unsafe extern "C" fn($($kind),*) -> $result>(stringify!($name)).expect("an entry point")($($argument),*)
    };
}

fn open(name: &str) -> Library {
    // SAFETY: the rig has loaded the library already, so no initialiser runs.
    unsafe { Library::new(name) }.expect("a loaded library")
}

static EGL: LazyLock<Library> = LazyLock::new(|| open("libEGL.so.1"));
static CUDA: LazyLock<Library> = LazyLock::new(|| open("libcuda.so.1"));

/// A CUDA context that is not the primary one, as a decoder has. It is left current, on top of what was.
pub fn cuda_context(beside: &CudaContext) -> Result<Arc<CudaContext>> {
    let (mut raw, device): (CUcontext, _) = (std::ptr::null_mut(), beside.cu_device());
    // SAFETY: this is the call's signature, and cudarc becomes the only owner of the context that it makes.
    unsafe {
        let code = foreign!(CUDA.cuCtxCreate_v2(&mut raw => *mut CUcontext, 0 => u32, device => i32) -> i32);
        ensure!(code == 0, "cuCtxCreate gave {code}");
        Ok(CudaContext::from_raw_context(beside.ordinal(), device, raw)?)
    }
}

/// Empties this thread's stack of CUDA contexts, and returns what was on it, bottom first.
pub fn take_cuda_contexts() -> Result<Vec<CUcontext>> {
    let mut stack = Vec::new();
    while let Some(top) = result::ctx::get_current()? {
        stack.insert(0, top);
        // SAFETY: the call writes one handle.
        unsafe { cuCtxPopCurrent_v2(&mut std::ptr::null_mut()) }.result()?;
    }
    Ok(stack)
}

/// Makes GL contexts of the kind that the current one is. Unlike a headless one, they really end when dropped.
pub enum GlContexts {
    Egl {
        display: usize,
        config: usize,
        attributes: &'static [i32],
    },
    Glx(Arc<glx::Display>),
    #[cfg(windows)]
    Wgl(wgl::Window),
}

pub enum GlContext {
    Egl {
        display: usize,
        context: usize,
    },
    Glx(glx::Context),
    #[cfg(windows)]
    Wgl(wgl::Context),
}

impl GlContexts {
    pub fn like_the_current() -> Result<Self> {
        const CONFIG_ID: i32 = 0x3028;
        const NONE: i32 = 0x3038;
        const MAJOR: i32 = 0x3098;
        const MINOR: i32 = 0x30fb;
        const PROFILE: i32 = 0x30fd;
        let attributes: &[i32] = match Platform::from_environment()? {
            Platform::Glx => return Ok(Self::Glx(glx::Display::of_this_thread()?)),
            #[cfg(windows)]
            _ if cfg!(windows) => return wgl::Window::of_current_context().map(Self::Wgl),
            Platform::Egl => &[MAJOR, 3, MINOR, 3, PROFILE, 1, NONE],
            Platform::Compatibility => &[MAJOR, 3, MINOR, 3, PROFILE, 2, NONE],
            Platform::Gles => &[MAJOR, 3, NONE],
        };
        let (mut wanted, mut config, mut count) = ([CONFIG_ID, 0, NONE], 0, 0);
        // SAFETY: these are EGL's signatures, the list ends in `NONE`, and each result has room for one value.
        let display = unsafe {
            let display = egl_display();
            let context = foreign!(EGL.eglGetCurrentContext() -> usize);
            foreign!(EGL.eglQueryContext(
                display => usize, context => usize, CONFIG_ID => i32, &mut wanted[1] => *mut i32) -> u32);
            foreign!(EGL.eglChooseConfig(
                display => usize, wanted.as_ptr() => *const i32, &mut config => *mut usize, 1 => i32, &mut count => *mut i32) -> u32);
            display
        };
        ensure!(count == 1, "EGL does not find configuration {}", wanted[1]);
        Ok(Self::Egl { display, config, attributes })
    }

    /// A new context, which is made current.
    pub fn make(&self, sharing_with: Option<&GlContext>) -> Result<GlContext> {
        let (display, config, attributes) = match (self, sharing_with) {
            (Self::Glx(display), Some(GlContext::Glx(other))) => {
                return glx::Context::sharing(display, Some(other)).map(GlContext::Glx);
            }
            (Self::Glx(display), _) => return glx::Context::new(display).map(GlContext::Glx),
            #[cfg(windows)]
            (&Self::Wgl(window), _) => {
                return wgl::Context::sharing(window, sharing_with.map_or(0, GlContext::address)).map(GlContext::Wgl);
            }
            (&Self::Egl { display, config, attributes }, _) => (display, config, attributes),
        };
        let shared = sharing_with.map_or(0, GlContext::address);
        // SAFETY: this is EGL's signature, and the list ends in `NONE`. The thread's API is still the rig's.
        let context = unsafe {
            foreign!(EGL.eglCreateContext(
                display => usize, config => usize, shared => usize, attributes.as_ptr() => *const i32) -> usize)
        };
        ensure!(context != 0, "eglCreateContext failed");
        let made = GlContext::Egl { display, context };
        made.make_current().map(|()| made)
    }
}

pub fn egl_display() -> usize {
    // SAFETY: this is EGL's signature.
    unsafe { foreign!(EGL.eglGetCurrentDisplay() -> usize) }
}

/// Ends every context of the display, as another library may when it has finished.
pub fn terminate_egl(display: usize) {
    // SAFETY: this is EGL's signature, and EGL validates its handles.
    unsafe { foreign!(EGL.eglTerminate(display => usize) -> u32) };
}

fn egl_make_current(display: usize, context: usize) -> bool {
    // SAFETY: this is EGL's signature, and EGL validates its handles.
    unsafe { foreign!(EGL.eglMakeCurrent(display => usize, 0 => usize, 0 => usize, context => usize) -> u32) != 0 }
}

impl GlContext {
    pub fn make_current(&self) -> Result<()> {
        match *self {
            Self::Egl { display, context } => ensure!(egl_make_current(display, context), "eglMakeCurrent failed"),
            Self::Glx(ref context) => context.make_current()?,
            #[cfg(windows)]
            Self::Wgl(ref context) => context.make_current()?,
        }
        Ok(())
    }

    /// Leaves the thread with no context.
    pub fn make_none_current(&self) {
        match *self {
            Self::Egl { display, .. } => _ = egl_make_current(display, 0),
            Self::Glx(ref context) => context.make_none_current(),
            #[cfg(windows)]
            Self::Wgl(ref context) => context.make_none_current(),
        }
    }

    pub fn address(&self) -> usize {
        match *self {
            Self::Egl { context, .. } => context,
            Self::Glx(ref context) => context.address(),
            #[cfg(windows)]
            Self::Wgl(ref context) => context.address(),
        }
    }
}

impl Drop for GlContext {
    fn drop(&mut self) {
        if let Self::Egl { display, context } = *self {
            // SAFETY: these are EGL's signatures, and the context is ours.
            unsafe {
                if foreign!(EGL.eglGetCurrentContext() -> usize) == context {
                    self.make_none_current();
                }
                foreign!(EGL.eglDestroyContext(display => usize, context => usize) -> u32);
            }
        }
    }
}
