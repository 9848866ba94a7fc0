//! GL contexts as the bindings need them: a test for being current, and a headless context that exists in every build.

use crate::sys::gl::Gl;
use crate::types::Result;

/// Whether this context, or one that shares with it, is current on the calling thread.
pub fn is_current(gl: &Gl) -> bool {
    gl.context().if_current().is_some()
}

/// A `Headless` context. The type exists in every build, and `new` fails in one without headless support.
pub struct AnyHeadless {
    gl: Gl,
    set_current: Box<dyn Fn(bool) -> Result<()> + Send>,
}

impl AnyHeadless {
    /// Makes a context, and makes it current.
    pub fn new() -> Result<Self> {
        #[cfg(feature = "headless")]
        return crate::sys::gl::Headless::new().map(|context| Self {
            gl: context.gl().clone(),
            set_current: Box::new(
                move |current| if current { context.make_current() } else { context.make_not_current() },
            ),
        });
        #[cfg(not(feature = "headless"))]
        Err(crate::types::error!(Unsupported, "this build of glshare lacks the feature `headless`"))
    }

    /// The context.
    pub fn gl(&self) -> &Gl {
        &self.gl
    }

    /// Makes the context current on this thread, or lets go of it there.
    pub fn set_current(&self, current: bool) -> Result<()> {
        (self.set_current)(current)
    }
}
