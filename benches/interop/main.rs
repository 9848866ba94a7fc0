//! glshare against hand-written driver calls, in the same run, with every frame's pixels checked.
//!
//! `cargo bench` runs every group, and `cargo bench -- NAME...` some. `GLSHARE_TEST_GL=glx` uses GLX.

mod batch;
mod blocking;
mod copies;
mod frames;
mod host;
mod latency;
mod measure;
mod opencl;
mod processes;
mod raw;
mod rings;

use anyhow::{Result, ensure};
use glshare::{Cuda, Device, ErrorKind, Route, Routing};
use glshare_testkit::allocations::Counting;
use glshare_testkit::context::Context;
use glshare_testkit::driver::TestDriver;
use glshare_testkit::rig::{CudaWorker, TestDevice};
use glshare_testkit::stamp::GlStamps;
use glshare_testkit::suite::{expects, gpu_is_required};

#[global_allocator]
static ALLOCATOR: Counting = Counting;

/// What a CUDA benchmark works with.
struct Bench<'a> {
    cuda: Cuda,
    worker: CudaWorker,
    stamps: &'a GlStamps,
    clock: latency::Clock,
}

impl Bench<'_> {
    fn on(&self, route: Route) -> Cuda {
        self.cuda.with_routing(Routing::Only(route))
    }

    /// Waits for both sides, and fails unless GL has checked this many frames and found them right.
    fn drain(&self, checks: u32) -> Result<()> {
        self.stamps.verify(checks)?;
        Ok(self.worker.stream.synchronize()?)
    }
}

/// A name, the route that it cannot do without, and the benchmark.
type Group = (&'static str, Route, fn(&Bench) -> Result<()>);

const GROUPS: &[Group] = &[
    ("map", Route::Registered, frames::map),
    ("ping-pong", Route::External, frames::ping_pong),
    ("staged", Route::Staged, frames::staged),
    ("batch", Route::Registered, batch::run),
    ("copy", Route::Registered, copies::run),
    ("fifo", Route::External, rings::fifo),
    ("latest", Route::External, rings::latest),
    ("processes", Route::External, processes::run),
    ("blocking", Route::Registered, blocking::run),
];

fn main() -> Result<()> {
    if let Some(result) = processes::run_as_child() {
        return result;
    }
    let names: Vec<_> = std::env::args().skip(1).filter(|argument| !argument.starts_with('-')).collect();
    let known: Vec<_> = GROUPS.iter().map(|group| group.0).chain(["opencl", "host"]).collect();
    ensure!(names.iter().all(|name| known.contains(&name.as_str())), "the groups are {}", known.join(", "));
    let wanted = |group: &str| names.is_empty() || names.iter().any(|name| name == group);

    let context = Context::from_environment()?;
    let stamps = GlStamps::new(&context.gl)?;
    println!("GL: {}, {}", context.gl.renderer(), context.gl.version());
    let bench = match Cuda::new(&context.gl) {
        Ok(_) if TestDriver::get().is_some() => Err("libcuda is the test driver, whose times mean nothing".to_owned()),
        Ok(cuda) => Ok(Bench { worker: cuda.worker()?, cuda, stamps: &stamps, clock: Default::default() }),
        Err(error) => Err(error.to_string()),
    };
    if let Ok(bench) = &bench {
        println!("CUDA: {}", bench.cuda.name());
    }

    let mut failed = Vec::new();
    for &(name, route, run) in GROUPS.iter().filter(|group| wanted(group.0) && expects(group.1)) {
        let usable =
            bench.as_ref().map_err(String::clone).and_then(|bench| match bench.on(route).create_buffer::<u8>(1) {
                Err(error) if error.kind() == ErrorKind::Unsupported => Err(error.to_string()),
                _ => Ok(bench),
            });
        match usable.map(run) {
            Ok(Ok(())) => continue,
            Ok(Err(error)) => println!("\n{name} FAILED: {error:#}"),
            Err(reason) => {
                println!("skipped {name}: {reason}");
                if !gpu_is_required() {
                    continue;
                }
            }
        }
        failed.push(name);
    }
    if let Some(Err(error)) = wanted("opencl").then(|| opencl::run(&context.gl, &stamps)) {
        println!("\nopencl FAILED: {error:#}");
        failed.push("opencl");
    }
    if wanted("host") {
        host::run(&context.gl, &stamps)?;
    }
    ensure!(failed.is_empty(), "these did not run to their end: {}", failed.join(", "));
    Ok(())
}
