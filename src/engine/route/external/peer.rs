//! A slot whose two halves are in two processes.
//!
//! Each process keeps its own record of the one timeline semaphore, and is told the other's last signal. Neither waits
//! on the GPU for a signal before the host has seen it complete, because the process that should make it may die.

use std::sync::Arc;

use super::GlHalf;
use super::semaphore::{Side, Signals, SlotSemaphore};
use super::slot::{DeviceHalf, NewSlot, find_vulkan};
use crate::hal::{Backend, DeviceMemory};
use crate::sys::gl::{Current, OwnedObject, Uuid};
use crate::sys::os::{Exported, Fd};
use crate::sys::vulkan::{self, Vulkan};
use crate::types::{Result, Shape, ensure, lock};

/// One process's record of a slot's timeline semaphore.
pub(in crate::engine) struct Timeline(Arc<SlotSemaphore>);

impl Timeline {
    /// The last signal that is known to have been submitted.
    pub(in crate::engine) fn submitted(&self) -> u64 {
        self.0.signals().count
    }

    /// The last signal that the GPU has made.
    pub(in crate::engine) fn completed(&self) -> Result<u64> {
        self.0.originals[0].value()
    }

    /// Records that the other process has released the slot with this signal.
    pub(in crate::engine) fn note_peer_signal(&self, count: u64) {
        // Both sides signal the same timeline, so the side matters only in that this is not a signal of GL's own.
        *lock(&self.0.signals) = Signals { count, pending: Some(Side::Device) };
    }
}

/// The descriptors that the device's process needs to import a slot.
pub(in crate::engine) struct SlotDescriptors {
    pub(in crate::engine) semaphore: Fd,
    pub(in crate::engine) memories: Vec<Exported>,
}

/// Makes GL's half of a zeroed slot for a device on `gpu`, and releases it with the first signal.
pub(in crate::engine) fn export(
    gl: Current<'_>,
    gpu: Uuid,
    shapes: &[Shape],
) -> Result<(GlHalf, Vec<OwnedObject>, Timeline, SlotDescriptors)> {
    let vulkan = find_vulkan(gl, gpu, "the other process")?;
    ensure!(vulkan.timelines && gl.caps().timelines.is_some(), Unsupported, "GL or Vulkan has no timeline semaphores");
    let NewSlot { gl_half, objects, device_half } = NewSlot::new(gl, &vulkan, true, shapes)?;
    let memories = device_half.memories.iter().map(|(_, memory)| memory.export()).collect::<Result<_>>()?;
    let descriptors = SlotDescriptors { semaphore: device_half.semaphore.originals[0].export()?, memories };
    gl_half.release(gl);
    Ok((gl_half, objects, Timeline(device_half.semaphore), descriptors))
}

/// Imports the device's half of a slot that the other process has made with `export`.
pub(in crate::engine) fn import(
    backend: &Arc<dyn Backend>,
    vulkan: &Arc<Vulkan>,
    shapes: &[Shape],
    SlotDescriptors { semaphore: fd, memories }: SlotDescriptors,
) -> Result<(DeviceHalf, Vec<DeviceMemory>, Timeline)> {
    let semaphore = SlotSemaphore::over(vec![vulkan::Semaphore::import_timeline(vulkan, fd.duplicate()?)?]);
    let imports = vec![backend.external_sharing()?.import_semaphore(fd, true)?];
    let memories = shapes.iter().zip(memories).map(|(shape, memory)| Ok((*shape, memory)));
    let (half, memories) = DeviceHalf::new(backend, semaphore.clone(), imports, memories)?;
    let timeline = Timeline(semaphore);
    timeline.note_peer_signal(1);
    Ok((half, memories, timeline))
}
