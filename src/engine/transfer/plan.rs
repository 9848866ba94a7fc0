//! A transfer, and how it is checked.

use super::layout::Layout;
use super::linear::{LinearMemory, Planes, Written};
use super::nv12::Nv12;
use super::values::{fill, with_range};
use super::yuv::Yuv;
use crate::engine::state::Access;
use crate::hal::{Conversion, ElementType, Operation, Parameters};
use crate::types::{ImageDesc, Result, Shape, ensure, error};

/// One copy between a shared object and the caller's memory.
#[derive(Clone, Copy, Debug)]
pub enum Transfer {
    /// Copies from memory to the image.
    From(LinearMemory, Layout),
    /// Copies from the image to memory.
    To(LinearMemory, Layout),
    /// Copies from an NV12 frame in memory to the image.
    FromNv12(LinearMemory, Nv12),
    /// Copies from a video frame to the image.
    FromYuv(Planes, Yuv),
    /// Copies from the image to a video frame.
    ToYuv(Planes, Yuv),
    /// Copies bytes from memory to the buffer.
    FromBytes(LinearMemory, ByteOffsets),
    /// Copies bytes from the buffer to memory.
    ToBytes(LinearMemory, ByteOffsets),
    /// Sets every texel.
    Clear([f64; 4]),
}

/// Where a copy of bytes starts at each end. It goes on to the end of the caller's memory.
#[derive(Clone, Copy, Debug, Default)]
pub struct ByteOffsets {
    /// The first byte of the caller's memory.
    pub memory: usize,
    /// The first byte of the shared buffer.
    pub buffer: usize,
}

/// What the device is to do.
#[derive(Clone, Copy)]
#[allow(clippy::large_enum_variant, reason = "a box would make every copy allocate")]
pub(super) enum Work {
    /// The kernel's memories are those of the plan that have these indices.
    Convert(Conversion, [usize; 3]),
    CopyBytes {
        offsets: ByteOffsets,
        bytes: usize,
    },
}

/// A transfer that has been checked.
#[derive(Clone, Copy)]
pub(crate) struct Plan {
    pub(super) work: Work,
    pub(super) memories: Planes,
    pub(super) written: [Option<Written>; 3],
    /// What the object must be mapped for.
    pub(crate) access: Access,
}

impl Access {
    /// What an object must be mapped for to write all of it, or a part of it.
    pub(crate) fn writing(whole: bool) -> Self {
        if whole { Self::Overwrite } else { Self::ReadWrite }
    }
}

impl Transfer {
    pub(crate) fn memories(&self) -> Planes {
        match *self {
            Self::From(memory, _) | Self::To(memory, _) | Self::FromNv12(memory, _) => [Some(memory), None, None],
            Self::FromBytes(memory, _) | Self::ToBytes(memory, _) => [Some(memory), None, None],
            Self::FromYuv(planes, _) | Self::ToYuv(planes, _) => planes,
            Self::Clear(_) => [None; 3],
        }
    }

    /// Checks that the transfer lies within a buffer or one level of an image, and within its memory.
    pub(crate) fn plan(&self, shape: &Shape, level: u32) -> Result<Plan> {
        let (memories, to_object) =
            (self.memories(), !matches!(self, Self::To(..) | Self::ToYuv(..) | Self::ToBytes(..)));
        let image = || image_with_level(shape, level);
        let (mut sources, mut written) = ([0; 3], [None; 3]);
        let (operation, parameters) = match *self {
            Self::FromBytes(memory, offsets) | Self::ToBytes(memory, offsets) => {
                return plan_bytes(shape, level, memory, offsets, to_object);
            }
            Self::From(memory, layout) | Self::To(memory, layout) => {
                let (desc, element) = (image()?, layout.element(memory.element)?);
                let placed = layout.place(desc, level, element, memory.bytes / element.size())?;
                if !to_object {
                    layout.check_distinct()?;
                    let ([width, height, layers], size) = (placed.size, element.size());
                    let lens = [width, height, layers, placed.channels];
                    let axes = [0, 1, 2, 3].map(|axis| (placed.strides[axis], lens[axis] as usize));
                    written[0] = Some(Written { memory: 0, offset: placed.offset, axes, size });
                }
                let operation = if to_object { Operation::ToImage } else { Operation::FromImage };
                (operation, with_range(placed, desc, layout.range, to_object)?)
            }
            Self::FromNv12(memory, frame) => {
                ensure!(memory.element == ElementType::U8, InvalidArgument, "NV12 has bytes, not {:?}", memory.element);
                (Operation::YuvToImage, frame.place(image()?, level, memory.bytes)?)
            }
            Self::FromYuv(planes, frame) | Self::ToYuv(planes, frame) => {
                let home = planes[0].map(|first| first.home);
                let together = planes.iter().flatten().all(|plane| Some(plane.home) == home);
                ensure!(together, InvalidArgument, "a frame's planes must be all on the host or all on the device");
                let parameters;
                (parameters, sources, written) = frame.place(image()?, level, &planes, to_object)?;
                (if to_object { Operation::YuvToImage } else { Operation::YuvFromImage }, parameters)
            }
            Self::Clear(value) => (Operation::Fill, fill(image()?, level, value).parameters),
        };
        let access = if to_object { Access::writing(covers(&parameters, &shape.image())) } else { Access::Read };
        let work = Work::Convert(Conversion { operation, level, memories: [0; 3], parameters }, sources);
        Ok(Plan { work, memories, written, access })
    }
}

/// Whether the region is the whole image, so that a copy into it needs nothing of what was there.
pub(super) fn covers(parameters: &Parameters, desc: &ImageDesc) -> bool {
    desc.levels == 1 && parameters.size == desc.level_size(0)
}

fn image_with_level(shape: &Shape, level: u32) -> Result<&ImageDesc> {
    match shape {
        Shape::Buffer(_) => Err(error!(InvalidArgument, "this needs a texture, and the object is a buffer")),
        Shape::Image(desc) => desc.check_level(level).map(|()| desc),
    }
}

fn plan_bytes(shape: &Shape, level: u32, memory: LinearMemory, offsets: ByteOffsets, to_buffer: bool) -> Result<Plan> {
    let &Shape::Buffer(total) = shape else {
        return Err(error!(InvalidArgument, "this needs a buffer, and the object is a {shape}"));
    };
    let (bytes, at) = (memory.bytes.saturating_sub(offsets.memory), offsets.buffer);
    ensure!(level == 0, InvalidArgument, "a buffer has no level {level}");
    ensure!(bytes > 0, InvalidArgument, "the memory has no bytes from byte {} on", offsets.memory);
    ensure!(
        at.checked_add(bytes).is_some_and(|end| end <= total),
        InvalidArgument,
        "{bytes} bytes from byte {at} on do not fit in a {shape}"
    );
    let written = Written { memory: 0, offset: offsets.memory as i64, axes: [(0, 1); 4], size: bytes };
    Ok(Plan {
        work: Work::CopyBytes { offsets, bytes },
        memories: [Some(memory), None, None],
        written: [(!to_buffer).then_some(written), None, None],
        access: if to_buffer { Access::writing(bytes == total) } else { Access::Read },
    })
}
