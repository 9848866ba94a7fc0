//! Memory and semaphores that Vulkan exports, and that GL and the device both import.
//!
//! A slot is one or more objects and a baton: whoever takes the slot waits for the last signal, and whoever gives it
//! up signals. Signals and waits strictly alternate, and a side may take back a slot that it gave. The two halves can
//! live on two threads.

mod pair;
#[cfg(import)]
pub(crate) mod peer;

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::sync::{Arc, Mutex, PoisonError, Weak};

use crate::backend::{Api, Handle, Owned, Queue, Resident};
use crate::sys::gl::{self, Created, Current, Fence, Handover, Uuid};
use crate::sys::os::{Exported, Fd};
use crate::sys::vulkan::{self, Vulkan};
use crate::types::error::{ErrorKind, Result, ensure, report};
use crate::types::shape::Shape;

pub(crate) use pair::{Convoy, Pair, Pairs};

/// What both halves of a slot share.
struct Baton {
    /// One timeline, or a binary semaphore for each side's signals. A single binary one would not do: with both sides'
    /// waits queued, the GPU may give a signal to the very side that made it.
    semaphores: Vec<vulkan::Semaphore>,
    /// The number of signals submitted, whether the last was GL's, and whether nobody has waited for it. Only the
    /// slot's holder changes them.
    signals: AtomicU64,
    by_gl: AtomicBool,
    offered: AtomicBool,
}

impl Baton {
    fn new(vulkan: &Arc<Vulkan>, timeline: bool) -> Result<Self> {
        let semaphores = (0..if timeline { 1 } else { 2 }).map(|_| vulkan::Semaphore::new(vulkan, timeline));
        semaphores.collect::<Result<_>>().map(Self::over)
    }

    fn over(semaphores: Vec<vulkan::Semaphore>) -> Self {
        Self { semaphores, signals: 0.into(), by_gl: false.into(), offered: false.into() }
    }

    fn import<T>(&self, import: impl Fn(Fd, bool) -> Result<T>) -> Result<Vec<T>> {
        self.semaphores.iter().map(|semaphore| import(semaphore.export()?, semaphore.timeline)).collect()
    }

    fn semaphore_of(&self, gl: bool) -> usize {
        if gl { 0 } else { self.semaphores.len() - 1 }
    }

    /// Has `signal` make the next signal, on a semaphore and with a value.
    fn give(&self, gl: bool, signal: impl FnOnce(usize, u64) -> Result<()>) -> Result<()> {
        signal(self.semaphore_of(gl), self.signals.load(Relaxed) + 1)?;
        self.signals.fetch_add(1, Relaxed);
        self.by_gl.store(gl, Relaxed);
        self.offered.store(true, Relaxed);
        Ok(())
    }

    /// Has `wait` wait for the last signal, unless there is none to wait for.
    ///
    /// Returns whether this side has taken back its own binary signal. The other side must then queue no wait until
    /// that one has run, or it could get the old signal and leave this side waiting for ever.
    fn take(&self, gl: bool, wait: impl FnOnce(usize, u64) -> Result<()>) -> Result<bool> {
        if !self.offered.load(Relaxed) {
            return Ok(false);
        }
        let by_gl = self.by_gl.load(Relaxed);
        wait(self.semaphore_of(by_gl), self.signals.load(Relaxed))?;
        self.offered.store(false, Relaxed);
        Ok(by_gl == gl && self.semaphores.len() > 1)
    }
}

/// Makes slots for one device, and remembers them in case it is lost.
#[derive(Default)]
pub(crate) struct Exporter {
    batons: Mutex<Vec<Weak<Baton>>>,
}

impl Exporter {
    /// Makes GL's half of a zeroed slot, which GL holds, and a ticket for the device's half.
    pub(crate) fn slot(&self, gl: Current<'_>, api: &Api, shapes: &[Shape]) -> Result<(GlHalf, Vec<Created>, Ticket)> {
        let vulkan = find_vulkan(gl, api.can_import()?, api.api_name())?;
        // Timelines are the faster kind: nothing has to reset them.
        let timeline = vulkan.timelines && gl.caps().timelines.is_some() && api.takes_timelines();
        let made = GlHalf::new(gl, &vulkan, timeline, shapes)?;
        let mut batons = self.batons.lock().unwrap_or_else(PoisonError::into_inner);
        batons.retain(|known| known.strong_count() > 0);
        batons.push(Arc::downgrade(&made.0.baton));
        Ok(made)
    }

    /// Passes a result on. If it says that the device is lost, this first makes the signals that the device never
    /// will, so that GL does not wait for ever.
    pub(crate) fn watch<T>(&self, result: Result<T>) -> Result<T> {
        if matches!(&result, Err(error) if error.kind() == ErrorKind::DeviceLost) {
            for baton in self.batons.lock().unwrap_or_else(PoisonError::into_inner).iter().filter_map(Weak::upgrade) {
                report("releasing GL from a lost device", baton.semaphores[0].force(baton.signals.load(Relaxed)));
            }
        }
        result
    }
}

/// `gpu` is where `user` works.
fn find_vulkan(gl: Current<'_>, gpu: Uuid, user: &str) -> Result<Arc<Vulkan>> {
    let caps = gl.caps();
    let Some(uuids) = caps.uuids.filter(|_| caps.external) else {
        return Err(crate::types::error::error!(
            Unsupported,
            "GL on \"{}\" lacks GL_EXT_memory_object_fd or GL_EXT_semaphore_fd",
            caps.renderer
        ));
    };
    ensure!(uuids.0 == gpu, Unsupported, "GL runs on another GPU than {user}");
    Vulkan::get(uuids)
}

/// GL's half of a slot.
pub(crate) struct GlHalf {
    semaphores: Vec<gl::Semaphore>,
    objects: Handover,
    baton: Arc<Baton>,
}

impl GlHalf {
    fn new(
        gl: Current<'_>,
        vulkan: &Arc<Vulkan>,
        timeline: bool,
        shapes: &[Shape],
    ) -> Result<(Self, Vec<Created>, Ticket)> {
        let memories: Vec<_> =
            shapes.iter().map(|shape| Ok((*shape, vulkan::Memory::new(vulkan, shape)?))).collect::<Result<_>>()?;
        let objects: Vec<_> =
            memories.iter().map(|(shape, memory)| gl.import(shape, memory.export()?)).collect::<Result<_>>()?;
        let baton = Arc::new(Baton::new(vulkan, timeline)?);
        let semaphores = baton.import(|fd, timeline| gl::Semaphore::import(gl, fd, timeline))?;
        let half = Self { semaphores, objects: Handover::new(&objects), baton: baton.clone() };
        Ok((half, objects, Ticket { memories, baton }))
    }

    /// Gives the slot up after GL's work so far. The caller flushes before anyone takes it.
    pub(crate) fn give(&self, gl: Current<'_>) {
        self.give_with(gl, &self.objects);
    }

    fn give_with(&self, gl: Current<'_>, objects: &Handover) {
        _ = self.baton.give(true, |semaphore, value| {
            self.semaphores[semaphore].signal(gl, value, objects);
            Ok(())
        });
    }

    /// Does nothing unless the slot has been given up.
    pub(crate) fn take(&self, gl: Current<'_>) {
        self.take_with(gl, &self.objects);
    }

    fn is_offered(&self) -> bool {
        self.baton.offered.load(Relaxed)
    }

    fn take_with(&self, gl: Current<'_>, objects: &Handover) {
        if self.queue_wait(gl, objects) {
            report("taking back a slot", Fence::new(gl).wait(gl));
        }
    }

    /// For a slot that the device will not use again: GL takes back what it has given up, before it deletes it.
    pub(crate) fn retire(&self, gl: Current<'_>) {
        if self.baton.by_gl.load(Relaxed) {
            self.queue_wait(gl, &self.objects);
        }
    }

    fn queue_wait(&self, gl: Current<'_>, objects: &Handover) -> bool {
        let wait = |semaphore: usize, value| {
            self.semaphores[semaphore].wait(gl, value, objects);
            Ok(())
        };
        self.baton.take(true, wait).unwrap_or(false)
    }
}

/// The right to open the device's half of a slot, on any thread.
pub(crate) struct Ticket {
    memories: Vec<(Shape, vulkan::Memory)>,
    baton: Arc<Baton>,
}

impl Ticket {
    /// After a failure this can be tried again; after a success the ticket is of no more use.
    pub(crate) fn open(&self, api: &Api) -> Result<(DeviceHalf, Vec<Resident>)> {
        let semaphores = self.baton.import(|fd, timeline| Ok(Owned::new(api, api.import_semaphore(fd, timeline)?)))?;
        let memories = self.memories.iter().map(|(shape, memory)| Ok((*shape, memory.export()?)));
        DeviceHalf::new(api, self.baton.clone(), semaphores, memories)
    }
}

/// The device's half of a slot. A call that fails has changed nothing.
pub(crate) struct DeviceHalf {
    api: Api,
    memories: Vec<Handle>,
    semaphores: Vec<Owned>,
    baton: Arc<Baton>,
}

impl DeviceHalf {
    fn new(
        api: &Api,
        baton: Arc<Baton>,
        semaphores: Vec<Owned>,
        memories: impl Iterator<Item = Result<(Shape, Exported)>>,
    ) -> Result<(Self, Vec<Resident>)> {
        let open = |(shape, memory)| {
            let handles = api.import_memory(memory, &shape)?;
            Ok(Resident::new(api, shape, handles[0], handles.map(|handle| Owned::new(api, handle)).into()))
        };
        let residents: Vec<_> = memories.map(|memory| memory.and_then(open)).collect::<Result<_>>()?;
        let memories = residents.iter().map(|resident| resident.memory).collect();
        Ok((Self { api: api.clone(), memories, semaphores, baton }, residents))
    }

    /// Brackets the device's work, within the time that it may use the slot.
    pub(crate) fn own(&self, own: bool, queue: Queue) -> Result<()> {
        self.api.own_imported(&self.memories, own, queue)
    }

    pub(crate) fn give(&self, queue: Queue) -> Result<()> {
        self.baton.give(false, |semaphore, value| self.api.signal(self.semaphores[semaphore].handle, value, queue))
    }

    /// Does nothing unless the slot has been given up. If this returns true, GL must not take the slot before the
    /// queue has passed this point.
    pub(crate) fn take(&self, queue: Queue) -> Result<bool> {
        self.baton
            .take(false, |semaphore, value| self.api.wait_semaphore(self.semaphores[semaphore].handle, value, queue))
    }
}
