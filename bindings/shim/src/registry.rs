//! The table of every GL resource that the program has registered, whether it is staged or handled by the driver.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Mutex, MutexGuard, PoisonError};

use crate::check::{History, Watch};
use crate::driver::Handle;
use crate::failure::{INVALID_HANDLE, NOT_INITIALIZED, Result, require};
use crate::staged::{Devices, Staged};

/// The top bits of the layer's own handles. No address has them, so even a stale handle is never passed to the driver.
const TAG: Handle = 0x676c << 48;

pub fn is_staged(handle: Handle) -> bool {
    handle >> 48 == TAG >> 48
}

pub struct Resource {
    pub cuda_context: Handle,
    /// The buffer's GL name, if the legacy buffer-object calls registered it.
    pub buffer_object: Option<u32>,
    pub watch: Option<Watch>,
    /// `None` if the driver handles the resource.
    pub staged: Option<Staged>,
}

pub struct Registry {
    pub resources: BTreeMap<Handle, Resource>,
    pub devices: Devices,
    history: History,
    last_handle: Handle,
}

static REGISTRY: Mutex<Registry> = Mutex::new(Registry {
    resources: BTreeMap::new(),
    devices: Devices::new(),
    history: History::new(),
    last_handle: TAG,
});
static USED: AtomicBool = AtomicBool::new(false);
static ABANDONED: AtomicBool = AtomicBool::new(false);

pub fn lock() -> Result<MutexGuard<'static, Registry>> {
    require(!ABANDONED.load(Relaxed), NOT_INITIALIZED)?;
    USED.store(true, Relaxed);
    Ok(REGISTRY.lock().unwrap_or_else(PoisonError::into_inner))
}

/// The registry, unless the program has never used interop.
pub fn lock_if_used() -> Option<MutexGuard<'static, Registry>> {
    USED.load(Relaxed).then(lock)?.ok()
}

/// Makes every later `lock` fail, if the registry has been used. The child of a fork calls it: the driver refuses all
/// work there, and the lock may be held by a thread that no longer exists.
pub fn abandon() {
    ABANDONED.store(USED.load(Relaxed), Relaxed);
}

impl Registry {
    pub fn new_handle(&mut self) -> Handle {
        self.last_handle += 1;
        self.last_handle
    }

    pub fn remove(&mut self, handle: Handle) {
        if let Some(watch) = self.resources.remove(&handle).and_then(|resource| resource.watch) {
            self.history.unregistered(watch);
        }
    }

    pub fn staged(&mut self, handle: Handle) -> Result<&mut Staged> {
        self.resources.get_mut(&handle).and_then(|resource| resource.staged.as_mut()).ok_or(INVALID_HANDLE.into())
    }
}
