//! The three devices. Each implements the traits of `hal`, and adds its own methods to the API's views.
//!
//! A file with the same name has the same job in each:
//!
//! | File | Job |
//! |---|---|
//! | `mod.rs`, `device.rs` | The module's exports, and the public type that implements `Device`. |
//! | `driver.rs`, `gpu.rs` | The driver's entry points, and what is known about each GPU. |
//! | `backend.rs` | The core trait. |
//! | `queue.rs`, `memory.rs`, `convert.rs` | Queues and events, buffers and images, and the copy kernels. |
//! | `registered.rs`, `external.rs`, `import.rs` | One capability each. |
//! | `view.rs` | What views give to the app's kernels. |

#[cfg(feature = "cuda")]
pub mod cuda;
pub(crate) mod host;
#[cfg(feature = "opencl")]
pub mod opencl;
