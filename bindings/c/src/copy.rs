//! The C functions that convert between an image and the device's linear memory, and the structs that describe that
//! memory.

use std::ffi::c_void;

use glshare::ffi::{ElementType, Home, LinearMemory, Transfer};
use glshare::{ImageDesc, Layout, Nv12, YuvMatrix};

use crate::arguments::{Versioned, array, constant};
use crate::desc::or;
use crate::object;
use crate::object_handle::glshare_object;
use crate::status::{Failure, GLSHARE_ERROR_INVALID_STREAM, Result, call, glshare_status, invalid};

pub const GLSHARE_ELEMENT_U8: u32 = 0;
pub const GLSHARE_ELEMENT_U16: u32 = 1;
pub const GLSHARE_ELEMENT_F16: u32 = 2;
pub const GLSHARE_ELEMENT_F32: u32 = 3;
/// HWC: the channels of each texel are adjacent.
pub const GLSHARE_ORDER_INTERLEAVED: u32 = 0;
/// CHW: each channel is a plane of its own.
pub const GLSHARE_ORDER_PLANAR: u32 = 1;
/// The layout's `strides` field gives the order.
pub const GLSHARE_ORDER_STRIDED: u32 = 2;
/// Standard-definition video and JPEG.
pub const GLSHARE_YUV_BT601: u32 = 1;
/// High-definition video.
pub const GLSHARE_YUV_BT709: u32 = 2;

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
    /// The values in memory that stand for the image's 0 and 1. If both are 0, the range is 0 to 255 for bytes, 0 to
    /// 65535 for 16-bit integers, and 0 to 1 for floats. Leave it unset for integer formats.
    pub range: [f32; 2],
    /// If not 0, the first row in memory is the last row of the region.
    pub flip: u32,
    /// Must be 0.
    pub reserved: u32,
}

// SAFETY: the struct starts with its size, and holds numbers and a pointer with no padding.
unsafe impl Versioned for glshare_layout {
    const NAME: &str = "glshare_layout";
}

/// The chroma plane and colour space of an NV12 frame. A glshare_layout describes its luma plane.
#[repr(C)]
pub struct glshare_nv12 {
    pub size: usize,
    /// The offset in bytes from the start of the memory to the chroma plane. If this and `chroma_pitch` are both 0, the
    /// chroma plane follows the last row of luma, with the same pitch.
    pub chroma_offset: usize,
    pub chroma_pitch: usize,
    /// A GLSHARE_YUV_ constant.
    pub matrix: u32,
    /// If not 0, values use the full range of 0 to 255, as in JPEG.
    pub full_range: u32,
}

// SAFETY: the struct starts with its size, and holds integers with no padding.
unsafe impl Versioned for glshare_nv12 {
    const NAME: &str = "glshare_nv12";
}

impl glshare_layout {
    fn memory(&self) -> Result<LinearMemory> {
        let elements = [
            (GLSHARE_ELEMENT_U8, ElementType::U8),
            (GLSHARE_ELEMENT_U16, ElementType::U16),
            (GLSHARE_ELEMENT_F16, ElementType::F16),
            (GLSHARE_ELEMENT_F32, ElementType::F32),
        ];
        let element = constant(self.element, "GLSHARE_ELEMENT_", elements)?;
        Ok(LinearMemory {
            start: self.memory.expose_provenance() as u64,
            bytes: self.bytes,
            element,
            home: Home::Stream,
        })
    }

    fn layout(&self, image: &ImageDesc, default_channels: usize) -> Result<Layout> {
        if self.reserved != 0 {
            return Err(invalid!("the glshare_layout's `reserved` is not 0"));
        }
        let (whole, [x, y, layer]) = (image.level_size(self.level), self.origin);
        let [width, height, layers] =
            [0, 1, 2].map(|axis| or(self.extent[axis], whole[axis].saturating_sub(self.origin[axis]).max(1)));
        let channels = or(self.channels, default_channels as u32);
        let orders = [
            (GLSHARE_ORDER_INTERLEAVED, Layout::interleaved(width, height, channels)),
            (GLSHARE_ORDER_PLANAR, Layout::planar(width, height, channels)),
            (GLSHARE_ORDER_STRIDED, Layout::strided(width, height, channels, self.strides)),
        ];
        let layout = constant(self.order, "GLSHARE_ORDER_", orders)?.layers(layers).offset(self.offset).at(x, y, layer);
        let layout = if self.row_pitch == 0 { layout } else { layout.row_pitch(self.row_pitch) };
        let layout = if self.range == [0.0; 2] { layout } else { layout.range(self.range[0], self.range[1]) };
        Ok(if self.flip == 0 { layout } else { layout.flipped() })
    }
}

impl glshare_nv12 {
    fn frame(&self, luma: Layout) -> Result<Nv12> {
        let matrices = [(GLSHARE_YUV_BT601, YuvMatrix::Bt601), (GLSHARE_YUV_BT709, YuvMatrix::Bt709)];
        let frame = Nv12::new(luma, constant(self.matrix, "GLSHARE_YUV_", matrices)?);
        let follows = (self.chroma_offset, self.chroma_pitch) == (0, 0);
        let frame = if follows { frame } else { frame.chroma(self.chroma_offset, self.chroma_pitch) };
        Ok(if self.full_range == 0 { frame } else { frame.full_range() })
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
/// map, a step or a ring, `stream` must be the stream of that map, step or ring. The same holds for glshare_copy_to,
/// glshare_copy_from_nv12 and glshare_clear.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn glshare_copy_from(
    image: glshare_object,
    source: *const glshare_layout,
    stream: *mut c_void,
) -> glshare_status {
    // SAFETY: the header requires a readable layout, valid memory in it, and a live stream.
    unsafe { copy(image, source, stream, Transfer::From) }
}

/// Converts a region of an image into linear memory. A layout with fewer channels than the image gets the first ones.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn glshare_copy_to(
    image: glshare_object,
    destination: *const glshare_layout,
    stream: *mut c_void,
) -> glshare_status {
    // SAFETY: the header requires a readable layout, valid memory in it, and a live stream.
    unsafe { copy(image, destination, stream, Transfer::To) }
}

/// # Safety
/// `layout` must be null or readable, the memory that it names must be valid, and `stream` must be alive.
unsafe fn copy(
    image: glshare_object,
    layout: *const glshare_layout,
    stream: *mut c_void,
    direction: fn(LinearMemory, Layout) -> Transfer,
) -> glshare_status {
    // SAFETY: the caller guarantees the layout, its memory and the stream.
    call(|| unsafe {
        let it = glshare_layout::read(layout)?;
        run(image, it.level, stream, |desc| Ok(direction(it.memory()?, it.layout(desc, desc.format.channels())?)))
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
        run(image, luma.level, stream, |desc| {
            Ok(Transfer::FromNv12(luma.memory()?, nv12.frame(luma.layout(desc, 1)?)?))
        })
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
