//! A ring whose ends are in two processes.
//!
//! A Unix socket carries the [`handshake`] and the file descriptors. After that, frames are announced in shared memory
//! ([`shared_slots`]), and the socket only wakes the other process and tells when it has gone. Each process has its own
//! half of the exchange ([`remote`]).

mod device_side;
mod gl_side;
mod handshake;
mod limits;
mod message;
mod remote;
mod shared_slots;
mod socket;

use std::os::unix::net::UnixStream;
use std::sync::Arc;
use std::time::Duration;

use bytemuck::Pod;

use self::handshake::Handshake;
use self::remote::Remote;
use self::socket::Socket;
use super::contents::Plan;
use super::end::End;
use super::receiver::Receiver;
use super::sender::Sender;
use crate::engine::device::Device;
use crate::hal::{Backend, Queue};
use crate::types::{Result, Routing};

/// Which end of the ring this process has.
pub(crate) enum Side {
    /// GL's end. The device is the CPU, which on `Staged` copies between the shared memory and GL.
    Gl(Device),
    /// The device's end, which works on this queue.
    Device(Arc<dyn Backend>, Queue),
}

/// The socket to the other process, before the handshake.
#[derive(Debug)]
pub(crate) struct Peer {
    socket: Socket,
    pub(crate) routing: Routing,
}

impl Peer {
    pub(crate) fn new(socket: UnixStream) -> Self {
        Self { socket: Socket { socket, timeout: Duration::from_secs(10) }, routing: Routing::Auto }
    }

    pub(crate) fn set_timeout(&mut self, timeout: Duration) {
        self.socket.timeout = timeout;
    }

    /// `side` is a result so that the other process is told if it could not be made.
    pub(crate) fn send<P: Pod + Send>(self, side: Result<Side>, plan: Plan) -> Result<Sender<P>> {
        self.connect(side, Some(plan)).map(|(end, exchange)| Sender::new(end, exchange))
    }

    pub(crate) fn receive<P: Pod + Send>(self, side: Result<Side>) -> Result<Receiver<P>> {
        self.connect(side, None).map(|(end, exchange)| Receiver::new(end, exchange))
    }

    fn connect<P: Pod + Send>(self, side: Result<Side>, plan: Option<Plan>) -> Result<(End, Arc<Remote<P>>)> {
        let sends = plan.is_some();
        let handshake = Handshake { socket: &self.socket, routing: self.routing, plan, payload_bytes: size_of::<P>() };
        let opened = side.and_then(|side| match side {
            Side::Gl(host) => gl_side::open(&handshake, &host).map(|(end, ring)| (End::Gl(end), ring)),
            Side::Device(backend, queue) => {
                device_side::open(&handshake, &backend, queue).map(|(end, ring)| (End::Device(end), ring))
            }
        });
        match opened {
            Ok((end, ring)) => Ok((end, Arc::new(Remote::new(self.socket, ring, sends)))),
            Err(error) => Err(self.socket.abort(error)),
        }
    }
}
