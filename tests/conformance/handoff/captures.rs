//! The library never spoils the capture of a CUDA graph, on its own thread or on another.

use std::sync::Barrier;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, ensure};
use glshare::cuda::{RawSlice, Sampler};
use glshare::cudarc::driver::sys::CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_GLOBAL;
use glshare::cudarc::driver::{CudaSlice, CudaStream, DevicePtr, result};
use glshare::ring::Delivery;
use glshare::{Buffer, Cuda, Device, ErrorKind, Layout, Texture};
use glshare_testkit::rig::{Rig, Worker};
use glshare_testkit::suite::Suite;
use glshare_testkit::{on_cuda_routes, stamp};

use super::frame::{Frame, SMALL};
use super::refused;
use crate::rings::support::picture;

pub fn add(suite: &mut Suite) {
    on_cuda_routes!(
        suite,
        a_capturing_stream_is_refused,
        a_view_works_inside_a_capture,
        no_call_spoils_another_threads_capture,
    );
}

/// Runs `work` while the stream is being captured, and fails if that spoilt the capture. The global mode is CUDA's
/// default, and the strictest.
fn capturing<T>(stream: &CudaStream, work: impl FnOnce() -> T) -> Result<T> {
    stream.begin_capture(CU_STREAM_CAPTURE_MODE_GLOBAL)?;
    let result = work();
    // SAFETY: the stream is being captured, and the graph is ours to destroy.
    unsafe {
        let graph = result::stream::end_capture(stream.cu_stream()).context("the capture was spoilt")?;
        if !graph.is_null() {
            result::graph::destroy(graph)?;
        }
    }
    Ok(result)
}

fn a_capturing_stream_is_refused(rig: &Rig<Cuda>) -> Result<()> {
    let (device, stream) = (&rig.device, rig.stream());
    let (mut texture, mut frames) = (Texture::create(device, SMALL)?, Texture::ping_pong(device, SMALL, 2)?);
    let (map, step) =
        capturing(stream, || (device.map(texture.read(), stream).map(drop), frames.step(stream).map(drop)))?;
    refused(map, ErrorKind::InvalidStream, "being captured")?;
    refused(step, ErrorKind::InvalidStream, "being captured")?;

    let mut mapped = device.map(texture.overwrite(), stream)?;
    rig.worker.stamp(&mut mapped.views(), 1)?;
    refused(capturing(stream, || mapped.unmap())?, ErrorKind::InvalidStream, "being captured")?;
    refused(device.map(texture.read(), stream), ErrorKind::StillMapped, "try again")?;
    texture.holds(1)
}

fn a_view_works_inside_a_capture(rig: &Rig<Cuda>) -> Result<()> {
    let (device, stream, [width, height]) = (&rig.device, rig.stream(), SMALL);
    let (mut texture, layout) = (Texture::create(device, SMALL)?, Layout::interleaved(width, height, 4));
    let owner = stream.alloc_zeros::<u8>((4 * width * height) as usize)?;
    // cudarc makes each use of its own slices wait for an earlier event, which no capture allows.
    // SAFETY: the owner outlives the copy, which is captured and never run.
    let on_device = unsafe { RawSlice::<u8>::new(owner.device_ptr(stream).0, owner.len(), stream) };
    let mut mapped = device.map(texture.overwrite(), stream)?;
    capturing(stream, || {
        // Each of these is the first of its kind, so it makes a surface or loads a module.
        let mut view = mapped.views();
        view.surface()?;
        view.texture_object(&Sampler::default())?;
        view.clear([0.0; 4])?;
        view.copy_from(&on_device, &layout)
    })??;
    rig.worker.stamp(&mut mapped.views(), 1)?;
    mapped.unmap()?;
    texture.holds(1)
}

/// Makes, uses and drops one of everything.
fn use_everything(rig: &Rig<Cuda>, frame_1: &CudaSlice<u8>) -> Result<()> {
    let (device, worker, [width, height]) = (&rig.device, &rig.worker, SMALL);
    let (mut texture, mut buffer) = (Texture::create(device, SMALL)?, Buffer::register(device, SMALL)?);
    texture.copy_from(frame_1, &Layout::interleaved(width, height, 4), rig.stream())?;
    buffer.stamp(device, worker, 1)?;
    texture.holds(1).and(buffer.holds(1))?;

    let mut frames = Texture::ping_pong(device, SMALL, 4)?;
    frames.front_mut().load(0)?;
    (0..20).try_for_each(|_| Texture::advance(&mut frames, worker, 0).map(drop))?;
    frames.front().holds(20)?;

    let (mut sender, mut receiver) = device.ring_to_gl(&picture(width, height), Delivery::Latest, 3, rig.stream())?;
    ensure!(receiver.try_advance()?.is_none(), "an empty ring gave a frame");
    let mut draft = sender.acquire()?;
    worker.stamp(&mut draft.views().texture(0)?, 1)?;
    draft.finish(())?;
    receiver.advance_timeout(Duration::from_secs(20))?.map(drop).context("the frame did not arrive")
}

fn no_call_spoils_another_threads_capture(rig: &Rig<Cuda>) -> Result<()> {
    let (stream, both) = (rig.device.context().new_stream()?, Barrier::new(2));
    let words: Vec<_> = stamp::words(SMALL[0], SMALL[1], 1).collect();
    let frame_1 = rig.stream().clone_htod(bytemuck::cast_slice(&words))?;
    std::thread::scope(|scope| {
        let capture = scope.spawn(|| capturing(&stream, || _ = (both.wait(), both.wait())));
        both.wait();
        let used = use_everything(rig, &frame_1);
        both.wait();
        capture.join().unwrap_or_else(|_| Err(anyhow!("it panicked"))).and(used)
    })
}
