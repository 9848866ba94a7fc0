//! The device's part in the handshake. It chooses the route, by trying each for real.

use std::os::fd::{AsFd, OwnedFd};
use std::sync::Arc;

use super::board::Board;
use super::exchange::{Mirror, Opened, Place};
use super::message::{Message, Plan};
use super::wire::Wire;
use super::{Meeting, nonsense, out_of_turn};
use crate::backend::{Api, Queue};
use crate::device::Device;
use crate::ring::{DeviceEnd, Slot};
use crate::route::external::peer::{self, Parcel};
use crate::route::staged::try_to_pin;
use crate::route::{Chooser, Purpose, Route};
use crate::sys::gl::Uuid;
use crate::sys::os::Exported;
use crate::sys::vulkan::Vulkan;
use crate::types::error::{Result, ensure, error};
use crate::types::sealed::TOKEN;

pub(super) fn open<D: Device>(meeting: &Meeting<'_>, stream: &D::Stream) -> Result<(DeviceEnd<D>, Opened)> {
    let api = D::backend_of(stream, TOKEN)?.0;
    let (end, chooser) = (DeviceEnd::new(&api, stream)?, Chooser::new(&api)?);
    let (plan, uuids) = meeting.greet(false, (api.can_import().unwrap_or_default(), Uuid::default()))?;
    let opened = chooser.choose(meeting.routing, Purpose::Pipelining, |route| match route {
        Route::External => external(meeting.wire, &api, &plan, uuids),
        Route::Staged => staged(meeting.wire, &api, &plan, D::queue(stream, TOKEN)),
        Route::Registered => Err(error!(Unsupported, "the driver's own interop does not cross processes")),
    })?;
    meeting.wire.send(&Message::Accept, &[]).map(|()| (end, opened))
}

/// Asks for a route, and gives the board's descriptor.
fn ask(wire: &Wire, route: Route) -> Result<OwnedFd> {
    wire.send(&Message::Ask(route), &[])?;
    match wire.receive()? {
        (Message::Board, fds) => fds.into_iter().next().ok_or_else(out_of_turn),
        (Message::Decline(cause), _) => Err(error!(Unsupported, "in GL's process, {cause}")),
        _ => Err(out_of_turn()),
    }
}

fn open_board(fd: &OwnedFd, plan: &Plan, route: Route) -> Result<Board> {
    let opened = Board::open(fd.as_fd(), plan, route);
    opened.map_err(|error| if error.kind() == crate::ErrorKind::OutOfMemory { error } else { nonsense(error) })
}

fn external(wire: &Wire, api: &Api, plan: &Plan, uuids: (Uuid, Uuid)) -> Result<Opened> {
    ensure!(api.can_import()? == uuids.0, Unsupported, "GL runs on another GPU than {}", api.api_name());
    // Only a timeline can be asked from the host whether the other process has really signalled it.
    ensure!(api.takes_timelines(), Unsupported, "{} has no timeline semaphores", api.api_name());
    let (vulkan, shapes, route) = (Vulkan::get(uuids)?, plan.contents.shapes(), Route::External);
    ensure!(vulkan.timelines, Unsupported, "Vulkan has no timeline semaphores");
    let board = open_board(&ask(wire, route)?, plan, route)?;

    let receive = |_| {
        let (Message::Slot(sizes), fds) = wire.receive()? else { return Err(out_of_turn()) };
        if sizes.len() != shapes.len() || sizes.iter().zip(&shapes).any(|(&size, shape)| size < shape.bytes() as u64) {
            return Err(nonsense("a slot's memory does not hold its objects"));
        }
        let mut fds = fds.into_iter().map(Into::into);
        let semaphore = fds.next().ok_or_else(out_of_turn)?;
        Ok(Parcel { semaphore, memories: fds.zip(sizes).map(|(fd, size)| Exported { fd, size }).collect() })
    };
    // The whole offer is read before any of it is tried, so that after a failure the next route's comes next.
    let parcels: Vec<_> = (0..plan.depth).map(receive).collect::<Result<_>>()?;
    let contents = Arc::new(plan.contents.clone());
    let place = |(index, parcel)| {
        let (half, residents, timeline) = peer::open(api, &vulkan, &shapes, parcel)?;
        Ok(Place::new(index, Slot::over(api, contents.clone(), residents, Some(half))?, Some(timeline)))
    };
    let places = parcels.into_iter().enumerate().map(place).collect::<Result<_>>()?;
    Ok(Opened { places, mirror: None, board, route, delivery: plan.delivery })
}

fn staged(wire: &Wire, api: &Api, plan: &Plan, queue: Queue) -> Result<Opened> {
    let (contents, route) = (Arc::new(plan.contents.clone()), Route::Staged);
    let board = open_board(&ask(wire, route)?, plan, route)?;
    let place = |index| {
        let mut slot = Slot::new(api, contents.clone(), 0, None);
        slot.open(queue).map(|()| Place::new(index, slot, None))
    };
    let places = (0..plan.depth).map(place).collect::<Result<_>>()?;
    // SAFETY: `Opened` unpins the pages before it unmaps them.
    let mirror = Some(Mirror { api: api.clone(), queue, _pinned: unsafe { try_to_pin(api, board.frames()) }? });
    Ok(Opened { places, mirror, board, route, delivery: plan.delivery })
}
