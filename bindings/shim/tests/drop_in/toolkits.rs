//! Programs on NVIDIA's own runtime and Python packages, which need a real GPU.

use anyhow::{Result, bail, ensure};
use glshare_testkit::once;
use glshare_testkit::suite::{Skip, Suite};

use crate::programs::{Gl, RuntimeApi, require_gpu, tool, workshop};
use crate::run::{Outcome, Run};

pub fn add(suite: &mut Suite) {
    once!(
        suite,
        a_static_runtime_gives_exact_pixels,
        a_shared_runtime_gives_exact_pixels,
        a_per_thread_default_stream_gives_exact_pixels,
        cuda_core_gives_exact_pixels,
        pytorch_is_unharmed,
    );
}

fn expect_exact(outcome: &Outcome) -> Result<()> {
    if outcome.stderr.contains("ModuleNotFoundError") {
        bail!(Skip::NoHardware(outcome.stderr.lines().rfind(|line| line.contains("Module")).unwrap_or("").into()));
    }
    ensure!(outcome.status.success() && outcome.text() == "exact\n", "it failed: {outcome}");
    Ok(())
}

/// On foreign GL the program fails alone, and the layer mends it. On the GPU's own, the layer passes its calls through.
fn gives_exact_pixels(program: Run) -> Result<()> {
    let outcome = program.clone().checked()?.finish()?;
    expect_exact(&outcome)?;
    let seen = outcome.counts("registration") == [2] && outcome.counts("map").iter().any(|&maps| maps > 0);
    ensure!(seen, "the layer did not see the program's calls: {outcome}");
    let foreign = Gl::Foreign.if_possible()? == Gl::Foreign;
    outcome.expect_staging(foreign)?;
    if foreign {
        let alone = program.finish()?;
        let said = alone.text() + &alone.stderr;
        let refusals = ["error 304", "error 999", "CUDA_ERROR_OPERATING_SYSTEM", "CUDA_ERROR_UNKNOWN"];
        let refused = alone.status.code() == Some(1) && refusals.iter().any(|refusal| said.contains(refusal));
        ensure!(refused, "the driver should have refused it: {alone}");
    }
    Ok(())
}

fn python(script: &str) -> Result<Run> {
    require_gpu()?;
    Ok(Run::new(tool("python3")?).args([workshop().path(script)]))
}

fn a_static_runtime_gives_exact_pixels() -> Result<()> {
    gives_exact_pixels(Run::new(RuntimeApi::Static.program()?))
}

fn a_shared_runtime_gives_exact_pixels() -> Result<()> {
    gives_exact_pixels(Run::new(RuntimeApi::Shared.program()?))
}

fn a_per_thread_default_stream_gives_exact_pixels() -> Result<()> {
    gives_exact_pixels(Run::new(RuntimeApi::PerThread.program()?))
}

fn cuda_core_gives_exact_pixels() -> Result<()> {
    gives_exact_pixels(python("graphics_resource.py")?)
}

/// The script compares the GPU's results with the CPU's, bit for bit.
fn pytorch_is_unharmed() -> Result<()> {
    let outcome = python("pytorch.py")?.checked()?.finish()?;
    expect_exact(&outcome)?;
    ensure!(outcome.mentions("intercepted") > 0, "the layer was not there to find no interop: {outcome}");
    Ok(())
}
