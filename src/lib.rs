//! Lets CUDA, OpenCL and the CPU work on OpenGL buffers and textures, safely, by the fastest route that works.
//!
//! | | |
//! |---|---|
//! | [`Gl`] | The GL context that is current on this thread. |
//! | [`Device`] | A compute API paired with a `Gl`: `Cuda`, `OpenCl` or [`Host`]. |
//! | [`Buffer`], [`Texture`] | A GL object that a device can use: the app's own, or the library's. |
//! | [`Mapping`] | A batch of objects that the device has for now, on one stream. It lends views. |
//! | [`PingPong`] | Objects in rotation: a step reads one and writes the next, and GL draws the newest. |
//! | [`ring`] | Slots that one side fills while the other uses earlier ones, on two threads, in either direction. |
//! | [`Route`] | How an object reaches its device. The library takes the best one that works. |
//!
//! The library never prints: it explains its choices through the [`log`] crate.
//!
//! # Features
//! - `cuda` (default): the `Cuda` device. Neither building nor running needs the CUDA toolkit.
//! - `opencl`: the `OpenCl` device. The ICD loader is loaded at run time.
//! - `headless`: `Headless`, a GL context that needs no window or display (Unix).
//! - `import`: frames that something else allocated, and `Peer`, a ring between processes (Linux and Android).
//! - `cli`: the `glshare` program, whose `doctor` says which routes work on a machine, and why others do not.
//!
//! # Stability
//! Traits are sealed, and enums and structs with public fields are `#[non_exhaustive]`. The types of cudarc, opencl3,
//! half and bytemuck are part of the API, so only a breaking release moves to an incompatible version of one.

#![warn(missing_docs)]

mod backend;
mod copy;
#[cfg(feature = "cuda")]
pub mod cuda;
mod device;
#[cfg(feature = "dynamic")]
#[doc(hidden)]
pub mod ffi;
mod host;
#[cfg(import)]
pub mod import;
#[cfg(feature = "opencl")]
pub mod opencl;
#[cfg(import)]
mod peer;
mod raw;
pub mod ring;
mod route;
mod share;
mod sys;
mod types;

pub use copy::{CopyDestination, CopySource, Element, Layout, Nv12, YuvMatrix};
#[cfg(feature = "cuda")]
#[doc(inline)]
pub use cuda::Cuda;
#[cfg(feature = "cuda")]
pub use cudarc;
pub use device::Device;
#[doc(no_inline)]
pub use half::f16;
pub use host::Host;
#[cfg(feature = "opencl")]
#[doc(inline)]
pub use opencl::OpenCl;
#[cfg(feature = "opencl")]
pub use opencl3;
#[cfg(import)]
pub use peer::Peer;
pub use share::{
    Batch, BatchViews, Buffer, BufferView, BufferViewMut, Mapping, PingPong, Reading, Shared, Step, Texture,
    TextureView, TextureViewMut, Writing,
};
pub use sys::gl::Gl;
#[cfg(all(feature = "headless", unix))]
pub use sys::gl::{Headless, HeadlessOptions, Profile};
pub use types::error::{Error, ErrorKind, Result};
pub use types::format::Format;
pub use types::route::{Route, Routing};
pub use types::shape::{ImageDesc, Target};

/// Compiles and runs the manual's programs.
#[cfg(doctest)]
#[doc = concat!(include_str!("../README.md"), include_str!("../docs/guide.md"))]
struct Manual;
