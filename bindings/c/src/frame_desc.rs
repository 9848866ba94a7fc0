//! The structs that describe an imported frame, and the constants for its formats.

#[cfg(import)]
use glshare::import::{Fourcc, FrameDesc, Plane};

use crate::arguments::Versioned;

/// The formats of frames. The names give the order of the bytes in memory, and the values are those of drm_fourcc.h.
/// This one is DRM_FORMAT_ABGR8888.
pub const GLSHARE_FOURCC_RGBA: u32 = 0x3432_4241;
pub const GLSHARE_FOURCC_RGBX: u32 = 0x3432_4258;
pub const GLSHARE_FOURCC_BGRA: u32 = 0x3432_5241;
pub const GLSHARE_FOURCC_BGRX: u32 = 0x3432_5258;
pub const GLSHARE_FOURCC_R8: u32 = 0x2020_3852;
pub const GLSHARE_FOURCC_RG8: u32 = 0x3838_5247;
/// A plane of luma, and a plane of U and V at half the size, rounded up.
pub const GLSHARE_FOURCC_NV12: u32 = 0x3231_564E;

/// The layout of a frame that something else allocated. Its first row is at GL's texture coordinate t = 0.
#[repr(C)]
pub struct glshare_frame_desc {
    pub size: usize,
    /// The size of the memory: an input of glshare_import_host, and an output of glshare_frame_describe.
    pub bytes: usize,
    /// For each plane, the bytes from the start of its memory to its first row.
    pub offsets: [usize; 4],
    /// For each plane, the bytes from the start of one row to the start of the next.
    pub pitches: [usize; 4],
    /// A dma-buf's DRM format modifier. 0 is DRM_FORMAT_MOD_LINEAR. Pass DRM_FORMAT_MOD_INVALID if it is not known.
    pub modifier: u64,
    /// A GLSHARE_FOURCC_ constant.
    pub fourcc: u32,
    pub width: u32,
    pub height: u32,
    /// The number of planes. By default they are those that have an offset or a pitch. If none has, the rows and the
    /// planes are tightly packed.
    pub planes: u32,
}

// SAFETY: the struct starts with its size, and holds integers with no padding.
unsafe impl Versioned for glshare_frame_desc {
    const NAME: &str = "glshare_frame_desc";
}

/// How GL and the device have an imported frame. None of this ever changes.
#[repr(C)]
pub struct glshare_frame_info {
    pub size: usize,
    /// The GL name of a texture for each plane, which samples as RGBA, R or RG whatever the order of its bytes. Where
    /// EGL takes NV12 only as a whole, there is one external texture, which samples as RGB.
    pub textures: [u32; 4],
    /// The number of textures.
    pub count: u32,
    /// What to bind them to: GL_TEXTURE_2D or GL_TEXTURE_EXTERNAL_OES.
    pub target: u32,
    /// 1 if GL works on the frame's own memory, and 0 if it has a copy.
    pub gl_zero_copy: i32,
    /// The same for the device.
    pub device_zero_copy: i32,
}

// SAFETY: the struct starts with its size, and holds integers with no padding.
unsafe impl Versioned for glshare_frame_info {
    const NAME: &str = "glshare_frame_info";
}

#[cfg(import)]
impl glshare_frame_desc {
    pub(crate) fn frame(&self) -> crate::status::Result<FrameDesc> {
        let formats = Fourcc::ALL.iter().map(|&fourcc| (fourcc.drm_code(), fourcc));
        let fourcc = crate::arguments::constant(self.fourcc, "GLSHARE_FOURCC_", formats)?;
        let packed = FrameDesc::new(fourcc, self.width, self.height).with_modifier(self.modifier);
        let planes: [_; 4] = std::array::from_fn(|index| Plane::new(self.offsets[index], self.pitches[index]));
        let Some(last) = planes.iter().rposition(|&plane| plane != Plane::new(0, 0)) else { return Ok(packed) };
        let count = if self.planes == 0 { last + 1 } else { self.planes as usize };
        let too_many = || crate::status::invalid!("a frame has at most 4 planes, not {count}");
        Ok(packed.with_planes(planes.get(..count).ok_or_else(too_many)?))
    }

    pub(crate) fn of(frame: &FrameDesc, bytes: usize) -> Self {
        const DRM_FORMAT_MOD_INVALID: u64 = (1 << 56) - 1;
        let each = |field: fn(&Plane) -> usize| std::array::from_fn(|index| frame.planes.get(index).map_or(0, field));
        Self {
            size: 0,
            bytes,
            offsets: each(|plane| plane.offset),
            pitches: each(|plane| plane.pitch),
            modifier: frame.modifier.unwrap_or(DRM_FORMAT_MOD_INVALID),
            fourcc: frame.fourcc.drm_code(),
            width: frame.width,
            height: frame.height,
            planes: frame.planes.len() as u32,
        }
    }
}

#[cfg(import)]
impl glshare_frame_info {
    pub(crate) fn of(frame: &glshare::ffi::FrameInfo) -> Self {
        Self {
            size: 0,
            textures: std::array::from_fn(|index| frame.textures.get(index).map_or(0, |texture| texture.name)),
            count: frame.textures.len() as u32,
            target: frame.textures.first().map_or(0, |texture| texture.target),
            gl_zero_copy: frame.gl_way.is_zero_copy().into(),
            device_zero_copy: frame.device_way.is_zero_copy().into(),
        }
    }
}

#[cfg(all(test, import))]
mod tests {
    use super::*;

    #[test]
    fn header_gives_every_fourcc_its_drm_code() {
        for fourcc in Fourcc::ALL {
            let line =
                format!("#define GLSHARE_FOURCC_{} {}\n", format!("{fourcc:?}").to_uppercase(), fourcc.drm_code());
            assert!(include_str!("../include/glshare.h").contains(&line), "{line}");
        }
    }
}
