//! The four phases of a hand-off, which every route implements.

use std::any::Any;
use std::sync::Arc;

use crate::engine::connection::{Link, Member};
use crate::engine::progress::{Mark, Progress};
use crate::engine::state::{Access, State};
use crate::hal::{Backend, DeviceMemory, Queue};
use crate::sys::gl::{Current, GlObject};
use crate::types::Result;

/// What a route works with when it connects an object.
#[derive(Clone, Copy)]
pub(in crate::engine) struct Setup<'a> {
    pub(in crate::engine) gl: Current<'a>,
    pub(in crate::engine) backend: &'a Arc<dyn Backend>,
    /// The library's own queue.
    pub(in crate::engine) queue: Queue,
}

/// What the phases of one hand-off work with.
pub(in crate::engine) struct Handoff<'a> {
    /// This is `None` only in phase 3, when a cancelled object is dropped away from its context.
    pub(in crate::engine) gl: Option<Current<'a>>,
    pub(in crate::engine) backend: &'a dyn Backend,
    /// The queue that the device's work is on.
    pub(in crate::engine) queue: Queue,
    pub(in crate::engine) progress: &'a mut Progress,
}

/// What GL may have done with the objects since the device last had them.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(in crate::engine) enum GlUse {
    Any,
    OnlyReads,
}

/// One route's part in a hand-off. The engine runs each phase for all routes before it starts the next, so that one
/// side's calls are all queued before the other side waits for any of them.
///
/// A phase works only on the route's own objects, and moves each one's [`State`] on as soon as it has done its part for
/// that object. After a failure the states therefore say exactly what is left to undo. The last two phases try every
/// object even after a failure, and return the first error.
pub(in crate::engine) trait Phases: Send {
    /// Phase 1: GL ends its use. A ping-pong runs this ahead of time for the objects that it will overwrite.
    fn release_from_gl(&mut self, _gl: Current<'_>, _batch: &mut [Member<'_>], _gl_use: GlUse) -> Result<()> {
        Ok(())
    }

    /// Phase 2: the device's later work on the queue is ordered after GL's, and sees what GL has written.
    fn acquire_on_device(&mut self, gl: Current<'_>, handoff: &mut Handoff<'_>, batch: &mut [Member<'_>])
    -> Result<()>;

    /// Phase 3: the device ends its use.
    fn release_from_device(&mut self, handoff: &mut Handoff<'_>, batch: &mut [Member<'_>]) -> Result<()>;

    /// Phase 4: GL's later work is ordered after the device's, and sees what the device has written.
    fn acquire_in_gl(&mut self, gl: Current<'_>, handoff: &mut Handoff<'_>, batch: &mut [Member<'_>]) -> Result<()>;
}

/// One object of a batch, as its own route sees it.
pub(super) struct Part<'a, L> {
    pub(super) link: &'a mut L,
    pub(super) state: &'a mut State,
    pub(super) memory: &'a mut DeviceMemory,
    /// The GL object that the link carries.
    pub(super) object: GlObject,
    pub(super) access: Access,
    pub(super) last_use: Mark,
}

/// The objects of a batch whose link is an `L`, in order.
pub(super) fn parts<'a, L: Link>(batch: &'a mut [Member<'_>]) -> impl Iterator<Item = Part<'a, L>> {
    batch.iter_mut().filter_map(|Member { connection, access, .. }| {
        let (object, last_use) = (connection.carried(), connection.last_use);
        let link = (&mut *connection.link as &mut dyn Any).downcast_mut()?;
        Some(Part {
            link,
            state: &mut connection.state,
            memory: &mut connection.memory,
            object,
            access: *access,
            last_use,
        })
    })
}

/// Runs every step, even after a failure, and gives the first error.
pub(in crate::engine) fn try_all(steps: impl Iterator<Item = Result<()>>) -> Result<()> {
    steps.reduce(Result::and).unwrap_or(Ok(()))
}
