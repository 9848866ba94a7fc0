//! CUDA's import of memory and semaphores that Vulkan has exported.

use std::mem::zeroed;
use std::sync::Arc;

use cudarc::driver::sys::*;

use super::context::Context;
use super::driver::{call, entered, make};
use super::handles::{Allocation, ExternalMemory, ExternalSemaphore, MipmappedArray};
use super::memory::{Image, descriptor};
use super::queue::stream;
use crate::hal::{ExternalSharing, Linear, Memory, Queue, Semaphore};
use crate::sys::gl::Uuid;
use crate::sys::os::{Exported, Fd};
use crate::types::{Result, Shape, Target, ensure, error};

const INVALID_VALUE: i32 = 1;

pub(super) struct External {
    pub(super) context: Arc<Context>,
    pub(super) gpu: Uuid,
    pub(super) has_timeline_semaphores: bool,
}

impl External {
    fn import(&self, Exported { fd, size }: Exported) -> Result<ExternalMemory> {
        let type_ = CUexternalMemoryHandleType::CU_EXTERNAL_MEMORY_HANDLE_TYPE_OPAQUE_FD;
        let flags = CUDA_EXTERNAL_MEMORY_DEDICATED;
        // SAFETY: the union is plain data, the descriptor is an opaque one of this size, and one new handle is written.
        fd.hand_over(|fd| unsafe {
            let mut desc = CUDA_EXTERNAL_MEMORY_HANDLE_DESC { type_, handle: zeroed(), size, flags, reserved: [0; 16] };
            desc.handle.fd = fd;
            Ok(ExternalMemory::own(&self.context, make!(self.context, cuImportExternalMemory(&desc))?))
        })
    }
}

impl ExternalSharing for External {
    fn gpu(&self) -> Uuid {
        self.gpu
    }

    fn has_timeline_semaphores(&self) -> bool {
        self.has_timeline_semaphores
    }

    fn import_memory(&self, memory: Exported, shape: &Shape) -> Result<Arc<dyn Memory>> {
        let (_entered, context, image) = (self.context.enter()?, &self.context, shape.image());
        let has_layers = matches!(image.target, Target::Texture2DArray | Target::CubeMap);
        let has_partial_layers = has_layers && ![1, image.most_levels()].contains(&image.levels);
        ensure!(
            !has_partial_layers || image.depth == 1,
            Unsupported,
            "CUDA and Vulkan space the layers of a {image} differently: give it one level, or the whole chain"
        );
        let import = self.import(memory)?;
        // SAFETY: the memory was allocated for this shape, and each call writes one new handle. In both results, the
        // import comes last, so it is destroyed after what was mapped from it.
        unsafe {
            if let Shape::Buffer(bytes) = *shape {
                let desc = CUDA_EXTERNAL_MEMORY_BUFFER_DESC { size: bytes as u64, ..zeroed() };
                let start = make!(context, cuExternalMemoryGetMappedBuffer(import.raw, &desc))?;
                return Ok(Arc::new(Linear {
                    start,
                    shape: *shape,
                    _owner: (Allocation::own(context, start), import),
                }));
            }
            let mut desc = CUDA_EXTERNAL_MEMORY_MIPMAPPED_ARRAY_DESC {
                offset: 0,
                arrayDesc: descriptor(&image),
                numLevels: image.levels,
                reserved: [0; 16],
            };
            desc.arrayDesc.Flags |= CUDA_ARRAY3D_COLOR_ATTACHMENT;
            let array = make!(context, cuExternalMemoryGetMappedMipmappedArray(import.raw, &desc));
            // CUDA refuses some arrays of one layer and several levels, for which it seems to want more room than Vulkan.
            let array = array.map_err(|error| match error.driver_code() {
                Some(INVALID_VALUE) => error!(
                    Unsupported,
                    "CUDA cannot lay a {image} out in the memory that Vulkan gave it ({error}): let another route carry it"
                ),
                _ => error,
            })?;
            Ok(Arc::new(Image { array: MipmappedArray::own(context, array), _import: Some(import) }))
        }
    }

    fn import_semaphore(&self, fd: Fd, timeline: bool) -> Result<Box<dyn Semaphore>> {
        use CUexternalSemaphoreHandleType::*;
        let type_ = if timeline {
            CU_EXTERNAL_SEMAPHORE_HANDLE_TYPE_TIMELINE_SEMAPHORE_FD
        } else {
            CU_EXTERNAL_SEMAPHORE_HANDLE_TYPE_OPAQUE_FD
        };
        // SAFETY: the union is plain data, the descriptor is of this type, and the call writes one new handle.
        let semaphore = fd.hand_over(|fd| unsafe {
            let mut desc = CUDA_EXTERNAL_SEMAPHORE_HANDLE_DESC { type_, handle: zeroed(), flags: 0, reserved: [0; 16] };
            desc.handle.fd = fd;
            Ok(ExternalSemaphore::own(&self.context, entered!(self.context, make, cuImportExternalSemaphore(&desc))?))
        })?;
        Ok(Box::new(semaphore))
    }
}

impl Semaphore for ExternalSemaphore {
    fn signal(&self, value: u64, queue: Queue) -> Result<()> {
        // SAFETY: the structure is plain data, and each list has one entry.
        unsafe {
            let mut parameters: CUDA_EXTERNAL_SEMAPHORE_SIGNAL_PARAMS = zeroed();
            parameters.params.fence.value = value;
            entered!(self.context, call, cuSignalExternalSemaphoresAsync(&self.raw, &parameters, 1, stream(queue)))
        }
    }

    fn wait(&self, value: u64, queue: Queue) -> Result<()> {
        // SAFETY: the structure is plain data, each list has one entry, and the signal has been submitted.
        unsafe {
            let mut parameters: CUDA_EXTERNAL_SEMAPHORE_WAIT_PARAMS = zeroed();
            parameters.params.fence.value = value;
            entered!(self.context, call, cuWaitExternalSemaphoresAsync(&self.raw, &parameters, 1, stream(queue)))
        }
    }
}
