//! CUDA's graphics resources: the driver's own GL interop.

use std::mem::ManuallyDrop;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use cudarc::driver::sys::*;

use super::context::Context;
use super::driver::{call, entered, make};
use super::handles::GraphicsResource;
use super::memory::{check_levels, level_of};
use super::queue::stream;
use crate::hal::{Memory, Queue, Registrar, Registration};
use crate::sys::gl::{Functions, GlObject};
use crate::types::{ImageDesc, Result, Target, ensure};

impl Registrar for Arc<Context> {
    // Neither this nor `map` passes the read-only or write-discard hints. They gain nothing on one GPU, and discarding
    // would lose the rest of a buffer of which only a range is shared.
    fn register(&self, _: &Functions, object: &GlObject) -> Result<Arc<dyn Registration>> {
        const SURFACES: u32 = CUgraphicsRegisterFlags::CU_GRAPHICS_REGISTER_FLAGS_SURFACE_LDST as u32;
        let target = object.shape().image().target;
        ensure!(
            target != Target::CubeMap,
            Unsupported,
            "CUDA gives a registered cube map face by face, and never as a cube"
        );
        // SAFETY: GL's context is current, the object is what GL says, and the call writes the handle of a new resource.
        let resource = unsafe {
            let raw = match object {
                GlObject::Buffer(buffer) => entered!(self, make, cuGraphicsGLRegisterBuffer(buffer.name, 0)),
                GlObject::Image(image) => {
                    entered!(self, make, cuGraphicsGLRegisterImage(image.name, target.gl_enum(), SURFACES))
                }
            };
            ManuallyDrop::new(GraphicsResource::own(self, raw?))
        };
        Ok(Arc::new(Registered { resource, object: *object, leaked: AtomicBool::new(false) }))
    }

    unsafe fn map(&self, _: &Functions, list: &[usize], queue: Queue) -> Result<()> {
        // SAFETY: GL's context is current, and the caller promises distinct, unmapped resources.
        unsafe { entered!(self, call, cuGraphicsMapResources(list.len() as u32, list.as_ptr().cast(), stream(queue))) }
    }

    unsafe fn unmap(&self, _: &Functions, list: &[usize], queue: Queue) -> Result<()> {
        // SAFETY: GL's context is current, and the caller promises distinct, mapped resources.
        unsafe {
            entered!(self, call, cuGraphicsUnmapResources(list.len() as u32, list.as_ptr().cast(), stream(queue)))
        }
    }
}

struct Registered {
    resource: ManuallyDrop<GraphicsResource>,
    object: GlObject,
    leaked: AtomicBool,
}

impl Memory for Registered {
    fn level(&self, level: u32) -> Result<u64> {
        let (GraphicsResource { raw, context }, mut bytes) = (&*self.resource, 0);
        match &self.object {
            GlObject::Buffer(buffer) => {
                // SAFETY: the resource is mapped, and the call writes an address and a size.
                let start =
                    unsafe { entered!(context, make, cuGraphicsResourceGetMappedPointer_v2(&mut bytes, *raw)) }?;
                let object = &self.object;
                ensure!(
                    bytes >= buffer.offset + buffer.bytes,
                    ObjectChanged,
                    "CUDA maps only {bytes} bytes of {object}"
                );
                Ok(start + buffer.offset as u64)
            }
            // The other call would give one layer, and not all of them.
            GlObject::Image(image) if image.desc.target.is_deep() => level_of(context, self.mip_chain()? as _, level),
            GlObject::Image(_) => {
                // SAFETY: the resource is mapped, and the call writes one handle.
                Ok(unsafe { entered!(context, make, cuGraphicsSubResourceGetMappedArray(*raw, 0, level)) }? as u64)
            }
        }
    }

    fn mip_chain(&self) -> Result<u64> {
        let GraphicsResource { raw, context } = &*self.resource;
        // SAFETY: the resource is mapped, and the call writes one handle.
        Ok(unsafe { entered!(context, make, cuGraphicsResourceGetMappedMipmappedArray(*raw)) }? as u64)
    }
}

impl Registration for Registered {
    fn handle(&self) -> usize {
        self.resource.raw as usize
    }

    fn check_levels(&self, desc: &ImageDesc) -> Result<()> {
        check_levels(&self.resource.context, desc, |level| self.level(level))
    }

    fn leak(&self) {
        self.leaked.store(true, Relaxed);
    }
}

impl Drop for Registered {
    fn drop(&mut self) {
        // SAFETY: the field is not used again. A leaked resource still lets go of its CUDA context.
        unsafe {
            match self.leaked.load(Relaxed) {
                true => std::ptr::drop_in_place(&raw mut self.resource.context),
                false => ManuallyDrop::drop(&mut self.resource),
            }
        }
    }
}
