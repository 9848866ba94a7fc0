//! `glshare run --check`: reports misuse that the driver accepts in silence, and counts and times the interop calls.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::time::Instant;

use crate::failure::Result;
use crate::gl::{self, Current, Name, Storage};
use crate::output::print_message;
use crate::settings::settings;

pub fn is_on() -> bool {
    settings().checked.is_some()
}

/// How many calls of one kind succeeded, and how long the program spent in them.
pub struct Tally {
    calls: AtomicU64,
    nanoseconds: AtomicU64,
}

pub static REGISTRATIONS: Tally = Tally::new();
pub static MAPS: Tally = Tally::new();
pub static UNMAPS: Tally = Tally::new();
static STAGED: AtomicU64 = AtomicU64::new(0);
static FINDINGS: AtomicU64 = AtomicU64::new(0);
static INTERCEPTED: AtomicBool = AtomicBool::new(false);

impl Tally {
    const fn new() -> Self {
        Self { calls: AtomicU64::new(0), nanoseconds: AtomicU64::new(0) }
    }

    pub fn time<T>(&self, call: impl FnOnce() -> Result<T>) -> Result<T> {
        if !is_on() {
            return call();
        }
        let start = Instant::now();
        call().inspect(|_| {
            self.calls.fetch_add(1, Relaxed);
            self.nanoseconds.fetch_add(start.elapsed().as_nanos() as u64, Relaxed);
        })
    }

    fn describe(&self, what: &str) -> String {
        format!("{} {what} in {:.3} ms", self.calls.load(Relaxed), self.nanoseconds.load(Relaxed) as f64 / 1e6)
    }
}

pub fn note_interop_call() {
    INTERCEPTED.store(true, Relaxed);
}

pub fn note_staged() {
    STAGED.fetch_add(1, Relaxed);
}

/// Resets the counts in the child of a fork, so that it reports only its own calls.
pub fn forget_counts() {
    let tallies = [&REGISTRATIONS, &MAPS, &UNMAPS].into_iter().flat_map(|tally| [&tally.calls, &tally.nanoseconds]);
    tallies.chain([&STAGED, &FINDINGS]).for_each(|count| count.store(0, Relaxed));
    INTERCEPTED.store(false, Relaxed);
}

/// The line to print at exit, if `--check` is on and the program made an interop call.
pub fn summary() -> Option<String> {
    (is_on() && INTERCEPTED.load(Relaxed)).then(|| {
        format!(
            "{} ({} staged), {}, {}, {} findings",
            REGISTRATIONS.describe("registrations"),
            STAGED.load(Relaxed),
            MAPS.describe("maps"),
            UNMAPS.describe("unmaps"),
            FINDINGS.load(Relaxed)
        )
    })
}

fn report(finding: String) {
    FINDINGS.fetch_add(1, Relaxed);
    print_message(&finding);
}

/// What `--check` remembers about one registration.
pub struct Watch {
    gl_context: usize,
    object: Name,
    /// The object's storage when it was last examined, so that each change is reported once.
    storage: Option<Storage>,
    maps: u32,
}

impl Watch {
    pub fn new(gl: Current, object: Name) -> Self {
        let storage = gl.storage(object.name, object.target);
        let real = storage.map_or(object.target, |storage| storage.target);
        if real != object.target {
            let name = |target| gl::image_target(target).map_or("another kind".into(), |image| format!("{image:?}"));
            let (said, is) = (name(object.target), name(real));
            report(format!(
                "{object} is registered as {said}, but its target is {is}: register it with its real target"
            ));
        }
        let object = if real == 0 { object } else { Name { target: real, ..object } };
        Self { gl_context: gl.handle(), object, storage, maps: 0 }
    }

    pub fn before_map(&mut self, gl: Current) {
        self.maps = self.maps.saturating_add(1);
        // The name may mean a different object in another GL context, so nothing is checked there.
        let Some(before) = self.storage.filter(|_| gl.handle() == self.gl_context) else { return };
        let object = self.object;
        self.storage = gl.storage(object.name, object.target);
        match self.storage {
            None => report(format!("{object} was deleted, and is still being mapped: unregister it first")),
            Some(now) if now != before => report(format!(
                "{object} was given new storage while registered ({before}, then {now}), and NVIDIA's driver goes on \
                 mapping the old: unregister it before the change, and register it again afterwards"
            )),
            Some(_) => {}
        }
    }
}

/// Detects objects that are registered anew every frame. For each GL context and object, it counts the consecutive
/// registrations that were mapped at most once.
pub struct History(BTreeMap<(usize, Name), u32>);

impl History {
    pub const fn new() -> Self {
        Self(BTreeMap::new())
    }

    pub fn unregistered(&mut self, Watch { gl_context, object, maps, .. }: Watch) {
        const TOO_MANY: u32 = 4;
        const MOST_REMEMBERED: usize = 4096;
        if self.0.len() == MOST_REMEMBERED {
            self.0.clear();
        }
        let streak = self.0.entry((gl_context, object)).or_default();
        *streak = if maps <= 1 || *streak >= TOO_MANY { streak.saturating_add(1) } else { 0 };
        if *streak == TOO_MANY {
            report(format!(
                "{object} is registered anew every frame, which stalls the GPU: register it once, and keep it"
            ));
        }
    }
}
