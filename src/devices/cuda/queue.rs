//! CUDA's streams and events.

use std::sync::Arc;

use cudarc::driver::sys::*;

use super::context::Context;
use super::driver::{NOT_READY, call, entered, make, missing};
use super::handles;
use crate::hal::{Event, OwnedQueue, Queue};
use crate::types::{Result, ThreadNumber, ensure};

/// The handles that stand for a context's two default streams.
const LEGACY_STREAM: usize = 1;
pub(super) const PER_THREAD_STREAM: usize = 2;

pub(super) fn stream(queue: Queue) -> CUstream {
    queue.handle as _
}

/// Names a stream of a context. The legacy stream has two handles, and gets the same name by either.
pub(super) fn queue_of(stream: CUstream, context: CUcontext) -> Queue {
    let handle = Some(stream as usize).filter(|&handle| handle != LEGACY_STREAM).unwrap_or(0);
    Queue { handle, context: context as usize, thread: (handle == PER_THREAD_STREAM).then(ThreadNumber::current) }
}

impl Context {
    pub(super) fn create_queue(self: &Arc<Self>) -> Result<OwnedQueue> {
        // SAFETY: the call writes one handle, of a new stream. Destroying a stream lets its work finish.
        let stream = unsafe {
            handles::Stream::own(
                self,
                entered!(self, make, cuStreamCreate(CUstream_flags::CU_STREAM_NON_BLOCKING as u32))?,
            )
        };
        Ok(OwnedQueue { queue: queue_of(stream.raw, self.cudarc().cu_ctx()), _owner: Box::new(stream) })
    }

    pub(super) fn is_capturing(&self, queue: Queue) -> Result<bool> {
        /// The legacy stream gives this error while a stream that it would wait for is being captured.
        const CAPTURE_IMPLICIT: i32 = 906;
        let mut status = 0;
        // SAFETY: the stream is alive, and the call writes one value.
        match unsafe { entered!(self, call, cuStreamIsCapturing(stream(queue), &mut status)) } {
            Err(error) if error.driver_code() == Some(CAPTURE_IMPLICIT) => Ok(true),
            asked => asked.map(|()| status != 0),
        }
    }

    pub(super) fn check_queue(&self, queue: Queue) -> Result<()> {
        let own = queue.context == self.cudarc().cu_ctx() as usize;
        ensure!(own, InvalidStream, "the stream belongs to another CUDA context: make it in the device's context");
        ensure!(
            queue.thread.is_none_or(|thread| thread == ThreadNumber::current()),
            InvalidStream,
            "this began on another thread's per-thread stream: end it on that thread, or use a stream that you have created"
        );
        ensure!(
            !self.is_capturing(queue)?,
            InvalidStream,
            "the stream is being captured, and a graph cannot hold a hand-off or a wait by the host: map before the \
             capture begins, and unmap after it ends"
        );
        Ok(())
    }
}

pub(super) struct CudaEvent {
    pub(super) context: Arc<Context>,
    /// This is made when the event is first recorded.
    pub(super) event: Option<handles::Event>,
}

impl Event for CudaEvent {
    fn record(&mut self, queue: Queue) -> Result<()> {
        let (context, flags) = (&self.context, CUevent_flags::CU_EVENT_DISABLE_TIMING as u32);
        let _entered = context.enter()?;
        // SAFETY: the first call writes one handle, of a new event, which may be destroyed at any time. The stream is alive.
        unsafe {
            let event = match &self.event {
                Some(event) => event,
                None => self.event.insert(handles::Event::own(context, make!(context, cuEventCreate(flags))?)),
            };
            call!(context, cuEventRecord(event.raw, stream(queue)))
        }
    }

    fn order_before(&self, queue: Queue) -> Result<()> {
        let Some(event) = &self.event else { return Ok(()) };
        // SAFETY: the event and the stream are alive.
        unsafe { entered!(event.context, call, cuStreamWaitEvent(stream(queue), event.raw, 0)) }
    }

    fn is_reached(&self) -> Result<bool> {
        let Some(event) = &self.event else { return Ok(true) };
        let _entered = self.context.enter()?;
        let query = self.context.driver().cuEventQuery.ok_or_else(|| missing("cuEventQuery"))?;
        // SAFETY: the event is alive.
        match unsafe { query(event.raw) } {
            NOT_READY => Ok(false),
            code => self.context.check("cuEventQuery", code).map(|()| true),
        }
    }

    fn wait(&self) -> Result<()> {
        let Some(event) = &self.event else { return Ok(()) };
        // SAFETY: the event is alive.
        unsafe { entered!(event.context, call, cuEventSynchronize(event.raw)) }
    }
}
