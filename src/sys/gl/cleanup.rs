//! Frees what is dropped while no context of its share group is current.
//!
//! Such work is deferred, and runs at the library's next call under a context of the group. If much memory is waiting,
//! or no call can come any more, the library does it at once in a temporary context of its own. That takes several
//! milliseconds, so it is not done for every drop.

use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use super::group::ShareGroup;
use super::raw;
use crate::sys::os::unless_exiting;
use crate::types::lock;

/// No more than about this much memory waits for the next call.
const MOST_DEFERRED_BYTES: usize = 16 << 20;

/// Which context a piece of clean-up needs.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Needs {
    /// One of the group. If the whole group has been destroyed, nothing is left to do.
    Group,
    /// One of the group while that lives, and afterwards any of the same driver. A registration keeps its object's
    /// memory even when the group is gone, and this is how NVIDIA's driver lets it be unregistered.
    Driver,
}

type Work = Box<dyn FnOnce(&raw::Gl) + Send>;

#[derive(Default)]
struct Waiting {
    /// The oldest comes first.
    work: Vec<(Needs, Work)>,
    bytes: usize,
}

/// The deferred work of one share group.
#[derive(Default)]
pub(super) struct Deferred {
    waiting: Mutex<Waiting>,
    /// Spares the context guard the lock.
    has_any: AtomicBool,
}

impl Deferred {
    pub(super) fn is_empty(&self) -> bool {
        !self.has_any.load(Relaxed)
    }

    /// Adds work that will free this many bytes.
    pub(super) fn add(&self, group: &ShareGroup, needs: Needs, bytes: usize, work: Work) {
        let mut waiting = lock(&self.waiting);
        waiting.work.push((needs, work));
        waiting.bytes += bytes;
        self.has_any.store(true, Relaxed);
        if waiting.bytes >= MOST_DEFERRED_BYTES {
            waiting.bytes = 0;
            drop(waiting);
            self.run_in_temporary_context(group);
        }
    }

    /// Runs all the work. A context of the group must be current.
    pub(super) fn run(&self, gl: &raw::Gl) {
        let mut waiting = lock(&self.waiting);
        let Waiting { work, .. } = std::mem::take(&mut *waiting);
        self.has_any.store(false, Relaxed);
        drop(waiting);
        work.into_iter().for_each(|(_, work)| work(gl));
    }

    /// Runs as much of the work as can be run. Returns false if some that frees memory is left.
    pub(super) fn run_in_temporary_context(&self, group: &ShareGroup) -> bool {
        // The calling thread may have a context of the app's current, so a thread that has none does this.
        let on_own_thread = || {
            std::thread::scope(|scope| {
                let thread = std::thread::Builder::new().name("glshare-free".into());
                thread.spawn_scoped(scope, || self.visit(group)).is_ok_and(|thread| thread.join().unwrap_or(false))
            })
        };
        unless_exiting(on_own_thread).unwrap_or(true)
    }

    fn visit(&self, group: &ShareGroup) -> bool {
        let gl = &group.first.functions;
        for member in group.members().filter(|member| member.exists()) {
            member.native.with_temporary_context(true, &mut || {
                // SAFETY: the temporary context is current, and is of the group's platform.
                match unsafe { group.sentinel.is_present(gl) } {
                    true => self.run(gl),
                    false => member.is_replaced.store(true, Relaxed),
                }
            });
            if self.is_empty() {
                return true;
            }
        }
        if group.members().any(|member| member.exists()) {
            return false;
        }
        // The rest is kept, because a context that the library has never seen may still have the group's objects.
        let outlives_group = |(needs, _): &(Needs, Work)| *needs == Needs::Driver;
        let is_done = || !lock(&self.waiting).work.iter().any(outlives_group);
        if !is_done() {
            group.first.native.with_temporary_context(false, &mut || {
                let due: Vec<_> = lock(&self.waiting).work.extract_if(.., |work| outlives_group(work)).collect();
                due.into_iter().for_each(|(_, work)| work(gl));
            });
        }
        is_done()
    }
}
