//! What a device must supply: primitives, and no policy. Arguments are validated before they get here.
//!
//! The trait is object-safe and deals in plain handles, so the routes and the core are compiled once for all devices.

mod conversion;
#[cfg(import)]
mod foreign;
mod resident;

use std::ptr::NonNull;
use std::sync::Arc;

use crate::sys::gl::{Functions, GlObject, Uuid};
use crate::sys::os::{Exported, Fd};
use crate::types::error::{Error, Result, error, report};
use crate::types::shape::Shape;

pub use conversion::ElementType;
pub(crate) use conversion::{Conversion, Operation, Parameters, encode};
#[cfg(import)]
pub(crate) use foreign::{Foreign, Importer, PlaneCopy};
#[cfg(import)]
pub use foreign::{Plane, Way};
pub(crate) use resident::Resident;

pub(crate) type Api = Arc<dyn Backend>;

/// An `Api` in a type that the public `Device` trait can name.
#[cfg_attr(not(import), allow(dead_code))]
pub struct StreamBackend(pub(crate) Api);

/// A stream or command queue, and the context that it is said to belong to.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Queue {
    pub(crate) handle: usize,
    pub(crate) context: usize,
}

/// What a [`Handle`] stands for, and so how it is destroyed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(not(feature = "cuda"), allow(dead_code))]
pub(crate) enum Kind {
    /// There is nothing to destroy.
    Nothing,
    Buffer,
    Image,
    /// A CUDA array that belongs to a registration.
    #[cfg_attr(not(import), allow(dead_code))]
    Array,
    Queue,
    Event,
    Pinned,
    Registration,
    ExternalMemory,
    Semaphore,
    Surface,
    Sampler,
}

/// One of a device's objects. It owns nothing.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Handle {
    pub(crate) kind: Kind,
    pub(crate) raw: u64,
}

impl Handle {
    pub(crate) const NOTHING: Self = Self { kind: Kind::Nothing, raw: 0 };
}

/// A handle that is destroyed when dropped. Its holder first waits for the work that uses it.
pub(crate) struct Owned {
    api: Api,
    pub(crate) handle: Handle,
}

impl Owned {
    pub(crate) fn new(api: &Api, handle: Handle) -> Self {
        Self { api: api.clone(), handle }
    }
}

impl Drop for Owned {
    fn drop(&mut self) {
        report("freeing a device object", self.api.destroy(self.handle));
    }
}

/// One end of a copy.
#[derive(Clone, Copy)]
pub(crate) enum Place {
    Device(Handle),
    /// Tightly packed, levels one after another.
    Host(NonNull<u8>),
}

/// Every method leaves the thread's current device context as it found it. The defaults are for a device that shares
/// no memory with GL. Calls that need GL's context current take its `Functions`, which only the guard gives out.
pub(crate) trait Backend: std::any::Any + Send + Sync {
    /// The API, as messages name it.
    fn api_name(&self) -> &'static str;
    fn device_name(&self) -> &str;
    /// A CPU has no better route than `Staged`, so taking that needs no explanation.
    fn is_cpu(&self) -> bool {
        false
    }

    #[cfg(import)]
    fn importer(&self) -> &dyn Importer;

    fn destroy(&self, handle: Handle) -> Result<()>;

    fn create_queue(&self) -> Result<(Handle, Queue)>;
    /// A queue that is known only by its handle.
    ///
    /// # Safety
    /// The queue must be alive.
    #[cfg(feature = "dynamic")]
    unsafe fn adopt_queue(&self, _handle: usize) -> Queue {
        Queue::default()
    }
    /// Refuses a queue that cannot carry a hand-off now, and any queue of a lost device.
    fn check_queue(&self, queue: Queue) -> Result<()>;
    /// Refuses a queue that would be another one on another thread.
    fn check_movable(&self, _queue: Queue) -> Result<()> {
        Ok(())
    }
    /// Blocks until a queue is idle, or all of them.
    fn finish(&self, queue: Option<Queue>) -> Result<()>;
    /// As `finish`, before something is freed: if that fails, this still tries to wait, for the whole device.
    fn drain(&self, queue: Queue) -> Result<()> {
        self.finish(Some(queue)).inspect_err(|_| _ = self.finish(None))
    }
    /// An event that has not been recorded counts as reached.
    fn create_event(&self) -> Result<Handle>;
    fn record(&self, event: Handle, queue: Queue) -> Result<()>;
    /// Makes later work on the queue wait for the event.
    fn wait_event(&self, event: Handle, queue: Queue) -> Result<()>;
    fn is_reached(&self, event: Handle) -> Result<bool>;
    /// Blocks until the event is reached.
    fn finish_event(&self, event: Handle) -> Result<()>;

    fn allocate(&self, shape: &Shape) -> Result<Handle>;

    /// Zeroed memory that is these very pages of the host, if the device can work in them with no copy.
    /// `copy` between the two then does nothing.
    ///
    /// # Safety
    /// The pages must hold `shape`, and outlive all use of the result.
    unsafe fn allocate_in(&self, _pages: NonNull<u8>, _shape: &Shape, _queue: Queue) -> Result<Option<Handle>> {
        Ok(None)
    }

    /// What the API's own calls take for a buffer, or for one level of an image.
    #[cfg(feature = "dynamic")]
    fn native(&self, memory: &Resident, level: u32) -> Result<u64>;

    /// Whether `convert` takes any of the host's memory.
    #[cfg(feature = "dynamic")]
    fn reaches_host(&self) -> bool {
        false
    }

    /// Refuses linear memory that the device can tell is out of its reach.
    #[cfg(feature = "dynamic")]
    fn check_linear(&self, _start: u64, _bytes: usize) -> Result<()> {
        Ok(())
    }

    /// Queues whatever it takes for new memory to hold zeros.
    fn zero(&self, memory: &Resident, queue: Queue) -> Result<()>;

    /// Queues a copy of a whole object.
    ///
    /// # Safety
    /// Both places must hold `shape`, and stay valid and otherwise untouched until the queue has passed the copy.
    unsafe fn copy(&self, from: Place, to: Place, shape: &Shape, queue: Queue) -> Result<()>;

    /// Queues one kernel that converts between an image and linear memory.
    ///
    /// # Safety
    /// The image must be the device's now, and the conversion must lie within it and within live memory.
    unsafe fn convert(&self, image: &Resident, conversion: &Conversion, queue: Queue) -> Result<()>;

    /// Speeds up copies to and from these pages.
    ///
    /// # Safety
    /// The pages must be mapped.
    unsafe fn pin(&self, _pages: NonNull<[u8]>) -> Result<Handle> {
        Ok(Handle::NOTHING)
    }

    /// Whether a texture that GL calls incomplete must be refused. That holds on every route, so that they agree.
    fn needs_complete_textures(&self) -> bool {
        false
    }

    /// Says whether `register` may be called on this GL, and if not, why.
    fn can_register(&self) -> Result<()> {
        Err(self.shares_nothing())
    }

    /// Whether the host waits for GL in `map`, and for the device in `unmap`.
    fn maps_block(&self) -> bool {
        false
    }

    fn register(&self, _gl: &Functions, _object: &GlObject) -> Result<Handle> {
        Err(self.shares_nothing())
    }

    /// Maps distinct, unmapped registrations in one driver call. A failure maps none.
    fn map(&self, _gl: &Functions, _registrations: &[u64], _queue: Queue) -> Result<()> {
        Err(self.shares_nothing())
    }

    fn unmap(&self, _gl: &Functions, _registrations: &[u64], _queue: Queue) -> Result<()> {
        Err(self.shares_nothing())
    }

    /// The memory of a mapped registration, until it is unmapped.
    fn mapped(&self, _registration: Handle, _object: &GlObject) -> Result<Handle> {
        Err(self.shares_nothing())
    }

    /// Checks that mapped memory is what GL said it would be.
    fn check_mapped(&self, _memory: Handle, _shape: &Shape) -> Result<()> {
        Ok(())
    }

    /// The GPU whose memory and semaphores can be imported, or why none can.
    fn can_import(&self) -> Result<Uuid> {
        Err(self.shares_nothing())
    }

    /// A buffer or image in imported memory, and what must be destroyed after it.
    fn import_memory(&self, _memory: Exported, _shape: &Shape) -> Result<[Handle; 2]> {
        Err(self.shares_nothing())
    }

    /// Brackets every use of imported memory, on a device that must be told.
    fn own_imported(&self, _memories: &[Handle], _own: bool, _queue: Queue) -> Result<()> {
        Ok(())
    }

    fn takes_timelines(&self) -> bool {
        false
    }

    fn import_semaphore(&self, _fd: Fd, _timeline: bool) -> Result<Handle> {
        Err(self.shares_nothing())
    }

    /// A binary semaphore ignores `value`.
    fn signal(&self, _semaphore: Handle, _value: u64, _queue: Queue) -> Result<()> {
        Err(self.shares_nothing())
    }

    fn wait_semaphore(&self, _semaphore: Handle, _value: u64, _queue: Queue) -> Result<()> {
        Err(self.shares_nothing())
    }

    fn shares_nothing(&self) -> Error {
        error!(Unsupported, "{} cannot reach GL's own memory: it has the Staged route only", self.api_name())
    }
}
