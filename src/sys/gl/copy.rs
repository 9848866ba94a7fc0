//! Copies between two GL objects with the same shape, and between a GL object and host memory.

use std::ops::Range;

use super::depth::DepthShader;
use super::framebuffer::Framebuffer;
use super::name::Name;
use super::object::{GlImage, GlObject};
use super::state::Neutral;
use super::{Current, PixelBuffer, raw};
use crate::types::{Result, Shape, Target, ensure, error};

/// The helper objects for copies between one pair of objects, in either direction. They are made once and reused.
pub(crate) struct Copier {
    /// An intermediate image, for a multisample image that cannot be resolved directly into the other's format.
    resolved: Option<(Name, GlObject)>,
    /// An intermediate buffer, for images that GL cannot copy directly or blit, such as depth and legacy formats.
    buffer: Option<PixelBuffer>,
    /// An intermediate texture, for depth that an upload cannot reach, or only by spoiling the stencil. It is made at the
    /// first write.
    depth_source: Option<(Name, GlObject)>,
    /// A quicker way to read depth than through the buffer, where one is needed and works.
    depth_shader: Option<DepthShader>,
    es: bool,
}

impl Copier {
    /// `plain` is a texture or buffer of the library's own, and `other` is anything of the same size and format.
    pub(crate) fn new(gl: Current<'_>, plain: &GlObject, other: &GlObject) -> Result<Self> {
        gl.checked(format_args!("preparing to copy {other}"), || {
            let (resolved, buffer, depth_source, depth_shader) = Default::default();
            let mut copier = Self { resolved, buffer, depth_source, depth_shader, es: gl.caps().es };
            if let (GlObject::Image(plain), GlObject::Image(other)) = (plain, other) {
                if other.multisample && other.native != plain.native {
                    copier.resolved = Some(gl.create_resolve_target(other));
                }
                let is_one_picture = !other.desc.target.is_deep() && other.desc.levels == 1;
                if other.native.is_depth() && is_one_picture && gl.workarounds().reads_depth_slowly {
                    copier.depth_shader = Self::try_depth_shader(gl, other);
                }
                // GL need not accept a three-channel image in a framebuffer, nor a level that the texture does not sample
                // from, and Mesa blits into the wrong part of an integer view. So those go through a buffer. GLES reads
                // every image through a framebuffer anyway, so a buffer would not help there.
                let is_awkward = other.desc.levels > 1 || other.desc.format.component().is_integer();
                let may_not_attach = other.native.padded || (is_awkward && !copies_directly(gl, other, plain));
                if other.native.is_depth()
                    || other.native.legacy
                    || (may_not_attach && !gl.caps().es && other.takes_uploads(false))
                {
                    copier.buffer = Some(buffer_for(gl, other));
                }
            }
            Ok(copier)
        })
    }

    /// The copy needs the very same kind of depth at both ends, and an unsized format does not say which that is.
    fn try_depth_shader(gl: Current<'_>, depth: &GlImage) -> Option<DepthShader> {
        let tried = gl.checked(format_args!("copying the depth of {depth} with a shader"), || {
            let shader = DepthShader::new(gl, depth)?;
            Self::copy_or_blit(gl, depth, shader.sampled()).map(|()| shader)
        });
        tried.inspect_err(|error| log::info!("depth is read through a buffer, which is slower: {error}")).ok()
    }

    /// Checks that a copy can go into `other`, the object that this was made for.
    pub(crate) fn check_writes(&self, other: &GlObject) -> Result<()> {
        let GlObject::Image(image) = other else { return Ok(()) };
        ensure!(!image.multisample, InvalidArgument, "{image} has several samples, so it can only be read");
        ensure!(
            !self.es || !image.native.is_depth() || image.native.internal == raw::DEPTH_COMPONENT32F,
            InvalidArgument,
            "{image} can only be read, because GLES takes no floats for its kind of depth: use GL_DEPTH_COMPONENT32F"
        );
        Ok(())
    }

    /// Queues a copy. `to` must be the library's own, or pass `check_writes`.
    pub(crate) fn copy(&mut self, gl: Current<'_>, from: &GlObject, to: &GlObject) -> Result<()> {
        gl.barrier();
        match (from, to, &self.resolved) {
            (GlObject::Buffer(from), GlObject::Buffer(to), _) => {
                gl.copy_into((from.name, from.offset), to);
                Ok(())
            }
            (GlObject::Image(from), GlObject::Image(to), &Some((_, GlObject::Image(resolved)))) => {
                Self::blit(gl, from, &resolved)?;
                self.copy_image(gl, &resolved, to)
            }
            (GlObject::Image(from), GlObject::Image(to), _) => self.copy_image(gl, from, to),
            _ => Err(error!(InvalidArgument, "{from} cannot be copied to {to}")),
        }
    }

    /// Queues a copy between colour images of any two sizes, or between buffers of one size. Each texel of `to` gets the
    /// nearest texel of `from`.
    pub(crate) fn stretch(&mut self, gl: Current<'_>, from: &GlObject, to: &GlObject) -> Result<()> {
        let (GlObject::Image(from), GlObject::Image(to)) = (from, to) else { return self.copy(gl, from, to) };
        gl.barrier();
        Self::blit(gl, from, to)
    }

    /// Uploads depth to a texture of the library's own, and blits it from there, which leaves the stencil alone.
    fn blit_depth(gl: Current<'_>, buffer: &PixelBuffer, source: &GlObject, to: &GlImage) -> Result<()> {
        buffer.drain_into(gl, source);
        let GlObject::Image(source) = source else { return Ok(()) };
        Self::blit(gl, source, to)
    }

    fn copy_image(&mut self, gl: Current<'_>, from: &GlImage, to: &GlImage) -> Result<()> {
        // `glCopyImageSubData` can miss a level before the base level, and not every context has the cure: see
        // `GlWorkarounds::keeps_unsampled_levels_on_the_host`. The app can change that level, so each copy asks.
        let has_unsampled_start = || gl.has_later_base_level(from) || gl.has_later_base_level(to);
        if self.buffer.is_none() && copies_directly(gl, from, to) && has_unsampled_start() {
            self.buffer = Some(gl.checked(format_args!("preparing to copy {from}"), || Ok(buffer_for(gl, from)))?);
        }
        let depth_shader = self.depth_shader.as_ref().filter(|_| from.native.is_depth() && DepthShader::can_run(gl));
        if let Some(shader) = depth_shader {
            Self::copy_or_blit(gl, from, shader.sampled())?;
            shader.run(gl, to);
        } else if let Some(buffer) = &mut self.buffer {
            buffer.fill_from_levels(gl, from, 0..from.desc.levels)?;
            let needs_blit =
                to.native.has_stencil() || (to.native.is_depth() && to.desc.target == Target::Renderbuffer);
            if !needs_blit {
                buffer.drain_into_levels(gl, to, 0..to.desc.levels);
            } else if let Some((_, source)) = &self.depth_source {
                Self::blit_depth(gl, buffer, source, to)?;
            } else {
                self.depth_source = Some(gl.checked(format_args!("writing the depth of {to}"), || {
                    let (name, source) = gl.create_depth_source(to);
                    Self::blit_depth(gl, buffer, &source, to).map(|()| (name, source))
                })?);
            }
        } else {
            Self::copy_or_blit(gl, from, to)?;
        }
        Ok(())
    }

    /// A direct copy is preferred for depth too, because an H200 can hang in a blit of it: see "GL hangs after a
    /// kernel's fault" in docs/troubleshooting.md.
    fn copy_or_blit(gl: Current<'_>, from: &GlImage, to: &GlImage) -> Result<()> {
        if !copies_directly(gl, from, to) {
            return Self::blit(gl, from, to);
        }
        let targets = [from, to].map(|image| image.desc.target.gl_enum());
        for level in 0..from.desc.levels {
            let ([width, height, depth], level) = (from.desc.level_size(level).map(|n| n as i32), level as i32);
            // SAFETY: the context has the function, and no memory is passed.
            unsafe {
                gl.CopyImageSubData(
                    from.name, targets[0], level, 0, 0, 0, to.name, targets[1], level, 0, 0, 0, width, height, depth,
                );
            }
        }
        Ok(())
    }

    fn blit(gl: Current<'_>, from: &GlImage, to: &GlImage) -> Result<()> {
        let (_state, framebuffers) = (Neutral::blit(gl), [Framebuffer::new(gl), Framebuffer::new(gl)]);
        let mask = if from.native.is_depth() { raw::DEPTH_BUFFER_BIT } else { raw::COLOR_BUFFER_BIT };
        for level in 0..to.desc.levels {
            let from_level = level.min(from.desc.levels - 1);
            let ([from_width, from_height, from_depth], [width, height, depth]) =
                (from.desc.level_size(from_level), to.desc.level_size(level));
            let [from_width, from_height, width, height] = [from_width, from_height, width, height].map(|n| n as i32);
            for layer in 0..depth {
                let _from =
                    framebuffers[0].attach(gl, raw::READ_FRAMEBUFFER, from, from_level, layer * from_depth / depth)?;
                let _to = framebuffers[1].attach(gl, raw::DRAW_FRAMEBUFFER, to, level, layer)?;
                // SAFETY: both framebuffers are complete, and no memory is passed.
                unsafe { gl.BlitFramebuffer(0, 0, from_width, from_height, 0, 0, width, height, mask, raw::NEAREST) };
            }
        }
        Ok(())
    }
}

fn buffer_for(gl: Current<'_>, image: &GlImage) -> PixelBuffer {
    PixelBuffer::plain(gl, Shape::Image(image.desc).bytes(), raw::STREAM_COPY)
}

/// Whether `glCopyImageSubData` takes the pair. It refuses an integer texture as incomplete unless its filter is nearest.
fn copies_directly(gl: Current<'_>, from: &GlImage, to: &GlImage) -> bool {
    gl.caps().copy_image
        && from.native == to.native
        && from.immutable
        && to.immutable
        && !from.multisample
        && !from.desc.format.component().is_integer()
}

/// Checks that `given` is the size in bytes of the level, or of the whole buffer, and returns the level as a range.
fn check_size(object: &GlObject, level: u32, given: usize) -> Result<Range<u32>> {
    let bytes = match object {
        GlObject::Buffer(buffer) => buffer.bytes,
        GlObject::Image(image) => {
            image.desc.check_level(level)?;
            image.desc.level_bytes(level)
        }
    };
    ensure!(
        given == bytes,
        InvalidArgument,
        "{given} bytes were passed, but {object} ({}) takes {bytes}",
        object.shape()
    );
    Ok(level..level + 1)
}

impl Current<'_> {
    /// Writes a whole buffer, or one level of an image, from host memory. An image must pass `takes_uploads`.
    pub(crate) fn upload(self, object: &GlObject, level: u32, bytes: &[u8]) -> Result<()> {
        let levels = check_size(object, level, bytes.len())?;
        let buffer = PixelBuffer::plain(self, bytes.len(), raw::STREAM_DRAW);
        let start = buffer.map(self, true)?;
        // SAFETY: the mapping is as long as `bytes`, and cannot overlap it because it is GL's memory.
        unsafe { start.as_ptr().copy_from_nonoverlapping(bytes.as_ptr(), bytes.len()) };
        buffer.unmap(self);
        match object {
            GlObject::Buffer(_) => buffer.drain_into(self, object),
            GlObject::Image(image) => buffer.drain_into_levels(self, image, levels),
        }
        Ok(())
    }

    /// Reads a buffer, or one level of a single-sample image, to the host. It waits for GL.
    pub(crate) fn download(self, object: &GlObject, level: u32, bytes: &mut [u8]) -> Result<()> {
        let levels = check_size(object, level, bytes.len())?;
        let mut buffer = PixelBuffer::plain(self, bytes.len(), raw::STREAM_READ);
        match object {
            GlObject::Buffer(_) => buffer.fill_from(self, object)?,
            GlObject::Image(image) => buffer.fill_from_levels(self, image, levels)?,
        }
        let start = buffer.map(self, false)?;
        // SAFETY: the mapping is as long as `bytes`, and cannot overlap it because it is GL's memory.
        unsafe { bytes.as_mut_ptr().copy_from_nonoverlapping(start.as_ptr(), bytes.len()) };
        buffer.unmap(self);
        Ok(())
    }
}
