//! An object as its device has it.

use std::cell::{Cell, RefCell};

use super::{Api, Handle, Owned, Queue};
use crate::types::error::Result;
use crate::types::shape::Shape;

/// The device's side of a shared object: what views lend out. It knows nothing of GL, and can change threads.
pub struct Resident {
    pub(crate) api: Api,
    pub(crate) shape: Shape,
    /// On the `Registered` route this changes with every map.
    pub(crate) memory: Handle,
    /// Surfaces and texture objects over `memory`, each under a key of the device's choosing.
    accessors: RefCell<Vec<(u64, Owned)>>,
    /// The last use was on another queue than the hand-off's.
    strayed: Cell<bool>,
    /// What `memory` needs to exist, in the order of destruction.
    _backing: Vec<Owned>,
}

impl Resident {
    pub(crate) fn new(api: &Api, shape: Shape, memory: Handle, backing: Vec<Owned>) -> Self {
        let accessors = RefCell::new(Vec::with_capacity(4));
        Self { api: api.clone(), shape, memory, accessors, strayed: Cell::new(false), _backing: backing }
    }

    /// In the device's own memory, zeroed by the time this returns.
    pub(crate) fn allocate(api: &Api, shape: Shape, queue: Queue) -> Result<Self> {
        let memory = Owned::new(api, api.allocate(&shape)?);
        let resident = Self::new(api, shape, memory.handle, vec![memory]);
        let queued = api.zero(&resident, queue);
        api.drain(queue).and(queued).map(|()| resident)
    }

    /// The accessor with this key, which is made if there is none. It outlives the work that uses it.
    #[cfg(feature = "cuda")]
    pub(crate) fn accessor(&self, key: u64, make: impl FnOnce() -> Result<Handle>) -> Result<u64> {
        if let Some((_, found)) = self.accessors.borrow().iter().find(|(known, _)| *known == key) {
            return Ok(found.handle.raw);
        }
        let handle = make()?;
        self.accessors.borrow_mut().push((key, Owned::new(&self.api, handle)));
        Ok(handle.raw)
    }

    pub(crate) fn accessor_count(&self) -> usize {
        self.accessors.borrow().len()
    }

    /// Gives up the accessors, for when `memory` is about to change.
    pub(crate) fn take_accessors(&mut self) -> impl Iterator<Item = Owned> {
        self.accessors.get_mut().drain(..).map(|(_, accessor)| accessor)
    }

    /// Orders work that is about to be queued after all earlier use.
    ///
    /// Another queue than the hand-off's is joined by waiting for the whole device, not by events, because it may be
    /// destroyed before the hand-off ends. Events would be no faster: they cost a whole GPU time slice.
    pub(crate) fn order_use(&self, on_own_queue: bool) -> Result<()> {
        if !on_own_queue {
            static WARNED: std::sync::Once = std::sync::Once::new();
            WARNED.call_once(|| log::warn!("a view is used on another stream than it was mapped on, which makes the host wait for the whole device: map on the stream that runs the kernels"));
        }
        if self.strayed.get() || !on_own_queue {
            self.strayed.set(true);
            self.api.finish(None)?;
            self.strayed.set(!on_own_queue);
        }
        Ok(())
    }
}
