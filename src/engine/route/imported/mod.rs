//! The route for objects whose memory something else allocated, such as a camera, a decoder or another process.
//!
//! No driver orders GL's and the device's use of such memory, so the host waits for each side in turn where it must.
//! There are two kinds of object: a [`frame`], which GL and the device each reach by the best `Way` that works for them,
//! and a texture over an [`egl_image`] that the device opens too.

mod android;
pub(in crate::engine) mod desc;
mod device_side;
pub(in crate::engine) mod egl_image;
mod file;
pub(in crate::engine) mod frame;
mod gl_side;
mod link;
mod memory;
mod mirror;
pub(in crate::engine) mod source;

pub(in crate::engine) use link::{Imported, ImportedPhases};
