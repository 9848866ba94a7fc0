//! The object handle, which `object`, `ping_pong` and `ring` all give out.
//!
//! It names either a standalone object, or one object inside a ping-pong or a ring. In the second case it is the
//! owner's handle with a part number in its low bits (see `handles`).

pub struct glshare_object_opaque;
/// A GL buffer, texture or renderbuffer that a device can use. GL may use it except while it is mapped.
pub type glshare_object = *mut glshare_object_opaque;

/// An object inside a ping-pong or a ring. Each has two lists of objects: a ping-pong has those of the front and those of
/// the next frame, and a ring has textures and buffers.
#[derive(Clone, Copy)]
pub(crate) struct Part {
    pub(crate) in_second_list: bool,
    pub(crate) index: usize,
}

impl Part {
    /// The part number, which alternates between the lists. It is never 0, which stands for the owner itself.
    pub(crate) fn number(self) -> usize {
        self.index.saturating_mul(2).saturating_add(1 + usize::from(self.in_second_list))
    }

    pub(crate) fn from_number(number: usize) -> Option<Self> {
        number.checked_sub(1).map(|place| Self { in_second_list: place % 2 == 1, index: place / 2 })
    }
}
