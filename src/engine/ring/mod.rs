//! Rings: slots that one side fills while the other uses earlier ones.
//!
//! A ring has a [`Sender`] and a [`Receiver`], of which one is GL's end and the other the device's. A frame takes this
//! path:
//!
//! 1. The sender takes a free [`Slot`](slot::Slot) from the [`Exchange`](exchange::Exchange), and its
//!    [`End`](end::End) acquires the slot.
//! 2. The app fills the slot. The sender's end releases it, and the exchange publishes it.
//! 3. The receiver takes the slot from the exchange. GL's end copies the frame now, except on `External`.
//! 4. The receiver releases and recycles its previous slot, and then its end acquires the new one.
//!
//! The exchange only decides who gets which slot, in one process ([`local`]) or between two (`peer`). The ends do the
//! work on the GPU: see [`gl_objects`] for what that is on each route.

mod contents;
mod device_end;
mod end;
mod exchange;
mod gl_end;
mod gl_objects;
mod local;
#[cfg(import)]
pub(crate) mod peer;
mod receiver;
mod refill;
mod sender;
mod slot;

use std::sync::Arc;

use self::contents::Plan;
pub use self::contents::{Contents, Delivery};
use self::device_end::DeviceEnd;
use self::end::End;
pub(crate) use self::end::HeldSlot;
pub use self::exchange::Timeout;
use self::gl_end::GlEnd;
use self::local::Local;
pub(crate) use self::receiver::Receiver;
pub(super) use self::refill::LATENCY_BUDGET;
pub(crate) use self::sender::Sender;
use super::device::Device;
use crate::hal::Queue;
use crate::types::Result;

/// Which side fills a ring's frames.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Direction {
    ToGl,
    FromGl,
}

/// Makes both ends of a ring in this process. The device's end works on `queue`.
pub(crate) fn open<P: Send + 'static>(
    device: &Device,
    direction: Direction,
    plan: &Plan,
    queue: Queue,
) -> Result<(Sender<P>, Receiver<P>)> {
    plan.delivery.check_depth(plan.depth)?;
    let device_end = End::Device(DeviceEnd { paced: device.paced.clone(), ..DeviceEnd::new(&device.backend, queue)? });
    let (route, (gl_end, slots)) = GlEnd::new(device, plan)?;
    let (from_gl, in_place) = (direction == Direction::FromGl, gl_end.works_in_place());
    let exchange = Arc::new(Local::new(&device.backend, route, in_place, plan.delivery, from_gl, slots));
    let (sending, receiving) = if from_gl { (End::Gl(gl_end), device_end) } else { (device_end, End::Gl(gl_end)) };
    Ok((Sender::new(sending, exchange.clone()), Receiver::new(receiving, exchange)))
}
