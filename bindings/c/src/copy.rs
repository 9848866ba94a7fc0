//! Copies between an image and the device's linear memory.

use std::ffi::c_void;

use glshare::ffi::{ElementType, Home, Memory, Transfer};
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
/// HWC: a texel's channels lie together.
pub const GLSHARE_ORDER_INTERLEAVED: u32 = 0;
/// CHW: each channel is a plane of its own.
pub const GLSHARE_ORDER_PLANAR: u32 = 1;
/// As `strides` says.
pub const GLSHARE_ORDER_STRIDED: u32 = 2;
/// Standard-definition video and JPEG.
pub const GLSHARE_YUV_BT601: u32 = 1;
/// High-definition video.
pub const GLSHARE_YUV_BT709: u32 = 2;

/// Linear memory of the device's, and the region of an image that it is copied from or to. Offsets, pitches and strides
/// count elements, not bytes. With only `memory` and `bytes` set, it is all of level 0 as interleaved bytes.
#[repr(C)]
pub struct glshare_layout {
    pub size: usize,
    /// A CUDA device pointer, a cl_mem buffer, or for the host an address. It must stay valid until the stream has
    /// passed the copy.
    pub memory: *mut c_void,
    /// How much of the memory may be touched. The layout is checked against it.
    pub bytes: usize,
    /// Where the first value is.
    pub offset: usize,
    /// From one row to the next. The default is tightly packed.
    pub row_pitch: usize,
    /// With GLSHARE_ORDER_STRIDED: to the next texel, row, layer and channel. They may be negative.
    pub strides: [isize; 4],
    /// A GLSHARE_ELEMENT_ constant.
    pub element: u32,
    /// A GLSHARE_ORDER_ constant.
    pub order: u32,
    /// Channels in memory, 1 to 4. The default is the image's. Those that a source lacks become 0, and alpha opaque;
    /// but one channel into four becomes grey.
    pub channels: u32,
    /// The mip level.
    pub level: u32,
    /// The region's first texel and layer.
    pub origin: [u32; 3],
    /// Its width, height and layers. Each defaults to the rest of the level.
    pub extent: [u32; 3],
    /// The values in memory that stand for the image's 0 and 1. With both 0 they are 0 and 255 for bytes, 0 and 65535
    /// for 16-bit integers, and 0 and 1 for floats. Integer formats take none.
    pub range: [f32; 2],
    /// Not 0: the first row in memory is the last row of the region.
    pub flip: u32,
    /// Must be 0.
    pub reserved: u32,
}

// SAFETY: it starts with its size, and holds numbers and a pointer with no padding.
unsafe impl Versioned for glshare_layout {
    const NAME: &str = "glshare_layout";
}

/// What an NV12 frame has besides its luma.
#[repr(C)]
pub struct glshare_nv12 {
    pub size: usize,
    /// Bytes from the start of the memory to the chroma plane. With this and `chroma_pitch` 0, chroma follows the last
    /// row of luma, with the same pitch.
    pub chroma_offset: usize,
    pub chroma_pitch: usize,
    /// A GLSHARE_YUV_ constant.
    pub matrix: u32,
    /// Not 0: values use all of 0 to 255, as in JPEG.
    pub full_range: u32,
}

// SAFETY: it starts with its size, and holds integers with no padding.
unsafe impl Versioned for glshare_nv12 {
    const NAME: &str = "glshare_nv12";
}

impl glshare_layout {
    fn memory(&self) -> Result<Memory> {
        let elements = [
            (GLSHARE_ELEMENT_U8, ElementType::U8),
            (GLSHARE_ELEMENT_U16, ElementType::U16),
            (GLSHARE_ELEMENT_F16, ElementType::F16),
            (GLSHARE_ELEMENT_F32, ElementType::F32),
        ];
        let element = constant(self.element, "GLSHARE_ELEMENT_", elements)?;
        Ok(Memory { start: self.memory.expose_provenance() as u64, bytes: self.bytes, element, home: Home::Stream })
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

/// # Safety
/// The stream and the transfer's memory must be what the header says.
unsafe fn run(
    object: glshare_object,
    level: u32,
    stream: *mut c_void,
    transfer: impl FnOnce(&ImageDesc) -> Result<Transfer>,
) -> Result<()> {
    object::with(object, |found| {
        if !found.is_lent() {
            let (object, device) = found.object_mut()?;
            // SAFETY: the caller's contract.
            return Ok(unsafe { object.transfer(level, &transfer(&object.kind().desc()?)?, device.stream(stream)) }?);
        }
        let view = found.view()?;
        if found.streams().resolve(stream) != view.stream().handle() {
            let message = "the step or the ring is on another stream: copy on that one";
            return Err(Failure::new(GLSHARE_ERROR_INVALID_STREAM, message));
        }
        // SAFETY: the caller's contract.
        Ok(unsafe { view.transfer(level, &transfer(&view.kind().desc()?)?, view.stream()) }?)
    })
}

/// Converts linear memory into a region of an image, with one kernel on `stream`.
///
/// If GL has the image, this maps it first and unmaps it afterwards. If the device has it, by a map, in a step or at
/// its end of a ring, `stream` must be the one that it has it on. The same goes for the next three.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn glshare_copy_from(
    image: glshare_object,
    source: *const glshare_layout,
    stream: *mut c_void,
) -> glshare_status {
    // SAFETY: the caller's contract.
    unsafe { copy(image, source, stream, Transfer::From) }
}

/// Converts a region of an image into linear memory. With fewer channels than the image has, it takes the first ones.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn glshare_copy_to(
    image: glshare_object,
    destination: *const glshare_layout,
    stream: *mut c_void,
) -> glshare_status {
    // SAFETY: the caller's contract.
    unsafe { copy(image, destination, stream, Transfer::To) }
}

/// # Safety
/// The arguments must be what the header says.
unsafe fn copy(
    image: glshare_object,
    layout: *const glshare_layout,
    stream: *mut c_void,
    direction: fn(Memory, Layout) -> Transfer,
) -> glshare_status {
    // SAFETY: the caller's contract.
    call(|| unsafe {
        let it = glshare_layout::read(layout)?;
        run(image, it.level, stream, |desc| Ok(direction(it.memory()?, it.layout(desc, desc.format.channels())?)))
    })
}

/// Converts an NV12 frame into a region of a four-channel image. `luma` has one channel of bytes, and also gives the
/// memory, the region and the flip.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn glshare_copy_from_nv12(
    image: glshare_object,
    luma: *const glshare_layout,
    nv12: *const glshare_nv12,
    stream: *mut c_void,
) -> glshare_status {
    // SAFETY: the caller's contract.
    call(|| unsafe {
        let (luma, nv12) = (glshare_layout::read(luma)?, glshare_nv12::read(nv12)?);
        run(image, luma.level, stream, |desc| {
            Ok(Transfer::FromNv12(luma.memory()?, nv12.frame(luma.layout(desc, 1)?)?))
        })
    })
}

/// Sets every texel of a level to the four values at `rgba`. Normalised channels take 0 to 1, and others their own.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn glshare_clear(
    image: glshare_object,
    level: u32,
    rgba: *const f64,
    stream: *mut c_void,
) -> glshare_status {
    // SAFETY: the caller's contract.
    call(|| unsafe {
        run(image, level, stream, |_| Ok(Transfer::Clear(array(rgba, 4, "rgba")?.cast::<[f64; 4]>().read())))
    })
}
