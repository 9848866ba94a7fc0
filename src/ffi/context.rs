//! GL contexts as the bindings need them: a test for being current, and a headless context that exists in every build.

use crate::sys::gl::Gl;
use crate::types::Result;

/// Whether this exact context is current on the calling thread. One that only shares with it does not count.
pub fn is_current(gl: &Gl) -> bool {
    gl.context().check().is_ok()
}

/// A `Headless` context. The type exists in every build, and `new` fails in one without headless support.
pub struct AnyHeadless {
    gl: Gl,
    make_current: Box<dyn Fn() -> Result<()>>,
}

impl AnyHeadless {
    /// Makes a context, and makes it current.
    pub fn new() -> Result<Self> {
        #[cfg(all(feature = "headless", unix))]
        return crate::sys::gl::Headless::new()
            .map(|context| Self { gl: context.gl().clone(), make_current: Box::new(move || context.make_current()) });
        #[cfg(not(all(feature = "headless", unix)))]
        Err(crate::types::error!(Unsupported, "a headless context needs EGL, which this system lacks"))
    }

    /// The context.
    pub fn gl(&self) -> &Gl {
        &self.gl
    }

    /// Makes the context current again, after another one was.
    pub fn make_current(&self) -> Result<()> {
        (self.make_current)()
    }
}
