//! Every kind of CUDA stream is either ordered correctly or refused by name.

use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use glshare::cudarc::driver::{CudaStream, DevicePtr};
use glshare::{Buffer, Cuda, Device, ErrorKind, Texture};
use glshare_testkit::on_cuda_routes;
use glshare_testkit::rig::{CudaWorker, Rig, Worker};
use glshare_testkit::suite::Suite;

use super::frame::{Frame, LARGE, SMALL, same_words};
use super::stale::relay;
use super::witness::Witness;
use super::{app, refused};

pub fn add(suite: &mut Suite) {
    on_cuda_routes!(
        suite,
        default_per_thread_and_raw_streams_carry_hand_offs,
        a_launch_on_another_stream_is_ordered,
        safe_copies_on_another_stream_are_ordered,
        another_contexts_default_stream_is_not_taken_for_the_mappings,
        a_stream_may_be_destroyed_while_its_frame_is_in_flight,
        a_stream_of_another_context_is_refused,
    );
}

fn on(rig: &Rig<Cuda>, stream: Arc<CudaStream>) -> CudaWorker {
    CudaWorker { stream, ..rig.worker.clone() }
}

fn default_per_thread_and_raw_streams_carry_hand_offs(rig: &Rig<Cuda>) -> Result<()> {
    let (device, context, mut witness) = (&rig.device, rig.device.context(), Witness::new(&rig.context.gl)?);
    let owner = context.new_stream()?;
    // SAFETY: `owner` outlives the wrapper.
    let raw = unsafe { context.wrap_borrowed_stream(owner.cu_stream()) };
    let workers = [context.default_stream(), context.per_thread_stream(), raw].map(|stream| on(rig, stream));
    let (mut from, mut to) = (Texture::create(device, SMALL)?, Texture::register(device, SMALL)?);
    for (worker, name) in workers.chunks(1).zip(["default", "per-thread", "raw"]) {
        relay(device, worker, &mut witness, (&mut from, &mut to)).with_context(|| format!("on the {name} stream"))?;
    }
    let (mut from, mut to) = (Buffer::register(device, SMALL)?, Buffer::create(device, SMALL)?);
    relay(device, &workers, &mut witness, (&mut from, &mut to)).context("on each in turn")?;
    drop((from, to));
    Ok(owner.synchronize()?)
}

/// This also pins the way that a view learns a launch's stream, which depends on cudarc's `Debug` text.
fn a_launch_on_another_stream_is_ordered(rig: &Rig<Cuda>) -> Result<()> {
    fn zigzag<F: Frame<Cuda>>(device: &Cuda, own: &CudaWorker, other: &CudaWorker) -> Result<()> {
        let mut objects = [F::create(device, SMALL)?, F::create(device, SMALL)?];
        for frame in [10, 20, 30] {
            let mut mapped = device.map(objects.each_mut().map(F::overwriting), &own.stream)?;
            let [mut first, mut second] = mapped.views();
            own.delay(2000)?;
            F::stamp_view(own, &mut first, frame)?;
            F::advance_view(other, F::as_read(&first), &mut second)?;
            F::advance_view(own, F::as_read(&second), &mut first)?;
            F::advance_view(other, F::as_read(&first), &mut second)?;
            drop((first, second));
            mapped.unmap()?;
            objects[0].holds(frame + 2)?;
            objects[1].holds(frame + 3)?;
        }
        Ok(())
    }
    let context = rig.device.context();
    for stream in [context.new_stream()?, context.default_stream(), context.per_thread_stream()] {
        let other = on(rig, stream);
        for (own, other) in [(&rig.worker, &other), (&other, &rig.worker)] {
            let streams = || format!("mapped on {:?}, used on {:?}", own.stream.cu_stream(), other.stream.cu_stream());
            zigzag::<Texture<Cuda>>(&rig.device, own, other).with_context(streams)?;
            zigzag::<Buffer<u32, Cuda>>(&rig.device, own, other).with_context(streams)?;
        }
    }
    Ok(())
}

fn safe_copies_on_another_stream_are_ordered(rig: &Rig<Cuda>) -> Result<()> {
    let (mut buffer, other) = (Buffer::create(&rig.device, LARGE)?, rig.device.context().new_stream()?);
    let object = buffer.in_gl();
    let plain = other.clone_htod(&object.words(2))?;

    let mut mapped = rig.device.map(buffer.overwrite(), rig.stream())?;
    rig.worker.delay(2000)?;
    rig.worker.stamp_buffer(&mut mapped.views(), 1)?;
    let read = other.clone_dtoh(&mapped.views())?;
    other.synchronize()?;
    same_words(&read, &object.words(1)).context("a copy from the view")?;
    rig.worker.delay(2000)?;
    rig.worker.stamp_buffer(&mut mapped.views(), 9)?;
    other.memcpy_dtod(&plain, &mut mapped.views())?;
    mapped.unmap()?;
    buffer.holds(2).context("a copy into the view")?;

    let mut mapped = rig.device.map(buffer.read_write(), rig.stream())?;
    other.memset_zeros(&mut mapped.views())?;
    drop(other);
    mapped.unmap()?;
    ensure!(buffer.words()?.iter().all(|&word| word == 0), "GL ran ahead of a memset on another stream");
    Ok(())
}

fn another_contexts_default_stream_is_not_taken_for_the_mappings(rig: &Rig<Cuda>) -> Result<()> {
    let (mut buffer, own) = (Buffer::create(&rig.device, SMALL)?, on(rig, rig.device.context().default_stream()));
    let foreign = app::cuda_context(rig.device.context())?.default_stream();
    app::take_cuda_contexts()?;
    let mut mapped = rig.device.map(buffer.overwrite(), &own.stream)?;
    own.delay(20_000)?;
    own.stamp_buffer(&mut mapped.views(), 1)?;
    let stamped = own.stream.record_event(None)?;
    let view = mapped.views();
    let lent = view.device_ptr(&foreign);
    ensure!(stamped.is_complete(), "another context got the pointer while a kernel was still to write there");
    drop(lent);
    mapped.unmap()?;
    drop(foreign);
    buffer.holds(1)
}

fn a_stream_may_be_destroyed_while_its_frame_is_in_flight(rig: &Rig<Cuda>) -> Result<()> {
    let mut frames = Texture::ping_pong(&rig.device, SMALL, 4)?;
    frames.front_mut().load(0)?;
    for frame in 0..12 {
        Texture::step(&mut frames, &on(rig, rig.device.context().new_stream()?), (frame + 1) % 2 * 1000)?;
    }
    frames.front().holds(12)
}

fn a_stream_of_another_context_is_refused(rig: &Rig<Cuda>) -> Result<()> {
    let (mut texture, mut frames) = (Texture::create(&rig.device, SMALL)?, Texture::ping_pong(&rig.device, SMALL, 2)?);
    let foreign = app::cuda_context(rig.device.context())?;
    for stream in [foreign.new_stream()?, foreign.default_stream()] {
        refused(rig.device.map(texture.overwrite(), &stream), ErrorKind::InvalidStream, "another CUDA context")?;
        refused(frames.step(&stream), ErrorKind::InvalidStream, "another CUDA context")?;
    }
    drop(foreign);
    texture.stamp(&rig.device, &rig.worker, 1)?;
    texture.holds(1)
}
