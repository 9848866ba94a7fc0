//! A GL context that needs no window of the app's: on an EGL device, or on Windows through WGL.

#[cfg(unix)]
#[path = "egl.rs"]
mod native;
#[cfg(windows)]
#[path = "wgl.rs"]
mod native;

use std::sync::Arc;

use self::native::NativeContext;
use super::Gl;
use crate::types::{Error, Result, ensure, error};

/// The kind of GL that a [`Headless`] context offers, in the driver's newest version.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Profile {
    /// Desktop GL 3.3 or later, without the deprecated functions.
    #[default]
    Core,
    /// Desktop GL 3.3 or later, with the deprecated functions.
    Compatibility,
    /// GLES 3.0 or later.
    Es,
}

/// How to make a [`Headless`] context.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct HeadlessOptions {
    profile: Profile,
    gpu: Option<[u8; 16]>,
}

impl Profile {
    /// The versions to try. NVIDIA gives exactly the version that is asked for, so the newest comes first.
    fn versions(self) -> &'static [(u8, u8)] {
        match self {
            Self::Es => &[(3, 2), (3, 1), (3, 0)],
            _ => &[(4, 6), (4, 5), (4, 3), (4, 1), (3, 3)],
        }
    }
}

impl HeadlessOptions {
    /// Asks for another kind of GL than the core profile.
    pub fn profile(self, profile: Profile) -> Self {
        Self { profile, ..self }
    }

    /// Asks for the GPU with this UUID. EGL and CUDA number their devices differently, so an index would not do.
    /// On Windows the system chooses the GPU, and it is an error if that is another one.
    pub fn gpu(self, uuid: [u8; 16]) -> Self {
        Self { gpu: Some(uuid), ..self }
    }
}

/// A GL context that needs no display. It lives until this value and everything made from it are dropped.
///
/// ```
/// let context = glshare::Headless::new()?;
/// gl::load_with(|name| context.gl().proc_address(name));
/// println!("GL runs on {}", context.gl().renderer());
/// # Ok::<(), glshare::Error>(())
/// ```
///
/// # Errors
/// Making one gives `NoDriver` if the machine has no GL driver, and `Unsupported` if none has what was asked for.
#[derive(Debug)]
pub struct Headless {
    gl: Gl,
    context: Arc<NativeContext>,
}

impl Headless {
    /// Makes a core-profile context on the best device, and makes it current: an NVIDIA GPU, else another GPU, else
    /// the software rasteriser. On Windows it is the GPU that the system gives this program's windows.
    pub fn new() -> Result<Self> {
        Self::with(&HeadlessOptions::default())
    }

    /// Makes a context and makes it current. On failure, the context that was current stays current.
    pub fn with(options: &HeadlessOptions) -> Result<Self> {
        native::open(options)
    }

    /// Makes a new context current, and checks that it is on the GPU that was asked for.
    fn adopt(context: NativeContext, options: &HeadlessOptions) -> Result<Self> {
        let context = Arc::new(context);
        context.make_current()?;
        let gl = Gl::adopt(Some(context.clone()))?;
        let found = gl.context().caps().uuids.map(|(gpu, _)| gpu);
        ensure!(options.gpu.is_none() || options.gpu == found, Unsupported, "\"{}\" is another GPU", gl.renderer());
        Ok(Self { gl, context })
    }

    /// The context, to make a device from.
    pub fn gl(&self) -> &Gl {
        &self.gl
    }

    /// Makes the context current on this thread. Another thread that has it current must first call
    /// [`make_not_current`](Self::make_not_current). Except on Windows, it is enough for that thread to end.
    pub fn make_current(&self) -> Result<()> {
        self.context.make_current()
    }

    /// Lets go of the context if it is current on this thread, so that another thread can take it.
    pub fn make_not_current(&self) -> Result<()> {
        self.context.release()
    }
}

fn current_on_another_thread() -> Error {
    error!(WrongContext, "the context is current on another thread: call `make_not_current` there first")
}
