//! The engine: shared objects, and their hand-off between GL and a device.
//!
//! Everything here is checked at run time, and is written once for all devices over the traits of `hal`. The typed API
//! and `ffi` are two thin skins over it. Read it in this order:
//!
//! - [`state`] says who has an object, and [`handoff`] moves a batch of objects through those states in four phases.
//! - [`route`] has each route's part in the phases, and [`choice`] picks the route for a new object.
//! - [`object`] makes, checks and frees one object, and [`device`] holds what a device's objects share.
//! - [`rotation`] is the ping-pong, [`ring`] the rings, and [`transfer`] the copies. Each is built on hand-offs.

mod advice;
mod choice;
mod connect;
mod connection;
mod device;
mod handoff;
#[cfg(import)]
pub(crate) mod import;
mod object;
mod progress;
pub(crate) mod ring;
mod rotation;
mod route;
mod state;
#[cfg(feature = "dynamic")]
mod storage;
pub(crate) mod transfer;
mod trial;
mod watchdog;

pub(crate) use choice::Purpose;
pub use connection::Batch;
pub use device::Device;
pub use object::Object;
pub use rotation::{Burst, Keep};
pub(crate) use rotation::{FrameObjects, Rotation, Turn};
pub use state::Access;

// The engine ties nothing to a thread. GL's own rule, that a context must be current, is checked where it applies.
const _: () = {
    const fn is_send_and_sync<T: Send + Sync>() {}
    is_send_and_sync::<(Device, Object, ring::Sender<()>, ring::Receiver<()>)>();
};
