//! Every call to the test driver fails in turn, and nothing panics, leaks, hangs or breaks a contract.

use std::cell::RefCell;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use glshare::cudarc::driver::{CudaContext, DriverError};
use glshare::ring::Delivery;
use glshare::{Buffer, Cuda, Device, ErrorKind, Route, Routing, Texture};
use glshare_testkit::driver::TestDriver;
use glshare_testkit::kernels::Kernels;
use glshare_testkit::rig::{CudaWorker, Rig, Worker};
use glshare_testkit::suite::{Suite, only_if, test_driver};
use glshare_testkit::{on_cuda_routes, once};

use super::census::descriptors;
use super::frame::{Frame, SMALL};
use super::{app, refused};
use crate::rings::support::{PATIENCE, picture};

pub fn add(suite: &mut Suite) {
    on_cuda_routes!(
        suite,
        any_call_may_fail_and_be_tried_again,
        any_call_may_run_out_of_memory_and_be_tried_again,
        any_call_may_find_the_device_lost,
        a_lost_device_is_not_called_again,
    );
    once!(suite, every_sticky_code_loses_the_device);
    once!(suite, running_out_of_memory_never_changes_the_route, gl_is_not_waited_for_behind_a_lost_device);
    once!(suite, gl_is_freed_with_no_further_call, a_sender_that_sleeps_on_a_full_ring_finds_the_loss);
}

const OUT_OF_MEMORY: i32 = 2;
const ILLEGAL_ADDRESS: i32 = 700;
const UNKNOWN: i32 = 999;

fn kind(error: &anyhow::Error) -> Option<ErrorKind> {
    error.downcast_ref::<glshare::Error>().map(glshare::Error::kind)
}

/// A CUDA context that can be lost without harm to other cases, with two streams.
struct Victim {
    workers: [CudaWorker; 2],
    context: Arc<CudaContext>,
}

impl Victim {
    fn new(rig: &Rig<Cuda>) -> Result<Self> {
        app::take_cuda_contexts()?;
        let context = app::cuda_context(rig.device.context())?;
        let kernels = Kernels::load(&context)?;
        let workers = [context.new_stream()?, context.new_stream()?]
            .map(|stream| CudaWorker { stream, kernels: kernels.clone() });
        Ok(Self { workers, context })
    }
}

/// One life cycle, in which one call fails with `code`.
struct Life<'a> {
    driver: &'static TestDriver,
    rig: &'a Rig<Cuda>,
    routing: Routing,
    code: i32,
    apps_buffer: u32,
    errors: RefCell<Vec<String>>,
}

impl Life<'_> {
    /// Tries a step until it works. Only a lost device is final, and GL must have been let go by the time it is told.
    fn retry<T, E: Into<anyhow::Error>>(&self, mut step: impl FnMut() -> Result<T, E>) -> Result<T> {
        loop {
            let error = match step() {
                Ok(made) => return Ok(made),
                Err(error) => error.into(),
            };
            let mut errors = self.errors.borrow_mut();
            errors.push(format!("{error:#}"));
            let expected = match (kind(&error), self.code) {
                (Some(ErrorKind::DeviceLost), ILLEGAL_ADDRESS) => {
                    ensure!(self.driver.live(Some(c"stuck-gl-wait")) == 0, "GL waits for ever after {errors:?}");
                    return Err(error);
                }
                // The app's own launch failed.
                (None, _) => error.is::<DriverError>(),
                // An unmap failed, which a guard that was dropped could not report.
                (Some(ErrorKind::StillMapped), _) => true,
                // Vulkan's calls fail in this way whatever the code.
                (Some(ErrorKind::OutOfMemory), code) => code == OUT_OF_MEMORY || error.to_string().contains("VK_"),
                (Some(ErrorKind::NoDriver), _) => error.to_string().contains("cuInit"),
                (Some(ErrorKind::Driver), code) => code == UNKNOWN,
                _ => false,
            };
            ensure!(expected && errors.len() <= 2, "one failure led to {errors:?}, the last {:?}", kind(&error));
        }
    }

    fn live(&self, victim: &Victim) -> Result<()> {
        let [worker, other] = &victim.workers;
        let device = self.retry(|| Cuda::with_context(&self.rig.context.gl, victim.context.clone()))?;
        let device = &device.with_routing(self.routing);
        // SAFETY: the buffer keeps its storage.
        let mut buffer = self.retry(|| unsafe { device.register_buffer::<u32>(self.apps_buffer) })?;
        let mut texture = self.retry(|| Texture::create(device, SMALL))?;
        let mut frames = self.retry(|| Texture::ping_pong(device, SMALL, 4))?;
        let routes = [buffer.route(), texture.route(), frames.route()];
        let expected = match self.routing {
            Routing::Only(route) => [route; 3],
            _ => [Route::Registered, Route::Registered, Route::External],
        };
        ensure!(routes == expected, "the objects took {routes:?} after {:?}", self.errors);

        self.retry(|| frames.front_mut().load(0))?;
        for (frame, texture_worker) in [(1, worker), (2, other)] {
            self.retry(|| -> Result<()> {
                let mut mapped = device.map((texture.read_write(), buffer.overwrite()), &worker.stream)?;
                let (mut texels, mut words) = mapped.views();
                worker.stamp_buffer(&mut words, frame)?;
                texture_worker.stamp(&mut texels, frame)?;
                Ok(mapped.unmap()?)
            })?;
            self.retry(|| Texture::step(&mut frames, texture_worker, 0))?;
        }
        self.retry(|| frames.step(&worker.stream).map(drop))?;
        // Enough to write the slots again that GL gave up together.
        (0..3).try_for_each(|_| self.retry(|| Texture::step(&mut frames, worker, 0)))?;
        self.retry(|| texture.holds(2))?;
        self.retry(|| buffer.holds(2))?;
        self.retry(|| frames.front().holds(5))
    }
}

fn fail_each_call(rig: &Rig<Cuda>, routing: Routing, code: i32) -> Result<()> {
    let driver = test_driver()?;
    // Just large enough for `Staged` to page-lock.
    let apps_buffer = app::buffer(64 << 10);
    let gl_objects = app::gl_objects();
    let mut failed = 0;
    for call in 0.. {
        let victim = Victim::new(rig)?;
        let life = Life { driver, rig, routing, code, apps_buffer, errors: RefCell::default() };
        let census =
            || Ok::<_, anyhow::Error>((driver.live(None), descriptors()?, driver.live(Some(c"stuck-gl-wait"))));
        let before = census()?;
        driver.fail_after(call, code);
        let result = life.live(&victim);
        let untouched = driver.failure_pending();
        driver.fail_after(0, 0);

        let (after, violations, errors) = (census()?, driver.take_violations(), life.errors.take());
        let story = || format!("failing call {call} with {code}, which gave {errors:?}");
        if !result.as_ref().is_err_and(|error| kind(error) == Some(ErrorKind::DeviceLost)) {
            result.with_context(story)?;
        }
        ensure!(violations.is_empty(), "{} broke contracts:\n{violations}", story());
        ensure!(after == before, "{}: objects, descriptors and stuck waits went from {before:?} to {after:?}", story());
        failed += u64::from(!errors.is_empty());
        if untouched {
            ensure!(failed > call / 2, "only {failed} of {call} failures were reported");
            break;
        }
    }
    ensure!(app::gl_objects() == gl_objects, "GL's objects went from {gl_objects:?} to {:?}", app::gl_objects());
    app::no_error()
}

fn any_call_may_fail_and_be_tried_again(rig: &Rig<Cuda>) -> Result<()> {
    // 999 from cuGLGetDevices is how the driver says that GL runs elsewhere. Only GL's UUID can overrule that.
    only_if(
        rig.route != Route::Registered || glshare_testkit::suite::expects(Route::External),
        "a GL that tells its UUID",
    )?;
    fail_each_call(rig, Routing::Only(rig.route), UNKNOWN)
}

fn any_call_may_run_out_of_memory_and_be_tried_again(rig: &Rig<Cuda>) -> Result<()> {
    fail_each_call(rig, Routing::Only(rig.route), OUT_OF_MEMORY)
}

/// The host cannot signal a binary semaphore, so it cannot let GL go in a lost device's place.
fn needs_timelines() -> Result<()> {
    let options = std::env::var("GLSHARE_TEST_DRIVER").unwrap_or_default();
    only_if(!options.contains("binary-semaphores"), "timeline semaphores")
}

fn any_call_may_find_the_device_lost(rig: &Rig<Cuda>) -> Result<()> {
    if rig.route == Route::External {
        needs_timelines()?;
    }
    fail_each_call(rig, Routing::Only(rig.route), ILLEGAL_ADDRESS)
}

fn running_out_of_memory_never_changes_the_route() -> Result<()> {
    test_driver()?;
    fail_each_call(&Rig::open(Route::External)?, Routing::Auto, OUT_OF_MEMORY)
}

/// Loses the context in a call of the app's own, so that the library has yet to find out.
fn lose(worker: &CudaWorker) -> Result<()> {
    test_driver()?.fail_after(0, ILLEGAL_ADDRESS);
    if worker.delay(0).is_ok() {
        bail!("the launch did not fail");
    }
    Ok(())
}

fn a_lost_device_is_not_called_again(rig: &Rig<Cuda>) -> Result<()> {
    let (driver, victim) = (test_driver()?, Victim::new(rig)?);
    let device = Cuda::with_context(&rig.context.gl, victim.context.clone())?.with_routing(Routing::Only(rig.route));
    let worker = &victim.workers[0];
    let (mut texture, mut frames) = (Texture::create(&device, SMALL)?, Buffer::ping_pong(&device, SMALL, 2)?);
    lose(worker)?;
    refused(device.map(texture.read(), &worker.stream), ErrorKind::DeviceLost, "compute-sanitizer")?;

    let before = driver.calls(None);
    refused(device.map(texture.read(), &worker.stream), ErrorKind::DeviceLost, "700")?;
    refused(frames.step(&worker.stream), ErrorKind::DeviceLost, "700")?;
    ensure!(driver.calls(None) == before, "{} more calls were made", driver.calls(None) - before);
    refused(Texture::create(&device.with_routing(Routing::Auto), SMALL), ErrorKind::DeviceLost, "700")
}

fn every_sticky_code_loses_the_device() -> Result<()> {
    let (driver, rig) = (test_driver()?, Rig::<Cuda>::open(Route::Staged)?);
    for code in [226, 700, 702, 721, 810, 911].into_iter().chain(714..=719) {
        let victim = Victim::new(&rig)?;
        let device = Cuda::with_context(&rig.context.gl, victim.context.clone())?;
        let device = device.with_routing(Routing::Only(Route::Staged));
        driver.fail_after(0, code);
        refused(Buffer::create(&device, SMALL), ErrorKind::DeviceLost, &code.to_string())?;
        refused(Buffer::create(&device, SMALL), ErrorKind::DeviceLost, "earlier work has failed")?;
    }
    Ok(())
}

/// A kernel faults after its hand-off has been queued, so GL is waiting for a signal that will never come. Whatever
/// would make the host wait for GL must find the loss first.
fn gl_is_not_waited_for_behind_a_lost_device() -> Result<()> {
    let driver = test_driver()?;
    needs_timelines()?;
    let rig = Rig::<Cuda>::open(Route::External)?;
    for download in [true, false] {
        let victim = Victim::new(&rig)?;
        let device = Cuda::with_context(&rig.context.gl, victim.context.clone())?;
        let device = device.with_routing(Routing::Only(Route::External));
        let (mut busy, idle) = (Texture::create(&device, SMALL)?, Texture::create(&device, SMALL)?);
        // The test driver's GL would run the kernel there and then.
        driver.drop_waits(true);
        busy.stamp(&device, &victim.workers[0], 1)?;
        driver.drop_waits(false);
        let before = driver.calls(Some(c"vkSignalSemaphore"));
        lose(&victim.workers[0])?;

        if download {
            refused(idle.words(), ErrorKind::DeviceLost, "700")?;
        } else {
            drop(idle);
        }
        ensure!(driver.calls(Some(c"vkSignalSemaphore")) == before + 1, "GL was not let go (download: {download})");
    }
    Ok(())
}

fn gl_is_freed_with_no_further_call() -> Result<()> {
    let driver = test_driver()?;
    needs_timelines()?;
    let rig = Rig::<Cuda>::open(Route::External)?;
    for queued in [1, 4, 40] {
        let victim = Victim::new(&rig)?;
        let device = Cuda::with_context(&rig.context.gl, victim.context.clone())?;
        let mut frames = Texture::ping_pong(&device.with_routing(Routing::Only(Route::External)), SMALL, 4)?;
        driver.drop_waits(true);
        (0..queued).try_for_each(|_| Texture::step(&mut frames, &victim.workers[0], 0))?;
        driver.drop_waits(false);
        let (signals, start) = (driver.calls(Some(c"vkSignalSemaphore")), Instant::now());
        lose(&victim.workers[0])?;
        while driver.calls(Some(c"vkSignalSemaphore")) == signals || driver.live(Some(c"stuck-gl-wait")) > 0 {
            ensure!(start.elapsed() < PATIENCE, "GL waits for ever behind {queued} frames");
            std::thread::sleep(Duration::from_millis(5));
        }
    }
    Ok(())
}

fn a_sender_that_sleeps_on_a_full_ring_finds_the_loss() -> Result<()> {
    let (_, rig) = (test_driver()?, Rig::<Cuda>::open(Route::Staged)?);
    let victim = Victim::new(&rig)?;
    let device = Cuda::with_context(&rig.context.gl, victim.context.clone())?;
    let (device, worker) = (device.with_routing(Routing::Only(Route::Staged)), &victim.workers[0]);
    let (mut sender, _receiver) = device.ring_to_gl(&picture(4, 4), Delivery::Fifo, 2, &worker.stream)?;
    (0..2).try_for_each(|_| sender.acquire()?.finish(()))?;
    lose(worker)?;
    refused(sender.acquire_timeout(PATIENCE).map(drop), ErrorKind::DeviceLost, "700")
}
