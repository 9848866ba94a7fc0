//! One process's half of what lies between the ends. It has a slot of its own for each of the ring's, and gives that
//! to its end only while the board says so, and only once the GPU has made the slot's last signal.

use std::collections::VecDeque;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Instant;

use bytemuck::Pod;

use super::board::{Board, Stage};
use super::nonsense;
use super::wire::{self, Wire};
use crate::backend::{self, Api, Owned, Queue};
use crate::ring::{Attempt, Delivery, Exchange, Next, Patience, Slot};
use crate::route::Route;
use crate::route::external::peer::Timeline;
use crate::types::error::{Error, Result, error};

/// No honest timeline gets this far, so the next signal cannot overflow.
const MOST_SIGNALS: u64 = 1 << 62;

pub(super) struct Place {
    /// Unless this process's end holds it.
    slot: Option<Box<Slot>>,
    timeline: Option<Timeline>,
    /// The frame that this process has posted in it and not got back, or has taken from it and not returned.
    frame: Option<u64>,
}

impl Place {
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

    /// Notes the other side's signal. It is the next to give the slot up after ours, if any is.
    fn arrive(&self, signal: u64) -> Result<()> {
        let Some(timeline) = &self.timeline else { return Ok(()) };
        // A driver may release the waiters of a process that has died by raising its timelines to the top.
        if !(timeline.submitted()..MOST_SIGNALS).contains(&signal) || timeline.completed()? > signal {
            return Err(nonsense("a slot's semaphore is out of step"));
        }
        timeline.arrive(signal);
        Ok(())
    }
}

/// A device on the `Staged` route, which works in memory of its own and copies to and from the board.
pub(super) struct Mirror {
    pub(super) api: Api,
    pub(super) queue: Queue,
    pub(super) _pinned: Option<Owned>,
}

/// What the handshake leaves. The fields are in the order of destruction.
pub(super) struct Opened {
    pub(super) places: Vec<Place>,
    pub(super) mirror: Option<Mirror>,
    pub(super) board: Board,
    pub(super) route: Route,
    pub(super) delivery: Delivery,
}

impl Opened {
    /// The other process cannot see a device's events, so this waits for the copy.
    fn mirror(&self, slot: &Slot, to_board: bool) -> Result<()> {
        let Some(Mirror { api, queue, .. }) = &self.mirror else { return Ok(()) };
        let queued = slot.residents().iter().zip(self.board.objects(slot.index)).try_for_each(|(resident, start)| {
            let (own, shared) = (backend::Place::Device(resident.memory), backend::Place::Host(start));
            let (from, to) = if to_board { (own, shared) } else { (shared, own) };
            // SAFETY: both hold the shape until the queue is drained below. The other process can spoil only pixels.
            unsafe { api.copy(from, to, &resident.shape, *queue) }
        });
        api.drain(*queue).and(queued)
    }
}

struct State<P> {
    put_back: Option<(Box<Slot>, P)>,
    ring: Opened,
    /// The last frame that was posted, or taken.
    last: u64,
    /// The sender's newest frame that is known to be complete.
    complete: u64,
    ended: Option<Error>,
}

impl<P: Pod> State<P> {
    /// Gets back the slots that have been returned, and under `Latest` those whose frames have been superseded.
    fn collect(&mut self) -> Result<()> {
        let Opened { places, board, delivery, .. } = &mut self.ring;
        for (index, place) in places.iter_mut().enumerate() {
            let Some(number) = place.frame else { continue };
            match board.notice(index).status() {
                (found, stage) if found != number || stage == Stage::Withdrawn => {
                    return Err(nonsense("it changed a slot that was not its own"));
                }
                (_, Stage::Returned) => {
                    place.arrive(board.notice(index).signal())?;
                    (place.frame, self.complete) = (None, self.complete.max(number));
                }
                _ if *delivery == Delivery::Latest && place.has_reached(place.submitted())? => {
                    self.complete = self.complete.max(number);
                }
                _ => {}
            }
        }
        for (index, place) in places.iter_mut().enumerate().filter(|_| *delivery == Delivery::Latest) {
            place
                .frame
                .take_if(|number| *number < self.complete && board.notice(index).claim(*number, Stage::Withdrawn));
        }
        Ok(())
    }

    fn try_free(&mut self) -> Result<Attempt<Box<Slot>>> {
        self.collect()?;
        let mut attempt =
            if self.ring.delivery == Delivery::Latest { Attempt::WaitForGpu } else { Attempt::WaitForPeer };
        for place in self.ring.places.iter_mut().filter(|place| place.frame.is_none()) {
            if place.has_reached(place.submitted())?
                && let Some(slot) = place.slot.take()
            {
                return Ok(Attempt::Got(slot));
            }
            attempt = Attempt::WaitForGpu;
        }
        Ok(attempt)
    }

    fn try_ready(&mut self) -> Result<Attempt<(Box<Slot>, P)>> {
        let (ring, mut attempt, mut newest) = (&mut self.ring, Attempt::WaitForPeer, None);
        for (index, place) in ring.places.iter().enumerate() {
            let (number, Stage::Posted) = ring.board.notice(index).status() else { continue };
            if place.frame.is_some() {
                return Err(nonsense("it posted a frame in a slot that is in use"));
            }
            if number == self.last + 1 || (number > self.last && ring.delivery == Delivery::Latest) {
                attempt = Attempt::WaitForGpu;
                let signal = ring.board.notice(index).signal();
                if place.has_reached(signal)? {
                    newest = newest.max(Some((number, index, signal)));
                }
            }
        }
        let Some((number, index, signal)) = newest else { return Ok(attempt) };
        // A number is never used twice, so if this succeeds, the signal that was read is this frame's.
        if !ring.board.notice(index).claim(number, Stage::Taken) {
            return Ok(attempt);
        }
        let mut payload = P::zeroed();
        ring.board.notice(index).read_payload(bytemuck::bytes_of_mut(&mut payload));
        ring.places[index].arrive(signal)?;
        ring.places[index].slot.as_deref().map_or(Ok(()), |slot| ring.mirror(slot, false))?;
        (ring.places[index].frame, self.last) = (Some(number), number);
        Ok(ring.places[index].slot.take().map_or(attempt, |slot| Attempt::Got((slot, payload))))
    }
}

/// Only one end uses it, so its lock is never waited for.
pub(super) struct Remote<P> {
    state: Mutex<State<P>>,
    wire: Wire,
    sends: bool,
}

impl<P: Pod> Remote<P> {
    pub(super) fn new(wire: Wire, ring: Opened, sends: bool) -> Self {
        Self { state: Mutex::new(State { put_back: None, ring, last: 0, complete: 0, ended: None }), wire, sends }
    }

    fn lock(&self) -> MutexGuard<'_, State<P>> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn end(&self, error: &Error) {
        self.lock().ended.get_or_insert_with(|| error.clone());
        self.wire.hang_up();
    }

    /// Any failure ends the ring.
    fn wait<T>(&self, patience: Patience, attempt: impl Fn(&mut State<P>) -> Result<Attempt<T>>) -> Result<Option<T>> {
        let start = Instant::now();
        let waited = || loop {
            self.lock().ended.clone().map_or(Ok(()), Err)?;
            // The socket is looked at first, so that a receiver gets what was posted before the sender went.
            let connected = self.wire.listen()?;
            let attempt = if connected || !self.sends { attempt(&mut self.lock())? } else { Attempt::WaitForPeer };
            match attempt.next(start, patience.limit().or(Some(self.wire.timeout))) {
                Next::Return(Some(got)) => return Ok(Some(got)),
                _ if !connected => return Err(wire::gone()),
                Next::Return(None) => {
                    return if patience.limit().is_some() { Ok(None) } else { Err(self.wire.stalled()) };
                }
                Next::Yield => std::thread::yield_now(),
                Next::Sleep(nap) => self.wire.sleep(nap),
            }
        };
        waited().inspect_err(|error| self.end(error))
    }
}

impl<P: Pod + Send> Exchange<P> for Remote<P> {
    fn take_free(&self, patience: Patience) -> Result<Option<Box<Slot>>> {
        self.wait(patience, State::try_free)
    }

    fn take_ready(&self, patience: Patience) -> Result<Option<(Box<Slot>, P)>> {
        let put_back = self.lock().put_back.take();
        put_back.map_or_else(|| self.wait(patience, State::try_ready), |frame| Ok(Some(frame)))
    }

    fn publish(&self, slot: Box<Slot>, payload: P) -> Result<()> {
        let State { ring, last, .. } = &mut *self.lock();
        let (index, copied) = (slot.index, ring.mirror(&slot, true));
        let (place, notice) = (&mut ring.places[index], ring.board.notice(index));
        place.slot = Some(slot);
        copied?;
        *last += 1;
        place.frame = Some(*last);
        notice.write_payload(bytemuck::bytes_of(&payload));
        notice.set(*last, Stage::Posted, place.submitted());
        self.wire.ring();
        Ok(())
    }

    fn put_back(&self, frame: (Box<Slot>, P)) {
        self.lock().put_back = Some(frame);
    }

    fn recycle(&self, slot: Box<Slot>) {
        let State { ring, ended, .. } = &mut *self.lock();
        let (place, notice) = (&mut ring.places[slot.index], ring.board.notice(slot.index));
        place.slot = Some(slot);
        if let Some(number) = place.frame.take().filter(|_| ended.is_none()) {
            notice.set(number, Stage::Returned, place.submitted());
            self.wire.ring();
        }
    }

    fn replace(&self, _: &mut dyn FnMut() -> Result<VecDeque<Box<Slot>>>) -> Result<()> {
        Err(error!(Unsupported, "a ring between processes cannot be resized: make a new one"))
    }

    fn close(&self) {
        // The receiver takes a frame that is incomplete when the sender goes for one that never will be.
        if self.sends {
            let finished = |state: &mut State<P>| {
                let mut posted = state.ring.places.iter().filter(|place| place.frame.is_some());
                let all = posted.try_fold(true, |all, place| Ok(all && place.has_reached(place.submitted())?))?;
                Ok(if all { Attempt::Got(()) } else { Attempt::WaitForGpu })
            };
            _ = self.wait(Patience::Forever, finished);
        }
        self.end(&wire::gone());
    }

    fn fail(&self, error: &Error) {
        self.end(error);
    }
}
