//! Small helpers for sharing values between threads, and for keeping them on one.

use std::marker::PhantomData;
use std::sync::{Mutex, MutexGuard, PoisonError};

/// A field of this type keeps its owner from being `Send` or `Sync`.
pub type ThreadBound = PhantomData<*const ()>;

/// Locks a mutex, even if a thread panicked while it held it. The library must not panic, and it runs none of the
/// app's code under a lock, so what a mutex guards is never left half changed.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
