//! Memory and semaphores that Vulkan has exported. The context must be entered.

use std::mem::zeroed;

use cudarc::driver::sys::*;

use super::array;
use super::context::Context;
use super::driver::make;
use crate::backend::{Handle, Kind};
use crate::sys::os::{Exported, Fd};
use crate::types::error::{Result, ensure};
use crate::types::shape::{Shape, Target};

impl Context {
    pub(super) fn import_memory(&self, Exported { fd, size }: Exported) -> Result<Handle> {
        let import = fd.hand_over(|fd| {
            // SAFETY: the union is plain data, the descriptor is an opaque one of this size, and one handle is written.
            unsafe {
                let type_ = CUexternalMemoryHandleType::CU_EXTERNAL_MEMORY_HANDLE_TYPE_OPAQUE_FD;
                let mut desc = CUDA_EXTERNAL_MEMORY_HANDLE_DESC {
                    type_,
                    handle: zeroed(),
                    size,
                    flags: CUDA_EXTERNAL_MEMORY_DEDICATED,
                    reserved: [0; 16],
                };
                desc.handle.fd = fd;
                make!(self, cuImportExternalMemory(&desc))
            }
        })?;
        Ok(Handle { kind: Kind::ExternalMemory, raw: import as u64 })
    }

    pub(super) fn open_imported(&self, import: Handle, shape: &Shape) -> Result<Handle> {
        if let Shape::Image(desc) = shape {
            let layered = desc.target != Target::Texture3D && desc.depth > 1;
            ensure!(
                !layered || [1, desc.most_levels()].contains(&desc.levels),
                Unsupported,
                "CUDA and Vulkan space the layers of a {desc} differently: give it one level, or the whole chain"
            );
        }
        // SAFETY: the memory was allocated for this shape, and each call writes one handle.
        unsafe {
            Ok(match shape {
                Shape::Buffer(bytes) => {
                    let desc = CUDA_EXTERNAL_MEMORY_BUFFER_DESC { size: *bytes as u64, ..zeroed() };
                    Handle {
                        kind: Kind::Buffer,
                        raw: make!(self, cuExternalMemoryGetMappedBuffer(import.raw as _, &desc))?,
                    }
                }
                Shape::Image(image) => {
                    let mut desc = CUDA_EXTERNAL_MEMORY_MIPMAPPED_ARRAY_DESC {
                        offset: 0,
                        arrayDesc: array::descriptor(image),
                        numLevels: image.levels,
                        reserved: [0; 16],
                    };
                    desc.arrayDesc.Flags |= CUDA_ARRAY3D_COLOR_ATTACHMENT;
                    let array = make!(self, cuExternalMemoryGetMappedMipmappedArray(import.raw as _, &desc))?;
                    Handle { kind: Kind::Image, raw: array as u64 }
                }
            })
        }
    }

    pub(super) fn import_semaphore(&self, fd: Fd, timeline: bool) -> Result<Handle> {
        use CUexternalSemaphoreHandleType::*;
        let type_ = if timeline {
            CU_EXTERNAL_SEMAPHORE_HANDLE_TYPE_TIMELINE_SEMAPHORE_FD
        } else {
            CU_EXTERNAL_SEMAPHORE_HANDLE_TYPE_OPAQUE_FD
        };
        let semaphore = fd.hand_over(|fd| {
            // SAFETY: the union is plain data, the descriptor is of this type, and the call writes one handle.
            unsafe {
                let mut desc =
                    CUDA_EXTERNAL_SEMAPHORE_HANDLE_DESC { type_, handle: zeroed(), flags: 0, reserved: [0; 16] };
                desc.handle.fd = fd;
                make!(self, cuImportExternalSemaphore(&desc))
            }
        })?;
        Ok(Handle { kind: Kind::Semaphore, raw: semaphore as u64 })
    }
}
