//! The whole GL interop API: the same pixels and the same errors, passed through or emulated.

use anyhow::{Result, ensure};
use glshare_testkit::once;
use glshare_testkit::suite::Suite;

use crate::programs::{DriverApi, Gl};
use crate::run::{Outcome, Run};

/// The steps of `driver_api.c` that make no mistake, and no new context, which is slow.
pub const OBJECTS: [&str; 16] = [
    "gl_devices",
    "buffers",
    "map_flags",
    "resizing",
    "buffer_objects",
    "formats",
    "mip_levels",
    "cube_faces",
    "array_layers",
    "one_layer",
    "volumes",
    "rectangles",
    "renderbuffers",
    "batches",
    "kernels",
    "gl_state",
];

/// The answers that NVIDIA documents, or that its driver has been seen to give.
const ERRORS: &str = "\
register a texture without storage = 1
register an unknown texture = 400
register a 1D texture = 1
register a depth texture = 1
register an empty buffer = 2
unmap before a map = 211
pointer before a map = 211
array before a map = 211
mipmapped array before a map = 211
unknown map flags = 1
map without the GL context = 219
map twice = 208
map flags while mapped = 208
pointer of an image = 213
array of a buffer = 212
mipmapped array of a buffer = 212
a layer too many = 1
a level too many = 1";

pub fn add(suite: &mut Suite) {
    once!(
        suite,
        the_program_is_right_on_the_driver_alone,
        passing_through_gives_exact_pixels_in_silence,
        forced_emulation_gives_exact_pixels,
        foreign_gl_fails_alone_and_gives_exact_pixels_under_the_layer,
        errors_are_the_drivers_passed_through_or_emulated,
        errors_on_foreign_gl_are_the_documented_ones,
        without_gl_each_call_is_refused_and_explained,
        an_emulated_resource_follows_its_gl_context_between_threads,
        an_emulated_resource_works_in_a_sharing_context,
        a_gl_3_1_context_is_staged,
        unregistering_while_mapped_gives_gl_what_was_written,
        a_destroyed_cuda_context_takes_its_resources_and_spares_their_objects,
        a_released_primary_context_takes_its_resources_and_spares_their_objects,
        a_resource_of_a_destroyed_gl_context_is_refused_and_deletes_nothing,
    );
}

/// The driver-API program, which opens the driver by its usual name.
pub fn steps(steps: &[&str]) -> Result<Run> {
    Ok(Run::new(DriverApi::Dlopen.program()?).args(["libcuda.so.1"]).args(steps))
}

pub fn whole_api(gl: Gl) -> Result<Run> {
    Ok(steps(&OBJECTS)?.args(["gl_contexts", "no_clean_up"]).on(gl))
}

fn the_program_is_right_on_the_driver_alone() -> Result<()> {
    let outcome = whole_api(Gl::Native.required()?)?.succeed()?;
    ensure!(outcome.text().matches(": ok\n").count() == OBJECTS.len() + 2, "steps are missing: {outcome}");
    Ok(())
}

fn passing_through_gives_exact_pixels_in_silence() -> Result<()> {
    let outcome = whole_api(Gl::Native.required()?)?.layered()?.succeed()?;
    ensure!(outcome.remarks().is_empty(), "there was nothing to say: {outcome}");
    Ok(())
}

fn forced_emulation_gives_exact_pixels() -> Result<()> {
    whole_api(Gl::Native.required()?)?.env("GLSHARE_ROUTE", "staged").checked()?.succeed()?.expect_staging(true)
}

fn foreign_gl_fails_alone_and_gives_exact_pixels_under_the_layer() -> Result<()> {
    let program = whole_api(Gl::Foreign.required()?)?;
    let alone = program.finish()?;
    ensure!(alone.status.code() == Some(1) && !alone.text().contains(": ok"), "every step should fail: {alone}");
    let outcome = program.layered()?.succeed()?;
    ensure!(outcome.remarks().len() <= 3, "the copying should be explained once, not for each object: {outcome}");
    Ok(())
}

fn mistakes(gl: Gl) -> Result<Run> {
    Ok(steps(&["wrong_registrations", "wrong_maps"])?.on(gl))
}

fn codes(text: &str) -> Vec<&str> {
    text.lines().filter(|line| line.contains(" = ")).collect()
}

fn expect_codes(outcome: &Outcome, expected: &str) -> Result<()> {
    let text = outcome.text();
    let (found, expected) = (codes(&text), codes(expected));
    let missing: Vec<_> = expected.iter().filter(|line| !found.contains(line)).collect();
    ensure!(found == expected && outcome.status.success(), "expected {missing:#?} of {outcome}");
    Ok(())
}

fn errors_are_the_drivers_passed_through_or_emulated() -> Result<()> {
    let program = mistakes(Gl::Native.required()?)?;
    let alone = program.finish()?;
    ensure!(alone.status.success() && codes(&alone.text()).len() == codes(ERRORS).len(), "it failed alone: {alone}");
    for route in ["auto", "staged"] {
        let outcome = program.clone().env("GLSHARE_ROUTE", route).checked()?.finish()?;
        expect_codes(&outcome, &alone.text())?;
        outcome.expect_staging(route == "staged")?;
    }
    Ok(())
}

fn errors_on_foreign_gl_are_the_documented_ones() -> Result<()> {
    expect_codes(&mistakes(Gl::Foreign.required()?)?.layered()?.finish()?, ERRORS)
}

/// The calls must not reach the driver, which the test driver would report: older ones crash.
fn without_gl_each_call_is_refused_and_explained() -> Result<()> {
    let outcome = steps(&["no_gl", "buffers"])?.on(Gl::Native.if_possible()?).layered()?.succeed()?;
    let text = outcome.text();
    let codes = codes(&text);
    ensure!(codes.len() == 5 && codes.iter().all(|line| line.ends_with(" = 219")), "expected 219: {outcome}");
    ensure!((1..=codes.len()).contains(&outcome.mentions("context")), "expected a line of explanation: {outcome}");
    Ok(())
}

fn holds_in_emulation(step: &str) -> Result<()> {
    steps(&[step])?.emulated()?.checked()?.succeed()?.expect_staging(true)
}

fn an_emulated_resource_follows_its_gl_context_between_threads() -> Result<()> {
    holds_in_emulation("moving_context")
}

fn an_emulated_resource_works_in_a_sharing_context() -> Result<()> {
    holds_in_emulation("sharing_context")
}

fn a_gl_3_1_context_is_staged() -> Result<()> {
    let program =
        steps(&["buffers", "resizing", "formats", "mip_levels", "renderbuffers"])?.on(Gl::Foreign.required()?);
    program.env("MESA_GL_VERSION_OVERRIDE", "3.1").checked()?.succeed()?.expect_staging(true)
}

fn unregistering_while_mapped_gives_gl_what_was_written() -> Result<()> {
    holds_in_emulation("unregister_mapped")
}

fn a_destroyed_cuda_context_takes_its_resources_and_spares_their_objects() -> Result<()> {
    holds_in_emulation("cuda_context_ends")
}

fn a_released_primary_context_takes_its_resources_and_spares_their_objects() -> Result<()> {
    holds_in_emulation("primary_context_ends")
}

fn a_resource_of_a_destroyed_gl_context_is_refused_and_deletes_nothing() -> Result<()> {
    holds_in_emulation("gl_context_ends")
}
