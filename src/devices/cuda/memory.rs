//! CUDA's buffers and images: how they are allocated, checked and copied. A buffer is linear memory, and an image an array.

use std::sync::Arc;

use cudarc::driver::sys::*;

use super::context::Context;
use super::driver::{call, entered, make};
use super::handles::{Allocation, ExternalMemory, MipmappedArray};
use crate::hal::{Endpoint, Linear, Memory};
use crate::types::{Component, ImageDesc, Result, Shape, Target, ensure, error};

fn array_format(component: Component) -> CUarray_format {
    use CUarray_format::*;
    match component {
        Component::Unorm8 | Component::U8 => CU_AD_FORMAT_UNSIGNED_INT8,
        Component::Unorm16 | Component::U16 => CU_AD_FORMAT_UNSIGNED_INT16,
        Component::U32 => CU_AD_FORMAT_UNSIGNED_INT32,
        Component::I8 => CU_AD_FORMAT_SIGNED_INT8,
        Component::I16 => CU_AD_FORMAT_SIGNED_INT16,
        Component::I32 => CU_AD_FORMAT_SIGNED_INT32,
        Component::F16 => CU_AD_FORMAT_HALF,
        Component::F32 => CU_AD_FORMAT_FLOAT,
    }
}

pub(super) fn descriptor(desc: &ImageDesc) -> CUDA_ARRAY3D_DESCRIPTOR {
    let geometry = match desc.target {
        Target::Texture2DArray => CUDA_ARRAY3D_LAYERED,
        Target::CubeMap => CUDA_ARRAY3D_CUBEMAP,
        _ => 0,
    };
    CUDA_ARRAY3D_DESCRIPTOR {
        Width: desc.width as usize,
        Height: desc.height as usize,
        Depth: if desc.target.is_deep() { desc.depth as usize } else { 0 },
        Format: array_format(desc.format.component()),
        NumChannels: desc.format.channels() as u32,
        Flags: CUDA_ARRAY3D_SURFACE_LDST | geometry,
    }
}

/// An image that the device has allocated, or has mapped from external memory.
pub(super) struct Image {
    pub(super) array: MipmappedArray,
    pub(super) _import: Option<ExternalMemory>,
}

impl Memory for Image {
    fn level(&self, level: u32) -> Result<u64> {
        level_of(&self.array.context, self.array.raw, level)
    }

    fn mip_chain(&self) -> Result<u64> {
        Ok(self.array.raw as u64)
    }
}

/// One level of a live mipmapped array, with all its layers.
pub(super) fn level_of(context: &Context, chain: CUmipmappedArray, level: u32) -> Result<u64> {
    // SAFETY: the array is alive, and the call writes one handle.
    Ok(unsafe { entered!(context, make, cuMipmappedArrayGetLevel(chain, level)) }? as u64)
}

pub(super) fn allocate(context: &Arc<Context>, shape: &Shape) -> Result<Arc<dyn Memory>> {
    let _entered = context.enter()?;
    // SAFETY: each call writes one handle, of new memory.
    unsafe {
        Ok(match shape {
            Shape::Buffer(bytes) => {
                let start = make!(context, cuMemAlloc_v2(*bytes))?;
                Arc::new(Linear { start, shape: *shape, _owner: Allocation::own(context, start) })
            }
            Shape::Image(desc) => {
                let array = make!(context, cuMipmappedArrayCreate(&descriptor(desc), desc.levels))?;
                Arc::new(Image { array: MipmappedArray::own(context, array), _import: None })
            }
        })
    }
}

/// Checks that the driver sees every level as GL does. `array` gives a level's array.
pub(super) fn check_levels(context: &Context, desc: &ImageDesc, array: impl Fn(u32) -> Result<u64>) -> Result<()> {
    for level in 0..desc.levels {
        // SAFETY: the array is alive, and the call fills in one descriptor.
        let found = unsafe { entered!(context, make, cuArray3DGetDescriptor_v2(array(level)? as _)) }?;
        let size = found.size.map(|size| size.max(1) as u32);
        // A texture view is mapped in its parent's format. Formats that CUDA added later, such as the normalised ones, are
        // not checked.
        let is_classic = matches!(found.format, 0x01..=0x03 | 0x08..=0x0a | 0x10 | 0x20);
        ensure!(
            (size, found.channels as usize) == (desc.level_size(level), desc.format.channels())
                && (!is_classic || found.format == array_format(desc.format.component()) as u32),
            Unsupported,
            "CUDA maps level {level} of a {desc} as {size:?} with {} channels of format {:#x}",
            found.channels,
            found.format
        );
    }
    Ok(())
}

/// # Safety
/// As for `Backend::copy`.
pub(super) unsafe fn copy(
    context: &Context,
    from: Endpoint<'_>,
    to: Endpoint<'_>,
    shape: &Shape,
    stream: CUstream,
) -> Result<()> {
    use Endpoint::{Device, Host};
    let (_entered, bytes) = (context.enter()?, shape.bytes());
    // SAFETY: the caller promises that both ends hold the shape until the stream has passed the copy.
    unsafe {
        match (shape, from, to) {
            (Shape::Image(desc), ..) => copy_image(context, from, to, desc, stream),
            (_, Device(from), Device(to)) => {
                call!(context, cuMemcpyDtoDAsync_v2(to.address, from.address, bytes, stream))
            }
            (_, Device(from), Host(to)) => {
                call!(context, cuMemcpyDtoHAsync_v2(to.as_ptr().cast(), from.address, bytes, stream))
            }
            (_, Host(from), Device(to)) => {
                call!(context, cuMemcpyHtoDAsync_v2(to.address, from.as_ptr().cast(), bytes, stream))
            }
            (_, Host(_), Host(_)) => Err(error!(InvalidArgument, "a copy needs the device at one end")),
        }
    }
}

/// # Safety
/// As for `Backend::copy`. The context must be entered.
unsafe fn copy_image(
    context: &Context,
    from: Endpoint<'_>,
    to: Endpoint<'_>,
    desc: &ImageDesc,
    stream: CUstream,
) -> Result<()> {
    for level in 0..desc.levels {
        let end = |end: Endpoint<'_>| {
            Ok(match end {
                Endpoint::Host(start) => (
                    CUmemorytype::CU_MEMORYTYPE_HOST,
                    start.as_ptr().wrapping_add(desc.level_offset(level)).cast(),
                    std::ptr::null_mut(),
                ),
                Endpoint::Device(memory) => {
                    (CUmemorytype::CU_MEMORYTYPE_ARRAY, std::ptr::null_mut(), memory.level(level)? as CUarray)
                }
            })
        };
        let (from, to) = (end(from)?, end(to)?);
        let [width, height, depth] = desc.level_size(level).map(|size| size as usize);
        let row = width * desc.format.texel_size();
        #[rustfmt::skip]
            let copy = CUDA_MEMCPY3D {
            srcMemoryType: from.0, srcHost: from.1, srcArray: from.2, srcDevice: 0, srcPitch: row, srcHeight: height,
            dstMemoryType: to.0, dstHost: to.1, dstArray: to.2, dstDevice: 0, dstPitch: row, dstHeight: height,
            srcXInBytes: 0, srcY: 0, srcZ: 0, srcLOD: 0, reserved0: std::ptr::null_mut(),
            dstXInBytes: 0, dstY: 0, dstZ: 0, dstLOD: 0, reserved1: std::ptr::null_mut(),
            WidthInBytes: row, Height: height, Depth: depth,
        };
        // SAFETY: the caller promises that both ends hold the image until the stream has passed the copy.
        unsafe { call!(context, cuMemcpy3DAsync_v2(&copy, stream)) }?;
    }
    Ok(())
}
