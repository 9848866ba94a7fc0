//! Times contenders in turn, and prints them beside their baseline.

use std::cell::Cell;
use std::collections::HashMap;
use std::fmt::Write;

use anyhow::{Result, anyhow, ensure};

use crate::latency::Clock;
use crate::report::{self, Point};
use crate::timing::{median_time, percentile, timed};

/// Runs of each contender. They are interleaved, so that a drifting clock affects all alike.
const ROUNDS: usize = 7;
/// How long a run takes, in a table that sets no number of frames.
const RUN_MICROS: f64 = 30_000.0;

/// One way to do a job.
pub struct Contender<'a> {
    name: String,
    /// The speed that it should reach, as a multiple of the baseline's.
    goal: Option<f64>,
    /// The least time that a frame could take, and how many times that it may.
    limit: Option<(f64, f64)>,
    /// The name of an earlier contender, and how many times its time a frame may take.
    rival: Option<(String, f64)>,
    /// The microseconds of a run that it spends asleep, which do not count.
    asleep: Option<&'a Cell<f64>>,
    /// Runs this many frames to their end, on both sides, and checks them.
    run: Box<dyn FnMut(u32) -> Result<()> + 'a>,
    /// What it tells of its frames' starts and ends.
    clock: Option<&'a Clock>,
}

impl<'a> Contender<'a> {
    pub fn new(name: impl Into<String>, run: impl FnMut(u32) -> Result<()> + 'a) -> Self {
        Self { name: name.into(), goal: None, limit: None, rival: None, asleep: None, run: Box::new(run), clock: None }
    }

    /// One that cannot be set up fails when it is run, so that the others are still measured.
    pub fn or_failed(name: &str, make: impl FnOnce(&str) -> Result<Self>) -> Self {
        make(name).unwrap_or_else(|error| Self::new(name, move |_| Err(anyhow!("{error:#}"))))
    }

    /// Its latency at full rate is measured too, in a run of its own.
    pub fn timed_by(self, clock: &'a Clock) -> Self {
        Self { clock: Some(clock), ..self }
    }

    pub fn goal(self, speed: impl Into<Option<f64>>) -> Self {
        Self { goal: speed.into(), ..self }
    }

    pub fn limit(self, micros: Option<f64>, most: f64) -> Self {
        Self { limit: micros.map(|micros| (micros, most)), ..self }
    }

    pub fn at_most(self, times: f64, rival: &str) -> Self {
        Self { rival: Some((rival.into(), times)), ..self }
    }

    pub fn not_counting(self, asleep: &'a Cell<f64>) -> Self {
        Self { asleep: Some(asleep), ..self }
    }

    pub fn run(&mut self, frames: u32) -> Result<()> {
        (self.run)(frames)
    }

    fn frame_time(&mut self, frames: u32) -> Result<f64> {
        self.asleep.map(Cell::take);
        let (micros, ()) = timed(|| self.run(frames))?;
        Ok((micros - self.asleep.map_or(0.0, Cell::take)) / f64::from(frames))
    }

    /// Warms it up, and gives the number of frames for a run. A longer trial counts more of a pipeline's gain.
    fn warm_up(&mut self, frames: Option<u32>) -> Result<u32> {
        if let Some(frames) = frames {
            return self.run(frames).map(|()| frames);
        }
        self.run(1)?;
        (0..2).try_fold(2, |frames, _| Ok(((RUN_MICROS / self.frame_time(frames)?) as u32).clamp(2, 1000)))
    }
}

fn met(holds: bool) -> &'static str {
    if holds { "met" } else { "MISSED" }
}

pub fn verdict(speed: f64, goal: Option<f64>) -> String {
    goal.map_or(String::new(), |goal| format!("goal {goal:.2}x: {}", met(speed >= goal)))
}

/// Contenders at one job. The first is the baseline.
#[must_use]
pub struct Table<'a> {
    title: String,
    point: Option<Point>,
    frames: Option<u32>,
    contenders: Vec<Contender<'a>>,
}

/// The frames in each of a contender's runs, and the runs' times.
type Runs = Result<(u32, Vec<f64>)>;

impl<'a> Table<'a> {
    pub fn new(title: impl Into<String>) -> Self {
        Self { title: title.into(), point: None, frames: None, contenders: Vec::new() }
    }

    pub fn frames(self, frames: u32) -> Self {
        Self { frames: Some(frames), ..self }
    }

    /// Makes it a point of a chart. The latency of a frame by itself is then measured too.
    pub fn at(self, chart: String, axis: &'static str, x: f64) -> Self {
        Self { point: Some(Point { chart, axis, x }), ..self }
    }

    pub fn with(mut self, contenders: impl IntoIterator<Item = Contender<'a>>) -> Self {
        self.contenders.extend(contenders);
        self
    }

    /// Prints each contender's median time a frame, and its speed as a multiple of the baseline's. One that fails drops
    /// out, and is an error once the others have been measured.
    pub fn run(mut self) -> Result<()> {
        let contenders = std::mem::take(&mut self.contenders);
        self.run_heats([contenders])
    }

    /// As `run`, but each contender is made only when the last is gone, for those whose objects would slow the others.
    pub fn run_apart(self, contenders: impl Iterator<Item = Contender<'a>>) -> Result<()> {
        self.run_heats(contenders.map(|contender| vec![contender]))
    }

    fn run_heats(&self, heats: impl IntoIterator<Item = Vec<Contender<'a>>>) -> Result<()> {
        let length = self.frames.map_or(String::new(), |frames| format!(" of {frames}"));
        println!("\n{}: µs a frame, median (least to most) of {ROUNDS} runs{length}", self.title);
        let (mut baseline, mut medians, mut failed) = (None, HashMap::new(), Vec::new());
        for mut contenders in heats {
            let mut results = self.take_turns(&mut contenders);
            let baseline =
                *baseline.get_or_insert_with(|| results[0].as_mut().ok().map(|(_, times)| percentile(times, 0.5)));
            for (contender, result) in contenders.iter_mut().zip(results) {
                if let Some((rival, most)) = &contender.rival {
                    contender.limit = medians.get(rival).map(|&micros| (micros, *most));
                }
                let line = result.and_then(|(frames, mut times)| {
                    medians.insert(contender.name.clone(), percentile(&mut times, 0.5));
                    self.line(contender, frames, times, baseline)
                });
                failed.extend(line.is_err().then(|| contender.name.clone()));
                let line = line.unwrap_or_else(|error| format!("FAILED: {error:#}"));
                println!("  {:<52} {}", contender.name, line.trim_end());
            }
        }
        ensure!(failed.is_empty(), "not measured: {}", failed.join("; "));
        Ok(())
    }

    fn take_turns(&self, contenders: &mut [Contender<'_>]) -> Vec<Runs> {
        let mut results: Vec<Runs> =
            contenders.iter_mut().map(|it| Ok((it.warm_up(self.frames)?, Vec::new()))).collect();
        for _ in 0..ROUNDS {
            for (contender, result) in contenders.iter_mut().zip(&mut results) {
                let Ok((frames, times)) = result else { continue };
                match contender.frame_time(*frames) {
                    Ok(time) => times.push(time),
                    Err(error) => *result = Err(error),
                }
            }
        }
        results
    }

    fn line(
        &self,
        contender: &mut Contender<'_>,
        frames: u32,
        mut times: Vec<f64>,
        baseline: Option<f64>,
    ) -> Result<String> {
        let [least, median, most] = [0.0, 0.5, 1.0].map(|fraction| percentile(&mut times, fraction));
        let mut figures = vec![("frame_us", median), ("least_us", least), ("most_us", most)];
        let mut line = format!("{median:>8.1} {:<22}", format!("({least:.1} to {most:.1})"));
        let speed = baseline.map(|baseline| baseline / median);
        if let Some(speed) = speed {
            figures.push(("speed", speed));
            write!(line, " {speed:>7.3}x ")?;
        }
        if self.point.is_some() {
            let alone = median_time(1, || contender.run(1))?;
            figures.push(("lone_frame_us", alone));
            write!(line, " by itself {alone:>6.0} µs ")?;
        }
        if let Some(clock) = contender.clock {
            let latency = clock.median_latency(|| contender.run(frames))?;
            figures.push(("latency_us", latency));
            write!(line, " latency {latency:>6.0} µs ")?;
        }
        if let Some((limit, most)) = contender.limit {
            figures.push(("limit_us", limit));
            write!(line, " {:.2}x its limit of {limit:.1}: {}", median / limit, met(median <= most * limit))?;
        }
        figures.extend(contender.goal.map(|goal| ("goal", goal)));
        report::record(&self.title, self.point.as_ref(), &contender.name, figures);
        Ok(line + " " + &verdict(speed.unwrap_or(0.0), contender.goal))
    }
}
