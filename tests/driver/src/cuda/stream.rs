//! Streams. A created stream's queue has the stream's handle; the default streams get theirs on first use.

use super::context::thread_number;
use super::{call, release, reliable};
use crate::abi::Out;
use crate::driver::Driver;
use crate::fault::{
    Code, ILLEGAL_STATE, NOT_READY, Result, STREAM_CAPTURE_INVALIDATED, STREAM_CAPTURE_UNSUPPORTED, ensure, violation,
};
use crate::objects::{Handle, Kind};
use crate::queue::{Capture, Point, Progress, Queue, Role, Work};

const LEGACY: Handle = Handle(1);
pub const PER_THREAD: Handle = Handle(2);
const NON_BLOCKING: u32 = 1;
const RELAXED: u32 = 2;

struct Stream;

impl Kind for Stream {
    const NAME: &'static str = "stream";
}

fn default_role(stream: Handle) -> Option<Role> {
    match stream {
        Handle::NULL | LEGACY => Some(Role::Legacy),
        PER_THREAD => Some(Role::PerThread(thread_number())),
        _ => None,
    }
}

/// Defines the forms in which stream 0 is the thread's own, for calls whose last parameter is the stream.
macro_rules! per_thread {
    ($($name:ident = $plain:ident($($parameter:ident: $kind:ty),*);)+) => {$(
        #[unsafe(no_mangle)]
        extern "C" fn $name($($parameter: $kind,)* stream: Handle) -> Code {
            $plain($($parameter,)* if stream == Handle::NULL { $crate::cuda::stream::PER_THREAD } else { stream })
        }
    )+};
}
pub(super) use per_thread;

per_thread! {
    cuStreamSynchronize_ptsz = cuStreamSynchronize();
}

impl Driver {
    /// The queue of a stream of the current context.
    pub fn queue(&mut self, stream: Handle) -> Result<Handle> {
        let Some(role) = default_role(stream) else { return self.own::<Stream>(stream).map(|_| stream) };
        let context = self.context()?;
        let known = self.queues.iter().find(|(_, queue)| queue.context == context && queue.role == role);
        let id = known.map(|(&id, _)| id).unwrap_or_else(|| self.objects.fresh_handle());
        self.queues.entry(id).or_insert_with(|| Queue::new(context, role));
        Ok(id)
    }

    /// [`Self::queue`], for what cannot be captured into a graph.
    pub(super) fn running_queue(&mut self, stream: Handle) -> Result<Handle> {
        let id = self.queue(stream)?;
        let queue = self.queue_mut(id);
        if queue.capture == Capture::Off {
            return Ok(id);
        }
        queue.capture = Capture::Invalidated;
        Err(violation!(STREAM_CAPTURE_UNSUPPORTED, "the stream is being captured"))
    }

    /// The state of a stream. Only the default streams need a current context for this.
    fn inspect(&mut self, stream: Handle) -> Result<&Queue> {
        let id = if default_role(stream).is_some() {
            self.queue(stream)?
        } else {
            self.any::<Stream>(stream).map(|_| stream)?
        };
        Ok(self.queue_mut(id))
    }

    fn queue_mut(&mut self, id: Handle) -> &mut Queue {
        self.queues.get_mut(&id).expect("a live stream has a queue")
    }

    pub(super) fn enqueue(&mut self, stream: Handle, work: Work) -> Result<Point> {
        let queue = self.queue(stream)?;
        Ok(self.submit(queue, work))
    }

    /// Ends every capture, as the real driver does for a call that is unsafe beside one. The relaxed capture mode allows
    /// all of these but a wait for the whole context.
    pub(super) fn check_no_capture(&mut self, function: &str) -> Result {
        const UNSAFE: &str = "cuEventQuery cuEventSynchronize cuStreamQuery cuStreamSynchronize cuMemAlloc cuMemFree \
            cuModuleLoadData cuSurfObjectCreate cuGraphicsMapResources cuGraphicsUnmapResources";
        let is_relaxed = self.capture_modes.get(&thread_number()) == Some(&RELAXED);
        if function != "cuCtxSynchronize" && (is_relaxed || !UNSAFE.split(' ').any(|name| name == function)) {
            return Ok(());
        }
        let captures = self.queues.values_mut().filter(|queue| queue.capture == Capture::Active);
        let ended = captures.map(|queue| queue.capture = Capture::Invalidated).count();
        ensure!(ended == 0, STREAM_CAPTURE_UNSUPPORTED, "this has ended a graph capture");
        Ok(())
    }

    pub(super) fn synchronise(&mut self, stream: Handle) -> Result {
        let queue = self.running_queue(stream)?;
        // The marker picks up what the legacy stream's rules add.
        let end = self.submit(queue, Work::default());
        self.wait(end)
    }

    pub(super) fn query(&mut self, point: Point) -> Result {
        match self.poll(point) {
            Progress::Done => {
                self.exchange_egl_images(false);
                Ok(())
            }
            Progress::Pending => Err(NOT_READY.into()),
            Progress::Lost(code) => Err(code.into()),
        }
    }

    fn create_stream(&mut self, flags: u32) -> Result<Handle> {
        let role = if flags & NON_BLOCKING == 0 { Role::Blocking } else { Role::NonBlocking };
        let (queue, stream) = (Queue::new(self.context()?, role), self.create(Stream)?);
        self.queues.insert(stream, queue);
        Ok(stream)
    }
}

#[unsafe(no_mangle)]
extern "C" fn cuStreamCreate(out: Out<Handle>, flags: u32) -> Code {
    call("cuStreamCreate", |d| out.set(d.create_stream(flags)?))
}

#[unsafe(no_mangle)]
extern "C" fn cuStreamCreateWithPriority(out: Out<Handle>, flags: u32, _priority: i32) -> Code {
    call("cuStreamCreateWithPriority", |d| out.set(d.create_stream(flags)?))
}

#[unsafe(no_mangle)]
extern "C" fn cuStreamDestroy_v2(stream: Handle) -> Code {
    release("cuStreamDestroy", |d| {
        d.destroy_own::<Stream>(stream)?;
        d.queue_mut(stream).closed = true;
        d.prune_queues();
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuStreamSynchronize(stream: Handle) -> Code {
    call("cuStreamSynchronize", |d| d.synchronise(stream))
}

#[unsafe(no_mangle)]
extern "C" fn cuStreamQuery(stream: Handle) -> Code {
    // The library's watchdog calls this at any time, so it must not take a failure that a test means for another call.
    reliable("cuStreamQuery", |d| {
        d.check_poison(d.context()?)?;
        let queue = d.running_queue(stream)?;
        d.query(d.tail(queue))
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuStreamGetCtx(stream: Handle, out: Out<Handle>) -> Code {
    call("cuStreamGetCtx", |d| out.set(d.inspect(stream)?.context))
}

#[unsafe(no_mangle)]
extern "C" fn cuStreamIsCapturing(stream: Handle, status: Out<u32>) -> Code {
    call("cuStreamIsCapturing", |d| status.set(d.inspect(stream)?.capture as u32))
}

#[unsafe(no_mangle)]
extern "C" fn cuStreamBeginCapture_v2(stream: Handle, _mode: u32) -> Code {
    call("cuStreamBeginCapture", |d| {
        let id = d.queue(stream)?;
        let queue = d.queue_mut(id);
        ensure!(queue.role != Role::Legacy, STREAM_CAPTURE_UNSUPPORTED, "the legacy stream cannot be captured");
        ensure!(queue.capture == Capture::Off, ILLEGAL_STATE, "the stream is already being captured");
        queue.capture = Capture::Active;
        Ok(())
    })
}

/// Graphs are not modelled: captured work is dropped, and the graph is null.
#[unsafe(no_mangle)]
extern "C" fn cuStreamEndCapture(stream: Handle, graph: Out<Handle>) -> Code {
    call("cuStreamEndCapture", |d| {
        let id = d.queue(stream)?;
        graph.set(Handle::NULL)?;
        match std::mem::replace(&mut d.queue_mut(id).capture, Capture::Off) {
            Capture::Active => Ok(()),
            Capture::Invalidated => Err(STREAM_CAPTURE_INVALIDATED.into()),
            Capture::Off => Err(violation!(ILLEGAL_STATE, "the stream is not being captured")),
        }
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuThreadExchangeStreamCaptureMode(mode: *mut u32) -> Code {
    reliable("cuThreadExchangeStreamCaptureMode", |d| {
        // SAFETY: the caller passes the address of a mode.
        let (mode, thread) = (unsafe { &mut *mode }, thread_number());
        *mode = if *mode == 0 { d.capture_modes.remove(&thread) } else { d.capture_modes.insert(thread, *mode) }
            .unwrap_or(0);
        Ok(())
    })
}
