//! Surfaces and texture objects, through which kernels reach an image. The image keeps each one that has been asked for.

use std::mem::zeroed;
use std::sync::Arc;

use cudarc::driver::sys::*;

use super::context::Context;
use super::driver::{call, make};
use super::sampler::Sampler;
use crate::hal::{AccessorOwner, DeviceMemory};
use crate::types::Result;

/// An accessor's key has the mip level in its low bits. Above them is the sampler's key, or 0 for a surface.
const LEVEL_BITS: u32 = 32;

pub(super) fn array_resource(array: u64) -> CUDA_RESOURCE_DESC {
    // SAFETY: the structure is plain data, and 0 is `CU_RESOURCE_TYPE_ARRAY`.
    let mut resource: CUDA_RESOURCE_DESC = unsafe { zeroed() };
    resource.res.array.hArray = array as _;
    resource
}

impl Context {
    pub(crate) fn surface(self: &Arc<Self>, image: &DeviceMemory, level: u32) -> Result<CUsurfObject> {
        image.accessor(level.into(), self, || {
            let _entered = self.enter()?;
            // SAFETY: the array is alive, and the call writes one handle.
            unsafe { make!(self, cuSurfObjectCreate(&array_resource(image.level(level)?))) }
        })
    }

    pub(crate) fn texture_object(
        self: &Arc<Self>,
        image: &DeviceMemory,
        level: u32,
        sampler: &Sampler,
    ) -> Result<CUtexObject> {
        image.accessor(sampler.key() << LEVEL_BITS | u64::from(level), self, || {
            let (_entered, desc) = (self.enter()?, image.shape.image());
            let (sampling, mut resource) = (sampler.describe(&desc, level)?, array_resource(0));
            if sampler.uses_levels(&desc) {
                resource.resType = CUresourcetype::CU_RESOURCE_TYPE_MIPMAPPED_ARRAY;
                resource.res.mipmap.hMipmappedArray = image.memory.mip_chain()? as _;
            } else {
                resource.res.array.hArray = image.level(level)? as _;
            }
            // SAFETY: the array is alive, and the call writes one handle.
            unsafe { make!(self, cuTexObjectCreate(&resource, &sampling, std::ptr::null())) }
        })
    }
}

impl AccessorOwner for Context {
    unsafe fn destroy(&self, key: u64, handle: u64) -> Result<()> {
        // SAFETY: the key tells which kind the handle is, and the caller has waited for its last use.
        self.destroying(|| unsafe {
            match key >> LEVEL_BITS {
                0 => call!(self, cuSurfObjectDestroy(handle)),
                _ => call!(self, cuTexObjectDestroy(handle)),
            }
        })
    }
}
