//! The thread guard behind every C handle and Python object.
//!
//! C and Python can reach a value from any thread, with no borrow checker. A [`Guard`] checks two rules at run time:
//! the value has one user at a time, and a value that is not `Send` stays on the thread that made it.

use std::cell::Cell;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, TryLockError};

use crate::types::lock;

/// A number that identifies the calling thread and is never reused. `std::thread::current` will not do, because it
/// panics in a destructor that runs at exit.
fn this_thread() -> usize {
    static LAST: AtomicUsize = AtomicUsize::new(0);
    thread_local!(static NUMBER: Cell<usize> = const { Cell::new(0) });
    if NUMBER.get() == 0 {
        NUMBER.set(LAST.fetch_add(1, Ordering::Relaxed) + 1);
    }
    NUMBER.get()
}

/// Why a value could not be claimed.
pub enum Refusal {
    /// The value is tied to another thread.
    WrongThread,
    /// The value is tied to this thread, which has already claimed it.
    InUseHere,
    /// The value is open to all threads, and one of them has claimed it.
    InUse,
}

/// Shared ownership of a value that has one user at a time. Clones refer to the same value.
pub struct Guard<T>(Arc<Shared<T>>);

struct Shared<T> {
    /// The only thread that may use or drop the value, or `None` if any thread may.
    thread: Option<usize>,
    value: Mutex<Option<T>>,
}

// SAFETY: the value is reached only under the lock. Unless it is safe to send, `check_thread` and `drop` also keep
// every other thread from using or dropping it.
unsafe impl<T> Send for Shared<T> {}
// SAFETY: the same lock and thread check cover shared references.
unsafe impl<T> Sync for Shared<T> {}

impl<T> Drop for Shared<T> {
    fn drop(&mut self) {
        // Leaking is the only sound thing that another thread can do with the value.
        if self.thread.is_some_and(|thread| thread != this_thread()) {
            std::mem::forget(lock(&self.value).take());
        }
    }
}

impl<T> Clone for Guard<T> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl<T: 'static> Guard<T> {
    /// Guards a value that only the calling thread may use.
    pub fn new(value: T) -> Self {
        Self(Arc::new(Shared { thread: Some(this_thread()), value: Mutex::new(Some(value)) }))
    }

    /// Guards a value that any thread may use.
    ///
    /// # Safety
    /// The value must be safe to send to another thread, even if its type is not `Send`.
    pub unsafe fn for_any_thread(value: T) -> Self {
        Self(Arc::new(Shared { thread: None, value: Mutex::new(Some(value)) }))
    }

    /// Checks that the calling thread may use the value.
    pub fn check_thread(&self) -> Result<(), Refusal> {
        if self.0.thread.is_none_or(|thread| thread == this_thread()) { Ok(()) } else { Err(Refusal::WrongThread) }
    }

    /// Claims the value, and waits if another thread is using it.
    pub fn claim(&self) -> Result<Claimed<T>, Refusal> {
        self.claim_with(|value| Ok(lock(value)))
    }

    /// Claims the value, and fails if it is in use.
    pub fn try_claim(&self) -> Result<Claimed<T>, Refusal> {
        self.claim_with(|value| match value.try_lock() {
            Ok(locked) => Ok(locked),
            Err(TryLockError::Poisoned(locked)) => Ok(locked.into_inner()),
            Err(TryLockError::WouldBlock) if self.0.thread.is_some() => Err(Refusal::InUseHere),
            Err(TryLockError::WouldBlock) => Err(Refusal::InUse),
        })
    }

    fn claim_with(
        &self,
        acquire: impl FnOnce(&'static Mutex<Option<T>>) -> Result<Locked<T>, Refusal>,
    ) -> Result<Claimed<T>, Refusal> {
        self.check_thread()?;
        // SAFETY: the reference ends up only in `Claimed::locked`, which is dropped before the `Arc` beside it.
        let value = unsafe { &*std::ptr::from_ref(&self.0.value) };
        Ok(Claimed { locked: acquire(value)?, _owner: self.clone() })
    }
}

type Locked<T> = MutexGuard<'static, Option<T>>;

/// The exclusive use of a guarded value, until this is dropped. It borrows nothing, so a batch can keep a list of them.
pub struct Claimed<T: 'static> {
    locked: Locked<T>,
    _owner: Guard<T>,
}

impl<T> Claimed<T> {
    /// The value, unless it has been taken out.
    pub fn get(&mut self) -> Option<&mut T> {
        self.locked.as_mut()
    }

    /// Takes the value out, so that the caller can free it.
    pub fn take(&mut self) -> Option<T> {
        self.locked.take()
    }
}
