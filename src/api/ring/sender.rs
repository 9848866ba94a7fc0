//! The typed end of a ring that fills frames, and the guard for a frame that is being filled.

use std::cell::Cell;
use std::fmt;
use std::marker::PhantomData;
use std::sync::Arc;
use std::time::Duration;

use bytemuck::Pod;

use super::side::Side;
use crate::api::device::Device;
use crate::api::view::{BufferView, BufferViewMut, TextureView, TextureViewMut};
use crate::engine::ring::{self, Contents, HeldSlot, Timeout};
use crate::hal::DeviceMemory;
use crate::sys::gl::Gl;
use crate::types::{Result, Route, ThreadBound, ensure, error, report};

/// The end of a ring that fills frames, each with a payload `P`. Dropping it tells the receiver, which still gets the
/// frames that were finished.
pub struct Sender<S: Side, P = ()> {
    core: ring::Sender<P>,
    /// This comes after `core`, which uses the stream until it is dropped.
    binding: S::Binding,
    /// Which of the draft's objects its views have lent. It is kept here so that a steady frame allocates nothing.
    lent: Vec<bool>,
    not_sync: PhantomData<Cell<()>>,
}

impl<S: Side, P> Sender<S, P> {
    pub(crate) fn new(core: ring::Sender<P>, binding: S::Binding) -> Self {
        Self { core, binding, lent: Vec::new(), not_sync: PhantomData }
    }

    /// How frames travel. Only on `External` are they not copied.
    pub fn route(&self) -> Route {
        self.core.route()
    }

    /// Waits for a slot to fill. It fails with [`Disconnected`](crate::ErrorKind::Disconnected) once the receiver is
    /// gone.
    pub fn acquire(&mut self) -> Result<Draft<'_, S, P>> {
        self.acquire_within(Timeout::Never)?.ok_or_else(|| error!(Disconnected, "the ring has no slot"))
    }

    /// As [`acquire`](Self::acquire), but `None` if no slot is free in time.
    pub fn acquire_timeout(&mut self, timeout: Duration) -> Result<Option<Draft<'_, S, P>>> {
        self.acquire_within(Timeout::After(timeout))
    }

    /// As [`acquire`](Self::acquire), but `None` if no slot is free now.
    pub fn try_acquire(&mut self) -> Result<Option<Draft<'_, S, P>>> {
        self.acquire_timeout(Duration::ZERO)
    }

    fn acquire_within(&mut self, timeout: Timeout) -> Result<Option<Draft<'_, S, P>>> {
        self.core.begin(timeout)?;
        let contents = self.core.draft().map(|slot| slot.contents().clone());
        Ok(contents.map(|contents| Draft { sender: self, contents }))
    }
}

impl<P> Sender<Gl, P> {
    /// Gives later drafts other contents. Frames in flight keep theirs, and a failure changes nothing.
    pub fn resize(&mut self, contents: &Contents) -> Result<()> {
        self.core.resize(contents)
    }
}

impl<S: Side, P> fmt::Debug for Sender<S, P> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Sender").field("route", &self.route()).field("depth", &self.core.depth()).finish()
    }
}

/// A frame that is being filled. What it holds at first is unspecified, so write all of it.
///
/// Only [`finish`](Self::finish) publishes it: one that is dropped, forgotten or unwound is never seen.
#[must_use = "a draft is published only when it is finished"]
pub struct Draft<'a, S: Side, P = ()> {
    sender: &'a mut Sender<S, P>,
    contents: Arc<Contents>,
}

impl<S: Side, P> Draft<'_, S, P> {
    /// What this frame holds, which follows the last resize.
    pub fn contents(&self) -> &Contents {
        &self.contents
    }

    /// Publishes the frame, as it will be once the work queued so far has run. It does not wait for that work, unless
    /// GL sends by the `Staged` route.
    pub fn finish(self, payload: P) -> Result<()> {
        self.sender.core.publish(payload)
    }
}

impl<S: Side, P> Drop for Draft<'_, S, P> {
    fn drop(&mut self) {
        report("discarding a draft", self.sender.core.discard());
    }
}

impl<P> Draft<'_, Gl, P> {
    /// The GL name of a texture, to render into. It is valid for this frame only.
    pub fn texture_name(&self, index: usize) -> Result<u32> {
        self.slot()?.gl_name(self.contents.texture_position(index)?)
    }

    /// The GL name of a buffer, to write with shaders, copies or `glReadPixels`. It is valid for this frame only.
    pub fn buffer_name(&self, index: usize) -> Result<u32> {
        self.slot()?.gl_name(self.contents.buffer_position::<u8>(index)?)
    }

    fn slot(&self) -> Result<HeldSlot<'_>> {
        self.sender.core.draft().ok_or_else(|| error!(InvalidArgument, "the draft has ended"))
    }
}

impl<D: Device, P> Draft<'_, D, P> {
    /// The frame's objects, for work on the ring's stream.
    pub fn views(&mut self) -> DraftViews<'_, D> {
        let Sender { core, binding, lent, .. } = &mut *self.sender;
        let memories = core.draft().map(HeldSlot::memories).unwrap_or_default();
        lent.clear();
        lent.resize(memories.len(), false);
        DraftViews { contents: &self.contents, memories, lent, stream: binding, thread: PhantomData }
    }
}

/// Lends each object of a [`Draft`] once, so that several can be written together.
pub struct DraftViews<'v, D: Device> {
    contents: &'v Contents,
    memories: &'v [DeviceMemory],
    lent: &'v mut [bool],
    stream: &'v D::Stream,
    thread: ThreadBound,
}

impl<'v, D: Device> DraftViews<'v, D> {
    /// A texture, to write.
    pub fn texture(&mut self, index: usize) -> Result<TextureViewMut<'v, D>> {
        let memory = self.lend(self.contents.texture_position(index)?)?;
        Ok(TextureViewMut(TextureView::new(memory, self.stream)))
    }

    /// A buffer, to write as elements of `T`.
    pub fn buffer<T: Pod>(&mut self, index: usize) -> Result<BufferViewMut<'v, T, D>> {
        let memory = self.lend(self.contents.buffer_position::<T>(index)?)?;
        Ok(BufferViewMut(BufferView::new(memory, self.stream)))
    }

    fn lend(&mut self, position: usize) -> Result<&'v DeviceMemory> {
        let first = self.lent.get_mut(position).is_some_and(|lent| !std::mem::replace(lent, true));
        ensure!(first, InvalidArgument, "these views have lent that object already: call `views` again");
        Ok(&self.memories[position])
    }
}
