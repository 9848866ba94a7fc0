//! The `External` route: Vulkan makes memory and semaphores once, and GL and the device both import them.
//!
//! A *slot* is some of that memory with its semaphore. A ring has one for each frame, and every other object has its
//! own. Each signal and each wait holds up the GPU, so a batch signals only its first object's semaphore, and the waits
//! for the others do nothing. The other side must therefore acquire that first object first.

#[cfg(import)]
pub(in crate::engine) mod peer;
mod semaphore;
mod slot;

pub(in crate::engine) use self::slot::{DeviceHalf, GlHalf, NewSlot, PendingImport};
use super::phases::{GlUse, Handoff, Part, Phases, Setup, parts};
use crate::engine::connection::{Connection, Link, Member};
use crate::engine::state::{Access, State};
use crate::sys::gl::{Current, OwnedObject, SemaphoreObjects};
use crate::types::{Result, Shape, error, report};

struct External {
    device_half: DeviceHalf,
    gl_half: GlHalf,
    /// The app may have uploaded to the object since the driver's host copy of it was last invalidated. See
    /// `GlWorkarounds::keeps_stale_host_copies`.
    may_have_uploads: bool,
}

impl Link for External {
    fn must_outlive_gl_work(&self) -> bool {
        true
    }
}

/// Makes a zeroed GL object in Vulkan's memory, and connects it. An object that exists cannot be put on this route.
pub(in crate::engine) fn create(
    Setup { gl, backend, .. }: Setup<'_>,
    shape: &Shape,
) -> Result<(OwnedObject, Connection)> {
    let NewSlot { gl_half, mut objects, device_half } = NewSlot::for_device(gl, &**backend, &[*shape])?;
    let (device_half, mut memories) = device_half.import(backend)?;
    let (created, memory) = objects.pop().zip(memories.pop()).ok_or_else(|| error!(Driver, "the slot is empty"))?;
    let link = External { device_half, gl_half, may_have_uploads: false };
    let connection = Connection::new(created.object, memory, link);
    Ok((created, connection))
}

/// What GL's next semaphore call covers, and what the device's next call does. The lists are kept for their capacity.
#[derive(Default)]
pub(super) struct ExternalPhases {
    objects: SemaphoreObjects,
    memories: Vec<usize>,
}

impl ExternalPhases {
    fn list_objects<'a>(&mut self, parts: impl Iterator<Item = Part<'a, External>>) {
        self.objects.clear();
        parts.for_each(|it| self.objects.add(&it.link.gl_half.objects));
    }

    fn list_memories<'a>(&mut self, parts: impl Iterator<Item = Part<'a, External>>) -> Option<&[usize]> {
        self.memories.clear();
        parts.for_each(|it| self.memories.extend(&it.link.device_half.handles));
        Some(&self.memories[..]).filter(|list| !list.is_empty())
    }
}

impl Phases for ExternalPhases {
    /// GL signals once, for every object that it has and that the device will not merely read again.
    fn release_from_gl(&mut self, gl: Current<'_>, batch: &mut [Member<'_>], gl_use: GlUse) -> Result<()> {
        let is_due = |it: &Part<'_, External>| *it.state == State::WithGl && it.access != Access::Reread;
        self.list_objects(parts(batch).filter(is_due));
        for (index, it) in parts(batch).filter(is_due).enumerate() {
            if index == 0 {
                it.link.gl_half.signal(gl, &self.objects);
            }
            it.link.may_have_uploads |= gl_use == GlUse::Any;
            it.state.release_from_gl();
        }
        Ok(())
    }

    /// The device waits for each signal that is pending.
    fn acquire_on_device(&mut self, _: Current<'_>, handoff: &mut Handoff<'_>, batch: &mut [Member<'_>]) -> Result<()> {
        let Some(memories) = self.list_memories(parts(batch)) else { return Ok(()) };
        let waited = parts::<External>(batch).try_for_each(|it| it.link.device_half.wait(handoff.queue).map(drop));
        // SAFETY: the batch borrows the objects that own these memories.
        let begun =
            waited.and_then(|()| unsafe { handoff.backend.external_sharing()?.begin_use(memories, handoff.queue) });
        // GL must not signal a binary semaphore again while a wait for its last signal is still queued.
        begun.inspect_err(|_| report("waiting after a failed map", handoff.backend.wait_queue(handoff.queue)))?;
        for it in parts::<External>(batch) {
            it.state.acquire_or_share(it.access);
        }
        Ok(())
    }

    /// The device signals once, for every object that GL has not kept.
    fn release_from_device(&mut self, handoff: &mut Handoff<'_>, batch: &mut [Member<'_>]) -> Result<()> {
        let in_use = |it: &Part<'_, External>| it.state.is_in_device_use();
        let Some(memories) = self.list_memories(parts(batch).filter(in_use)) else { return Ok(()) };
        // SAFETY: the batch borrows the objects that own these memories, and their states say that a use has begun.
        let ended =
            handoff.backend.external_sharing().and_then(|sharing| unsafe { sharing.end_use(memories, handoff.queue) });
        let first = parts(batch).filter(in_use).find(|it| *it.state != State::WithBoth);
        let result = ended.and_then(|()| first.map_or(Ok(()), |it| it.link.device_half.signal(handoff.queue)));
        if result.is_err() {
            // GL must not wait for a signal that was never submitted, so the host waits in its place.
            report("waiting in place of a failed signal", handoff.backend.wait_queue(handoff.queue));
        }
        parts::<External>(batch).for_each(|it| it.state.release_from_device(result.is_ok()));
        result
    }

    /// GL waits for each signal that is pending. That is the device's one, unless a failure has left some of GL's own.
    fn acquire_in_gl(&mut self, gl: Current<'_>, _: &mut Handoff<'_>, batch: &mut [Member<'_>]) -> Result<()> {
        let released = |it: &Part<'_, External>| it.state.is_released();
        self.list_objects(parts(batch).filter(released));
        parts(batch).filter(released).for_each(|it| it.link.gl_half.wait(gl, &self.objects));
        let uploaded = |it: Part<'_, External>| std::mem::take(&mut it.link.may_have_uploads).then_some(it.object);
        gl.drop_host_copies(parts(batch).filter(released).filter_map(uploaded));
        parts::<External>(batch).for_each(|it| it.state.acquire_in_gl());
        Ok(())
    }
}
