//! NV12: a plane of luma, then a plane of interleaved U and V at half the size.

use super::layout::Layout;
use super::values::Range;
use super::yuv::{YuvMatrix, check_format, with_colours};
use crate::hal::{ElementType, Parameters};
use crate::types::{ImageDesc, Result, ensure};

/// An NV12 frame in one block of linear memory. [`Yuv`](crate::Yuv) describes more kinds of frame.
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
    chroma_offset: Option<usize>,
    chroma_pitch: Option<usize>,
    full_range: bool,
}

/// As [`Nv12::chroma`], but the offset or the pitch may be left as [`Nv12::new`] has it.
pub fn nv12_with_chroma(frame: Nv12, chroma_offset: Option<usize>, chroma_pitch: Option<usize>) -> Nv12 {
    Nv12 { chroma_offset, chroma_pitch, ..frame }
}

impl Nv12 {
    /// A limited-range frame. `luma` has one channel, and also gives the region and the flip. Chroma follows the last
    /// row of luma, with the same pitch, rounded up to a whole sample.
    pub fn new(luma: Layout, matrix: YuvMatrix) -> Self {
        Self { luma, matrix, chroma_offset: None, chroma_pitch: None, full_range: false }
    }

    /// Chroma starts this many bytes into the memory, and its rows are `pitch` bytes apart.
    pub fn chroma(self, offset: usize, pitch: usize) -> Self {
        nv12_with_chroma(self, Some(offset), Some(pitch))
    }

    /// Values use all of 0 to 255, as in JPEG, and not 16 to 235 and 16 to 240.
    pub fn full_range(self) -> Self {
        Self { full_range: true, ..self }
    }

    /// Checks the frame against a level and `len` bytes of memory, and turns it into a kernel's parameters.
    pub(super) fn place(&self, desc: &ImageDesc, level: u32, len: usize) -> Result<Parameters> {
        let luma = &self.luma;
        check_format(desc)?;
        ensure!(
            luma.channels == 1 && luma.size[2] == 1 && luma.range == Range::Usual,
            InvalidArgument,
            "NV12's luma has one channel, one layer and no range"
        );
        let placed = luma.place(desc, level, ElementType::U8, len)?;

        let [_, (luma_pitch, height), ..] = luma.axes();
        let (row, rows) = (i128::from(luma.size[0].div_ceil(2)) * 2, (height + 1) / 2);
        let offset = self.chroma_offset.map_or(luma.first() as i128 + luma_pitch * height, |offset| offset as i128);
        let pitch = self.chroma_pitch.map_or(luma_pitch + luma_pitch % 2, |pitch| pitch as i128);
        ensure!(pitch >= row, InvalidArgument, "a row of chroma has {row} bytes, more than its pitch of {pitch}");
        let end = offset + pitch * (rows - 1) + row;
        ensure!(end <= len as i128, InvalidArgument, "chroma reaches to byte {end}, but the memory has {len}");

        let placed = Parameters {
            chroma_offsets: [offset as i64, offset as i64 + 1],
            chroma_pitches: [if rows == 1 { 0 } else { pitch as i64 }; 2],
            chroma_step: 2,
            chroma_shift: 1,
            ..placed
        };
        Ok(with_colours(placed, desc, self.matrix, self.full_range, true))
    }
}
