//! A buffer or an image as its device has it.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex, Once, OnceLock};

use super::conversion::EXTREMES_BYTES;
use super::{Backend, Queue};
use crate::types::{Result, Shape, error, lock, report};

/// A device's allocation, or its import of someone else's. It is freed when it is dropped, so its holder first waits for
/// the work that uses it.
pub(crate) trait Memory: Send + Sync {
    /// What the API's own calls take for a buffer (level 0) or for one mip level of an image: a `CUdeviceptr` or a
    /// `CUarray`, a `cl_mem`, or a host address.
    fn level(&self, level: u32) -> Result<u64>;

    /// The `CUmipmappedArray` that holds all of an image's levels.
    #[cfg_attr(not(feature = "cuda"), allow(dead_code))]
    fn mip_chain(&self) -> Result<u64> {
        Err(error!(InvalidArgument, "the object is not a mipmapped array"))
    }

    /// Precedes the device's every use of a frame that was imported.
    #[cfg(import)]
    fn begin_use(&self, _queue: Queue) -> Result<()> {
        Ok(())
    }

    /// Follows that use. What was written is in the frame's source once the queue has passed this point.
    #[cfg(import)]
    fn end_use(&self, _written: bool, _queue: Queue) -> Result<()> {
        Ok(())
    }
}

/// Memory at a plain address, with mip levels tightly packed one after another. `_owner` keeps it there.
pub(crate) struct Linear<O> {
    pub(crate) start: u64,
    pub(crate) shape: Shape,
    pub(crate) _owner: O,
}

impl<O: Send + Sync> Memory for Linear<O> {
    fn level(&self, level: u32) -> Result<u64> {
        Ok(self.start + self.shape.image().level_offset(level) as u64)
    }
}

/// Destroys the accessors that it has made.
pub(crate) trait AccessorOwner: Send + Sync {
    /// # Safety
    /// `handle` must have been made under this key, and no work may use it any more.
    unsafe fn destroy(&self, key: u64, handle: u64) -> Result<()>;
}

/// A handle through which kernels reach an image: a CUDA surface or texture object. `Registered` makes these anew in
/// every frame, so this is a plain value and not a boxed one.
pub(crate) struct Accessor {
    #[cfg_attr(not(feature = "cuda"), allow(dead_code))]
    key: u64,
    handle: u64,
    owner: Arc<dyn AccessorOwner>,
}

impl Drop for Accessor {
    fn drop(&mut self) {
        // SAFETY: the handle was made under this key, and whoever drops an accessor has waited for its last use.
        report("destroying a surface", unsafe { self.owner.destroy(self.key, self.handle) });
    }
}

/// Memory that is kept from copy to copy, and its size.
type Scratch = (usize, Arc<dyn Memory>);

/// The device's side of a shared object, which is what a view lends. It knows nothing of GL.
pub struct DeviceMemory {
    /// These come first because they must be destroyed before the memory.
    accessors: Mutex<Vec<Accessor>>,
    pub(crate) memory: Arc<dyn Memory>,
    pub(crate) backend: Arc<dyn Backend>,
    pub(crate) shape: Shape,
    /// For a buffer, its handle as of the last [`locate`](Self::locate). Kernel arguments point at this field.
    pub(crate) address: u64,
    /// The last use was on another queue than the one that the object was mapped on.
    used_on_other_queue: AtomicBool,
    extremes: OnceLock<Box<Self>>,
    /// See [`scratch`](Self::scratch).
    scratch: Mutex<[Option<Scratch>; 3]>,
}

impl DeviceMemory {
    /// Wraps memory that is usable already.
    pub(crate) fn new(backend: &Arc<dyn Backend>, shape: Shape, memory: Arc<dyn Memory>) -> Result<Self> {
        let mut this = Self::unmapped(backend, shape, memory);
        this.locate().map(|()| this)
    }

    /// Wraps memory that has no address until it is mapped.
    pub(crate) fn unmapped(backend: &Arc<dyn Backend>, shape: Shape, memory: Arc<dyn Memory>) -> Self {
        let accessors = Mutex::new(Vec::with_capacity(4));
        let (address, used_on_other_queue, extremes, scratch) = Default::default();
        Self { accessors, memory, backend: backend.clone(), shape, address, used_on_other_queue, extremes, scratch }
    }

    /// Stands in for memory that an object does not have at the moment.
    pub(crate) fn absent(backend: &Arc<dyn Backend>, shape: Shape) -> Self {
        Self::unmapped(backend, shape, Arc::new(Linear { start: 0, shape, _owner: () }))
    }

    /// Allocates the device's own memory, which holds zeros by the time this returns.
    pub(crate) fn allocate(backend: &Arc<dyn Backend>, shape: Shape, queue: Queue) -> Result<Self> {
        let this = Self::new(backend, shape, backend.allocate(&shape)?)?;
        let queued = backend.zero(&this, queue);
        backend.drain(queue).and(queued).map(|()| this)
    }

    /// Asks where a buffer is now. An image's levels are asked for when they are used.
    pub(crate) fn locate(&mut self) -> Result<()> {
        if let Shape::Buffer(_) = self.shape {
            self.address = self.memory.level(0)?;
        }
        Ok(())
    }

    /// The handle of a buffer, or of one level of an image. See [`Memory::level`].
    pub(crate) fn level(&self, level: u32) -> Result<u64> {
        if let Shape::Buffer(_) = self.shape { Ok(self.address) } else { self.memory.level(level) }
    }

    /// Where the device keeps the automatic range of a copy into this image. It is made at its first use. Each image has
    /// its own, because an image's uses are ordered and it outlives the last of them.
    pub(crate) fn extremes(&self) -> Result<&Self> {
        if let Some(extremes) = self.extremes.get() {
            return Ok(extremes);
        }
        let shape = Shape::Buffer(EXTREMES_BYTES);
        let made = Box::new(Self::new(&self.backend, shape, self.backend.allocate(&shape)?)?);
        Ok(self.extremes.get_or_init(|| made))
    }

    /// Device memory for one of the three host memories of a copy to or from this object. It is kept for the next
    /// copy, because freeing it would wait for all of the device's work.
    pub(crate) fn scratch(&self, index: usize, bytes: usize) -> Result<Self> {
        let kept = &mut lock(&self.scratch)[index];
        let memory = match kept {
            Some((size, memory)) if *size >= bytes => memory.clone(),
            _ => {
                let size = kept.take().map_or(bytes, |(old, _)| bytes.max(old + old / 2));
                kept.insert((size, self.backend.allocate(&Shape::Buffer(size))?)).1.clone()
            }
        };
        Self::new(&self.backend, Shape::Buffer(bytes), memory)
    }

    /// The accessor with this key, which `make` creates if there is none. It outlives the work that uses it.
    #[cfg(feature = "cuda")]
    pub(crate) fn accessor(
        &self,
        key: u64,
        owner: &Arc<impl AccessorOwner + 'static>,
        make: impl FnOnce() -> Result<u64>,
    ) -> Result<u64> {
        let mut accessors = lock(&self.accessors);
        if let Some(found) = accessors.iter().find(|accessor| accessor.key == key) {
            return Ok(found.handle);
        }
        make().inspect(|&handle| accessors.push(Accessor { key, handle, owner: owner.clone() }))
    }

    /// Gives the accessors to `keep`, because the memory is about to move and they will not be valid for it again.
    pub(crate) fn take_accessors(&self, keep: impl FnMut(Accessor)) {
        lock(&self.accessors).drain(..).for_each(keep);
    }

    /// If the last use was on another queue than the one that the object is mapped on, the host waits for the whole device.
    pub(crate) fn wait_for_other_queues(&self) -> Result<()> {
        if self.used_on_other_queue.load(Relaxed) {
            self.backend.wait_idle()?;
            self.used_on_other_queue.store(false, Relaxed);
        }
        Ok(())
    }

    /// Orders work that is about to go on another queue than the one that the object was mapped on. `queue` is that
    /// other one, if it is known.
    ///
    /// The host waits for the whole device, now and again before the next use. Events would not do, because the other
    /// queue may be destroyed before the mapping ends, and they would be no faster: they cost a whole GPU time slice.
    #[cfg_attr(not(feature = "cuda"), allow(dead_code))]
    pub(crate) fn use_on_other_queue(&self, queue: Option<Queue>) -> Result<()> {
        // Captured work does not run now, and a wait for the whole device would end the capture.
        if queue.is_some_and(|queue| self.backend.is_capturing(queue)) {
            return Ok(());
        }
        static WARNED: Once = Once::new();
        WARNED.call_once(|| {
            log::warn!(
                "a view is used on another stream than it was mapped on, which makes the host wait for the whole \
                 device: map on the stream that runs the kernels"
            );
        });
        self.used_on_other_queue.store(true, Relaxed);
        self.backend.wait_idle()
    }
}
