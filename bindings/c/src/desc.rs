//! `glshare_desc`, which describes a buffer or an image, and the constants for its targets and formats.

use glshare::ffi::Kind;
use glshare::{Format, ImageDesc, Target};

use crate::arguments::{Versioned, constant};
use crate::status::{Result, invalid};

/// A buffer of any use. Targets and formats have GL's own values, so GL_TEXTURE_2D or GL_RGBA8 can be passed in their
/// place. This one is GL_ARRAY_BUFFER.
pub const GLSHARE_TARGET_BUFFER: u32 = 0x8892;
pub const GLSHARE_TARGET_2D: u32 = 0x0DE1;
pub const GLSHARE_TARGET_RECTANGLE: u32 = 0x84F5;
pub const GLSHARE_TARGET_3D: u32 = 0x806F;
pub const GLSHARE_TARGET_2D_ARRAY: u32 = 0x8C1A;
pub const GLSHARE_TARGET_CUBE_MAP: u32 = 0x8513;
pub const GLSHARE_TARGET_RENDERBUFFER: u32 = 0x8D41;
/// A multisample texture can only be registered and read. A kernel sees the resolved 2D image.
pub const GLSHARE_TARGET_2D_MULTISAMPLE: u32 = 0x9100;

/// A format is a texel as a device sees it: a registered RGB texture has four channels, and depth is R32F.
pub const GLSHARE_FORMAT_R8: u32 = 0x8229;
pub const GLSHARE_FORMAT_RG8: u32 = 0x822B;
pub const GLSHARE_FORMAT_RGBA8: u32 = 0x8058;
pub const GLSHARE_FORMAT_R16: u32 = 0x822A;
pub const GLSHARE_FORMAT_RG16: u32 = 0x822C;
pub const GLSHARE_FORMAT_RGBA16: u32 = 0x805B;
pub const GLSHARE_FORMAT_R16F: u32 = 0x822D;
pub const GLSHARE_FORMAT_RG16F: u32 = 0x822F;
pub const GLSHARE_FORMAT_RGBA16F: u32 = 0x881A;
pub const GLSHARE_FORMAT_R32F: u32 = 0x822E;
pub const GLSHARE_FORMAT_RG32F: u32 = 0x8230;
pub const GLSHARE_FORMAT_RGBA32F: u32 = 0x8814;
pub const GLSHARE_FORMAT_R8UI: u32 = 0x8232;
pub const GLSHARE_FORMAT_RG8UI: u32 = 0x8238;
pub const GLSHARE_FORMAT_RGBA8UI: u32 = 0x8D7C;
pub const GLSHARE_FORMAT_R16UI: u32 = 0x8234;
pub const GLSHARE_FORMAT_RG16UI: u32 = 0x823A;
pub const GLSHARE_FORMAT_RGBA16UI: u32 = 0x8D76;
pub const GLSHARE_FORMAT_R32UI: u32 = 0x8236;
pub const GLSHARE_FORMAT_RG32UI: u32 = 0x823C;
pub const GLSHARE_FORMAT_RGBA32UI: u32 = 0x8D70;
pub const GLSHARE_FORMAT_R8I: u32 = 0x8231;
pub const GLSHARE_FORMAT_RG8I: u32 = 0x8237;
pub const GLSHARE_FORMAT_RGBA8I: u32 = 0x8D8E;
pub const GLSHARE_FORMAT_R16I: u32 = 0x8233;
pub const GLSHARE_FORMAT_RG16I: u32 = 0x8239;
pub const GLSHARE_FORMAT_RGBA16I: u32 = 0x8D88;
pub const GLSHARE_FORMAT_R32I: u32 = 0x8235;
pub const GLSHARE_FORMAT_RG32I: u32 = 0x823B;
pub const GLSHARE_FORMAT_RGBA32I: u32 = 0x8D82;
pub const GLSHARE_FORMAT_SRGB8_ALPHA8: u32 = 0x8C43;

/// A buffer or an image. Row 0 is at GL's texture coordinate t = 0.
#[derive(Default)]
#[repr(C)]
pub struct glshare_desc {
    pub size: usize,
    /// A buffer's size in bytes. For an image it is ignored on input, and on output is the size of all levels, tightly
    /// packed.
    pub bytes: usize,
    /// A GLSHARE_TARGET_ constant. The default is GLSHARE_TARGET_2D. A buffer ignores the fields after this.
    pub target: u32,
    /// A GLSHARE_FORMAT_ constant.
    pub format: u32,
    pub width: u32,
    pub height: u32,
    /// Slices or layers. The default is 6 for a cube map, and otherwise 1.
    pub depth: u32,
    /// Mip levels. The default is 1.
    pub levels: u32,
}

// SAFETY: the struct starts with its size, and holds integers with no padding.
unsafe impl Versioned for glshare_desc {
    const NAME: &str = "glshare_desc";
}

/// Applies the rule that a field of 0 takes its default.
pub(crate) fn or(value: u32, default: u32) -> u32 {
    if value == 0 { default } else { value }
}

impl glshare_desc {
    /// Reads an array of descriptions.
    ///
    /// # Safety
    /// `first` must be null, or point to `count` readable structs that all have the size that the first one states.
    pub(crate) unsafe fn read_kinds(first: *const Self, count: u32) -> Result<Vec<Kind>> {
        // SAFETY: the caller guarantees `count` structs of that size, so each offset is inside the array.
        let read = |index| unsafe { Self::read(first.byte_add(index * Self::size_at(first)?)) };
        (0..count as usize).map(|index| read(index)?.kind()).collect()
    }

    pub(crate) fn of(kind: Kind) -> Self {
        let buffer = Self { bytes: kind.bytes(), target: GLSHARE_TARGET_BUFFER, ..Self::default() };
        let Kind::Texture(ImageDesc { target, width, height, depth, levels, format, .. }) = kind else { return buffer };
        let (target, format) = (target.gl_enum(), format.gl_enum());
        Self { target, format, width, height, depth, levels, ..buffer }
    }

    pub(crate) fn image_target(&self) -> Result<Target> {
        let targets = Target::ALL.iter().map(|&target| (target.gl_enum(), target));
        constant(or(self.target, GLSHARE_TARGET_2D), "GLSHARE_TARGET_", targets)
    }

    pub(crate) fn kind(&self) -> Result<Kind> {
        if self.target == GLSHARE_TARGET_BUFFER {
            return Ok(Kind::Buffer(self.bytes));
        }
        if self.format == 0 {
            return Err(invalid!("the glshare_desc has no format: set one, or for a buffer set GLSHARE_TARGET_BUFFER"));
        }
        let (target, formats) = (self.image_target()?, Format::ALL.iter().map(|&it| (it.gl_enum(), it)));
        let size = [self.width, self.height, or(self.depth, if target == Target::CubeMap { 6 } else { 1 })];
        let desc = ImageDesc::new(target, size, constant(self.format, "GLSHARE_FORMAT_", formats)?);
        Ok(Kind::Texture(desc.with_levels(or(self.levels, 1))))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn header_gives_every_format_and_target_its_gl_value() {
        let header = include_str!("../include/glshare.h");
        for &format in Format::ALL {
            let name = format!("{format:?}").to_uppercase().replace("8ALPHA", "8_ALPHA");
            let line = format!("#define GLSHARE_FORMAT_{name} {}\n", format.gl_enum());
            assert!(header.contains(&line), "{line}");
        }
        let names = ["2D", "RECTANGLE", "3D", "2D_ARRAY", "CUBE_MAP", "RENDERBUFFER", "2D_MULTISAMPLE"];
        for (name, target) in names.into_iter().zip(Target::ALL) {
            let line = format!("#define GLSHARE_TARGET_{name} {}\n", target.gl_enum());
            assert!(header.contains(&line), "{line}");
        }
    }
}
