//! Rings: slots that one side fills while the other uses earlier ones, so that each runs at its own pace.
//!
//! [`Device::ring_to_gl`](crate::Device::ring_to_gl) and [`Device::ring_from_gl`](crate::Device::ring_from_gl)
//! each give a [`Sender`] and a [`Receiver`]. Both can go to other
//! threads. GL's end needs a GL context there. The device's end needs none, and is bound to one stream.
//!
//! On the `External` route both ends work in the same memory. On the others the device has memory of its own, and
//! GL's end copies each frame that it sends or receives.
//!
//! ```
//! use glshare::ring::{Contents, Delivery};
//! use glshare::{Device, Format, Headless, Host, ImageDesc};
//!
//! let context = Headless::new()?;
//! let host = Host::new(context.gl())?;
//! let contents = Contents::new().texture(ImageDesc::new_2d(64, 64, Format::Rgba8));
//! let (mut sender, mut receiver) = host.ring_to_gl::<u32>(&contents, Delivery::Fifo, 2, &())?;
//!
//! let worker = std::thread::spawn(move || {
//!     (0..10).try_for_each(|number| {
//!         let mut draft = sender.acquire()?;
//!         draft.views().texture(0)?.clear([f64::from(number) / 10.0, 0.0, 0.0, 1.0])?;
//!         draft.finish(number)
//!     })
//! });
//! for number in 0..10 {
//!     let frame = receiver.advance()?;
//!     assert_eq!(*frame.payload(), number);
//!     // Draw with frame.texture_name(0)? here.
//! }
//! worker.join().unwrap()?;
//! # Ok::<(), glshare::Error>(())
//! ```

#[cfg(import)]
pub(crate) mod peer;
mod receiver;
mod sender;
mod side;

pub use self::receiver::{Frame, Receiver};
pub use self::sender::{Draft, DraftViews, Sender};
pub use self::side::Side;
pub use crate::engine::ring::{Contents, Delivery};
