//! The ping-pong: slots in rotation, each of which holds one frame. GL draws the front, and the device computes the
//! slots after it, each from the one before.
//!
//! The device works in turns, and a [`Turn`] is one hand-off. There are two ways to make it cheaper than a map a frame:
//!
//! - A turn computes a *burst* of several frames. They wait in their slots, and GL makes one after another the front with
//!   no hand-off at all. That works on every route, and in loops that wait for each frame.
//! - When a turn computes one frame, GL releases old slots ahead of time. On `External` the device then waits only for
//!   GL's last use of the slot that it is about to overwrite, and not for GL's use of the newer frames.

mod burst;
mod resize;
mod slots;

pub use self::burst::Burst;
use self::burst::BurstLength;
pub use self::resize::Keep;
pub(crate) use self::slots::FrameObjects;
use self::slots::Slots;
use super::connection::Batch;
use super::device::{Device, check_depth};
use super::state::Access;
use crate::hal::{DeviceMemory, Queue};
use crate::types::{Result, Route, Shape, ensure};

pub(crate) struct Rotation<S> {
    slots: Slots<S>,
    /// The number of frames after the front that have been computed, and that GL has not yet been shown.
    queued: usize,
    /// GL may have written the front since the device had it.
    front_touched: bool,
    /// The depth that was asked for. The number of slots differs: see `slots_needed`.
    depth: usize,
    burst: BurstLength,
    steps_per_frame: usize,
    /// This many more turns make do with two slots, because the size has just changed and may well change again.
    settling: u32,
}

/// A hand-off that has begun, and how many of its steps have been queued.
#[derive(Clone, Copy)]
pub(crate) struct Turn {
    pub(crate) queue: Queue,
    frames: usize,
    steps_per_frame: usize,
    steps_done: usize,
}

impl Turn {
    /// Counts the present step as queued, and says whether the turn has another.
    pub(crate) fn next_step(&mut self) -> bool {
        self.steps_done += 1;
        self.steps_done < self.frames * self.steps_per_frame
    }

    fn frames_done(self) -> usize {
        self.steps_done / self.steps_per_frame
    }
}

impl<S: FrameObjects> Rotation<S> {
    /// Makes zeroed slots, each with an object for every shape.
    pub(crate) fn new(device: &Device, shapes: Vec<Shape>, depth: usize) -> Result<Self> {
        check_depth(depth, 2, "a ping-pong")?;
        let mut slots = Slots::new(device, shapes)?;
        slots.grow_to(slots_needed(slots.route, depth, 1))?;
        let burst = BurstLength::default();
        Ok(Self { slots, queued: 0, front_touched: true, depth, burst, steps_per_frame: 1, settling: 0 })
    }

    pub(crate) fn device(&self) -> &Device {
        &self.slots.device
    }

    pub(crate) fn route(&self) -> Route {
        self.slots.route
    }

    pub(crate) fn slot_count(&self) -> usize {
        self.slots.all.len()
    }

    pub(crate) fn front(&self) -> &S {
        self.slots.after_front(0)
    }

    /// The front, for GL to write. The frames that were computed from its old contents are dropped.
    pub(crate) fn front_mut(&mut self) -> &mut S {
        (self.front_touched, self.queued) = (true, 0);
        &mut self.slots.all[self.slots.front]
    }

    /// The front, for a hand-off in which the device only reads it.
    #[cfg(feature = "dynamic")]
    pub(crate) fn front_to_read(&mut self) -> &mut S {
        &mut self.slots.all[self.slots.front]
    }

    pub(crate) fn set_burst(&mut self, burst: Burst) -> Result<()> {
        self.burst = BurstLength::new(burst)?;
        Ok(())
    }

    pub(crate) fn set_steps_per_frame(&mut self, steps: usize) -> Result<()> {
        const MOST: usize = 1 << 20;
        ensure!((1..=MOST).contains(&steps), InvalidArgument, "a frame takes 1 to {MOST} steps, not {steps}");
        self.steps_per_frame = steps;
        Ok(())
    }

    /// Begins a turn of one step, which computes the frame after the front.
    pub(crate) fn begin_step(&mut self, queue: Queue) -> Result<Turn> {
        self.begin(Turn { queue, frames: 1, steps_per_frame: 1, steps_done: 0 }, Batch::new())
    }

    /// Moves the front on if the next frame has been computed already. Otherwise this begins a turn that computes a
    /// burst, with `others` mapped too.
    pub(crate) fn begin_advance<'a>(&'a mut self, queue: Queue, others: Batch<'a>) -> Result<Option<Turn>> {
        if self.queued > 0 {
            // Dropping the unused batch first lets the new one take over its storage.
            drop(others);
            let (next, mut batch) = (self.slots.index_after_front(1), Batch::new());
            self.slots.all[next].add_to(&mut batch, Access::Reread);
            self.slots.device.follow_context(self.slots.device.gl.check()?, batch.members())?;
            (self.queued, self.slots.front) = (self.queued - 1, next);
            return Ok(None);
        }
        // What GL has just written, and what is mapped beside the frames, is likely to be needed again in the very next
        // frame. And `Staged` copies every frame through the host, so a burst would save it nothing.
        let pays = !self.front_touched && others.is_empty() && self.route() != Route::Staged;
        let frames = if self.settling > 0 { 1 } else { self.burst.next(if pays { self.depth } else { 1 }) };
        self.begin(Turn { queue, frames, steps_per_frame: self.steps_per_frame, steps_done: 0 }, others).map(Some)
    }

    fn begin<'a>(&'a mut self, turn: Turn, mut batch: Batch<'a>) -> Result<Turn> {
        self.slots.check_front()?;
        if self.settling == 0 {
            let longest = if turn.frames > 1 { self.burst.longest(self.depth) } else { 1 };
            if self.slots.grow_to(slots_needed(self.route(), self.depth, longest))? {
                self.burst.restart_clock();
            }
        }
        if turn.steps_per_frame > 1 {
            self.slots.allocate_scratch()?;
        }
        let (others, width) = (batch.members().len(), self.slots.shapes.len());
        let front_access = if self.front_touched { Access::Read } else { Access::Reread };
        let access = |offset| if offset == 0 { front_access } else { Access::Overwrite };
        let device = &self.slots.device;
        slots::add_to(&mut batch, &mut self.slots.all, self.slots.front, 1 + turn.frames, access);
        if turn.frames > 1 {
            // GL has only read the slots that the burst will overwrite, which makes releasing them cheaper.
            device.release_early(device.gl.check()?, &mut batch.members()[others + width..]);
        }
        device.map(&mut batch, turn.queue)?;
        (self.queued, self.settling) = (0, self.settling.saturating_sub(1));
        Ok(turn)
    }

    /// What the turn's present step reads, and what it writes, of the object with this index.
    pub(crate) fn step_memories(&self, turn: Turn, index: usize) -> (&DeviceMemory, &DeviceMemory) {
        let (frame, step) = (turn.frames_done(), turn.steps_done % turn.steps_per_frame);
        let in_slot = |offset| self.slots.after_front(offset).object(index).memory();
        // A frame's steps write its slot and the scratch memory in turn, in such a way that the last writes the slot.
        let written_by = |step: usize| match (turn.steps_per_frame - 1 - step) % 2 {
            0 => in_slot(frame + 1),
            _ => &self.slots.scratch[index],
        };
        (step.checked_sub(1).map_or(in_slot(frame), written_by), written_by(step))
    }

    /// Hands everything back to GL. If every step of the turn has been queued, its first frame becomes the front.
    /// Otherwise the front stays as it was, and only the frames that were completed are kept for later.
    pub(crate) fn end<'a>(&'a mut self, turn: Turn, mut batch: Batch<'a>) -> Result<()> {
        let (others, width, done) = (batch.members().len(), self.slots.shapes.len(), turn.frames_done());
        let complete = done == turn.frames;
        // When a single step moves on from the last slot of a group, GL has finished with that whole group.
        let group = if complete && turn.frames == 1 { self.slots.group_ending_at_front() } else { 0 };
        let earlier = group.saturating_sub(1);
        self.slots.scratch.iter().try_for_each(DeviceMemory::wait_for_other_queues)?;

        // The batch is put in this order: the rest of that group, the old front, the new frames, and the other objects.
        // The access is what `release_early` needs for the next turn. This turn's is in each object's state.
        let (device, next_front) = (&self.slots.device, self.slots.index_after_front(1));
        slots::add_to(&mut batch, &mut self.slots.all, self.slots.front - earlier, earlier + 1 + turn.frames, |_| {
            Access::Overwrite
        });
        let members = batch.members();
        members.rotate_left(others);
        let (front, new) = (earlier * width, (earlier + 1) * width);
        if !complete {
            members[new + done * width..].iter_mut().for_each(|member| member.connection.state.cancel());
        }

        let gl = device.prepare_unmap(&members[front..], turn.queue)?;
        let ended = device.release_from_device(Some(gl), &mut members[front..], turn.queue);
        let front_is_back = members[front..new].iter().all(|member| !member.connection.state.is_mapped());
        if ended.is_ok() && group > 0 {
            // This comes before GL waits for the new frame, or the signal would wait for that frame too.
            device.release_early(gl, &mut members[..new]);
        }
        let returning = if front_is_back { new } else { front };
        let returned = ended.and(device.acquire_in_gl(gl, &mut members[returning..], turn.queue));
        returned.inspect_err(|_| members[front..new].iter_mut().for_each(|it| device.take_back(gl, it.connection)))?;

        (self.queued, self.front_touched) = (done - usize::from(complete), self.front_touched && done == 0);
        if complete {
            self.slots.front = next_front;
        }
        Ok(())
    }
}

/// The number of slots for bursts of up to `longest` frames. Only `External` gains by more than that takes.
fn slots_needed(route: Route, depth: usize, longest: usize) -> usize {
    (longest + 1).max(if route == Route::External { depth } else { 2 })
}
