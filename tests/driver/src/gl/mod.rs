//! The real GL context underneath, and the extensions that are added to it.

#![allow(non_snake_case, reason = "entry points have the names that GL gives them")]

mod context;
mod egl_image;
mod format;
mod gated;
mod interpose;
mod memory;
mod names;
mod probe;
mod scope;
mod semaphore;
mod storage;

pub use context::{Context, WindowSystem};
pub use format::Format;
pub use interpose::replacement;
pub use storage::Storage;
