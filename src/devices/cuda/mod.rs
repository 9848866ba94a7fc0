//! CUDA as a device, and what its views lend to kernels.

mod accessor;
mod backend;
mod context;
mod convert;
mod device;
mod driver;
mod external;
mod gpu;
mod handles;
#[cfg(import)]
mod import;
mod launch;
mod memory;
mod queue;
mod registered;
mod sampler;
mod view;

pub use device::Cuda;
#[cfg(feature = "dynamic")]
pub(crate) use device::in_primary_context;
#[cfg(all(feature = "dynamic", import))]
pub(crate) use device::without_gl;
pub use gpu::Gpu;
pub use sampler::{Address, Filter, Sampler};
pub use view::{RawSlice, Surface, TextureObject};
#[cfg(feature = "dynamic")]
pub(crate) use {backend::context_of, context::current_context};
