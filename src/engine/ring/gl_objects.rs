//! The GL objects that stand for a ring's slots, and GL's two phases of the hand-off for them.
//!
//! On `External`, GL imports each slot's memory ([`InPlace`]). On any other route the slots are the device's memory, and GL
//! has one set of ordinary shared objects, which each frame is copied into or out of by a hand-off ([`Copied`]).

use super::slot::Slot;
use crate::engine::choice::Purpose;
use crate::engine::connection::Batch;
use crate::engine::device::Device;
use crate::engine::object::{Object, Origin};
use crate::engine::route::external::GlHalf;
use crate::engine::state::Access;
use crate::hal::Endpoint;
use crate::sys::gl::{Current, GlObject, OwnedObject};
use crate::types::{ErrorKind, Result, Route, Shape};

pub(super) trait GlObjects: Send + Sync {
    fn object(&self, position: usize) -> Option<&GlObject>;

    /// Makes the objects hold the frame that the device has finished in `slot`.
    fn copy_to_gl(&mut self, _slot: &mut Slot) -> Result<()> {
        Ok(())
    }

    /// Orders GL's later work after the device's use of the slot.
    fn acquire(&self, _gl: Current<'_>) {}

    /// Ends GL's use. With `publishing`, the slot gets what GL has drawn.
    fn release(&mut self, gl: Current<'_>, slot: &mut Slot, publishing: bool) -> Result<()>;

    /// Readies the objects for deletion, once no slot is left.
    fn retire(&self, _gl: Current<'_>) {}
}

/// GL's import of one slot's memory.
pub(super) struct InPlace {
    pub(super) half: GlHalf,
    pub(super) objects: Vec<OwnedObject>,
}

impl GlObjects for InPlace {
    fn object(&self, position: usize) -> Option<&GlObject> {
        self.objects.get(position).map(|created| &created.object)
    }

    fn acquire(&self, gl: Current<'_>) {
        self.half.acquire(gl);
    }

    fn release(&mut self, gl: Current<'_>, _: &mut Slot, _: bool) -> Result<()> {
        self.half.release(gl);
        Ok(())
    }

    fn retire(&self, gl: Current<'_>) {
        self.half.retire(gl);
    }
}

/// One set of objects for all the slots.
pub(super) struct Copied {
    objects: Vec<Object>,
    device: Device,
    /// The route copies by itself, so it is lent the slot's memory and no second copy is made.
    lends_memory: bool,
}

impl Copied {
    pub(super) fn new(gl: Current<'_>, device: &Device, shapes: &[Shape], route: Route) -> Result<Self> {
        device.chooser.allow_copy("a ring on this route copies every frame")?;
        let mut this = Self { objects: Vec::new(), device: device.clone(), lends_memory: false };
        for shape in shapes {
            let (_storage, connection, lends_memory) = device.connect_for_copies(gl, shape, route)?;
            let origin = Origin::Library { _storage, purpose: Purpose::Mapping };
            this.objects.push(Object { connection, origin, device: device.clone(), route });
            this.lends_memory = lends_memory;
        }
        Ok(this)
    }

    /// Copies a whole frame on the library's own queue. `access` is what the copy does to GL's objects.
    fn copy(&mut self, slot: &mut Slot, access: Access) -> Result<()> {
        let queue = self.device.own_queue();
        slot.open(queue)?;
        self.swap_memory(slot);
        let copied = self.hand_off(slot, access);
        self.swap_memory(slot);
        // This records the slot's event after the copy, for the device's end to wait for.
        slot.release_from_device(queue).and(copied)
    }

    /// Lends the slot's memory to the objects, or gives it back.
    fn swap_memory(&mut self, slot: &mut Slot) {
        for (object, memory) in self.objects.iter_mut().zip(&mut slot.memories).filter(|_| self.lends_memory) {
            std::mem::swap(&mut object.connection.memory, memory);
        }
    }

    fn hand_off(&mut self, slot: &Slot, access: Access) -> Result<()> {
        let Self { objects, device, lends_memory } = self;
        let queue = device.own_queue();
        // An earlier unmap may have failed. That was reported then, and the first try hands the objects back.
        let mut map = || device.map(&mut batch_of(objects, access), queue);
        map().or_else(|error| if error.kind() == ErrorKind::StillMapped { map() } else { Err(error) })?;
        let copied = objects.iter().zip(&slot.memories).filter(|_| !*lends_memory).try_for_each(|(object, memory)| {
            let (mapped, own) = (Endpoint::Device(object.memory()), Endpoint::Device(memory));
            let (from, to) = if access.writes() { (own, mapped) } else { (mapped, own) };
            // SAFETY: both have this shape. The unmap and the slot's event each come after the copy.
            unsafe { device.backend.copy(from, to, &memory.shape, queue) }
        });
        device.unmap(&mut batch_of(objects, access), queue).and(copied)
    }
}

fn batch_of(objects: &mut [Object], access: Access) -> Batch<'_> {
    let mut batch = Batch::new();
    objects.iter_mut().for_each(|object| batch.add(object, access));
    batch
}

impl GlObjects for Copied {
    fn object(&self, position: usize) -> Option<&GlObject> {
        self.objects.get(position).map(|object| &object.connection.object)
    }

    fn copy_to_gl(&mut self, slot: &mut Slot) -> Result<()> {
        self.copy(slot, Access::Overwrite)
    }

    fn release(&mut self, gl: Current<'_>, slot: &mut Slot, publishing: bool) -> Result<()> {
        if publishing {
            return self.copy(slot, Access::Read);
        }
        // A used frame or a discarded draft leaves these same objects to the next, which must not race with its shaders.
        gl.barrier();
        Ok(())
    }
}
