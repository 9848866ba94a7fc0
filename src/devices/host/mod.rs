//! The CPU as a device.

mod backend;
mod convert;
mod device;
#[cfg(import)]
mod import;
mod memory;
#[cfg(import)]
mod peer;
mod view;

pub use device::Host;
#[cfg(all(feature = "dynamic", import))]
pub(crate) use peer::gl_side;
