//! A ping-pong whose step spans calls.

use super::{AnyDevice, AnyStream, Kind, Object, View};
use crate::device::Device;
use crate::share::{self, Step};
use crate::types::error::{Result, ensure, error};
use crate::types::sealed::TOKEN;

/// A [`PingPong`](crate::PingPong) of buffers or images.
pub struct PingPong {
    inner: share::PingPong<Object>,
    /// The stream of the step that has begun.
    step: Option<AnyStream>,
}

impl PingPong {
    /// Makes `depth` zeroed objects.
    pub fn new(device: &AnyDevice, kind: Kind, depth: usize) -> Result<Self> {
        Ok(Self { inner: share::PingPong::new(device.core(TOKEN), &kind.shape(), depth)?, step: None })
    }

    /// The newest frame.
    pub fn front(&self) -> &Object {
        self.inner.front()
    }

    /// The newest frame, to write it between steps.
    pub fn front_mut(&mut self) -> Result<&mut Object> {
        self.check_between_steps().map(|()| self.inner.front_mut())
    }

    /// Hands the front and the next object to the device.
    pub fn begin(&mut self, stream: AnyStream) -> Result<()> {
        self.check_between_steps().and_then(|()| self.front().check_unmapped())?;
        std::mem::forget(self.inner.step(&stream)?);
        self.step = Some(stream);
        Ok(())
    }

    /// During a step: the front, to read, and the next object, to write all of.
    pub fn views(&self) -> Option<(View<'_>, View<'_>)> {
        self.step.as_ref().map(|stream| self.inner.views(stream))
    }

    /// Ends the step. Only if it is `finished` does what it wrote become the front.
    pub fn end(&mut self, finished: bool) -> Result<()> {
        // Without GL's context nothing could be handed back, so the step goes on until the caller has mended that.
        self.front().raw.device().gl.check()?;
        let stream = self.step.take().ok_or_else(|| error!(InvalidArgument, "no step has begun"))?;
        let step = Step::resume(&mut self.inner, &stream);
        if finished { step.finish() } else { Ok(()) }
    }

    /// Replaces every object with a zeroed one. A failure keeps the old ones.
    pub fn resize(&mut self, kind: Kind) -> Result<()> {
        self.check_between_steps().and_then(|()| self.front().check_unmapped())?;
        self.front().kind().check_resize(kind)?;
        self.inner.replace(&kind.shape())
    }

    fn check_between_steps(&self) -> Result<()> {
        ensure!(self.step.is_none(), StillMapped, "a step has begun: finish or cancel it first");
        Ok(())
    }
}
