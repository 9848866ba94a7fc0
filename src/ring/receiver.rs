//! The end that uses frames.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use bytemuck::Pod;

use super::channel::{Channel, Patience};
use super::end::End;
use super::slot::Slot;
use super::{Contents, Side};
use crate::device::Device;
use crate::route::Route;
use crate::share::{BufferView, TextureView};
use crate::sys::gl::Gl;
use crate::types::error::{Result, error, report};

/// The end of a ring that uses frames. It holds one at a time, which stays valid until the next is received, whatever
/// becomes of the sender. Dropping it tells the sender.
///
/// A window that shows a `Latest` ring calls [`try_advance`](Self::try_advance) and draws [`current`](Self::current).
pub struct Receiver<S: Side, P = ()> {
    held: Option<(Box<Slot>, P)>,
    channel: Arc<Channel<P>>,
    end: S::End,
}

impl<S: Side, P> Receiver<S, P> {
    pub(crate) fn new(end: S::End, channel: Arc<Channel<P>>) -> Self {
        Self { held: None, channel, end }
    }

    /// How frames travel. Only on `External` are they not copied.
    pub fn route(&self) -> Route {
        self.channel.route
    }

    /// Waits for a new frame, and lets go of the last one. It fails with
    /// [`Disconnected`](crate::ErrorKind::Disconnected) once the sender is gone and no frame is left.
    ///
    /// A `Fifo` on `External` returns a frame as soon as it is finished, and leaves waiting for its work to the GPU.
    pub fn advance(&mut self) -> Result<Frame<'_, S, P>> {
        self.advance_within(Patience::Forever)?.ok_or_else(|| error!(Disconnected, "the ring has no frame"))
    }

    /// As [`advance`](Self::advance), but `None` if there is no new frame in time. GL gets only frames whose work has
    /// completed, so it does not wait on the GPU either.
    pub fn advance_timeout(&mut self, timeout: Duration) -> Result<Option<Frame<'_, S, P>>> {
        self.advance_within(Patience::For(timeout))
    }

    /// As [`advance_timeout`](Self::advance_timeout), without waiting.
    pub fn try_advance(&mut self) -> Result<Option<Frame<'_, S, P>>> {
        self.advance_timeout(Duration::ZERO)
    }

    /// The frame that was received last.
    pub fn current(&self) -> Option<Frame<'_, S, P>> {
        self.held.as_ref().map(|(slot, payload)| Frame { slot, payload, end: &self.end })
    }

    pub(crate) fn advance_within(&mut self, patience: Patience) -> Result<Option<Frame<'_, S, P>>> {
        let received = self.receive(patience);
        let received = self.channel.watch(received)?;
        self.channel.exchange.drop_skipped();
        Ok(if received { self.current() } else { None })
    }

    fn receive(&mut self, patience: Patience) -> Result<bool> {
        self.end.enter(&self.channel)?;
        let Some(mut frame) = self.channel.exchange.take_ready(patience)? else { return Ok(false) };
        // This is dropped last, so that a destructor that panics cannot take the new frame's slot with it.
        let mut last_payload = None;
        let mut swap = || {
            self.end.prepare(&mut frame.0, true)?;
            // The last frame is given up before the new one is waited for, or that signal would wait too.
            self.let_go(&mut last_payload)?;
            self.end.take(&mut frame.0)
        };
        let swapped = swap();
        if swapped.is_ok() {
            self.held = Some(frame);
        } else {
            self.channel.exchange.put_back(frame);
        }
        swapped.map(|()| true)
    }

    fn let_go(&mut self, keep: &mut Option<P>) -> Result<()> {
        let Some((mut slot, payload)) = self.held.take() else { return Ok(()) };
        *keep = Some(payload);
        let given = self.end.give(&mut slot, false);
        self.channel.exchange.recycle(slot);
        given
    }
}

impl<P> Receiver<Gl, P> {
    /// Gives the sender's later drafts other contents. The frame on show and those in flight keep theirs, and a failure
    /// changes nothing. On `External` this does not wait for the device.
    pub fn resize(&mut self, contents: &Contents) -> Result<()> {
        self.channel.watch(self.end.resize(&self.channel, contents))
    }
}

impl<S: Side, P> Drop for Receiver<S, P> {
    fn drop(&mut self) {
        // Closed first, so that the sender cannot take a slot that may not have been given up in order.
        self.channel.exchange.close();
        report("letting go of a frame", self.let_go(&mut None));
    }
}

impl<S: Side, P> fmt::Debug for Receiver<S, P> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Receiver").field("route", &self.route()).field("depth", &self.channel.depth).finish()
    }
}

/// A received frame, to read. Dropping this changes nothing: the [`Receiver`] holds the frame.
pub struct Frame<'a, S: Side, P = ()> {
    pub(super) slot: &'a Slot,
    pub(super) payload: &'a P,
    pub(super) end: &'a S::End,
}

impl<'a, S: Side, P> Frame<'a, S, P> {
    /// What the sender finished it with.
    pub fn payload(&self) -> &'a P {
        self.payload
    }

    /// What this frame holds, which may be from before a resize.
    pub fn contents(&self) -> &'a Contents {
        &self.slot.contents
    }
}

impl<P> Frame<'_, Gl, P> {
    /// The GL name of a texture. It differs from frame to frame.
    pub fn texture_name(&self, index: usize) -> Result<u32> {
        Ok(self.end.object(self.slot, self.contents().texture_place(index)?)?.name())
    }

    /// The GL name of a buffer. It differs from frame to frame.
    pub fn buffer_name(&self, index: usize) -> Result<u32> {
        Ok(self.end.object(self.slot, self.contents().buffer_place::<u8>(index)?)?.name())
    }

    /// Has GL copy a texture into the app's own, for toolkits that want one fixed name. That must have the same target,
    /// size and format, and at least as many levels.
    pub fn copy_texture_to(&self, index: usize, gl_name: u32) -> Result<()> {
        self.end.copy_texture(self.slot, self.contents().texture_place(index)?, gl_name)
    }
}

impl<'a, D: Device, P> Frame<'a, D, P> {
    /// A texture, for work on the ring's stream.
    pub fn texture(&self, index: usize) -> Result<TextureView<'a, D>> {
        Ok(TextureView::new(self.slot.resident(self.contents().texture_place(index)?)?, &self.end.stream))
    }

    /// A buffer, as elements of `T`, for work on the ring's stream.
    pub fn buffer<T: Pod>(&self, index: usize) -> Result<BufferView<'a, T, D>> {
        Ok(BufferView::new(self.slot.resident(self.contents().buffer_place::<T>(index)?)?, &self.end.stream))
    }
}
