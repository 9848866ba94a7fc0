//! Queues and events. OpenCL can neither wait for a whole context nor record an event twice, so both are built here.

use std::sync::{Mutex, MutexGuard, OnceLock, PoisonError};

use opencl3::command_queue::{
    CL_QUEUE_CONTEXT, CL_QUEUE_DEVICE, CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE, CL_QUEUE_PROPERTIES,
    CL_QUEUE_REFERENCE_COUNT,
};
use opencl3::event::{CL_COMPLETE, CL_EVENT_COMMAND_EXECUTION_STATUS};

use super::driver::{Driver, Id, NO_EVENT, NO_EVENTS, ask, call, failure};
use crate::types::error::{Error, ErrorKind, Result, ensure, report};

pub(super) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// A place for an event: its latest marker and that one's queue, or zeros.
#[derive(Clone, Copy, Default)]
struct Place {
    taken: bool,
    marker: Id,
    queue: Id,
}

pub(super) struct Queues {
    driver: &'static Driver,
    /// Every queue that has carried a hand-off. Each is retained, so its handle cannot come back as another's.
    known: Mutex<Vec<Id>>,
    events: Mutex<Vec<Place>>,
    /// The first failed command. OpenCL promises nothing of its context afterwards, so no more work is taken.
    lost: OnceLock<Error>,
}

impl Queues {
    pub(super) fn new(driver: &'static Driver) -> Self {
        // Enough for the core's own events, which it makes during its first frames.
        Self { driver, known: Mutex::default(), events: Mutex::new(Vec::with_capacity(1024)), lost: OnceLock::new() }
    }

    /// Passes a result on, and remembers it if it says that the device is lost.
    fn watch<T>(&self, result: Result<T>) -> Result<T> {
        result.inspect_err(|error| {
            if error.kind() == ErrorKind::DeviceLost {
                self.lost.get_or_init(|| error.clone().reworded(format!("earlier work has failed: {error}")));
            }
        })
    }

    /// # Safety
    /// `queue` must be alive.
    pub(super) unsafe fn admit(&self, queue: Id, context: Id, device: Id) -> Result<()> {
        self.lost.get().cloned().map_or(Ok(()), Err)?;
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
                let forsaken = ask::<u32>(info, old, CL_QUEUE_REFERENCE_COUNT).is_ok_and(|count| count == 1);
                if forsaken {
                    report("releasing a queue", self.finish(old).and(call!(self.driver, clReleaseCommandQueue(old))));
                }
                !forsaken
            });
            call!(self.driver, clRetainCommandQueue(queue))?;
        }
        known.push(queue);
        Ok(())
    }

    /// The queue is alive, as it is for every method below.
    pub(super) fn finish(&self, queue: Id) -> Result<()> {
        // SAFETY: the queue is alive.
        self.watch(unsafe { call!(self.driver, clFinish(queue)) })
    }

    /// One queue's failure does not spare the wait for the others, which may still use what is about to be freed.
    pub(super) fn finish_all(&self) -> Result<()> {
        lock(&self.known).iter().map(|&queue| self.finish(queue)).reduce(Result::and).unwrap_or(Ok(()))
    }

    pub(super) fn create_event(&self) -> u64 {
        let mut events = lock(&self.events);
        let index = events.iter().position(|place| !place.taken).unwrap_or_else(|| {
            events.push(Place::default());
            events.len() - 1
        });
        events[index].taken = true;
        index as u64
    }

    /// An event has one user at a time, so its marker stays alive after the lock is let go.
    fn place(&self, event: u64) -> Place {
        lock(&self.events).get(event as usize).copied().unwrap_or_default()
    }

    fn replace(&self, event: u64, place: Place) -> Result<()> {
        let old = lock(&self.events).get_mut(event as usize).map_or(0, |old| std::mem::replace(old, place).marker);
        // SAFETY: the marker was ours, and is not used again.
        if old == 0 { Ok(()) } else { unsafe { call!(self.driver, clReleaseEvent(old)) } }
    }

    pub(super) fn destroy_event(&self, event: u64) -> Result<()> {
        self.replace(event, Place::default())
    }

    pub(super) fn record(&self, event: u64, queue: Id) -> Result<()> {
        let mut marker = 0;
        // SAFETY: the queue is alive, and one handle is written. Without a flush, the marker might never be reached.
        unsafe {
            call!(self.driver, clEnqueueMarkerWithWaitList(queue, 0, NO_EVENTS, &mut marker))?;
            self.replace(event, Place { taken: true, marker, queue })?;
            call!(self.driver, clFlush(queue))
        }
    }

    pub(super) fn wait_event(&self, event: u64, queue: Id) -> Result<()> {
        let place = self.place(event);
        if place.marker == 0 || place.queue == queue {
            return Ok(());
        }
        // SAFETY: the queue and the marker are alive.
        self.watch(unsafe { call!(self.driver, clEnqueueBarrierWithWaitList(queue, 1, &place.marker, NO_EVENT)) })
    }

    pub(super) fn is_reached(&self, event: u64) -> Result<bool> {
        let marker = self.place(event).marker;
        if marker == 0 {
            return Ok(true);
        }
        // SAFETY: the marker is alive.
        let status: i32 = unsafe { ask(self.driver.clGetEventInfo, marker, CL_EVENT_COMMAND_EXECUTION_STATUS) }?;
        if status < 0 {
            let cause = failure("work on the queue", status).to_string();
            return self.watch(Err(Error::new(ErrorKind::DeviceLost, cause).with_code(status)));
        }
        Ok(status == CL_COMPLETE)
    }

    pub(super) fn finish_event(&self, event: u64) -> Result<()> {
        let marker = self.place(event).marker;
        // SAFETY: the marker is alive.
        if marker == 0 { Ok(()) } else { self.watch(unsafe { call!(self.driver, clWaitForEvents(1, &marker)) }) }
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
