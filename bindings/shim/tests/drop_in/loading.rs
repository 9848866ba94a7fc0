//! However a program finds the driver, the layer gets its calls, or says that it did not.

use std::ffi::OsStr;
use std::fs;

use anyhow::{Result, ensure};
use glshare_testkit::once;
use glshare_testkit::suite::Suite;

use crate::interop::{OBJECTS, steps};
use crate::programs::{DriverApi, Gl, driver_path, workshop};
use crate::run::Run;
use crate::workshop::{glshare, prefix};

/// The ways of `driver.c`, other than `dlsym` of the plain names.
const WAYS: [&str; 8] = [
    "ptsz-symbols",
    "lookup1",
    "lookup2",
    "ptsz-lookup1",
    "lookup1-through-2",
    "lookup2-through-1",
    "lookup2-through-2",
    "ptsz-lookup2-through-2",
];
const LAYER: &str = "libglshare_shim.so";

pub fn add(suite: &mut Suite) {
    once!(
        suite,
        a_linked_program_is_served,
        the_unversioned_name_is_served,
        every_lookup_is_counted_when_passed_through,
        every_lookup_gives_the_whole_emulated_api,
        a_runpath_does_not_bypass_the_layer,
        an_rpath_does_not_bypass_the_layer,
        an_absolute_path_does_not_bypass_the_layer_in_silence,
        the_drivers_own_handles_pass_through_emulation,
        a_batch_may_mix_the_drivers_handles_with_emulated_ones,
        a_child_of_a_nested_run_is_served_once,
        the_layer_is_found_beside_a_moved_program,
        a_missing_layer_is_named,
    );
}

/// Two registrations and twenty maps.
fn kernels(build: DriverApi, library: impl AsRef<OsStr>) -> Result<Run> {
    Ok(Run::new(build.program()?).args([library]).args(["kernels"]))
}

fn is_served(program: Run) -> Result<()> {
    program.emulated()?.checked()?.succeed()?.expect_counts(2, 20)
}

fn a_linked_program_is_served() -> Result<()> {
    let program = Run::new(DriverApi::Linked.program()?).args([""]).args(OBJECTS).args(["gl_contexts"]);
    program.emulated()?.checked()?.succeed()?.expect_staging(true)
}

fn the_unversioned_name_is_served() -> Result<()> {
    is_served(kernels(DriverApi::Dlopen, "libcuda.so")?)
}

fn every_lookup_is_counted_when_passed_through() -> Result<()> {
    let program = steps(&WAYS.map(|way| [way, "kernels"]).concat())?.on(Gl::Native.required()?);
    program.checked()?.succeed()?.expect_counts(2 * WAYS.len() as u64, 20 * WAYS.len() as u64)
}

fn every_lookup_gives_the_whole_emulated_api() -> Result<()> {
    let program = steps(&WAYS.map(|way| [&[way][..], &OBJECTS].concat()).concat())?;
    program.args(["gl_contexts"]).emulated()?.checked()?.succeed()?.expect_staging(true)
}

fn a_runpath_does_not_bypass_the_layer() -> Result<()> {
    is_served(kernels(DriverApi::Runpath, "")?)
}

fn an_rpath_does_not_bypass_the_layer() -> Result<()> {
    is_served(kernels(DriverApi::Rpath, "")?)
}

/// A program that gets past the layer runs as it would alone.
fn an_absolute_path_does_not_bypass_the_layer_in_silence() -> Result<()> {
    let gl = Gl::Native.if_possible()?;
    let outcome = kernels(DriverApi::Dlopen, driver_path()?)?.on(gl).checked()?.finish()?;
    if outcome.mentions("intercepted") == 0 {
        ensure!(outcome.status.success(), "it failed: {outcome}");
        return outcome.expect_counts(2, 20);
    }
    ensure!(outcome.status.code() == Some((gl == Gl::Foreign).into()), "it did not run as it would alone: {outcome}");
    Ok(())
}

/// One part of a program registers with the driver itself, and another maps through the layer.
fn uses_the_drivers_own_handle(step: &str) -> Result<()> {
    let gl = Gl::Native.required()?;
    let direct = format!("then={}", driver_path()?.display());
    let program = steps(&[&direct, "keep", "then=libcuda.so.1", "buffers", step])?;
    program.on(gl).env("GLSHARE_ROUTE", "staged").checked()?.succeed()?.expect_staging(true)
}

fn the_drivers_own_handles_pass_through_emulation() -> Result<()> {
    uses_the_drivers_own_handle("use_kept")
}

fn a_batch_may_mix_the_drivers_handles_with_emulated_ones() -> Result<()> {
    uses_the_drivers_own_handle("mix_kept")
}

fn a_child_of_a_nested_run_is_served_once() -> Result<()> {
    let child = kernels(DriverApi::Dlopen, "libcuda.so.1")?.inside(Run::shell(r#""$0" "$@"; exit $?"#));
    let outcome = child.emulated()?.checked()?.layered()?.succeed()?;
    // The shell may add a report of its own.
    let busy = |noun| outcome.counts(noun).into_iter().filter(|&count| count > 0).collect::<Vec<_>>();
    ensure!(busy("registration") == [2] && busy("map") == [20], "expected one report of the child's work: {outcome}");
    Ok(())
}

/// A copy of `glshare` by itself in a new folder, and the start of a command line for it.
fn moved_glshare(folder: &str) -> Result<Run> {
    let (program, folder) = (glshare()?, workshop().path(folder));
    fs::create_dir(&folder)?;
    fs::copy(program, folder.join("glshare"))?;
    Ok(Run::new(folder.join("glshare")).args(["run", "--check", "--"]))
}

/// The loader splits some of its lists at spaces.
fn the_layer_is_found_beside_a_moved_program() -> Result<()> {
    let program = kernels(DriverApi::Dlopen, "libcuda.so.1")?.emulated()?.inside(moved_glshare("a new place")?);
    fs::copy(prefix()?.join("lib/glshare").join(LAYER), workshop().path("a new place").join(LAYER))?;
    program.succeed()?.expect_counts(2, 20)
}

fn a_missing_layer_is_named() -> Result<()> {
    let outcome = Run::shell("echo ran").inside(moved_glshare("lonely")?).finish()?;
    let refused = outcome.status.code().is_some_and(|code| code != 0) && outcome.stdout.is_empty();
    ensure!(refused && outcome.stderr.contains(LAYER), "expected an error that names the file: {outcome}");
    Ok(())
}
