//! The lifetime-free core: objects, and their passage between GL and a device. Everything here is checked at run
//! time, and validated once for all back ends. The typed guards are thin skins over it.

#[cfg(import)]
mod bridge;
mod connection;
mod device;
mod handoff;
mod object;
mod progress;

#[cfg(import)]
pub(crate) use bridge::Bridge;
pub use device::Device;
pub(crate) use device::check_depth;
pub use handoff::Access;
pub(crate) use handoff::Objects;
pub use object::Object;
