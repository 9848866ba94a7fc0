//! The program is the process: its arguments, streams, signals and status are its own.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::ExitStatusExt;

use anyhow::{Result, ensure};
use glshare_testkit::library::Library;
use glshare_testkit::once;
use glshare_testkit::suite::{Suite, only_if};

use crate::programs::workshop;
use crate::run::Run;
use crate::workshop::prefix;

pub fn add(suite: &mut Suite) {
    once!(
        suite,
        arguments_arrive_unchanged,
        standard_streams_carry_only_the_programs_bytes,
        a_closed_stream_stays_closed,
        the_exit_status_is_the_programs,
        signals_go_to_the_program_itself,
        sigpipe_keeps_its_disposition,
        a_program_that_cannot_start_gives_the_shells_statuses,
        the_users_libraries_stay_on_the_loaders_lists,
        nested_runs_change_nothing,
        without_a_driver_programs_run_as_they_would_alone,
    );
}

fn arguments_arrive_unchanged() -> Result<()> {
    let arguments = [&b"two words"[..], b"", b"--check", b"--help", b"--", b"$HOME *", b"caf\xe9\xff\n"];
    let program = Run::new("printf").args([r"%s\0"]).args(arguments.map(OsStr::from_bytes));
    let outcome = program.layered()?.succeed()?;
    ensure!(outcome.stdout == [&arguments.join(&0)[..], &[0]].concat(), "they changed: {outcome}");
    let outcome = Run::shell(r#"echo "$0""#).layered()?.succeed()?;
    ensure!(outcome.text() == "sh\n", "its own name changed: {outcome}");
    Ok(())
}

fn standard_streams_carry_only_the_programs_bytes() -> Result<()> {
    let bytes: Vec<u8> = (0..=255).cycle().take(100_000).collect();
    let outcome = Run::shell("cat; echo complaint >&2").input(&bytes).layered()?.succeed()?;
    ensure!(outcome.stdout == bytes, "stdout has {} other bytes", outcome.stdout.len());
    ensure!(outcome.stderr == "complaint\n", "stderr has {:?}", outcome.stderr);
    Ok(())
}

fn the_exit_status_is_the_programs() -> Result<()> {
    for status in [0, 1, 42, 255] {
        let program = Run::shell(&format!("exit {status}"));
        for outcome in [program.clone().layered()?.finish()?, program.checked()?.finish()?] {
            ensure!(outcome.status.code() == Some(status), "expected {status}: {outcome}");
        }
    }
    Ok(())
}

fn signals_go_to_the_program_itself() -> Result<()> {
    for signal in [libc::SIGTERM, libc::SIGKILL] {
        let outcome = Run::shell(&format!("echo $$; kill -{signal} $$")).checked()?.finish()?;
        ensure!(outcome.text() == format!("{}\n", outcome.pid), "it is not the process that was started: {outcome}");
        ensure!(outcome.status.signal() == Some(signal), "expected signal {signal}: {outcome}");
    }
    Ok(())
}

/// Rust ignores the signal before `main`, and restores the default before `exec`. Either would show.
fn sigpipe_keeps_its_disposition() -> Result<()> {
    let program = Run::shell("kill -PIPE $$; echo survived").layered()?;
    let outcome = program.finish()?;
    ensure!(outcome.status.signal() == Some(libc::SIGPIPE), "the default is to die: {outcome}");
    let outcome = program.inside(Run::shell(r#"trap '' PIPE; exec "$0" "$@""#)).finish()?;
    ensure!(outcome.text() == "survived\n", "the parent ignored it: {outcome}");
    Ok(())
}

fn a_program_that_cannot_start_gives_the_shells_statuses() -> Result<()> {
    for (program, status) in [("no-such-program".into(), 127), (workshop().path("gl.h"), 126)] {
        let outcome = Run::new(&program).layered()?.finish()?;
        let named = outcome.stderr.contains(&*program.to_string_lossy());
        ensure!(outcome.status.code() == Some(status) && named, "expected {status} and its name: {outcome}");
    }
    Ok(())
}

fn the_users_libraries_stay_on_the_loaders_lists() -> Result<()> {
    let mut folders = Library::Same.path()?;
    folders.push(":/some/libraries");
    let program = Run::shell(r#"echo "$LD_LIBRARY_PATH"; echo "$LD_PRELOAD""#).env("LD_LIBRARY_PATH", &folders);
    let outcome = program.env("LD_PRELOAD", "libm.so.6").layered()?.succeed()?;
    let text = outcome.text();
    let (path, preloaded) = text.split_once('\n').unwrap_or_default();
    ensure!(path.contains(&*folders.to_string_lossy()) && preloaded.contains("libm.so.6"), "one is lost: {outcome}");
    Ok(())
}

/// A descriptor that the parent closed is not replaced by /dev/null.
fn a_closed_stream_stays_closed() -> Result<()> {
    let program = Run::shell("if true 2>/dev/null 3<&0; then echo open; else echo closed; fi").layered()?;
    ensure!(program.succeed()?.text() == "open\n", "the shell cannot tell");
    let outcome = program.inside(Run::shell(r#"exec "$0" "$@" <&-"#)).finish()?;
    ensure!(outcome.text() == "closed\n", "it was opened: {outcome}");
    Ok(())
}

fn nested_runs_change_nothing() -> Result<()> {
    let outcome = Run::shell("cat; exit 7").input(b"through").layered()?.layered()?.layered()?.finish()?;
    let same = outcome.status.code() == Some(7) && outcome.text() == "through" && outcome.stderr.is_empty();
    ensure!(same, "it changed: {outcome}");
    Ok(())
}

/// A program that can do without CUDA must get an error that it can handle.
fn without_a_driver_programs_run_as_they_would_alone() -> Result<()> {
    prefix()?;
    let without = |program: Run| anyhow::Ok(program.env("LD_LIBRARY_PATH", Library::System.path()?));
    let program = without(Run::new(workshop().cc("optional", "driver_api.c", &[])?).args(["libcuda.so.1"]))?;
    only_if(program.finish()?.text().contains("no driver"), "a machine without NVIDIA's driver")?;

    let outcome = without(Run::new("echo").args(["ran"]))?.layered()?.succeed()?;
    ensure!(outcome.text() == "ran\n", "it did not run: {outcome}");
    let outcome = program.layered()?.finish()?;
    ensure!(outcome.status.code() == Some(1) && outcome.text().starts_with("start: FAILED"), "no error: {outcome}");
    Ok(())
}
