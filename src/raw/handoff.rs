//! Acquire and release: a batch of objects, on any mix of routes, goes to the device and comes back.
//!
//! Each direction makes several passes over the batch, so that one side's calls are all queued before the other side
//! waits for any of them.

use super::connection::Link;
use super::progress::Mark;
use super::{Device, Object};
use crate::backend::Queue;
use crate::route::external::Pairs;
use crate::sys::gl::{Current, GlObject};
use crate::types::error::{Result, ensure, report};

/// What the device will do with an object.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access {
    /// Read it.
    Read,
    /// Read it, or write a part of it.
    ReadWrite,
    /// Write all of it, and read none of what was there.
    Overwrite,
    /// Read what the device had last, which GL has only read since. GL may go on reading it meanwhile.
    Reread,
}

impl Access {
    fn needs_gl_contents(self) -> bool {
        matches!(self, Self::Read | Self::ReadWrite)
    }

    pub(crate) fn writes(self) -> bool {
        matches!(self, Self::ReadWrite | Self::Overwrite)
    }
}

/// A batch: the same objects in the same order on every visit.
pub(crate) trait Objects {
    fn visit(&mut self, visitor: &mut dyn FnMut(&mut Object, Access));
}

impl Objects for (&mut Object, Access) {
    fn visit(&mut self, visitor: &mut dyn FnMut(&mut Object, Access)) {
        visitor(self.0, self.1);
    }
}

impl<B: Objects> Objects for [B] {
    fn visit(&mut self, visitor: &mut dyn FnMut(&mut Object, Access)) {
        self.iter_mut().for_each(|part| part.visit(visitor));
    }
}

/// Visits objects until one fails.
fn try_each<B: Objects + ?Sized>(batch: &mut B, mut step: impl FnMut(&mut Object, Access) -> Result<()>) -> Result<()> {
    let mut result = Ok(());
    batch.visit(&mut |object, access| {
        if result.is_ok() {
            result = step(object, access);
        }
    });
    result
}

/// The `External` links of the objects that `pick` accepts.
fn pairs<B: Objects + ?Sized>(batch: &mut B, pick: fn(&Object, Access) -> bool) -> impl Pairs {
    move |visitor: &mut dyn FnMut(&mut _)| {
        batch.visit(&mut |object, access| {
            if let (true, Link::External(pair)) = (pick(object, access), &mut object.connection.link) {
                visitor(pair);
            }
        });
    }
}

/// Keeps the first failure of steps that must all be tried.
struct FirstFailure(Result<()>);

impl FirstFailure {
    fn note<T>(&mut self, result: Result<T>) -> Option<T> {
        result.map_err(|error| self.0 = std::mem::replace(&mut self.0, Ok(())).and(Err(error))).ok()
    }
}

impl Device {
    /// Hands a batch to the device, for work on `queue`. After a failure GL still has every object, unchanged.
    pub(crate) fn acquire<B: Objects + ?Sized>(&self, batch: &mut B, queue: Queue) -> Result<()> {
        let gl = self.gl.check()?;
        self.exporter.watch(self.api.check_queue(queue))?;
        let mut recovered = FirstFailure(Ok(()));
        let ready = try_each(batch, |object, access| {
            ensure!(
                object.device.is(self),
                InvalidArgument,
                "{} was made by another device: map it with that one",
                object.gl
            );
            if access.writes() {
                object.check_writable()?;
            }
            // One failure hands back all that was left mapped, so that the next try works.
            recovered.note(object.check_unmapped());
            object.check_ready(gl)
        });
        recovered.0.and(ready)?;
        self.exporter.watch(self.take(gl, batch, queue)).inspect_err(|_| self.cancel(batch, queue))
    }

    fn take<B: Objects + ?Sized>(&self, gl: Current<'_>, batch: &mut B, queue: Queue) -> Result<()> {
        let (mut progress, mut registrations) = (self.progress.borrow_mut(), self.scratch.borrow_mut());
        progress.sweep()?;
        registrations.clear();

        try_each(batch, |object, access| {
            let (carried, connection) = (object.connection.carried(&object.gl), &mut object.connection);
            if let Some(proxy) = connection.proxy.as_mut().filter(|_| access.needs_gl_contents()) {
                proxy.copier.copy(gl, &object.gl, &carried)?;
            }
            match &mut connection.link {
                Link::Registered(registration) => registrations.push(registration.handle.raw),
                Link::Staged(staging) if access.needs_gl_contents() => staging.begin_download(gl, &carried)?,
                _ => {}
            }
            Ok(())
        })?;
        self.convoy.borrow_mut().gl_gives(gl, pairs(batch, |_, access| access != Access::Reread), true);

        let mut waited = Mark::default();
        try_each(batch, |object, access| {
            // The driver orders one map after the last through GL. Other routes must, for the queue may have changed.
            if matches!(object.connection.link, Link::Registered(_)) {
                return Ok(());
            }
            if std::mem::replace(&mut waited, object.last_use) != object.last_use {
                progress.order_after(object.last_use, queue)?;
            }
            object.mapped = Some(access);
            match &mut object.connection.link {
                Link::Staged(staging) if access.needs_gl_contents() => {
                    staging.finish_download(gl, &object.connection.resident, queue)
                }
                Link::Staged(staging) if access.writes() => staging.before_overwriting(gl),
                #[cfg(import)]
                Link::Bridge(bridge) => {
                    bridge.borrow_mut().device_takes(gl, &mut object.connection.resident, access.writes(), queue)
                }
                _ => Ok(()),
            }
        })?;
        self.convoy.borrow_mut().device_takes(&self.api, pairs(batch, |_, _| true), queue)?;

        if registrations.is_empty() {
            return Ok(());
        }
        self.api.map(&gl, &registrations, queue)?;
        let mut result = FirstFailure(Ok(()));
        batch.visit(&mut |object, access| {
            let carried = object.connection.carried(&object.gl);
            if let Link::Registered(registration) = &mut object.connection.link {
                (registration.mapped, object.mapped) = (true, Some(access));
                if let Some(memory) = result.note(self.api.mapped(registration.handle, &carried)) {
                    object.connection.resident.memory = memory;
                }
            }
        });
        result.0
    }

    /// Hands a batch back without carrying anything that the device wrote.
    pub(crate) fn cancel<B: Objects + ?Sized>(&self, batch: &mut B, queue: Queue) {
        batch.visit(&mut |object, _| object.mapped = object.mapped.map(|_| Access::Read));
        report("handing objects back after a failure", self.release(batch, queue));
    }

    /// Hands a batch back to GL, after the work on `queue`. An object that cannot be handed back stays mapped.
    pub(crate) fn release<B: Objects + ?Sized>(&self, batch: &mut B, queue: Queue) -> Result<()> {
        let gl = self.gl.check()?;
        let ordered =
            self.api.check_queue(queue).and_then(|()| try_each(batch, |object, _| object.resident().order_use(true)));
        self.exporter.watch(ordered.and_then(|()| self.give(gl, batch, queue)))
    }

    fn give<B: Objects + ?Sized>(&self, gl: Current<'_>, batch: &mut B, queue: Queue) -> Result<()> {
        let (mut progress, mut registrations) = (self.progress.borrow_mut(), self.scratch.borrow_mut());
        let mut result = FirstFailure(Ok(()));
        let mut accessors = 0;
        registrations.clear();
        let mapped = pairs(batch, |object, _| object.mapped.is_some());
        let signalled = result.note(self.convoy.borrow_mut().device_gives(&self.api, mapped, queue));
        batch.visit(&mut |object, _| {
            let (Some(access), connection) = (object.mapped, &mut object.connection) else { return };
            let given = match &mut connection.link {
                Link::Staged(staging) if access.writes() => {
                    result.note(staging.begin_upload(gl, &connection.resident, queue))
                }
                Link::Staged(staging) => result.note(staging.after_reading(queue)),
                #[cfg(import)]
                Link::Bridge(bridge) => {
                    result.note(bridge.borrow_mut().device_gives(&connection.resident, access.writes(), queue))
                }
                Link::Registered(registration) => {
                    registrations.push(registration.handle.raw);
                    accessors += connection.resident.accessor_count();
                    Some(())
                }
                Link::External(_) => signalled,
                Link::Detached => Some(()),
            };
            if given.is_none() {
                object.mapped = Some(Access::Read);
            }
        });

        let mark = result.note(progress.mark(queue)).unwrap_or_else(|| {
            report("waiting in place of a failed event", self.api.finish(None));
            Mark::default()
        });
        let unmapped = registrations.is_empty() || result.note(self.api.unmap(&gl, &registrations, queue)).is_some();
        progress.expect(accessors);
        // A front that is only reread may have been given up already, for a later step.
        self.convoy.borrow_mut().gl_takes(gl, pairs(batch, |object, _| object.mapped != Some(Access::Reread)));

        batch.visit(&mut |object, _| {
            let (carried, connection) = (object.connection.carried(&object.gl), &mut object.connection);
            let mut written = object.mapped.is_some_and(Access::writes);
            if object.mapped.is_some() {
                object.last_use = mark;
            }
            match &mut connection.link {
                Link::Registered(registration) => {
                    progress.retire(mark, connection.resident.take_accessors());
                    if !unmapped {
                        return;
                    }
                    registration.mapped = false;
                    if let (GlObject::Buffer(buffer), Some(_)) = (&carried, object.mapped) {
                        gl.hold_back_uploads(buffer);
                    }
                }
                Link::Staged(staging) if written => {
                    written = result.note(staging.finish_upload(gl, &carried)).is_some()
                }
                #[cfg(import)]
                Link::Bridge(bridge) if written => _ = result.note(bridge.borrow_mut().show(gl)),
                _ => {}
            }
            if let Some(proxy) = connection.proxy.as_mut().filter(|_| written) {
                result.note(proxy.copier.copy(gl, &carried, &object.gl));
            }
            object.mapped = None;
        });
        result.0
    }

    /// Tells the device that GL has queued its last use, so that the next acquire waits for nothing later. GL must
    /// not touch the objects until they have been acquired, in this order, and released; or taken back.
    pub(crate) fn give_early<B: Objects + ?Sized>(&self, gl: Current<'_>, batch: &mut B) {
        self.convoy.borrow_mut().gl_gives(gl, pairs(batch, |object, _| object.connection.proxy.is_none()), false);
    }

    /// Undoes `give_early`.
    pub(crate) fn take_back<B: Objects + ?Sized>(&self, gl: Current<'_>, batch: &mut B) {
        self.convoy.borrow_mut().gl_takes(gl, pairs(batch, |_, _| true));
    }
}
