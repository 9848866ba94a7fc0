//! `--check`: its counts, and the misuse that it finds.

use anyhow::{Result, ensure};
use glshare_testkit::once;
use glshare_testkit::suite::Suite;

use crate::interop::{steps, whole_api};
use crate::programs::Gl;
use crate::run::Run;

/// The step that makes each mistake, the word that marks its finding, and a name.
const FINDINGS: [(&str, &str, &str); 4] = [
    ("respecified", "storage", "new_storage"),
    ("gone", "deleted", "a_deleted_object"),
    ("flat_as_volume", "target", "a_wrong_target"),
    ("registering_again", "every frame", "registering_every_frame"),
];

pub fn add(suite: &mut Suite) {
    for (gl, how) in [(Gl::Native, "passed_through"), (Gl::Foreign, "emulated")] {
        for (step, word, name) in FINDINGS {
            suite.add(format!("check::{name}_is_found_once::{how}"), move || is_found_once(gl, step, word));
        }
        suite.add(format!("check::a_correct_program_has_no_finding::{how}"), move || has_no_finding(gl));
    }
    once!(suite, counts_and_times_are_printed_at_exit, a_program_without_interop_is_told_so);
}

fn is_found_once(gl: Gl, step: &str, word: &str) -> Result<()> {
    let outcome = steps(&[step])?.on(gl.required()?).checked()?.finish()?;
    ensure!(outcome.status.success(), "it failed: {outcome}");
    ensure!(outcome.mentions(word) == 1, "expected one line with {word:?}: {outcome}");
    Ok(())
}

fn has_no_finding(gl: Gl) -> Result<()> {
    let outcome = whole_api(gl.required()?)?.checked()?.succeed()?;
    outcome.expect_staging(gl == Gl::Foreign)?;
    for (_, word, _) in FINDINGS {
        ensure!(outcome.mentions(word) == 0, "a false finding has {word:?}: {outcome}");
    }
    Ok(())
}

fn counts_and_times_are_printed_at_exit() -> Result<()> {
    let outcome = steps(&["kernels"])?.on(Gl::Native.if_possible()?).checked()?.succeed()?;
    outcome.expect_counts(2, 20)?;
    ensure!([" µs", " ms"].iter().any(|unit| outcome.mentions(unit) > 0), "expected times: {outcome}");
    ensure!(outcome.mentions("intercepted") == 0, "calls were intercepted: {outcome}");
    ensure!(outcome.text() == "kernels: ok\n", "stdout is the program's: {outcome}");
    Ok(())
}

fn a_program_without_interop_is_told_so() -> Result<()> {
    let outcome = Run::new("true").checked()?.succeed()?;
    ensure!(outcome.mentions("intercepted") == 1, "expected to hear that nothing was intercepted: {outcome}");
    Ok(())
}
