//! The public face of a ring between processes. GL's two ends are made in `devices::host`, since they use the CPU device.

use std::os::unix::net::UnixStream;
use std::time::Duration;

use bytemuck::Pod;

use super::receiver::Receiver;
use super::sender::Sender;
use crate::api::device::Device;
use crate::engine::ring::peer::{self, Side};
use crate::engine::ring::{Contents, Delivery};
use crate::types::{Result, Routing, TOKEN};

/// Another process, with which this one makes a [`ring`](crate::ring). One has GL, and the other a device: that one
/// needs no GL at all. The sender says what the frames hold, and each frame's [`contents`](crate::ring::Frame::contents)
/// tell the receiver.
///
/// When both are on one GPU with timeline semaphores, as CUDA and NVIDIA's GL are, they work in the same memory: the
/// `External` route. Otherwise each copies to or from sealed shared memory: the `Staged` route.
///
/// If the other process ends, breaks the protocol, or keeps a call that has no timeout of its own waiting for longer than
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
    pub(crate) core: peer::Peer,
}

impl Peer {
    /// Takes a connected socket, which from now on carries nothing else.
    pub fn new(socket: UnixStream) -> Self {
        Self { core: peer::Peer::new(socket) }
    }

    /// How long the other process may keep this one waiting, in the handshake or for a frame or a slot. The default is
    /// 10 seconds. A call with a timeout of its own just gives `None`, so a sender that may pause needs only that.
    pub fn timeout(mut self, timeout: Duration) -> Self {
        self.core.set_timeout(timeout);
        self
    }

    /// The routes that this process agrees to.
    pub fn routing(mut self, routing: Routing) -> Self {
        self.core.routing = routing;
        self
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
        Ok(Sender::new(self.core.send(device_side::<D>(stream), contents.plan(delivery, depth))?, stream.clone()))
    }

    /// The device's end of a ring that the other process's GL fills, for work on `stream`.
    pub fn receive_from_gl<D: Device, P: Pod + Send>(self, stream: &D::Stream) -> Result<Receiver<D, P>> {
        Ok(Receiver::new(self.core.receive(device_side::<D>(stream))?, stream.clone()))
    }
}

fn device_side<D: Device>(stream: &D::Stream) -> Result<Side> {
    Ok(Side::Device(D::backend_of(stream, TOKEN)?, D::queue(stream, TOKEN)))
}
