//! The exchange between two ends in one process: which slots are free, which hold frames, and who waits for whom.
//!
//! The device's end gets a slot only once the device has finished its last use of that slot, so the host never runs far
//! ahead of the GPU. At most `depth` slots are out at once, so a resize does not add to the frames in flight.

use std::collections::VecDeque;
use std::sync::{Arc, Condvar, Mutex, MutexGuard};
use std::time::Instant;

use super::contents::Delivery;
use super::exchange::{Attempt, Exchange, Next, Timeout};
use super::refill::Refill;
use super::slot::Slot;
use crate::hal::Backend;
use crate::types::{Result, Route, error, lock};

struct State<P> {
    /// Slots of the current generation, in the order of reuse.
    free: VecDeque<Box<Slot>>,
    /// Published frames, oldest first.
    ready: VecDeque<(Box<Slot>, P)>,
    /// The payloads of skipped frames, whose destructors must not run under the lock.
    skipped: VecDeque<P>,
    /// Slots of earlier generations, until an end destroys them.
    #[allow(clippy::vec_box)]
    outdated: Vec<Box<Slot>>,
    /// The number of slots that are ready, or that an end holds.
    out: usize,
    generation: u64,
    /// An end has been dropped.
    closed: bool,
    refill: Refill,
}

pub(super) struct Local<P> {
    state: Mutex<State<P>>,
    changed: Condvar,
    backend: Arc<dyn Backend>,
    route: Route,
    /// Both sides import the slots' memory, so GL can wait for one on the GPU.
    in_place: bool,
    delivery: Delivery,
    from_gl: bool,
    depth: usize,
}

impl<P> State<P> {
    /// Makes a slot free again. `at_once` says that the receiver never used it, so it is the best one to fill next.
    fn recycle(&mut self, slot: Box<Slot>, at_once: bool) {
        self.out -= 1;
        match (slot.generation == self.generation, at_once) {
            (false, _) => self.outdated.push(slot),
            (true, true) => self.free.push_front(slot),
            (true, false) => self.free.push_back(slot),
        }
    }

    /// Recycles every frame that a completed one has superseded. Frames complete in order.
    fn skip_to_newest(&mut self) -> Result<()> {
        while self.ready.get(1).map_or(Ok(false), |(slot, _)| slot.is_done())? {
            if let Some((slot, payload)) = self.ready.pop_front() {
                self.recycle(slot, true);
                self.skipped.push_back(payload);
            }
        }
        Ok(())
    }
}

impl<P> Local<P> {
    pub(super) fn new(
        backend: &Arc<dyn Backend>,
        route: Route,
        in_place: bool,
        delivery: Delivery,
        from_gl: bool,
        slots: VecDeque<Box<Slot>>,
    ) -> Self {
        let depth = slots.len();
        let (ready, skipped) = (VecDeque::with_capacity(depth), VecDeque::with_capacity(2 * depth));
        let state = State {
            free: slots,
            ready,
            skipped,
            outdated: Vec::new(),
            out: 0,
            generation: 0,
            closed: false,
            refill: Refill::new(depth, delivery, in_place && !from_gl),
        };
        Self {
            state: Mutex::new(state),
            changed: Condvar::new(),
            backend: backend.clone(),
            route,
            in_place,
            delivery,
            from_gl,
            depth,
        }
    }

    fn lock(&self) -> MutexGuard<'_, State<P>> {
        lock(&self.state)
    }

    fn change<T>(&self, change: impl FnOnce(&mut State<P>) -> T) -> T {
        let result = change(&mut self.lock());
        self.changed.notify_all();
        result
    }

    /// Repeats `attempt` until it gets something or the time is up.
    fn wait<T>(
        &self,
        timeout: Timeout,
        mut attempt: impl FnMut(&mut State<P>) -> Result<Attempt<T>>,
    ) -> Result<Option<T>> {
        let start = Instant::now();
        loop {
            self.backend.loss().check()?;
            let mut state = self.lock();
            match attempt(&mut state)?.next(start, timeout.limit()) {
                Next::Return(got) => return Ok(got),
                Next::Sleep(sleep) => {
                    // Only a question to the device finds out that a kernel has faulted.
                    let newest = state.ready.back().map(|(slot, _)| slot).or(state.free.back());
                    newest.map_or(Ok(true), |slot| slot.is_done())?;
                    drop(self.changed.wait_timeout(state, sleep));
                }
                Next::Yield => {
                    drop(state);
                    std::thread::yield_now();
                }
            }
        }
    }

    /// Whether GL's end may take a slot that the device has not finished with. That is what pipelines a Fifo, but a
    /// caller with a deadline must not stall on the GPU either.
    fn gl_leaves_waiting_to_the_gpu(&self, timeout: Timeout) -> bool {
        self.in_place && self.delivery == Delivery::Fifo && !matches!(timeout, Timeout::After(_))
    }
}

impl<P: Send> Exchange<P> for Local<P> {
    fn route(&self) -> Route {
        self.route
    }

    fn depth(&self) -> usize {
        self.depth
    }

    fn take_free(&self, timeout: Timeout) -> Result<Option<Box<Slot>>> {
        let pipelined = self.from_gl && self.gl_leaves_waiting_to_the_gpu(timeout);
        self.lock().refill.begin_wait(timeout);
        self.wait(timeout, |state| {
            if state.closed {
                return Err(error!(Disconnected, "the ring's receiver has been dropped"));
            }
            if self.delivery == Delivery::Latest {
                state.skip_to_newest()?;
            } else if state.refill.should_wait(self.depth.saturating_sub(state.out), Instant::now()) {
                return Ok(Attempt::Poll);
            } else if state.out >= self.depth {
                return Ok(Attempt::WaitForOtherEnd);
            }
            // A Fifo's slots finish in order, so only the first can be next. Under Latest, a slow receiver's work may
            // still be reading the first while a later one is done.
            let candidates = if self.delivery == Delivery::Latest { state.free.len() } else { 1 };
            for index in (0..candidates).take_while(|_| state.out < self.depth) {
                if pipelined || state.free.get(index).map_or(Ok(false), |slot| slot.is_done())? {
                    let slot = state.free.remove(index);
                    state.out += 1;
                    return Ok(slot.map_or(Attempt::WaitForOtherEnd, Attempt::Got));
                }
            }
            Ok(Attempt::Poll)
        })
    }

    fn take_ready(&self, timeout: Timeout) -> Result<Option<(Box<Slot>, P)>> {
        let pipelined = !self.from_gl && self.gl_leaves_waiting_to_the_gpu(timeout);
        self.wait(timeout, |state| {
            if self.delivery == Delivery::Latest {
                state.skip_to_newest()?;
                // A receiving device gets no new frame until it has finished with the old ones. If it queued work on
                // frame after frame, that work would hold every slot, and it would fall ever further behind.
                for slot in state.free.iter().filter(|_| self.from_gl && !state.ready.is_empty()) {
                    if !slot.is_done()? {
                        return Ok(Attempt::Poll);
                    }
                }
            }
            match state.ready.front() {
                None if state.closed => {
                    Err(error!(Disconnected, "the ring's sender has been dropped, and no frame is left"))
                }
                None => Ok(Attempt::WaitForOtherEnd),
                Some((slot, _)) if (pipelined && !slot.must_finish) || slot.is_done()? => {
                    Ok(state.ready.pop_front().map_or(Attempt::WaitForOtherEnd, Attempt::Got))
                }
                Some(_) => Ok(Attempt::Poll),
            }
        })
    }

    fn publish(&self, slot: Box<Slot>, payload: P) -> Result<()> {
        self.change(|state| state.ready.push_back((slot, payload)));
        Ok(())
    }

    fn put_back(&self, frame: (Box<Slot>, P)) {
        self.lock().ready.push_front(frame);
    }

    fn recycle(&self, slot: Box<Slot>) {
        self.change(|state| state.recycle(slot, false));
    }

    fn replace(&self, make: &mut dyn FnMut() -> Result<VecDeque<Box<Slot>>>) -> Result<()> {
        let slots = make()?;
        self.change(|state| {
            state.generation += 1;
            let old = std::mem::replace(&mut state.free, slots);
            state.outdated.extend(old);
        });
        Ok(())
    }

    fn destroy_outdated(&self, is_due: fn(&Slot) -> bool) {
        let mut state = self.lock();
        let piled_up = state.outdated.iter().filter(|slot| slot.is_open()).count() > 2 * self.depth;
        let picked: Vec<_> = state.outdated.extract_if(.., |slot| piled_up || is_due(slot)).collect();
        // Destroying a slot may wait for the device, which must not hold up the other end.
        drop(state);
        drop(picked);
    }

    fn drop_skipped(&self) {
        // The limit keeps a fast sender from holding up the receiver here.
        let most = if self.delivery == Delivery::Latest { self.depth } else { 0 };
        std::iter::from_fn(|| self.lock().skipped.pop_front()).take(most).for_each(drop);
    }

    fn close(&self) {
        self.change(|state| {
            state.closed = true;
            // No slot is filled after this.
            state.outdated.extend(state.free.drain(..));
        });
        self.destroy_outdated(|_| true);
    }
}
