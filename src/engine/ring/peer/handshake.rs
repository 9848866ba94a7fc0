//! The start of the handshake, which is the same for both processes. `gl_side` and `device_side` have the rest.

use super::limits::out_of_turn;
use super::message::{Hello, Message};
use super::socket::Socket;
use crate::engine::ring::contents::Plan;
use crate::sys::gl::Uuid;
use crate::types::{Result, Routing, ensure, error};

/// What one side brings to the handshake.
pub(super) struct Handshake<'a> {
    pub(super) socket: &'a Socket,
    pub(super) routing: Routing,
    /// The ring that this process asks for, if it is the sender.
    pub(super) plan: Option<Plan>,
    pub(super) payload_bytes: usize,
}

impl Handshake<'_> {
    /// Both sides say who they are. Gives the sender's plan, and the other side's GPU and driver.
    pub(super) fn greet(&self, is_gl: bool, uuids: (Uuid, Uuid)) -> Result<(Plan, (Uuid, Uuid))> {
        let own = Hello { is_gl, uuids, payload_bytes: self.payload_bytes, plan: self.plan.clone() };
        own.check()?;
        self.socket.send(&Message::Hello(own.clone()), &[])?;
        let (Message::Hello(other), _) = self.socket.receive()? else { return Err(out_of_turn()) };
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
