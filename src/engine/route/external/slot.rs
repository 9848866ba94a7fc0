//! A slot: objects in Vulkan's memory that pass between the sides together, with one semaphore.
//!
//! A slot has two halves, one for each side's imports. A mapped object keeps both together. A ring keeps them at its two
//! ends, so each half runs its own two phases of the hand-off, on its own thread or in its own process.

use std::sync::Arc;

use super::semaphore::{Side, SlotSemaphore};
use crate::hal::{self, Backend, DeviceMemory, Queue};
use crate::sys::gl::{self, Current, Fence, OwnedObject, SemaphoreObjects, Uuid};
use crate::sys::os::{Exported, check_free_descriptors};
use crate::sys::vulkan::{self, Vulkan};
use crate::types::{Result, Shape, ensure, error, report};

/// A new slot, which is zeroed and which GL holds.
pub(in crate::engine) struct NewSlot {
    pub(in crate::engine) gl_half: GlHalf,
    pub(in crate::engine) objects: Vec<OwnedObject>,
    pub(in crate::engine) device_half: PendingImport,
}

impl NewSlot {
    pub(in crate::engine) fn for_device(gl: Current<'_>, backend: &dyn Backend, shapes: &[Shape]) -> Result<Self> {
        let sharing = backend.external_sharing()?;
        let vulkan = find_vulkan(gl, sharing.gpu(), backend.info().api)?;
        // Timelines are the faster kind, because nothing has to reset them.
        let timeline = vulkan.timelines && gl.caps().timelines.is_some() && sharing.has_timeline_semaphores();
        Self::new(gl, &vulkan, timeline, shapes).inspect(|slot| backend.loss().listen(&slot.gl_half.semaphore))
    }

    pub(super) fn new(gl: Current<'_>, vulkan: &Arc<Vulkan>, timeline: bool, shapes: &[Shape]) -> Result<Self> {
        check_free_descriptors(16 + shapes.len())?;
        let memories: Vec<_> =
            shapes.iter().map(|shape| Ok((*shape, vulkan::Memory::new(vulkan, shape)?))).collect::<Result<_>>()?;
        let objects: Vec<_> =
            memories.iter().map(|(shape, memory)| gl.import(shape, memory.export()?)).collect::<Result<_>>()?;
        let semaphore = SlotSemaphore::new(vulkan, timeline)?;
        let imports = semaphore.import(|fd, timeline| gl::Semaphore::import(gl, fd, timeline))?;
        let gl_half = GlHalf { imports, objects: SemaphoreObjects::new(&objects), semaphore: semaphore.clone() };
        Ok(Self { gl_half, objects, device_half: PendingImport { memories, semaphore } })
    }
}

/// The Vulkan device on GL's GPU. That must be `gpu`, the one on which `user` works.
pub(super) fn find_vulkan(gl: Current<'_>, gpu: Uuid, user: &str) -> Result<Arc<Vulkan>> {
    let caps = gl.caps();
    let lacking =
        || error!(Unsupported, "GL on \"{}\" lacks GL_EXT_memory_object_fd or GL_EXT_semaphore_fd", caps.renderer);
    let uuids = caps.uuids.filter(|_| caps.external).ok_or_else(lacking)?;
    ensure!(uuids.0 == gpu, Unsupported, "GL runs on another GPU than {user}");
    Vulkan::get(uuids)
}

/// GL's half of a slot.
pub(in crate::engine) struct GlHalf {
    imports: Vec<gl::Semaphore>,
    /// The slot's own objects.
    pub(super) objects: SemaphoreObjects,
    pub(super) semaphore: Arc<SlotSemaphore>,
}

impl GlHalf {
    /// Phase 1 for this slot alone.
    pub(in crate::engine) fn release(&self, gl: Current<'_>) {
        self.signal(gl, &self.objects);
    }

    /// Phase 4 for this slot alone. It does nothing unless the slot has been released.
    pub(in crate::engine) fn acquire(&self, gl: Current<'_>) {
        self.wait(gl, &self.objects);
    }

    /// Signals after GL's work so far, and flushes, because a side may wait only for a signal that has been submitted.
    pub(super) fn signal(&self, gl: Current<'_>, objects: &SemaphoreObjects) {
        _ = self.semaphore.signal(Side::Gl, |index, value| {
            self.imports[index].signal(gl, value, objects);
            Ok(())
        });
        gl.flush();
    }

    /// Makes GL's later work wait for the pending signal, if there is one.
    pub(super) fn wait(&self, gl: Current<'_>, objects: &SemaphoreObjects) {
        if self.queue_wait(gl, objects) {
            report("taking back a slot", Fence::new(gl).wait(gl));
        }
    }

    /// Consumes a signal of GL's own that the device will never wait for, before the slot is deleted.
    pub(in crate::engine) fn retire(&self, gl: Current<'_>) {
        if self.semaphore.signals().pending == Some(Side::Gl) {
            self.queue_wait(gl, &self.objects);
        }
    }

    /// See `SlotSemaphore::wait` for the result.
    fn queue_wait(&self, gl: Current<'_>, objects: &SemaphoreObjects) -> bool {
        let wait = |index: usize, value| {
            self.imports[index].wait(gl, value, objects);
            Ok(())
        };
        self.semaphore.wait(Side::Gl, wait).unwrap_or(false)
    }
}

/// The device's half of a slot before it has been imported, which can be done later and on any thread.
pub(in crate::engine) struct PendingImport {
    pub(super) memories: Vec<(Shape, vulkan::Memory)>,
    pub(super) semaphore: Arc<SlotSemaphore>,
}

impl PendingImport {
    /// After a failure this can be tried again.
    pub(in crate::engine) fn import(&self, backend: &Arc<dyn Backend>) -> Result<(DeviceHalf, Vec<DeviceMemory>)> {
        let sharing = backend.external_sharing()?;
        let imports = self.semaphore.import(|fd, timeline| sharing.import_semaphore(fd, timeline))?;
        let memories = self.memories.iter().map(|(shape, memory)| Ok((*shape, memory.export()?)));
        DeviceHalf::new(backend, self.semaphore.clone(), imports, memories)
    }
}

/// The device's half of a slot. The slot's `DeviceMemory` values are kept beside it, and must live as long as it is used.
pub(in crate::engine) struct DeviceHalf {
    /// The slot's own memories, as `begin_use` and `end_use` take them.
    pub(super) handles: Vec<usize>,
    imports: Vec<Box<dyn hal::Semaphore>>,
    semaphore: Arc<SlotSemaphore>,
}

impl DeviceHalf {
    pub(super) fn new(
        backend: &Arc<dyn Backend>,
        semaphore: Arc<SlotSemaphore>,
        imports: Vec<Box<dyn hal::Semaphore>>,
        memories: impl Iterator<Item = Result<(Shape, Exported)>>,
    ) -> Result<(Self, Vec<DeviceMemory>)> {
        let sharing = backend.external_sharing()?;
        let import = |(shape, memory)| DeviceMemory::new(backend, shape, sharing.import_memory(memory, &shape)?);
        let memories: Vec<_> = memories.map(|memory| memory.and_then(import)).collect::<Result<_>>()?;
        let handles = memories.iter().map(|memory| Ok(memory.level(0)? as usize)).collect::<Result<_>>()?;
        Ok((Self { handles, imports, semaphore }, memories))
    }

    /// Phase 2 for this slot alone. `must_finish` is set if GL must not acquire the slot before the queue has passed this
    /// point: see `SlotSemaphore::wait`.
    pub(in crate::engine) fn acquire(&self, backend: &dyn Backend, queue: Queue, must_finish: &mut bool) -> Result<()> {
        *must_finish = self.wait(queue)?;
        // SAFETY: the slot's memories are alive while this half is used.
        unsafe { backend.external_sharing()?.begin_use(&self.handles, queue) }
    }

    /// Phase 3 for this slot alone.
    pub(in crate::engine) fn release(&self, backend: &dyn Backend, queue: Queue) -> Result<()> {
        // SAFETY: the slot's memories are alive, and `acquire` has begun their use.
        unsafe { backend.external_sharing()?.end_use(&self.handles, queue) }?;
        self.signal(queue)
    }

    pub(super) fn signal(&self, queue: Queue) -> Result<()> {
        self.semaphore.signal(Side::Device, |index, value| self.imports[index].signal(value, queue))
    }

    pub(super) fn wait(&self, queue: Queue) -> Result<bool> {
        self.semaphore.wait(Side::Device, |index, value| self.imports[index].wait(value, queue))
    }
}
