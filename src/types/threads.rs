//! Small helpers for sharing values between threads, and for keeping them on one.

use std::cell::Cell;
use std::marker::PhantomData;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Mutex, MutexGuard, PoisonError};

/// A field of this type keeps its owner from being `Send` or `Sync`.
pub type ThreadBound = PhantomData<*const ()>;

/// Locks a mutex, even if a thread panicked while it held it. The library must not panic, and it runs none of the
/// app's code under a lock, so what a mutex guards is never left half changed.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Identifies a thread, and is never reused. It is never 0.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct ThreadNumber(pub(crate) usize);

impl ThreadNumber {
    /// `std::thread::current` will not do, because it panics in a destructor that runs at exit.
    #[cfg_attr(not(feature = "cuda"), allow(dead_code))]
    pub(crate) fn current() -> Self {
        static LAST: AtomicUsize = AtomicUsize::new(0);
        thread_local!(static NUMBER: Cell<usize> = const { Cell::new(0) });
        if NUMBER.get() == 0 {
            NUMBER.set(LAST.fetch_add(1, Ordering::Relaxed) + 1);
        }
        Self(NUMBER.get())
    }
}
