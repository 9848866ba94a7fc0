//! The ends of a ring behind one pair of traits, whichever side they are on, with drafts that span calls.

use super::{AnyDevice, Kind, Patience, View};
use crate::ring::{Contents, Frame, Receiver, Sender, Side};
use crate::route::Route;
use crate::sys::gl::Gl;
use crate::types::error::{Result, ensure, error};

/// One of a frame's objects.
#[derive(Clone, Copy, Debug)]
pub enum Part {
    /// The texture with this number.
    Texture(usize),
    /// The buffer with this number.
    Buffer(usize),
}

/// One of a frame's objects, as an end has it.
pub enum Lent<'a> {
    /// At GL's end: its name.
    Gl(u32, Kind),
    /// At the device's end.
    Device(View<'a>),
}

/// What differs between GL's end and the device's.
pub trait AnySide: Side + Sized {
    fn lent<'a, P>(frame: Frame<'a, Self, P>, part: Part, writable: bool) -> Result<Lent<'a>>;

    fn resize_sender<P>(_: &mut Sender<Self, P>, _: &Contents) -> Result<()> {
        only_gl("resize a ring")
    }

    fn resize_receiver<P>(_: &mut Receiver<Self, P>, _: &Contents) -> Result<()> {
        only_gl("resize a ring")
    }

    fn copy_texture_to<P>(_: Frame<'_, Self, P>, _: usize, _: u32) -> Result<()> {
        only_gl("copy into a GL texture")
    }
}

fn only_gl(what: &str) -> Result<()> {
    Err(error!(InvalidArgument, "only GL's end can {what}, and this is the device's"))
}

impl AnySide for Gl {
    fn lent<'a, P>(frame: Frame<'a, Self, P>, part: Part, _: bool) -> Result<Lent<'a>> {
        let contents = frame.contents();
        Ok(match part {
            Part::Texture(index) => Lent::Gl(frame.texture_name(index)?, Kind::Texture(contents.textures()[index])),
            Part::Buffer(index) => Lent::Gl(frame.buffer_name(index)?, Kind::Buffer(contents.buffers()[index])),
        })
    }

    fn resize_sender<P>(sender: &mut Sender<Self, P>, contents: &Contents) -> Result<()> {
        sender.resize(contents)
    }

    fn resize_receiver<P>(receiver: &mut Receiver<Self, P>, contents: &Contents) -> Result<()> {
        receiver.resize(contents)
    }

    fn copy_texture_to<P>(frame: Frame<'_, Self, P>, index: usize, name: u32) -> Result<()> {
        frame.copy_texture_to(index, name)
    }
}

impl AnySide for AnyDevice {
    fn lent<'a, P>(frame: Frame<'a, Self, P>, part: Part, writable: bool) -> Result<Lent<'a>> {
        let (resident, stream) = match part {
            Part::Texture(index) => frame.texture(index).map(|view| (view.resident, view.stream)),
            Part::Buffer(index) => frame.buffer::<u8>(index).map(|view| (view.resident, view.stream)),
        }?;
        Ok(Lent::Device(View::new(resident, *stream, writable)))
    }
}

/// Either end of a ring.
pub trait Holding {
    /// How frames travel.
    fn route(&self) -> Route;
    /// An object of the draft that has begun, or of the frame that was received last.
    fn lent(&self, part: Part) -> Result<Lent<'_>>;
    /// Gives later drafts other contents. Only GL's end can.
    fn resize(&mut self, contents: &Contents) -> Result<()>;
}

/// A [`Sender`].
pub trait Sending<P>: Holding {
    /// Begins a draft, unless no slot is free in time.
    fn begin(&mut self, patience: Patience) -> Result<bool>;
    /// Ends the draft. It is published only with a payload.
    fn end(&mut self, payload: Option<P>) -> Result<()>;
}

/// A [`Receiver`].
pub trait Receiving<P>: Holding {
    /// Moves on to a new frame and gives its payload, unless there is none in time.
    fn receive(&mut self, patience: Patience) -> Result<Option<&P>>;
    /// Has GL copy one of the frame's textures into the app's own.
    fn copy_texture_to(&self, index: usize, gl_name: u32) -> Result<()>;
}

fn draft<S: Side, P>(sender: &Sender<S, P>) -> Result<Frame<'_, S>> {
    sender.draft().ok_or_else(|| error!(InvalidArgument, "the sender has no draft: acquire one first"))
}

fn frame<S: Side, P>(receiver: &Receiver<S, P>) -> Result<Frame<'_, S, P>> {
    receiver.current().ok_or_else(|| error!(InvalidArgument, "the receiver has no frame yet: advance it first"))
}

impl<S: AnySide, P> Holding for Sender<S, P> {
    fn route(&self) -> Route {
        Sender::route(self)
    }

    fn lent(&self, part: Part) -> Result<Lent<'_>> {
        S::lent(draft(self)?, part, true)
    }

    fn resize(&mut self, contents: &Contents) -> Result<()> {
        S::resize_sender(self, contents)
    }
}

impl<S: AnySide, P> Sending<P> for Sender<S, P> {
    fn begin(&mut self, patience: Patience) -> Result<bool> {
        ensure!(self.draft().is_none(), StillMapped, "a draft has begun: finish or cancel it first");
        self.hold_within(patience).map(|()| self.draft().is_some())
    }

    fn end(&mut self, payload: Option<P>) -> Result<()> {
        draft(self)?;
        self.give_up(payload)
    }
}

impl<S: AnySide, P> Holding for Receiver<S, P> {
    fn route(&self) -> Route {
        Receiver::route(self)
    }

    fn lent(&self, part: Part) -> Result<Lent<'_>> {
        S::lent(frame(self)?, part, false)
    }

    fn resize(&mut self, contents: &Contents) -> Result<()> {
        S::resize_receiver(self, contents)
    }
}

impl<S: AnySide, P> Receiving<P> for Receiver<S, P> {
    fn receive(&mut self, patience: Patience) -> Result<Option<&P>> {
        Ok(self.advance_within(patience)?.map(|frame| frame.payload()))
    }

    fn copy_texture_to(&self, index: usize, gl_name: u32) -> Result<()> {
        S::copy_texture_to(frame(self)?, index, gl_name)
    }
}
