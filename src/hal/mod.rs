//! What a device must supply to the engine: primitives, and no policy.
//!
//! Every device implements [`Backend`]. What only some devices can do has a trait of its own, which the back end gives
//! out if it has the capability: [`Registrar`], [`ExternalSharing`], [`HostPages`] and `Importer`. The traits are
//! object-safe, so the engine is compiled once and a device can be chosen at run time. Whatever they create is returned
//! as a value that owns it and frees it when dropped.
//!
//! The engine validates arguments before they get here. Every method leaves the thread's current device context as it
//! found it.

mod backend;
mod conversion;
#[cfg(import)]
mod import;
mod loss;
mod memory;
mod sharing;

#[cfg(any(feature = "cuda", feature = "opencl"))]
pub(crate) use backend::HostPages;
pub use backend::{Backend, Queue};
pub(crate) use backend::{DeviceInfo, Endpoint, Event, OwnedQueue, Resource};
pub use conversion::ElementType;
pub(crate) use conversion::{Arithmetic, Conversion, MOST_AT_ONCE, Operation, Parameters, encode};
#[cfg(import)]
pub(crate) use import::{Direction, ForeignMemory, Importer, PlaneImage};
#[cfg(import)]
pub use import::{Plane, Way};
pub(crate) use loss::{Loss, LossListener};
#[cfg(feature = "cuda")]
pub(crate) use memory::AccessorOwner;
pub use memory::DeviceMemory;
pub(crate) use memory::{Accessor, Linear, Memory};
pub(crate) use sharing::{ExternalSharing, Registrar, Registration, Semaphore};
