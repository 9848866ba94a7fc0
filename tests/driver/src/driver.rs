//! The driver's whole state, the one lock around it, and what every entry point does on the way in and out.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::ops::{Deref, DerefMut};
use std::sync::{Condvar, LazyLock, Mutex, MutexGuard};

use crate::fault::{Code, Result, SUCCESS, violation};
use crate::objects::{Handle, Objects};
use crate::options::OPTIONS;
use crate::queue::{Point, Progress, Queue};
use crate::semaphore::Semaphore;

#[derive(Default)]
pub struct State {
    pub objects: Objects,
    pub queues: BTreeMap<Handle, Queue>,
    pub semaphores: Vec<Semaphore>,
    pub cuda_initialised: bool,
    /// Each thread's stack of CUDA contexts.
    pub context_stacks: HashMap<u64, Vec<Handle>>,
    /// By address.
    pub gl_contexts: HashMap<usize, crate::gl::Context>,
    /// Every share group that there has been.
    pub share_groups: BTreeSet<Handle>,
    /// The threads whose capture mode is not the default, with that mode.
    pub capture_modes: HashMap<u64, u32>,
    /// How often the host has seen GL finish its work.
    pub waits_for_gl: u64,
    pub calls: HashMap<&'static str, u64>,
    pub fallible_calls: u64,
    /// The value of `fallible_calls` at which a call is to fail, and its code.
    pub failure: Option<(u64, Code)>,
    pub drop_waits: bool,
}

static STATE: LazyLock<Mutex<State>> =
    LazyLock::new(|| Mutex::new(State { drop_waits: OPTIONS.drop_waits, ..State::default() }));
static STREAM_RELEASED: Condvar = Condvar::new();

/// The lock, held for one call.
pub struct Driver {
    /// Empty only while the call is blocked.
    guard: Option<MutexGuard<'static, State>>,
    function: &'static str,
    fallible: bool,
}

/// Runs an entry point under the lock and logs its violation, if any. `function` has no version suffix.
pub fn enter(function: &'static str, body: impl FnOnce(&mut Driver) -> Result) -> Code {
    let mut driver = Driver { guard: Some(STATE.lock().unwrap()), function, fallible: false };
    *driver.calls.entry(function).or_default() += 1;
    body(&mut driver).map_or_else(|fault| fault.report(function), |()| SUCCESS)
}

/// Counts a call that needs nothing else of the driver.
pub fn count(function: &'static str) {
    enter(function, |_| Ok(()));
}

/// Reads or changes the state outside any entry point.
pub fn with_state<T>(body: impl FnOnce(&mut State) -> T) -> T {
    body(&mut STATE.lock().unwrap())
}

impl Driver {
    /// Counts this call as one that may fail, and returns the code with which a test wants it to.
    pub fn injected_failure(&mut self) -> Option<Code> {
        self.fallible = true;
        let index = self.fallible_calls;
        self.fallible_calls += 1;
        self.failure.take_if(|&mut (at, _)| at == index).map(|(_, code)| code)
    }

    pub fn is_fallible(&self) -> bool {
        self.fallible
    }

    /// Logs a violation that the real driver would let pass.
    pub fn tolerate(&self, result: Result) {
        if let Err(fault) = result {
            fault.report(self.function);
        }
    }

    /// Runs work up to `point`. Behind a held stream it gives up the lock, so the state may be anything afterwards.
    pub fn finish(&mut self, point: Point) -> Result {
        loop {
            match self.force(point) {
                Progress::Done => return Ok(()),
                Progress::Lost(code) => return Err(code.into()),
                Progress::Pending => self.guard = self.guard.take().map(|guard| STREAM_RELEASED.wait(guard).unwrap()),
            }
        }
    }

    /// [`Self::finish`], for the waits that a test can sabotage.
    pub fn wait(&mut self, point: Point) -> Result {
        if self.drop_waits { Ok(()) } else { self.finish(point).map(|()| self.exchange_egl_images(false)) }
    }

    pub fn wake_blocked_calls(&self) {
        STREAM_RELEASED.notify_all();
    }

    /// Removes an object. Like the real driver it does so even if queued work needs it, but that is a violation.
    pub fn destroy(&mut self, handle: Handle) {
        if self.is_in_use(handle) {
            self.tolerate(Err(violation!(SUCCESS, "queued work still uses {handle}")));
        }
        self.objects.remove(handle);
    }
}

impl Deref for Driver {
    type Target = State;

    fn deref(&self) -> &State {
        self.guard.as_ref().expect("a call that runs holds the lock")
    }
}

impl DerefMut for Driver {
    fn deref_mut(&mut self) -> &mut State {
        self.guard.as_mut().expect("a call that runs holds the lock")
    }
}
