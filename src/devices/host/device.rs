//! The public type of the CPU device.

use std::fmt;
use std::sync::Arc;

use super::backend::HostBackend;
use crate::api::Device;
use crate::engine;
use crate::hal::{Backend, Queue};
use crate::sys::gl::Gl;
use crate::types::{Result, Sealed, Token};

/// The CPU as a [`Device`]. It works with any GL, over the `Staged` route, and its views give slices. It does its work
/// at once, so its stream is `&()`.
///
/// ```
/// use glshare::{Device, Headless, Host};
///
/// let context = Headless::new()?;
/// let host = Host::new(context.gl())?;
/// let mut points = host.create_buffer::<[f32; 2]>(3)?;
/// let mut mapped = host.map(points.overwrite(), &())?;
/// mapped.views().as_mut_slice().copy_from_slice(&[[0.0, 1.0], [-1.0, -1.0], [1.0, -1.0]]);
/// mapped.unmap()?;
/// // Bind points.gl_name() as a vertex buffer and draw.
/// # Ok::<(), glshare::Error>(())
/// ```
#[derive(Clone)]
pub struct Host {
    core: engine::Device,
}

impl Host {
    /// Pairs the CPU with a GL context.
    pub fn new(gl: &Gl) -> Result<Self> {
        Ok(Self { core: engine::Device::new(gl.context(), HostBackend::shared())? })
    }
}

impl Sealed for Host {}
impl Device for Host {
    type Stream = ();

    fn core(&self, _: Token) -> &engine::Device {
        &self.core
    }

    fn with_core(&self, core: engine::Device, _: Token) -> Self {
        Self { core }
    }

    fn backend_of((): &(), _: Token) -> Result<Arc<dyn Backend>> {
        Ok(HostBackend::shared())
    }

    fn queue((): &(), _: Token) -> Queue {
        Queue::default()
    }
}

impl fmt::Debug for Host {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Host").field("gl", self.gl()).finish()
    }
}
