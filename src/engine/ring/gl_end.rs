//! GL's end of a ring. It makes the slots, and keeps their GL objects until neither side can be using them.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex};

use super::contents::{Contents, Delivery, Plan};
use super::exchange::Exchange;
use super::gl_objects::{Copied, GlObjects, InPlace};
use super::slot::Slot;
use crate::engine::choice::Purpose;
use crate::engine::device::Device;
use crate::engine::route::external::NewSlot;
use crate::sys::gl::{Copier, Current, Fence, GlObject};
use crate::types::{Result, Route, ensure, error, lock, report};

/// The GL objects of one or more slots.
struct Entry {
    /// This is also the entry's key: those slots hold clones of this `Arc`, so its count tells when none is left.
    contents: Arc<Contents>,
    objects: Box<dyn GlObjects>,
    /// The end of GL's use, which is set once no slot is left.
    retired: Option<Fence>,
}

/// The app's texture that one of the frame's textures was last copied into, and what that copy needs.
struct Destination {
    position: usize,
    texture: GlObject,
    copier: Copier,
}

pub(super) struct GlEnd {
    entries: Vec<Entry>,
    destinations: Mutex<Vec<Destination>>,
    device: Device,
    route: Route,
    /// The other end must be able to ask whether a frame that GL has published is complete.
    reports_completion: bool,
    depth: usize,
    /// What new slots hold, and the number of resizes so far.
    contents: Contents,
    generation: u64,
    /// The handle of the GL context that acquired a slot last.
    acquired_in: usize,
}

type Slots = VecDeque<Box<Slot>>;

impl GlEnd {
    /// Chooses the route, and makes the end and its first slots.
    pub(super) fn new(device: &Device, plan: &Plan) -> Result<(Route, (Self, Slots))> {
        device.chooser.route(Purpose::Pipelining, |route| {
            let mut end = Self::without_slots(device, route, plan);
            end.reports_completion = plan.delivery == Delivery::Latest && end.works_in_place();
            let mut slots = end.make_slots(&plan.contents, 0)?;
            // The first slots are opened here, so that the whole route has been tried.
            slots.iter_mut().try_for_each(|slot| slot.open(device.own_queue()))?;
            Ok((end, slots))
        })
    }

    pub(super) fn without_slots(device: &Device, route: Route, Plan { contents, depth, .. }: &Plan) -> Self {
        let (device, contents, (entries, destinations)) = (device.clone(), contents.clone(), Default::default());
        Self {
            entries,
            destinations,
            device,
            route,
            reports_completion: false,
            depth: *depth,
            contents,
            generation: 0,
            acquired_in: 0,
        }
    }

    /// Whether both sides import the slots' memory, so that no frame is copied.
    pub(super) fn works_in_place(&self) -> bool {
        self.route == Route::External
    }

    /// Keeps `objects` for as long as a slot has the result as its contents.
    pub(super) fn keep(&mut self, contents: &Contents, objects: impl GlObjects + 'static) -> Arc<Contents> {
        let contents = Arc::new(contents.clone());
        self.entries.push(Entry { contents: contents.clone(), objects: Box::new(objects), retired: None });
        contents
    }

    /// Makes `depth` zeroed slots that nobody holds. What a failure leaves is retired like any other unused objects.
    fn make_slots(&mut self, contents: &Contents, generation: u64) -> Result<Slots> {
        let device = &self.device.clone();
        let (gl, shapes, backend, depth) = (device.gl.check()?, contents.shapes(), &device.backend, self.depth);
        contents.validate()?;
        device.check_limits(&shapes, depth)?;
        let mut slots: Slots = if self.works_in_place() {
            let make = |_| {
                let NewSlot { gl_half: half, objects, device_half } = NewSlot::for_device(gl, &**backend, &shapes)?;
                half.release(gl);
                Ok(Slot::new(backend, self.keep(contents, InPlace { half, objects }), Some(device_half)))
            };
            (0..depth)
                .map(make)
                .collect::<Result<_>>()
                .and_then(|slots| device.prepare_external(&shapes).map(|()| slots))?
        } else {
            let contents = self.keep(contents, Copied::new(gl, device, &shapes, self.route)?);
            (0..depth).map(|_| Slot::new(backend, contents.clone(), None)).collect()
        };
        slots.iter_mut().for_each(|slot| slot.generation = generation);
        Ok(slots)
    }

    pub(super) fn resize<P>(&mut self, exchange: &dyn Exchange<P>, contents: &Contents) -> Result<()> {
        if *contents != self.contents {
            let generation = self.generation + 1;
            exchange.replace(&mut || self.make_slots(contents, generation))?;
            (self.contents, self.generation) = (contents.clone(), generation);
        }
        self.enter(exchange)
    }

    /// Checks the context, and deletes the GL objects that no slot has any more once GL has finished with them.
    pub(super) fn enter<P>(&mut self, exchange: &dyn Exchange<P>) -> Result<()> {
        let gl = self.device.gl.check()?;
        // Destroying the device's side of a slot may wait for its kernels, so open slots are left to the device's end.
        exchange.destroy_outdated(|slot| !slot.is_open());
        let piled_up = self.entries.iter().filter(|entry| entry.retired.is_some()).count() > 2 * self.depth;
        self.entries.retain_mut(|entry| {
            if Arc::strong_count(&entry.contents) > 1 {
                return true;
            }
            let fence = entry.retired.get_or_insert_with(|| {
                entry.objects.retire(gl);
                Fence::new(gl)
            });
            let reached = if piled_up { fence.wait(gl).map(|()| true) } else { fence.is_reached(gl) };
            reached.is_ok_and(|reached| !reached)
        });
        Ok(())
    }

    fn entry_of(&self, slot: &Slot) -> Result<usize> {
        let index = self.entries.iter().position(|entry| Arc::ptr_eq(&entry.contents, &slot.contents));
        index.ok_or_else(|| error!(InvalidArgument, "the slot is not this ring's"))
    }

    /// Makes the slot's GL objects hold the frame that the device has finished.
    pub(super) fn copy_to_gl(&mut self, slot: &mut Slot) -> Result<()> {
        let entry = self.entry_of(slot)?;
        self.entries[entry].objects.copy_to_gl(slot)
    }

    pub(super) fn acquire(&mut self, slot: &Slot) -> Result<()> {
        let gl = self.device.gl.check()?;
        self.entries[self.entry_of(slot)?].objects.acquire(gl);
        self.acquired_in = gl.handle();
        Ok(())
    }

    pub(super) fn release(&mut self, slot: &mut Slot, publishing: bool) -> Result<()> {
        let (gl, entry, queue) = (self.device.gl.check()?, self.entry_of(slot)?, self.device.own_queue());
        if gl.handle() != self.acquired_in {
            // This context has not waited for the device's signal, so its own could come first.
            slot.wait_until_done()?;
        }
        self.entries[entry].objects.release(gl, slot, publishing)?;
        // Only GL's thread can ask a GL fence whether a frame is complete. So the library's own queue acquires the slot
        // and releases it again, which leaves an event that the other end can ask.
        if publishing && self.reports_completion {
            slot.open(queue)?;
            slot.acquire_on_device(queue)?;
            slot.release_from_device(queue)?;
        }
        Ok(())
    }

    pub(super) fn object(&self, slot: &Slot, position: usize) -> Result<&GlObject> {
        let object = self.entries[self.entry_of(slot)?].objects.object(position);
        object.ok_or_else(|| error!(InvalidArgument, "the frame has no object {position}"))
    }

    /// Copies one of a slot's textures into the app's texture `name`.
    pub(super) fn copy_texture(&self, slot: &Slot, position: usize, name: u32) -> Result<()> {
        let (gl, from) = (self.device.gl.check()?, self.object(slot, position)?);
        let mut destinations = lock(&self.destinations);
        let still_fits =
            |to: &GlObject| to.name() == name && to.shape() == from.shape() && gl.check_unchanged(to).is_ok();
        if let Some(known) =
            destinations.iter_mut().find(|known| known.position == position && still_fits(&known.texture))
        {
            return known.copier.copy(gl, from, &known.texture);
        }
        let destination = gl.checked(format_args!("copying a frame into texture {name}"), || {
            let texture = describe_destination(gl, from, name)?;
            let mut copier = Copier::new(gl, from, &texture)?;
            copier.copy(gl, from, &texture).map(|()| Destination { position, texture, copier })
        })?;
        destinations.retain(|known| known.position != position);
        destinations.push(destination);
        Ok(())
    }
}

/// Describes as many levels of the app's texture as a copy of `from` fills.
fn describe_destination(gl: Current<'_>, from: &GlObject, name: u32) -> Result<GlObject> {
    let wanted = from.shape().image();
    let expected = (!gl.caps().level_queries).then_some(&wanted);
    let mut image = gl.describe_image(name, wanted.target, expected, false)?;
    gl.make_levels_resident(&image);
    let found = image.desc;
    image.desc.levels = found.levels.min(wanted.levels);
    let to = GlObject::Image(image);
    ensure!(
        image.desc == wanted && !to.is_depth_or_multisample(),
        InvalidArgument,
        "{to} is a {found}, and the frame's texture is a {wanted}: copy to a colour texture of that size and format"
    );
    Ok(to)
}

impl Drop for GlEnd {
    fn drop(&mut self) {
        // GL keeps its own storage alive for the work that it has queued, but promises nothing for imported memory.
        let device_is_alive = self.device.backend.wait_queue(self.device.own_queue()).is_ok();
        if let (true, Some(gl)) = (self.works_in_place() && device_is_alive, self.device.gl.if_current()) {
            let unused = self.entries.iter().filter(|entry| Arc::strong_count(&entry.contents) == 1);
            unused.for_each(|entry| entry.objects.retire(gl));
            report("waiting for GL's last use of a ring", Fence::new(gl).wait(gl));
        }
    }
}
