//! The two kinds of end that a ring has.

use crate::api::device::Device;
use crate::sys::gl::Gl;
use crate::types::Sealed;

/// Who is at one end of a ring: [`Gl`], or a [`Device`].
pub trait Side: Sealed {
    /// What the end keeps alive: a device's stream.
    #[doc(hidden)]
    type Binding;
}

impl Sealed for Gl {}
impl Side for Gl {
    type Binding = ();
}

impl<D: Device> Side for D {
    type Binding = D::Stream;
}
