//! The core trait, which every device implements: queues, events, memory and copies.

use std::any::Any;
use std::ptr::NonNull;
use std::sync::Arc;

use super::{Conversion, DeviceMemory, ExternalSharing, Loss, Memory, Registrar};
use crate::types::{Error, Result, Shape, ThreadNumber, error, report};

/// The facts about a device that the engine acts on.
pub(crate) struct DeviceInfo {
    /// The compute API, as messages name it.
    pub(crate) api: &'static str,
    /// The name of the GPU or processor.
    pub(crate) name: String,
    /// The size of its memory in bytes, where that is known.
    pub(crate) memory: Option<u64>,
    /// A CPU has no better route than `Staged`, so taking that route needs no explanation in the log.
    pub(crate) is_cpu: bool,
    /// The device is this process's own code. It can use any host address, and its views are Rust references.
    #[cfg_attr(not(any(feature = "dynamic", import)), allow(dead_code))]
    pub(crate) is_host: bool,
    /// The device refuses a texture that GL calls incomplete. That holds on every route, so that the routes agree.
    pub(crate) needs_complete_textures: bool,
}

/// Names a CUDA stream or an OpenCL command queue. It does not keep it alive.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Queue {
    pub(crate) handle: usize,
    /// The CUDA context that the stream belongs to. Other devices leave this 0.
    pub(crate) context: usize,
    /// The thread that is meant, if the handle stands for a different queue on each, as CUDA's per-thread stream does.
    pub(crate) thread: Option<ThreadNumber>,
}

/// Something of a driver's that is only held, and is freed when it is dropped.
pub(crate) type Resource = Box<dyn Send + Sync>;

/// A queue that the library has made for its own work.
pub(crate) struct OwnedQueue {
    pub(crate) queue: Queue,
    pub(crate) _owner: Resource,
}

/// A point in a queue's work. It can be recorded again and again, and counts as reached until it is first recorded.
pub(crate) trait Event: Send + Sync {
    /// Moves the event to the end of the work that is on `queue` now.
    fn record(&mut self, queue: Queue) -> Result<()>;
    /// Makes later work on `queue` wait for the event. The host does not wait.
    fn order_before(&self, queue: Queue) -> Result<()>;
    fn is_reached(&self) -> Result<bool>;
    /// Blocks until the event is reached.
    fn wait(&self) -> Result<()>;
}

/// The source or the destination of a copy.
#[derive(Clone, Copy)]
pub(crate) enum Endpoint<'a> {
    Device(&'a DeviceMemory),
    /// Host memory that is tightly packed, with mip levels one after another.
    Host(NonNull<u8>),
}

/// A compute device. Public traits have to name this one, but nothing outside the crate can.
#[allow(private_interfaces)]
pub trait Backend: Any + Send + Sync {
    fn info(&self) -> &DeviceInfo;
    /// Where the back end reports every error that says that the device is lost.
    fn loss(&self) -> &Loss;

    fn create_queue(&self) -> Result<OwnedQueue>;
    /// Refuses a queue that cannot carry a hand-off now, and any queue of a lost device.
    fn check_queue(&self, queue: Queue) -> Result<()>;
    /// Whether work on the queue is being recorded into a graph, and so does not run.
    fn is_capturing(&self, _queue: Queue) -> bool {
        false
    }

    /// Makes a call on the queue that does not block, so that `loss` notices a fault that has happened.
    fn probe(&self, _queue: Queue) {}

    /// Blocks until the queue is idle.
    fn wait_queue(&self, queue: Queue) -> Result<()>;
    /// Blocks until all of the device's queues are idle. On CUDA this ends every graph capture in the context, so it is
    /// only for queues that the library cannot name.
    fn wait_idle(&self) -> Result<()>;
    /// Makes an event. The driver's own object is made when the event is first recorded.
    fn create_event(&self) -> Box<dyn Event>;

    /// Allocates memory whose contents are unspecified.
    fn allocate(&self, shape: &Shape) -> Result<Arc<dyn Memory>>;
    /// Queues whatever it takes for newly allocated memory to hold zeros.
    fn zero(&self, memory: &DeviceMemory, queue: Queue) -> Result<()>;

    /// Queues a copy of a whole object.
    ///
    /// # Safety
    /// Both ends must hold `shape`, and stay valid and otherwise untouched until the queue has passed the copy.
    unsafe fn copy(&self, from: Endpoint<'_>, to: Endpoint<'_>, shape: &Shape, queue: Queue) -> Result<()>;

    /// Queues a copy between two blocks of the device's linear memory, each given as its handle and an offset.
    ///
    /// # Safety
    /// Both must hold those bytes, and stay valid and otherwise untouched until the queue has passed the copy.
    unsafe fn copy_bytes(&self, from: (u64, usize), to: (u64, usize), bytes: usize, queue: Queue) -> Result<()>;

    /// Queues one kernel that converts between an image and linear memory.
    ///
    /// # Safety
    /// The device must have the image now, and the conversion must lie within it and within live memory.
    unsafe fn convert(&self, image: &DeviceMemory, conversion: &Conversion, queue: Queue) -> Result<()>;

    /// Queues several conversions, in any order, and with one launch if the device can.
    ///
    /// # Safety
    /// As for `convert`, for each. They must be at most `MOST_AT_ONCE`, all `ToImage` or all `FromImage`, and of one
    /// size, with one layer.
    unsafe fn convert_together(&self, all: &[(&DeviceMemory, Conversion)], queue: Queue) -> Result<()> {
        // SAFETY: the caller's contract.
        all.iter().try_for_each(|(image, conversion)| unsafe { self.convert(image, conversion, queue) })
    }

    /// Whether `fill_padding` does anything.
    fn fills_padding(&self) -> bool {
        false
    }

    /// Makes the fourth channel of a registered three-channel image opaque.
    ///
    /// # Safety
    /// The device must have the image now.
    unsafe fn fill_padding(&self, _image: &DeviceMemory, _queue: Queue) -> Result<()> {
        Ok(())
    }

    /// Refuses the caller's linear memory if the device can tell that it is out of its reach.
    #[cfg(feature = "dynamic")]
    fn check_reachable(&self, _start: u64, _bytes: usize) -> Result<()> {
        Ok(())
    }

    /// The driver's own GL interop, or the reason why it cannot be used with this GL context.
    fn registrar(&self) -> Result<&dyn Registrar> {
        Err(only_staged(self.info()))
    }

    /// The import of Vulkan's memory and semaphores, or the reason why there is none.
    fn external_sharing(&self) -> Result<&dyn ExternalSharing> {
        Err(only_staged(self.info()))
    }

    fn host_pages(&self) -> Option<&dyn HostPages> {
        None
    }

    #[cfg(import)]
    fn importer(&self) -> &dyn super::Importer;
}

fn only_staged(device: &DeviceInfo) -> Error {
    error!(Unsupported, "{} cannot reach GL's own memory: it has the Staged route only", device.api)
}

impl dyn Backend {
    /// Waits for a queue before something that it uses is freed. If that fails, this waits for the whole device, so
    /// that freeing is still as safe as it can be.
    pub(crate) fn drain(&self, queue: Queue) -> Result<()> {
        self.wait_queue(queue).inspect_err(|_| _ = self.wait_idle())
    }

    /// Has the host wait for the whole device, in place of an event or a signal that could not be queued.
    pub(crate) fn wait_instead_of(&self, failed: &str) {
        report(&format!("waiting in place of a failed {failed}"), self.wait_idle());
    }

    /// Page-locks host memory if the device can. Copies work without that, only more slowly.
    ///
    /// # Safety
    /// The pages must stay mapped until the result is dropped.
    pub(crate) unsafe fn try_to_pin(&self, pages: NonNull<[u8]>) -> Result<Option<Resource>> {
        // SAFETY: the caller keeps the pages mapped.
        match self.host_pages().map_or(Ok(None), |host_pages| unsafe { host_pages.pin(pages) }) {
            Err(error) if self.loss().check().is_ok() => {
                log::info!("a staging buffer is not page-locked, so its copies are slower: {error}");
                Ok(None)
            }
            pinned => pinned,
        }
    }
}

/// The capability to make copies through host memory faster, or needless.
pub(crate) trait HostPages {
    /// Page-locks the pages, unless that gains nothing on this device.
    ///
    /// # Safety
    /// The pages must stay mapped until the result is dropped.
    unsafe fn pin(&self, pages: NonNull<[u8]>) -> Result<Option<Resource>>;

    /// Gives zeroed device memory that is these very pages, if the device can work in them with no copy.
    ///
    /// # Safety
    /// The pages must hold `shape`, and outlive all use of the result.
    unsafe fn work_in(&self, _pages: NonNull<u8>, _shape: &Shape, _queue: Queue) -> Result<Option<Arc<dyn Memory>>> {
        Ok(None)
    }
}
