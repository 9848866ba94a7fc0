//! A ping-pong whose turns span calls.

use super::device::{AnyDevice, AnyStream};
use super::kind::Kind;
use super::object::{self, Object};
use super::view::View;
use crate::engine::{self, Access, Batch, Burst, FrameObjects, Keep, Rotation, Turn};
use crate::types::{Result, ensure, error};

/// A [`PingPong`](crate::PingPong) whose frame is any number of buffers and images. An `index` is an object's place in
/// the list that it was made with.
pub struct PingPong {
    rotation: Rotation<Vec<Object>>,
    /// The turn that has begun, if one has, and whether `advance` began it.
    turn: Option<(Turn, bool)>,
}

impl FrameObjects for Vec<Object> {
    fn create(count: usize, make: &mut dyn FnMut() -> Result<engine::Object>) -> Result<Self> {
        (0..count).map(|_| make().map(Object)).collect()
    }

    fn object(&self, index: usize) -> &engine::Object {
        &self[index].0
    }

    fn add_to<'a>(&'a mut self, batch: &mut Batch<'a>, access: Access) {
        self.iter_mut().for_each(|object| batch.add(&mut object.0, access));
    }
}

impl PingPong {
    /// Makes a ping-pong of zeroed frames.
    pub fn new(device: &AnyDevice, kinds: &[Kind], depth: usize) -> Result<Self> {
        let shapes = kinds.iter().map(|kind| kind.shape()).collect();
        Ok(Self { rotation: Rotation::new(&device.core, shapes, depth)?, turn: None })
    }

    /// An object of the newest frame.
    pub fn front(&self, index: usize) -> Result<&Object> {
        let (front, count) = (self.rotation.front(), self.rotation.front().len());
        front
            .get(index)
            .ok_or_else(|| error!(InvalidArgument, "there is no object {index} in a frame that has {count}"))
    }

    /// An object of the newest frame, to write it between steps.
    pub fn front_mut(&mut self, index: usize) -> Result<&mut Object> {
        self.check_between_steps().and_then(|()| self.front(index))?;
        Ok(&mut self.rotation.front_mut()[index])
    }

    /// All objects of the newest frame, to copy from or to between steps. A write drops the frames computed ahead.
    pub fn whole_front(&mut self, to_write: bool) -> Result<&mut [Object]> {
        self.check_between_steps()?;
        Ok(if to_write { self.rotation.front_mut() } else { self.rotation.front_to_read() })
    }

    /// Whether the device has the frames for a step.
    pub fn is_in_step(&self) -> bool {
        self.turn.is_some()
    }

    /// During a step: what it reads of an object, and what it writes.
    pub fn views(&self, index: usize) -> Result<(View<'_>, View<'_>)> {
        self.front(index)?;
        let (turn, _) =
            self.turn.ok_or_else(|| error!(InvalidArgument, "a ping-pong has a next object only during a step"))?;
        let (last, next) = self.rotation.step_memories(turn, index);
        Ok((View::new(last, turn.queue, false), View::new(next, turn.queue, true)))
    }

    /// Sets how `advance` computes frames. A failure changes nothing.
    pub fn configure(&mut self, burst: Burst, steps_per_frame: usize) -> Result<()> {
        self.check_between_steps().and(burst.check())?;
        self.rotation.set_steps_per_frame(steps_per_frame).and_then(|()| self.rotation.set_burst(burst))
    }

    /// Begins a single step.
    pub fn begin(&mut self, stream: AnyStream) -> Result<()> {
        self.check_idle()?;
        self.rotation.begin_step(stream.0).map(|turn| self.turn = Some((turn, false)))
    }

    /// Ends a single step, and makes what it wrote the front.
    pub fn finish(&mut self) -> Result<()> {
        let is_single = !matches!(self.turn, Some((_, true)));
        ensure!(is_single, InvalidArgument, "this step is part of an advance: advance again to end it");
        let mut turn = self.take_turn()?;
        turn.next_step();
        self.rotation.end(turn, Batch::new())
    }

    /// Ends a step or an advance, and keeps the front as it was. Objects that were taken along stay mapped.
    pub fn cancel(&mut self) -> Result<()> {
        self.take_turn().and_then(|turn| self.rotation.end(turn, Batch::new()))
    }

    /// Works towards the next front. While this returns true, the caller queues one step and calls it again with the
    /// same arguments. `others` are mapped from the first of those calls to the last.
    pub fn advance<'a>(
        &'a mut self,
        stream: AnyStream,
        others: impl IntoIterator<Item = (&'a mut Object, Access)>,
    ) -> Result<bool> {
        let Some((mut turn, true)) = self.turn else {
            self.check_idle()?;
            let turn = self.rotation.begin_advance(stream.0, object::to_map(others)?)?;
            self.turn = turn.map(|turn| (turn, true));
            return Ok(turn.is_some());
        };
        ensure!(stream.0 == turn.queue, InvalidStream, "this advance began on another stream: go on with that one");
        if turn.next_step() {
            self.turn = Some((turn, true));
            return Ok(true);
        }
        let others = object::to_unmap(self.rotation.device(), others.into_iter().map(|(object, _)| object))?;
        self.take_turn()?;
        self.rotation.end(turn, others).map(|()| false)
    }

    /// Replaces the one object of each frame with a zeroed one. A failure keeps the old ones.
    pub fn resize(&mut self, kind: Kind) -> Result<()> {
        self.check_idle()?;
        let [only] = &self.rotation.front()[..] else {
            return Err(error!(InvalidArgument, "this frame has several objects: fit the ping-pong, or make another"));
        };
        only.kind().check_resize(kind)?;
        self.rotation.resize(vec![kind.shape()])
    }

    /// See [`PingPong::fit`](crate::PingPong::fit).
    pub fn fit(&mut self, width: u32, height: u32, keep: Keep) -> Result<bool> {
        self.check_idle().and_then(|()| self.rotation.fit(width, height, keep))
    }

    fn take_turn(&mut self) -> Result<Turn> {
        // Without GL's context nothing could be handed back, so the turn goes on until the caller has made it current.
        self.rotation.device().gl.check()?;
        self.turn.take().map(|(turn, _)| turn).ok_or_else(|| error!(InvalidArgument, "no step has begun"))
    }

    fn check_between_steps(&self) -> Result<()> {
        ensure!(self.turn.is_none(), StillMapped, "a step has begun: finish or cancel it first");
        Ok(())
    }

    fn check_idle(&self) -> Result<()> {
        self.check_between_steps().and_then(|()| self.rotation.front().iter().try_for_each(Object::check_unmapped))
    }
}
