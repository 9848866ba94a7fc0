//! Keeps the library's own threads out of the drivers once the process has begun to exit.

use std::ffi::c_int;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::sync::{PoisonError, RwLock};

static IS_EXITING: RwLock<bool> = RwLock::new(false);
/// The process that called `watch_for_exit`. In a child of a fork, a thread that no longer exists may hold the lock.
static PROCESS: AtomicU32 = AtomicU32::new(0);

unsafe extern "C" {
    safe fn atexit(handler: extern "C" fn()) -> c_int;
}

/// Call this after a driver has been started. Exit handlers run in reverse order, so ours then runs before the driver's.
pub(crate) fn watch_for_exit() {
    extern "C" fn on_exit() {
        if PROCESS.load(Relaxed) == std::process::id() {
            *IS_EXITING.write().unwrap_or_else(PoisonError::into_inner) = true;
        }
    }
    PROCESS.store(std::process::id(), Relaxed);
    atexit(on_exit);
}

/// Runs `work` unless the process is exiting. An exit that begins meanwhile waits for it.
pub(crate) fn unless_exiting<T>(work: impl FnOnce() -> T) -> Option<T> {
    let is_exiting = IS_EXITING.read().unwrap_or_else(PoisonError::into_inner);
    (!*is_exiting).then(work)
}
