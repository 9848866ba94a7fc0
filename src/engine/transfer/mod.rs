//! Copies between a shared object and linear memory.
//!
//! A [`Transfer`] is what the caller asks for. [`Transfer::plan`] checks it against the object and the memory, and turns
//! it into the arguments of a conversion kernel. A [`Launcher`] then has the device run one plan or many.

mod host_memory;
mod launch;
mod layout;
mod linear;
mod nv12;
mod on_host;
mod plan;
mod values;
mod yuv;

pub(crate) use launch::Launcher;
pub use layout::Layout;
pub use linear::{Home, LinearMemory, Planes};
pub use nv12::Nv12;
#[cfg(feature = "dynamic")]
pub use nv12::nv12_with_chroma;
#[cfg(feature = "dynamic")]
pub(crate) use plan::Plan;
pub use plan::{ByteOffsets, Transfer};
#[cfg(feature = "cuda")]
pub(crate) use values::fill;
pub use yuv::{Yuv, YuvFormat, YuvMatrix};
