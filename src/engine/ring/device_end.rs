//! The device's end of a ring. It needs no GL context, and does all its work on one queue.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use crate::hal::{Backend, Queue};
use crate::types::{Result, ensure};

pub(super) struct DeviceEnd {
    pub(super) backend: Arc<dyn Backend>,
    pub(super) queue: Queue,
    /// The host waits for the work on each slot before it acquires the next.
    pub(super) paced: Arc<AtomicBool>,
}

impl DeviceEnd {
    /// The caller keeps the queue alive for as long as the result.
    pub(super) fn new(backend: &Arc<dyn Backend>, queue: Queue) -> Result<Self> {
        backend.check_queue(queue)?;
        ensure!(
            queue.thread.is_none(),
            InvalidStream,
            "the per-thread stream is another stream on each thread, so a ring cannot be bound to it: create a stream"
        );
        Ok(Self { backend: backend.clone(), queue, paced: Arc::default() })
    }
}
