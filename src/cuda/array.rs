//! CUDA arrays: how an image is described to the driver, copied, and opened as a surface or a texture object.

use std::mem::zeroed;

use cudarc::driver::sys::*;

use super::Sampler;
use super::context::Context;
use super::driver::{call, make};
use crate::backend::{Handle, Kind, Place, Resident};
use crate::types::error::{Result, ensure};
use crate::types::format::Component;
use crate::types::shape::{ImageDesc, Target};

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

/// An image's memory is a mipmapped array (`Kind::Image`), one array, or a mapped registration. The context must be
/// entered.
impl Context {
    pub(crate) fn mipmapped_array(&self, memory: Handle) -> Result<CUmipmappedArray> {
        match memory.kind {
            // SAFETY: the registration is mapped, and the call writes one handle.
            Kind::Registration => unsafe { make!(self, cuGraphicsResourceGetMappedMipmappedArray(memory.raw as _)) },
            _ => Ok(memory.raw as _),
        }
    }

    /// One level, with all its layers.
    pub(super) fn array(&self, memory: Handle, desc: &ImageDesc, level: u32) -> Result<CUarray> {
        // SAFETY: the memory is the device's now, and each call writes one handle.
        unsafe {
            if memory.kind == Kind::Array {
                Ok(memory.raw as _)
            } else if memory.kind == Kind::Registration && !desc.target.is_deep() {
                make!(self, cuGraphicsSubResourceGetMappedArray(memory.raw as _, 0, level))
            } else {
                make!(self, cuMipmappedArrayGetLevel(self.mipmapped_array(memory)?, level))
            }
        }
    }

    /// Checks that the driver sees every level as GL does.
    pub(super) fn check_levels(&self, memory: Handle, desc: &ImageDesc) -> Result<()> {
        for level in 0..desc.levels {
            // SAFETY: the array is alive, and the call fills in one descriptor.
            let found = unsafe { make!(self, cuArray3DGetDescriptor_v2(self.array(memory, desc, level)?)) }?;
            let size = found.size.map(|size| size.max(1) as u32);
            // The later formats, such as the normalised ones, have no one size of channel.
            let channel_size = match found.format {
                0x01 | 0x08 => 1,
                0x02 | 0x09 | 0x10 => 2,
                0x03 | 0x0a | 0x20 => 4,
                _ => desc.format.component().size(),
            };
            ensure!(
                (size, found.channels as usize, channel_size)
                    == (desc.level_size(level), desc.format.channels(), desc.format.component().size()),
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
    pub(super) unsafe fn copy_image(&self, from: Place, to: Place, desc: &ImageDesc, stream: CUstream) -> Result<()> {
        for level in 0..desc.levels {
            let end = |place| {
                Ok(match place {
                    Place::Host(start) => (
                        CUmemorytype::CU_MEMORYTYPE_HOST,
                        start.as_ptr().wrapping_add(desc.level_offset(level)).cast(),
                        std::ptr::null_mut(),
                    ),
                    Place::Device(memory) => {
                        (CUmemorytype::CU_MEMORYTYPE_ARRAY, std::ptr::null_mut(), self.array(memory, desc, level)?)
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
            // SAFETY: the caller's contract.
            unsafe { call!(self, cuMemcpy3DAsync_v2(&copy, stream)) }?;
        }
        Ok(())
    }

    /// With `chain`, all of the image's levels; otherwise one.
    fn resource(&self, memory: Handle, desc: &ImageDesc, level: u32, chain: bool) -> Result<CUDA_RESOURCE_DESC> {
        // SAFETY: the structure is plain data, and 0 is `CU_RESOURCE_TYPE_ARRAY`.
        let mut resource: CUDA_RESOURCE_DESC = unsafe { zeroed() };
        if chain {
            resource.resType = CUresourcetype::CU_RESOURCE_TYPE_MIPMAPPED_ARRAY;
            resource.res.mipmap.hMipmappedArray = self.mipmapped_array(memory)?;
        } else {
            resource.res.array.hArray = self.array(memory, desc, level)?;
        }
        Ok(resource)
    }

    pub(crate) fn surface(&self, image: &Resident, level: u32) -> Result<CUsurfObject> {
        image.accessor(level.into(), || {
            let _entered = self.enter()?;
            let resource = self.resource(image.memory, &image.shape.image(), level, false)?;
            // SAFETY: the array is alive, and the call writes one handle.
            unsafe { make!(self, cuSurfObjectCreate(&resource)) }.map(|raw| Handle { kind: Kind::Surface, raw })
        })
    }

    pub(crate) fn texture_object(&self, image: &Resident, level: u32, sampler: &Sampler) -> Result<CUtexObject> {
        image.accessor(sampler.key() << 32 | u64::from(level), || {
            let (_entered, desc) = (self.enter()?, image.shape.image());
            let sampling = sampler.describe(&desc, level)?;
            let resource = self.resource(image.memory, &desc, level, sampler.uses_levels(&desc))?;
            // SAFETY: the array is alive, and the call writes one handle.
            unsafe { make!(self, cuTexObjectCreate(&resource, &sampling, std::ptr::null())) }
                .map(|raw| Handle { kind: Kind::Sampler, raw })
        })
    }
}
