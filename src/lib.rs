//! Lets CUDA, OpenCL and the CPU work on OpenGL buffers and textures, safely, by the fastest route that works.
//!
//! Read the [guide] first. In this program, the CPU fills a vertex buffer. With `Cuda` in place of [`Host`], the view is a
//! kernel's argument.
//!
//! ```
//! use glshare::{Device, Headless, Host};
//!
//! let context = Headless::new()?; // For your own window's context, use `Gl::current`.
//! let host = Host::new(context.gl())?;
//! let mut points = host.create_buffer::<[f32; 2]>(2)?;
//!
//! let mut mapped = host.map(points.overwrite(), &())?;
//! mapped.views().as_mut_slice().copy_from_slice(&[[0.0, 1.0], [1.0, 0.0]]);
//! mapped.unmap()?;
//!
//! // GL has the buffer again. Draw with `points.gl_name()`, or read it back:
//! let mut seen = [[0.0; 2]; 2];
//! points.download(&mut seen)?;
//! assert_eq!(seen, [[0.0, 1.0], [1.0, 0.0]]);
//! # Ok::<(), glshare::Error>(())
//! ```
//!
//! | Type | What it is |
//! |---|---|
//! | [`Gl`] | A GL context, with all that share objects with it. |
//! | [`Device`] | A compute API paired with a `Gl`: `Cuda`, `OpenCl` or [`Host`]. |
//! | [`Buffer`], [`Texture`] | A GL object that a device can use: the app's own, or the library's. |
//! | [`Mapping`] | A batch of objects that the device has for now, on one stream. It lends views. |
//! | [`PingPong`] | Objects in rotation: a step reads one and writes the next, and GL draws the newest. |
//! | [`ring`] | Slots that one side fills while the other uses earlier ones, on two threads, in either direction. |
//! | [`Route`] | How an object reaches its device. The library takes the best one that works. |
//!
//! # Failures
//! Every call that can fail gives an [`Error`], whose [`ErrorKind`] says what kind of failure it is, and whose text says what
//! to do. Any call that does GL work can give `NoContext`, `WrongContext`, `ContextLost` or `DeviceLost`. The library never
//! panics or prints: it explains its choices through the [`log`] crate.
//!
//! # Features
//! - `cuda` (default): the `Cuda` device. Neither building nor running needs the CUDA toolkit.
//! - `opencl`: the `OpenCl` device. The ICD loader is loaded at run time.
//! - `headless`: `Headless`, a GL context that needs no window or display.
//! - `import`: frames that something else allocated, and `Peer`, a ring between processes (Linux and Android).
//! - `cli`: the `glshare` program, whose `doctor` says which routes work on a machine, and why others do not.
//!
//! # Stability
//! Traits are sealed, and enums and structs with public fields are `#[non_exhaustive]`. The types of cudarc, opencl3,
//! half and bytemuck are part of the API, so only a breaking release moves to an incompatible version of one.

#![warn(missing_docs)]
#![cfg_attr(docsrs, feature(doc_cfg))]

// The layers, from the top. Each imports only from those below it: see docs/architecture.md.
#[cfg(feature = "dynamic")]
#[doc(hidden)]
pub mod ffi;

mod devices;

mod api;

mod engine;

mod hal;

mod sys;

mod types;

pub use api::{
    Batch, BatchViews, Buffer, BufferView, BufferViewMut, CopyDestination, CopySource, Device, Element, Mapping,
    PingPong, Reading, Shared, Step, Texture, TextureView, TextureViewMut, Writing, ring,
};
#[cfg(import)]
pub use api::{import, ring::peer::Peer};
#[cfg(feature = "cuda")]
pub use cudarc;
#[cfg(feature = "cuda")]
#[doc(inline)]
pub use devices::cuda::{self, Cuda};
pub use devices::host::Host;
#[cfg(feature = "opencl")]
#[doc(inline)]
pub use devices::opencl::{self, OpenCl};
pub use engine::transfer::{Layout, Nv12, Yuv, YuvFormat, YuvMatrix};
pub use engine::{Burst, Keep};
#[doc(no_inline)]
pub use half::{bf16, f16};
#[cfg(feature = "opencl")]
pub use opencl3;
pub use sys::gl::Gl;
#[cfg(feature = "headless")]
pub use sys::gl::{Headless, HeadlessOptions, Profile};
pub use types::{Error, ErrorKind, Format, ImageDesc, Result, Route, Routing, Target};

// The first definition of a link counts, so these replace the guide's own, which are relative to the repository.
#[cfg(doc)]
#[doc = "[c]: https://docs.rs/crate/glshare/latest/source/docs/c.md"]
#[doc = "[copies]: https://docs.rs/crate/glshare/latest/source/docs/copies.md"]
#[doc = "[processes]: https://docs.rs/crate/glshare/latest/source/docs/processes.md"]
#[doc = "[python]: https://docs.rs/crate/glshare/latest/source/docs/python.md"]
#[doc = "[routes]: https://docs.rs/crate/glshare/latest/source/docs/routes.md"]
#[doc = "[troubleshooting]: https://docs.rs/crate/glshare/latest/source/docs/troubleshooting.md"]
#[doc = ""]
#[doc = include_str!("../docs/guide.md")]
pub mod guide {}

/// Compiles and runs the manual's programs.
#[cfg(doctest)]
#[doc = concat!(include_str!("../README.md"), include_str!("../docs/guide.md"), include_str!("../docs/copies.md"))]
struct Manual;
