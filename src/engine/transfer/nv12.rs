//! NV12: a plane of luma, then a plane of interleaved U and V at half the size.

use super::layout::Layout;
use super::values::unit;
use crate::hal::{ElementType, Parameters};
use crate::types::{ImageDesc, Result, ensure};

/// The standard that relates a frame's YUV to RGB.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum YuvMatrix {
    /// Standard-definition video and JPEG.
    Bt601,
    /// High-definition video.
    Bt709,
}

/// An NV12 frame in linear memory.
///
/// ```
/// use glshare::{Layout, Nv12, YuvMatrix};
///
/// // A decoder's 1080p surface: rows of 2048 bytes, and chroma after 1088 of them.
/// let luma = Layout::planar(1920, 1080, 1).row_pitch(2048);
/// let frame = Nv12::new(luma, YuvMatrix::Bt709).chroma(2048 * 1088, 2048);
/// ```
#[derive(Clone, Copy, Debug, PartialEq)]
#[must_use]
pub struct Nv12 {
    luma: Layout,
    matrix: YuvMatrix,
    chroma: Option<(usize, usize)>,
    full_range: bool,
}

impl Nv12 {
    /// A limited-range frame. `luma` has one channel, and also gives the region and the flip. Chroma follows the last
    /// row of luma, with the same pitch, rounded up to a whole sample.
    pub fn new(luma: Layout, matrix: YuvMatrix) -> Self {
        Self { luma, matrix, chroma: None, full_range: false }
    }

    /// Chroma starts this many bytes into the memory, and its rows are `pitch` bytes apart.
    pub fn chroma(self, offset: usize, pitch: usize) -> Self {
        Self { chroma: Some((offset, pitch)), ..self }
    }

    /// Values use all of 0 to 255, as in JPEG, and not 16 to 235 and 16 to 240.
    pub fn full_range(self) -> Self {
        Self { full_range: true, ..self }
    }

    pub(crate) fn covers(&self, desc: &ImageDesc) -> bool {
        self.luma.covers(desc)
    }

    /// Checks the frame against a level and `len` bytes of memory, and turns it into a kernel's parameters.
    pub(super) fn place(&self, desc: &ImageDesc, level: u32, len: usize) -> Result<Parameters> {
        let (luma, format) = (&self.luma, desc.format);
        ensure!(
            format.channels() == 4 && !format.component().is_integer(),
            InvalidArgument,
            "NV12 needs a normalised or float RGBA image, not {format:?}"
        );
        ensure!(
            luma.channels == 1 && luma.size[2] == 1 && luma.range.is_none(),
            InvalidArgument,
            "NV12's luma has one channel, one layer and no range"
        );
        let placed = luma.place(desc, level, ElementType::U8, len)?;

        let [_, (luma_pitch, height), ..] = luma.axes();
        let (row, rows) = (i128::from(luma.size[0].div_ceil(2)) * 2, (height + 1) / 2);
        let (offset, pitch) = match self.chroma {
            Some((offset, pitch)) => (offset as i128, pitch as i128),
            None => (luma.first() as i128 + luma_pitch * height, luma_pitch + luma_pitch % 2),
        };
        ensure!(pitch >= row, InvalidArgument, "a row of chroma has {row} bytes, more than its pitch of {pitch}");
        let end = offset + pitch * (rows - 1) + row;
        ensure!(end <= len as i128, InvalidArgument, "chroma reaches to byte {end}, but the memory has {len}");

        let (red, blue) = match self.matrix {
            YuvMatrix::Bt601 => (0.299, 0.114),
            YuvMatrix::Bt709 => (0.2126, 0.0722),
        };
        let (black, luma_span, chroma_span) = if self.full_range { (0.0, 255.0, 255.0) } else { (16.0, 219.0, 224.0) };
        let (one, green) = (unit(format.component()), 1.0 - red - blue);
        let (to_red, to_blue): (f64, f64) = (2.0 * (1.0 - red), 2.0 * (1.0 - blue));
        Ok(Parameters {
            chroma: [offset as i64, if rows == 1 { 0 } else { pitch as i64 }],
            scale: (one / luma_span) as f32,
            bias: (-black * one / luma_span) as f32,
            weights: [to_red, -to_blue * blue / green, -to_red * red / green, to_blue]
                .map(|weight| (weight * one / chroma_span) as f32),
            ..placed
        })
    }
}
