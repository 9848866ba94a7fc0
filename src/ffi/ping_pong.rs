//! A ping-pong whose step spans calls.

use super::device::{AnyDevice, AnyStream};
use super::kind::Kind;
use super::object::Object;
use super::view::View;
use crate::engine::Rotation;
use crate::hal::Queue;
use crate::types::{Result, ensure, error};

/// A [`PingPong`](crate::PingPong) of buffers or images.
pub struct PingPong {
    rotation: Rotation<Object>,
    /// The queue of the step that has begun, if one has.
    step: Option<Queue>,
}

impl PingPong {
    /// Makes `depth` zeroed objects.
    pub fn new(device: &AnyDevice, kind: Kind, depth: usize) -> Result<Self> {
        Ok(Self { rotation: Rotation::new(&device.core, &kind.shape(), depth)?, step: None })
    }

    /// The newest frame.
    pub fn front(&self) -> &Object {
        self.rotation.front()
    }

    /// The newest frame, to write it between steps.
    pub fn front_mut(&mut self) -> Result<&mut Object> {
        self.check_between_steps().map(|()| self.rotation.front_mut())
    }

    /// Hands the front and the next object to the device.
    pub fn begin(&mut self, stream: AnyStream) -> Result<()> {
        self.check_between_steps().and_then(|()| self.front().check_unmapped())?;
        self.rotation.begin_step(stream.0).map(|()| self.step = Some(stream.0))
    }

    /// During a step: the front, to read, and the next object, to write all of.
    pub fn views(&self) -> Option<(View<'_>, View<'_>)> {
        let (front, next) = (self.front().0.memory(), self.rotation.next().0.memory());
        self.step.map(|queue| (View::new(front, queue, false), View::new(next, queue, true)))
    }

    /// Ends the step, and makes what it wrote the front.
    pub fn finish(&mut self) -> Result<()> {
        self.end_step().and_then(|queue| self.rotation.finish_step(queue))
    }

    /// Ends the step, and keeps the front as it was.
    pub fn cancel(&mut self) -> Result<()> {
        self.end_step().map(|queue| self.rotation.cancel_step(queue))
    }

    /// Replaces every object with a zeroed one. A failure keeps the old ones.
    pub fn resize(&mut self, kind: Kind) -> Result<()> {
        self.check_between_steps().and_then(|()| self.front().check_unmapped())?;
        self.front().kind().check_resize(kind)?;
        self.rotation.resize(&kind.shape())
    }

    fn end_step(&mut self) -> Result<Queue> {
        // Without GL's context nothing could be handed back, so the step goes on until the caller has made it current.
        self.front().0.device().gl.check()?;
        self.step.take().ok_or_else(|| error!(InvalidArgument, "no step has begun"))
    }

    fn check_between_steps(&self) -> Result<()> {
        ensure!(self.step.is_none(), StillMapped, "a step has begun: finish or cancel it first");
        Ok(())
    }
}
