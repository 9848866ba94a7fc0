//! Python shares and collects objects on any thread, and most of the core's stay on GL's.

use std::sync::{Mutex, PoisonError};

use glshare::dynamic::this_thread;
use pyo3::prelude::*;

use crate::errors::{Failure, Result};

pub(crate) trait Freed: 'static {
    /// Whether something that Python cannot tell us about still uses it.
    fn is_still_used(&self) -> bool {
        false
    }
}

/// A value that waits to be freed by its own thread.
struct Orphan(usize, Box<dyn Freed>);

// SAFETY: only the thread that it names touches the value.
unsafe impl Send for Orphan {}

static ORPHANS: Mutex<Vec<Orphan>> = Mutex::new(Vec::new());

fn free_orphans() {
    let mut orphans = ORPHANS.lock().unwrap_or_else(PoisonError::into_inner);
    let due: Vec<_> = orphans.extract_if(.., |orphan| orphan.0 == this_thread() && !orphan.1.is_still_used()).collect();
    drop(orphans);
    drop(due);
}

/// Runs the core without the GIL.
pub(crate) fn call<R: Send>(py: Python<'_>, work: impl FnOnce() -> Result<R> + Send) -> PyResult<R> {
    let result = py.detach(|| {
        free_orphans();
        work()
    });
    crate::logging::pass_on(py);
    Ok(result?)
}

pub(crate) struct Guarded<T: Freed> {
    /// The only thread that may use the value, if it is not safe to send.
    thread: Option<usize>,
    process: u32,
    value: Mutex<Option<T>>,
}

// SAFETY: the value is used and dropped under the lock, on its own thread if it has one.
unsafe impl<T: Freed> Send for Guarded<T> {}
// SAFETY: as for `Send`.
unsafe impl<T: Freed> Sync for Guarded<T> {}

impl<T: Freed> Guarded<T> {
    pub(crate) fn new(value: T) -> Self {
        Self { thread: Some(this_thread()), process: std::process::id(), value: Mutex::new(Some(value)) }
    }

    /// # Safety
    /// The value must be safe to send, though its type does not say so.
    pub(crate) unsafe fn for_any_thread(mut self) -> Self {
        self.thread = None;
        self
    }

    /// For work that may block.
    pub(crate) fn with<R: Send>(&self, py: Python<'_>, work: impl FnOnce(&mut T) -> Result<R> + Send) -> PyResult<R> {
        call(py, || self.ask(work))
    }

    /// For a question that is not worth giving up the GIL for. The lock's holder never needs the GIL.
    pub(crate) fn ask<R>(&self, work: impl FnOnce(&mut T) -> Result<R>) -> Result<R> {
        if self.thread.is_some_and(|thread| thread != this_thread()) {
            return Err(Failure::WrongThread);
        }
        let mut value = self.value.lock().unwrap_or_else(PoisonError::into_inner);
        work(value.as_mut().ok_or_else(|| Failure::Value("it has been closed".into()))?)
    }

    /// Frees the value now, or at its own thread's next call.
    pub(crate) fn close(&self) {
        // After a fork the drivers' state is the parent's, and the lock may belong to a thread that is gone.
        if self.process != std::process::id() {
            return;
        }
        let Some(value) = self.value.lock().unwrap_or_else(PoisonError::into_inner).take() else { return };
        if let Some(thread) = self.thread.filter(|&thread| thread != this_thread() || value.is_still_used()) {
            ORPHANS.lock().unwrap_or_else(PoisonError::into_inner).push(Orphan(thread, Box::new(value)));
        }
    }
}

impl<T: Freed> Drop for Guarded<T> {
    fn drop(&mut self) {
        self.close();
        std::mem::forget(self.value.get_mut().unwrap_or_else(PoisonError::into_inner).take());
    }
}
