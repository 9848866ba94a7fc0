//! The guard behind every C handle and Python object.
//!
//! C and Python can reach a value from any thread, with no borrow checker. A [`Guard`] sees to it at run time that the
//! value has one user at a time.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex, MutexGuard, TryLockError};

use crate::types::{ThreadNumber, lock};

/// Why a value could not be claimed.
pub enum Refusal {
    /// This thread has already claimed it.
    InUseHere,
    /// Another thread has claimed it.
    InUse,
}

/// Shared ownership of a value that has one user at a time. Clones refer to the same value.
pub struct Guard<T>(Arc<Shared<T>>);

struct Shared<T> {
    /// The number of the thread that has claimed the value, or 0.
    user: AtomicUsize,
    value: Mutex<Option<T>>,
}

impl<T> Clone for Guard<T> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl<T: 'static> Guard<T> {
    /// Guards a value.
    pub fn new(value: T) -> Self {
        Self(Arc::new(Shared { user: AtomicUsize::new(0), value: Mutex::new(Some(value)) }))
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
            Err(TryLockError::WouldBlock) => Err(Refusal::InUse),
        })
    }

    fn claim_with(
        &self,
        acquire: impl FnOnce(&'static Mutex<Option<T>>) -> Result<Locked<T>, Refusal>,
    ) -> Result<Claimed<T>, Refusal> {
        let ThreadNumber(this_thread) = ThreadNumber::current();
        if self.0.user.load(Relaxed) == this_thread {
            return Err(Refusal::InUseHere);
        }
        // SAFETY: the reference ends up only in `Claimed::locked`, which is dropped before the `Arc` beside it.
        let locked = acquire(unsafe { &*std::ptr::from_ref(&self.0.value) })?;
        self.0.user.store(this_thread, Relaxed);
        Ok(Claimed { locked, owner: self.clone() })
    }
}

type Locked<T> = MutexGuard<'static, Option<T>>;

/// The exclusive use of a guarded value, until this is dropped. It borrows nothing, so a batch can keep a list of them.
pub struct Claimed<T: 'static> {
    locked: Locked<T>,
    owner: Guard<T>,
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

impl<T> Drop for Claimed<T> {
    fn drop(&mut self) {
        self.owner.0.user.store(0, Relaxed);
    }
}
