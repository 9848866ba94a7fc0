//! Times `frames.c`. Each contender is a process that stays alive, and runs frames only when it is its turn.

use std::io::{BufRead, BufReader, Lines, Write};
use std::path::Path;
use std::process::{Child, ChildStdout, Command, Stdio};

use anyhow::{Context as _, Result, anyhow, ensure};
use glshare::Route;
use glshare_testkit::driver::TestDriver;
use glshare_testkit::suite::{expects, only_if};

use crate::workshop::{Workshop, glshare, require_cuda};

/// Runs of each contender. They are interleaved, so that a drifting clock affects all alike.
const ROUNDS: usize = 15;
const MICROS_A_RUN: f64 = 80_000.0;
/// The most that a frame may take when passed through, as a multiple of its time alone.
const GOAL: f64 = 1.02;

struct Contender {
    name: &'static str,
    goal: Option<f64>,
    child: Child,
    lines: Lines<BufReader<ChildStdout>>,
    renderer: String,
    frames: u32,
    times: Vec<f64>,
}

impl Contender {
    /// Starts it and warms it up.
    fn start(name: &'static str, goal: Option<f64>, command: &mut Command) -> Result<Self> {
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?;
        let lines = BufReader::new(child.stdout.take().context("no stdout")?).lines();
        let mut this = Self { name, goal, child, lines, renderer: String::new(), frames: 3, times: Vec::new() };
        this.renderer = this.line()?;
        ensure!(this.renderer.starts_with("GL: "), "{name}: {}", this.renderer);
        for _ in 0..3 {
            this.frames = (MICROS_A_RUN / this.run()?).clamp(2.0, 1000.0) as u32;
        }
        Ok(this)
    }

    fn line(&mut self) -> Result<String> {
        match self.lines.next() {
            Some(line) => Ok(line?),
            None => Err(anyhow!("{} ended with {}", self.name, self.child.wait()?)),
        }
    }

    /// The microseconds of a frame. The program gives them only if every pixel was right.
    fn run(&mut self) -> Result<f64> {
        writeln!(self.child.stdin.as_ref().context("no stdin")?, "{}", self.frames).context(self.name)?;
        let line = self.line()?;
        line.parse().map_err(|_| anyhow!("{}: {line}", self.name))
    }
}

impl Drop for Contender {
    fn drop(&mut self) {
        // This closes its input, which ends it.
        _ = self.child.wait();
    }
}

fn start_all(program: &Path) -> Result<Vec<Contender>> {
    let layered = |options: &[&str], route| {
        let mut command = Command::new(glshare()?);
        command.arg("run").args(options).arg("--").arg(program).env("GLSHARE_ROUTE", route);
        anyhow::Ok(command)
    };
    if !expects(Route::Registered) {
        return Ok(vec![Contender::start("glshare run, staged (alone, it fails)", None, &mut layered(&[], "auto")?)?]);
    }
    Ok(vec![
        Contender::start("alone", None, &mut Command::new(program))?,
        Contender::start("glshare run", Some(GOAL), &mut layered(&[], "auto")?)?,
        Contender::start("glshare run --check", None, &mut layered(&["--check"], "auto")?)?,
        Contender::start("glshare run, staged", None, &mut layered(&[], "staged")?)?,
    ])
}

pub fn compare() -> Result<()> {
    glshare()?;
    require_cuda()?;
    only_if(TestDriver::get().is_none(), "a real GPU: the test driver's times mean nothing")?;
    let workshop = Workshop::new()?;
    let mut contenders = start_all(&workshop.cc("frames", "frames.c", &["-O2"])?)?;
    for _ in 0..ROUNDS {
        for contender in &mut contenders {
            let time = contender.run()?;
            contender.times.push(time);
        }
    }
    contenders.iter_mut().for_each(|contender| contender.times.sort_by(f64::total_cmp));

    println!("{}", contenders[0].renderer);
    println!("map, kernel, unmap, GL check at 1920x1080: µs a frame, median (least to most) of {ROUNDS} runs");
    let alone = (contenders.len() > 1).then(|| contenders[0].times[ROUNDS / 2]);
    for Contender { name, goal, times, .. } in &contenders {
        let (median, spread) = (times[ROUNDS / 2], format!("({:.1} to {:.1})", times[0], times[ROUNDS - 1]));
        let ratio = alone.map(|alone| median / alone);
        let verdict = ratio.zip(*goal).map_or(String::new(), |(ratio, goal)| {
            format!("goal {goal:.2}x: {}", if ratio <= goal { "met" } else { "MISSED" })
        });
        let ratio = ratio.map_or(String::new(), |ratio| format!("{ratio:.3}x the time"));
        println!("  {name:<40} {median:>8.1} {spread:<22} {ratio}  {verdict}");
    }
    if let Some(folder) = std::env::var_os("GLSHARE_BENCH_OUT") {
        let row = |it: &Contender| serde_json::json!({ "name": it.name, "frame_us": it.times[ROUNDS / 2] });
        let json = serde_json::json!({ "rows": contenders.iter().map(row).collect::<Vec<_>>() });
        std::fs::create_dir_all(&folder)?;
        std::fs::write(Path::new(&folder).join("drop_in.json"), serde_json::to_string_pretty(&json)?)?;
    }
    Ok(())
}
