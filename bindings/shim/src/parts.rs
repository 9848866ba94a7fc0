//! 2D arrays that stand for a part of a staged image.
//!
//! The driver lends each face or layer of a registered image as a 2D array, but has no call that takes such a view of
//! an ordinary array. So each one that the program asks for is a copy, filled at every map and emptied at every unmap.

use std::collections::BTreeMap;
use std::mem::MaybeUninit;
use std::ptr::{null, null_mut};

use glshare::cudarc::driver::sys::{
    CUDA_ARRAY3D_DESCRIPTOR, CUDA_ARRAY3D_SURFACE_LDST, CUDA_ARRAY3D_TEXTURE_GATHER, CUDA_MEMCPY3D, CUmemorytype,
};

use crate::driver::{self, Handle, LEGACY_STREAM, answer, within};
use crate::failure::Result;

struct Part {
    context: Handle,
    array: Handle,
    /// The level that it is a part of, and where in that.
    whole: Handle,
    layer: usize,
    row_bytes: usize,
    rows: usize,
    /// During this map.
    asked_for: bool,
}

impl Part {
    fn copy(&self, to_whole: bool, stream: Handle) -> Result {
        let (part, whole) = ((self.array, 0), (self.whole, self.layer));
        let (from, to) = if to_whole { (part, whole) } else { (whole, part) };
        let array = CUmemorytype::CU_MEMORYTYPE_ARRAY;
        #[rustfmt::skip]
        let copy = CUDA_MEMCPY3D {
            srcMemoryType: array, srcArray: from.0 as _, srcZ: from.1, srcXInBytes: 0, srcY: 0, srcLOD: 0,
            dstMemoryType: array, dstArray: to.0 as _, dstZ: to.1, dstXInBytes: 0, dstY: 0, dstLOD: 0,
            srcHost: null(), srcDevice: 0, srcPitch: 0, srcHeight: 0, reserved0: null_mut(),
            dstHost: null_mut(), dstDevice: 0, dstPitch: 0, dstHeight: 0, reserved1: null_mut(),
            WidthInBytes: self.row_bytes, Height: self.rows, Depth: 1,
        };
        // SAFETY: both arrays are alive, and hold the layer.
        unsafe { driver::cuMemcpy3DAsync_v2(&copy, stream) }
    }
}

impl Drop for Part {
    fn drop(&mut self) {
        // SAFETY: parts are dropped before their context ends or never, and the array is ours and idle.
        _ = unsafe { within(self.context, || driver::cuCtxSynchronize().and(driver::cuArrayDestroy(self.array))) };
    }
}

/// The parts of one image. They must be dropped before it.
#[derive(Default)]
pub struct Parts {
    parts: BTreeMap<(Handle, u32), Part>,
    whole_asked_for: bool,
}

impl Parts {
    /// One layer of `whole`, a level of a mapped image in `context`.
    pub fn get(&mut self, context: Handle, whole: Handle, layer: u32, texel: usize, gather: bool) -> Result<Handle> {
        if let Some(part) = self.parts.get_mut(&(whole, layer)) {
            part.asked_for = true;
            return Ok(part.array);
        }
        // SAFETY: the context and the level are alive, and the driver describes an array that glshare made with a
        // format that the enum has.
        let part = unsafe {
            within(context, || {
                let mut descriptor = MaybeUninit::uninit();
                driver::cuArray3DGetDescriptor_v2(descriptor.as_mut_ptr(), whole)?;
                let flags = CUDA_ARRAY3D_SURFACE_LDST | if gather { CUDA_ARRAY3D_TEXTURE_GATHER } else { 0 };
                let flat = CUDA_ARRAY3D_DESCRIPTOR { Depth: 0, Flags: flags, ..descriptor.assume_init() };
                let array = answer(|array| driver::cuArray3DCreate_v2(array, &flat))?;
                let (layer, row_bytes, rows) = (layer as usize, flat.Width * texel, flat.Height);
                let part = Part { context, array, whole, layer, row_bytes, rows, asked_for: true };
                // The map's stream may be gone or another thread's, and the program may have waited for it already.
                driver::cuCtxSynchronize()?;
                part.copy(false, LEGACY_STREAM)?;
                driver::cuCtxSynchronize().map(|()| part)
            })
        }?;
        Ok(self.parts.entry((whole, layer)).or_insert(part).array)
    }

    pub fn note_whole_asked_for(&mut self) {
        self.whole_asked_for = true;
    }

    /// Fills every part, since programs keep arrays from one map to the next.
    pub fn after_map(&mut self, stream: Handle) -> Result {
        self.whole_asked_for = false;
        self.parts.values_mut().try_for_each(|part| {
            part.asked_for = false;
            part.copy(false, stream)
        })
    }

    /// A part from an earlier map must not undo what the program has now written through the whole.
    pub fn write_back(&self, stream: Handle) -> Result {
        let mut in_use = self.parts.values().filter(|part| part.asked_for || !self.whole_asked_for);
        in_use.try_for_each(|part| part.copy(true, stream))
    }
}
