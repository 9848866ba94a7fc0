//! The core as the C library, the drop-in layer and the Python package need it: a device that is chosen at run time,
//! and hand-offs that span calls. What the typed API proves with lifetimes is checked here when it is used.
//!
//! It serves the bindings in this repository alone, and changes with them: it is no part of the crate's API.

mod context;
mod device;
mod gl;
mod guard;
mod object;
mod ping_pong;
mod ring;
mod transfer;
mod view;

pub use crate::backend::ElementType;
pub use crate::raw::Access;
pub use crate::ring::channel::Patience;
pub use context::{AnyHeadless, is_current};
pub use device::{AnyDevice, AnyStream, current_cuda_context, opencl_with_queue};
pub use gl::{AnyContext, Storage};
pub use guard::{Claimed, Guard, Refusal};
pub use object::{Kind, Object};
pub use ping_pong::PingPong;
pub use ring::{Holding, Lent, Part, Receiving, Sending};
pub use transfer::{Home, Memory, Transfer};
pub use view::View;
