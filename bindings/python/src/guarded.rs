//! Python shares and collects objects on any thread, and most of the core's stay on GL's.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, PoisonError};

use glshare::ffi::this_thread;
use pyo3::prelude::*;

use crate::errors::{Failure, Result};

pub(crate) trait Freed: 'static {
    /// Whether something that Python cannot tell us about still uses it.
    fn is_still_used(&self) -> bool {
        false
    }
}

/// A value that waits to be freed by its own process and thread.
struct Orphan((u32, usize), Box<dyn Freed>);

// SAFETY: only the thread that it names touches the value.
unsafe impl Send for Orphan {}

static ORPHANS: Mutex<Vec<Orphan>> = Mutex::new(Vec::new());

fn free_orphans() {
    let mut orphans = ORPHANS.lock().unwrap_or_else(PoisonError::into_inner);
    let is_due = |orphan: &mut Orphan| orphan.0 == (std::process::id(), this_thread()) && !orphan.1.is_still_used();
    let due: Vec<_> = orphans.extract_if(.., is_due).collect();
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
    /// The lock is not fair: without this, a thread that waits in slices would keep `close` out for seconds.
    closing: AtomicBool,
    value: Mutex<Option<T>>,
}

// SAFETY: the value is used and dropped under the lock, on its own thread if it has one.
unsafe impl<T: Freed> Send for Guarded<T> {}
// SAFETY: as for `Send`.
unsafe impl<T: Freed> Sync for Guarded<T> {}

impl<T: Freed> Guarded<T> {
    pub(crate) fn new(value: T) -> Self {
        let (thread, process) = (Some(this_thread()), std::process::id());
        Self { thread, process, closing: AtomicBool::new(false), value: Mutex::new(Some(value)) }
    }

    /// # Safety
    /// The value must be safe to send, though its type does not say so.
    pub(crate) unsafe fn for_any_thread(mut self) -> Self {
        self.thread = None;
        self
    }

    /// After a fork the drivers' state is the parent's, and the lock may belong to a thread that is gone.
    fn is_inherited(&self) -> bool {
        self.process != std::process::id()
    }

    fn is_another_threads(&self) -> bool {
        self.thread.is_some_and(|thread| thread != this_thread())
    }

    /// For work that may block.
    pub(crate) fn with<R: Send>(&self, py: Python<'_>, work: impl FnOnce(&mut T) -> Result<R> + Send) -> PyResult<R> {
        call(py, || self.ask(work))
    }

    /// For a question that is not worth giving up the GIL for. The lock's holder never needs the GIL.
    pub(crate) fn ask<R>(&self, work: impl FnOnce(&mut T) -> Result<R>) -> Result<R> {
        let closed = || Failure::Value("this end of the ring has been closed".into());
        if self.is_inherited() {
            return Err(Failure::Value("this was made before a fork, and only the parent process can use it".into()));
        }
        if self.is_another_threads() {
            return Err(Failure::WrongThread);
        }
        if self.closing.load(Ordering::Relaxed) {
            return Err(closed());
        }
        let mut value = self.value.lock().unwrap_or_else(PoisonError::into_inner);
        work(value.as_mut().ok_or_else(closed)?)
    }

    /// Frees the value now, or at its own thread's next call.
    pub(crate) fn close(&self) {
        if self.is_inherited() {
            return;
        }
        self.closing.store(true, Ordering::Relaxed);
        let Some(value) = self.value.lock().unwrap_or_else(PoisonError::into_inner).take() else { return };
        if let Some(thread) = self.thread.filter(|&thread| thread != this_thread() || value.is_still_used()) {
            ORPHANS
                .lock()
                .unwrap_or_else(PoisonError::into_inner)
                .push(Orphan((self.process, thread), Box::new(value)));
        }
    }
}

impl<T: Freed> Drop for Guarded<T> {
    fn drop(&mut self) {
        // Freeing waits for the device, which may itself be waiting for Python: for a callback, or a user event.
        if !self.is_inherited() && !self.is_another_threads() {
            Python::try_attach(|py| py.detach(|| self.close()));
        }
        self.close();
        std::mem::forget(self.value.get_mut().unwrap_or_else(PoisonError::into_inner).take());
    }
}
