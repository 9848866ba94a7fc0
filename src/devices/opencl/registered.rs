//! `cl_khr_gl_sharing`: OpenCL's own GL interop. OpenCL calls a map "acquire", and an unmap "release".

use std::sync::Arc;

use opencl3::memory::CL_MEM_READ_WRITE;

use super::context::Context;
use super::driver::{NO_EVENT, NO_EVENTS, call, make};
use super::memory::Objects;
use crate::hal::{Queue, Registrar, Registration};
use crate::sys::gl::{Functions, GlObject};
use crate::types::{Result, Target, ensure, error};

impl Registrar for Context {
    fn register(&self, gl: &Functions, object: &GlObject) -> Result<Arc<dyn Registration>> {
        let (driver, context, flags) = (self.driver, self.id(), CL_MEM_READ_WRITE);
        // SAFETY: the context shares with GL's, which is current, and the object is what GL says.
        let objects = Objects::from_fn(driver, 1, |_| unsafe {
            // A driver may not see storage that GL has yet to make.
            gl.Finish();
            match object {
                GlObject::Buffer(buffer) => {
                    // A range would need a sub-buffer, which only NVIDIA's driver has been tried with, and it crashed.
                    ensure!(buffer.bytes == buffer.total, Unsupported, "OpenCL takes only whole buffers from GL");
                    make!(driver, clCreateFromGLBuffer(context, flags, buffer.name))
                }
                GlObject::Image(image) => match image.desc.target {
                    _ if image.desc.levels > 1 => Err(error!(Unsupported, "OpenCL takes no mip levels from GL")),
                    Target::CubeMap => Err(error!(Unsupported, "OpenCL takes a cube map from GL only face by face")),
                    Target::Renderbuffer => make!(driver, clCreateFromGLRenderbuffer(context, flags, image.name)),
                    target => make!(driver, clCreateFromGLTexture(context, flags, target.gl_enum(), 0, image.name)),
                },
            }
        })?;
        Ok(Arc::new(objects))
    }

    unsafe fn map(&self, gl: &Functions, list: &[usize], queue: Queue) -> Result<()> {
        // SAFETY: GL's context is current, and the caller promises that the list holds objects of GL's.
        unsafe {
            if self.blocks_the_host() {
                gl.Finish();
            }
            call!(
                self.driver,
                clEnqueueAcquireGLObjects(queue.handle, list.len() as u32, list.as_ptr(), 0, NO_EVENTS, NO_EVENT)
            )
        }
    }

    unsafe fn unmap(&self, _: &Functions, list: &[usize], Queue { handle: queue, .. }: Queue) -> Result<()> {
        // SAFETY: GL's context is current, and the caller promises that the list holds acquired objects.
        unsafe {
            call!(
                self.driver,
                clEnqueueReleaseGLObjects(queue, list.len() as u32, list.as_ptr(), 0, NO_EVENTS, NO_EVENT)
            )?;
            if self.blocks_the_host() { self.queues.finish(queue) } else { call!(self.driver, clFlush(queue)) }
        }
    }

    fn blocks_the_host(&self) -> bool {
        !self.gpu.orders_itself_with_gl
    }
}
