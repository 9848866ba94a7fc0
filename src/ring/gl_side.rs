//! The GL objects that stand for a slot, on each route.

use super::slot::Slot;
use crate::backend::Place;
use crate::raw::{Access, Device, Object, Objects};
use crate::route::external::GlHalf;
use crate::route::staged::Staging;
use crate::route::{Purpose, Route, Routing};
use crate::sys::gl::{Created, Current, GlObject};
use crate::types::error::{ErrorKind, Result};
use crate::types::shape::Shape;

pub(crate) enum GlSide {
    /// One slot's own memory.
    Shared(GlHalf, Vec<Created>),
    /// One set of objects for all slots, which the device copies to and from while they are mapped.
    Mapped(Vec<Object>),
    /// One set of objects for all slots, staged straight to and from the slot's memory.
    Staged(Vec<(Staging, Created)>),
}

struct All<'a>(&'a mut [Object], Access);

impl Objects for All<'_> {
    fn visit(&mut self, visitor: &mut dyn FnMut(&mut Object, Access)) {
        self.0.iter_mut().for_each(|object| visitor(object, self.1));
    }
}

impl GlSide {
    /// The side of a ring that copies.
    pub(crate) fn copying(gl: Current<'_>, device: &Device, shapes: &[Shape], route: Route) -> Result<Self> {
        device.allow_copy("a ring on this route copies every frame")?;
        Ok(if route == Route::Staged {
            let stage = |shape: &Shape| Ok((Staging::new(gl, &device.api, shape.bytes())?, gl.create(shape)?));
            Self::Staged(shapes.iter().map(stage).collect::<Result<_>>()?)
        } else {
            let device = device.with_routing(Routing::Only(route));
            Self::Mapped(
                shapes.iter().map(|shape| Object::create(&device, shape, Purpose::Mapping)).collect::<Result<_>>()?,
            )
        })
    }

    /// For when no slot is left.
    pub(super) fn retire(&self, gl: Current<'_>) {
        if let Self::Shared(half, _) = self {
            half.retire(gl);
        }
    }

    pub(super) fn object(&self, place: usize) -> Option<&GlObject> {
        match self {
            Self::Shared(_, objects) => objects.get(place).map(|created| &created.object),
            Self::Mapped(objects) => objects.get(place).map(Object::gl_object),
            Self::Staged(objects) => objects.get(place).map(|(_, created)| &created.object),
        }
    }

    /// Copies a whole frame on the device's own queue, unless the slot is GL's memory. The device has done with the slot.
    pub(super) fn copy(&mut self, gl: Current<'_>, device: &Device, slot: &mut Slot, to_gl: bool) -> Result<()> {
        if matches!(self, Self::Shared(..)) {
            return Ok(());
        }
        slot.open(device.queue)?;
        let copied = self.queue_copies(gl, device, slot, to_gl);
        slot.end(device.queue).and(copied)
    }

    fn queue_copies(&mut self, gl: Current<'_>, device: &Device, slot: &Slot, to_gl: bool) -> Result<()> {
        let (queue, residents) = (device.queue, slot.residents());
        match self {
            Self::Shared(..) => Ok(()),
            Self::Mapped(objects) => {
                let mut all = All(objects, if to_gl { Access::Overwrite } else { Access::Read });
                // An earlier unmap may have failed. That was reported, and this hands the objects back.
                match device.acquire(&mut all, queue) {
                    Err(error) if error.kind() == ErrorKind::StillMapped => device.acquire(&mut all, queue),
                    acquired => acquired,
                }?;
                let copied = all.0.iter().zip(residents).try_for_each(|(object, resident)| {
                    let (mapped, own) = (Place::Device(object.resident().memory), Place::Device(resident.memory));
                    let (from, to) = if to_gl { (own, mapped) } else { (mapped, own) };
                    // SAFETY: both have this shape. The unmap and the slot's event each come after the copy.
                    unsafe { device.api.copy(from, to, &resident.shape, queue) }
                });
                device.release(&mut all, queue).and(copied)
            }
            Self::Staged(objects) if to_gl => {
                objects
                    .iter_mut()
                    .zip(residents)
                    .try_for_each(|((staging, _), from)| staging.begin_upload(gl, from, queue))?;
                objects.iter_mut().try_for_each(|(staging, created)| staging.finish_upload(gl, &created.object))
            }
            Self::Staged(objects) => {
                objects.iter_mut().try_for_each(|(staging, created)| staging.begin_download(gl, &created.object))?;
                objects
                    .iter_mut()
                    .zip(residents)
                    .try_for_each(|((staging, _), to)| staging.finish_download(gl, to, queue))
            }
        }
    }
}
