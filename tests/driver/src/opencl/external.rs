//! OpenCL's side of external memory and binary semaphores.
//!
//! A use must go in this order: GL signals, OpenCL waits, acquires, releases, signals and flushes, and GL waits.

use super::{CommandQueue, Shared};
use crate::abi::{In, Out};
use crate::driver::{State, enter};
use crate::fault::{Code, INVALID_VALUE, Result, ensure};
use crate::objects::{Handle, Kind, Object};
use crate::opaque_fd::{MemoryId, SharedMemory};
use crate::options::GL_DEVICE;
use crate::queue::{Queue, Role, Work};
use crate::semaphore::{SemaphoreId, Signal};

struct Memory {
    id: MemoryId,
    /// The semaphore with which GL has given it up, until someone waits for that.
    offered_with: Option<SemaphoreId>,
    acquired: bool,
    /// The queue that has released it, until that queue signals.
    released_on: Option<CommandQueue>,
}

impl Kind for Memory {
    const NAME: &'static str = "opencl-memory";
}

/// Its handle also names a queue of the driver's, whose items each wait for PoCL to reach one signal.
struct Semaphore {
    payload: SemaphoreId,
    /// The queue that has signalled it, until that queue is flushed.
    unflushed_on: Option<CommandQueue>,
}

impl Kind for Semaphore {
    const NAME: &'static str = "opencl-semaphore";
}

impl State {
    pub fn offer_to_opencl(&mut self, payload: SemaphoreId, listed: &[MemoryId]) {
        for memory in self.objects.all_mut::<Memory>().filter(|memory| listed.contains(&memory.id)) {
            memory.offered_with = Some(payload);
        }
    }

    /// A wait has consumed the semaphore's signal.
    pub fn end_opencl_offers(&mut self, payload: SemaphoreId) {
        for memory in self.objects.all_mut::<Memory>() {
            memory.offered_with.take_if(|offered| *offered == payload);
        }
    }

    /// Checks a GL wait for a device's signal.
    pub fn check_opencl_gave(&self, payload: SemaphoreId, listed: &[MemoryId]) -> Result {
        for (_, _, semaphore) in self.objects.all::<Semaphore>() {
            let submitted = semaphore.payload != payload || semaphore.unflushed_on.is_none();
            ensure!(submitted, INVALID_VALUE, "OpenCL's signal is not submitted: clFlush must follow it");
        }
        for (handle, _, memory) in self.objects.all::<Memory>().filter(|(_, _, memory)| listed.contains(&memory.id)) {
            ensure!(!memory.acquired, INVALID_VALUE, "GL takes {handle}, which OpenCL has not released");
            ensure!(memory.released_on.is_none(), INVALID_VALUE, "no signal follows OpenCL's release of {handle}");
        }
        Ok(())
    }

    pub(super) fn submit_opencl_signals(&mut self, queue: CommandQueue) {
        for semaphore in self.objects.all_mut::<Semaphore>() {
            semaphore.unflushed_on.take_if(|unflushed| *unflushed == queue);
        }
    }
}

#[unsafe(no_mangle)]
extern "C" fn glshare_opencl_import_memory(fd: i32, out: Out<Shared>) -> Code {
    enter("importing memory into OpenCL", |d| {
        let shared = SharedMemory::import_whole(fd, GL_DEVICE)?;
        let memory = Memory { id: shared.id, offered_with: None, acquired: false, released_on: None };
        let handle = d.objects.add(Object::new(Handle::NULL, memory));
        let [width, height, slices, _, texel_bytes] = shared.outline;
        out.set(Shared::new(handle, shared.span, [width, height, slices, texel_bytes], [0; 2]))
    })
}

#[unsafe(no_mangle)]
extern "C" fn glshare_opencl_acquire_external(count: usize, list: In<Handle>) -> Code {
    enter("clEnqueueAcquireExternalMemObjectsKHR", |d| {
        list.slice(count)?.iter().try_for_each(|&handle| {
            let memory = d.objects.get_mut::<Memory>(handle)?;
            memory.acquired = true;
            ensure!(memory.offered_with.is_none(), INVALID_VALUE, "{handle} is acquired before a wait for GL's signal");
            Ok(())
        })
    })
}

#[unsafe(no_mangle)]
extern "C" fn glshare_opencl_release_external(count: usize, list: In<Handle>, queue: CommandQueue) -> Code {
    enter("clEnqueueReleaseExternalMemObjectsKHR", |d| {
        list.slice(count)?.iter().try_for_each(|&handle| {
            let memory = d.objects.get_mut::<Memory>(handle)?;
            (memory.acquired, memory.released_on) = (false, Some(queue));
            Ok(())
        })
    })
}

#[unsafe(no_mangle)]
extern "C" fn glshare_opencl_import_semaphore(fd: i32, out: Out<Handle>) -> Code {
    enter("clCreateSemaphoreWithPropertiesKHR", |d| {
        let semaphore = Semaphore { payload: d.import_semaphore(fd, GL_DEVICE, false)?, unflushed_on: None };
        let handle = d.objects.add(Object::new(Handle::NULL, semaphore));
        d.queues.insert(handle, Queue::new(Handle::NULL, Role::NonBlocking));
        out.set(handle)
    })
}

#[unsafe(no_mangle)]
extern "C" fn glshare_opencl_destroy_semaphore(handle: Handle) -> Code {
    enter("clReleaseSemaphoreKHR", |d| {
        d.objects.get::<Semaphore>(handle)?;
        // The signals that GL never waited for still hold their events.
        d.finish(d.tail(handle))?;
        d.queues.remove(&handle);
        d.objects.remove(handle);
        Ok(())
    })
}

/// `finish` waits for the signal's event and releases it. The driver calls it once, when GL waits.
#[unsafe(no_mangle)]
extern "C" fn glshare_opencl_signal(
    handle: Handle,
    queue: CommandQueue,
    finish: extern "C" fn(usize),
    event: usize,
) -> Code {
    enter("clEnqueueSignalSemaphoresKHR", |d| {
        let payload = d.objects.get::<Semaphore>(handle)?.payload;
        let point = d.submit(handle, Work::new(move |_| finish(event)));
        d.semaphore(payload).signal(0, Signal::Queued(point))?;
        d.objects.get_mut::<Semaphore>(handle)?.unflushed_on = Some(queue);
        for memory in d.objects.all_mut::<Memory>() {
            memory.released_on.take_if(|released| *released == queue);
        }
        Ok(())
    })
}

/// GL's work is done by the time that it signals, and the layer orders a wait after OpenCL's own signal.
#[unsafe(no_mangle)]
extern "C" fn glshare_opencl_wait(handle: Handle) -> Code {
    enter("clEnqueueWaitSemaphoresKHR", |d| {
        let payload = d.objects.get::<Semaphore>(handle)?.payload;
        d.semaphore(payload).wait(0, None)?;
        d.end_opencl_offers(payload);
        Ok(())
    })
}
