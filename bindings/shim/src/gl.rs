//! The layer's view of GL: the current context, and objects as the program names them.
//!
//! The queries are the library's own, through `glshare::ffi::AnyContext`. Unlike `glshare::Gl`, that takes a context of
//! any version and creates nothing in it, so it can guard calls that only pass through to the driver.

use std::fmt;

use glshare::Target;
pub use glshare::ffi::{AnyContext as Current, Storage};

use crate::failure::Result;

/// The GL context that is current on this thread.
pub fn current() -> Result<Current> {
    Ok(Current::current()?)
}

/// A GL object, as the program names it.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Name {
    pub name: u32,
    pub target: u32,
}

/// The target that stands for every buffer, whatever the program binds it to.
pub const BUFFER: u32 = Storage::BUFFER;

/// The kind of image with this GL target, if CUDA can register that kind.
pub fn image_target(target: u32) -> Option<Target> {
    Storage::IMAGES.into_iter().find(|image| image.gl_enum() == target)
}

impl fmt::Display for Name {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let noun = match self.target {
            BUFFER => "buffer",
            target if target == Target::Renderbuffer.gl_enum() => "renderbuffer",
            _ => "texture",
        };
        write!(f, "{noun} {}", self.name)
    }
}
