//! A back end paired with a GL context.

use std::cell::RefCell;
use std::ops::Deref;
use std::rc::Rc;
use std::sync::Arc;

use super::progress::Progress;
use crate::backend::{Api, Owned, Queue};
use crate::route::external::{Convoy, Exporter};
use crate::route::{Chooser, Purpose, Route, Routing};
use crate::sys::gl::Gl;
use crate::types::error::{Result, ensure, report};

/// What every handle to one device shares.
pub struct Core {
    pub(super) progress: RefCell<Progress>,
    /// The registrations of the batch in hand.
    pub(super) scratch: RefCell<Vec<u64>>,
    pub(super) convoy: RefCell<Convoy>,
    pub(crate) exporter: Arc<Exporter>,
    /// For set-up and recovery, which must not touch the app's queues.
    pub(crate) queue: Queue,
    _queue: Owned,
    pub(crate) api: Api,
    pub(crate) gl: Gl,
    chooser: Chooser,
}

/// A handle to a device, with the routes that it may use.
#[derive(Clone)]
pub struct Device {
    core: Rc<Core>,
    routing: Routing,
}

/// Checks a number of slots in flight.
pub(crate) fn check_depth(depth: usize, least: usize, of: &str) -> Result<()> {
    // Far beyond any gain, and few enough that a mistaken argument does not use up the GPU's memory.
    const MOST: usize = 256;
    ensure!((least..=MOST).contains(&depth), InvalidArgument, "{of} takes a depth of {least} to {MOST}, not {depth}");
    Ok(())
}

impl Device {
    pub(crate) fn new(gl: &Gl, api: Api) -> Result<Self> {
        gl.check()?;
        let chooser = Chooser::new(&api)?;
        let (handle, queue) = api.create_queue()?;
        let core = Core {
            progress: RefCell::new(Progress::new(&api)),
            scratch: RefCell::default(),
            convoy: RefCell::default(),
            exporter: Arc::default(),
            queue,
            _queue: Owned::new(&api, handle),
            api,
            gl: gl.clone(),
            chooser,
        };
        Ok(Self { core: Rc::new(core), routing: Routing::Auto })
    }

    pub(crate) fn with_routing(&self, routing: Routing) -> Self {
        Self { core: self.core.clone(), routing }
    }

    pub(crate) fn is(&self, other: &Self) -> bool {
        Rc::ptr_eq(&self.core, &other.core)
    }

    /// Must pass before the host waits for GL. GL may be waiting for a signal from the device, which a kernel's fault
    /// takes away: only a wait for the device finds that out, and lets GL go.
    pub(crate) fn finish_hand_offs(&self) -> Result<()> {
        self.exporter.watch(self.progress.borrow_mut().finish_all())
    }

    /// Refuses a way that copies, if the caller has asked for none.
    pub(crate) fn allow_copy(&self, why: impl std::fmt::Display) -> Result<()> {
        self.routing.allow_copy(why)
    }

    /// For a route that something else has chosen.
    #[cfg(import)]
    pub(crate) fn check_allows(&self, route: Route) -> Result<()> {
        let only = if let Routing::Only(only) = self.routing { Some(only) } else { self.chooser.from_environment };
        ensure!(only.is_none_or(|only| only == route), Unsupported, "only another route is allowed");
        Ok(())
    }

    #[cfg(import)]
    pub(crate) fn log_once(&self, level: log::Level, message: String) {
        self.chooser.log_once(level, message);
    }

    /// See `Chooser::choose`.
    pub(crate) fn choose<T>(&self, purpose: Purpose, attempt: impl FnMut(Route) -> Result<T>) -> Result<T> {
        self.chooser.choose(self.routing, purpose, attempt)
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
        report("waiting for the device", self.api.finish(Some(self.queue)));
    }
}
