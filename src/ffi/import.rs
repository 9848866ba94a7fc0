//! Imported frames and EGLImages as ordinary objects, and the export of a texture.

use std::ffi::c_void;
use std::os::fd::OwnedFd;

use super::device::AnyDevice;
use super::object::Object;
use crate::engine;
use crate::engine::import::{FrameDesc, FrameInfo, Source};
use crate::types::{ImageDesc, Result, error};

impl Object {
    /// Imports a frame. The device maps it as a buffer of bytes, and its GL name is that of its first texture.
    pub fn import(device: &AnyDevice, source: Source) -> Result<Self> {
        engine::Object::import_frame(&device.core, source).map(|(object, _)| Self(object))
    }

    /// # Safety
    /// As for [`Device::import_egl_image`](crate::Device::import_egl_image).
    pub unsafe fn import_egl_image(device: &AnyDevice, image: *mut c_void, desc: &ImageDesc) -> Result<Self> {
        // SAFETY: the caller keeps the image alive.
        unsafe { engine::Object::import_egl_image(&device.core, image, desc) }.map(Self)
    }

    /// The layout, textures and ways of an imported frame. It is an error for any other object.
    pub fn frame(&self) -> Result<&FrameInfo> {
        self.0.frame().ok_or_else(|| error!(InvalidArgument, "{} is not an imported frame", self.0))
    }

    /// See [`Imported::refresh`](crate::import::Imported::refresh).
    pub fn refresh(&mut self) -> Result<()> {
        self.frame()?;
        self.check_unmapped().and_then(|()| self.0.refresh())
    }

    /// See [`Imported::finish`](crate::import::Imported::finish).
    pub fn finish(&self) -> Result<()> {
        self.frame()?;
        self.check_unmapped().and_then(|()| self.0.wait_idle())
    }

    /// See [`Texture::export_dma_buf`](crate::Texture::export_dma_buf).
    pub fn export_dma_buf(&self) -> Result<(FrameDesc, Vec<OwnedFd>)> {
        self.kind().desc()?;
        self.check_unmapped().and_then(|()| self.0.export_dma_buf())
    }
}
