//! What glshare's tests and benchmarks share: contexts, stamped frames, and a count of heap allocations.

pub mod allocations;
pub mod app;
pub mod context;
pub mod driver;
#[cfg_attr(windows, path = "no_glx.rs")]
pub mod glx;
pub mod kernels;
pub mod library;
pub mod logs;
pub mod opencl;
pub mod rig;
pub mod stamp;
pub mod suite;
#[cfg(unix)]
pub mod wayland;
#[cfg(windows)]
pub mod wgl;
