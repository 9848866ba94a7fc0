//! Maps between GL's internal formats and the `Format` that a device sees.

use super::raw::*;
use crate::types::{Component, Format};

/// The internal formats that share a set of channels.
struct Family {
    channels: usize,
    /// The unsized format.
    base: u32,
    /// The pixel format that moves texels unchanged: for normalised and float formats, and for integer ones.
    transfer: [u32; 2],
    /// The query that gives the bits in a channel.
    bits: u32,
    /// The sized internal formats, in the order of `COMPONENTS`.
    sized: [u32; 10],
}

const COMPONENTS: [Component; 10] = {
    use Component::*;
    [Unorm8, Unorm16, F16, F32, U8, U16, U32, I8, I16, I32]
};

#[rustfmt::skip]
const FAMILIES: [Family; 8] = [
    Family {
        channels: 1, base: RED, transfer: [RED, RED_INTEGER], bits: TEXTURE_RED_SIZE,
        sized: [R8, R16, R16F, R32F, R8UI, R16UI, R32UI, R8I, R16I, R32I],
    },
    Family {
        channels: 2, base: RG, transfer: [RG, RG_INTEGER], bits: TEXTURE_RED_SIZE,
        sized: [RG8, RG16, RG16F, RG32F, RG8UI, RG16UI, RG32UI, RG8I, RG16I, RG32I],
    },
    Family {
        channels: 4, base: RGBA, transfer: [RGBA, RGBA_INTEGER], bits: TEXTURE_RED_SIZE,
        sized: [RGBA8, RGBA16, RGBA16F, RGBA32F, RGBA8UI, RGBA16UI, RGBA32UI, RGBA8I, RGBA16I, RGBA32I],
    },
    Family {
        channels: 3, base: RGB, transfer: [RGBA, RGBA_INTEGER], bits: TEXTURE_RED_SIZE,
        sized: [RGB8, RGB16, RGB16F, RGB32F, RGB8UI, RGB16UI, RGB32UI, RGB8I, RGB16I, RGB32I],
    },
    Family {
        channels: 1, base: LUMINANCE, transfer: [RED, RED_INTEGER], bits: TEXTURE_LUMINANCE_SIZE,
        sized: [LUMINANCE8, LUMINANCE16, LUMINANCE16F_ARB, LUMINANCE32F_ARB, LUMINANCE8UI_EXT, LUMINANCE16UI_EXT,
                LUMINANCE32UI_EXT, LUMINANCE8I_EXT, LUMINANCE16I_EXT, LUMINANCE32I_EXT],
    },
    Family {
        channels: 1, base: INTENSITY, transfer: [RED, RED_INTEGER], bits: TEXTURE_INTENSITY_SIZE,
        sized: [INTENSITY8, INTENSITY16, INTENSITY16F_ARB, INTENSITY32F_ARB, INTENSITY8UI_EXT, INTENSITY16UI_EXT,
                INTENSITY32UI_EXT, INTENSITY8I_EXT, INTENSITY16I_EXT, INTENSITY32I_EXT],
    },
    Family {
        channels: 1, base: ALPHA, transfer: [ALPHA, ALPHA_INTEGER_EXT], bits: TEXTURE_ALPHA_SIZE,
        sized: [ALPHA8, ALPHA16, ALPHA16F_ARB, ALPHA32F_ARB, ALPHA8UI_EXT, ALPHA16UI_EXT, ALPHA32UI_EXT, ALPHA8I_EXT,
                ALPHA16I_EXT, ALPHA32I_EXT],
    },
    Family {
        channels: 2, base: LUMINANCE_ALPHA, transfer: [LUMINANCE_ALPHA, LUMINANCE_ALPHA_INTEGER_EXT], bits: TEXTURE_ALPHA_SIZE,
        sized: [LUMINANCE8_ALPHA8, LUMINANCE16_ALPHA16, LUMINANCE_ALPHA16F_ARB, LUMINANCE_ALPHA32F_ARB,
                LUMINANCE_ALPHA8UI_EXT, LUMINANCE_ALPHA16UI_EXT, LUMINANCE_ALPHA32UI_EXT, LUMINANCE_ALPHA8I_EXT,
                LUMINANCE_ALPHA16I_EXT, LUMINANCE_ALPHA32I_EXT],
    },
];

/// An image's format as GL stores it, which may differ from the `Format` that a device sees.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct GlFormat {
    pub(crate) internal: u32,
    /// The pixel format that moves texels unchanged.
    pub(super) transfer: u32,
    /// GL has three channels where devices see four.
    pub(crate) padded: bool,
    /// The format is luminance, intensity or alpha, which cannot be attached to a framebuffer.
    pub(super) legacy: bool,
}

impl Format {
    /// The sized internal format that GL knows this by, such as `GL_RGBA8`.
    pub fn gl_enum(self) -> u32 {
        GlFormat::of(self).internal
    }
}

impl GlFormat {
    /// The GL format in which the library creates images of this `Format`.
    pub(super) fn of(format: Format) -> Self {
        let family = &FAMILIES[format.channels().ilog2() as usize];
        let component = format.component();
        let linear = family.sized[component as usize];
        family.native(if format == Format::Srgb8Alpha8 { SRGB8_ALPHA8 } else { linear }, component)
    }

    pub(crate) fn is_depth(&self) -> bool {
        self.transfer == DEPTH_COMPONENT
    }

    pub(super) fn has_stencil(&self) -> bool {
        matches!(self.internal, DEPTH_STENCIL | DEPTH24_STENCIL8 | DEPTH32F_STENCIL8)
    }

    /// Recognises an internal format. For an unsized one, `query` asks the image how many bits GL chose.
    pub(super) fn recognise(internal: u32, query: impl Fn(u32) -> i32) -> Option<(Self, Format)> {
        let sized = match internal {
            SRGB8_ALPHA8 | SRGB_ALPHA => {
                return Some((FAMILIES[2].native(internal, Component::Unorm8), Format::Srgb8Alpha8));
            }
            SRGB8 | SRGB => return Some((FAMILIES[3].native(internal, Component::Unorm8), Format::Srgb8Alpha8)),
            DEPTH_COMPONENT | DEPTH_COMPONENT16 | DEPTH_COMPONENT24 | DEPTH_COMPONENT32 | DEPTH_COMPONENT32F
            | DEPTH_STENCIL | DEPTH24_STENCIL8 | DEPTH32F_STENCIL8 => {
                return Some((
                    Self { internal, transfer: DEPTH_COMPONENT, padded: false, legacy: false },
                    Format::R32F,
                ));
            }
            // NVIDIA reports internal format 0 for a texture over a two-channel EGLImage.
            0 if [TEXTURE_GREEN_SIZE, TEXTURE_BLUE_SIZE].map(&query) == [8, 0] => RG,
            // GL 1.0 gave a count of channels in place of a format.
            1 => LUMINANCE,
            2 => LUMINANCE_ALPHA,
            3 => RGB,
            4 => RGBA,
            other => other,
        };
        FAMILIES.iter().find_map(|family| {
            let component = if sized == family.base {
                (query(family.bits) == 8).then_some(Component::Unorm8)?
            } else {
                COMPONENTS[family.sized.iter().position(|&format| format == sized)?]
            };
            Some((family.native(internal, component), Format::holding(component, family.channels)))
        })
    }
}

impl Family {
    fn native(&self, internal: u32, component: Component) -> GlFormat {
        let transfer = self.transfer[usize::from(component.is_integer())];
        GlFormat { internal, transfer, padded: self.channels == 3, legacy: self.bits != TEXTURE_RED_SIZE }
    }
}

/// The pixel type that moves a channel unchanged.
pub(super) fn pixel_type(component: Component) -> u32 {
    match component {
        Component::Unorm8 | Component::U8 => UNSIGNED_BYTE,
        Component::Unorm16 | Component::U16 => UNSIGNED_SHORT,
        Component::F16 => HALF_FLOAT,
        Component::F32 => FLOAT,
        Component::U32 => UNSIGNED_INT,
        Component::I8 => BYTE,
        Component::I16 => SHORT,
        Component::I32 => INT,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_format_that_is_made_is_recognised_as_itself() {
        for &format in Format::ALL {
            let native = GlFormat::of(format);
            assert_eq!(GlFormat::recognise(native.internal, |_| 0), Some((native, format)));
        }
    }

    #[test]
    fn an_unsized_format_is_taken_only_when_gl_chose_eight_bits() {
        assert_eq!(GlFormat::recognise(RGBA, |_| 8).map(|(_, format)| format), Some(Format::Rgba8));
        assert_eq!(GlFormat::recognise(RGBA, |_| 32), None);
    }
}
