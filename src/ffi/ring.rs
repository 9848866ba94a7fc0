//! Either end of a ring as one type, with drafts that span calls.

use super::device::{AnyDevice, AnyStream};
use super::kind::Kind;
use super::view::View;
use crate::engine::ring::{self, Contents, Delivery, Direction, HeldSlot, Receiver, Sender, Timeout};
use crate::types::{Result, Route, ensure, error};

/// Names one of a frame's objects.
#[derive(Clone, Copy, Debug)]
pub enum Part {
    /// The texture with this number.
    Texture(usize),
    /// The buffer with this number.
    Buffer(usize),
}

/// One of a frame's objects, as an end has it.
pub enum Lent<'a> {
    /// GL's end has its name.
    Gl(u32, Kind),
    /// The device's end has a view of it.
    Device(View<'a>),
}

pub(super) enum Role<P> {
    Sender(Sender<P>),
    Receiver(Receiver<P>),
}

/// The sender or the receiver of a ring, on GL's side or the device's. `P` is each frame's payload.
pub struct RingEnd<P>(pub(super) Role<P>);

impl<P: Send + 'static> RingEnd<P> {
    /// Makes a ring, and gives its sender and its receiver. The device's end works on `stream`.
    pub fn pair(
        device: &AnyDevice,
        to_gl: bool,
        contents: &Contents,
        delivery: Delivery,
        depth: usize,
        stream: AnyStream,
    ) -> Result<(Self, Self)> {
        let direction = if to_gl { Direction::ToGl } else { Direction::FromGl };
        let (sender, receiver) = ring::open(&device.core, direction, &contents.plan(delivery, depth), stream.0)?;
        Ok((Self(Role::Sender(sender)), Self(Role::Receiver(receiver))))
    }

    /// Whether this is the end that fills frames.
    pub fn is_sender(&self) -> bool {
        matches!(self.0, Role::Sender(_))
    }

    /// How frames travel.
    pub fn route(&self) -> Route {
        match &self.0 {
            Role::Sender(sender) => sender.route(),
            Role::Receiver(receiver) => receiver.route(),
        }
    }

    /// Gives later drafts other contents. Only GL's end can do that.
    pub fn resize(&mut self, contents: &Contents) -> Result<()> {
        match &mut self.0 {
            Role::Sender(sender) => sender.resize(contents),
            Role::Receiver(receiver) => receiver.resize(contents),
        }
    }

    /// What the draft that has begun holds, or the frame that was received last.
    pub fn contents(&self) -> Result<&Contents> {
        self.held().map(|slot| &**slot.contents())
    }

    /// An object of the draft that has begun, or of the frame that was received last.
    pub fn lent(&self, part: Part) -> Result<Lent<'_>> {
        let slot = self.held()?;
        let contents = slot.contents();
        let (position, kind) = match part {
            Part::Texture(index) => (contents.texture_position(index)?, Kind::Texture(contents.textures()[index])),
            Part::Buffer(index) => (contents.buffer_position::<u8>(index)?, Kind::Buffer(contents.buffers()[index])),
        };
        Ok(match slot.queue() {
            Some(queue) => Lent::Device(View::new(&slot.memories()[position], queue, self.is_sender())),
            None => Lent::Gl(slot.gl_name(position)?, kind),
        })
    }

    /// Sender: begins a draft. Returns false if no slot is free in time.
    pub fn begin(&mut self, timeout: Timeout) -> Result<bool> {
        let sender = self.sender()?;
        ensure!(sender.draft().is_none(), StillMapped, "a draft has begun: finish or cancel it first");
        sender.begin(timeout)
    }

    /// Sender: ends the draft, and gives it to the receiver.
    pub fn publish(&mut self, payload: P) -> Result<()> {
        self.sender_with_draft()?.publish(payload)
    }

    /// Sender: ends the draft, so that the receiver never sees it.
    pub fn discard(&mut self) -> Result<()> {
        self.sender_with_draft()?.discard()
    }

    /// Receiver: moves on to a new frame and gives its payload, unless there is none in time.
    pub fn advance(&mut self, timeout: Timeout) -> Result<Option<&P>> {
        let Role::Receiver(receiver) = &mut self.0 else { return Err(wrong_end("sender", "receiver")) };
        Ok(if receiver.advance(timeout)? { receiver.frame().map(|(_, payload)| payload) } else { None })
    }

    /// GL's receiver: has GL copy one of the frame's textures into the app's own.
    pub fn copy_texture_to(&self, index: usize, gl_name: u32) -> Result<()> {
        if self.is_sender() {
            Err(wrong_end("sender", "receiver"))
        } else {
            self.held()?.copy_texture_to(index, gl_name)
        }
    }

    fn sender(&mut self) -> Result<&mut Sender<P>> {
        if let Role::Sender(sender) = &mut self.0 { Ok(sender) } else { Err(wrong_end("receiver", "sender")) }
    }

    fn sender_with_draft(&mut self) -> Result<&mut Sender<P>> {
        self.sender()?;
        self.held()?;
        self.sender()
    }

    fn held(&self) -> Result<HeldSlot<'_>> {
        let (slot, missing) = match &self.0 {
            Role::Sender(sender) => (sender.draft(), "the sender has no draft: acquire one first"),
            Role::Receiver(receiver) => {
                (receiver.frame().map(|(slot, _)| slot), "the receiver has no frame yet: advance it first")
            }
        };
        slot.ok_or_else(|| error!(InvalidArgument, "{missing}"))
    }
}

fn wrong_end(role: &str, wanted: &str) -> crate::types::Error {
    error!(InvalidArgument, "this end of the ring is the {role}: use the {wanted}")
}
