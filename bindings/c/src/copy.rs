//! The C functions that convert between a shared object and the device's linear memory, and the structs that describe
//! that memory.

use std::ffi::c_void;

use glshare::ffi::{
    ByteOffsets, ElementType, Home, Kind, LinearMemory, ObjectTransfer, Planes, Transfer, nv12_with_chroma,
};
use glshare::{ImageDesc, Layout, Nv12, Yuv, YuvFormat, YuvMatrix};

use crate::arguments::{Versioned, array, constant};
use crate::desc::or;
use crate::map::Batch;
use crate::object;
use crate::object_handle::glshare_object;
use crate::status::{Failure, GLSHARE_ERROR_INVALID_STREAM, Result, call, glshare_status, invalid};

pub const GLSHARE_ELEMENT_U8: u32 = 0;
pub const GLSHARE_ELEMENT_U16: u32 = 1;
pub const GLSHARE_ELEMENT_F16: u32 = 2;
pub const GLSHARE_ELEMENT_F32: u32 = 3;
pub const GLSHARE_ELEMENT_BF16: u32 = 4;
pub const GLSHARE_ELEMENT_F64: u32 = 5;
/// A byte that stands for 1 unless it is 0. A copy to memory writes only 0 and 1.
pub const GLSHARE_ELEMENT_BOOL: u32 = 6;
pub const GLSHARE_ELEMENT_U32: u32 = 7;
pub const GLSHARE_ELEMENT_U64: u32 = 8;
pub const GLSHARE_ELEMENT_I8: u32 = 9;
pub const GLSHARE_ELEMENT_I16: u32 = 10;
pub const GLSHARE_ELEMENT_I32: u32 = 11;
pub const GLSHARE_ELEMENT_I64: u32 = 12;
/// HWC: the channels of each texel are adjacent.
pub const GLSHARE_ORDER_INTERLEAVED: u32 = 0;
/// CHW: each channel is a plane of its own.
pub const GLSHARE_ORDER_PLANAR: u32 = 1;
/// The layout's `strides` field gives the order.
pub const GLSHARE_ORDER_STRIDED: u32 = 2;
/// Standard-definition video and JPEG. It is the default matrix.
pub const GLSHARE_YUV_BT601: u32 = 1;
/// High-definition video.
pub const GLSHARE_YUV_BT709: u32 = 2;
/// Ultra-high-definition and HDR video.
pub const GLSHARE_YUV_BT2020: u32 = 3;
/// A plane of Y, and a plane with a U and a V for each 2x2 texels.
pub const GLSHARE_VIDEO_NV12: u32 = 0;
/// As NV12, but V comes before U.
pub const GLSHARE_VIDEO_NV21: u32 = 1;
/// A plane of Y, a plane with a U for each 2x2 texels, and a plane of V.
pub const GLSHARE_VIDEO_I420: u32 = 2;
/// As NV12, but a sample is the top ten bits of a 16-bit word.
pub const GLSHARE_VIDEO_P010: u32 = 3;
/// One plane, with Y, U, Y and V for each two texels of a row.
pub const GLSHARE_VIDEO_YUYV: u32 = 4;

/// A block of the device's linear memory, and the region of an image that it is copied from or to. Offsets, pitches and
/// strides count elements, not bytes. If only `memory` and `bytes` are set, the copy covers all of level 0, as
/// interleaved bytes.
#[repr(C)]
pub struct glshare_layout {
    pub size: usize,
    /// A CUDA device pointer, a cl_mem buffer, or a host address for the host device. It must stay valid until the copy
    /// has run on the stream.
    pub memory: *mut c_void,
    /// The size of the memory in bytes. A layout that reaches beyond it is an error.
    pub bytes: usize,
    /// The index of the first element.
    pub offset: usize,
    /// The distance from one row to the next. By default, rows are tightly packed.
    pub row_pitch: usize,
    /// For GLSHARE_ORDER_STRIDED: the distances to the next texel, row, layer and channel. They may be negative.
    pub strides: [isize; 4],
    /// A GLSHARE_ELEMENT_ constant.
    pub element: u32,
    /// A GLSHARE_ORDER_ constant.
    pub order: u32,
    /// The number of channels in memory, 1 to 4. The default is the image's. Colour channels that the source lacks
    /// become 0, and a missing alpha becomes opaque. One channel copied into four becomes grey.
    pub channels: u32,
    /// The mip level.
    pub level: u32,
    /// The region's first texel and layer.
    pub origin: [u32; 3],
    /// The region's width, height and number of layers. Each defaults to the rest of the level.
    pub extent: [u32; 3],
    /// The values in memory that stand for the image's 0 and 1. If both are 0, the range is 0 to the type's greatest
    /// value for integers of 8 and 16 bits, and otherwise 0 to 1; but wider integers need a range to meet a normalised
    /// format. Leave it unset for integer formats, whose values are copied as they are.
    pub range: [f32; 2],
    /// If not 0, the first row in memory is the last row of the region.
    pub flip: u32,
    /// Must be 0.
    pub reserved: u32,
    /// If not 0, the memory has blue first and red third. A fourth channel is still alpha.
    pub bgr: u32,
    /// If not 0, the range of a source is from its least finite value to its greatest, and `range` must be unset. The
    /// device finds them, and the host does not wait for that. A constant source becomes 0.
    pub auto_range: u32,
}

// SAFETY: the struct starts with its size, and holds numbers and a pointer with no padding.
unsafe impl Versioned for glshare_layout {
    const NAME: &str = "glshare_layout";
}

/// The chroma plane and colour space of an NV12 frame. A glshare_layout describes its luma plane.
#[repr(C)]
pub struct glshare_nv12 {
    pub size: usize,
    /// The offset in bytes from the start of the memory to the chroma plane. By default, it follows the last row of
    /// luma; but 0 is the start of the memory if `chroma_pitch` is set and luma starts at least that far in.
    pub chroma_offset: usize,
    /// The bytes from one row of chroma to the next. The default is the pitch of luma, rounded up to an even number.
    pub chroma_pitch: usize,
    /// A GLSHARE_YUV_ constant. The default is BT.601.
    pub matrix: u32,
    /// If not 0, values use the full range of 0 to 255, as in JPEG.
    pub full_range: u32,
}

// SAFETY: the struct starts with its size, and holds integers with no padding.
unsafe impl Versioned for glshare_nv12 {
    const NAME: &str = "glshare_nv12";
}

/// A video frame in the device's linear memory, and the region of a four-channel image that it is copied from or to.
/// Offsets and pitches count bytes. If only `planes[0]` and `bytes[0]` are set, it is a tightly packed NV12 frame that
/// covers all of level 0.
#[repr(C)]
pub struct glshare_yuv {
    pub size: usize,
    /// The memory of each plane, as for glshare_layout. If only the first is set, it holds the whole frame.
    pub planes: [*mut c_void; 3],
    /// The size of each memory in bytes. A plane that reaches beyond it is an error.
    pub bytes: [usize; 3],
    /// Where each plane starts in its memory. In a memory that holds the whole frame, each by default follows the last.
    pub offsets: [usize; 3],
    /// The distance from one row of each plane to the next. By default, the first plane is tightly packed, and chroma
    /// has the first plane's pitch, or for I420 half of it.
    pub pitches: [usize; 3],
    /// A GLSHARE_VIDEO_ constant.
    pub format: u32,
    /// A GLSHARE_YUV_ constant. The default is BT.601.
    pub matrix: u32,
    /// If not 0, samples use their full range, as in JPEG.
    pub full_range: u32,
    /// The mip level.
    pub level: u32,
    /// The region's first texel and layer.
    pub origin: [u32; 3],
    /// The frame's width and height. Each defaults to the rest of the level.
    pub extent: [u32; 2],
    /// If not 0, the frame's first row is the last row of the region.
    pub flip: u32,
}

// SAFETY: the struct starts with its size, and holds integers and pointers with no padding.
unsafe impl Versioned for glshare_yuv {
    const NAME: &str = "glshare_yuv";
}

/// One of the copies of glshare_copy_all. Exactly one of its four pointers is set.
///
/// A buffer's bytes are copied as they are. Of its layout only `memory`, `bytes`, `element` and `offset` count, and the
/// copy takes all of that memory from the offset on.
#[repr(C)]
pub struct glshare_copy {
    pub size: usize,
    /// An image or a buffer of its own, or a ping-pong's front. Several copies may have the same one.
    pub object: glshare_object,
    /// The memory that is copied to the object.
    pub source: *const glshare_layout,
    /// The memory that the object is copied to.
    pub destination: *const glshare_layout,
    /// The video frame that is copied to the image.
    pub yuv_source: *const glshare_yuv,
    /// The video frame that the image is copied to.
    pub yuv_destination: *const glshare_yuv,
    /// For a buffer: its first byte that is copied.
    pub buffer_offset: usize,
}

// SAFETY: the struct starts with its size, and holds integers and pointers with no padding.
unsafe impl Versioned for glshare_copy {
    const NAME: &str = "glshare_copy";
}

fn linear_memory(start: *mut c_void, bytes: usize, element: ElementType) -> LinearMemory {
    LinearMemory { start: start.expose_provenance() as u64, bytes, element, home: Home::Stream }
}

/// A region's size along one axis, which defaults to the rest of the level.
fn extent(image: &ImageDesc, level: u32, origin: [u32; 3], axis: usize, given: u32) -> u32 {
    or(given, image.level_size(level)[axis].saturating_sub(origin[axis]).max(1))
}

fn matrix(code: u32) -> Result<YuvMatrix> {
    let matrices = [
        (GLSHARE_YUV_BT601, YuvMatrix::Bt601),
        (GLSHARE_YUV_BT709, YuvMatrix::Bt709),
        (GLSHARE_YUV_BT2020, YuvMatrix::Bt2020),
    ];
    constant(or(code, GLSHARE_YUV_BT601), "GLSHARE_YUV_", matrices)
}

impl glshare_layout {
    fn memory(&self) -> Result<LinearMemory> {
        let elements = [
            (GLSHARE_ELEMENT_U8, ElementType::U8),
            (GLSHARE_ELEMENT_U16, ElementType::U16),
            (GLSHARE_ELEMENT_F16, ElementType::F16),
            (GLSHARE_ELEMENT_F32, ElementType::F32),
            (GLSHARE_ELEMENT_BF16, ElementType::Bf16),
            (GLSHARE_ELEMENT_F64, ElementType::F64),
            (GLSHARE_ELEMENT_BOOL, ElementType::Bool),
            (GLSHARE_ELEMENT_U32, ElementType::U32),
            (GLSHARE_ELEMENT_U64, ElementType::U64),
            (GLSHARE_ELEMENT_I8, ElementType::I8),
            (GLSHARE_ELEMENT_I16, ElementType::I16),
            (GLSHARE_ELEMENT_I32, ElementType::I32),
            (GLSHARE_ELEMENT_I64, ElementType::I64),
        ];
        Ok(linear_memory(self.memory, self.bytes, constant(self.element, "GLSHARE_ELEMENT_", elements)?))
    }

    fn layout(&self, image: &ImageDesc, default_channels: usize) -> Result<Layout> {
        if self.reserved != 0 {
            return Err(invalid!("the glshare_layout's `reserved` is not 0"));
        }
        if self.auto_range != 0 && self.range != [0.0; 2] {
            return Err(invalid!("the glshare_layout has both a `range` and `auto_range`: set only one"));
        }
        let [x, y, layer] = self.origin;
        let [width, height, layers] =
            [0, 1, 2].map(|axis| extent(image, self.level, self.origin, axis, self.extent[axis]));
        let channels = or(self.channels, default_channels as u32);
        let orders = [
            (GLSHARE_ORDER_INTERLEAVED, Layout::interleaved(width, height, channels)),
            (GLSHARE_ORDER_PLANAR, Layout::planar(width, height, channels)),
            (GLSHARE_ORDER_STRIDED, Layout::strided(width, height, channels, self.strides)),
        ];
        let layout = constant(self.order, "GLSHARE_ORDER_", orders)?.layers(layers).offset(self.offset).at(x, y, layer);
        let layout = if self.row_pitch == 0 { layout } else { layout.row_pitch(self.row_pitch) };
        let layout = if self.range == [0.0; 2] { layout } else { layout.range(self.range[0], self.range[1]) };
        let layout = if self.auto_range == 0 { layout } else { layout.auto_range() };
        let layout = if self.bgr == 0 { layout } else { layout.bgr() };
        Ok(if self.flip == 0 { layout } else { layout.flipped() })
    }

    fn transfer(&self, image: &ImageDesc, to_image: bool) -> Result<Transfer> {
        let direction = if to_image { Transfer::From } else { Transfer::To };
        Ok(direction(self.memory()?, self.layout(image, image.format.channels())?))
    }

    /// A copy of bytes from or to a buffer, which starts at byte `buffer` of that.
    fn bytes_transfer(&self, buffer: usize, to_buffer: bool) -> Result<Transfer> {
        let Self {
            row_pitch, strides, order, channels, origin, extent, range, flip, reserved, bgr, auto_range, ..
        } = *self;
        let numbers = [order, channels, flip, reserved, bgr, auto_range];
        if (row_pitch, strides, numbers, origin, extent, range) != Default::default() {
            return Err(invalid!(
                "a buffer's bytes are copied as they are: set only `memory`, `bytes`, `element` and `offset`"
            ));
        }
        let (memory, direction) = (self.memory()?, if to_buffer { Transfer::FromBytes } else { Transfer::ToBytes });
        Ok(direction(memory, ByteOffsets { memory: self.offset.saturating_mul(memory.element.size()), buffer }))
    }
}

impl glshare_nv12 {
    fn frame(&self, luma: &glshare_layout, image: &ImageDesc) -> Result<Nv12> {
        // With a pitch, an offset of 0 is the start of the memory if luma leaves room for chroma there.
        let is_first = self.chroma_pitch != 0 && luma.offset >= self.chroma_pitch;
        let offset = Some(self.chroma_offset).filter(|&offset| offset != 0 || is_first);
        let pitch = Some(self.chroma_pitch).filter(|&pitch| pitch != 0);
        let frame = nv12_with_chroma(Nv12::new(luma.layout(image, 1)?, matrix(self.matrix)?), offset, pitch);
        Ok(if self.full_range == 0 { frame } else { frame.full_range() })
    }
}

impl glshare_yuv {
    fn transfer(&self, image: &ImageDesc, to_image: bool) -> Result<Transfer> {
        let formats = [
            (GLSHARE_VIDEO_NV12, YuvFormat::Nv12),
            (GLSHARE_VIDEO_NV21, YuvFormat::Nv21),
            (GLSHARE_VIDEO_I420, YuvFormat::I420),
            (GLSHARE_VIDEO_P010, YuvFormat::P010),
            (GLSHARE_VIDEO_YUYV, YuvFormat::Yuyv),
        ];
        let ([x, y, layer], format) = (self.origin, constant(self.format, "GLSHARE_VIDEO_", formats)?);
        let [width, height] = [0, 1].map(|axis| extent(image, self.level, self.origin, axis, self.extent[axis]));
        let (mut frame, mut planes): (_, Planes) =
            (Yuv::new(width, height, format, matrix(self.matrix)?).at(x, y, layer), [None; 3]);
        for (index, plane) in planes.iter_mut().enumerate() {
            let (start, offset, pitch) = (self.planes[index], self.offsets[index], self.pitches[index]);
            *plane = (index == 0 || !start.is_null()).then(|| linear_memory(start, self.bytes[index], ElementType::U8));
            frame = if offset == 0 { frame } else { frame.offset(index, offset) };
            frame = if pitch == 0 { frame } else { frame.pitch(index, pitch) };
        }
        let frame = if self.full_range == 0 { frame } else { frame.full_range() };
        let frame = if self.flip == 0 { frame } else { frame.flipped() };
        Ok(if to_image { Transfer::FromYuv(planes, frame) } else { Transfer::ToYuv(planes, frame) })
    }
}

impl glshare_copy {
    /// The mip level and the transfer, for an object that holds `kind`.
    ///
    /// # Safety
    /// Each of the four pointers must be null or readable.
    unsafe fn transfer(&self, kind: Kind) -> Result<(u32, Transfer)> {
        let Self { source, destination, yuv_source, yuv_destination, buffer_offset, .. } = *self;
        let set = [!source.is_null(), !destination.is_null(), !yuv_source.is_null(), !yuv_destination.is_null()];
        if set.iter().filter(|&&is_set| is_set).count() != 1 {
            return Err(invalid!("a glshare_copy must have exactly one source or destination"));
        }
        if buffer_offset != 0 && matches!(kind, Kind::Texture(_)) {
            return Err(invalid!("a glshare_copy of an image has no `buffer_offset`: give its layout an `origin`"));
        }
        let to_object = set[0] || set[2];
        if set[2] || set[3] {
            // SAFETY: the caller guarantees that the frame is readable.
            let frame = unsafe { glshare_yuv::read(if to_object { yuv_source } else { yuv_destination }) }?;
            return Ok((frame.level, frame.transfer(&kind.desc()?, to_object)?));
        }
        // SAFETY: the caller guarantees that the layout is readable.
        let layout = unsafe { glshare_layout::read(if to_object { source } else { destination }) }?;
        match kind {
            Kind::Buffer(_) => Ok((layout.level, layout.bytes_transfer(buffer_offset, to_object)?)),
            Kind::Texture(image) => Ok((layout.level, layout.transfer(&image, to_object)?)),
        }
    }
}

/// Runs a transfer on an image, and maps the image for it if the device does not have it already.
///
/// # Safety
/// `stream` must be a live stream of the device, and the transfer's memory must stay valid until the copy has run.
unsafe fn run(
    object: glshare_object,
    level: u32,
    stream: *mut c_void,
    transfer: impl FnOnce(&ImageDesc) -> Result<Transfer>,
) -> Result<()> {
    object::with(object, |found| {
        if !found.is_lent() {
            let (object, device) = found.object_mut()?;
            // SAFETY: the caller guarantees that the stream and the transfer's memory are valid.
            return Ok(unsafe { object.transfer(level, &transfer(&object.kind().desc()?)?, device.stream(stream)) }?);
        }
        let view = found.view()?;
        if found.streams().resolve(stream) != view.stream().handle() {
            let message = "the image's step or ring is on another stream: pass that stream to the copy";
            return Err(Failure::new(GLSHARE_ERROR_INVALID_STREAM, message));
        }
        // SAFETY: the caller guarantees that the transfer's memory is valid, and the stream is the view's own.
        Ok(unsafe { view.transfer(level, &transfer(&view.kind().desc()?)?, view.stream()) }?)
    })
}

/// Converts linear memory into a region of an image, with one kernel on `stream`.
///
/// If GL has the image, this call maps it first and unmaps it afterwards. If the device already has it, because of a
/// map, a step or a ring, `stream` must be the stream of that map, step or ring. The same holds for the other copies
/// and for glshare_clear.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn glshare_copy_from(
    image: glshare_object,
    source: *const glshare_layout,
    stream: *mut c_void,
) -> glshare_status {
    // SAFETY: the header requires a readable layout, valid memory in it, and a live stream.
    unsafe { copy(image, source, stream, true) }
}

/// Converts a region of an image into linear memory. A layout with fewer channels than the image gets the first ones.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn glshare_copy_to(
    image: glshare_object,
    destination: *const glshare_layout,
    stream: *mut c_void,
) -> glshare_status {
    // SAFETY: the header requires a readable layout, valid memory in it, and a live stream.
    unsafe { copy(image, destination, stream, false) }
}

/// # Safety
/// `layout` must be null or readable, the memory that it names must be valid, and `stream` must be alive.
unsafe fn copy(
    image: glshare_object,
    layout: *const glshare_layout,
    stream: *mut c_void,
    to_image: bool,
) -> glshare_status {
    // SAFETY: the caller guarantees the layout, its memory and the stream.
    call(|| unsafe {
        let it = glshare_layout::read(layout)?;
        run(image, it.level, stream, |desc| it.transfer(desc, to_image))
    })
}

/// Converts an NV12 frame into a region of a four-channel image. `luma` describes the luma plane as one channel of
/// bytes. It also gives the memory, the region and the flip for the whole frame.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn glshare_copy_from_nv12(
    image: glshare_object,
    luma: *const glshare_layout,
    nv12: *const glshare_nv12,
    stream: *mut c_void,
) -> glshare_status {
    // SAFETY: the header requires two readable structs, valid memory in `luma`, and a live stream.
    call(|| unsafe {
        let (luma, nv12) = (glshare_layout::read(luma)?, glshare_nv12::read(nv12)?);
        run(image, luma.level, stream, |desc| Ok(Transfer::FromNv12(luma.memory()?, nv12.frame(&luma, desc)?)))
    })
}

/// Converts a video frame into a region of a four-channel image. Chroma is not interpolated.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn glshare_copy_from_yuv(
    image: glshare_object,
    source: *const glshare_yuv,
    stream: *mut c_void,
) -> glshare_status {
    // SAFETY: the header requires a readable frame, valid memory in it, and a live stream.
    call(|| unsafe {
        glshare_yuv::read(source).and_then(|it| run(image, it.level, stream, |desc| it.transfer(desc, true)))
    })
}

/// Converts a region of a four-channel image into a video frame. A chroma sample is the mean of the texels that it
/// covers.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn glshare_copy_to_yuv(
    image: glshare_object,
    destination: *const glshare_yuv,
    stream: *mut c_void,
) -> glshare_status {
    // SAFETY: the header requires a readable frame, valid memory in it, and a live stream.
    call(|| unsafe {
        glshare_yuv::read(destination).and_then(|it| run(image, it.level, stream, |desc| it.transfer(desc, false)))
    })
}

/// Runs `count` copies in order, on objects of one device, with one hand-off for all the objects that GL has. An object
/// that is mapped stays so, and `stream` must be its map's. Every copy is checked before any is queued.
///
/// On CUDA, up to sixteen neighbouring copies of one small size share a launch, so the values that two copies write to
/// memory must not overlap. Every element of the array must have the same `size`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn glshare_copy_all(
    copies: *const glshare_copy,
    count: usize,
    stream: *mut c_void,
) -> glshare_status {
    // SAFETY: the header requires `count` readable copies of one size, valid memory in them, and a live stream.
    call(|| unsafe {
        let (mut handles, mut read) = (Vec::new(), Vec::new());
        for index in 0..count {
            let copy = glshare_copy::read(copies.wrapping_byte_add(index * glshare_copy::size_at(copies)?))?;
            let known = handles.iter().position(|&handle| handle == copy.object).unwrap_or(handles.len());
            handles.extend((known == handles.len()).then_some(copy.object));
            read.push((known, copy));
        }
        let (mut batch, Some(device)) = Batch::claim(handles.as_ptr(), std::ptr::null(), handles.len())? else {
            return Ok(());
        };
        let mut objects: Vec<_> = batch.objects().map(|(object, _)| object).collect();
        let transfers = read.iter().map(|&(object, ref copy)| {
            copy.transfer(objects[object].kind()).map(|(level, transfer)| ObjectTransfer { object, level, transfer })
        });
        let transfers = transfers.collect::<Result<Vec<_>>>()?;
        Ok(device.any.transfer_all(device.stream(stream), &mut objects, &transfers)?)
    })
}

/// Sets every texel of a level to the four values at `rgba`. Give 0 to 1 for a normalised format, and the values to
/// store for any other.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn glshare_clear(
    image: glshare_object,
    level: u32,
    rgba: *const f64,
    stream: *mut c_void,
) -> glshare_status {
    // SAFETY: the header requires four readable values at `rgba`, and a live stream.
    call(|| unsafe {
        run(image, level, stream, |_| Ok(Transfer::Clear(array(rgba, 4, "rgba")?.cast::<[f64; 4]>().read())))
    })
}
