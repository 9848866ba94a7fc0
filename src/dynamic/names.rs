//! GL's numbers for targets and formats, which is how other languages name them.

use crate::format::Format;
use crate::gl::Native;
use crate::shape::Target::{self, *};

/// Every target.
pub const TARGETS: [Target; 7] =
    [Texture2D, Rectangle, Texture3D, Texture2DArray, CubeMap, Renderbuffer, Texture2DMultisample];

/// Such as `GL_TEXTURE_2D`.
pub fn gl_target(target: Target) -> u32 {
    target.gl_enum()
}

/// The sized internal format, such as `GL_RGBA8`.
pub fn gl_format(format: Format) -> u32 {
    Native::of(format).internal
}
