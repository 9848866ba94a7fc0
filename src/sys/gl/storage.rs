//! Changes that GL makes to a whole object at once: a buffer's size, and a texture's lower mip levels.

use super::object::{GlBuffer, GlImage};
use super::state::Binding;
use super::{Current, raw};
use crate::types::{Result, ensure};

impl Current<'_> {
    /// Copies as many of a buffer's first bytes as another has room for.
    pub(crate) fn copy_start(self, from: &GlBuffer, to: &GlBuffer) {
        self.barrier();
        self.copy_into((from.name, from.offset), &GlBuffer { bytes: from.bytes.min(to.bytes), ..*to });
    }

    /// The usage hint of a buffer that `reallocate` can take.
    pub(crate) fn usage_if_resizable(self, buffer: &GlBuffer) -> Result<u32> {
        let _binding = Binding::new(self, raw::COPY_READ_BUFFER, buffer.name);
        let ask = |parameter| {
            let mut value = 0;
            // SAFETY: every buffer parameter is a single value.
            unsafe { self.GetBufferParameteri64v(raw::COPY_READ_BUFFER, parameter, &mut value) };
            value
        };
        ensure!(
            !self.caps().buffer_storage || ask(raw::BUFFER_IMMUTABLE_STORAGE) == 0,
            InvalidArgument,
            "buffer {} has immutable storage, so it cannot be resized: give it storage with glBufferData instead",
            buffer.name
        );
        Ok(ask(raw::BUFFER_USAGE) as u32)
    }

    /// Gives the buffer `name` new storage, with the size and the bytes of `contents`.
    pub(crate) fn reallocate(self, name: u32, usage: u32, contents: &GlBuffer) -> Result<()> {
        self.checked(format_args!("giving buffer {name} {} bytes", contents.bytes), || {
            let _binding = Binding::new(self, raw::COPY_WRITE_BUFFER, name);
            // SAFETY: no memory is passed.
            unsafe { self.BufferData(raw::COPY_WRITE_BUFFER, contents.bytes as _, std::ptr::null(), usage) };
            self.copy_start(contents, &GlBuffer { name, ..*contents });
            Ok(())
        })
    }

    /// Computes every level of a texture from the first.
    pub(crate) fn generate_mipmaps(self, image: &GlImage) {
        let target = image.desc.target.gl_enum();
        let _binding = Binding::new(self, target, image.name);
        // SAFETY: the texture is bound, and no memory is passed.
        unsafe { self.GenerateMipmap(target) };
    }
}
