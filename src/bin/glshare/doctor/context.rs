//! Creates the GL contexts that doctor tests. None is destroyed: each lasts until its probe process ends.

use std::fmt;

use anyhow::Result;
use glshare::Gl;
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Platform {
    Wayland,
    Glx,
    Egl,
    Gles,
    Wgl,
}

/// Which GL a context runs on.
#[derive(Serialize, Deserialize)]
pub struct GlReport {
    pub renderer: String,
    pub version: String,
    pub platform: Platform,
}

impl fmt::Display for Platform {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Wayland => "EGL on Wayland",
            Self::Glx => "GLX on the X display",
            Self::Egl => "headless EGL",
            Self::Gles => "headless EGL with GLES",
            Self::Wgl => "WGL",
        })
    }
}

impl Platform {
    /// The platforms to try, best first.
    pub fn candidates(is_headless: bool) -> Vec<Self> {
        if cfg!(windows) {
            return vec![Self::Wgl];
        }
        let is_set = |variable| !is_headless && std::env::var_os(variable).is_some_and(|value| !value.is_empty());
        let displays = [is_set("WAYLAND_DISPLAY").then_some(Self::Wayland), is_set("DISPLAY").then_some(Self::Glx)];
        displays.into_iter().flatten().chain([Self::Egl, Self::Gles]).collect()
    }

    pub fn open(self) -> Result<Gl> {
        use glshare::{Headless, HeadlessOptions, Profile};
        let headless = |profile| Ok(Headless::with(&HeadlessOptions::default().profile(profile))?.gl().clone());
        match self {
            Self::Wayland => super::wayland::open(),
            #[cfg(unix)]
            Self::Glx => on_display(),
            #[cfg(not(unix))]
            Self::Glx => anyhow::bail!("this system has no GLX"),
            Self::Egl | Self::Wgl => headless(Profile::Core),
            Self::Gles => headless(Profile::Es),
        }
    }
}

/// A context on the X display. That is the GL a window would get, and on a laptop it is often on another GPU than a
/// headless context is.
#[cfg(unix)]
fn on_display() -> Result<Gl> {
    use std::ptr::{null, null_mut};

    use anyhow::{Context, ensure};
    use x11_dl::{glx, xlib};

    let x = Box::leak(Box::new(xlib::Xlib::open().context("libX11 is not installed")?));
    let api = Box::leak(Box::new(glx::Glx::open().context("libGL is not installed")?));
    // SAFETY: every handle is checked before it is used and never freed, and both attribute lists end in 0.
    unsafe {
        let display = (x.XOpenDisplay)(null());
        ensure!(!display.is_null(), "DISPLAY names a display that cannot be opened");
        let mut count = 0;
        let wanted = [glx::GLX_DRAWABLE_TYPE, glx::GLX_PBUFFER_BIT, 0];
        let configs = (api.glXChooseFBConfig)(display, (x.XDefaultScreen)(display), wanted.as_ptr(), &mut count);
        ensure!(count > 0, "the display offers no GL");
        let surface = (api.glXCreatePbuffer)(
            display,
            *configs,
            [glx::GLX_PBUFFER_WIDTH, 1, glx::GLX_PBUFFER_HEIGHT, 1, 0].as_ptr(),
        );
        let context = (api.glXCreateNewContext)(display, *configs, glx::GLX_RGBA_TYPE, null_mut(), 1);
        ensure!(
            !context.is_null() && (api.glXMakeContextCurrent)(display, surface, surface, context) != 0,
            "the display gives no GL context"
        );
        Ok(Gl::current()?)
    }
}
