//! The object handle, which `object`, `ping_pong` and `ring` all give out.
//!
//! It names either a standalone object, or one object inside a ping-pong or a ring. In the second case it is the
//! owner's handle with one of the part numbers below in its low bits (see `handles`).

pub struct glshare_object_opaque;
/// A GL buffer, texture or renderbuffer that a device can use. GL may use it except while it is mapped.
pub type glshare_object = *mut glshare_object_opaque;

/// The part number of a ping-pong's front object.
pub(crate) const FRONT: usize = 1;
/// The part number of the object that a ping-pong's step writes.
pub(crate) const NEXT: usize = 2;
/// A ring's part numbers start here, and alternate: texture 0, buffer 0, texture 1, and so on.
pub(crate) const FIRST_RING_PART: usize = NEXT + 1;
