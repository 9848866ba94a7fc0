//! A private framebuffer, for reading and blitting images. Contexts do not share framebuffers, so each call makes its own.

use super::name::{Name, Namespace};
use super::object::GlImage;
use super::state::Binding;
use super::{Current, raw};
use crate::types::{Result, Target, ensure};

/// Every desktop GL has at least this many.
const COLOUR_ATTACHMENTS: u32 = 8;

pub(super) struct Framebuffer(Name);

/// The framebuffer, bound, with one layer of an image attached. Dropping it detaches the image, so that the
/// framebuffer never keeps deleted storage alive.
pub(super) struct Attached<'a> {
    gl: Current<'a>,
    side: u32,
    point: u32,
    _binding: Binding<'a>,
}

impl Framebuffer {
    pub(super) fn new(gl: Current<'_>) -> Self {
        Self(Name::generate(gl, Namespace::Framebuffer))
    }

    /// Has the driver check every level and face of these colour textures as a render target. This needs desktop GL.
    pub(super) fn validate_as_render_targets(gl: Current<'_>, images: impl Iterator<Item = GlImage>) {
        let faces_of = |image: GlImage| {
            let count = image.desc.target.faces().count() as u32;
            (0..image.desc.levels).flat_map(move |level| (0..count).map(move |face| (image, level, face)))
        };
        let mut faces = images.flat_map(faces_of).peekable();
        if faces.peek().is_none() {
            return;
        }
        let framebuffer = Self::new(gl);
        let _binding = Binding::new(gl, raw::DRAW_FRAMEBUFFER, framebuffer.0.get());
        // The check is the slow part, so each one covers a full framebuffer.
        while faces.peek().is_some() {
            for (index, (image, level, face)) in (0..COLOUR_ATTACHMENTS).zip(&mut faces) {
                Self::attach_to_bound(gl, raw::DRAW_FRAMEBUFFER, raw::COLOR_ATTACHMENT0 + index, &image, level, face);
            }
            // SAFETY: the context is current, and no memory is passed.
            unsafe { gl.CheckFramebufferStatus(raw::DRAW_FRAMEBUFFER) };
        }
    }

    /// Attaches one layer of an image to the framebuffer that is bound to `side`, which must be the library's.
    fn attach_to_bound(gl: Current<'_>, side: u32, point: u32, image: &GlImage, level: u32, layer: u32) {
        let (target, name) = (image.desc.target, image.name);
        // SAFETY: the context is current, and no memory is passed.
        unsafe {
            match target {
                Target::Renderbuffer => gl.FramebufferRenderbuffer(side, point, raw::RENDERBUFFER, name),
                _ if target.takes_3d_calls() => {
                    gl.FramebufferTextureLayer(side, point, name, level as i32, layer as i32)
                }
                _ => gl.FramebufferTexture2D(side, point, target.faces().start() + layer, name, level as i32),
            }
        }
    }

    /// `side` is `READ_FRAMEBUFFER` or `DRAW_FRAMEBUFFER`.
    pub(super) fn attach<'a>(
        &self,
        gl: Current<'a>,
        side: u32,
        image: &GlImage,
        level: u32,
        layer: u32,
    ) -> Result<Attached<'a>> {
        let point = if image.native.is_depth() { raw::DEPTH_ATTACHMENT } else { raw::COLOR_ATTACHMENT0 };
        let attached = Attached { gl, side, point, _binding: Binding::new(gl, side, self.0.get()) };
        Self::attach_to_bound(gl, side, point, image, level, layer);
        // SAFETY: the framebuffer is bound, and `DrawBuffers` reads one value.
        let status = unsafe {
            // Before GL 4.1, a framebuffer is incomplete if its read buffer or draw buffer names a missing attachment.
            let colour = if image.native.is_depth() { raw::NONE } else { point };
            let _both = Binding::new(gl, side ^ raw::READ_FRAMEBUFFER ^ raw::DRAW_FRAMEBUFFER, self.0.get());
            gl.ReadBuffer(colour);
            gl.DrawBuffers(1, &colour);
            gl.CheckFramebufferStatus(side)
        };
        ensure!(
            status == raw::FRAMEBUFFER_COMPLETE,
            Unsupported,
            "level {level} of {image}, a {}, must be copied through a framebuffer, but this GL cannot attach it to one \
             (status {status:#06x}): use a format that can be rendered to, and a complete mip chain",
            image.desc
        );
        Ok(attached)
    }
}

impl Drop for Attached<'_> {
    fn drop(&mut self) {
        // SAFETY: the framebuffer is still bound, since fields drop after this.
        unsafe { self.gl.FramebufferRenderbuffer(self.side, self.point, raw::RENDERBUFFER, 0) };
    }
}
