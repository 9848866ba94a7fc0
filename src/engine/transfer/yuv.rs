//! Video frames: where their samples lie, and how those relate to red, green and blue.

use super::linear::{Planes, Written};
use super::values::{check_region, unit, whole_level};
use crate::hal::{ElementType, Parameters};
use crate::types::{ImageDesc, Result, ensure};

/// The standard that relates a frame's YUV to RGB. Only the matrix is applied: primaries and transfer functions stay
/// as they are.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum YuvMatrix {
    /// Standard-definition video and JPEG.
    Bt601,
    /// High-definition video.
    Bt709,
    /// Ultra-high-definition and HDR video, with non-constant luminance.
    Bt2020,
}

/// How a video frame's samples are arranged.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum YuvFormat {
    /// A plane of Y, and a plane with a U and a V for each 2×2 texels. Hardware decoders and encoders use it.
    Nv12,
    /// As `Nv12`, but V comes before U. Android's cameras give it.
    Nv21,
    /// A plane of Y, a plane with a U for each 2×2 texels, and a plane of V. FFmpeg calls it `yuv420p`.
    I420,
    /// As `Nv12`, but a sample is the top ten bits of a 16-bit word.
    P010,
    /// One plane, with Y, U, Y and V for each two texels of a row. Webcams give it.
    Yuyv,
}

impl YuvFormat {
    fn planes(self) -> usize {
        match self {
            Self::Yuyv => 1,
            Self::Nv12 | Self::Nv21 | Self::P010 => 2,
            Self::I420 => 3,
        }
    }

    fn sample(self) -> ElementType {
        if self == Self::P010 { ElementType::U16 } else { ElementType::U8 }
    }

    /// For each of Y, U and V: its plane, its first byte in a row, and the bytes to its next sample.
    fn components(self) -> [(usize, i64, i64); 3] {
        match self {
            Self::Nv12 => [(0, 0, 1), (1, 0, 2), (1, 1, 2)],
            Self::Nv21 => [(0, 0, 1), (1, 1, 2), (1, 0, 2)],
            Self::I420 => [(0, 0, 1), (1, 0, 1), (2, 0, 1)],
            Self::P010 => [(0, 0, 2), (1, 0, 4), (1, 2, 4)],
            Self::Yuyv => [(0, 0, 2), (0, 1, 4), (0, 3, 4)],
        }
    }
}

/// A video frame in linear memory, and the region of an image that it is copied from or to.
///
/// A copy takes one memory for each plane, or one for the whole frame, in which the planes follow one another. Offsets
/// and pitches count bytes. A frame is checked when it is used.
///
/// ```
/// use glshare::{Yuv, YuvFormat, YuvMatrix};
///
/// // A decoder's 1080p surface: rows of 2048 bytes, and chroma after 1088 of them.
/// let frame = Yuv::new(1920, 1080, YuvFormat::Nv12, YuvMatrix::Bt709).pitch(0, 2048).offset(1, 2048 * 1088);
/// ```
#[derive(Clone, Copy, Debug, PartialEq)]
#[must_use]
pub struct Yuv {
    size: [u32; 3],
    format: YuvFormat,
    matrix: YuvMatrix,
    full_range: bool,
    origin: [u32; 3],
    flip: bool,
    offsets: [Option<usize>; 3],
    pitches: [Option<usize>; 3],
    /// One more than the highest plane that has been given an offset or a pitch.
    named_planes: usize,
}

/// The rows of one plane, in bytes.
#[derive(Clone, Copy, Default)]
struct Plane {
    memory: usize,
    offset: i128,
    pitch: i128,
    row: i128,
    rows: i128,
}

impl Plane {
    fn end(&self) -> i128 {
        self.offset + self.pitch * (self.rows - 1) + self.row
    }

    /// The pitch of a plane that has been checked. That of a single row need not fit in 64 bits, and is never used.
    fn stride(&self) -> i64 {
        if self.rows == 1 { 0 } else { self.pitch as i64 }
    }
}

impl Yuv {
    /// A limited-range frame with tightly packed rows. An odd size has chroma for the next even one.
    pub fn new(width: u32, height: u32, format: YuvFormat, matrix: YuvMatrix) -> Self {
        let (full_range, origin, flip, offsets, pitches, named_planes) = Default::default();
        Self { size: [width, height, 1], format, matrix, full_range, origin, flip, offsets, pitches, named_planes }
    }

    /// A plane's rows start this many bytes apart. A plane of chroma that is given no pitch has that of plane 0, or
    /// for `I420` half of it, rounded up to whole samples.
    pub fn pitch(mut self, plane: usize, bytes: usize) -> Self {
        self.pitches.iter_mut().skip(plane).take(1).for_each(|pitch| *pitch = Some(bytes));
        Self { named_planes: self.named_planes.max(plane.saturating_add(1)), ..self }
    }

    /// A plane starts this many bytes into its memory.
    pub fn offset(mut self, plane: usize, bytes: usize) -> Self {
        self.offsets.iter_mut().skip(plane).take(1).for_each(|offset| *offset = Some(bytes));
        Self { named_planes: self.named_planes.max(plane.saturating_add(1)), ..self }
    }

    /// Samples use all of 0 to 255, as in JPEG, and not 16 to 235 and 16 to 240.
    pub fn full_range(self) -> Self {
        Self { full_range: true, ..self }
    }

    /// The region starts at this texel and layer, not at 0.
    pub fn at(self, x: u32, y: u32, layer: u32) -> Self {
        Self { origin: [x, y, layer], ..self }
    }

    /// The frame's first row is the last row of the region.
    pub fn flipped(self) -> Self {
        Self { flip: true, ..self }
    }

    /// Finds each plane, and checks that it lies within its memory.
    fn planes(&self, memories: &Planes) -> Result<[Plane; 3]> {
        let (format, count, given) = (self.format, self.format.planes(), memories.iter().flatten().count());
        let named = self.named_planes;
        ensure!(named <= count, InvalidArgument, "{format:?} has no plane {}: it has {count}", named - 1);
        ensure!(
            (given == 1 || given == count) && memories[..given].iter().all(Option::is_some),
            InvalidArgument,
            "{format:?} takes one memory for the whole frame or one for each of its {count} planes, not {given}"
        );
        let ([width, height, _], sample) = (self.size.map(i128::from), format.sample().size() as i128);
        let (pairs, chroma_step) = ((width + 1) / 2, i128::from(format.components()[1].2));
        let mut planes = [Plane::default(); 3];
        for index in 0..count {
            let (row, rows) = match index {
                0 if count > 1 => (width * sample, height),
                0 => (pairs * chroma_step, height),
                _ => (pairs * chroma_step, (height + 1) / 2),
            };
            let usual_pitch = if index == 0 { row } else { (planes[0].pitch / sample + 1) / 2 * chroma_step };
            let (memory, before) = (if given == 1 { 0 } else { index }, planes[index.saturating_sub(1)]);
            let usual_offset = if given == 1 { before.offset + before.pitch * before.rows } else { 0 };
            let offset = self.offsets[index].map_or(usual_offset, |offset| offset as i128);
            let pitch = self.pitches[index].map_or(usual_pitch, |pitch| pitch as i128);
            let (start, bytes) = memories[memory].map_or((0, 0), |memory| (memory.start, memory.bytes));
            planes[index] = Plane { memory, offset, pitch, row, rows };

            let end = planes[index].end();
            ensure!(
                pitch >= row,
                InvalidArgument,
                "a row of plane {index} has {row} bytes, more than its pitch of {pitch}"
            );
            ensure!(
                end <= bytes as i128,
                InvalidArgument,
                "plane {index} reaches to byte {end}, but its memory has {bytes}"
            );
            ensure!(
                (i128::from(start) | offset | pitch) % sample == 0,
                InvalidArgument,
                "{format:?} has samples of {sample} bytes, so plane {index} needs an even address, offset and pitch"
            );
        }
        Ok(planes)
    }

    /// Checks the frame against a level and its memories. Gives a kernel's parameters, which of the memories Y, U and V
    /// are in, and for a frame that is to be written, the bytes of each plane.
    pub(super) fn place(
        &self,
        desc: &ImageDesc,
        level: u32,
        memories: &Planes,
        to_image: bool,
    ) -> Result<(Parameters, [usize; 3], [Option<Written>; 3])> {
        check_format(desc)?;
        check_region(desc, level, self.origin, self.size)?;
        let (planes, components) = (self.planes(memories)?, self.format.components());
        let [y, u, v] = components.map(|(plane, first, _)| (planes[plane], planes[plane].offset as i64 + first));
        let placed = Parameters {
            offset: y.1,
            strides: [components[0].2, y.0.stride(), 0, 0],
            chroma_offsets: [u.1, v.1],
            chroma_pitches: [u.0.stride(), v.0.stride()],
            chroma_step: components[1].2 as u32,
            chroma_shift: (self.format != YuvFormat::Yuyv).into(),
            origin: self.origin,
            size: self.size,
            flip: self.flip.into(),
            element: self.format.sample(),
            channels: 1,
            ..whole_level(desc, level)
        };
        let mut written = [None; 3];
        if !to_image {
            check_distinct(&planes[..self.format.planes()], memories)?;
            let ([width, height, _], size) = (self.size.map(|size| size as usize), placed.element.size());
            let chroma = [width.div_ceil(2), height.div_ceil(1 << placed.chroma_shift)];
            for (index, ((plane, offset), [across, down])) in
                [(y, [width, height]), (u, chroma), (v, chroma)].into_iter().enumerate()
            {
                let axes = [(components[index].2, across), (plane.stride(), down), (0, 1), (0, 1)];
                written[index] = Some(Written { memory: plane.memory, offset, axes, size });
            }
        }
        let coloured = with_colours(placed, desc, self.matrix, self.full_range, to_image);
        Ok((coloured, [y.0.memory, u.0.memory, v.0.memory], written))
    }
}

/// Checks that no two planes share bytes, as they must not in a destination.
fn check_distinct(planes: &[Plane], memories: &Planes) -> Result<()> {
    let start = |plane: &Plane| memories[plane.memory].map(|memory| memory.start);
    for (index, plane) in planes.iter().enumerate() {
        for (earlier, other) in planes[..index].iter().enumerate() {
            ensure!(
                start(plane) != start(other) || plane.offset >= other.end() || other.offset >= plane.end(),
                InvalidArgument,
                "planes {earlier} and {index} overlap: give each its own offset"
            );
        }
    }
    Ok(())
}

pub(super) fn check_format(desc: &ImageDesc) -> Result<()> {
    let format = desc.format;
    ensure!(
        format.channels() == 4 && !format.component().is_integer(),
        InvalidArgument,
        "a video frame needs a normalised or float RGBA image, not {format:?}"
    );
    Ok(())
}

/// Adds the numbers that relate the frame's samples to the image's values.
pub(super) fn with_colours(
    placed: Parameters,
    desc: &ImageDesc,
    matrix: YuvMatrix,
    full_range: bool,
    to_image: bool,
) -> Parameters {
    let (red, blue): (f64, f64) = match matrix {
        YuvMatrix::Bt601 => (0.299, 0.114),
        YuvMatrix::Bt709 => (0.2126, 0.0722),
        YuvMatrix::Bt2020 => (0.2627, 0.0593),
    };
    let [black, luma_span, chroma_span] = match (placed.element, full_range) {
        (ElementType::U8, true) => [0.0, 255.0, 255.0],
        (ElementType::U8, false) => [16.0, 219.0, 224.0],
        (_, true) => [0.0, 1023.0, 1023.0],
        (_, false) => [64.0, 876.0, 896.0],
    };
    let (one, green) = (unit(desc.format.component()), 1.0 - red - blue);
    let (to_red, to_blue) = (2.0 * (1.0 - red), 2.0 * (1.0 - blue));
    let (scale, bias, weights) = if to_image {
        let weights = [to_red, -to_blue * blue / green, -to_red * red / green, to_blue, 0.0];
        (one / luma_span, -black * one / luma_span, weights.map(|weight| weight * one / chroma_span))
    } else {
        let of_four = chroma_span / one / 4.0;
        (luma_span / one, black, [red, green, blue, of_four / to_blue, of_four / to_red])
    };
    Parameters { scale: scale as f32, bias: bias as f32, weights: weights.map(|weight| weight as f32), ..placed }
}
