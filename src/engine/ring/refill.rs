//! Lets a `Fifo` ring's slots go back to the sender in groups.
//!
//! When GL's loop waits in each frame, a sender that refills every slot at once makes the GPU switch to the device and
//! back in every frame. If it refills half the ring at a time, that round trip is paid once for the group. So a sender
//! that has found the ring full lets slots gather, but only for a short time, and only while that is seen to work. A
//! sender that finds a free slot never waits, so a short stream and a ring on one thread are not held up.

use std::time::{Duration, Instant};

use super::contents::Delivery;
use super::exchange::Timeout;

/// How far ahead of the screen the library works by default, to save round trips: the longest that a ring's free slot is
/// held back, and a ping-pong's default `Burst::Budget`.
pub(in crate::engine) const LATENCY_BUDGET: Duration = Duration::from_millis(2);

/// After a wait that gathered no second slot, the sender takes this many slots as they come before it tries again.
const PAUSE: u32 = 64;

/// A sender's part in the grouping.
pub(super) struct Refill {
    group: usize,
    paused_for: u32,
    /// During one wait for a slot: whether the ring has been full, and since when it has had a free slot again.
    was_full: bool,
    free_since: Option<Instant>,
    /// A wait with a time limit holds nothing back after half of it, so that it never ends empty-handed beside a free slot.
    hold_until: Option<Instant>,
}

impl Refill {
    /// Groups pay only when the device fills the very memory that GL draws, and every frame is shown.
    pub(super) fn new(depth: usize, delivery: Delivery, device_fills_in_place: bool) -> Self {
        let group = if device_fills_in_place && delivery == Delivery::Fifo { depth / 2 } else { 1 };
        Self { group, paused_for: 0, was_full: false, free_since: None, hold_until: None }
    }

    /// Starts a wait for a slot.
    pub(super) fn begin_wait(&mut self, timeout: Timeout) {
        self.hold_until = timeout.limit().and_then(|limit| Instant::now().checked_add(limit / 2));
        (self.was_full, self.free_since, self.paused_for) = (false, None, self.paused_for.saturating_sub(1));
    }

    /// Whether the sender should leave its `free` slots for now.
    pub(super) fn should_wait(&mut self, free: usize, now: Instant) -> bool {
        self.was_full |= free == 0;
        let is_late = self.hold_until.is_some_and(|until| now >= until);
        if !self.was_full || !(1..self.group).contains(&free) || self.paused_for > 0 || is_late {
            return false;
        }
        let expired = now - *self.free_since.get_or_insert(now) >= LATENCY_BUDGET;
        if expired && free == 1 {
            self.paused_for = PAUSE;
        }
        !expired
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// What a sender decides in one wait, in which it sees so many free slots at so many microseconds.
    fn waits(refill: &mut Refill, timeout: Timeout, seen: &[(usize, u64)]) -> Vec<bool> {
        let start = Instant::now();
        refill.begin_wait(timeout);
        seen.iter().map(|&(free, at)| refill.should_wait(free, start + Duration::from_micros(at))).collect()
    }

    #[test]
    fn a_sender_that_found_the_ring_full_waits_for_half_of_it() {
        let mut refill = Refill::new(8, Delivery::Fifo, true);
        assert_eq!(
            waits(&mut refill, Timeout::Never, &[(0, 0), (1, 50), (3, 200), (4, 300)]),
            [false, true, true, false]
        );
        assert_eq!(waits(&mut refill, Timeout::Never, &[(3, 0)]), [false]);
        assert_eq!(waits(&mut refill, Timeout::After(Duration::MAX), &[(0, 0), (1, 50)]), [false, true]);
        let short = Timeout::After(Duration::from_millis(1));
        assert_eq!(waits(&mut refill, short, &[(0, 0), (1, 50), (1, 1500)]), [false, true, false]);
    }

    #[test]
    fn a_receiver_that_returns_no_second_slot_holds_the_sender_up_once() {
        let mut refill = Refill::new(8, Delivery::Fifo, true);
        assert_eq!(waits(&mut refill, Timeout::Never, &[(0, 0), (1, 50), (1, 2050)]), [false, true, false]);
        assert_eq!(waits(&mut refill, Timeout::Never, &[(0, 0), (1, 50)]), [false, false]);
    }
}
