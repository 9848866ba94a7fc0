//! Runs cases on every device and route, and reports one that lacks its hardware as skipped.
//!
//! `GLSHARE_REQUIRE_GPU=1` makes that a failure. `GLSHARE_TEST_ROUTES=staged` lists the routes that a machine is
//! expected to have, where that is not all.

use std::fmt;
use std::process::{Command, ExitCode};

use anyhow::{Result, bail, ensure};
use glshare::{Error, ErrorKind, Route};
use libtest_mimic::{Arguments, Completion, Trial};

use crate::driver::TestDriver;
use crate::rig::{Rig, TestDevice};

/// A case returns this as its error to be reported as skipped.
#[derive(Debug)]
pub enum Skip {
    /// A GPU machine would run it.
    NoHardware(String),
    /// It is about another kind of GL, route or driver than this run has.
    NotHere(String),
}

impl fmt::Display for Skip {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (Self::NoHardware(reason) | Self::NotHere(reason)) = self;
        f.write_str(reason)
    }
}

impl std::error::Error for Skip {}

/// Skips the case, as being about something else than this run has, unless the condition holds.
pub fn only_if(condition: bool, needs: &str) -> Result<()> {
    if condition { Ok(()) } else { bail!(Skip::NotHere(format!("needs {needs}"))) }
}

/// Fails unless the call failed with this kind of error, and in these words.
#[track_caller]
pub fn refused<T>(result: Result<T, Error>, kind: ErrorKind, words: &str) -> Result<()> {
    let at = std::panic::Location::caller();
    let Err(error) = result else { bail!("{at}: the call succeeded, where {kind:?} was expected") };
    ensure!(
        error.kind() == kind && error.to_string().contains(words),
        "{at}: expected {kind:?}: {words}; got {error:?}"
    );
    Ok(())
}

/// The test driver, or a skip.
pub fn test_driver() -> Result<&'static TestDriver> {
    TestDriver::get().ok_or_else(|| Skip::NotHere("needs the test driver".into()).into())
}

pub fn gpu_is_required() -> bool {
    std::env::var("GLSHARE_REQUIRE_GPU").is_ok_and(|value| value == "1")
}

/// Whether this run is expected to have the route.
pub fn expects(route: Route) -> bool {
    let Ok(names) = std::env::var("GLSHARE_TEST_ROUTES") else { return true };
    // A misspelt name would leave out that route's cases, and the run would pass.
    let named = |name: &str| {
        let found = Route::ALL.iter().find(|known| known.to_string() == name);
        *found.unwrap_or_else(|| panic!("GLSHARE_TEST_ROUTES has {name:?}, which is not a route"))
    };
    names.split(',').map(named).filter(|&listed| listed == route).count() > 0
}

#[derive(Default)]
pub struct Suite {
    cases: Vec<Trial>,
    /// The cases that each start a process of their own. They run last: see `add_alone`.
    alone: Vec<Trial>,
}

impl Suite {
    /// Adds a case that sets up what it needs.
    pub fn add(&mut self, name: impl Into<String>, case: impl FnOnce() -> Result<()> + Send + 'static) {
        self.cases.push(trial(name, case));
    }

    /// Adds a case that runs in a process of its own, because it spoils the process or needs a fresh one.
    ///
    /// It runs after all other cases. It may make a kernel fault, after which an H200 hangs in some blits of depth, in
    /// every process.
    pub fn add_alone(&mut self, name: impl Into<String>, case: impl FnOnce() -> Result<()> + Send + 'static) {
        const IS_CHILD: &str = "GLSHARE_TEST_ALONE";
        let name = name.into();
        if std::env::var_os(IS_CHILD).is_some() {
            return self.add(name, case);
        }
        self.alone.push(trial(name.clone(), move || {
            let output = Command::new(std::env::current_exe()?).args(["--exact", &name]).env(IS_CHILD, "1").output()?;
            let [said, complained] = [&output.stdout, &output.stderr].map(|text| String::from_utf8_lossy(text));
            ensure!(output.status.success(), "the process ended with {}:\n{said}{complained}", output.status);
            let verdict = said.lines().find_map(|line| line.split_once(" ... ")).map_or("", |(_, verdict)| verdict);
            match verdict.strip_prefix("ignored") {
                Some(reason) => bail!(Skip::NotHere(reason.trim_start_matches([',', ' ']).into())),
                None => ensure!(said.contains(" 1 passed"), "the process did not run the case:\n{said}"),
            }
            Ok(())
        }));
    }

    /// Adds a case for each of a device's routes.
    pub fn add_routes<D: TestDevice>(&mut self, name: &str, case: fn(&Rig<D>) -> Result<()>) {
        for &route in D::ROUTES.iter().filter(|&&route| expects(route)) {
            self.add(format!("{name}::{}::{route}", D::NAME), move || case(&Rig::open(route)?));
        }
    }

    /// Runs the cases one at a time, since the test driver's state and the process's descriptors are shared.
    pub fn run(self) -> ExitCode {
        if gpu_is_required() && TestDriver::get().is_some() {
            eprintln!("GLSHARE_REQUIRE_GPU=1, but libcuda is the test driver");
            return ExitCode::FAILURE;
        }
        let cases = self.cases.into_iter().chain(self.alone).collect();
        libtest_mimic::run(&Arguments { test_threads: Some(1), ..Arguments::from_args() }, cases).exit_code()
    }
}

fn trial(name: impl Into<String>, case: impl FnOnce() -> Result<()> + Send + 'static) -> Trial {
    Trial::ignorable_test(name, || judge(case()).map_err(|error| format!("{error:?}").into()))
}

fn judge(result: Result<()>) -> Result<Completion> {
    let driver = TestDriver::get();
    if let Some(driver) = driver {
        driver.fail_after(0, 0);
        driver.drop_waits(false);
        let violations = driver.take_violations();
        ensure!(violations.is_empty(), "the driver's contracts were broken:\n{violations}\nThe case gave {result:?}");
    }
    match result.map_err(anyhow::Error::downcast::<Skip>) {
        Ok(()) => Ok(Completion::Completed),
        // The test driver has all that a GPU has, so a skip there would hide a fault.
        Err(Ok(Skip::NoHardware(reason))) if gpu_is_required() || driver.is_some() => {
            bail!("a GPU is required: {reason}")
        }
        Err(Ok(skip)) => Ok(Completion::ignored_with(skip.to_string())),
        Err(Err(error)) => Err(error),
    }
}

/// Adds generic cases, `fn case<D: TestDevice>(rig: &Rig<D>) -> Result<()>`, for every device and route.
#[macro_export]
macro_rules! on_every_route {
    ($suite:expr, $($case:ident),+ $(,)?) => {$(
        $suite.add_routes::<glshare::Host>($crate::case_name!($case), $case);
        $suite.add_routes::<glshare::Cuda>($crate::case_name!($case), $case);
        $suite.add_routes::<glshare::OpenCl>($crate::case_name!($case), $case);
    )+};
}

/// Adds cases, `fn case(rig: &Rig<Cuda>) -> Result<()>`, for each of CUDA's routes.
#[macro_export]
macro_rules! on_cuda_routes {
    ($suite:expr, $($case:ident),+ $(,)?) => {$($suite.add_routes::<glshare::Cuda>($crate::case_name!($case), $case);)+};
}

/// Adds cases, `fn case(rig: &Rig<OpenCl>) -> Result<()>`, for each of OpenCL's routes.
#[macro_export]
macro_rules! on_opencl_routes {
    ($suite:expr, $($case:ident),+ $(,)?) => {$($suite.add_routes::<glshare::OpenCl>($crate::case_name!($case), $case);)+};
}

/// Adds cases, `fn case() -> Result<()>`, that run once.
#[macro_export]
macro_rules! once {
    ($suite:expr, $($case:ident),+ $(,)?) => {$($suite.add($crate::case_name!($case), $case);)+};
}

/// Adds cases, `fn case() -> Result<()>`, that each run in a process of their own.
#[macro_export]
macro_rules! alone {
    ($suite:expr, $($case:ident),+ $(,)?) => {$($suite.add_alone($crate::case_name!($case), $case);)+};
}

/// A case's module and name, without the crate.
#[macro_export]
macro_rules! case_name {
    ($case:ident) => {
        concat!(module_path!(), "::", stringify!($case)).split_once("::").map_or("", |(_, name)| name)
    };
}
