//! GL's end of a ring. It makes the slots, and keeps their GL objects until neither side can be using them.

use std::cell::RefCell;
use std::collections::VecDeque;
use std::sync::Arc;

use super::channel::Channel;
use super::end::End;
use super::gl_side::GlSide;
use super::slot::Slot;
use super::{Contents, Delivery};
use crate::raw::Device;
use crate::route::{Purpose, Route};
use crate::sys::gl::{Copier, Current, Fence, GlObject};
use crate::types::error::{Result, ensure, error, report};

struct Entry {
    /// The pointer that its slots have.
    contents: Arc<Contents>,
    side: GlSide,
    /// Set once no slot is left: the end of GL's use.
    retired: Option<Fence>,
}

pub struct GlEnd {
    entries: Vec<Entry>,
    /// For each texture, the app's own that it was last copied into.
    copiers: RefCell<Vec<(usize, GlObject, Copier)>>,
    device: Device,
    route: Route,
    /// The other end asks, by an event, whether a frame of ours is complete.
    marks_frames: bool,
    depth: usize,
    contents: Contents,
    generation: u64,
}

impl GlEnd {
    pub(super) fn new(
        device: &Device,
        contents: &Contents,
        delivery: Delivery,
        depth: usize,
    ) -> Result<(Self, VecDeque<Box<Slot>>)> {
        let made = device.choose(Purpose::Pipelining, |route| {
            let mut end = Self::empty(device, route, contents, depth);
            end.marks_frames = delivery == Delivery::Latest;
            let mut slots = end.generate(contents, 0)?;
            // The first slots are opened here, so that the whole route has been tried.
            slots.iter_mut().try_for_each(|slot| slot.open(device.queue))?;
            Ok((end, slots))
        });
        device.exporter.watch(made)
    }

    /// An end with no slot yet.
    pub(crate) fn empty(device: &Device, route: Route, contents: &Contents, depth: usize) -> Self {
        let (device, contents, copiers) = (device.clone(), contents.clone(), RefCell::default());
        Self { entries: Vec::new(), copiers, device, route, marks_frames: false, depth, contents, generation: 0 }
    }

    /// Keeps `side` for as long as a slot has the result.
    pub(crate) fn add(&mut self, contents: &Contents, side: GlSide) -> Arc<Contents> {
        let contents = Arc::new(contents.clone());
        self.entries.push(Entry { contents: contents.clone(), side, retired: None });
        contents
    }

    /// Makes `depth` zeroed slots that nobody holds. What a failure leaves is retired as unused slots are.
    fn generate(&mut self, contents: &Contents, generation: u64) -> Result<VecDeque<Box<Slot>>> {
        let device = &self.device.clone();
        let (gl, shapes, slots) = (device.gl.check()?, contents.shapes(), 0..self.depth);
        contents.validate()?;
        shapes.iter().try_for_each(|shape| gl.check_limits(shape))?;
        if self.route != Route::External {
            let contents = self.add(contents, GlSide::copying(gl, device, &shapes, self.route)?);
            return Ok(slots.map(|_| Slot::new(&device.api, contents.clone(), generation, None)).collect());
        }
        let shared = |_| {
            let (half, objects, ticket) = device.exporter.slot(gl, &device.api, &shapes)?;
            half.give(gl);
            gl.flush();
            Ok(Slot::new(&device.api, self.add(contents, GlSide::Shared(half, objects)), generation, Some(ticket)))
        };
        slots.map(shared).collect()
    }

    pub(super) fn route(&self) -> Route {
        self.route
    }

    pub(super) fn resize<P>(&mut self, channel: &Channel<P>, contents: &Contents) -> Result<()> {
        if *contents != self.contents {
            let generation = self.generation + 1;
            channel.exchange.replace(&mut || self.generate(contents, generation))?;
            (self.contents, self.generation) = (contents.clone(), generation);
        }
        self.enter(channel)
    }

    fn position(&self, slot: &Slot) -> Result<usize> {
        let position = self.entries.iter().position(|entry| Arc::ptr_eq(&entry.contents, &slot.contents));
        position.ok_or_else(|| error!(InvalidArgument, "the slot is not this ring's"))
    }

    /// One of a slot's GL objects, by its place in the contents.
    pub(super) fn object(&self, slot: &Slot, place: usize) -> Result<&GlObject> {
        self.entries[self.position(slot)?]
            .side
            .object(place)
            .ok_or_else(|| error!(InvalidArgument, "the frame has no object {place}"))
    }

    /// Copies one of a slot's textures into the app's.
    pub(super) fn copy_texture(&self, slot: &Slot, place: usize, name: u32) -> Result<()> {
        let (gl, from) = (self.device.gl.check()?, self.object(slot, place)?);
        let mut copiers = self.copiers.borrow_mut();
        let still_fits =
            |to: &GlObject| to.name() == name && to.shape() == from.shape() && gl.check_unchanged(to).is_ok();
        if let Some((_, to, copier)) = copiers.iter_mut().find(|(known, to, _)| *known == place && still_fits(to)) {
            return copier.copy(gl, from, to);
        }
        let (to, copier) = gl.checked(format_args!("copying a frame into texture {name}"), || {
            let to = destination(gl, from, name)?;
            let mut copier = Copier::new(gl, from, &to)?;
            copier.copy(gl, from, &to).map(|()| (to, copier))
        })?;
        copiers.retain(|(known, ..)| *known != place);
        copiers.push((place, to, copier));
        Ok(())
    }
}

/// The app's texture, as far as a copy of `from` fills it.
fn destination(gl: Current<'_>, from: &GlObject, name: u32) -> Result<GlObject> {
    let wanted = from.shape().image();
    let expected = (!gl.caps().level_queries).then_some(&wanted);
    let mut image = gl.describe_image(name, wanted.target, expected, false)?;
    let found = image.desc;
    image.desc.levels = found.levels.min(wanted.levels);
    let to = GlObject::Image(image);
    ensure!(
        image.desc == wanted && !to.is_read_only(),
        InvalidArgument,
        "{to} is a {found}, and the frame has a {wanted}: give it colour storage like that first"
    );
    Ok(to)
}

impl End for GlEnd {
    fn enter<P>(&mut self, channel: &Channel<P>) -> Result<()> {
        let gl = self.device.gl.check()?;
        // Destroying the device's side may wait for its kernels, so that is left to the device's end.
        channel.exchange.destroy_outdated(|slot| !slot.is_open());
        let piled_up = self.entries.iter().filter(|entry| entry.retired.is_some()).count() > 2 * self.depth;
        self.entries.retain_mut(|entry| {
            if Arc::strong_count(&entry.contents) > 1 {
                return true;
            }
            let fence = entry.retired.get_or_insert_with(|| {
                entry.side.retire(gl);
                Fence::new(gl)
            });
            let reached = if piled_up { fence.wait(gl).map(|()| true) } else { fence.is_reached(gl) };
            reached.is_ok_and(|reached| !reached)
        });
        Ok(())
    }

    fn prepare(&mut self, slot: &mut Slot, receiving: bool) -> Result<()> {
        let (gl, position) = (self.device.gl.check()?, self.position(slot)?);
        if receiving { self.entries[position].side.copy(gl, &self.device, slot, true) } else { Ok(()) }
    }

    fn take(&mut self, slot: &mut Slot) -> Result<()> {
        let gl = self.device.gl.check()?;
        if let GlSide::Shared(half, _) = &self.entries[self.position(slot)?].side {
            half.take(gl);
        }
        Ok(())
    }

    fn give(&mut self, slot: &mut Slot, publishing: bool) -> Result<()> {
        let (gl, position, queue) = (self.device.gl.check()?, self.position(slot)?, self.device.queue);
        match &mut self.entries[position].side {
            GlSide::Shared(half, _) => {
                half.give(gl);
                gl.flush();
            }
            side if publishing => return side.copy(gl, &self.device, slot, false),
            // The next draft has these same objects, which its shaders must not race this one's for.
            _ => gl.barrier(),
        }
        // Only GL's thread can ask a GL fence, so for Latest the baton passes through the device's own queue, which
        // leaves an event that the other end can ask.
        if publishing && self.marks_frames {
            slot.open(queue)?;
            slot.begin(queue)?;
            slot.end(queue)?;
        }
        Ok(())
    }
}

impl Drop for GlEnd {
    fn drop(&mut self) {
        // GL keeps its own objects alive for the work that it has queued, but promises nothing for imported ones.
        let alive = self.device.exporter.watch(self.device.api.finish(Some(self.device.queue)));
        if let (Route::External, Ok(()), Ok(gl)) = (self.route, alive, self.device.gl.check()) {
            let unused = self.entries.iter().filter(|entry| Arc::strong_count(&entry.contents) == 1);
            unused.for_each(|entry| entry.side.retire(gl));
            report("waiting for GL's last use of a ring", Fence::new(gl).wait(gl));
        }
    }
}
