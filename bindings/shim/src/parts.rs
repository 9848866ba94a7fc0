//! Emulates the 2D arrays that the driver gives for one face or layer of an image.
//!
//! The driver can give such a view of a registered image, but not of the ordinary array behind a staged one. So each
//! layer that the program asks for, called a part here, is a separate array. It is copied from the image at every map,
//! and copied back at every unmap.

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
    /// The array of the mip level that `layer` is a layer of.
    whole: Handle,
    layer: usize,
    row_bytes: usize,
    rows: usize,
    /// Whether the program has asked for this part since the last map.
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
        // SAFETY: both arrays are alive, and each is large enough for the copied layer.
        unsafe { driver::cuMemcpy3DAsync_v2(&copy, stream) }
    }
}

impl Drop for Part {
    fn drop(&mut self) {
        // SAFETY: a part is dropped before its context ends, or else leaked. It owns the array, which is idle once the
        // context has been synchronised.
        _ = unsafe { within(self.context, || driver::cuCtxSynchronize().and(driver::cuArrayDestroy(self.array))) };
    }
}

/// The parts of one image. They must be dropped before the image is.
#[derive(Default)]
pub struct Parts {
    parts: BTreeMap<(Handle, u32), Part>,
    whole_asked_for: bool,
}

impl Parts {
    /// The array for one layer of `whole`, which is a level of an image that is mapped in `context`.
    pub fn get(&mut self, context: Handle, whole: Handle, layer: u32, texel: usize, gather: bool) -> Result<Handle> {
        if let Some(part) = self.parts.get_mut(&(whole, layer)) {
            part.asked_for = true;
            return Ok(part.array);
        }
        // SAFETY: the context and the level are alive. glshare made the array, so the descriptor that the driver writes
        // holds a format that the Rust enum has.
        let part = unsafe {
            within(context, || {
                let mut descriptor = MaybeUninit::uninit();
                driver::cuArray3DGetDescriptor_v2(descriptor.as_mut_ptr(), whole)?;
                let flags = CUDA_ARRAY3D_SURFACE_LDST | if gather { CUDA_ARRAY3D_TEXTURE_GATHER } else { 0 };
                let flat = CUDA_ARRAY3D_DESCRIPTOR { Depth: 0, Flags: flags, ..descriptor.assume_init() };
                let array = answer(|array| driver::cuArray3DCreate_v2(array, &flat))?;
                let (layer, row_bytes, rows) = (layer as usize, flat.Width * texel, flat.Height);
                let part = Part { context, array, whole, layer, row_bytes, rows, asked_for: true };
                // The map's stream cannot be used: it may be destroyed or belong to another thread, and the program may
                // already have waited for it. So the copy is ordered by waiting for the whole context.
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

    /// Refreshes every part, because programs keep using an array that they asked for during an earlier map.
    pub fn after_map(&mut self, stream: Handle) -> Result {
        self.whole_asked_for = false;
        self.parts.values_mut().try_for_each(|part| {
            part.asked_for = false;
            part.copy(false, stream)
        })
    }

    /// Copies the parts back into the image. If the program asked for the whole image during this map, parts from
    /// earlier maps are skipped, because they would overwrite what it wrote there.
    pub fn write_back(&self, stream: Handle) -> Result {
        let mut in_use = self.parts.values().filter(|part| part.asked_for || !self.whole_asked_for);
        in_use.try_for_each(|part| part.copy(true, stream))
    }
}
