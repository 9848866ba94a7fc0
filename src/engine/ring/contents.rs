//! What the app asks of a ring: what a slot holds, and which frames the receiver gets.

use bytemuck::Pod;

use crate::engine::device::check_depth;
use crate::types::{ImageDesc, Result, Shape, Target, check_element, ensure, error};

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

    /// The position of a texture among `shapes`.
    pub(crate) fn texture_position(&self, index: usize) -> Result<usize> {
        let count = self.textures.len();
        ensure!(index < count, InvalidArgument, "there is no texture {index} in a frame that has {count}");
        Ok(index)
    }

    /// The position of a buffer among `shapes`, if it is a whole number of `T`.
    pub(crate) fn buffer_position<T>(&self, index: usize) -> Result<usize> {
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

/// Which frames the receiver gets.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Delivery {
    /// Every frame, in order. The sender waits while the ring is full. It takes a depth of 2 or more.
    Fifo,
    /// The newest frame whose work has completed; older ones are skipped. The sender waits only for its own work, and
    /// [`try_advance`](crate::ring::Receiver::try_advance) for nothing. It takes a depth of 3 or more. A device that receives while its work on
    /// the last frame still runs holds two slots, so it needs 4 to leave the sender free.
    Latest,
}

impl Delivery {
    pub(crate) fn check_depth(self, depth: usize) -> Result<()> {
        match self {
            Self::Fifo => check_depth(depth, 2, "a Fifo ring"),
            // One frame is on show, one is complete and waiting, and one is being made.
            Self::Latest => check_depth(depth, 3, "a Latest ring"),
        }
    }
}

/// All that the app says about a new ring.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Plan {
    pub(super) contents: Contents,
    pub(super) delivery: Delivery,
    pub(super) depth: usize,
}

impl Contents {
    pub(crate) fn plan(&self, delivery: Delivery, depth: usize) -> Plan {
        Plan { contents: self.clone(), delivery, depth }
    }
}
