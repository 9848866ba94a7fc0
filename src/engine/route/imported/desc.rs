//! The description of an imported frame, which is the same for every kind of source, and the checks on it.

use std::fmt;
use std::ops::Range;

use crate::hal::Plane;
use crate::types::{Format, ImageDesc, Result, ensure, error};

/// What a frame's bytes mean. Names give the order in memory, which is the reverse of DRM's.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Fourcc {
    /// `DRM_FORMAT_ABGR8888`.
    Rgba,
    /// `DRM_FORMAT_XBGR8888`. GL samples alpha as 1.
    Rgbx,
    /// `DRM_FORMAT_ARGB8888`.
    Bgra,
    /// `DRM_FORMAT_XRGB8888`. GL samples alpha as 1.
    Bgrx,
    /// `DRM_FORMAT_R8`.
    R8,
    /// `DRM_FORMAT_GR88`.
    Rg8,
    /// `DRM_FORMAT_NV12`: a plane of luma, and a plane of U and V at half the size, rounded up.
    Nv12,
}

impl Fourcc {
    /// Every format.
    pub const ALL: &[Fourcc] = &[Self::Rgba, Self::Rgbx, Self::Bgra, Self::Bgrx, Self::R8, Self::Rg8, Self::Nv12];

    /// The code in `drm_fourcc.h`.
    pub fn drm_code(self) -> u32 {
        u32::from_le_bytes(*match self {
            Self::Rgba => b"AB24",
            Self::Rgbx => b"XB24",
            Self::Bgra => b"AR24",
            Self::Bgrx => b"XR24",
            Self::R8 => b"R8  ",
            Self::Rg8 => b"GR88",
            Self::Nv12 => b"NV12",
        })
    }

    /// The format with this code in `drm_fourcc.h`.
    pub fn from_drm_code(code: u32) -> Result<Self> {
        Self::ALL.iter().copied().find(|fourcc| fourcc.drm_code() == code).ok_or_else(|| {
            let code = code.to_le_bytes();
            error!(Unsupported, "the DRM format \"{}\" is none of {:?}", code.escape_ascii(), Self::ALL)
        })
    }

    pub(super) fn has_blue_first(self) -> bool {
        matches!(self, Self::Bgra | Self::Bgrx)
    }

    pub(super) fn has_padding(self) -> bool {
        matches!(self, Self::Rgbx | Self::Bgrx)
    }
}

/// A frame's format, size and arrangement in memory. Its first row is at GL's texture coordinate t = 0.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct FrameDesc {
    /// What its bytes mean.
    pub fourcc: Fourcc,
    /// Pixels in a row.
    pub width: u32,
    /// Rows.
    pub height: u32,
    /// The format's planes, and then any that the modifier adds, up to four in all. A last row needs no padding.
    pub planes: Vec<Plane>,
    /// A dma-buf's DRM format modifier. Without one, only the driver knows the layout, and it is never read as linear.
    pub modifier: Option<u64>,
}

/// One of a format's planes, as an image by itself.
#[derive(Clone, Copy)]
pub(super) struct Part {
    pub(super) fourcc: Fourcc,
    pub(super) image: ImageDesc,
}

impl Part {
    pub(super) fn row(&self) -> usize {
        (self.image.width as usize).saturating_mul(self.image.format.texel_size())
    }

    pub(super) fn rows(&self) -> usize {
        self.image.height as usize
    }
}

impl FrameDesc {
    /// `DRM_FORMAT_MOD_LINEAR`.
    pub const LINEAR: u64 = 0;
    /// `DRM_FORMAT_MOD_INVALID`, which stands for no modifier.
    const INVALID: u64 = (1 << 56) - 1;

    /// A frame whose rows and planes are tightly packed, with no modifier.
    pub fn new(fourcc: Fourcc, width: u32, height: u32) -> Self {
        let (mut this, mut offset) = (Self { fourcc, width, height, planes: Vec::new(), modifier: None }, 0);
        for part in this.parts() {
            this.planes.push(Plane { offset, pitch: part.row() });
            offset = offset.saturating_add(part.row().saturating_mul(part.rows()));
        }
        this
    }

    /// The same frame with its planes here.
    #[must_use]
    pub fn with_planes(self, planes: &[Plane]) -> Self {
        Self { planes: planes.to_vec(), ..self }
    }

    /// The same frame with this modifier, such as [`LINEAR`](Self::LINEAR).
    #[must_use]
    pub fn with_modifier(self, modifier: u64) -> Self {
        Self { modifier: Some(modifier).filter(|&modifier| modifier != Self::INVALID), ..self }
    }

    pub(super) fn parts(&self) -> impl Iterator<Item = Part> + use<> {
        let (width, height) = (self.width, self.height);
        let part = |fourcc, width, height, format| Part { fourcc, image: ImageDesc::new_2d(width, height, format) };
        let first = match self.fourcc {
            Fourcc::R8 | Fourcc::Nv12 => part(Fourcc::R8, width, height, Format::R8),
            Fourcc::Rg8 => part(Fourcc::Rg8, width, height, Format::Rg8),
            other => part(other, width, height, Format::Rgba8),
        };
        let chroma = part(Fourcc::Rg8, width.div_ceil(2), height.div_ceil(2), Format::Rg8);
        std::iter::once(first).chain((self.fourcc == Fourcc::Nv12).then_some(chroma))
    }

    /// The bytes of each of the format's planes. This cannot overflow once `checked` has passed.
    pub(super) fn extents(&self) -> impl Iterator<Item = Range<usize>> {
        let extent =
            |(part, plane): (Part, &Plane)| plane.offset..plane.offset + plane.pitch * (part.rows() - 1) + part.row();
        self.parts().zip(&self.planes).map(extent)
    }

    /// The size of one memory that holds every plane.
    pub(super) fn bytes(&self) -> usize {
        self.extents().map(|extent| extent.end).max().unwrap_or(0)
    }

    /// Whether the modifier adds planes to the format's.
    pub(super) fn has_extra_planes(&self) -> bool {
        self.planes.len() > self.parts().count()
    }

    pub(in crate::engine) fn checked(self) -> Result<Self> {
        // This limit is small enough that planes can be put one after another, and rounded up to pages, without overflow.
        const MOST: usize = isize::MAX as usize / 4;
        let this = Self { modifier: self.modifier.filter(|&modifier| modifier != Self::INVALID), ..self };
        ensure!(this.width > 0 && this.height > 0, InvalidArgument, "a {this} is empty: no size may be 0");
        let (least, count) = (this.parts().count(), this.planes.len());
        let most = if this.modifier.is_some_and(|modifier| modifier != Self::LINEAR) { 4 } else { least };
        ensure!((least..=most).contains(&count), InvalidArgument, "a {this} needs {least} planes, not {count}");
        for (index, (part, &Plane { offset, pitch })) in this.parts().zip(&this.planes).enumerate() {
            let row = part.row();
            ensure!(
                pitch >= row,
                InvalidArgument,
                "a row of plane {index} of a {this} has {row} bytes, more than its pitch of {pitch}"
            );
            let end = pitch.checked_mul(part.rows()).and_then(|bytes| bytes.checked_add(offset));
            ensure!(
                end.is_some_and(|end| end <= MOST),
                InvalidArgument,
                "plane {index} of a {this}, with offset {offset} and pitch {pitch}, is larger than the address space"
            );
        }
        Ok(this)
    }

    /// Checks that a plane lies within a memory of `size` bytes. For a plane that a modifier adds, only the start is known.
    pub(super) fn check_fits(&self, index: usize, size: u64) -> Result<()> {
        let end = self.extents().nth(index).map_or(self.planes[index].offset.saturating_add(1), |extent| extent.end);
        ensure!(
            end as u64 <= size,
            InvalidArgument,
            "plane {index} of a {self} reaches to byte {end}, but its memory has {size}: check its offset and pitch"
        );
        Ok(())
    }
}

impl fmt::Display for FrameDesc {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}x{} {:?} frame", self.width, self.height, self.fourcc)
    }
}
