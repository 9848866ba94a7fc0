//! GL's part in the handshake. It makes the memory, for whichever route the device asks for.

use std::sync::Arc;

use super::board::Board;
use super::exchange::{Opened, Place};
use super::message::{Message, Plan};
use super::{Meeting, nonsense, out_of_turn};
use crate::backend::{Handle, Kind, Resident};
use crate::device::Device;
use crate::host::Host;
use crate::raw;
use crate::ring::{GlEnd, GlSide, Slot};
use crate::route::Route;
use crate::route::external::peer::{self, Parcel};
use crate::sys::gl::{Gl, Uuid};
use crate::sys::os::Fd;
use crate::types::error::Result;
use crate::types::sealed::TOKEN;

/// A ring on one route, and the messages that offer it.
struct Offer {
    messages: Vec<(Message, Vec<Fd>)>,
    opened: Opened,
    end: GlEnd,
}

pub(super) fn open(meeting: &Meeting<'_>, gl: &Gl) -> Result<(GlEnd, Opened)> {
    // On `Staged` it is the CPU that copies between the board and GL.
    let host = Host::new(gl)?.with_routing(meeting.routing);
    let (plan, (gpu, _)) = meeting.greet(true, gl.context().caps().uuids.unwrap_or_default())?;
    let current = gl.check()?;
    plan.contents.shapes().iter().try_for_each(|shape| current.check_limits(shape))?;

    let mut offered = None;
    for _ in 0..=Route::ALL.len() {
        let route = match (meeting.wire.receive()?.0, offered.take()) {
            (Message::Ask(route), _) => route,
            (Message::Accept, Some((opened, end))) => return Ok((end, opened)),
            _ => return Err(out_of_turn()),
        };
        match offer(host.core(TOKEN), &plan, route, gpu) {
            Ok(Offer { messages, opened, end }) => {
                offered = Some((opened, end));
                for (message, fds) in messages {
                    meeting.wire.send(&message, &fds.iter().map(Fd::as_fd).collect::<Vec<_>>())?;
                }
            }
            Err(error) if error.is_about_the_route() => meeting.wire.send(&Message::Decline(error.to_string()), &[])?,
            Err(error) => return Err(error),
        }
    }
    Err(nonsense("it asks for route after route"))
}

fn offer(host: &raw::Device, plan: &Plan, route: Route, gpu: Uuid) -> Result<Offer> {
    host.check_allows(route)?;
    let (gl, shapes) = (host.gl.check()?, plan.contents.shapes());
    let (fd, board) = Board::create(plan, route)?;
    let mut end = GlEnd::empty(host, route, &plan.contents, plan.depth);
    let (mut places, mut messages) = (Vec::new(), vec![(Message::Board, vec![fd.into()])]);
    if route == Route::External {
        for index in 0..plan.depth {
            let (half, objects, timeline, Parcel { semaphore, memories }) = peer::make(gl, gpu, &shapes)?;
            let slot = Slot::new(&host.api, end.add(&plan.contents, GlSide::Shared(half, objects)), 0, None);
            places.push(Place::new(index, slot, Some(timeline)));
            let (sizes, fds): (_, Vec<_>) = memories.into_iter().map(|memory| (memory.size, memory.fd)).unzip();
            messages.push((Message::Slot(sizes), [semaphore].into_iter().chain(fds).collect()));
        }
    } else {
        let contents = end.add(&plan.contents, GlSide::copying(gl, host, &shapes, route)?);
        for index in 0..plan.depth {
            let residents = shapes.iter().zip(board.objects(index)).map(|(shape, start)| {
                let memory = Handle { kind: Kind::Nothing, raw: start.as_ptr().expose_provenance() as u64 };
                Resident::new(&host.api, *shape, memory, Vec::new())
            });
            places.push(Place::new(
                index,
                Slot::over(&host.api, Arc::clone(&contents), residents.collect(), None)?,
                None,
            ));
        }
    }
    Ok(Offer { messages, opened: Opened { places, mirror: None, board, route, delivery: plan.delivery }, end })
}
