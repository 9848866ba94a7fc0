//! A private framebuffer, for reading and blitting images.

use super::name::{Name, Namespace};
use super::object::GlImage;
use super::state::Binding;
use super::{Current, raw};
use crate::types::{Result, Target, ensure};

pub(super) struct Framebuffer(Name);

/// The framebuffer, bound, with one layer of an image attached. Dropping it detaches the image, so that the
/// framebuffer never keeps deleted storage alive.
pub(super) struct Attached<'a> {
    gl: Current<'a>,
    side: u32,
    point: u32,
    kept: bool,
    _binding: Binding<'a>,
}

impl Framebuffer {
    pub(super) fn new(gl: Current<'_>) -> Self {
        Self(Name::generate(gl, Namespace::Framebuffer))
    }

    pub(super) fn name(&self) -> u32 {
        self.0.get()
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
        let attached = Attached { gl, side, point, kept: false, _binding: Binding::new(gl, side, self.0.get()) };
        let (target, name) = (image.desc.target, image.name);
        // SAFETY: the framebuffer is bound, and `DrawBuffers` reads one value.
        let status = unsafe {
            match target {
                Target::Renderbuffer => gl.FramebufferRenderbuffer(side, point, raw::RENDERBUFFER, name),
                _ if target.takes_3d_calls() => {
                    gl.FramebufferTextureLayer(side, point, name, level as i32, layer as i32)
                }
                _ => gl.FramebufferTexture2D(side, point, target.faces().start() + layer, name, level as i32),
            }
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

impl Attached<'_> {
    /// Leaves the image attached for as long as the framebuffer lives.
    pub(super) fn keep(mut self) {
        self.kept = true;
    }
}

impl Drop for Attached<'_> {
    fn drop(&mut self) {
        if self.kept {
            return;
        }
        // SAFETY: the framebuffer is still bound, since fields drop after this.
        unsafe { self.gl.FramebufferRenderbuffer(self.side, self.point, raw::RENDERBUFFER, 0) };
    }
}
