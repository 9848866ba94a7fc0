//! Runs a program to its end, alone or under `glshare run`, and judges what it printed.

use std::ffi::{OsStr, OsString};
use std::fmt;
use std::io::{Read, Seek, Write};
use std::process::{Command, ExitStatus};
use std::time::{Duration, Instant};

use anyhow::{Context as _, Result, ensure};

use crate::programs::Gl;
use crate::workshop::glshare;

/// Python's first import of PyTorch can take this long on a cold disk.
const PATIENCE: Duration = Duration::from_secs(60);

/// A command line, built from the inside out.
#[derive(Clone, Default)]
pub struct Run {
    words: Vec<OsString>,
    environment: Vec<(&'static str, OsString)>,
    input: Vec<u8>,
}

impl Run {
    pub fn new(program: impl AsRef<OsStr>) -> Self {
        Self::default().args([program])
    }

    pub fn shell(script: &str) -> Self {
        Self::new("sh").args(["-c", script])
    }

    pub fn args(mut self, words: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Self {
        self.words.extend(words.into_iter().map(|word| word.as_ref().to_owned()));
        self
    }

    pub fn env(mut self, name: &'static str, value: impl AsRef<OsStr>) -> Self {
        self.environment.push((name, value.as_ref().to_owned()));
        self
    }

    pub fn input(self, input: &[u8]) -> Self {
        Self { input: input.to_vec(), ..self }
    }

    /// Makes the whole command the last arguments of another.
    pub fn inside(self, outer: Self) -> Self {
        Self { words: [outer.words, self.words].concat(), ..self }
    }

    pub fn layered(self) -> Result<Self> {
        Ok(self.inside(Self::new(glshare()?).args(["run", "--"])))
    }

    pub fn checked(self) -> Result<Self> {
        Ok(self.inside(Self::new(glshare()?).args(["run", "--check", "--"])))
    }

    /// Tells the test driver which part to play. A real driver takes no notice.
    pub fn on(self, gl: Gl) -> Self {
        self.env("GLSHARE_TEST_DRIVER", if gl == Gl::Foreign { "foreign-gl" } else { "" })
    }

    /// Has the layer emulate: of its own accord if GL can be foreign, and otherwise because it is told to.
    pub fn emulated(self) -> Result<Self> {
        Ok(match Gl::Foreign.if_possible()? {
            Gl::Foreign => self.on(Gl::Foreign),
            Gl::Native => self.env("GLSHARE_ROUTE", "staged"),
        })
    }

    pub fn finish(&self) -> Result<Outcome> {
        let [mut stdin, stdout, stderr] = [tempfile::tempfile()?, tempfile::tempfile()?, tempfile::tempfile()?];
        stdin.write_all(&self.input)?;
        stdin.rewind()?;
        let mut command = Command::new(&self.words[0]);
        command.args(&self.words[1..]).env_remove("GLSHARE_ROUTE").env_remove("GLSHARE_TEST_DRIVER");
        command.envs(self.environment.iter().cloned());
        command.stdin(stdin).stdout(stdout.try_clone()?).stderr(stderr.try_clone()?);

        let (start, mut child) = (Instant::now(), command.spawn().with_context(|| format!("{command:?}"))?);
        while child.try_wait()?.is_none() {
            if start.elapsed() > PATIENCE {
                child.kill()?;
            }
            std::thread::sleep(Duration::from_millis(2));
        }
        let [stdout, stderr] = [stdout, stderr].map(|mut file| {
            let mut bytes = Vec::new();
            file.rewind().and_then(|()| file.read_to_end(&mut bytes)).map(|_| bytes)
        });
        let (status, stderr) = (child.wait()?, String::from_utf8_lossy(&stderr?).into_owned());
        let command = format!("{command:?}");
        Ok(Outcome { command, took: start.elapsed(), pid: child.id(), status, stdout: stdout?, stderr })
    }

    /// Runs a correct program, which must succeed and break no rule of the test driver.
    pub fn succeed(&self) -> Result<Outcome> {
        let outcome = self.finish()?;
        ensure!(outcome.status.success(), "it failed: {outcome}");
        ensure!(!outcome.stderr.contains("test driver: violation"), "the driver's contracts were broken: {outcome}");
        Ok(outcome)
    }
}

pub struct Outcome {
    command: String,
    took: Duration,
    pub pid: u32,
    pub status: ExitStatus,
    pub stdout: Vec<u8>,
    pub stderr: String,
}

impl Outcome {
    pub fn text(&self) -> String {
        String::from_utf8_lossy(&self.stdout).into_owned()
    }

    /// The layer's lines, without their prefix.
    pub fn remarks(&self) -> Vec<&str> {
        self.stderr.lines().filter_map(|line| line.strip_prefix("glshare: ")).collect()
    }

    /// How many of the layer's lines have these words.
    pub fn mentions(&self, words: &str) -> usize {
        self.remarks().iter().filter(|line| line.contains(words)).count()
    }

    /// Each number that the layer put before this word.
    pub fn counts(&self, noun: &str) -> Vec<u64> {
        let words: Vec<_> = self.remarks().iter().flat_map(|line| line.split([' ', ',', ';', ':', '(', ')'])).collect();
        words.windows(2).filter(|pair| pair[1].starts_with(noun)).filter_map(|pair| pair[0].parse().ok()).collect()
    }

    /// Fails unless `--check` reported staged registrations, or else reported that there were none.
    pub fn expect_staging(&self, staged: bool) -> Result<()> {
        let right = matches!(self.counts("staged")[..], [count] if (count > 0) == staged);
        ensure!(right, "the layer should have {}: {self}", if staged { "emulated" } else { "passed all through" });
        Ok(())
    }

    /// Fails unless `--check` reported these counts, once.
    pub fn expect_counts(&self, registrations: u64, maps: u64) -> Result<()> {
        let right = self.counts("registration") == [registrations] && self.counts("map") == [maps];
        ensure!(right, "expected one report of {registrations} registrations and {maps} maps: {self}");
        Ok(())
    }
}

impl fmt::Display for Outcome {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { command, took, status, stderr, .. } = self;
        write!(f, "{command}\nended after {took:.1?} with {status}\n-- stdout:\n{}-- stderr:\n{stderr}", self.text())
    }
}
