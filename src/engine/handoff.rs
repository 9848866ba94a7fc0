//! The hand-off: a batch of objects, on any mix of routes, goes to the device and comes back to GL.
//!
//! [`Device::map`] runs the first two of the four [`Phases`](super::route::Phases), and [`Device::unmap`] the last
//! two. What is the same on every route is done here: the checks, the copies to and from proxies, and the ordering of
//! one use after the last.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Instant;

use super::advice::{ADVICE, Trip};
use super::connection::{Batch, Connection, Member};
use super::device::{Device, Handoffs};
use super::progress::Mark;
use super::route::{GlUse, Handoff, try_all};
use super::state::{Access, State};
use crate::hal::Queue;
use crate::sys::gl::Current;
use crate::types::{Result, ensure, error, lock, report};

impl Device {
    /// Hands a batch to the device, for work on `queue`. After a failure GL still has every object, unchanged.
    pub(crate) fn map(&self, batch: &mut Batch<'_>, queue: Queue) -> Result<()> {
        let gl = self.gl.check()?;
        self.backend.check_queue(queue)?;
        self.check_batch(gl, batch.members())?;
        self.follow_context(gl, batch.members())?;
        if self.paced.load(Relaxed) {
            self.wait_for_handoffs()?;
        }
        self.count_trip(batch.members(), queue);
        self.send_to_device(gl, batch.members(), queue).inspect_err(|_| self.cancel(batch, queue))
    }

    /// Hands a batch back to GL, after the work on `queue`. An object that cannot be handed back stays mapped.
    pub(crate) fn unmap(&self, batch: &mut Batch<'_>, queue: Queue) -> Result<()> {
        let gl = self.prepare_unmap(batch.members(), queue)?;
        let ended = self.release_from_device(Some(gl), batch.members(), queue);
        ended.and(self.acquire_in_gl(gl, batch.members(), queue))
    }

    /// Hands a batch back without carrying anything that the device wrote.
    pub(crate) fn cancel(&self, batch: &mut Batch<'_>, queue: Queue) {
        batch.members().iter_mut().for_each(|member| member.connection.state.cancel());
        report("handing objects back after a failure", self.unmap(batch, queue));
    }

    /// Runs phase 1 ahead of time, so that the next map waits for nothing that GL does from now on. GL must have only
    /// read the objects, and must not touch them again until they have been mapped, in this order, and unmapped.
    pub(super) fn release_early(&self, gl: Current<'_>, members: &mut [Member<'_>]) {
        let released = self.follow_context(gl, members).and_then(|()| {
            let routes = &mut lock(&self.handoffs).routes;
            routes.iter_mut().try_for_each(|route| route.release_from_gl(gl, members, GlUse::OnlyReads))
        });
        report("releasing objects ahead of time", released);
    }

    /// Orders GL's work in the current context after the library's last work on each object in another of the group.
    pub(super) fn follow_context(&self, gl: Current<'_>, members: &mut [Member<'_>]) -> Result<()> {
        members.iter_mut().try_for_each(|Member { connection, .. }| {
            self.wait_for_other_context(gl, connection).map(|()| connection.gl_context = gl.handle())
        })
    }

    /// GL orders nothing between contexts, so the host waits if the object was last in another one.
    pub(super) fn wait_for_other_context(&self, gl: Current<'_>, connection: &Connection) -> Result<()> {
        if connection.gl_context == gl.handle() {
            return Ok(());
        }
        lock(&self.handoffs).progress.wait(connection.last_use)?;
        connection.gl_write.iter().try_for_each(|fence| fence.wait(gl))?;
        connection.link.wait_for_gl(gl)
    }

    /// Undoes `release_early` for one object.
    pub(super) fn take_back(&self, gl: Current<'_>, connection: &mut Connection) {
        if connection.state == State::ReleasedByGl {
            let returned = self.acquire_in_gl(gl, Batch::of(connection, Access::Read).members(), self.own_queue());
            report("taking back an object", returned);
        }
    }

    /// Checks that GL has the object. If it was left mapped, this hands it back before it fails.
    pub(super) fn recover_if_mapped(&self, connection: &mut Connection) -> Result<()> {
        if !connection.state.is_mapped() {
            return Ok(());
        }
        self.unmap(&mut Batch::of(connection, Access::Read), self.own_queue())?;
        Err(error!(
            StillMapped,
            "{} was left mapped, because its guard was forgotten or its unmap failed. GL has it back now: try again",
            connection.object
        ))
    }

    /// Ends the device's use of an object that is being dropped while it is mapped, and cannot be handed back to GL.
    /// OpenCL hangs if it frees memory that it has acquired and not released.
    pub(super) fn abandon(&self, connection: &mut Connection) -> Result<()> {
        connection.state.cancel();
        let (idle, queue) = (self.backend.wait_idle(), self.own_queue());
        let ended = self.release_from_device(None, Batch::of(connection, Access::Read).members(), queue);
        idle.and(ended).and(self.backend.wait_queue(queue))
    }

    fn check_batch(&self, gl: Current<'_>, members: &mut [Member<'_>]) -> Result<()> {
        let mut recovered = Ok(());
        let ready = members.iter_mut().try_for_each(|Member { connection, access, .. }| {
            self.check_owns(connection)?;
            if access.writes() {
                connection.check_writable()?;
            }
            // One failure hands back every object that was left mapped, so that the next try works.
            recovered = std::mem::replace(&mut recovered, Ok(())).and(self.recover_if_mapped(connection));
            connection.link.check_ready(gl, &connection.object)
        });
        recovered.and(ready)
    }

    pub(super) fn check_owns(&self, connection: &Connection) -> Result<()> {
        let is_ours = Arc::ptr_eq(&connection.memory.backend, &self.backend);
        ensure!(is_ours, InvalidArgument, "{} was made by another device: map it with that one", connection.object);
        Ok(())
    }

    /// Logs the advice, once, if the app keeps paying for round trips that it does not need.
    fn count_trip(&self, members: &[Member<'_>], queue: Queue) {
        let Handoffs { trips, progress, .. } = &mut *lock(&self.handoffs);
        // The library's own queue carries the copies of rings, which the app cannot batch.
        let Some(counter) = trips.as_mut().filter(|_| queue != self.own_queue()) else { return };
        let any = |test: fn(Access) -> bool| members.iter().any(|member| test(member.access));
        let continues = members.iter().any(|member| progress.is_latest(member.connection.last_use));
        counter.began(
            Trip { continues, reads_from_gl: any(Access::needs_gl_contents), writes: any(Access::writes) },
            Instant::now(),
        );
        if trips.take_if(|counter| counter.has_advised()).is_some() {
            log::warn!("{ADVICE}");
        }
    }

    /// Phases 1 and 2.
    fn send_to_device(&self, gl: Current<'_>, members: &mut [Member<'_>], queue: Queue) -> Result<()> {
        let Handoffs { progress, routes, .. } = &mut *lock(&self.handoffs);
        progress.sweep()?;
        for Member { connection, access, .. } in members.iter_mut() {
            connection.queue = queue;
            if let Some(proxy) = connection.proxy.as_mut().filter(|_| access.needs_gl_contents()) {
                proxy.copier.copy(gl, &connection.object, &proxy.created.object)?;
            }
        }
        routes.iter_mut().try_for_each(|route| route.release_from_gl(gl, members, GlUse::Any))?;

        // An object's last use may have been on another queue. Objects that were used together share one mark.
        let mut waited = Mark::default();
        for Member { connection, .. } in members.iter().filter(|member| !member.connection.link.orders_its_maps()) {
            if std::mem::replace(&mut waited, connection.last_use) != connection.last_use {
                progress.order_after(connection.last_use, queue)?;
            }
        }
        let handoff = &mut Handoff { gl: Some(gl), backend: &*self.backend, queue, progress };
        routes.iter_mut().try_for_each(|route| route.acquire_on_device(gl, handoff, members))
    }

    /// Checks that a batch can be handed back now, and orders `queue` after any use of it on another queue.
    pub(super) fn prepare_unmap(&self, members: &[Member<'_>], queue: Queue) -> Result<Current<'_>> {
        let gl = self.gl.check()?;
        self.backend.check_queue(queue)?;
        // The queue that an object was mapped on may still be working on it, and may be gone, so no event can help.
        if members.iter().any(|member| member.connection.state.is_mapped() && member.connection.queue != queue) {
            self.backend.wait_idle()?;
        }
        members.iter().try_for_each(|member| member.connection.memory.wait_for_other_queues()).map(|()| gl)
    }

    /// Phase 3, and the mark that tells when the device has really finished.
    pub(super) fn release_from_device(
        &self,
        gl: Option<Current<'_>>,
        members: &mut [Member<'_>],
        queue: Queue,
    ) -> Result<()> {
        let Handoffs { progress, routes, .. } = &mut *lock(&self.handoffs);
        members.iter_mut().for_each(|member| member.before = member.connection.state);
        let handoff = &mut Handoff { gl, backend: &*self.backend, queue, progress };
        let released = try_all(routes.iter_mut().rev().map(|route| route.release_from_device(handoff, members)));
        let mark = progress.mark(queue).inspect_err(|_| self.backend.wait_instead_of("event"));
        for member in members.iter_mut().filter(|member| member.before.is_mapped()) {
            member.connection.last_use = mark.as_ref().copied().unwrap_or_default();
        }
        released.and(mark.map(drop))
    }

    /// Phase 4.
    pub(super) fn acquire_in_gl(&self, gl: Current<'_>, members: &mut [Member<'_>], queue: Queue) -> Result<()> {
        let Handoffs { progress, routes, trips } = &mut *lock(&self.handoffs);
        for Member { connection, before, .. } in members.iter_mut() {
            (*before, connection.gl_context) = (connection.state, gl.handle());
        }
        let handoff = &mut Handoff { gl: Some(gl), backend: &*self.backend, queue, progress };
        let acquired = try_all(routes.iter_mut().rev().map(|route| route.acquire_in_gl(gl, handoff, members)));
        trips.iter_mut().for_each(|counter| counter.ended(Instant::now()));
        let arrived =
            members.iter_mut().filter(|member| member.before.has_writes() && !member.connection.state.is_mapped());
        acquired.and(try_all(arrived.map(|Member { connection, .. }| match &mut connection.proxy {
            Some(proxy) => {
                proxy.copier.copy(gl, &proxy.created.object, &connection.object).map(|()| connection.note_gl_write(gl))
            }
            None => Ok(()),
        })))
    }
}
