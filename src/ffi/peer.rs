//! One end of a ring between processes, on a side that is chosen at run time.

use std::sync::Arc;

use bytemuck::Pod;
use opencl3::command_queue::CommandQueue;

use super::device::{AnyDevice, AnyStream};
use super::ring::{RingEnd, Role};
use crate::api::Device;
use crate::api::ring::peer::Peer;
use crate::devices::host::{self, Host};
use crate::devices::{cuda, opencl, opencl::OpenCl};
use crate::engine::ring::peer::Side;
use crate::engine::ring::{Contents, Delivery};
use crate::sys::gl::Gl;
use crate::types::{Result, TOKEN, ensure};

/// Which end of a ring this process has. Only GL's end needs a GL context.
pub struct PeerSide(Side);

impl PeerSide {
    /// GL's end.
    pub fn gl(gl: &Gl) -> Result<Self> {
        host::gl_side(gl).map(Self)
    }

    /// The end of a device that this process already has.
    pub fn device(device: &AnyDevice, stream: AnyStream) -> Self {
        Self(Side::Device(device.core.backend.clone(), stream.0))
    }

    /// The CPU's end.
    pub fn host() -> Result<Self> {
        Ok(Self(Side::Device(Host::backend_of(&(), TOKEN)?, Host::queue(&(), TOKEN))))
    }

    /// CUDA's end, in the context of a `CUstream`. A default stream is that of the current context or, if none is
    /// current, of the primary context of the GPU numbered `gpu`.
    ///
    /// # Safety
    /// The stream and its context must outlive the ring.
    pub unsafe fn cuda(stream: usize, gpu: usize) -> Result<Self> {
        // SAFETY: the caller keeps the stream and its context alive.
        unsafe { cuda::without_gl(stream, gpu) }.map(|(backend, queue)| Self(Side::Device(backend, queue)))
    }

    /// CUDA's end, in the primary context of the GPU numbered `gpu`, whichever context is current.
    ///
    /// # Safety
    /// The stream must outlive the ring.
    pub unsafe fn cuda_primary(stream: usize, gpu: usize) -> Result<Self> {
        cuda::in_primary_context(stream, gpu).map(|(backend, queue)| Self(Side::Device(backend, queue)))
    }

    /// OpenCL's end on a `cl_command_queue`, and a reference to that queue, which must outlive the ring.
    ///
    /// # Safety
    /// The queue must be 0, which is an error, or alive.
    pub unsafe fn opencl(queue: usize) -> Result<(Self, Arc<CommandQueue>)> {
        ensure!(queue != 0, InvalidStream, "OpenCL's end of a ring between processes needs a cl_command_queue");
        // SAFETY: the caller guarantees that the queue is alive.
        let queue = Arc::new(unsafe { opencl::retain_queue(queue) }?);
        Ok((Self(Side::Device(OpenCl::backend_of(&queue, TOKEN)?, OpenCl::queue(&queue, TOKEN))), queue))
    }

    /// The stream that a device's end works on.
    pub fn stream(&self) -> AnyStream {
        match self.0 {
            Side::Gl(_) => AnyStream::default(),
            Side::Device(_, queue) => AnyStream(queue),
        }
    }
}

/// `side` is a result so that the other process is told if it could not be made. Both processes must use a payload of
/// the same size. The C library's is a `u64`.
impl<P: Pod + Send> RingEnd<P> {
    /// Makes the sender of a ring whose receiver is in the other process.
    pub fn send_to(
        peer: Peer,
        side: Result<PeerSide>,
        contents: &Contents,
        delivery: Delivery,
        depth: usize,
    ) -> Result<Self> {
        Ok(Self(Role::Sender(peer.core.send(side.map(|side| side.0), contents.plan(delivery, depth))?)))
    }

    /// Makes the receiver of a ring whose sender is in the other process.
    pub fn receive_from(peer: Peer, side: Result<PeerSide>) -> Result<Self> {
        Ok(Self(Role::Receiver(peer.core.receive(side.map(|side| side.0))?)))
    }
}
