//! A current GL context of the kind that `GLSHARE_TEST_GL` names.

use anyhow::{Result, bail};
use glshare::{Gl, Headless, HeadlessOptions, Profile};

use crate::glx;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Platform {
    /// `egl`, the default: the core profile.
    Egl,
    /// `compat`: the compatibility profile under EGL.
    Compatibility,
    /// `gles`.
    Gles,
    /// `glx`: a compatibility context on `DISPLAY`.
    Glx,
}

impl Platform {
    pub fn from_environment() -> Result<Self> {
        Ok(match std::env::var("GLSHARE_TEST_GL").as_deref() {
            Err(_) | Ok("" | "egl") => Self::Egl,
            Ok("compat") => Self::Compatibility,
            Ok("gles") => Self::Gles,
            Ok("glx") => Self::Glx,
            Ok(other) => bail!("GLSHARE_TEST_GL is {other:?}: set it to egl, compat, gles or glx"),
        })
    }
}

enum Native {
    Egl(Headless),
    Glx(glx::Context),
}

/// A context, with the `gl` crate's functions loaded.
pub struct Context {
    pub gl: Gl,
    native: Native,
}

impl Context {
    pub fn from_environment() -> Result<Self> {
        Self::open(Platform::from_environment()?)
    }

    /// As `from_environment`, but under GLX the context has a window whose buffers can be swapped.
    pub fn for_swapping() -> Result<Self> {
        match Platform::from_environment()? {
            Platform::Glx => Self::load(Native::Glx(glx::Context::in_window(&glx::Display::of_this_thread()?)?)),
            platform => Self::open(platform),
        }
    }

    pub fn open(platform: Platform) -> Result<Self> {
        let headless = |profile| Headless::with(&HeadlessOptions::default().profile(profile)).map(Native::Egl);
        Self::load(match platform {
            Platform::Egl => headless(Profile::Core)?,
            Platform::Compatibility => headless(Profile::Compatibility)?,
            Platform::Gles => headless(Profile::Es)?,
            Platform::Glx => Native::Glx(glx::Context::new(&glx::Display::of_this_thread()?)?),
        })
    }

    fn load(native: Native) -> Result<Self> {
        let gl = match &native {
            Native::Egl(headless) => headless.gl().clone(),
            // SAFETY: a test drops what it makes before its context, unless it is testing just that.
            Native::Glx(_) => unsafe { Gl::current() }?,
        };
        static LOADED: std::sync::Once = std::sync::Once::new();
        LOADED.call_once(|| gl::load_with(|name| gl.proc_address(name)));
        Ok(Self { gl, native })
    }

    pub fn glx(&self) -> Option<&glx::Context> {
        if let Native::Glx(context) = &self.native { Some(context) } else { None }
    }

    pub fn make_current(&self) -> Result<()> {
        match &self.native {
            Native::Egl(headless) => Ok(headless.make_current()?),
            Native::Glx(context) => context.make_current(),
        }
    }
}
