//! GL's end of a ring between processes. Its process has no GPU device, so the CPU device does any copying.

use bytemuck::Pod;

use super::backend::HostBackend;
use crate::api::ring::peer::Peer;
use crate::api::ring::{Contents, Delivery, Receiver, Sender};
use crate::engine::{self, ring::peer::Side};
use crate::sys::gl::Gl;
use crate::types::Result;

impl Peer {
    /// GL's end of a ring that the other process's device fills.
    pub fn receive_from_device<P: Pod + Send>(self, gl: &Gl) -> Result<Receiver<Gl, P>> {
        Ok(Receiver::new(self.core.receive(gl_side(gl))?, ()))
    }

    /// GL's end of a ring that it fills. The other process calls [`receive_from_gl`](Self::receive_from_gl).
    pub fn send_to_device<P: Pod + Send>(
        self,
        gl: &Gl,
        contents: &Contents,
        delivery: Delivery,
        depth: usize,
    ) -> Result<Sender<Gl, P>> {
        Ok(Sender::new(self.core.send(gl_side(gl), contents.plan(delivery, depth))?, ()))
    }
}

pub(crate) fn gl_side(gl: &Gl) -> Result<Side> {
    engine::Device::new(gl.context(), HostBackend::shared()).map(Side::Gl)
}
