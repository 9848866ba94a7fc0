//! The library's context guard and object queries, for the drop-in layer.
//!
//! The layer guards calls that it only passes to the driver, so it cannot use [`Gl`](crate::Gl), which needs GL 3.3 and
//! creates an object in the context.

pub use crate::sys::gl::inspect::{AnyContext, Storage};
