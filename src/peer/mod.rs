//! A ring whose ends are in two processes.
//!
//! The socket carries the handshake and the descriptors. After that, frames are announced on a board in shared memory,
//! and the socket only wakes the other side, and tells when it is gone.

mod board;
mod device_side;
mod exchange;
mod gl_side;
mod message;
mod wire;

use std::os::unix::net::UnixStream;
use std::sync::Arc;
use std::time::Duration;

use bytemuck::Pod;

use self::exchange::{Opened, Remote};
use self::message::{Hello, Message, Plan};
use self::wire::Wire;
use crate::device::Device;
use crate::ring::{Channel, Contents, Delivery, Receiver, Sender};
use crate::route::Routing;
use crate::sys::gl::{Gl, Uuid};
use crate::types::error::{Result, ensure, error};

/// Another process, with which this one makes a [`ring`](crate::ring). One has GL, and the other a device: that one
/// needs no GL at all. The sender says what the frames hold, and each frame's [`contents`](crate::ring::Frame::contents)
/// tell the receiver.
///
/// When both are on one GPU with timeline semaphores, as CUDA and NVIDIA's GL are, they work in the same memory: the
/// `External` route. Otherwise each copies to or from sealed shared memory: the `Staged` route.
///
/// If the other process ends, sends nonsense, or keeps a call that has no timeout of its own waiting for longer than
/// [`timeout`](Self::timeout), the ring is [`Disconnected`](crate::ErrorKind::Disconnected). The receiver keeps its last
/// frame. GL and the device are never made to wait for the other process's work, only given what is complete. The other
/// process is trusted with the pixels, though, and the GPU's driver is given the descriptors that it sends.
///
/// A ring has at most 16 slots, 32 objects in a slot and 8 GiB in all. A payload has at most 256 bytes. It cannot be
/// resized: make a new one.
///
/// ```
/// use glshare::ring::{Contents, Delivery};
/// use glshare::{Format, Headless, Host, ImageDesc, Peer};
///
/// // One of these would go to another process.
/// let (here, there) = std::os::unix::net::UnixStream::pair()?;
/// let worker = std::thread::spawn(move || {
///     let contents = Contents::new().texture(ImageDesc::new_2d(64, 64, Format::Rgba8));
///     let mut sender = Peer::new(there).send_to_gl::<Host, u32>(&(), &contents, Delivery::Fifo, 2)?;
///     let mut draft = sender.acquire()?;
///     draft.views().texture(0)?.clear([1.0, 0.5, 0.0, 1.0])?;
///     draft.finish(7)
/// });
///
/// let context = Headless::new()?;
/// let mut receiver = Peer::new(here).receive_from_device::<u32>(context.gl())?;
/// assert_eq!(*receiver.advance()?.payload(), 7);
/// worker.join().unwrap()?;
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Debug)]
#[must_use]
pub struct Peer {
    wire: Wire,
    routing: Routing,
}

impl Peer {
    /// Takes a connected socket, which from now on carries nothing else.
    pub fn new(socket: UnixStream) -> Self {
        Self { wire: Wire { socket, timeout: Duration::from_secs(10) }, routing: Routing::Auto }
    }

    /// How long the other process may keep this one waiting, in the handshake or for a frame or a slot. The default is
    /// 10 seconds. A call with a timeout of its own just gives `None`, so a sender that may pause needs only that.
    pub fn timeout(mut self, timeout: Duration) -> Self {
        self.wire.timeout = timeout;
        self
    }

    /// The routes that this process agrees to.
    pub fn routing(self, routing: Routing) -> Self {
        Self { routing, ..self }
    }

    /// The device's end of a ring that it fills, on `stream`. The other process calls
    /// [`receive_from_device`](Self::receive_from_device).
    pub fn send_to_gl<D: Device, P: Pod + Send>(
        self,
        stream: &D::Stream,
        contents: &Contents,
        delivery: Delivery,
        depth: usize,
    ) -> Result<Sender<D, P>> {
        let plan = Plan { contents: contents.clone(), delivery, depth };
        self.connect(Some(plan), |meeting| device_side::open::<D>(meeting, stream), Sender::new)
    }

    /// GL's end of a ring that the other process's device fills.
    pub fn receive_from_device<P: Pod + Send>(self, gl: &Gl) -> Result<Receiver<Gl, P>> {
        self.connect(None, |meeting| gl_side::open(meeting, gl), Receiver::new)
    }

    /// GL's end of a ring that it fills. The other process calls [`receive_from_gl`](Self::receive_from_gl).
    pub fn send_to_device<P: Pod + Send>(
        self,
        gl: &Gl,
        contents: &Contents,
        delivery: Delivery,
        depth: usize,
    ) -> Result<Sender<Gl, P>> {
        let plan = Plan { contents: contents.clone(), delivery, depth };
        self.connect(Some(plan), |meeting| gl_side::open(meeting, gl), Sender::new)
    }

    /// The device's end of a ring that the other process's GL fills, for work on `stream`.
    pub fn receive_from_gl<D: Device, P: Pod + Send>(self, stream: &D::Stream) -> Result<Receiver<D, P>> {
        self.connect(None, |meeting| device_side::open::<D>(meeting, stream), Receiver::new)
    }

    fn connect<E, P: Pod + Send, R>(
        self,
        plan: Option<Plan>,
        open: impl FnOnce(&Meeting<'_>) -> Result<(E, Opened)>,
        wrap: fn(E, Arc<Channel<P>>) -> R,
    ) -> Result<R> {
        let sends = plan.is_some();
        let meeting = Meeting { wire: &self.wire, routing: self.routing, plan, payload_bytes: size_of::<P>() };
        // The other process is told the cause, if it still listens.
        let (end, opened) = match open(&meeting) {
            Ok(opened) => opened,
            Err(error) => return Err(self.wire.give_up(error)),
        };
        let (route, depth) = (opened.route, opened.places.len());
        let exchange = Box::new(Remote::new(self.wire, opened, sends));
        Ok(wrap(end, Arc::new(Channel { exchange, exporter: Arc::default(), route, depth })))
    }
}

/// What one side brings to the handshake.
struct Meeting<'a> {
    wire: &'a Wire,
    routing: Routing,
    /// The sender's.
    plan: Option<Plan>,
    payload_bytes: usize,
}

impl Meeting<'_> {
    /// Both sides say who they are. Gives the sender's plan, and the other side's GPU and driver.
    fn greet(&self, is_gl: bool, uuids: (Uuid, Uuid)) -> Result<(Plan, (Uuid, Uuid))> {
        let own = Hello { is_gl, uuids, payload_bytes: self.payload_bytes, plan: self.plan.clone() };
        own.check()?;
        self.wire.send(&Message::Hello(own.clone()), &[])?;
        let (Message::Hello(other), _) = self.wire.receive()? else { return Err(out_of_turn()) };
        let both = if is_gl { "GL's" } else { "a device's" };
        ensure!(other.is_gl != is_gl, InvalidArgument, "both processes ask for {both} end of the ring");
        ensure!(
            other.payload_bytes == own.payload_bytes,
            InvalidArgument,
            "the payload has {} bytes here and {} in the other process",
            own.payload_bytes,
            other.payload_bytes
        );
        match (own.plan, other.plan) {
            (Some(plan), None) | (None, Some(plan)) => Ok((plan, other.uuids)),
            (Some(_), Some(_)) => Err(error!(InvalidArgument, "both processes ask to send")),
            (None, None) => Err(error!(InvalidArgument, "both processes ask to receive")),
        }
    }
}

fn nonsense(what: impl std::fmt::Display) -> crate::Error {
    error!(Disconnected, "the other process broke the protocol: {what}")
}

fn out_of_turn() -> crate::Error {
    nonsense("it sent a message out of turn")
}
