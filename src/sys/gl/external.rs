//! Imports Vulkan's memory and semaphores into GL, and signals and waits on them. Callers must check `Caps::external`.

use super::create::OwnedObject;
use super::framebuffer::Framebuffer;
use super::name::{Name, Namespace};
use super::object::GlObject;
use super::{Current, errors, raw};
use crate::sys::os::{Exported, Fd};
use crate::types::{Result, Shape};

const SEMAPHORE_TYPE_NV: u32 = 0x95B3;
const SEMAPHORE_TYPE_TIMELINE_NV: i32 = 0x95B5;
const TIMELINE_SEMAPHORE_VALUE_NV: u32 = 0x9595;

impl Current<'_> {
    /// Makes a zeroed object in exported memory.
    pub(crate) fn import(self, shape: &Shape, memory: Exported) -> Result<OwnedObject> {
        let name = Name::generate(self, Namespace::Memory);
        self.hand_over("glImportMemoryFdEXT", memory.fd, |fd| {
            // SAFETY: the parameter is one value, and the descriptor is open.
            unsafe {
                self.MemoryObjectParameterivEXT(name.get(), raw::DEDICATED_MEMORY_OBJECT_EXT, &1);
                self.ImportMemoryFdEXT(name.get(), memory.size, raw::HANDLE_TYPE_OPAQUE_FD_EXT, fd);
            }
        })?;
        self.create_in(shape, Some(name))
    }

    /// Runs an import call. GL takes ownership of the descriptor only if the call succeeds.
    fn hand_over(self, call: &str, fd: Fd, import: impl FnOnce(i32)) -> Result<()> {
        self.checked(call, || {
            fd.hand_over(|fd| {
                import(fd);
                self.take_error().map_or(Ok(()), |code| Err(errors::describe(code, call)))
            })
        })
    }
}

/// The lists of objects that a semaphore signal or wait hands over, in the form that GL takes them.
#[derive(Default)]
pub(crate) struct SemaphoreObjects {
    buffers: Vec<u32>,
    textures: Vec<u32>,
    layouts: Vec<u32>,
}

impl SemaphoreObjects {
    pub(crate) fn new(objects: &[OwnedObject]) -> Self {
        let mut handover = Self::default();
        for created in objects {
            match created.object {
                GlObject::Buffer(buffer) => handover.buffers.push(buffer.name),
                GlObject::Image(image) => handover.textures.push(image.name),
            }
        }
        handover.layouts = vec![raw::LAYOUT_GENERAL_EXT; handover.textures.len()];
        handover
    }

    pub(crate) fn add(&mut self, more: &Self) {
        self.buffers.extend(&more.buffers);
        self.textures.extend(&more.textures);
        self.layouts.extend(&more.layouts);
    }

    pub(crate) fn clear(&mut self) {
        [&mut self.buffers, &mut self.textures, &mut self.layouts].into_iter().for_each(Vec::clear);
    }

    /// Makes the driver drop its host copy of each buffer, by rewriting the buffer's first byte with its own value. See
    /// `GlWorkarounds::keeps_stale_host_copies`.
    fn forget_readbacks(&self, gl: Current<'_>) {
        for &buffer in self.buffers.iter().filter(|_| gl.workarounds().keeps_stale_host_copies) {
            gl.copy_bytes((buffer, 0), (gl.spare_byte(), 0), 1);
            gl.copy_bytes((gl.spare_byte(), 0), (buffer, 0), 1);
        }
    }
}

impl Current<'_> {
    /// Makes the driver drop its host copy of each texture. See `GlWorkarounds::keeps_stale_host_copies`. This takes the
    /// host a few microseconds a texture, so it is done only for those that the app may have uploaded to.
    pub(crate) fn drop_host_copies(self, objects: impl Iterator<Item = GlObject>) {
        let images = objects.filter_map(|object| match object {
            GlObject::Image(image) if self.workarounds().keeps_stale_host_copies => Some(image),
            _ => None,
        });
        Framebuffer::validate_as_render_targets(self, images);
    }
}

/// An imported semaphore.
pub(crate) struct Semaphore {
    name: Name,
    timeline: bool,
}

impl Semaphore {
    /// Imports a binary or timeline semaphore. A timeline needs `Caps::timelines`.
    pub(crate) fn import(gl: Current<'_>, fd: Fd, timeline: bool) -> Result<Self> {
        let name = match gl.caps().timelines.filter(|_| timeline) {
            None => Name::generate(gl, Namespace::Semaphore),
            Some(timelines) => {
                let mut name = 0;
                // SAFETY: the first call writes one name, and the second reads one value.
                unsafe {
                    (timelines.create)(1, &mut name);
                    (timelines.parameter)(name, SEMAPHORE_TYPE_NV, &SEMAPHORE_TYPE_TIMELINE_NV);
                }
                Name::own(gl, Namespace::Semaphore, name)
            }
        };
        // SAFETY: the descriptor is open.
        let import = |fd| unsafe { gl.ImportSemaphoreFdEXT(name.get(), raw::HANDLE_TYPE_OPAQUE_FD_EXT, fd) };
        gl.hand_over("glImportSemaphoreFdEXT", fd, import)?;
        Ok(Self { name, timeline })
    }

    /// Queues a signal. It reaches the GPU with the next flush.
    pub(crate) fn signal(&self, gl: Current<'_>, value: u64, objects: &SemaphoreObjects) {
        self.queue(gl, value, objects, raw::Gl::SignalSemaphoreEXT);
    }

    /// Makes GL's later work wait, on the GPU, for a signal that has been submitted.
    pub(crate) fn wait(&self, gl: Current<'_>, value: u64, objects: &SemaphoreObjects) {
        self.queue(gl, value, objects, raw::Gl::WaitSemaphoreEXT);
        objects.forget_readbacks(gl);
        // A flush costs the GPU about 5 µs, so it is left to the app unless another thread could do harm before that.
        // It could free a buffer that the copies above use, which hangs NVIDIA's driver unless they have been submitted.
        // Or it could signal a binary semaphore again, ahead of this wait.
        if !objects.buffers.is_empty() || !self.timeline {
            gl.flush();
        }
    }

    fn queue(
        &self,
        gl: Current<'_>,
        value: u64,
        SemaphoreObjects { buffers, textures, layouts }: &SemaphoreObjects,
        call: unsafe fn(&raw::Gl, u32, u32, *const u32, u32, *const u32, *const u32),
    ) {
        // SAFETY: the value is one integer, and each list goes with its length; there is a layout for every texture.
        unsafe {
            if self.timeline {
                gl.SemaphoreParameterui64vEXT(self.name.get(), TIMELINE_SEMAPHORE_VALUE_NV, &value);
            }
            call(
                &gl,
                self.name.get(),
                buffers.len() as u32,
                buffers.as_ptr(),
                textures.len() as u32,
                textures.as_ptr(),
                layouts.as_ptr(),
            );
        }
    }
}
