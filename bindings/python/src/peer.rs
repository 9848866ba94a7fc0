//! Makes this process's end of a ring between two.

use std::os::fd::{FromRawFd, RawFd};
use std::os::unix::net::UnixStream;

use glshare::Peer;
use glshare::ffi::{PeerSide, RingEnd};
use pyo3::prelude::*;

use crate::context::current_gl;
use crate::desc::Plan;
use crate::guarded::call;
use crate::ring::{End, Ring};

/// A device's API, CUDA's number for its GPU, and its stream.
type DeviceSide = (String, usize, usize);

/// Shakes hands over a socket, which this takes over. Without a device this is GL's end. Without a plan it receives.
#[pyfunction]
pub(crate) fn connect(py: Python<'_>, fd: RawFd, device: Option<DeviceSide>, plan: Option<Plan>) -> PyResult<End> {
    // SAFETY: the package passes the descriptor of a socket that nothing else owns.
    let peer = Peer::new(unsafe { UnixStream::from_raw_fd(fd) });
    call(py, || {
        let side = match &device {
            None => current_gl().and_then(|gl| PeerSide::gl(&gl)),
            // SAFETY: the package keeps the stream alive until the end is closed.
            Some((api, gpu, stream)) if api == "cuda" => unsafe { PeerSide::cuda_primary(*stream, *gpu) },
            Some(_) => PeerSide::host(),
        };
        let end = match plan.as_ref().map(Plan::parts) {
            Some((contents, delivery, depth)) => RingEnd::send_to(peer, side, contents, delivery, depth),
            None => RingEnd::receive_from(peer, side),
        };
        Ok(End::new(Ring::Remote(end?), device.is_none()))
    })
}
