//! The guard for a mapped batch.

use std::marker::PhantomData;

use super::Batch;
use crate::device::Device;
use crate::raw::{self, Access, Object, Objects};
use crate::types::error::{Result, report};
use crate::types::sealed::TOKEN;

/// A typed batch, as the core takes it.
struct Untyped<D, B>(B, PhantomData<D>);

impl<D: Device, B: Batch<D>> Objects for Untyped<D, B> {
    fn visit(&mut self, visitor: &mut dyn FnMut(&mut Object, Access)) {
        self.0.visit(visitor, TOKEN);
    }
}

/// A batch that the device has, on one stream. It lends the views that pointers, surfaces and slices come from, and
/// none of them can outlive it:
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
    device: &'a raw::Device,
    batch: Untyped<D, B>,
    stream: &'a D::Stream,
    ended: bool,
}

impl<'a, D: Device, B: Batch<D>> Mapping<'a, D, B> {
    pub(crate) fn new(device: &'a raw::Device, batch: B, stream: &'a D::Stream) -> Result<Self> {
        let mut batch = Untyped(batch, PhantomData);
        device.acquire(&mut batch, D::queue(stream, TOKEN))?;
        Ok(Self { device, batch, stream, ended: false })
    }

    /// A view of each object, in the shape of the batch.
    pub fn views(&mut self) -> B::Views<'_> {
        self.batch.0.views(self.stream, TOKEN)
    }

    /// Hands the batch back. GL's later work sees all that has been queued on the stream. Dropping the guard does the
    /// same, but can only log a failure.
    pub fn unmap(mut self) -> Result<()> {
        self.end()
    }

    /// Unmaps after `work`, or hands the batch back as it was if that failed.
    pub(crate) fn run(mut self, work: impl FnOnce(&mut Self) -> Result<()>) -> Result<()> {
        let result = work(&mut self);
        if result.is_err() {
            self.ended = true;
            self.device.cancel(&mut self.batch, D::queue(self.stream, TOKEN));
        }
        result.and_then(|()| self.end())
    }

    fn end(&mut self) -> Result<()> {
        self.ended = true;
        self.device.release(&mut self.batch, D::queue(self.stream, TOKEN))
    }
}

impl<D: Device, B: Batch<D>> Drop for Mapping<'_, D, B> {
    fn drop(&mut self) {
        if !self.ended {
            report("unmapping", self.end());
        }
    }
}
