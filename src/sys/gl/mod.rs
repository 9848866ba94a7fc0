//! Everything that talks to GL. This layer validates GL objects; it knows nothing of devices.
//!
//! Every GL call goes through a [`Current`], which only the context guard hands out. Each function here puts back
//! whatever GL state it changes.

mod caps;
mod cleanup;
mod context;
mod copy;
mod create;
mod depth;
#[cfg(import)]
mod egl_image;
mod errors;
mod external;
mod fence;
mod formats;
#[cfg(import)]
mod frame;
mod framebuffer;
mod group;
#[cfg(feature = "headless")]
mod headless;
#[cfg(feature = "dynamic")]
pub(crate) mod inspect;
mod name;
mod object;
mod platform;
mod query;
mod readback;
mod residency;
mod state;
#[cfg(feature = "dynamic")]
mod storage;
mod transfer;

#[allow(warnings, unsafe_op_in_unsafe_fn, clippy::all, clippy::undocumented_unsafe_blocks)]
mod raw {
    include!(concat!(env!("OUT_DIR"), "/gl.rs"));
}

pub(crate) use caps::Uuid;
pub(crate) use cleanup::Needs;
pub use context::Gl;
pub(crate) use context::{Context, Current};
pub(crate) use copy::Copier;
pub(crate) use create::OwnedObject;
#[cfg(import)]
pub(crate) use egl_image::{DmaBuf, EglImage};
pub(crate) use external::{Semaphore, SemaphoreObjects};
pub(crate) use fence::Fence;
#[cfg(import)]
pub use frame::FrameTexture;
#[cfg(import)]
pub(crate) use frame::{Pinned, PlaneTexture};
#[cfg(feature = "headless")]
pub use headless::{Headless, HeadlessOptions, Profile};
#[cfg(feature = "dynamic")]
pub(crate) use object::GlBuffer;
pub(crate) use object::{GlImage, GlObject};
#[cfg(feature = "opencl")]
pub(crate) use platform::make_gl_symbols_global;
pub(crate) use query::Persistence;
pub(crate) use raw::Gl as Functions;
pub(crate) use transfer::PixelBuffer;
