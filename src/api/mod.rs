//! The typed API: a thin skin over the engine, which has all the logic.
//!
//! What it adds is types and borrows. They prove at compile time much of what the engine also checks at run time: that a
//! view does not outlive its mapping, that an object is not in a batch twice, and that only what was mapped for writing
//! is written.

mod batch;
mod buffer;
mod copy;
mod device;
mod frame;
#[cfg(import)]
pub mod import;
mod mapping;
mod ping_pong;
pub mod ring;
mod texture;
mod view;

pub use batch::{Batch, BatchViews, Reading, Shared, Writing};
pub use buffer::Buffer;
pub use copy::{CopyDestination, CopySource, Element};
pub use device::Device;
pub use mapping::Mapping;
pub use ping_pong::{PingPong, Step};
pub use texture::Texture;
pub use view::{BufferView, BufferViewMut, TextureView, TextureViewMut};
