//! When memory or descriptors run out, or another library ends a context, the error says so and nothing else changes.

use anyhow::{Context, Result, ensure};
use glshare::ErrorKind::{DeviceLost, OutOfMemory};
use glshare::cudarc::driver::{CudaContext, result, sys};
use glshare::ring::Delivery;
use glshare::{Buffer, Cuda, Device, Format, Gl, Host, ImageDesc, Route, Routing, Target, Texture};
use glshare_testkit::context::{self, Platform};
use glshare_testkit::driver::TestDriver;
use glshare_testkit::rig::{HostWorker, Rig, TestDevice, Worker};
use glshare_testkit::suite::{Skip, Suite, expects, only_if};
use glshare_testkit::{alone, on_every_route};
#[cfg(unix)]
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

use super::census::Census;
use super::frame::{Frame, SMALL};
use super::{app, refused};
use crate::rings::support::picture;

pub fn add(suite: &mut Suite) {
    on_every_route!(suite, an_absurd_size_is_refused_before_any_driver_is_asked);
    #[cfg(unix)]
    alone!(suite, running_out_of_descriptors_names_the_limit);
    alone!(
        suite,
        a_full_gpu_harms_nothing_at_any_step_of_the_first_use,
        a_headless_context_can_be_made_after_egl_was_terminated,
        a_reset_cuda_context_is_named_and_left_alone,
    );
}

fn an_absurd_size_is_refused_before_any_driver_is_asked<D: TestDevice>(rig: &Rig<D>) -> Result<()> {
    let (device, before) = (&rig.device, Census::take(rig)?);
    let side = app::integer(gl::MAX_TEXTURE_SIZE).min(16384) as u32;
    let layers = app::integer(gl::MAX_ARRAY_TEXTURE_LAYERS).min(2048) as u32;
    let array = ImageDesc::new(Target::Texture2DArray, [side, side, layers], Format::Rgba32F);
    refused(device.create_buffer::<u8>(1 << 45), OutOfMemory, "all the memory of")?;
    refused(device.create_texture(&array), OutOfMemory, "all the memory of")?;
    refused(device.create_ping_pong(&array, 4), OutOfMemory, "all the memory of")?;
    let contents = picture(side, side).buffer::<u8>(1 << 36);
    refused(device.ring_to_gl::<()>(&contents, Delivery::Fifo, 256, rig.stream()), OutOfMemory, "256 frames take")?;
    Census::take(rig)?.is_back_at(&before)
}

#[cfg(unix)]
fn running_out_of_descriptors_names_the_limit() -> Result<()> {
    let rig = Rig::<Cuda>::open(Route::External)?;
    let (mut texture, usual) = (Texture::create(&rig.device, SMALL)?, getrlimit(Resource::Nofile));
    let before = Census::take(&rig)?;
    // Only the real driver keeps a descriptor for each slot, and so runs out in the middle of the call.
    for spare in [0, 8].into_iter().chain(TestDriver::get().is_none().then_some(100)) {
        setrlimit(Resource::Nofile, Rlimit { current: Some((super::census::descriptors()? + spare) as u64), ..usual })?;
        let result = Texture::ping_pong(&rig.device, SMALL, 256);
        setrlimit(Resource::Nofile, usual)?;
        refused(result, OutOfMemory, "ulimit -n").with_context(|| format!("with {spare} to spare"))?;
    }
    Census::take(&rig)?.is_back_at(&before)?;
    texture.stamp(&rig.device, &rig.worker, 1)?;
    texture.holds(1)?;
    Ok(Texture::ping_pong(&rig.device, SMALL, 256).map(drop)?)
}

/// The library's whole first use: it opens Vulkan, imports memory and semaphores, and loads its kernels.
fn first_use(gl: &Gl) -> glshare::Result<()> {
    let device = Cuda::new(gl)?;
    let (stream, desc) = (device.context().default_stream(), ImageDesc::new_2d(1920, 1080, Format::Rgba8));
    let mut frames = device.create_ping_pong(&desc, 4)?;
    frames.advance(&stream, |_, mut next| next.clear([1.0; 4]))?;
    let mut texels = vec![0u32; 1920 * 1080];
    frames.front().download(0, &mut texels)?;
    assert!(texels.iter().all(|&texel| texel == !0), "the frame is wrong");
    Ok(())
}

fn a_full_gpu_harms_nothing_at_any_step_of_the_first_use() -> Result<()> {
    const PIECE: usize = 2 << 20;
    only_if(TestDriver::get().is_none(), "a GPU's own memory")?;
    let context = context::Context::from_environment()?;
    let cuda = Cuda::new(&context.gl).map_err(|error| Skip::NoHardware(error.to_string()))?.context().clone();
    cuda.bind_to_thread()?;
    // SAFETY: a context is current, and the memory is never used.
    let allocate = |bytes| unsafe { result::malloc_sync(bytes) }.ok();
    let _bulk = allocate(cuda.mem_get_info()?.0 - (768 << 20)).context("filling the GPU")?;
    let mut pieces: Vec<_> = std::iter::from_fn(|| allocate(PIECE)).collect();

    let mut refusals = 0;
    while let Err(error) = first_use(&context.gl) {
        let free = cuda.mem_get_info()?.0 >> 20;
        ensure!(error.kind() == OutOfMemory, "with {free} MiB free, the first use gave {error:?}");
        // SAFETY: nothing is made from it.
        unsafe { Gl::current() }.with_context(|| format!("the app's context is gone after {error:?}"))?;
        app::no_error()?;
        ensure!(!pieces.is_empty(), "with {free} MiB free, the first use still gave {error:?}");
        refusals += 1;
        for piece in pieces.split_off(pieces.len().saturating_sub(refusals)) {
            // SAFETY: the piece is ours.
            unsafe { result::free_sync(piece) }?;
        }
    }
    ensure!(refusals > 0, "the GPU was never full");
    Ok(())
}

fn a_headless_context_can_be_made_after_egl_was_terminated() -> Result<()> {
    only_if(cfg!(unix) && Platform::from_environment()? != Platform::Glx, "EGL")?;
    let first = context::Context::from_environment()?;
    let display = app::egl_display();
    drop(first);
    app::terminate_egl(display);

    let context = context::Context::from_environment()?;
    let host = Host::new(&context.gl)?;
    let mut texture = Texture::create(&host, SMALL)?;
    texture.stamp(&host, &HostWorker, 1)?;
    texture.holds(1)
}

fn a_reset_cuda_context_is_named_and_left_alone() -> Result<()> {
    let rig = Rig::<Cuda>::open(Route::Staged)?;
    let mut things = Vec::new();
    for &route in Route::ALL.iter().filter(|&&route| expects(route)) {
        let device = rig.device.with_routing(Routing::Only(route));
        let (mut buffer, mut frames) = (Buffer::create(&device, SMALL)?, Texture::ping_pong(&device, SMALL, 2)?);
        buffer.stamp(&device, &rig.worker, 1)?;
        frames.advance(rig.stream(), |_, mut next| next.clear([0.0; 4]))?;
        things.push((buffer, frames, device.ring_to_gl::<()>(&picture(4, 4), Delivery::Fifo, 2, rig.stream())?));
    }
    rig.worker.finish()?;
    app::finish();
    // SAFETY: the test's own stream and kernels are forgotten below, and never used again.
    unsafe { sys::cuDevicePrimaryCtxReset_v2(rig.device.context().cu_device()) }.result()?;
    let Rig { worker, device, context, .. } = rig;
    let worker = std::mem::ManuallyDrop::new(worker);

    // Another library may start the context again, with the same handle.
    let _restarted = CudaContext::new(device.context().ordinal())?;
    for (buffer, frames, _) in &mut things {
        refused(device.map(buffer.read(), &worker.stream), DeviceLost, "cudaDeviceReset")?;
        refused(frames.step(&worker.stream), DeviceLost, "cudaDeviceReset")?;
    }
    drop((things, device));

    let device = Cuda::new(&context.gl)?;
    let mut texture = Texture::create(&device, SMALL)?;
    texture.stamp(&device, &device.worker()?, 2)?;
    texture.holds(2)
}
