//! The guard for a mapped batch.

use std::marker::PhantomData;

use super::batch::Batch;
use super::device::Device;
use crate::engine;
use crate::types::{Result, TOKEN, ThreadBound, report};

/// A batch that the device has, on one stream. GL gets it back at [`unmap`](Self::unmap), or when this is dropped. A drop
/// can only log a failure.
///
/// ```
/// use glshare::{Device, Headless, Host};
///
/// let context = Headless::new()?;
/// let host = Host::new(context.gl())?;
/// let (mut from, mut to) = (host.create_buffer::<u8>(4)?, host.create_buffer::<u8>(4)?);
/// let mut mapped = host.map((from.read(), to.overwrite()), &())?;
/// let (from, mut to) = mapped.views();
/// to.as_mut_slice().copy_from_slice(from.as_slice());
/// mapped.unmap()?;
/// # Ok::<(), glshare::Error>(())
/// ```
///
/// It lends the views that pointers, surfaces and slices come from, and none of them can outlive it:
///
/// ```compile_fail,E0505
/// # use glshare::*;
/// fn escape(host: &Host, buffer: &mut Buffer<u8, Host>) -> Result<()> {
///     let mut mapped = host.map(buffer.read_write(), &())?;
///     let mut view = mapped.views();
///     mapped.unmap()?;
///     view.as_mut_slice()[0] = 1;
///     Ok(())
/// }
/// ```
#[must_use = "dropping it unmaps at once"]
pub struct Mapping<'a, D: Device, B: Batch<D>> {
    device: &'a engine::Device,
    batch: B,
    stream: &'a D::Stream,
    ended: bool,
    types: PhantomData<(D, ThreadBound)>,
}

impl<'a, D: Device, B: Batch<D>> Mapping<'a, D, B> {
    pub(crate) fn new(device: &'a engine::Device, mut batch: B, stream: &'a D::Stream) -> Result<Self> {
        device.map(&mut untyped::<D>(&mut batch), D::queue(stream, TOKEN))?;
        Ok(Self { device, batch, stream, ended: false, types: PhantomData })
    }

    /// Lends the views of a batch that a ping-pong's turn has mapped, and will hand back itself.
    pub(super) fn during_turn(device: &'a engine::Device, batch: B, stream: &'a D::Stream) -> Self {
        Self { device, batch, stream, ended: true, types: PhantomData }
    }

    pub(super) fn untyped(&mut self) -> engine::Batch<'_> {
        untyped::<D>(&mut self.batch)
    }

    /// A view of each object, in the shape of the batch.
    pub fn views(&mut self) -> B::Views<'_> {
        self.batch.views(self.stream, TOKEN)
    }

    /// Hands the batch back. GL's later work sees all that has been queued on the stream. Dropping the guard does the
    /// same, but can only log a failure.
    pub fn unmap(mut self) -> Result<()> {
        self.end()
    }

    fn end(&mut self) -> Result<()> {
        self.ended = true;
        self.device.unmap(&mut untyped::<D>(&mut self.batch), D::queue(self.stream, TOKEN))
    }
}

impl<D: Device, B: Batch<D>> Drop for Mapping<'_, D, B> {
    fn drop(&mut self) {
        if !self.ended {
            report("unmapping", self.end());
        }
    }
}

pub(super) fn untyped<D: Device>(typed: &mut impl Batch<D>) -> engine::Batch<'_> {
    let mut batch = engine::Batch::new();
    typed.add_to(&mut batch, TOKEN);
    batch
}
