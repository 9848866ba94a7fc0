//! Rings: slots that one side fills while the other uses earlier ones, so that each runs at its own pace.
//!
//! [`Device::ring_to_gl`] and [`Device::ring_from_gl`] each give a [`Sender`] and a [`Receiver`]. The GL end stays on
//! GL's thread. The device's end is `Send`, needs no GL context, and is bound to one stream.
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

pub(crate) mod channel;
mod contents;
mod device_end;
mod end;
mod gl_end;
mod gl_side;
mod local;
mod receiver;
mod sender;
mod slot;

use std::sync::Arc;

use self::local::Local;
use crate::device::Device;
use crate::raw;
use crate::sys::gl::Gl;
use crate::types::error::Result;
use crate::types::sealed::{Sealed, TOKEN};

pub(crate) use channel::Channel;
pub(crate) use device_end::DeviceEnd;
pub(crate) use gl_end::GlEnd;
#[cfg(import)]
pub(crate) use {
    channel::{Attempt, Exchange, Next, Patience},
    gl_side::GlSide,
    slot::Slot,
};

pub use contents::Contents;
pub use receiver::{Frame, Receiver};
pub use sender::{Draft, DraftViews, Sender};

/// Which frames the receiver gets.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Delivery {
    /// Every frame, in order. The sender waits while the ring is full. It takes a depth of 2 or more.
    Fifo,
    /// The newest frame whose work has completed; older ones are skipped. The sender waits only for its own work, and
    /// [`Receiver::try_advance`] for nothing. It takes a depth of 3 or more. A device that receives while its work on
    /// the last frame still runs holds two slots, so it needs 4 to leave the sender free.
    Latest,
}

impl Delivery {
    pub(crate) fn check_depth(self, depth: usize) -> Result<()> {
        match self {
            Self::Fifo => raw::check_depth(depth, 2, "a Fifo ring"),
            // One frame on show, one complete and waiting, and one being made.
            Self::Latest => raw::check_depth(depth, 3, "a Latest ring"),
        }
    }
}

/// Who is at one end of a ring: [`Gl`], or a [`Device`].
pub trait Side: Sealed {
    #[doc(hidden)]
    type End: end::End;
}

impl Sealed for Gl {}
impl Side for Gl {
    type End = GlEnd;
}

impl<D: Device> Side for D {
    type End = DeviceEnd<D>;
}

/// Makes both ends of a ring, and what lies between them.
fn open<D: Device, P: Send + 'static>(
    device: &D,
    contents: &Contents,
    delivery: Delivery,
    depth: usize,
    stream: &D::Stream,
    from_gl: bool,
) -> Result<(DeviceEnd<D>, GlEnd, Arc<Channel<P>>)> {
    delivery.check_depth(depth)?;
    let core = device.core(TOKEN);
    let device_end = DeviceEnd::new(&core.api, stream)?;
    let (gl_end, slots) = GlEnd::new(core, contents, delivery, depth)?;
    let route = gl_end.route();
    let exchange = Box::new(Local::new(route, delivery, from_gl, slots));
    Ok((device_end, gl_end, Arc::new(Channel { exchange, exporter: core.exporter.clone(), route, depth })))
}

pub(crate) fn to_gl<D: Device, P: Send + 'static>(
    device: &D,
    contents: &Contents,
    delivery: Delivery,
    depth: usize,
    stream: &D::Stream,
) -> Result<(Sender<D, P>, Receiver<Gl, P>)> {
    let (device_end, gl_end, channel) = open(device, contents, delivery, depth, stream, false)?;
    Ok((Sender::new(device_end, channel.clone()), Receiver::new(gl_end, channel)))
}

pub(crate) fn from_gl<D: Device, P: Send + 'static>(
    device: &D,
    contents: &Contents,
    delivery: Delivery,
    depth: usize,
    stream: &D::Stream,
) -> Result<(Sender<Gl, P>, Receiver<D, P>)> {
    let (device_end, gl_end, channel) = open(device, contents, delivery, depth, stream, true)?;
    Ok((Sender::new(gl_end, channel.clone()), Receiver::new(device_end, channel)))
}
