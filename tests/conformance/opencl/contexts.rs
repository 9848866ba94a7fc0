//! The library's contexts and the caller's, and the queues and buffers that do not fit them.

use std::ffi::c_void;
use std::ptr::null_mut;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use glshare::opencl3::command_queue::{CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE, CommandQueue};
use glshare::opencl3::context::Context;
use glshare::opencl3::memory::{Buffer as ClBuffer, CL_MEM_READ_WRITE};
use glshare::{Buffer, Device, ErrorKind, Layout, OpenCl, Route, Routing, Texture};
use glshare_testkit::context::Platform;
use glshare_testkit::opencl::OpenClWorker;
use glshare_testkit::rig::{Rig, TestDevice};
use glshare_testkit::suite::{Suite, expects, only_if};
use glshare_testkit::{on_opencl_routes, once};

use crate::handoff::frame::{Frame, LARGE, SMALL};
use crate::objects::support::refused;

pub fn add(suite: &mut Suite) {
    once!(
        suite,
        a_new_context_on_the_nearest_or_a_named_device_carries_frames,
        the_callers_context_and_queue_carry_frames_and_are_given_back,
        a_context_that_only_claims_to_share_with_gl_stays_on_staged,
    );
    on_opencl_routes!(suite, queues_and_buffers_that_do_not_fit_are_refused);
}

fn queue_of(context: &Context, properties: u64) -> Result<Arc<CommandQueue>> {
    #[allow(deprecated, reason = "it is the only call that OpenCL 1.2 has")]
    Ok(Arc::new(CommandQueue::create_default(context, properties)?))
}

/// Carries frames both ways through textures and buffers, and gives the route that a texture took.
fn carry_frames(device: &OpenCl, worker: &OpenClWorker) -> Result<Route> {
    fn carry<F: Frame<OpenCl>>(device: &OpenCl, worker: &OpenClWorker) -> Result<F> {
        let (mut from, mut to) = (F::register(device, LARGE)?, F::create(device, LARGE)?);
        from.load(1)?;
        to.advance_from(&mut from, device, worker, 0)?;
        to.holds(2).map(|()| to)
    }
    carry::<Buffer<u32, OpenCl>>(device, worker)?;
    Ok(carry::<Texture<OpenCl>>(device, worker)?.route())
}

/// Checks that one of these routes was taken, if the run should have any of them.
fn check_route(taken: Route, of: &[Route]) -> Result<()> {
    let due: Vec<_> = of.iter().copied().filter(|&route| expects(route) && OpenCl::has(route)).collect();
    ensure!(due.is_empty() || due.contains(&taken), "it took the {taken} route, and not one of {due:?}");
    Ok(())
}

fn a_new_context_on_the_nearest_or_a_named_device_carries_frames() -> Result<()> {
    let rig = Rig::<OpenCl>::open(Route::Staged)?;
    let (gl, nearest) = (&rig.context.gl, rig.device.device());
    ensure!(OpenCl::devices()?.iter().any(|listed| listed.id() == nearest.id()), "the device is not listed");
    for device in [OpenCl::new(gl)?, OpenCl::with_device(gl, nearest)?] {
        ensure!((device.api(), device.name()) == ("OpenCL", &nearest.name()?), "it is {device:?}");
        let route = carry_frames(&device, &device.worker()?)?;
        check_route(route, &[Route::Registered, Route::External])?;
        // Its own sharing makes the host wait.
        if nearest.vendor()?.contains("NVIDIA") {
            check_route(route, &[Route::External])?;
        }
    }
    Ok(())
}

fn the_callers_context_and_queue_carry_frames_and_are_given_back() -> Result<()> {
    let rig = Rig::<OpenCl>::open(Route::Staged)?;
    let context = Context::from_device(&rig.device.device())?;
    let queue = queue_of(&context, 0)?;
    let counts = || Ok::<_, anyhow::Error>([context.reference_count()?, queue.reference_count()?]);
    let before = counts()?;

    let device = OpenCl::with_queue(&rig.context.gl, &queue)?;
    ensure!(device.context().get() == context.get(), "it works in another context");
    ensure!(counts()?[0] > before[0], "the context was not retained");
    let mut worker = device.worker()?;
    worker.queue = queue.clone();
    check_route(carry_frames(&device, &worker)?, &[Route::External])?;
    refused(
        Texture::create(&device.with_routing(Routing::Only(Route::Registered)), SMALL),
        ErrorKind::Unsupported,
        &[],
    )?;
    drop((device, worker));

    // A driver's own threads let go of finished commands, and of the queue with them, a little later.
    queue.finish()?;
    let patience = Instant::now() + Duration::from_secs(5);
    while counts()? != before && Instant::now() < patience {
        std::thread::yield_now();
    }
    ensure!(counts()? == before, "the context's and the queue's counts went from {before:?} to {:?}", counts()?);
    Ok(())
}

/// The properties that name the current GL context to OpenCL.
fn gl_properties(rig: &Rig<OpenCl>) -> Result<[isize; 7]> {
    let (display_key, getters) = match Platform::from_environment()? {
        Platform::Glx => (0x200A, ["glXGetCurrentContext", "glXGetCurrentDisplay"]),
        _ if cfg!(windows) => (0x200B, ["wglGetCurrentContext", "wglGetCurrentDC"]),
        _ => (0x2009, ["eglGetCurrentContext", "eglGetCurrentDisplay"]),
    };
    let getters = getters.map(|name| rig.context.gl.proc_address(name));
    ensure!(getters.iter().all(|getter| !getter.is_null()), "the window system does not give its own functions");
    // SAFETY: each takes nothing, and returns a handle.
    let [context, display] =
        getters.map(|getter| unsafe { std::mem::transmute::<*const c_void, extern "C" fn() -> isize>(getter) }());
    Ok([0x2008, context, display_key, display, 0x1084, rig.device.device().platform()? as isize, 0])
}

/// PoCL takes such properties, and then ends the process in `clCreateFromGLBuffer`.
fn a_context_that_only_claims_to_share_with_gl_stays_on_staged() -> Result<()> {
    let rig = Rig::<OpenCl>::open(Route::Staged)?;
    let extensions = rig.device.device().extensions()?;
    only_if(!extensions.contains("cl_khr_gl_") && !extensions.contains("opaque_fd"), "a device that cannot share")?;
    let context = Context::from_devices(&[rig.device.device().id()], &gl_properties(&rig)?, None, null_mut());
    only_if(context.is_ok(), "a platform that takes GL's properties all the same")?;

    let device = OpenCl::with_queue(&rig.context.gl, &*queue_of(&context?, 0)?)?;
    let route = carry_frames(&device, &device.worker()?)?;
    ensure!(route == Route::Staged, "it took the {route} route");
    let forced = device.with_routing(Routing::Only(Route::Registered));
    refused(Buffer::register(&forced, SMALL), ErrorKind::Unsupported, &["cl_khr_gl_sharing"])
}

fn queues_and_buffers_that_do_not_fit_are_refused(rig: &Rig<OpenCl>) -> Result<()> {
    let (device, other) = (&rig.device, Context::from_device(&rig.device.device())?);
    let (mut texture, mut frames) = (Texture::create(device, SMALL)?, Buffer::ping_pong(device, SMALL, 2)?);
    texture.load(1)?;
    let unordered = queue_of(device.context(), CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE)?;
    for (queue, words) in [(unordered, ["out-of-order"]), (queue_of(&other, 0)?, ["another OpenCL context"])] {
        refused(device.map(texture.overwrite(), &queue), ErrorKind::InvalidStream, &words)?;
        refused(texture.clear([0.0; 4], &queue), ErrorKind::InvalidStream, &words)?;
        refused(frames.step(&queue), ErrorKind::InvalidStream, &words)?;
    }
    // SAFETY: no host memory is passed.
    let foreign = unsafe { ClBuffer::<u8>::create(&other, CL_MEM_READ_WRITE, 1024, null_mut()) }?;
    let copied = texture.copy_from(&foreign, &Layout::interleaved(1, 1, 4), rig.stream());
    refused(copied, ErrorKind::InvalidArgument, &["another OpenCL context"])?;
    texture.holds(1)?;
    texture.stamp(device, &rig.worker, 2)?;
    texture.holds(2)
}
