//! glshare against hand-written driver calls, in the same run, with every frame's pixels checked.
//!
//! `cargo bench` runs every group, and `cargo bench -- NAME...` those whose names start so. The figures and charts go to
//! the folder that `GLSHARE_BENCH_OUT` names, if it is set. Cargo runs this in `benches/`, so a relative path starts
//! there. `GLSHARE_TEST_GL=glx` uses GLX.

mod batch;
mod blocking;
mod buffers;
mod cameras;
mod copies;
mod endings;
mod frames;
mod host;
mod host_copies;
mod latency;
mod loops;
mod measure;
mod opencl;
mod pixel_buffers;
mod processes;
mod raw;
mod report;
mod resize;
mod rings;
mod staged;
mod streams;
mod sweeps;
mod timing;
mod work;

use anyhow::{Result, bail, ensure};
use glshare::{Cuda, ErrorKind, Host, OpenCl, Route, Routing};
use glshare_testkit::allocations::Counting;
use glshare_testkit::context::Context;
use glshare_testkit::driver::TestDriver;
use glshare_testkit::rig::{TestDevice, Worker};
use glshare_testkit::stamp::GlStamps;
use glshare_testkit::suite::{expects, gpu_is_required};

use self::sweeps::ByHand;

#[global_allocator]
static ALLOCATOR: Counting = Counting;

/// What a benchmark works with.
struct Bench<'a, D: TestDevice = Cuda> {
    device: D,
    worker: D::Worker,
    context: &'a Context,
    stamps: &'a GlStamps,
    clock: latency::Clock,
}

impl<'a, D: TestDevice> Bench<'a, D> {
    fn open(context: &'a Context, stamps: &'a GlStamps) -> Result<Self> {
        let device = D::open(&context.gl)?;
        ensure!(
            D::NAME != "cuda" || TestDriver::get().is_none(),
            "libcuda is the test driver, whose times mean nothing"
        );
        Ok(Self { worker: device.worker()?, device, context, stamps, clock: Default::default() })
    }

    fn on(&self, route: Route) -> D {
        self.device.with_routing(Routing::Only(route))
    }

    /// Those that it has here. On a GPU machine, one that it should have is kept even if it fails, to be reported.
    fn routes(&self) -> Vec<Route> {
        let works = |route| !self.on(route).create_buffer::<u8>(1).is_err_and(|it| it.kind() == ErrorKind::Unsupported);
        let kept = |&route: &Route| expects(route) && ((gpu_is_required() && D::has(route)) || works(route));
        D::ROUTES.iter().copied().filter(kept).collect()
    }

    /// Waits for both sides, and fails unless GL has checked this many textures and found them right.
    fn drain(&self, checks: u32) -> Result<()> {
        self.stamps.verify(checks).and(self.worker.finish())
    }
}

/// A name, the route that it cannot do without, and the benchmark.
type Group<D> = (&'static str, Route, fn(&Bench<'_, D>) -> Result<()>);

const CUDA: &[Group<Cuda>] = &[
    ("map", Route::Registered, frames::map),
    ("map-buffer", Route::Registered, buffers::run),
    ("ping-pong", Route::External, frames::ping_pong),
    ("loops", Route::Registered, loops::run),
    ("bursts", Route::Registered, loops::by_burst),
    ("resize", Route::Registered, resize::run),
    ("staged", Route::Staged, staged::run),
    ("batch", Route::Registered, batch::run),
    ("copy", Route::Registered, copies::run),
    ("cameras", Route::Registered, cameras::run),
    ("fifo", Route::External, rings::fifo),
    ("latest", Route::External, rings::latest),
    ("processes", Route::External, processes::run),
    ("streams", Route::Registered, streams::run),
    ("blocking", Route::Registered, blocking::run),
];

#[derive(Default)]
struct Run {
    names: Vec<String>,
    known: Vec<String>,
    failed: Vec<String>,
    machine: serde_json::Value,
}

impl Run {
    /// Runs those of a device's groups and sweeps that are asked for.
    fn device<D: ByHand>(&mut self, context: &Context, stamps: &GlStamps, groups: &[Group<D>]) {
        let sweeps: [Group<D>; 3] = [
            ("size", Route::Staged, |bench| bench.by_size()),
            ("depth", Route::Staged, |bench| bench.by_depth()),
            ("count", Route::Staged, |bench| bench.by_count()),
        ];
        let groups = groups.iter().map(|&(name, route, run)| (name.to_owned(), route, run));
        let bench = std::cell::LazyCell::new(|| Bench::<D>::open(context, stamps));
        for (name, route, run) in groups.chain(sweeps.map(|(by, route, run)| (format!("{by}-{}", D::NAME), route, run)))
        {
            self.known.push(name.clone());
            if !expects(route) || !(self.names.is_empty() || self.names.iter().any(|start| name.starts_with(start))) {
                continue;
            }
            let failed = match &*bench {
                Ok(bench) if bench.routes().contains(&route) => {
                    self.machine[D::NAME] = bench.device.name().into();
                    run(bench).inspect_err(|error| println!("\n{name} FAILED: {error:#}")).is_err()
                }
                missing => {
                    let reason =
                        missing.as_ref().map_or_else(ToString::to_string, |_| format!("it needs the {route} route"));
                    println!("skipped {name}: {reason}");
                    gpu_is_required()
                }
            };
            self.failed.extend(failed.then_some(name));
        }
    }
}

fn main() -> Result<()> {
    if let Some(result) = processes::run_as_child() {
        return result;
    }
    let context @ Context { gl, .. } = &Context::for_swapping()?;
    let stamps = GlStamps::new(gl)?;
    let names = std::env::args().skip(1).filter(|argument| !argument.starts_with('-')).collect();
    let mut run = Run { names, ..Run::default() };
    run.machine["gl"] = format!("{}, {}", gl.renderer(), gl.version()).into();
    println!("GL: {}, {}", gl.renderer(), gl.version());

    run.device::<Cuda>(context, &stamps, CUDA);
    run.device::<OpenCl>(context, &stamps, &[("opencl", Route::Staged, opencl::run)]);
    run.device::<Host>(
        context,
        &stamps,
        &[("host", Route::Staged, host::run), ("host-copy", Route::Staged, host_copies::run)],
    );
    println!("\nMachine: {}", run.machine);
    if let Some(folder) = std::env::var_os("GLSHARE_BENCH_OUT") {
        report::write(folder.as_ref(), &run.machine)?;
    }
    if let Some(name) = run.names.iter().find(|name| !run.known.iter().any(|known| known.starts_with(*name))) {
        bail!("no group starts with {name:?}: there are {}", run.known.join(", "));
    }
    ensure!(run.failed.is_empty(), "these did not run to their end: {}", run.failed.join(", "));
    Ok(())
}
