//! Frames that something else allocated, such as a camera, a decoder or another process, in GL and on a device.
//!
//! A [`Source`] is the memory and its [`FrameDesc`]. [`Device::import`](crate::Device::import) tries each side's
//! [`Way`]s into it, best first, and gives an [`Imported`], which is used for frame after frame.
//!
//! ```
//! use glshare::import::{Fourcc, FrameDesc, Plane, Source};
//! use glshare::{Device, Headless, Host};
//!
//! let context = Headless::new()?;
//! let host = Host::new(context.gl())?;
//! let mut rows = [1, 2, 0, 0, 3, 4];
//! let desc = FrameDesc::new(Fourcc::R8, 2, 2).with_planes(&[Plane::new(0, 4)]);
//! // SAFETY: `rows` outlives the frame, and nothing else uses it meanwhile.
//! let mut frame = host.import(unsafe { Source::host(desc, rows.as_mut_slice().into()) })?;
//! // Bind frame.textures()[0] and draw.
//! assert_eq!(host.map(frame.read(), &())?.views().as_slice()[4], 3);
//! # Ok::<(), glshare::Error>(())
//! ```

mod android;
mod choice;
mod desc;
mod device_side;
mod file;
mod frame;
mod gl_side;
mod memory;
mod mirror;
mod source;
mod texture;

pub use crate::backend::{Plane, Way};
pub use crate::sys::gl::FrameTexture;
pub use desc::{Fourcc, FrameDesc};
pub use frame::Imported;
pub use source::Source;
pub(crate) use texture::over_egl_image;
