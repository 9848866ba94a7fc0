//! What a slot holds.

use bytemuck::Pod;

use crate::types::error::{Result, ensure, error};
use crate::types::shape::{ImageDesc, Shape, Target, check_element};

/// The textures and buffers of one frame, which are handed over together. Each kind is numbered from 0, in the order
/// that it was added.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[must_use]
pub struct Contents {
    textures: Vec<ImageDesc>,
    buffers: Vec<usize>,
}

impl Contents {
    /// Nothing yet.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds a texture.
    pub fn texture(mut self, desc: ImageDesc) -> Self {
        self.textures.push(desc);
        self
    }

    /// Adds a buffer of `len` elements.
    pub fn buffer<T: Pod>(mut self, len: usize) -> Self {
        self.buffers.push(len.saturating_mul(size_of::<T>()));
        self
    }

    /// The textures.
    pub fn textures(&self) -> &[ImageDesc] {
        &self.textures
    }

    /// The size of each buffer in bytes.
    pub fn buffers(&self) -> &[usize] {
        &self.buffers
    }

    /// Every object: the textures, then the buffers. A slot's lists are all in this order.
    pub(crate) fn shapes(&self) -> Vec<Shape> {
        self.textures.iter().copied().map(Shape::Image).chain(self.buffers.iter().copied().map(Shape::Buffer)).collect()
    }

    pub(crate) fn validate(&self) -> Result<()> {
        ensure!(
            self.textures.len() + self.buffers.len() > 0,
            InvalidArgument,
            "a ring's slot needs a texture or a buffer"
        );
        let renderbuffer = self.textures.iter().any(|desc| desc.target == Target::Renderbuffer);
        ensure!(
            !renderbuffer,
            InvalidArgument,
            "a ring holds no renderbuffers: attach a 2D texture to the framebuffer"
        );
        Ok(())
    }

    /// Where a texture is among `shapes`.
    pub(super) fn texture_place(&self, index: usize) -> Result<usize> {
        let count = self.textures.len();
        ensure!(index < count, InvalidArgument, "there is no texture {index} in a frame that has {count}");
        Ok(index)
    }

    /// Where a buffer is among `shapes`, if it is a whole number of `T`.
    pub(super) fn buffer_place<T>(&self, index: usize) -> Result<usize> {
        check_element::<T>()?;
        let (count, size) = (self.buffers.len(), size_of::<T>());
        let bytes = self
            .buffers
            .get(index)
            .ok_or_else(|| error!(InvalidArgument, "there is no buffer {index} in a frame that has {count}"))?;
        ensure!(
            bytes.is_multiple_of(size),
            InvalidArgument,
            "buffer {index} has {bytes} bytes, which is no whole number of {size}-byte elements"
        );
        Ok(self.textures.len() + index)
    }
}
