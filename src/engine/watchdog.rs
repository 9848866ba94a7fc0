//! A thread that frees GL after a kernel's fault, even if the app makes no further call.
//!
//! On `External`, GL waits on the GPU for the device's signals, and after a fault those never come. The app may by then
//! be blocked in a swap. So this thread looks at the semaphores now and then, and asks the device only when one stands
//! still. Once the device is lost it keeps making the missing signals, because each signal that GL has queued lowers a
//! timeline again.

use std::sync::Arc;
use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::thread::JoinHandle;
use std::time::Duration;

use crate::hal::{Backend, Queue};
use crate::sys::os::unless_exiting;
use crate::types::{Result, error};

const WHILE_IDLE: Duration = Duration::from_millis(100);
/// GL gets through at least one frame each time, and may have 256 queued.
const WHILE_FREEING_GL: Duration = Duration::from_micros(500);

/// Dropping this ends the thread.
pub(super) struct Watchdog(Option<(Sender<()>, JoinHandle<()>)>);

impl Watchdog {
    /// `queue` must outlive the result.
    pub(super) fn start(backend: Arc<dyn Backend>, queue: Queue) -> Result<Self> {
        let (stop, stopped) = mpsc::channel();
        let watch = move || {
            let mut pause = WHILE_IDLE;
            while stopped.recv_timeout(pause) == Err(RecvTimeoutError::Timeout) {
                let Some(is_freeing) = unless_exiting(|| look(&*backend, queue)) else { return };
                pause = if is_freeing { WHILE_FREEING_GL } else { (pause * 2).min(WHILE_IDLE) };
            }
        };
        let thread = std::thread::Builder::new().name("glshare-watch".into()).spawn(watch);
        let thread = thread.map_err(|cause| error!(OutOfMemory, "the system cannot start another thread: {cause}"))?;
        Ok(Self(Some((stop, thread))))
    }
}

/// Returns whether the device is lost and GL has had to be let go.
fn look(backend: &dyn Backend, queue: Queue) -> bool {
    let loss = backend.loss();
    if !loss.is_lost() && loss.is_anyone_stalled() {
        backend.probe(queue);
        return loss.is_lost();
    }
    loss.is_lost() && loss.tell_listeners()
}

impl Drop for Watchdog {
    fn drop(&mut self) {
        if let Some((stop, thread)) = self.0.take() {
            drop(stop);
            _ = thread.join();
        }
    }
}
