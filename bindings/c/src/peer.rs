//! The C functions that make one end of a ring between processes. They exist on every system, and work on Linux and
//! Android.

#![cfg_attr(not(import), allow(unused))]

use std::ffi::c_void;

use glshare::ffi::{self, RingEnd};

use crate::arguments::{Out, Versioned};
use crate::device::{self, GLSHARE_API_CUDA, GLSHARE_API_OPENCL, Streams};
use crate::handles;
use crate::ring::{Ring, glshare_ring, glshare_ring_desc};
use crate::status::{call, glshare_status, on_linux};

/// This process's end of a ring between processes.
#[repr(C)]
pub struct glshare_peer_desc {
    pub size: usize,
    /// The stream that a device's end works on. On CUDA it also gives the context: stream 0 is that of the current
    /// context or, if none is current, of the first GPU's primary context. OpenCL needs a queue.
    pub stream: *mut c_void,
    /// How long the other process may keep this one waiting, in the handshake or in a call with GLSHARE_FOREVER. After
    /// that the ring is disconnected. The default is 10 seconds.
    pub timeout_ns: u64,
    /// 0 for GL's end, on the GL context that is current. A GLSHARE_API_ constant for a device's end, which needs no
    /// GL.
    pub api: u32,
    /// A GLSHARE_ROUTE_ constant, for the routes that this process agrees to.
    pub route: u32,
}

// SAFETY: the struct starts with its size, and holds integers and a pointer with no padding.
unsafe impl Versioned for glshare_peer_desc {
    const NAME: &str = "glshare_peer_desc";
}

#[cfg(import)]
impl glshare_peer_desc {
    /// The side is a result of its own, because the other process is told if it cannot be made.
    ///
    /// # Safety
    /// The stream, or for GL's end the GL context, must outlive the ring.
    unsafe fn side(&self) -> (glshare::Result<ffi::PeerSide>, Streams) {
        let stream = self.stream.expose_provenance();
        // SAFETY: the caller keeps the stream and the context alive.
        unsafe {
            match self.api {
                0 => (glshare::Gl::current().and_then(|gl| ffi::PeerSide::gl(&gl)), Streams::Host),
                GLSHARE_API_CUDA => (ffi::PeerSide::cuda(stream, 0), Streams::Cuda),
                GLSHARE_API_OPENCL => match ffi::PeerSide::opencl(stream) {
                    Ok((side, queue)) => (Ok(side), Streams::OpenCl(queue)),
                    Err(error) => (Err(error), Streams::Host),
                },
                _ => (ffi::PeerSide::host(), Streams::Host),
            }
        }
    }
}

/// # Safety
/// `desc` must be null or readable, what it names must outlive the ring, and `end` must be null or writable.
#[cfg(import)]
unsafe fn connect(
    socket: i32,
    desc: *const glshare_peer_desc,
    end: *mut glshare_ring,
    handshake: impl FnOnce(glshare::Peer, glshare::Result<ffi::PeerSide>) -> glshare::Result<RingEnd<u64>>,
) -> crate::status::Result<()> {
    // SAFETY: the caller guarantees both pointers.
    let (desc, out) = unsafe { (glshare_peer_desc::read(desc)?, Out::new(end, "result")?) };
    if desc.api != 0 {
        device::check_api(desc.api)?;
    }
    let peer = glshare::Peer::new(crate::arguments::duplicate(socket)?.into()).routing(device::routing(desc.route)?);
    let peer = if desc.timeout_ns == 0 { peer } else { peer.timeout(std::time::Duration::from_nanos(desc.timeout_ns)) };
    // SAFETY: the caller guarantees that the stream and the context outlive the ring.
    let (side, streams) = unsafe { desc.side() };
    out.set(handles::insert(Ring { end: handshake(peer, side)?, streams }))
}

/// Makes the sender of a ring whose receiver is in another process, which calls glshare_peer_receive. One of the two
/// has GL's end, and the other a device's. This waits for the other process, and ignores `ring->direction`.
///
/// `socket` is a connected Unix stream socket, which from now on carries nothing else. The library duplicates it, so
/// the caller closes its own. If the other process ends or breaks the protocol, calls give GLSHARE_ERROR_DISCONNECTED.
/// Such a ring cannot be resized. It works on Linux and Android, and gives GLSHARE_ERROR_UNSUPPORTED elsewhere.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn glshare_peer_send(
    socket: i32,
    desc: *const glshare_peer_desc,
    ring: *const glshare_ring_desc,
    sender: *mut glshare_ring,
) -> glshare_status {
    // SAFETY: the header requires readable structs, a writable `sender`, and a stream that outlives the ring.
    on_linux!(call(|| unsafe {
        let (contents, delivery, depth) = glshare_ring_desc::read(ring)?.plan()?;
        connect(socket, desc, sender, |peer, side| RingEnd::send_to(peer, side, &contents, delivery, depth))
    }))
}

/// Makes the receiver of a ring whose sender is in another process. See glshare_peer_send. The sender says what the
/// frames hold, so describe the objects once a frame has arrived. A sender in Rust must have a u64 as its payload.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn glshare_peer_receive(
    socket: i32,
    desc: *const glshare_peer_desc,
    receiver: *mut glshare_ring,
) -> glshare_status {
    // SAFETY: the header requires a readable `desc`, a writable `receiver`, and a stream that outlives the ring.
    on_linux!(call(|| unsafe { connect(socket, desc, receiver, RingEnd::receive_from) }))
}
