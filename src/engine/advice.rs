//! Notices a program that keeps paying two round trips a frame where one would do, so that the log can say so.
//!
//! The library cannot see where a frame ends. But a program that maps two things in a frame maps the second right after
//! it has unmapped the first, while the drawing and the swap leave a far longer gap. So a hand-off counts as needless if
//! it follows other objects' hand-off unusually soon, and does not wait for GL to use what that one wrote.

use std::time::{Duration, Instant};

/// Hand-offs are judged this many at a time.
const WINDOW: u32 = 128;
/// So many windows in a row must show the habit, which a single pause of the program cannot bring about.
const WINDOWS_NEEDED: u32 = 3;

pub(super) const ADVICE: &str = "this program hands objects to the device twice or more in each frame, and pays the \
    GPU's round trip each time, where once would do. Map them in one batch, put them in the ping-pong's frame, or take \
    them along with `advance_with` (in C, pass them to glshare_ping_pong_advance; in Python, to `advance`, or use \
    the device's `map`, `write` or `read`)";

/// What matters here about one hand-off.
#[derive(Clone, Copy)]
pub(super) struct Trip {
    /// It has an object that the last hand-off had too, as each turn of a ping-pong does.
    pub(super) continues: bool,
    pub(super) reads_from_gl: bool,
    pub(super) writes: bool,
}

#[derive(Default)]
pub(super) struct TripCounter {
    last: Option<Trip>,
    last_ended: Option<Instant>,
    /// The mean gap between hand-offs in the last window.
    usual_gap: Duration,
    gaps: Duration,
    trips: u32,
    needless: u32,
    windows: u32,
}

impl TripCounter {
    pub(super) fn has_advised(&self) -> bool {
        self.windows >= WINDOWS_NEEDED
    }

    pub(super) fn ended(&mut self, now: Instant) {
        self.last_ended = Some(now);
    }

    pub(super) fn began(&mut self, trip: Trip, now: Instant) {
        let (Some(last), Some(ended)) = (self.last.replace(trip), self.last_ended.take()) else { return };
        let gap = now.saturating_duration_since(ended);
        let depends_on_last = last.writes && trip.reads_from_gl;
        self.needless += u32::from(!trip.continues && !depends_on_last && gap * 4 < self.usual_gap);
        (self.gaps, self.trips) = (self.gaps + gap, self.trips + 1);
        if self.trips == WINDOW {
            // With two hand-offs a frame, half of them are needless.
            let windows = if self.needless * 5 >= WINDOW * 2 { self.windows + 1 } else { 0 };
            *self = Self { last: self.last, usual_gap: self.gaps / WINDOW, windows, ..Self::default() };
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const fn trip(reads_from_gl: bool) -> Trip {
        Trip { continues: false, reads_from_gl, writes: true }
    }

    /// Whether a loop gets the advice. Each of its hand-offs comes that many microseconds after the last has ended.
    fn is_advised(frames: impl Iterator<Item = (Trip, u64)>) -> bool {
        let (mut counter, mut now) = (TripCounter::default(), Instant::now());
        frames.take(5000).any(|(trip, gap)| {
            now += Duration::from_micros(gap);
            counter.began(trip, now);
            counter.ended(now);
            counter.has_advised()
        })
    }

    #[test]
    fn a_second_independent_hand_off_in_each_frame_is_noticed() {
        assert!(is_advised([(trip(false), 400), (trip(false), 2)].into_iter().cycle()));
        assert!(is_advised([(trip(true), 16_000), (trip(false), 900)].into_iter().cycle()));
    }

    #[test]
    fn a_hand_off_that_reads_what_gl_made_of_the_last_is_needed() {
        assert!(!is_advised([(trip(false), 16_000), (trip(true), 100)].into_iter().cycle()));
    }

    #[test]
    fn a_lone_ping_pong_is_never_advised_against_however_uneven_its_pace() {
        let turn = Trip { continues: true, ..trip(false) };
        assert!(!is_advised([(turn, 400), (turn, 2)].into_iter().cycle()));
    }

    #[test]
    fn one_hand_off_a_frame_is_never_advised_against_even_after_a_pause() {
        let double_buffered = |frame: usize| (trip(false), if frame % 1000 == 500 { 5_000_000 } else { 60 });
        assert!(!is_advised((0..).map(double_buffered)));
    }
}
