//! A texture of the driver's own over an EGLImage, through which it reaches the image's texels.

use std::ffi::c_void;

use gl::types::GLenum;

use super::context::real_function;
use super::scope::{integer, scoped, take_error};
use super::storage::Storage;
use crate::fault::{INVALID_HANDLE, NOT_SUPPORTED, Result};

impl Storage {
    /// The result must be given to [`delete`](Self::delete).
    pub fn of_egl_image(image: usize) -> Result<Self> {
        let mut name = 0;
        // SAFETY: this is the call's signature, GL checks the image, and the other calls take one name.
        let attached = scoped(|| unsafe {
            let attach = real_function(c"glEGLImageTargetTexture2DOES");
            gl::GenTextures(1, &mut name);
            gl::BindTexture(gl::TEXTURE_2D, name);
            std::mem::transmute::<*const c_void, extern "C" fn(GLenum, usize)>(attach)(gl::TEXTURE_2D, image);
            if take_error() == gl::NO_ERROR { Ok(()) } else { Err(INVALID_HANDLE.into()) }
        });
        // The device sees an image's bytes as they are in memory, and GL gives only some of them that way.
        let modelled = |storage| match storage {
            Self::Image(image) if !image.format.padded && !scoped(|| Ok(has_blue_first(name)))? => Ok(storage),
            _ => Err(NOT_SUPPORTED.into()),
        };
        let storage = attached.and_then(|()| Self::of_image(name, gl::TEXTURE_2D)).and_then(modelled);
        storage.inspect_err(|_| delete_texture(name))
    }

    pub fn delete(self) {
        if let Self::Image(image) = self {
            delete_texture(image.name);
        }
    }
}

fn has_blue_first(texture: u32) -> bool {
    let mut framebuffer = 0;
    // SAFETY: no call takes more than one name.
    unsafe {
        gl::GenFramebuffers(1, &mut framebuffer);
        gl::BindFramebuffer(gl::READ_FRAMEBUFFER, framebuffer);
        gl::FramebufferTexture2D(gl::READ_FRAMEBUFFER, gl::COLOR_ATTACHMENT0, gl::TEXTURE_2D, texture, 0);
        let format = integer(gl::IMPLEMENTATION_COLOR_READ_FORMAT);
        gl::DeleteFramebuffers(1, &framebuffer);
        format == Some(gl::BGRA as i32)
    }
}

fn delete_texture(name: u32) {
    // SAFETY: the call reads one name.
    unsafe { gl::DeleteTextures(1, &name) };
}
