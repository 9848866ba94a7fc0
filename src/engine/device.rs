//! A back end paired with a GL context, and what all the objects of that pair share.

use std::ops::Deref;
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, Mutex};

use super::advice::TripCounter;
use super::choice::Chooser;
use super::progress::Progress;
use super::route::{self, Phases, Setup};
use super::trial;
use super::watchdog::Watchdog;
use crate::hal::{Backend, OwnedQueue, Queue};
use crate::sys::gl::{Context, Current};
use crate::types::{Result, Routing, Shape, ensure, error, lock, report};

/// What a hand-off changes besides its objects. One hand-off at a time holds it.
pub(super) struct Handoffs {
    pub(super) progress: Progress,
    pub(super) routes: Vec<Box<dyn Phases>>,
    /// This is `None` once the advice has been given, and for a CPU, which has no round trips.
    pub(super) trips: Option<TripCounter>,
}

/// What every handle to one device shares.
pub struct Core {
    pub(super) handoffs: Mutex<Handoffs>,
    /// The host waits for each hand-off's work before it begins the next. Rings share the flag.
    pub(crate) paced: Arc<AtomicBool>,
    /// This comes before the queue, which it uses. It is started with the first slot on `External`.
    watchdog: Mutex<Option<Watchdog>>,
    /// Whether the device lays out imported images as GL does, once that has been tried.
    image_layout: Mutex<Option<Result<()>>>,
    own_queue: OwnedQueue,
    pub(crate) backend: Arc<dyn Backend>,
    pub(crate) gl: Context,
}

/// A handle to a device, with the routes that its new objects may take.
#[derive(Clone)]
pub struct Device {
    core: Arc<Core>,
    pub(crate) chooser: Chooser,
}

/// Checks the number of slots of a ping-pong or a ring, which `of` names.
pub(super) fn check_depth(depth: usize, least: usize, of: &str) -> Result<()> {
    // This is far beyond any gain, and few enough that a mistaken argument does not use up the GPU's memory.
    const MOST: usize = 256;
    ensure!((least..=MOST).contains(&depth), InvalidArgument, "{of} takes a depth of {least} to {MOST}, not {depth}");
    Ok(())
}

impl Device {
    pub(crate) fn new(gl: &Context, backend: Arc<dyn Backend>) -> Result<Self> {
        gl.check()?;
        let chooser = Chooser::new(&*backend, Routing::Auto)?;
        let trips = (!backend.info().is_cpu).then(TripCounter::default);
        let handoffs = Mutex::new(Handoffs { progress: Progress::new(&backend), routes: route::all(), trips });
        let core = Core {
            handoffs,
            paced: Arc::default(),
            watchdog: Mutex::default(),
            image_layout: Mutex::default(),
            own_queue: backend.create_queue()?,
            backend,
            gl: gl.clone(),
        };
        Ok(Self { core: Arc::new(core), chooser })
    }

    pub(crate) fn with_routing(&self, routing: Routing) -> Self {
        let mut other = self.clone();
        other.chooser.routing = routing;
        other
    }

    /// The library's own queue, for work that must stay off the app's queues: set-up, recovery, and what GL's end of a
    /// ring does on the device in each frame.
    pub(crate) fn own_queue(&self) -> Queue {
        self.own_queue.queue
    }

    pub(super) fn setup<'a>(&'a self, gl: Current<'a>) -> Setup<'a> {
        Setup { gl, backend: &self.backend, queue: self.own_queue() }
    }

    /// Checks that `slots` copies of these objects are within GL's limits and the device's. Drivers take many seconds to
    /// give up on an absurd size.
    pub(super) fn check_limits(&self, shapes: &[Shape], slots: usize) -> Result<()> {
        let (gl, info) = (self.gl.check()?, self.backend.info());
        shapes.iter().try_for_each(|shape| gl.check_limits(shape))?;
        let bytes = shapes.iter().map(|shape| shape.bytes() as u128).sum::<u128>() * slots as u128;
        let Some(memory) = info.memory.filter(|&memory| bytes > memory.into()) else { return Ok(()) };
        let what = match shapes {
            [only] if slots == 1 => format!("a {only} takes"),
            _ => format!("{slots} frames take"),
        };
        let (needed, name, has) = (bytes >> 20, &info.name, memory >> 20);
        Err(error!(OutOfMemory, "{what} {needed} MiB, and all the memory of \"{name}\" is {has} MiB"))
    }

    /// Finishes the setting up of `External`, once objects of these shapes have been made on it.
    pub(super) fn prepare_external(&self, shapes: &[Shape]) -> Result<()> {
        let has_images = shapes.iter().any(|shape| matches!(shape, Shape::Image(_)));
        if has_images && self.backend.external_sharing()?.may_misread_images() {
            let mut verdict = lock(&self.image_layout);
            match &*verdict {
                Some(known) => known.clone()?,
                None => verdict.insert(trial::reads_images_as_gl_wrote_them(self)?).clone()?,
            }
        }
        self.start_watchdog()
    }

    /// Sees to it that a kernel's fault does not leave GL waiting for the device's signals.
    fn start_watchdog(&self) -> Result<()> {
        let mut watchdog = lock(&self.watchdog);
        if watchdog.is_none() && self.backend.external_sharing()?.has_timeline_semaphores() {
            *watchdog = Some(Watchdog::start(self.backend.clone(), self.own_queue())?);
        }
        Ok(())
    }

    /// Blocks until the device has finished every hand-off so far.
    ///
    /// This must succeed before the host waits for GL. GL may be waiting for a signal that a kernel's fault has taken
    /// away, and only a wait for the device finds that out and lets GL go on.
    pub(super) fn wait_for_handoffs(&self) -> Result<()> {
        lock(&self.handoffs).progress.wait_all()
    }
}

impl Deref for Device {
    type Target = Core;

    fn deref(&self) -> &Core {
        &self.core
    }
}

impl Drop for Core {
    fn drop(&mut self) {
        report("waiting for the device", self.backend.wait_queue(self.own_queue.queue));
    }
}
