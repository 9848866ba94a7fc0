//! The typed end of a ring that uses frames, and the frame that it lends.

use std::cell::Cell;
use std::fmt;
use std::marker::PhantomData;
use std::time::Duration;

use bytemuck::Pod;

use super::side::Side;
use crate::api::device::Device;
use crate::api::view::{BufferView, TextureView};
use crate::engine::ring::{self, Contents, HeldSlot, Timeout};
use crate::sys::gl::Gl;
use crate::types::{Result, Route, ThreadBound, error};

/// The end of a ring that uses frames. It holds one at a time, which stays valid until the next is received, whatever
/// becomes of the sender. Dropping it tells the sender.
///
/// A window that shows a `Latest` ring calls [`try_advance`](Self::try_advance) and draws [`current`](Self::current).
pub struct Receiver<S: Side, P = ()> {
    core: ring::Receiver<P>,
    /// This comes after `core`, which uses the stream until it is dropped.
    binding: S::Binding,
    not_sync: PhantomData<Cell<()>>,
}

impl<S: Side, P> Receiver<S, P> {
    pub(crate) fn new(core: ring::Receiver<P>, binding: S::Binding) -> Self {
        Self { core, binding, not_sync: PhantomData }
    }

    /// How frames travel. Only on `External` are they not copied.
    pub fn route(&self) -> Route {
        self.core.route()
    }

    /// Waits for a new frame, and lets go of the last one. It fails with
    /// [`Disconnected`](crate::ErrorKind::Disconnected) once the sender is gone and no frame is left.
    ///
    /// A `Fifo` on `External` returns a frame as soon as it is finished, and leaves waiting for its work to the GPU.
    pub fn advance(&mut self) -> Result<Frame<'_, S, P>> {
        self.advance_within(Timeout::Never)?.ok_or_else(|| error!(Disconnected, "the ring has no frame"))
    }

    /// As [`advance`](Self::advance), but `None` if there is no new frame in time. GL gets only frames whose work has
    /// completed, so it does not wait on the GPU either.
    pub fn advance_timeout(&mut self, timeout: Duration) -> Result<Option<Frame<'_, S, P>>> {
        self.advance_within(Timeout::After(timeout))
    }

    /// As [`advance_timeout`](Self::advance_timeout), without waiting.
    pub fn try_advance(&mut self) -> Result<Option<Frame<'_, S, P>>> {
        self.advance_timeout(Duration::ZERO)
    }

    /// The frame that was received last.
    pub fn current(&self) -> Option<Frame<'_, S, P>> {
        self.core.frame().map(|(slot, payload)| Frame { slot, payload, binding: &self.binding, thread: PhantomData })
    }

    fn advance_within(&mut self, timeout: Timeout) -> Result<Option<Frame<'_, S, P>>> {
        Ok(if self.core.advance(timeout)? { self.current() } else { None })
    }
}

impl<P> Receiver<Gl, P> {
    /// Gives the sender's later drafts other contents. The frame on show and those in flight keep theirs, and a failure
    /// changes nothing. On `External` this does not wait for the device.
    pub fn resize(&mut self, contents: &Contents) -> Result<()> {
        self.core.resize(contents)
    }
}

impl<S: Side, P> fmt::Debug for Receiver<S, P> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Receiver").field("route", &self.route()).field("depth", &self.core.depth()).finish()
    }
}

/// A received frame, to read. Dropping this changes nothing: the [`Receiver`] holds the frame.
pub struct Frame<'a, S: Side, P = ()> {
    slot: HeldSlot<'a>,
    payload: &'a P,
    binding: &'a S::Binding,
    thread: ThreadBound,
}

impl<'a, S: Side, P> Frame<'a, S, P> {
    /// The value that the sender published the frame with.
    pub fn payload(&self) -> &'a P {
        self.payload
    }

    /// What this frame holds, which may be from before a resize.
    pub fn contents(&self) -> &'a Contents {
        self.slot.contents()
    }
}

impl<P> Frame<'_, Gl, P> {
    /// The GL name of a texture. It is valid for this frame only.
    pub fn texture_name(&self, index: usize) -> Result<u32> {
        self.slot.gl_name(self.contents().texture_position(index)?)
    }

    /// The GL name of a buffer. It is valid for this frame only.
    pub fn buffer_name(&self, index: usize) -> Result<u32> {
        self.slot.gl_name(self.contents().buffer_position::<u8>(index)?)
    }

    /// Has GL copy a texture into the app's own, for toolkits that want one fixed name. That must have the same target,
    /// size and format, and at least as many levels.
    pub fn copy_texture_to(&self, index: usize, gl_name: u32) -> Result<()> {
        self.slot.copy_texture_to(index, gl_name)
    }
}

impl<'a, D: Device, P> Frame<'a, D, P> {
    /// A texture, for work on the ring's stream.
    pub fn texture(&self, index: usize) -> Result<TextureView<'a, D>> {
        Ok(TextureView::new(&self.slot.memories()[self.contents().texture_position(index)?], self.binding))
    }

    /// A buffer, as elements of `T`, for work on the ring's stream.
    pub fn buffer<T: Pod>(&self, index: usize) -> Result<BufferView<'a, T, D>> {
        Ok(BufferView::new(&self.slot.memories()[self.contents().buffer_position::<T>(index)?], self.binding))
    }
}
