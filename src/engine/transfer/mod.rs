//! Copies between an image and a strided view of linear memory.
//!
//! A [`Transfer`] is what the caller asks for. [`Transfer::plan`] checks it against the image and the memory, and turns it
//! into the arguments of one conversion kernel, which the device then runs.

mod layout;
mod nv12;
mod run;
mod values;

pub use layout::Layout;
pub use nv12::{Nv12, YuvMatrix};
#[cfg(feature = "dynamic")]
pub(crate) use run::Plan;
pub use run::{Home, LinearMemory, Transfer};
#[cfg(feature = "cuda")]
pub(crate) use values::fill;
