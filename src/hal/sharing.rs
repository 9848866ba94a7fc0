//! The two capabilities that let a device work in GL's own memory: the driver's interop, and external memory.
//!
//! A method that needs GL's context to be current takes GL's `Functions`, which only the context guard gives out.

use std::sync::Arc;

use super::{Memory, Queue};
use crate::sys::gl::{Functions, GlObject, Uuid};
use crate::sys::os::{Exported, Fd};
use crate::types::{ImageDesc, Result, Shape};

/// The driver's own GL interop, which the `Registered` route uses.
pub(crate) trait Registrar {
    fn register(&self, gl: &Functions, object: &GlObject) -> Result<Arc<dyn Registration>>;

    /// Maps registrations in one driver call. A failure maps none.
    ///
    /// # Safety
    /// The list must hold the handles of live registrations of this device, which are distinct and not mapped.
    unsafe fn map(&self, gl: &Functions, registrations: &[usize], queue: Queue) -> Result<()>;

    /// # Safety
    /// As for `map`, but they must be mapped.
    unsafe fn unmap(&self, gl: &Functions, registrations: &[usize], queue: Queue) -> Result<()>;

    /// Whether the host waits for GL in `map`, and for the device in `unmap`.
    fn blocks_the_host(&self) -> bool {
        false
    }
}

/// A registered GL object. It is usable as [`Memory`] only while it is mapped, and may be at another place each time.
/// It must be dropped unmapped, and with GL's context current.
pub(crate) trait Registration: Memory {
    /// What `map` and `unmap` take.
    fn handle(&self) -> usize;

    /// Checks, while it is mapped, that the driver sees each level of `desc` as GL does. A buffer has no levels.
    fn check_levels(&self, desc: &ImageDesc) -> Result<()>;

    /// Keeps it from being unregistered when it is dropped.
    fn leak(&self);
}

/// The import of memory and semaphores that Vulkan has exported, which the `External` route uses.
pub(crate) trait ExternalSharing {
    /// The GPU whose memory the device can import.
    fn gpu(&self) -> Uuid;

    fn has_timeline_semaphores(&self) -> bool;

    /// Whether nothing promises that the device lays out an imported image as GL does, so that it must be tried.
    fn may_misread_images(&self) -> bool {
        false
    }

    fn import_memory(&self, memory: Exported, shape: &Shape) -> Result<Arc<dyn Memory>>;

    fn import_semaphore(&self, fd: Fd, timeline: bool) -> Result<Box<dyn Semaphore>>;

    /// Tells a driver that must be told that the device's use of imported memory begins.
    ///
    /// # Safety
    /// The list must hold the level-0 handles of live imported memories of this device.
    unsafe fn begin_use(&self, _memories: &[usize], _queue: Queue) -> Result<()> {
        Ok(())
    }

    /// # Safety
    /// As for `begin_use`, which must have been called for these memories.
    unsafe fn end_use(&self, _memories: &[usize], _queue: Queue) -> Result<()> {
        Ok(())
    }
}

/// An imported semaphore. A binary one ignores `value`.
pub(crate) trait Semaphore: Send + Sync {
    /// Queues a signal after the work that is on `queue` now.
    fn signal(&self, value: u64, queue: Queue) -> Result<()>;
    /// Makes later work on `queue` wait for a signal, which must have been submitted.
    fn wait(&self, value: u64, queue: Queue) -> Result<()>;
}
