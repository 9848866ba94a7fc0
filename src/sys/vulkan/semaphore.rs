//! Vulkan semaphores, which GL and a device import to order their work. The host can also read and signal a timeline.

use std::sync::Arc;

use ash::vk;

use super::{Vulkan, failed};
use crate::sys::os::Fd;
use crate::types::Result;

const OPAQUE_FD: vk::ExternalSemaphoreHandleTypeFlags = vk::ExternalSemaphoreHandleTypeFlags::OPAQUE_FD;

pub(crate) struct Semaphore {
    vulkan: Arc<Vulkan>,
    semaphore: vk::Semaphore,
    pub(crate) timeline: bool,
}

impl Semaphore {
    /// Makes a binary semaphore that is unsignalled, or a timeline at 0. A timeline needs `Vulkan::timelines`.
    pub(crate) fn new(vulkan: &Arc<Vulkan>, timeline: bool) -> Result<Self> {
        let kind = if timeline { vk::SemaphoreType::TIMELINE } else { vk::SemaphoreType::BINARY };
        let mut kind = vk::SemaphoreTypeCreateInfo::default().semaphore_type(kind);
        let mut export = vk::ExportSemaphoreCreateInfo::default().handle_types(OPAQUE_FD);
        let info = vk::SemaphoreCreateInfo::default().push_next(&mut kind).push_next(&mut export);
        // SAFETY: the structures are complete and outlive the call.
        let semaphore = unsafe { vulkan.device.create_semaphore(&info, None) }.map_err(failed("vkCreateSemaphore"))?;
        Ok(Self { vulkan: vulkan.clone(), semaphore, timeline })
    }

    /// Imports another process's timeline semaphore. It needs `Vulkan::timelines`.
    #[cfg(import)]
    pub(crate) fn import_timeline(vulkan: &Arc<Vulkan>, fd: Fd) -> Result<Self> {
        let this = Self::new(vulkan, true)?;
        let info = vk::ImportSemaphoreFdInfoKHR::default().semaphore(this.semaphore).handle_type(OPAQUE_FD);
        // SAFETY: the semaphore is new and unused, and the descriptor is open.
        let import = |fd| unsafe { vulkan.semaphore_fd.import_semaphore_fd(&info.fd(fd)) };
        fd.hand_over(|fd| import(fd).map_err(failed("vkImportSemaphoreFdKHR"))).map(|()| this)
    }

    /// Exports the semaphore as a new descriptor, for one importer.
    pub(crate) fn export(&self) -> Result<Fd> {
        let info = vk::SemaphoreGetFdInfoKHR::default().semaphore(self.semaphore).handle_type(OPAQUE_FD);
        // SAFETY: the semaphore was made for this kind of export, and the descriptor is new.
        unsafe { Fd::own(self.vulkan.semaphore_fd.get_semaphore_fd(&info).map_err(failed("vkGetSemaphoreFdKHR"))?) }
    }

    /// The current value of a timeline semaphore.
    pub(crate) fn value(&self) -> Result<u64> {
        crate::types::ensure!(self.timeline, Unsupported, "a binary semaphore has no value");
        // SAFETY: the semaphore is a timeline.
        unsafe { self.vulkan.device.get_semaphore_counter_value(self.semaphore) }
            .map_err(failed("vkGetSemaphoreCounterValue"))
    }

    /// Signals a timeline up to `value` from the host. It does nothing to a binary semaphore, which the host cannot
    /// signal. Returns whether it had to signal.
    pub(crate) fn signal_from_host(&self, value: u64) -> Result<bool> {
        if !self.timeline || self.value()? >= value {
            return Ok(false);
        }
        let info = vk::SemaphoreSignalInfo::default().semaphore(self.semaphore).value(value);
        // SAFETY: the semaphore is a timeline, and its value only rises.
        unsafe { self.vulkan.device.signal_semaphore(&info) }.map(|()| true).map_err(failed("vkSignalSemaphore"))
    }
}

impl Drop for Semaphore {
    fn drop(&mut self) {
        // SAFETY: the library never submits Vulkan work, so none can be using the semaphore.
        unsafe { self.vulkan.device.destroy_semaphore(self.semaphore, None) }
    }
}
