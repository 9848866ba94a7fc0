//! Turns the package's descriptions of copies into the core's `Transfer`s, and runs them.

use glshare::ffi::{self, AnyDevice, ByteOffsets, ElementType, Home, LinearMemory, ObjectTransfer, Transfer};
use glshare::{Layout, Yuv, YuvFormat, YuvMatrix};
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedStr;

use crate::errors::{Result, named};

pub(crate) const ELEMENTS: [(&str, ElementType); 13] = [
    ("uint8", ElementType::U8),
    ("uint16", ElementType::U16),
    ("uint32", ElementType::U32),
    ("uint64", ElementType::U64),
    ("int8", ElementType::I8),
    ("int16", ElementType::I16),
    ("int32", ElementType::I32),
    ("int64", ElementType::I64),
    ("float16", ElementType::F16),
    ("bfloat16", ElementType::Bf16),
    ("float32", ElementType::F32),
    ("float64", ElementType::F64),
    ("bool", ElementType::Bool),
];

const YUV_FORMATS: [(&str, YuvFormat); 5] = [
    ("nv12", YuvFormat::Nv12),
    ("nv21", YuvFormat::Nv21),
    ("i420", YuvFormat::I420),
    ("p010", YuvFormat::P010),
    ("yuyv", YuvFormat::Yuyv),
];

const YUV_MATRICES: [(&str, YuvMatrix); 3] =
    [("bt601", YuvMatrix::Bt601), ("bt709", YuvMatrix::Bt709), ("bt2020", YuvMatrix::Bt2020)];

#[derive(Clone, Copy)]
enum Work {
    Image { to_gl: bool, layout: Layout },
    Bytes { to_gl: bool, offsets: ByteOffsets },
    Yuv(Yuv),
}

/// The memory that a copy may touch around an array's address: the bytes before that, and the bytes in all.
type Extent = (u64, usize);

/// All that describes a copy except where its arrays are, so it serves for frame after frame.
#[pyclass(frozen, module = "glshare._glshare")]
pub(crate) struct Copy {
    work: Work,
    element: ElementType,
    extents: Vec<Extent>,
}

/// A copy's size in texels, its number of channels, its strides to the next texel, row, layer and channel, and its
/// offset. The last two count items.
type Axes = ([u32; 3], u32, [isize; 4], usize);
/// Whether rows are flipped, the range if one is given, whether the range is automatic, and whether blue comes first.
type Options = (bool, Option<(f32, f32)>, bool, bool);

#[pymethods]
impl Copy {
    #[staticmethod]
    fn of_image(to_gl: bool, dtype: &str, extent: Extent, axes: Axes, options: Options) -> PyResult<Self> {
        let (([width, height, layers], channels, strides, offset), (flip, range, is_auto, bgr)) = (axes, options);
        let layout = Layout::strided(width, height, channels, strides).layers(layers).offset(offset);
        let layout = range.map_or(layout, |(low, high)| layout.range(low, high));
        let layout = if is_auto { layout.auto_range() } else { layout };
        let layout = if flip { layout.flipped() } else { layout };
        let layout = if bgr { layout.bgr() } else { layout };
        let element = named("the dtype", dtype, ELEMENTS)?;
        Ok(Self { work: Work::Image { to_gl, layout }, element, extents: vec![extent] })
    }

    /// A copy of bytes that start at `in_array` in the array's memory, and at `in_buffer` in the buffer.
    #[staticmethod]
    fn of_bytes(to_gl: bool, in_array: usize, in_buffer: usize, bytes: usize) -> Self {
        let work = Work::Bytes { to_gl, offsets: ByteOffsets { memory: in_array, buffer: in_buffer } };
        let extents = if bytes == 0 { Vec::new() } else { vec![(0, in_array.saturating_add(bytes))] };
        Self { work, element: ElementType::U8, extents }
    }

    /// A video frame with an array for each plane. A plane is its offset, its pitch and the bytes of its memory.
    #[staticmethod]
    fn of_yuv(format: &str, size: [u32; 2], planes: Vec<[usize; 3]>, options: (String, bool, bool)) -> PyResult<Self> {
        let (matrix, full_range, flip) = options;
        let (format, matrix) = (named("the format", format, YUV_FORMATS)?, named("the matrix", &matrix, YUV_MATRICES)?);
        let mut frame = Yuv::new(size[0], size[1], format, matrix);
        for (index, &[offset, pitch, _]) in planes.iter().enumerate() {
            frame = frame.offset(index, offset).pitch(index, pitch);
        }
        let frame = if full_range { frame.full_range() } else { frame };
        let work = Work::Yuv(if flip { frame.flipped() } else { frame });
        Ok(Self { work, element: ElementType::U8, extents: planes.iter().map(|&[.., bytes]| (0, bytes)).collect() })
    }
}

/// A copy, the address of each of its arrays, and their home. The package guarantees that the memory is valid.
#[derive(FromPyObject)]
pub(crate) struct Job(Py<Copy>, Vec<u64>, PyBackedStr);

impl Job {
    /// The transfer, unless the array is empty.
    pub(crate) fn transfer(&self) -> Result<Option<Transfer>> {
        let Copy { work, element, extents } = self.0.get();
        let home = named("the home", &self.2, [("stream", Home::Stream), ("call", Home::Call), ("host", Home::Host)])?;
        let mut memories = self.1.iter().zip(extents).map(|(address, &(before, bytes))| LinearMemory {
            start: address.wrapping_sub(before),
            bytes,
            element: *element,
            home,
        });
        Ok(memories.next().map(|memory| match *work {
            Work::Image { to_gl: true, layout } => Transfer::From(memory, layout),
            Work::Image { to_gl: false, layout } => Transfer::To(memory, layout),
            Work::Bytes { to_gl: true, offsets } => Transfer::FromBytes(memory, offsets),
            Work::Bytes { to_gl: false, offsets } => Transfer::ToBytes(memory, offsets),
            Work::Yuv(frame) => Transfer::FromYuv([Some(memory), memories.next(), memories.next()], frame),
        }))
    }
}

/// A stream's handle, and whether it is only the current one, which neither the caller nor any array has named.
#[derive(Clone, Copy, FromPyObject)]
pub(crate) struct Stream(usize, bool);

/// Does one job for each object, all in one hand-off.
pub(crate) fn run_all(
    device: &AnyDevice,
    mut objects: Vec<&mut ffi::Object>,
    jobs: &[Job],
    stream: Stream,
) -> Result<()> {
    let mut transfers = Vec::with_capacity(jobs.len());
    for (object, job) in jobs.iter().enumerate() {
        transfers.extend(job.transfer()?.map(|transfer| ObjectTransfer { object, level: 0, transfer }));
    }
    let mapped_on = objects.iter().find(|object| object.access().is_some()).map(|object| object.view()).transpose()?;
    // No stream can be filling pageable host memory, so its copy need not wait behind the current stream's work.
    let is_pageable = || jobs.iter().flat_map(|job| &job.1).all(|&address| device.is_pageable(address));
    let stream = match (mapped_on, stream) {
        (Some(view), Stream(_, true)) => view.stream(),
        (None, Stream(_, true)) if is_pageable() => device.own_stream(),
        // SAFETY: the package keeps the stream alive for the call.
        (_, Stream(handle, _)) => unsafe { device.stream(handle) },
    };
    // SAFETY: the package keeps each array for as long as its job's home says.
    Ok(unsafe {
        match (&mut objects[..], &transfers[..]) {
            ([object], [only]) => object.transfer(0, &only.transfer, stream),
            (objects, transfers) => device.transfer_all(stream, objects, transfers),
        }
    }?)
}
