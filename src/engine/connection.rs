//! What a hand-off works on: the connection of one GL object to a device, and a batch of connections.

use std::any::Any;
use std::cell::Cell;

use super::progress::Mark;
use super::state::{Access, State};
use crate::hal::{DeviceMemory, Queue};
use crate::sys::gl::{Copier, Current, Fence, GlObject, OwnedObject};
use crate::types::Result;

/// What a route keeps for one object. The route's `Phases` find their own links in a batch by their type.
pub(super) trait Link: Any + Send + Sync {
    /// Checks that GL still has the object as it was when it was connected.
    fn check_ready(&self, gl: Current<'_>, object: &GlObject) -> Result<()> {
        gl.check_unchanged(object)
    }

    fn check_writable(&self) -> Result<()> {
        Ok(())
    }

    /// Whether the driver itself orders each map after the last one, even if that was on another queue.
    fn orders_its_maps(&self) -> bool {
        false
    }

    /// Whether GL's queued work must finish before the memory is freed. GL keeps its own storage alive for such work, but
    /// it promises nothing for memory that it has imported.
    fn must_outlive_gl_work(&self) -> bool {
        false
    }

    /// Blocks until GL has done the copies that the route has queued.
    fn wait_for_gl(&self, _gl: Current<'_>) -> Result<()> {
        Ok(())
    }

    /// Called once, just before the link is dropped in this state.
    fn close(&mut self, _state: State) {}
}

/// An object of the library's own, which the route carries in place of one that it cannot. GL copies between the two.
pub(super) struct Proxy {
    pub(super) copier: Copier,
    pub(super) created: OwnedObject,
}

/// A GL object, its device memory, and the link between them. The first three fields are in the order of destruction.
pub(super) struct Connection {
    pub(super) memory: DeviceMemory,
    pub(super) link: Box<dyn Link>,
    pub(super) proxy: Option<Proxy>,
    /// The object as the app knows it.
    pub(super) object: GlObject,
    pub(super) state: State,
    /// The queue of the latest mapping.
    pub(super) queue: Queue,
    /// The end of the device's last use.
    pub(super) last_use: Mark,
    /// The handle of the GL context in which the library last worked on the object, or 0.
    pub(super) gl_context: usize,
    /// The end of what the library last had GL write to the object, apart from the route's own copies.
    pub(super) gl_write: Option<Fence>,
}

impl Connection {
    pub(super) fn new(object: GlObject, memory: DeviceMemory, link: impl Link) -> Self {
        let (queue, last_use, gl_context, gl_write) = Default::default();
        Self {
            memory,
            link: Box::new(link),
            proxy: None,
            object,
            state: State::WithGl,
            queue,
            last_use,
            gl_context,
            gl_write,
        }
    }

    /// Notes that the library has just had GL write the object, for another context of the group to wait for.
    pub(super) fn note_gl_write(&mut self, gl: Current<'_>) {
        (self.gl_context, self.gl_write) = (gl.handle(), Some(Fence::new(gl)));
    }

    pub(super) fn check_writable(&self) -> Result<()> {
        self.link.check_writable()?;
        self.proxy.as_ref().map_or(Ok(()), |proxy| proxy.copier.check_writes(&self.object))
    }

    /// The GL object that the link carries: the proxy if there is one, and otherwise the app's.
    pub(super) fn carried(&self) -> GlObject {
        self.proxy.as_ref().map_or(self.object, |proxy| proxy.created.object)
    }
}

impl Drop for Connection {
    fn drop(&mut self) {
        self.link.close(self.state);
    }
}

/// One object of a batch.
pub(super) struct Member<'a> {
    pub(super) connection: &'a mut Connection,
    pub(super) access: Access,
    /// The object's state when the phase that is now running began.
    pub(super) before: State,
}

/// The objects that go to the device together, or come back together. They may be on any mix of routes.
pub struct Batch<'a>(Vec<Member<'a>>);

thread_local! {
    /// The storage of this thread's last batch, kept so that a steady frame allocates nothing.
    static SPARE: Cell<Vec<Member<'static>>> = const { Cell::new(Vec::new()) };
}

impl<'a> Batch<'a> {
    pub(crate) fn new() -> Self {
        Self(SPARE.try_with(Cell::take).unwrap_or_default())
    }

    pub(super) fn of(connection: &'a mut Connection, access: Access) -> Self {
        let mut batch = Self::new();
        batch.push(connection, access);
        batch
    }

    pub(super) fn push(&mut self, connection: &'a mut Connection, access: Access) {
        self.0.push(Member { before: connection.state, connection, access });
    }

    pub(super) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(super) fn members(&mut self) -> &mut [Member<'a>] {
        &mut self.0
    }
}

impl Drop for Batch<'_> {
    fn drop(&mut self) {
        // Collecting a vector's own iterator reuses its allocation, here with a lifetime that borrows nothing.
        #[allow(clippy::unnecessary_filter_map)]
        let storage = std::mem::take(&mut self.0).into_iter().filter_map(|_| None).collect();
        _ = SPARE.try_with(|spare| spare.set(storage));
    }
}
