//! The CPU as a device.

mod backend;
mod convert;
#[cfg(import)]
mod import;
mod view;

use std::fmt;
use std::sync::Arc;

use crate::backend::{Queue, StreamBackend};
use crate::device::Device;
use crate::raw;
use crate::sys::gl::Gl;
use crate::types::error::Result;
use crate::types::sealed::{Sealed, Token};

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
    core: raw::Device,
}

impl Host {
    /// Pairs the CPU with a GL context.
    pub fn new(gl: &Gl) -> Result<Self> {
        Ok(Self { core: raw::Device::new(gl, Arc::new(backend::HostBackend))? })
    }
}

impl Sealed for Host {}
impl Device for Host {
    type Stream = ();

    fn core(&self, _: Token) -> &raw::Device {
        &self.core
    }

    fn with_core(&self, core: raw::Device, _: Token) -> Self {
        Self { core }
    }

    fn backend_of((): &(), _: Token) -> Result<StreamBackend> {
        Ok(StreamBackend(Arc::new(backend::HostBackend)))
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
