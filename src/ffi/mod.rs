//! What the C library, the drop-in layer and the Python package share: a second thin skin over the engine.
//!
//! Here a device is chosen at run time, and a mapping, a step or a draft spans several calls. What the typed API proves
//! with lifetimes is therefore checked at each use. This module serves the bindings in this repository alone and changes
//! with them, so it is no part of the crate's API.

mod context;
mod device;
mod gl;
mod guard;
#[cfg(import)]
mod import;
mod kind;
mod object;
#[cfg(import)]
mod peer;
mod ping_pong;
mod ring;
mod transfers;
mod view;

pub use crate::engine::Access;
#[cfg(import)]
pub use crate::engine::import::FrameInfo;
pub use crate::engine::ring::Timeout;
pub use crate::engine::transfer::{ByteOffsets, Home, LinearMemory, Planes, Transfer, nv12_with_chroma};
pub use crate::hal::ElementType;
pub use context::{AnyHeadless, is_current};
pub use device::{AnyDevice, AnyStream, current_cuda_context, opencl_with_queue, wait_for_cuda_stream};
pub use gl::{AnyContext, Storage};
pub use guard::{Claimed, Guard, Refusal};
pub use kind::{Kind, most_levels};
pub use object::Object;
#[cfg(import)]
pub use peer::PeerSide;
pub use ping_pong::PingPong;
pub use ring::{Lent, Part, RingEnd};
pub use transfers::ObjectTransfer;
pub use view::{Snapshot, View};
