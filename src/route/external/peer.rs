//! A slot whose two halves are in two processes. Each has a baton of its own over the one timeline, and is told the
//! other's last signal. Nobody waits on the GPU for a signal before the host has seen it, since its maker may die.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use super::{Baton, DeviceHalf, GlHalf, Ticket, find_vulkan};
use crate::backend::{Api, Owned, Resident};
use crate::sys::gl::{Created, Current, Uuid};
use crate::sys::os::{Exported, Fd};
use crate::sys::vulkan::{self, Vulkan};
use crate::types::error::{Result, ensure};
use crate::types::shape::Shape;

/// One process's view of a slot's timeline.
pub(crate) struct Timeline(Arc<Baton>);

impl Timeline {
    /// The last signal that is known to have been submitted.
    pub(crate) fn submitted(&self) -> u64 {
        self.0.signals.load(Relaxed)
    }

    /// The last signal that the GPU has made.
    pub(crate) fn completed(&self) -> Result<u64> {
        self.0.semaphores[0].value()
    }

    /// The other process has given the slot up with this signal.
    pub(crate) fn arrive(&self, signal: u64) {
        self.0.signals.store(signal, Relaxed);
        self.0.by_gl.store(false, Relaxed);
        self.0.offered.store(true, Relaxed);
    }
}

/// What goes to the device's process.
pub(crate) struct Parcel {
    pub(crate) semaphore: Fd,
    pub(crate) memories: Vec<Exported>,
}

/// Makes GL's half of a zeroed slot, which GL has given up with the first signal.
pub(crate) fn make(gl: Current<'_>, gpu: Uuid, shapes: &[Shape]) -> Result<(GlHalf, Vec<Created>, Timeline, Parcel)> {
    let vulkan = find_vulkan(gl, gpu, "the other process")?;
    ensure!(vulkan.timelines && gl.caps().timelines.is_some(), Unsupported, "GL or Vulkan has no timeline semaphores");
    let (half, objects, Ticket { memories, baton }) = GlHalf::new(gl, &vulkan, true, shapes)?;
    let memories = memories.iter().map(|(_, memory)| memory.export()).collect::<Result<_>>()?;
    let parcel = Parcel { semaphore: baton.semaphores[0].export()?, memories };
    half.give(gl);
    gl.flush();
    Ok((half, objects, Timeline(baton), parcel))
}

/// Opens the device's half of a slot that `make` has made.
pub(crate) fn open(
    api: &Api,
    vulkan: &Arc<Vulkan>,
    shapes: &[Shape],
    Parcel { semaphore, memories }: Parcel,
) -> Result<(DeviceHalf, Vec<Resident>, Timeline)> {
    let baton = Arc::new(Baton::over(vec![vulkan::Semaphore::import_timeline(vulkan, semaphore.duplicate()?)?]));
    let semaphores = vec![Owned::new(api, api.import_semaphore(semaphore, true)?)];
    let memories = shapes.iter().zip(memories).map(|(shape, memory)| Ok((*shape, memory)));
    let (half, residents) = DeviceHalf::new(api, baton.clone(), semaphores, memories)?;
    let timeline = Timeline(baton);
    timeline.arrive(1);
    Ok((half, residents, timeline))
}
