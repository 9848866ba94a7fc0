//! The `Registered` route: the driver's own interop. An object is registered once, and a whole batch is mapped in one
//! driver call and unmapped in another. Those two calls do all the ordering between GL and the device.

use std::sync::Arc;

use super::phases::{Handoff, Phases, Setup, parts};
use crate::engine::connection::{Connection, Link, Member};
use crate::engine::state::State;
use crate::hal::{Backend, DeviceMemory, Registration};
use crate::sys::gl::{Context, Current, GlObject, Needs, Persistence};
use crate::types::{Result, error, report};

struct Registered {
    registration: AwaitingContext,
    handle: usize,
    backend: Arc<dyn Backend>,
    gl: Context,
    bytes: usize,
    was_left_mapped: bool,
}

/// Registers the object and maps it once, because a driver may accept what it then fails to map, or maps wrongly.
pub(in crate::engine) fn connect(Setup { gl, backend, queue }: Setup<'_>, object: &GlObject) -> Result<Connection> {
    let registrar = backend.registrar()?;
    gl.checked("registering", || {
        let registration = registrar.register(&gl, object)?;
        let memory = DeviceMemory::unmapped(backend, object.shape(), registration.clone());
        let link = Registered {
            registration: AwaitingContext(Some(registration.clone())),
            handle: registration.handle(),
            was_left_mapped: false,
            backend: backend.clone(),
            gl: gl.context(),
            bytes: object.shape().bytes(),
        };
        let (mut connection, handle) = (Connection::new(*object, memory, link), [registration.handle()]);
        // SAFETY: the registration is new, so it is not mapped.
        unsafe { registrar.map(&gl, &handle, queue) }?;
        // If a check below fails, dropping the connection in this state unmaps it.
        connection.state = State::Cancelled;
        connection.memory.locate().and_then(|()| registration.check_levels(&object.shape().image()))?;
        // SAFETY: it has just been mapped.
        unsafe { registrar.unmap(&gl, &handle, queue) }?;
        connection.state = State::WithGl;
        // The next map is on another queue.
        backend.wait_queue(queue).map(|()| connection)
    })
}

/// Refuses the objects that NVIDIA's driver registers, and then maps other bytes of. No specification promises that another
/// driver does better.
///
/// It misses a persistent mapping that lies in the host's memory. Where a write-only one lies depends on the machine, so
/// that is left to an app that `insists` on this route. So is an RGB image, of which only the fourth channel may be wrong.
pub(in crate::engine) fn check_driver_sees_the_same_bytes(
    Setup { gl, backend, .. }: Setup<'_>,
    object: &GlObject,
    insists: bool,
) -> Result<()> {
    let kind = match object {
        GlObject::Buffer(buffer) if u32::try_from(buffer.total).is_err() => "a buffer of 4 GiB or more",
        GlObject::Buffer(buffer)
            if gl.persistence(buffer).is_some_and(|it| it == Persistence::HostMemory || !insists) =>
        {
            "a buffer that was made with GL_MAP_PERSISTENT_BIT"
        }
        GlObject::Image(image) if gl.skips_storage(image) => {
            "a view of a part of its storage, or has a base level above 0"
        }
        GlObject::Image(image) if image.native.padded && !backend.fills_padding() && !insists => {
            "an RGB image, whose fourth channel must read as opaque"
        }
        _ => return Ok(()),
    };
    Err(error!(Unsupported, "{object} is {kind}, so the driver's interop would map the wrong bytes"))
}

impl Link for Registered {
    fn orders_its_maps(&self) -> bool {
        true
    }

    fn close(&mut self, state: State) {
        self.was_left_mapped = state.is_mapped();
    }
}

impl Drop for Registered {
    /// Unmapping and unregistering need a GL context, so the last reference is kept until there is one. The connection's
    /// memory has let go of its own by now, which matters because another thread may run the clean-up at once.
    fn drop(&mut self) {
        let (backend, is_mapped) = (self.backend.clone(), self.was_left_mapped);
        let mut waiting = AwaitingContext(self.registration.take());
        self.gl.clean_up(Needs::Driver, self.bytes, move |gl| {
            let Some(registration) = waiting.take() else { return };
            if is_mapped {
                // The queue that it was mapped on may be gone.
                let unmapped = backend.create_queue().and_then(|own| {
                    // SAFETY: the state says that it is still mapped.
                    let unmapped = unsafe { backend.registrar()?.unmap(gl, &[registration.handle()], own.queue) };
                    unmapped.and(backend.wait_queue(own.queue))
                });
                report("unmapping a dropped object", unmapped);
            }
        });
    }
}

/// A registration that is leaked unless it is taken. With no GL context, the driver would refuse to unregister it.
struct AwaitingContext(Option<Arc<dyn Registration>>);

impl AwaitingContext {
    fn take(&mut self) -> Option<Arc<dyn Registration>> {
        self.0.take()
    }
}

impl Drop for AwaitingContext {
    fn drop(&mut self) {
        self.0.iter().for_each(|registration| registration.leak());
    }
}

/// The handles that the next map or unmap call takes. The list is kept for its capacity.
#[derive(Default)]
pub(super) struct RegisteredPhases(Vec<usize>);

impl RegisteredPhases {
    fn list(&mut self, batch: &mut [Member<'_>], wanted: fn(State) -> bool) -> Option<&[usize]> {
        self.0.clear();
        self.0.extend(parts::<Registered>(batch).filter(|it| wanted(*it.state)).map(|it| it.link.handle));
        Some(&self.0[..]).filter(|list| !list.is_empty())
    }
}

impl Phases for RegisteredPhases {
    fn acquire_on_device(
        &mut self,
        gl: Current<'_>,
        handoff: &mut Handoff<'_>,
        batch: &mut [Member<'_>],
    ) -> Result<()> {
        let Some(handles) = self.list(batch, |state| !state.is_mapped()) else { return Ok(()) };
        // SAFETY: the batch borrows each object once, and the list holds those that are not mapped.
        unsafe { handoff.backend.registrar()?.map(&gl, handles, handoff.queue) }?;
        parts::<Registered>(batch).for_each(|it| it.state.acquire_on_device(it.access));
        parts::<Registered>(batch).try_for_each(|it| match it.object {
            // SAFETY: the image has just been mapped.
            GlObject::Image(image) if image.native.padded && it.access.needs_gl_contents() => unsafe {
                handoff.backend.fill_padding(it.memory, handoff.queue)
            },
            _ => it.memory.locate(),
        })
    }

    /// Unmapping needs GL's context, so it is left to the next phase.
    fn release_from_device(&mut self, _: &mut Handoff<'_>, batch: &mut [Member<'_>]) -> Result<()> {
        parts::<Registered>(batch).for_each(|it| it.state.release_from_device(true));
        Ok(())
    }

    fn acquire_in_gl(&mut self, gl: Current<'_>, handoff: &mut Handoff<'_>, batch: &mut [Member<'_>]) -> Result<()> {
        let Some(handles) = self.list(batch, State::is_released) else { return Ok(()) };
        // SAFETY: the batch borrows each object once, and on this route a released object is still mapped.
        let unmapped = unsafe { handoff.backend.registrar()?.unmap(&gl, handles, handoff.queue) };
        // The next map may put the memory elsewhere, so its surfaces must be made anew.
        let mut retired = 0;
        for it in parts::<Registered>(batch).filter(|it| it.state.is_released()) {
            it.memory.take_accessors(|accessor| {
                handoff.progress.retire(it.last_use, accessor);
                retired += 1;
            });
            if unmapped.is_ok() {
                it.state.acquire_in_gl();
                if let GlObject::Buffer(buffer) = &it.object {
                    gl.hold_back_uploads(buffer);
                }
            }
        }
        handoff.progress.reserve(retired);
        unmapped
    }
}
