//! The ping-pong: slots in rotation, of which a step reads the front and writes the next.
//!
//! A step is one hand-off of those two slots. What makes it faster than a plain map is that GL releases old slots ahead
//! of time. On `External` the device then waits only for GL's last use of the slot that it is about to overwrite, and
//! not for GL's use of the newer frames.

use super::choice::Purpose;
use super::connection::Batch;
use super::device::{Device, check_depth};
use super::object::Object;
use super::state::Access;
use crate::hal::Queue;
use crate::types::{Result, Route, Routing, Shape, ensure};

/// An object as the API that lends it out has wrapped it.
pub(crate) trait Slot {
    fn wrap(object: Object) -> Self;
    fn object(&self) -> &Object;
    fn object_mut(&mut self) -> &mut Object;
}

pub(crate) struct Rotation<S> {
    slots: Vec<S>,
    front: usize,
    /// GL may have written the front since the device had it.
    front_touched: bool,
    /// GL releases the slots this many at a time, which spares both sides a semaphore in most steps.
    group: usize,
    /// The depth that was asked for, which may be more than the number of slots.
    depth: usize,
    device: Device,
}

impl<S: Slot> Rotation<S> {
    pub(crate) fn new(device: &Device, shape: &Shape, depth: usize) -> Result<Self> {
        check_depth(depth, 2, "a ping-pong")?;
        let first = Object::create(device, shape, Purpose::Pipelining)?;
        let same_route = device.with_routing(Routing::Only(first.route()));
        let count = if first.route() == Route::External { depth } else { 2 };
        let mut slots = vec![S::wrap(first)];
        for _ in 1..count {
            let mut object = Object::create(&same_route, shape, Purpose::Pipelining)?;
            device.release_early(device.gl.check()?, Batch::of(&mut object.connection, Access::Overwrite).members());
            slots.push(S::wrap(object));
        }
        // Only equal groups, and at least two of them, keep every slot in flight.
        let group = (1..=count / 2).rfind(|&group| count.is_multiple_of(group)).unwrap_or(1);
        Ok(Self { slots, front: 0, front_touched: true, group, depth, device: device.clone() })
    }

    /// Replaces every slot with a zeroed one. A failure keeps the old ones.
    pub(crate) fn resize(&mut self, shape: &Shape) -> Result<()> {
        *self = Self::new(&self.device, shape, self.depth)?;
        Ok(())
    }

    pub(crate) fn slot_count(&self) -> usize {
        self.slots.len()
    }

    pub(crate) fn front(&self) -> &S {
        &self.slots[self.front]
    }

    /// The front, for GL to write. The next step then waits for GL.
    pub(crate) fn front_mut(&mut self) -> &mut S {
        self.front_touched = true;
        &mut self.slots[self.front]
    }

    /// The slot that a step writes.
    pub(crate) fn next(&self) -> &S {
        &self.slots[(self.front + 1) % self.slots.len()]
    }

    /// Hands the front and the next slot to the device.
    pub(crate) fn begin_step(&mut self, queue: Queue) -> Result<()> {
        // `front_mut` lends enough to resize or replace the front, and a kernel takes one size for both.
        let (front, next) = (self.front().object().shape(), self.next().object().shape());
        ensure!(
            front == next,
            InvalidArgument,
            "the front has become a {front}, and the next object is a {next}: resize the ping-pong, not its front"
        );
        let front_access = if self.front_touched { Access::Read } else { Access::Reread };
        let mut pair = Batch::new();
        for (slot, access) in starting_at(&mut self.slots, self.front).zip([front_access, Access::Overwrite]) {
            pair.add(slot, access);
        }
        self.device.acquire(&mut pair, queue)
    }

    /// Hands both back to GL, and makes the slot that was written the front.
    pub(crate) fn finish_step(&mut self, queue: Queue) -> Result<()> {
        let Self { slots, front, group, device, .. } = self;
        let gl = device.prepare_release(still_mapped(slots, *front).members(), queue)?;
        let ended = device.end_device_use(Some(gl), still_mapped(slots, *front).members(), queue);
        // When the front is the last slot of its group, GL has finished with that whole group. It releases the group
        // before it waits for the new frame, or the signal would wait for that frame too.
        if ended.is_ok() && (*front + 1).is_multiple_of(*group) {
            let mut finished = Batch::new();
            starting_at(slots, *front + 1 - *group).take(*group).for_each(|slot| finished.add(slot, Access::Overwrite));
            device.release_early(gl, finished.members());
        }
        let returned = ended.and(device.return_to_gl(gl, still_mapped(slots, *front).members(), queue));
        returned.inspect_err(|_| device.take_back(gl, &mut slots[*front].object_mut().connection))?;
        (self.front, self.front_touched) = ((self.front + 1) % self.slots.len(), false);
        Ok(())
    }

    /// Hands both back to GL, and keeps the front as it was.
    pub(crate) fn cancel_step(&mut self, queue: Queue) {
        self.device.cancel(&mut still_mapped(&mut self.slots, self.front), queue);
    }
}

/// Every slot's object, in the order of the rotation.
fn starting_at<S: Slot>(slots: &mut [S], first: usize) -> impl Iterator<Item = &mut Object> {
    let (before, rest) = slots.split_at_mut(first);
    rest.iter_mut().chain(before).map(S::object_mut)
}

/// Those of a step's two objects that are not yet back with GL.
fn still_mapped<S: Slot>(slots: &mut [S], front: usize) -> Batch<'_> {
    let mut batch = Batch::new();
    let mapped = starting_at(slots, front).take(2).filter(|object| object.connection.state.is_mapped());
    mapped.for_each(|object| batch.add(object, Access::Read));
    batch
}
