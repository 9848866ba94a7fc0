//! One process's half of the exchange between two processes.
//!
//! Each process has its own `Slot` for each of the ring's slots. Its end gets that `Slot` only while the shared header says
//! that the slot is this process's, and only once the GPU has made the slot's last signal.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Instant;

use bytemuck::Pod;

use super::limits::protocol_error;
use super::shared_slots::{SharedSlots, Stage};
use super::socket::{self, Socket};
use crate::engine::ring::contents::Delivery;
use crate::engine::ring::exchange::{Attempt, Exchange, Next, Timeout};
use crate::engine::ring::refill::Refill;
use crate::engine::ring::slot::Slot;
use crate::engine::route::external::peer::Timeline;
use crate::hal::{Backend, Endpoint, Queue, Resource};
use crate::types::{Error, Result, Route, error, lock};

/// No honest process gets a timeline this far. Refusing more means that the next signal cannot overflow.
const MOST_SIGNALS: u64 = 1 << 62;

/// What this process knows about one slot.
pub(super) struct SlotRecord {
    /// This is `None` while this process's end holds the slot.
    slot: Option<Box<Slot>>,
    timeline: Option<Timeline>,
    /// The frame that this process has posted in it and not got back, or has taken from it and not returned.
    frame: Option<u64>,
}

impl SlotRecord {
    pub(super) fn new(index: usize, mut slot: Box<Slot>, timeline: Option<Timeline>) -> Self {
        slot.index = index;
        Self { slot: Some(slot), timeline, frame: None }
    }

    fn submitted(&self) -> u64 {
        self.timeline.as_ref().map_or(0, Timeline::submitted)
    }

    fn has_reached(&self, signal: u64) -> Result<bool> {
        self.timeline.as_ref().map_or(Ok(true), |timeline| Ok(timeline.completed()? >= signal))
    }

    /// Records the signal with which the other process says that it has released the slot, after checking it.
    fn note_peer_signal(&self, signal: u64) -> Result<()> {
        let Some(timeline) = &self.timeline else { return Ok(()) };
        // A driver may release the waiters of a process that has died by raising its timelines to the top.
        if !(timeline.submitted()..MOST_SIGNALS).contains(&signal) || timeline.completed()? > signal {
            return Err(protocol_error("a slot's semaphore is out of step"));
        }
        timeline.note_peer_signal(signal);
        Ok(())
    }
}

/// What a device needs on the `Staged` route, where it copies between its own memory and the shared slots.
pub(super) struct StagedCopies {
    pub(super) queue: Queue,
    pub(super) _pinned: Option<Resource>,
}

/// The ring as the handshake leaves it. The first three fields are in the order of destruction.
pub(super) struct Ring {
    pub(super) records: Vec<SlotRecord>,
    pub(super) copies: Option<StagedCopies>,
    pub(super) shared: SharedSlots,
    pub(super) backend: Arc<dyn Backend>,
    pub(super) route: Route,
    pub(super) delivery: Delivery,
}

impl Ring {
    /// Copies a frame to or from the shared memory, if the route needs that. The other process cannot see a device's
    /// events, so this waits for the copy.
    fn copy(&self, slot: &Slot, sending: bool) -> Result<()> {
        let Some(StagedCopies { queue, .. }) = self.copies else { return Ok(()) };
        let queued = slot.memories.iter().zip(self.shared.objects(slot.index)).try_for_each(|(memory, start)| {
            let (own, shared) = (Endpoint::Device(memory), Endpoint::Host(start));
            let (from, to) = if sending { (own, shared) } else { (shared, own) };
            // SAFETY: both hold the shape until the queue is drained below. The other process can spoil only pixels.
            unsafe { self.backend.copy(from, to, &memory.shape, queue) }
        });
        self.backend.drain(queue).and(queued)
    }
}

struct State<P> {
    /// A frame that the receiver took and could not use, which it gets again next time.
    put_back: Option<(Box<Slot>, P)>,
    ring: Ring,
    refill: Refill,
    /// The number of the last frame that this process has posted, or taken.
    last: u64,
    /// The sender's newest frame that is known to be complete.
    complete: u64,
    /// Why the ring has ended, if it has.
    ended: Option<Error>,
}

impl<P: Pod> State<P> {
    /// Gets back the slots that have been returned, and under `Latest` those whose frames have been superseded.
    fn collect(&mut self) -> Result<()> {
        let Ring { records, shared, delivery, .. } = &mut self.ring;
        for (index, record) in records.iter_mut().enumerate() {
            let Some(number) = record.frame else { continue };
            match shared.header(index).status() {
                (found, stage) if found != number || stage == Stage::Withdrawn => {
                    return Err(protocol_error("it changed a slot that was not its own"));
                }
                (_, Stage::Returned) => {
                    record.note_peer_signal(shared.header(index).signal())?;
                    (record.frame, self.complete) = (None, self.complete.max(number));
                }
                _ if *delivery == Delivery::Latest && record.has_reached(record.submitted())? => {
                    self.complete = self.complete.max(number);
                }
                _ => {}
            }
        }
        for (index, record) in records.iter_mut().enumerate().filter(|_| *delivery == Delivery::Latest) {
            record
                .frame
                .take_if(|number| *number < self.complete && shared.header(index).claim(*number, Stage::Withdrawn));
        }
        Ok(())
    }

    fn try_free(&mut self) -> Result<Attempt<Box<Slot>>> {
        self.collect()?;
        let free = self.ring.records.iter().filter(|record| record.frame.is_none()).count();
        if self.refill.should_wait(free, Instant::now()) {
            return Ok(Attempt::Poll);
        }
        let mut attempt = if self.ring.delivery == Delivery::Latest { Attempt::Poll } else { Attempt::WaitForOtherEnd };
        for record in self.ring.records.iter_mut().filter(|record| record.frame.is_none()) {
            if record.has_reached(record.submitted())?
                && let Some(slot) = record.slot.take()
            {
                return Ok(Attempt::Got(slot));
            }
            attempt = Attempt::Poll;
        }
        Ok(attempt)
    }

    fn try_ready(&mut self) -> Result<Attempt<(Box<Slot>, P)>> {
        let (ring, mut attempt, mut newest) = (&mut self.ring, Attempt::WaitForOtherEnd, None);
        for (index, record) in ring.records.iter().enumerate() {
            let (number, Stage::Posted) = ring.shared.header(index).status() else { continue };
            if record.frame.is_some() {
                return Err(protocol_error("it posted a frame in a slot that is in use"));
            }
            if number == self.last + 1 || (number > self.last && ring.delivery == Delivery::Latest) {
                attempt = Attempt::Poll;
                let signal = ring.shared.header(index).signal();
                if record.has_reached(signal)? {
                    newest = newest.max(Some((number, index, signal)));
                }
            }
        }
        let Some((number, index, signal)) = newest else { return Ok(attempt) };
        // A number is never used twice, so if this succeeds, the signal that was read is this frame's.
        if !ring.shared.header(index).claim(number, Stage::Taken) {
            return Ok(attempt);
        }
        let mut payload = P::zeroed();
        ring.shared.header(index).read_payload(bytemuck::bytes_of_mut(&mut payload));
        ring.records[index].note_peer_signal(signal)?;
        ring.records[index].slot.as_deref().map_or(Ok(()), |slot| ring.copy(slot, false))?;
        (ring.records[index].frame, self.last) = (Some(number), number);
        Ok(ring.records[index].slot.take().map_or(attempt, |slot| Attempt::Got((slot, payload))))
    }
}

/// The exchange. Only this process's end uses it, so its lock is never waited for.
pub(super) struct Remote<P> {
    state: Mutex<State<P>>,
    socket: Arc<Socket>,
    sends: bool,
}

impl<P: Pod> Remote<P> {
    pub(super) fn new(socket: Socket, ring: Ring, sends: bool) -> Self {
        let device_fills_in_place = ring.route == Route::External && !ring.backend.info().is_host;
        let (socket, refill) =
            (Arc::new(socket), Refill::new(ring.records.len(), ring.delivery, device_fills_in_place));
        ring.backend.loss().listen(&socket);
        Self {
            state: Mutex::new(State { put_back: None, refill, ring, last: 0, complete: 0, ended: None }),
            socket,
            sends,
        }
    }

    fn lock(&self) -> MutexGuard<'_, State<P>> {
        lock(&self.state)
    }

    fn end(&self, error: &Error) {
        self.lock().ended.get_or_insert_with(|| error.clone());
        self.socket.hang_up();
    }

    /// Repeats `attempt` until it gets something or the time is up. Any failure ends the ring.
    fn wait<T>(&self, timeout: Timeout, attempt: impl Fn(&mut State<P>) -> Result<Attempt<T>>) -> Result<Option<T>> {
        let start = Instant::now();
        let waited = || loop {
            self.lock().ring.backend.loss().check()?;
            self.lock().ended.clone().map_or(Ok(()), Err)?;
            // The socket is looked at first, so that a receiver gets what was posted before the sender went.
            let connected = self.socket.listen()?;
            let attempt = if connected || !self.sends { attempt(&mut self.lock())? } else { Attempt::WaitForOtherEnd };
            match attempt.next(start, timeout.limit().or(Some(self.socket.timeout))) {
                Next::Return(Some(got)) => return Ok(Some(got)),
                _ if !connected => return Err(socket::gone()),
                Next::Return(None) => {
                    return if timeout.limit().is_some() { Ok(None) } else { Err(self.socket.stalled()) };
                }
                Next::Yield => std::thread::yield_now(),
                Next::Sleep(sleep) => self.socket.sleep(sleep),
            }
        };
        waited().inspect_err(|error| self.end(error))
    }
}

impl<P: Pod + Send> Exchange<P> for Remote<P> {
    fn route(&self) -> Route {
        self.lock().ring.route
    }

    fn depth(&self) -> usize {
        self.lock().ring.records.len()
    }

    fn take_free(&self, timeout: Timeout) -> Result<Option<Box<Slot>>> {
        self.lock().refill.begin_wait(timeout);
        self.wait(timeout, State::try_free)
    }

    fn take_ready(&self, timeout: Timeout) -> Result<Option<(Box<Slot>, P)>> {
        let put_back = self.lock().put_back.take();
        put_back.map_or_else(|| self.wait(timeout, State::try_ready), |frame| Ok(Some(frame)))
    }

    fn publish(&self, slot: Box<Slot>, payload: P) -> Result<()> {
        let State { ring, last, .. } = &mut *self.lock();
        let (index, copied) = (slot.index, ring.copy(&slot, true));
        let (record, header) = (&mut ring.records[index], ring.shared.header(index));
        record.slot = Some(slot);
        copied?;
        *last += 1;
        record.frame = Some(*last);
        header.write_payload(bytemuck::bytes_of(&payload));
        header.set(*last, Stage::Posted, record.submitted());
        self.socket.wake_peer();
        Ok(())
    }

    fn put_back(&self, frame: (Box<Slot>, P)) {
        self.lock().put_back = Some(frame);
    }

    fn recycle(&self, slot: Box<Slot>) {
        let State { ring, ended, .. } = &mut *self.lock();
        let (record, header) = (&mut ring.records[slot.index], ring.shared.header(slot.index));
        record.slot = Some(slot);
        if let Some(number) = record.frame.take().filter(|_| ended.is_none()) {
            header.set(number, Stage::Returned, record.submitted());
            self.socket.wake_peer();
        }
    }

    fn replace(&self, _: &mut dyn FnMut() -> Result<VecDeque<Box<Slot>>>) -> Result<()> {
        Err(error!(Unsupported, "a ring between processes cannot be resized: make a new one"))
    }

    fn close(&self) {
        // Once the sender has gone, the receiver assumes that a frame which is incomplete will never be complete. So a
        // sender waits for its frames before it goes.
        if self.sends {
            let finished = |state: &mut State<P>| {
                let mut posted = state.ring.records.iter().filter(|record| record.frame.is_some());
                let all = posted.try_fold(true, |all, record| Ok(all && record.has_reached(record.submitted())?))?;
                Ok(if all { Attempt::Got(()) } else { Attempt::Poll })
            };
            _ = self.wait(Timeout::Never, finished);
        }
        self.end(&socket::gone());
    }
}
