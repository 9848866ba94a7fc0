//! GL contexts as the bindings need them: a test for being current, and a headless context that exists in every build.

use crate::sys::gl::Gl;
#[cfg(feature = "headless")]
use crate::sys::gl::{Headless, HeadlessOptions};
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
        return Headless::new().map(Self::of);
        #[cfg(not(feature = "headless"))]
        Err(crate::types::error!(Unsupported, "this build of glshare lacks the feature `headless`"))
    }

    /// Makes a context on the GPU that CUDA gives this number, and makes it current.
    #[cfg(feature = "headless")]
    pub fn on_cuda_gpu(ordinal: usize) -> Result<Self> {
        let all = crate::devices::cuda::Cuda::gpus()?;
        let missing = || crate::types::error!(InvalidArgument, "there is no GPU {ordinal}: CUDA has {}", all.len());
        Headless::with(&HeadlessOptions::default().gpu(all.get(ordinal).ok_or_else(missing)?.uuid)).map(Self::of)
    }

    #[cfg(feature = "headless")]
    fn of(context: Headless) -> Self {
        Self {
            gl: context.gl().clone(),
            set_current: Box::new(
                move |current| if current { context.make_current() } else { context.make_not_current() },
            ),
        }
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
