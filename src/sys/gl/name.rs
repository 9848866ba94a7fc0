//! Ownership of GL objects: a `Name` deletes its object when it is dropped.

use super::{Context, Current, Needs, raw};

/// The kind of object, which decides the calls that create and delete it.
#[derive(Clone, Copy)]
pub(super) enum Namespace {
    Buffer,
    Texture,
    Renderbuffer,
    Framebuffer,
    Memory,
    Semaphore,
    Program,
}

/// The name of a GL object that the library owns. If no context of its group is current on drop, the
/// deletion is deferred. A framebuffer belongs to one context alone, so it must not be kept beyond the call that made it.
pub(super) struct Name {
    gl: Context,
    namespace: Namespace,
    name: u32,
    /// The memory that deleting it frees, if that is worth counting.
    pub(super) bytes: usize,
}

impl Name {
    /// Memory objects and semaphores need `Caps::external`.
    pub(super) fn generate(gl: Current<'_>, namespace: Namespace) -> Self {
        let mut name = 0;
        // SAFETY: each call writes one name.
        unsafe {
            match namespace {
                Namespace::Buffer => gl.GenBuffers(1, &mut name),
                Namespace::Texture => gl.GenTextures(1, &mut name),
                Namespace::Renderbuffer => gl.GenRenderbuffers(1, &mut name),
                Namespace::Framebuffer => gl.GenFramebuffers(1, &mut name),
                Namespace::Memory => gl.CreateMemoryObjectsEXT(1, &mut name),
                Namespace::Semaphore => gl.GenSemaphoresEXT(1, &mut name),
                Namespace::Program => name = gl.CreateProgram(),
            }
        }
        Self::own(gl, namespace, name)
    }

    pub(super) fn own(gl: Current<'_>, namespace: Namespace, name: u32) -> Self {
        Self { gl: gl.context(), namespace, name, bytes: 0 }
    }

    pub(super) fn get(&self) -> u32 {
        self.name
    }
}

impl Drop for Name {
    fn drop(&mut self) {
        let (namespace, name) = (self.namespace, self.name);
        // SAFETY: each call reads one name, which this value owns.
        self.gl.clean_up(Needs::Group, self.bytes, move |gl: &raw::Gl| unsafe {
            match namespace {
                Namespace::Buffer => gl.DeleteBuffers(1, &name),
                Namespace::Texture => gl.DeleteTextures(1, &name),
                Namespace::Renderbuffer => gl.DeleteRenderbuffers(1, &name),
                Namespace::Framebuffer => gl.DeleteFramebuffers(1, &name),
                Namespace::Memory => gl.DeleteMemoryObjectsEXT(1, &name),
                Namespace::Semaphore => gl.DeleteSemaphoresEXT(1, &name),
                Namespace::Program => gl.DeleteProgram(name),
            }
        });
    }
}
