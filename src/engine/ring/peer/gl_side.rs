//! GL's part in the handshake. It makes the ring's memory, for whichever route the device's process asks for.

use std::sync::Arc;

use super::handshake::Handshake;
use super::limits::{out_of_turn, protocol_error};
use super::message::Message;
use super::remote::{Ring, SlotRecord};
use super::shared_slots::SharedSlots;
use crate::engine::device::Device;
use crate::engine::ring::contents::Plan;
use crate::engine::ring::gl_end::GlEnd;
use crate::engine::ring::gl_objects::{Copied, InPlace};
use crate::engine::ring::slot::Slot;
use crate::engine::route::external::peer::{self, SlotDescriptors};
use crate::hal::{DeviceMemory, Linear};
use crate::sys::gl::Uuid;
use crate::sys::os::Fd;
use crate::types::{Result, Route};

/// A ring on one route, and the messages that offer it to the other process.
struct Offer {
    messages: Vec<(Message, Vec<Fd>)>,
    ring: Ring,
    end: GlEnd,
}

pub(super) fn open(handshake: &Handshake<'_>, host: &Device) -> Result<(GlEnd, Ring)> {
    let (host, socket) = (&host.with_routing(handshake.routing), handshake.socket);
    let (plan, (gpu, _)) = handshake.greet(true, host.gl.caps().uuids.unwrap_or_default())?;
    let gl = host.gl.check()?;
    plan.contents.shapes().iter().try_for_each(|shape| gl.check_limits(shape))?;

    let mut offered = None;
    for _ in 0..=Route::ALL.len() {
        let route = match (socket.receive()?.0, offered.take()) {
            (Message::Ask(route), _) => route,
            (Message::Accept, Some((ring, end))) => return Ok((end, ring)),
            _ => return Err(out_of_turn()),
        };
        match offer(host, &plan, route, gpu) {
            Ok(Offer { messages, ring, end }) => {
                offered = Some((ring, end));
                for (message, fds) in messages {
                    socket.send(&message, &fds.iter().map(Fd::as_fd).collect::<Vec<_>>())?;
                }
            }
            Err(error) if error.is_route_specific() => socket.send(&Message::Decline(error.to_string()), &[])?,
            Err(error) => return Err(error),
        }
    }
    Err(protocol_error("it asks for route after route"))
}

fn offer(host: &Device, plan: &Plan, route: Route, gpu: Uuid) -> Result<Offer> {
    host.chooser.allow_route(route)?;
    let (gl, backend, shapes) = (host.gl.check()?, &host.backend, plan.contents.shapes());
    let (fd, shared) = SharedSlots::create(plan, route)?;
    let mut end = GlEnd::without_slots(host, route, plan);
    let (mut records, mut messages) = (Vec::new(), vec![(Message::SharedSlots, vec![fd.into()])]);
    if end.works_in_place() {
        for index in 0..plan.depth {
            let (half, objects, timeline, SlotDescriptors { semaphore, memories }) = peer::export(gl, gpu, &shapes)?;
            let slot = Slot::new(backend, end.keep(&plan.contents, InPlace { half, objects }), None);
            records.push(SlotRecord::new(index, slot, Some(timeline)));
            let (sizes, fds): (_, Vec<_>) = memories.into_iter().map(|memory| (memory.size, memory.fd)).unzip();
            messages.push((Message::Slot(sizes), [semaphore].into_iter().chain(fds).collect()));
        }
    } else {
        // The shared memory serves as the CPU device's own, so GL copies straight from and to it.
        let contents = end.keep(&plan.contents, Copied::new(gl, host, &shapes, route)?);
        for index in 0..plan.depth {
            let memories = shapes.iter().zip(shared.objects(index)).map(|(&shape, start)| {
                let start = start.as_ptr().expose_provenance() as u64;
                DeviceMemory::new(backend, shape, Arc::new(Linear { start, shape, _owner: () }))
            });
            let slot = Slot::over(backend, contents.clone(), memories.collect::<Result<_>>()?, None);
            records.push(SlotRecord::new(index, slot, None));
        }
    }
    let ring = Ring { records, copies: None, shared, backend: backend.clone(), route, delivery: plan.delivery };
    Ok(Offer { messages, ring, end })
}
