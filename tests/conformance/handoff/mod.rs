//! Objects pass between GL and a device in order, and come to an orderly end.

/// Adds cases, `fn case<D: TestDevice, F: Frame<D>>(rig: &Rig<D>) -> Result<()>`, for every device and route. Each
/// runs on textures and then on buffers.
macro_rules! on_both_kinds {
    ($suite:expr, $($case:ident),+ $(,)?) => {$({
        use anyhow::Context as _;
        fn both<D: TestDevice>(rig: &Rig<D>) -> Result<()> {
            $case::<D, glshare::Texture<D>>(rig).context("with textures")?;
            $case::<D, glshare::Buffer<u32, D>>(rig).context("with buffers")
        }
        $suite.add_routes::<glshare::Host>(glshare_testkit::case_name!($case), both);
        $suite.add_routes::<glshare::Cuda>(glshare_testkit::case_name!($case), both);
        $suite.add_routes::<glshare::OpenCl>(glshare_testkit::case_name!($case), both);
    })+};
}

mod app;
pub mod census;
pub mod cost;
pub mod frame;
pub mod witness;

mod batches;
mod bursts;
mod captures;
mod counts;
mod cuda_contexts;
mod failures;
mod faults;
mod fitting;
mod gl_contexts;
mod gl_errors;
mod graphs;
mod guards;
mod limits;
mod pacing;
mod ping_pong;
pub mod stale;
mod streams;
mod teardown;
mod threads;

use glshare_testkit::suite::{Suite, refused};

pub fn add(suite: &mut Suite) {
    stale::add(suite);
    batches::add(suite);
    ping_pong::add(suite);
    bursts::add(suite);
    fitting::add(suite);
    graphs::add(suite);
    pacing::add(suite);
    streams::add(suite);
    guards::add(suite);
    cost::add(suite);
    counts::add(suite);
    cuda_contexts::add(suite);
    teardown::add(suite);
    failures::add(suite);
    faults::add(suite);
    limits::add(suite);
    captures::add(suite);
    threads::add(suite);
    gl_contexts::add(suite);
    gl_errors::add(suite);
}
