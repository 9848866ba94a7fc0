//! What a ping-pong's handle refers to. The functions for objects reach its frames through this too.

use glshare::ffi;

use crate::device::Device;
use crate::handles::HandleType;

pub struct glshare_ping_pong_opaque;
/// Frames in rotation: a step reads the front and writes the next, and GL draws the front between steps.
pub type glshare_ping_pong = *mut glshare_ping_pong_opaque;

pub(crate) struct PingPong {
    pub(crate) inner: ffi::PingPong,
    pub(crate) device: Device,
}

impl HandleType for PingPong {
    type Opaque = glshare_ping_pong_opaque;
    const NAME: &str = "glshare_ping_pong";
}
