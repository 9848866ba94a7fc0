//! OpenCL's queues and events. OpenCL can neither wait for a whole context nor record an event twice, so both are built here.

use std::sync::{Arc, Mutex};

use opencl3::command_queue::{
    CL_QUEUE_CONTEXT, CL_QUEUE_DEVICE, CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE, CL_QUEUE_PROPERTIES,
    CL_QUEUE_REFERENCE_COUNT,
};
use opencl3::event::{CL_COMPLETE, CL_EVENT_COMMAND_EXECUTION_STATUS};

use super::driver::{Driver, Id, NO_EVENT, NO_EVENTS, ask, call, failure};
use crate::hal::{Event, Loss, Queue};
use crate::types::{Error, ErrorKind, Result, ensure, lock, report};

pub(super) struct Queues {
    driver: &'static Driver,
    /// Every queue that has carried a hand-off. Each is retained, so its handle cannot come back as another's.
    known: Mutex<Vec<Id>>,
    /// OpenCL promises nothing of a context after a command has failed, so that counts as the loss of the device.
    pub(super) loss: Arc<Loss>,
}

impl Queues {
    pub(super) fn new(driver: &'static Driver) -> Self {
        Self { driver, known: Mutex::default(), loss: Arc::default() }
    }

    /// Checks that a queue can carry hand-offs, and remembers it for `finish_all`. Queues that the app has released since
    /// are forgotten here.
    ///
    /// # Safety
    /// `queue` must be alive.
    pub(super) unsafe fn admit(&self, queue: Id, context: Id, device: Id) -> Result<()> {
        self.loss.check()?;
        let (mut known, info) = (lock(&self.known), self.driver.clGetCommandQueueInfo);
        if known.contains(&queue) {
            return Ok(());
        }
        // SAFETY: the caller's contract, and the known queues are retained.
        unsafe {
            let own =
                [ask::<Id>(info, queue, CL_QUEUE_CONTEXT)?, ask(info, queue, CL_QUEUE_DEVICE)?] == [context, device];
            ensure!(
                own,
                InvalidStream,
                "the queue belongs to another OpenCL context or device: make it on those of the glshare device"
            );
            let in_order = ask::<u64>(info, queue, CL_QUEUE_PROPERTIES)? & CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE == 0;
            ensure!(
                in_order,
                InvalidStream,
                "an out-of-order queue cannot order a hand-off with its kernels: use an in-order one"
            );
            known.retain(|&old| {
                let only_ours = ask::<u32>(info, old, CL_QUEUE_REFERENCE_COUNT).is_ok_and(|count| count == 1);
                if only_ours {
                    report("releasing a queue", self.finish(old).and(call!(self.driver, clReleaseCommandQueue(old))));
                }
                !only_ours
            });
            call!(self.driver, clRetainCommandQueue(queue))?;
        }
        known.push(queue);
        Ok(())
    }

    pub(super) fn finish(&self, queue: Id) -> Result<()> {
        // SAFETY: the queue is alive.
        self.loss.notice(unsafe { call!(self.driver, clFinish(queue)) })
    }

    /// Waits for every known queue. It goes on after a failure, since the others may still use what is about to be freed.
    pub(super) fn finish_all(&self) -> Result<()> {
        lock(&self.known).iter().map(|&queue| self.finish(queue)).reduce(Result::and).unwrap_or(Ok(()))
    }
}

impl Drop for Queues {
    fn drop(&mut self) {
        for queue in lock(&self.known).drain(..) {
            // SAFETY: `admit` retained it.
            report("releasing a queue", unsafe { call!(self.driver, clReleaseCommandQueue(queue)) });
        }
    }
}

/// An event that can be recorded again: each time, it takes a new marker in place of its last.
pub(super) struct Marker {
    driver: &'static Driver,
    loss: Arc<Loss>,
    /// The latest marker, and the queue that it is on.
    latest: Option<(Id, Id)>,
}

impl Marker {
    pub(super) fn new(queues: &Queues) -> Self {
        Self { driver: queues.driver, loss: queues.loss.clone(), latest: None }
    }

    fn replace(&mut self, new: Option<(Id, Id)>) -> Result<()> {
        let Some((old, _)) = std::mem::replace(&mut self.latest, new) else { return Ok(()) };
        // SAFETY: the marker was this value's alone, and is not used again.
        unsafe { call!(self.driver, clReleaseEvent(old)) }
    }
}

impl Event for Marker {
    fn record(&mut self, Queue { handle: queue, .. }: Queue) -> Result<()> {
        let mut marker = 0;
        // SAFETY: the queue is alive, and one handle is written. Without a flush, the marker might never be reached.
        unsafe {
            call!(self.driver, clEnqueueMarkerWithWaitList(queue, 0, NO_EVENTS, &mut marker))?;
            self.replace(Some((marker, queue)))?;
            call!(self.driver, clFlush(queue))
        }
    }

    fn order_before(&self, queue: Queue) -> Result<()> {
        let Some((marker, _)) = self.latest.filter(|&(_, own)| own != queue.handle) else { return Ok(()) };
        // SAFETY: the queue and the marker are alive.
        self.loss
            .notice(unsafe { call!(self.driver, clEnqueueBarrierWithWaitList(queue.handle, 1, &marker, NO_EVENT)) })
    }

    fn is_reached(&self) -> Result<bool> {
        let Some((marker, _)) = self.latest else { return Ok(true) };
        // SAFETY: the marker is alive.
        let status: i32 = unsafe { ask(self.driver.clGetEventInfo, marker, CL_EVENT_COMMAND_EXECUTION_STATUS) }?;
        if status < 0 {
            let cause = failure("work on the queue", status).to_string();
            return self.loss.notice(Err(Error::new(ErrorKind::DeviceLost, cause).with_code(status)));
        }
        Ok(status == CL_COMPLETE)
    }

    fn wait(&self) -> Result<()> {
        let Some((marker, _)) = self.latest else { return Ok(()) };
        // SAFETY: the marker is alive.
        self.loss.notice(unsafe { call!(self.driver, clWaitForEvents(1, &marker)) })
    }
}

impl Drop for Marker {
    fn drop(&mut self) {
        report("releasing an event", self.replace(None));
    }
}
