//! The device's part in the handshake. It chooses the route, by trying each for real.

use std::os::fd::{AsFd, OwnedFd};
use std::sync::Arc;

use super::handshake::Handshake;
use super::limits::{out_of_turn, protocol_error};
use super::message::Message;
use super::remote::{Ring, SlotRecord, StagedCopies};
use super::shared_slots::SharedSlots;
use super::socket::Socket;
use crate::engine::choice::{Chooser, Purpose};
use crate::engine::ring::contents::Plan;
use crate::engine::ring::device_end::DeviceEnd;
use crate::engine::ring::slot::Slot;
use crate::engine::route::external::peer::{self, SlotDescriptors};
use crate::hal::{Backend, Queue};
use crate::sys::gl::Uuid;
use crate::sys::os::Exported;
use crate::sys::vulkan::Vulkan;
use crate::types::{ErrorKind, Result, Route, ensure, error};

pub(super) fn open(handshake: &Handshake<'_>, backend: &Arc<dyn Backend>, queue: Queue) -> Result<(DeviceEnd, Ring)> {
    let (end, chooser) = (DeviceEnd::new(backend, queue)?, Chooser::new(&**backend, handshake.routing)?);
    let gpu = backend.external_sharing().map(|sharing| sharing.gpu()).unwrap_or_default();
    let (plan, uuids) = handshake.greet(false, (gpu, Uuid::default()))?;
    let (_, ring) = chooser.route(Purpose::Pipelining, |route| match route {
        Route::External => external(handshake.socket, backend, &plan, uuids),
        Route::Staged => staged(handshake.socket, backend, &plan, queue),
        Route::Registered => Err(error!(Unsupported, "the driver's own interop does not cross processes")),
    })?;
    handshake.socket.send(&Message::Accept, &[]).map(|()| (end, ring))
}

/// Asks for a route, and gives the descriptor of the shared slots.
fn ask(socket: &Socket, route: Route) -> Result<OwnedFd> {
    socket.send(&Message::Ask(route), &[])?;
    match socket.receive()? {
        (Message::SharedSlots, fds) => fds.into_iter().next().ok_or_else(out_of_turn),
        (Message::Decline(cause), _) => Err(error!(Unsupported, "in GL's process, {cause}")),
        _ => Err(out_of_turn()),
    }
}

fn open_shared(fd: &OwnedFd, plan: &Plan, route: Route) -> Result<SharedSlots> {
    let opened = SharedSlots::open(fd.as_fd(), plan, route);
    opened.map_err(|error| if error.kind() == ErrorKind::OutOfMemory { error } else { protocol_error(error) })
}

fn external(socket: &Socket, backend: &Arc<dyn Backend>, plan: &Plan, uuids: (Uuid, Uuid)) -> Result<Ring> {
    let (sharing, api) = (backend.external_sharing()?, backend.info().api);
    ensure!(sharing.gpu() == uuids.0, Unsupported, "GL runs on another GPU than {api}");
    // Only a timeline can be asked from the host whether the other process has really signalled it.
    ensure!(sharing.has_timeline_semaphores(), Unsupported, "{api} has no timeline semaphores");
    let (vulkan, shapes, route) = (Vulkan::get(uuids)?, plan.contents.shapes(), Route::External);
    ensure!(vulkan.timelines, Unsupported, "Vulkan has no timeline semaphores");
    let shared = open_shared(&ask(socket, route)?, plan, route)?;

    let receive = |_| {
        let (Message::Slot(sizes), fds) = socket.receive()? else { return Err(out_of_turn()) };
        if sizes.len() != shapes.len() || sizes.iter().zip(&shapes).any(|(&size, shape)| size < shape.bytes() as u64) {
            return Err(protocol_error("a slot's memory does not hold its objects"));
        }
        let mut fds = fds.into_iter().map(Into::into);
        let semaphore = fds.next().ok_or_else(out_of_turn)?;
        Ok(SlotDescriptors { semaphore, memories: fds.zip(sizes).map(|(fd, size)| Exported { fd, size }).collect() })
    };
    // The whole offer is read before any of it is tried, so that a failure leaves none of it in the socket.
    let descriptors: Vec<_> = (0..plan.depth).map(receive).collect::<Result<_>>()?;
    let contents = Arc::new(plan.contents.clone());
    let record = |(index, descriptors)| {
        let (half, memories, timeline) = peer::import(backend, &vulkan, &shapes, descriptors)?;
        Ok(SlotRecord::new(index, Slot::over(backend, contents.clone(), memories, Some(half)), Some(timeline)))
    };
    let records = descriptors.into_iter().enumerate().map(record).collect::<Result<_>>()?;
    Ok(Ring { records, copies: None, shared, backend: backend.clone(), route, delivery: plan.delivery })
}

fn staged(socket: &Socket, backend: &Arc<dyn Backend>, plan: &Plan, queue: Queue) -> Result<Ring> {
    let (contents, route) = (Arc::new(plan.contents.clone()), Route::Staged);
    let shared = open_shared(&ask(socket, route)?, plan, route)?;
    let record = |index| {
        let mut slot = Slot::new(backend, contents.clone(), None);
        slot.open(queue).map(|()| SlotRecord::new(index, slot, None))
    };
    let records = (0..plan.depth).map(record).collect::<Result<_>>()?;
    // SAFETY: a `Ring` unpins the pages before it unmaps them.
    let copies = Some(StagedCopies { queue, _pinned: unsafe { backend.try_to_pin(shared.frames()) }? });
    Ok(Ring { records, copies, shared, backend: backend.clone(), route, delivery: plan.delivery })
}
