//! How many frames a ping-pong computes in one turn.

use std::time::{Duration, Instant};

use crate::engine::ring::LATENCY_BUDGET;
use crate::types::{Result, ensure};

/// How many frames [`PingPong::advance`](crate::PingPong::advance) computes at a time.
///
/// A burst of K frames costs one round trip of the GPU in place of K. The price is that a frame is computed up to K − 1
/// frames before it is drawn, so it reacts to input that much later. The default is a budget of 2 ms.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Burst {
    /// As many as the loop draws within this time, up to the ping-pong's depth. A loop whose frames take longer than
    /// the budget, such as one at 60 Hz, computes each frame just before it is drawn.
    ///
    /// It is also one frame at a time where a burst would not pay: on the `Staged` route, after
    /// [`front_mut`](crate::PingPong::front_mut), and while other objects are taken along.
    Budget(Duration),
    /// Always this many, from 1 to 256, whatever the depth.
    Frames(usize),
}

impl Burst {
    pub(crate) fn check(self) -> Result<()> {
        if let Self::Frames(frames) = self {
            ensure!((1..=256).contains(&frames), InvalidArgument, "a burst has 1 to 256 frames, not {frames}");
        }
        Ok(())
    }
}

impl Default for Burst {
    fn default() -> Self {
        Self::Budget(LATENCY_BUDGET)
    }
}

/// Follows the loop's pace, and decides the length of each burst.
#[derive(Default)]
pub(super) struct BurstLength {
    burst: Burst,
    /// When the last burst began, and its length.
    last: Option<(Instant, usize)>,
    /// The time that a frame is expected to take.
    frame_time: Option<Duration>,
}

impl BurstLength {
    pub(super) fn new(burst: Burst) -> Result<Self> {
        burst.check().map(|()| Self { burst, ..Self::default() })
    }

    /// The length of the longest burst in a ping-pong of this depth.
    pub(super) fn longest(&self, depth: usize) -> usize {
        if let Burst::Frames(frames) = self.burst { frames } else { depth }
    }

    /// The length of the burst that begins now. Under a budget it is no more than `most`.
    pub(super) fn next(&mut self, most: usize) -> usize {
        self.next_at(Instant::now(), most)
    }

    /// Leaves the time since `next` out of the loop's pace, because it went into making slots.
    pub(super) fn restart_clock(&mut self) {
        self.last = self.last.map(|(_, frames)| (Instant::now(), frames));
    }

    fn next_at(&mut self, now: Instant, most: usize) -> usize {
        let Burst::Budget(budget) = self.burst else { return self.longest(most) };
        // A loop that is paced by the display runs a few quick frames whenever it starts or catches up, and a burst then
        // would add lag for as long as it lasts. So the estimate starts slow and rises at once, but falls only gradually.
        let slow = budget.saturating_mul(4);
        let expected = self.frame_time.unwrap_or(slow);
        let frame_time = self.last.map_or(expected, |(began, frames)| {
            let measured = (now.saturating_duration_since(began) / frames as u32).min(slow);
            if measured > expected { measured } else { expected - (expected - measured) / 4 }
        });
        let ahead = budget.as_nanos() / frame_time.as_nanos().max(1);
        let frames = ahead.min(most as u128 - 1) as usize + 1;
        (self.last, self.frame_time) = (Some((now, frames)), Some(frame_time));
        frames
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The bursts of a loop at depth 8, in which each burst's frames take the given number of microseconds.
    fn bursts(burst: Burst, frame_times: impl IntoIterator<Item = u64>) -> Vec<usize> {
        let (mut length, mut now) = (BurstLength::new(burst).unwrap(), Instant::now());
        let next = |micros| {
            let frames = length.next_at(now, 8);
            now += Duration::from_micros(micros) * frames as u32;
            frames
        };
        frame_times.into_iter().map(next).collect()
    }

    #[test]
    fn a_loop_at_a_displays_pace_never_computes_ahead() {
        for period in [16_667, 6_944, 4_167] {
            let catching_up =
                [100; 3].into_iter().chain([period; 20]).chain([50_000, 100, 100, 100]).chain([period; 5]);
            assert!(bursts(Burst::default(), catching_up).iter().all(|&frames| frames == 1));
        }
    }

    #[test]
    fn a_quick_loop_computes_as_far_ahead_as_the_budget_and_the_depth_allow() {
        assert_eq!(bursts(Burst::default(), [100; 40]).last(), Some(&8));
        assert_eq!(bursts(Burst::default(), [600; 40]).last(), Some(&4));
        assert_eq!(bursts(Burst::Budget(Duration::ZERO), [1; 40]), [1; 40]);
        assert_eq!(bursts(Burst::Budget(Duration::MAX), [16_667; 40]).last(), Some(&8));
    }

    #[test]
    fn a_loop_that_slows_down_stops_at_once() {
        assert_eq!(bursts(Burst::default(), [100; 40].into_iter().chain([16_667; 3]))[40..], [8, 1, 1]);
    }

    #[test]
    fn a_fixed_length_ignores_the_pace() {
        assert_eq!(bursts(Burst::Frames(12), [16_667; 3]), [12; 3]);
    }
}
