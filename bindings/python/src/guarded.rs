//! Makes the core's values safe to hold in Python objects.
//!
//! Python shares and collects objects on any thread, and in forked children. [`Guard`] lets threads take turns. This
//! module adds the rest: it refuses a forked child, releases the GIL around work that may block, and keeps a value for
//! as long as another library uses its memory.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, PoisonError};
use std::thread::{self, ThreadId};

use glshare::ErrorKind;
use glshare::ffi::{Claimed, Guard};
use pyo3::prelude::*;

use crate::errors::{Failure, Result};

/// A value that a [`Guarded`] can hold and free.
pub(crate) trait Freed: Send + 'static {
    /// Whether another library still uses the value's memory, without holding a Python reference to it.
    fn is_still_used(&self) -> bool {
        false
    }
}

/// A value that Python has let go of, but that could not be freed then.
trait Orphan: Send {
    /// Takes the value out, if nothing uses it any more.
    fn take_if_due(&self) -> Option<Box<dyn Freed>>;
}

impl<T: Freed> Orphan for Guard<T> {
    fn take_if_due(&self) -> Option<Box<dyn Freed>> {
        let mut claimed = self.try_claim().ok()?;
        if claimed.get()?.is_still_used() { None } else { Some(Box::new(claimed.take()?)) }
    }
}

/// Each orphan, with the id of the process that may free it.
static ORPHANS: Mutex<Vec<(u32, Box<dyn Orphan>)>> = Mutex::new(Vec::new());

fn free_orphans() {
    // Freeing may wait for the device, so the values are dropped only after the list has been unlocked.
    let mut due = Vec::new();
    ORPHANS.lock().unwrap_or_else(PoisonError::into_inner).retain(|(process, orphan)| {
        let value = if *process == std::process::id() { orphan.take_if_due() } else { None };
        value.map(|value| due.push(value)).is_none()
    });
}

/// Runs `work` without the GIL, and then hands its log messages to Python.
pub(crate) fn call<R: Send>(py: Python<'_>, work: impl FnOnce() -> Result<R> + Send) -> PyResult<R> {
    let result = py.detach(|| {
        free_orphans();
        work()
    });
    crate::logging::flush_to_python(py);
    Ok(result?)
}

fn closed() -> Failure {
    Failure::Value("this end of the ring has been closed".into())
}

/// A value of the core's inside a Python object.
pub(crate) struct Guarded<T: Freed> {
    guard: Guard<T>,
    process: u32,
    made_on: ThreadId,
    /// Turns new users away once `close` has begun. The guard's lock is not fair, so a thread that waits for a frame in
    /// short slices could otherwise keep `close` waiting for seconds.
    closing: AtomicBool,
}

impl<T: Freed> Guarded<T> {
    pub(crate) fn new(value: T) -> Self {
        let (process, made_on) = (std::process::id(), thread::current().id());
        Self { guard: Guard::new(value), process, made_on, closing: AtomicBool::new(false) }
    }

    /// Whether this process is a fork of the one that made the value. The drivers' state is then the parent's, and the
    /// lock may be held by a thread that no longer exists.
    fn is_inherited(&self) -> bool {
        self.process != std::process::id()
    }

    /// Runs `work` on the value without the GIL. Use it for anything that may block.
    pub(crate) fn with<R: Send>(&self, py: Python<'_>, work: impl FnOnce(&mut T) -> Result<R> + Send) -> PyResult<R> {
        call(py, || self.ask(work))
    }

    /// Runs a quick query on the value, and keeps the GIL. That cannot deadlock, because a thread that has claimed the
    /// value never needs the GIL.
    pub(crate) fn ask<R>(&self, work: impl FnOnce(&mut T) -> Result<R>) -> Result<R> {
        work(self.claim(std::process::id())?.get().ok_or_else(closed)?).map_err(|failure| self.blame_thread(failure))
    }

    /// Reports a missing context as `WrongThread` where the value was made on another thread, which is then the cause.
    pub(crate) fn blame_thread(&self, failure: Failure) -> Failure {
        match failure {
            Failure::Core(core)
                if matches!(core.kind(), ErrorKind::NoContext | ErrorKind::WrongContext)
                    && self.made_on != thread::current().id() =>
            {
                Failure::WrongThread(core)
            }
            other => other,
        }
    }

    /// Runs `work` on several values at once, which it gets in the order of `all`.
    pub(crate) fn ask_all<R>(all: &[Arc<Self>], work: impl FnOnce(Vec<&mut T>) -> Result<R>) -> Result<R> {
        // Every thread claims in the order of the addresses, so no two can be left waiting for each other.
        let (process, mut order): (_, Vec<_>) = (std::process::id(), (0..all.len()).collect());
        order.sort_by_key(|&index| Arc::as_ptr(&all[index]));
        let mut claimed =
            order.into_iter().map(|index| Ok((index, all[index].claim(process)?))).collect::<Result<Vec<_>>>()?;
        claimed.sort_by_key(|(index, _)| *index);
        work(claimed.iter_mut().map(|(_, claimed)| claimed.get().ok_or_else(closed)).collect::<Result<_>>()?)
            .map_err(|failure| all.iter().fold(failure, |failure, each| each.blame_thread(failure)))
    }

    /// Fails if the value has been closed or is the parent process's. It does not wait for other users.
    pub(crate) fn check_open(&self, this_process: u32) -> Result<()> {
        if self.process != this_process {
            let message = "this object was made before a fork, and only the parent process can use it";
            return Err(Failure::Value(message.into()));
        }
        if self.closing.load(Ordering::Relaxed) { Err(closed()) } else { Ok(()) }
    }

    /// Asking for the process's id is a system call, so a batch does that once.
    fn claim(&self, this_process: u32) -> Result<Claimed<T>> {
        self.check_open(this_process)?;
        self.guard.claim().map_err(|_| Failure::Value("the same object is given twice: list it once".into()))
    }

    /// Frees the value now if it can, and otherwise at a later call.
    pub(crate) fn close(&self) {
        if self.is_inherited() || self.closing.swap(true, Ordering::Relaxed) {
            return;
        }
        let unused = |mut claimed: Claimed<T>| if claimed.get()?.is_still_used() { None } else { claimed.take() };
        if self.guard.claim().ok().and_then(unused).is_none() {
            ORPHANS.lock().unwrap_or_else(PoisonError::into_inner).push((self.process, Box::new(self.guard.clone())));
        }
    }
}

impl<T: Freed> Drop for Guarded<T> {
    fn drop(&mut self) {
        if self.is_inherited() {
            // Only the parent may free the value, so this reference to it is leaked.
            return std::mem::forget(self.guard.clone());
        }
        // Freeing waits for the device, which may itself be waiting for a Python callback or a user event. So the GIL
        // is released, unless the interpreter is shutting down.
        Python::try_attach(|py| py.detach(|| self.close()));
        self.close();
    }
}
