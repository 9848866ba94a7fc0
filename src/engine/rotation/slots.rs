//! A ping-pong's slots: how they are made, and which of them is the front.

use crate::engine::choice::Purpose;
use crate::engine::connection::Batch;
use crate::engine::device::Device;
use crate::engine::object::Object;
use crate::engine::state::Access;
use crate::hal::DeviceMemory;
use crate::types::{Result, Route, Shape, ensure, error};

/// One frame as the app sees it: a `Texture`, a `Buffer`, or a tuple or a list of such wrappers around `Object`s.
pub(crate) trait FrameObjects: Sized {
    /// Takes `count` new objects from `make`, in order.
    fn create(count: usize, make: &mut dyn FnMut() -> Result<Object>) -> Result<Self>;
    fn object(&self, index: usize) -> &Object;
    fn add_to<'a>(&'a mut self, batch: &mut Batch<'a>, access: Access);
}

pub(super) struct Slots<S> {
    /// The slots, in the order of the rotation.
    pub(super) all: Vec<S>,
    pub(super) front: usize,
    /// Where a frame's steps leave their results before the last. It is plain device memory, since GL never sees it. It
    /// comes after the slots, because dropping those waits for the device's last use.
    pub(super) scratch: Vec<DeviceMemory>,
    /// What each of a slot's objects is.
    pub(super) shapes: Vec<Shape>,
    pub(super) route: Route,
    pub(super) device: Device,
}

impl<S: FrameObjects> Slots<S> {
    /// Makes the front alone, on the best route that carries all of its objects.
    pub(super) fn new(device: &Device, shapes: Vec<Shape>) -> Result<Self> {
        ensure!(!shapes.is_empty(), InvalidArgument, "a ping-pong's frame needs a texture or a buffer");
        device.check_limits(&shapes, 2)?;
        let (route, front) = device.chooser.route(Purpose::Pipelining, |route| create(device, &shapes, route))?;
        Ok(Self { all: vec![front], front: 0, scratch: Vec::new(), shapes, route, device: device.clone() })
    }

    /// Adds zeroed slots right after the front until there are `count`. Returns whether it had to add any.
    pub(super) fn grow_to(&mut self, count: usize) -> Result<bool> {
        let missing = self.all.len()..count;
        if !missing.is_empty() {
            self.device.check_limits(&self.shapes, count)?;
        }
        for _ in missing.clone() {
            let mut slot: S = create(&self.device, &self.shapes, self.route)?;
            let mut batch = Batch::new();
            slot.add_to(&mut batch, Access::Overwrite);
            self.device.release_early(self.device.gl.check()?, batch.members());
            drop(batch);
            self.all.insert(self.front + 1, slot);
        }
        Ok(!missing.is_empty())
    }

    pub(super) fn allocate_scratch(&mut self) -> Result<()> {
        if self.scratch.is_empty() {
            let allocate = |&shape| DeviceMemory::allocate(&self.device.backend, shape, self.device.own_queue());
            self.scratch = self.shapes.iter().map(allocate).collect::<Result<_>>()?;
        }
        Ok(())
    }

    pub(super) fn index_after_front(&self, offset: usize) -> usize {
        (self.front + offset) % self.all.len()
    }

    pub(super) fn after_front(&self, offset: usize) -> &S {
        &self.all[self.index_after_front(offset)]
    }

    /// The app can resize or replace the front's objects, but a kernel takes one size for what it reads and writes.
    pub(super) fn check_front(&self) -> Result<()> {
        self.shapes.iter().enumerate().try_for_each(|(index, next)| {
            let front = self.after_front(0).object(index).shape();
            ensure!(
                front == *next,
                InvalidArgument,
                "the front has become a {front}, and the next object is a {next}: resize the ping-pong, not its front"
            );
            Ok(())
        })
    }

    /// GL releases slots in groups, which spares both sides a semaphore in most steps. This gives the size of the group
    /// if the front is its last slot, and otherwise 0.
    pub(super) fn group_ending_at_front(&self) -> usize {
        // A group is the largest divisor of the number of slots that is at most half of it, so that the device works on
        // one group while GL draws another. With four slots, GL signals once for slots 0 and 1 and once for 2 and 3.
        let count = self.all.len();
        let group = (1..=count / 2).rfind(|&group| count.is_multiple_of(group)).unwrap_or(1);
        if (self.front + 1).is_multiple_of(group) { group } else { 0 }
    }
}

fn create<S: FrameObjects>(device: &Device, shapes: &[Shape], route: Route) -> Result<S> {
    let mut unmade = shapes.iter();
    S::create(shapes.len(), &mut || {
        let shape = unmade.next().ok_or_else(|| error!(InvalidArgument, "the frame has too few objects"))?;
        Object::create_on(device, shape, route, Purpose::Pipelining)
    })
}

/// Adds `count` slots to a batch, in the order of the rotation from `first` on. `access` gets each one's offset.
pub(super) fn add_to<'a, S: FrameObjects>(
    batch: &mut Batch<'a>,
    slots: &'a mut [S],
    first: usize,
    count: usize,
    access: impl Fn(usize) -> Access,
) {
    let (before, rest) = slots.split_at_mut(first);
    rest.iter_mut().chain(before).take(count).enumerate().for_each(|(offset, slot)| slot.add_to(batch, access(offset)));
}
