//! The end that fills frames.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use bytemuck::Pod;

use super::channel::{Channel, Patience};
use super::end::End;
use super::slot::Slot;
use super::{Contents, Frame, Side};
use crate::backend::Resident;
use crate::device::Device;
use crate::route::Route;
use crate::share::{BufferView, BufferViewMut, TextureView, TextureViewMut};
use crate::sys::gl::Gl;
use crate::types::error::{Result, ensure, error, report};

/// The end of a ring that fills frames, each with a payload `P`. Dropping it tells the receiver, which still gets the
/// frames that were finished.
///
/// A device's end can go to another thread, and GL's cannot:
///
/// ```compile_fail,E0277
/// fn send(sender: glshare::ring::Sender<glshare::Gl>) {
///     std::thread::spawn(move || drop(sender));
/// }
/// ```
pub struct Sender<S: Side, P = ()> {
    /// The draft's slot lives here and not in the draft, so that forgetting the draft loses nothing.
    held: Option<Box<Slot>>,
    channel: Arc<Channel<P>>,
    end: S::End,
}

impl<S: Side, P> Sender<S, P> {
    pub(crate) fn new(end: S::End, channel: Arc<Channel<P>>) -> Self {
        Self { held: None, channel, end }
    }

    /// How frames travel. Only on `External` are they not copied.
    pub fn route(&self) -> Route {
        self.channel.route
    }

    /// Waits for a slot to fill. It fails with [`Disconnected`](crate::ErrorKind::Disconnected) once the receiver is
    /// gone.
    pub fn acquire(&mut self) -> Result<Draft<'_, S, P>> {
        self.acquire_within(Patience::Forever)?.ok_or_else(|| error!(Disconnected, "the ring has no slot"))
    }

    /// As [`acquire`](Self::acquire), but `None` if no slot is free in time.
    pub fn acquire_timeout(&mut self, timeout: Duration) -> Result<Option<Draft<'_, S, P>>> {
        self.acquire_within(Patience::For(timeout))
    }

    /// As [`acquire`](Self::acquire), but `None` if no slot is free now.
    pub fn try_acquire(&mut self) -> Result<Option<Draft<'_, S, P>>> {
        self.acquire_timeout(Duration::ZERO)
    }

    fn acquire_within(&mut self, patience: Patience) -> Result<Option<Draft<'_, S, P>>> {
        self.hold_within(patience)?;
        let contents = self.held.as_ref().map(|slot| slot.contents.clone());
        Ok(contents.map(|contents| Draft { sender: self, contents }))
    }

    /// Begins a draft, unless no slot is free in time.
    pub(crate) fn hold_within(&mut self, patience: Patience) -> Result<()> {
        let held = self.hold(patience);
        self.channel.watch(held).inspect(|()| self.channel.exchange.drop_skipped())
    }

    /// The objects of the draft that has begun.
    pub(crate) fn draft(&self) -> Option<Frame<'_, S>> {
        self.held.as_ref().map(|slot| Frame { slot, payload: &(), end: &self.end })
    }

    fn hold(&mut self, patience: Patience) -> Result<()> {
        self.end.enter(&self.channel)?;
        self.give_up(None)?;
        let Some(mut slot) = self.channel.exchange.take_free(patience)? else { return Ok(()) };
        let taken = self.end.prepare(&mut slot, false).and_then(|()| self.end.take(&mut slot));
        if taken.is_ok() {
            self.held = Some(slot);
        } else {
            self.channel.exchange.recycle(slot);
        }
        taken
    }

    /// Ends the draft, if there is one. It is published only with a payload, and only if that succeeds.
    pub(crate) fn give_up(&mut self, payload: Option<P>) -> Result<()> {
        let Some(mut slot) = self.held.take() else { return Ok(()) };
        let given = self.end.give(&mut slot, payload.is_some());
        if let (Some(payload), Ok(())) = (payload, &given) {
            return self.channel.watch(self.channel.exchange.publish(slot, payload));
        }
        self.channel.exchange.recycle(slot);
        self.channel.watch(given)
    }
}

impl<P> Sender<Gl, P> {
    /// Gives later drafts other contents. Frames in flight keep theirs, and a failure changes nothing.
    pub fn resize(&mut self, contents: &Contents) -> Result<()> {
        self.channel.watch(self.end.resize(&self.channel, contents))
    }
}

impl<S: Side, P> Drop for Sender<S, P> {
    fn drop(&mut self) {
        report("giving up a draft", self.give_up(None));
        self.channel.exchange.close();
    }
}

impl<S: Side, P> fmt::Debug for Sender<S, P> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Sender").field("route", &self.route()).field("depth", &self.channel.depth).finish()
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
        self.sender.give_up(Some(payload))
    }
}

impl<S: Side, P> Drop for Draft<'_, S, P> {
    fn drop(&mut self) {
        report("giving up a draft", self.sender.give_up(None));
    }
}

impl<P> Draft<'_, Gl, P> {
    /// The GL name of a texture, to render into. It differs from frame to frame.
    pub fn texture_name(&self, index: usize) -> Result<u32> {
        self.objects()?.texture_name(index)
    }

    /// The GL name of a buffer, to write with shaders, copies or `glReadPixels`. It differs from frame to frame.
    pub fn buffer_name(&self, index: usize) -> Result<u32> {
        self.objects()?.buffer_name(index)
    }

    fn objects(&self) -> Result<Frame<'_, Gl>> {
        self.sender.draft().ok_or_else(|| error!(InvalidArgument, "the draft has ended"))
    }
}

impl<D: Device, P> Draft<'_, D, P> {
    /// The frame's objects, for work on the ring's stream.
    pub fn views(&mut self) -> DraftViews<'_, D> {
        let Sender { held, end, .. } = &mut *self.sender;
        let (residents, lent) = held.as_mut().map(|slot| slot.lend()).unwrap_or_default();
        DraftViews { contents: &self.contents, residents, lent, stream: &end.stream }
    }
}

/// Lends each object of a [`Draft`] once, so that several can be written together.
pub struct DraftViews<'v, D: Device> {
    contents: &'v Contents,
    residents: &'v [Resident],
    lent: &'v mut [bool],
    stream: &'v D::Stream,
}

impl<'v, D: Device> DraftViews<'v, D> {
    /// A texture.
    pub fn texture(&mut self, index: usize) -> Result<TextureViewMut<'v, D>> {
        let resident = self.lend(self.contents.texture_place(index)?)?;
        Ok(TextureViewMut(TextureView::new(resident, self.stream)))
    }

    /// A buffer, as elements of `T`.
    pub fn buffer<T: Pod>(&mut self, index: usize) -> Result<BufferViewMut<'v, T, D>> {
        let resident = self.lend(self.contents.buffer_place::<T>(index)?)?;
        Ok(BufferViewMut(BufferView::new(resident, self.stream)))
    }

    fn lend(&mut self, place: usize) -> Result<&'v Resident> {
        let first = self.lent.get_mut(place).is_some_and(|lent| !std::mem::replace(lent, true));
        ensure!(first, InvalidArgument, "these views have lent that object already: call `views` again");
        Ok(&self.residents[place])
    }
}
