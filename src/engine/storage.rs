//! Resizes a buffer and keeps its contents, and refreshes a texture's mip levels. GL does the work, with no hand-off.

use super::object::{Object, Origin};
use crate::sys::gl::{GlBuffer, GlImage, GlObject};
use crate::types::{Result, Shape, ensure, error};

fn as_buffer(object: &GlObject) -> Result<GlBuffer> {
    if let GlObject::Buffer(buffer) = object {
        Ok(*buffer)
    } else {
        Err(error!(InvalidArgument, "{object} is no buffer"))
    }
}

impl Object {
    /// Whether the app made the GL object.
    pub(crate) fn is_registered(&self) -> bool {
        matches!(self.origin, Origin::AppBuffer { .. } | Origin::AppImage)
    }

    /// Checks that GL can use the object now, in the current context.
    fn ready_for_gl(&mut self) -> Result<()> {
        self.check_with_gl()?;
        self.device.wait_for_other_context(self.device.gl.check()?, &self.connection)
    }

    /// Makes a buffer of another size on the same route, which starts with the bytes of this one of the library's.
    pub(crate) fn resized_copy(&mut self, bytes: usize) -> Result<Self> {
        let (old, shape) = (as_buffer(&self.connection.object)?, Shape::Buffer(bytes));
        let Origin::Library { purpose, .. } = self.origin else {
            return Err(error!(InvalidArgument, "the library has not made {self}"));
        };
        self.ready_for_gl().and_then(|()| self.device.check_limits(&[shape], 1))?;
        let (mut new, gl) = (Self::create_on(&self.device, &shape, self.route, purpose)?, self.device.gl.check()?);
        gl.copy_start(&old, &as_buffer(&new.connection.object)?);
        new.connection.note_gl_write(gl);
        Ok(new)
    }

    /// Gives the app's buffer new storage under the same name, which starts with the old bytes.
    pub(crate) fn reallocate(&mut self, bytes: usize) -> Result<()> {
        let (old, shape, device) = (as_buffer(&self.connection.object)?, Shape::Buffer(bytes), self.device.clone());
        self.ready_for_gl().and_then(|()| device.check_limits(&[shape], 1))?;
        let gl = device.gl.check()?;
        let (usage, temporary) = (gl.usage_if_resizable(&old)?, gl.create(&shape)?);
        let contents = as_buffer(&temporary.object)?;
        gl.copy_start(&old, &contents);
        self.respecify(|| gl.reallocate(old.name, usage, &contents))??;
        self.connection.note_gl_write(gl);
        Ok(())
    }

    /// The texture, if GL can compute its lower mip levels.
    pub(crate) fn with_mipmaps(&self) -> Result<GlImage> {
        let GlObject::Image(image @ GlImage { desc, .. }) = self.connection.object else {
            return Err(error!(InvalidArgument, "{self} has no mip levels"));
        };
        ensure!(
            desc.levels > 1 || desc.most_levels() == 1,
            InvalidArgument,
            "{self} has one mip level: make it with mipmaps, or call glGenerateMipmap before registering it"
        );
        ensure!(
            !desc.format.component().is_integer(),
            InvalidArgument,
            "GL computes no mip levels of {:?}",
            desc.format
        );
        Ok(image)
    }

    pub(crate) fn generate_mipmaps(&mut self) -> Result<()> {
        let image = self.with_mipmaps()?;
        if image.desc.levels > 1 {
            self.ready_for_gl()?;
            let gl = self.device.gl.check()?;
            gl.generate_mipmaps(&image);
            self.connection.note_gl_write(gl);
        }
        Ok(())
    }
}
