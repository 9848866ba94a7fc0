//! Descriptions of GL buffers and images. These are plain values that own nothing.

use std::fmt;

use super::formats::{GlFormat, pixel_type};
use super::raw;
use crate::types::{ImageDesc, Shape, Target};

/// A range of a buffer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct GlBuffer {
    pub(crate) name: u32,
    pub(crate) offset: usize,
    pub(crate) bytes: usize,
    /// The size of the whole buffer.
    pub(crate) total: usize,
}

/// A texture or renderbuffer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct GlImage {
    pub(crate) name: u32,
    pub(crate) desc: ImageDesc,
    pub(crate) native: GlFormat,
    pub(super) multisample: bool,
    /// The storage is immutable, so its levels are certain to be complete, as `glCopyImageSubData` requires.
    pub(super) immutable: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum GlObject {
    Buffer(GlBuffer),
    Image(GlImage),
}

impl Target {
    /// The value that GL knows this target by, such as `GL_TEXTURE_2D`.
    pub fn gl_enum(self) -> u32 {
        match self {
            Self::Texture2D => raw::TEXTURE_2D,
            Self::Rectangle => raw::TEXTURE_RECTANGLE,
            Self::Texture3D => raw::TEXTURE_3D,
            Self::Texture2DArray => raw::TEXTURE_2D_ARRAY,
            Self::CubeMap => raw::TEXTURE_CUBE_MAP,
            Self::Renderbuffer => raw::RENDERBUFFER,
            Self::Texture2DMultisample => raw::TEXTURE_2D_MULTISAMPLE,
        }
    }

    /// The targets that a level is addressed through: a cube map's six faces, and otherwise the target itself.
    pub(super) fn faces(self) -> std::ops::RangeInclusive<u32> {
        match self {
            Self::CubeMap => raw::TEXTURE_CUBE_MAP_POSITIVE_X..=raw::TEXTURE_CUBE_MAP_NEGATIVE_Z,
            _ => self.gl_enum()..=self.gl_enum(),
        }
    }

    /// Whether its levels are specified with the GL calls that end in `3D`.
    pub(super) fn takes_3d_calls(self) -> bool {
        matches!(self, Self::Texture3D | Self::Texture2DArray)
    }

    pub(super) fn noun(self) -> &'static str {
        if self == Self::Renderbuffer { "renderbuffer" } else { "texture" }
    }
}

impl GlImage {
    /// The pixel format and type that move texels unchanged.
    pub(super) fn transfer(&self) -> (u32, u32) {
        (self.native.transfer, pixel_type(self.desc.format.component()))
    }

    pub(crate) fn is_multisample(&self) -> bool {
        self.multisample
    }

    /// Whether `glTexSubImage*` can write the image. GLES cannot upload four channels to a three-channel image, and
    /// an upload of depth would spoil the stencil beside it.
    pub(crate) fn takes_uploads(&self, es: bool) -> bool {
        let is_plain = !self.multisample && !self.native.is_depth();
        self.desc.target != Target::Renderbuffer && is_plain && !(es && self.native.padded)
    }

    /// The description of a plain colour texture that can hold what a device sees of this image.
    pub(crate) fn proxy_desc(&self) -> ImageDesc {
        let target = if self.desc.target.is_deep() { self.desc.target } else { Target::Texture2D };
        ImageDesc { target, ..self.desc }
    }
}

impl GlObject {
    pub(crate) fn name(&self) -> u32 {
        match self {
            Self::Buffer(buffer) => buffer.name,
            Self::Image(image) => image.name,
        }
    }

    pub(crate) fn shape(&self) -> Shape {
        match self {
            Self::Buffer(buffer) => Shape::Buffer(buffer.bytes),
            Self::Image(image) => Shape::Image(image.desc),
        }
    }

    /// Whether it is an image that no device can have as it is. Devices get a plain colour image, which GL copies.
    pub(crate) fn is_depth_or_multisample(&self) -> bool {
        matches!(self, Self::Image(image) if image.multisample || image.native.is_depth())
    }
}

impl fmt::Display for GlImage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.desc.target.noun(), self.name)
    }
}

impl fmt::Display for GlObject {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Buffer(buffer) => write!(f, "buffer {}", buffer.name),
            Self::Image(image) => image.fmt(f),
        }
    }
}
