//! OpenCL as a device, and what its views lend to kernels.

mod backend;
mod context;
mod convert;
mod device;
mod driver;
mod external;
mod gpu;
#[cfg(import)]
mod import;
mod memory;
mod queue;
mod registered;
mod view;

pub use device::OpenCl;
#[cfg(feature = "dynamic")]
pub(crate) use device::retain_queue;
pub use view::Mem;
