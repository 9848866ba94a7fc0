//! Neither side ever sees a stale frame, and the checks that say so can fail.

use anyhow::{Context, Result, bail, ensure};
use glshare::cudarc::driver::PushKernelArg;
use glshare::ring::{Contents, Delivery};
use glshare::{Buffer, Cuda, Device, Route, Routing, Texture};
use glshare_testkit::kernels::grid;
use glshare_testkit::rig::{Rig, TestDevice, Worker};
use glshare_testkit::suite::{Skip, Suite, only_if, test_driver};
use glshare_testkit::{on_cuda_routes, on_every_route, stamp};

use super::app;
use super::frame::{Frame, LARGE, SMALL};
use super::witness::Witness;

pub fn add(suite: &mut Suite) {
    on_both_kinds!(
        suite,
        frames_pass_both_ways_whichever_side_is_slow,
        the_stream_may_change_between_maps,
        what_the_device_does_not_write_is_kept,
        new_objects_are_zero_on_both_sides,
        the_apps_upload_does_not_overtake_an_earlier_write,
        the_apps_upload_does_not_overtake_an_earlier_read,
    );
    on_every_route!(
        suite,
        none_of_ten_thousand_frames_is_stale,
        frames_stay_in_order_beside_a_thousand_staged_textures,
        a_buffer_that_gl_has_read_back_is_read_afresh,
    );
    on_cuda_routes!(suite, the_checks_fail_when_the_driver_drops_its_waits, the_checks_catch_an_unordered_kernel);
}

/// GL writes `from`, the device advances it into `to`, and GL checks that; the workers take turns. Frames in which
/// neither, either and both sides are slow follow each other in every order, so each side both reads what the other is
/// late to write and writes what the other is late to read.
pub fn relay<D: TestDevice, F: Frame<D>>(
    device: &D,
    workers: &[D::Worker],
    witness: &mut Witness,
    (from, to): (&mut F, &mut F),
) -> Result<()> {
    const SLOW: [u8; 17] = [0, 0, 1, 0, 2, 0, 3, 1, 1, 2, 1, 3, 2, 2, 3, 3, 0];
    for ((frame, slow), worker) in (0..).step_by(2).zip(SLOW).zip(workers.iter().cycle()) {
        let gl_delay = |witness: &Witness| (slow & 1 != 0).then(|| witness.delay());
        gl_delay(witness);
        witness.write(from.in_gl(), frame);
        to.advance_from(from, device, worker, if slow & 2 != 0 { 1000 } else { 0 })?;
        gl_delay(witness);
        witness.check(to.in_gl(), frame + 1)?;
    }
    witness.verify()
}

fn frames_pass_both_ways_whichever_side_is_slow<D: TestDevice, F: Frame<D>>(rig: &Rig<D>) -> Result<()> {
    let (device, workers, mut witness) = (&rig.device, [rig.worker.clone()], Witness::new(&rig.context.gl)?);
    let (mut ours, mut apps) = (F::create(device, LARGE)?, F::register(device, LARGE)?);
    relay(device, &workers, &mut witness, (&mut ours, &mut apps)).context("from the library's object to the app's")?;
    relay(device, &workers, &mut witness, (&mut apps, &mut ours)).context("from the app's object to the library's")
}

fn the_stream_may_change_between_maps<D: TestDevice, F: Frame<D>>(rig: &Rig<D>) -> Result<()> {
    let (device, mut witness) = (&rig.device, Witness::new(&rig.context.gl)?);
    let workers = [rig.worker.clone(), device.worker()?, device.worker()?];
    let (mut even, mut odd) = (F::create(device, LARGE)?, F::create(device, LARGE)?);
    relay(device, &workers, &mut witness, (&mut even, &mut odd))?;

    // With no GL work between the maps, only the hand-off can order one stream after the other.
    even.load(0)?;
    for (turn, worker) in workers.iter().cycle().take(20).enumerate() {
        odd.advance_from(&mut even, device, worker, if turn % 2 == 0 { 1000 } else { 0 })?;
        std::mem::swap(&mut even, &mut odd);
    }
    even.holds(20)
}

fn what_the_device_does_not_write_is_kept<D: TestDevice, F: Frame<D>>(rig: &Rig<D>) -> Result<()> {
    for mut object in [F::create(&rig.device, LARGE)?, F::register(&rig.device, LARGE)?] {
        object.stamp(&rig.device, &rig.worker, 1)?;
        object.load(2)?;
        rig.device.map(object.updating(), rig.stream())?.unmap()?;
        object.holds(2)?;
        object.load(3)?;
        rig.device.map(object.reading(), rig.stream())?.unmap()?;
        object.holds(3)?;
    }
    Ok(())
}

fn new_objects_are_zero_on_both_sides<D: TestDevice, F: Frame<D>>(rig: &Rig<D>) -> Result<()> {
    let device = &rig.device;
    // Later rounds get the memory that earlier ones have written.
    for round in 0..3 {
        let (mut new, mut seen) = (F::create(device, LARGE)?, F::create(device, LARGE)?);
        ensure!(seen.words()?.iter().all(|&word| word == 0), "round {round}: GL finds more than zeros");
        seen.advance_from(&mut new, device, &rig.worker, 0)?;
        let after_zero = glshare_testkit::stamp::PER_FRAME;
        ensure!(
            seen.words()?.iter().all(|&word| word == after_zero),
            "round {round}: the device finds more than zeros"
        );
        new.stamp(device, &rig.worker, 7)?;
    }
    Ok(())
}

fn the_apps_upload_does_not_overtake_an_earlier_write<D: TestDevice, F: Frame<D>>(rig: &Rig<D>) -> Result<()> {
    let (mut witness, mut object) = (Witness::new(&rig.context.gl)?, F::register(&rig.device, LARGE)?);
    let in_gl = object.in_gl();
    let upload_wins = |witness: &mut Witness, frame| {
        app::upload(in_gl, frame);
        witness.check(in_gl, frame).and_then(|()| witness.verify())
    };
    for frame in [10, 20, 30] {
        let mut mapped = rig.device.map(object.overwriting(), rig.stream())?;
        rig.worker.delay(2000)?;
        F::stamp_view(&rig.worker, &mut mapped.views(), frame)?;
        witness.delay();
        mapped.unmap()?;
        upload_wins(&mut witness, frame + 1).context("after the device's write")?;

        witness.delay();
        object.load(frame + 2)?;
        upload_wins(&mut witness, frame + 3).context("after the library's upload")?;
    }
    Ok(())
}

fn the_apps_upload_does_not_overtake_an_earlier_read<D: TestDevice, F: Frame<D>>(rig: &Rig<D>) -> Result<()> {
    let (mut from, mut to) = (F::register(&rig.device, LARGE)?, F::create(&rig.device, LARGE)?);
    app::upload(from.in_gl(), 10);
    [10, 20, 30].into_iter().try_for_each(|frame| {
        to.advance_from(&mut from, &rig.device, &rig.worker, 2000)?;
        app::upload(from.in_gl(), frame + 10);
        to.holds(frame + 1)
    })
}

fn none_of_ten_thousand_frames_is_stale<D: TestDevice>(rig: &Rig<D>) -> Result<()> {
    let (device, worker, mut witness) = (&rig.device, &rig.worker, Witness::new(&rig.context.gl)?);
    let (mut texture, mut buffer) = (Texture::create(device, SMALL)?, Buffer::create(device, SMALL)?);
    for frame in 0..10_000 {
        let mut mapped = device.map((texture.overwrite(), buffer.overwrite()), rig.stream())?;
        let (mut texels, mut words) = mapped.views();
        if frame % 101 == 0 {
            worker.delay(1000)?;
        }
        worker.stamp(&mut texels, frame)?;
        worker.stamp_buffer(&mut words, frame)?;
        mapped.unmap()?;
        if frame % 103 == 0 {
            witness.delay();
        }
        witness.check(texture.in_gl(), frame)?;
        witness.check(buffer.in_gl(), frame)?;
    }
    witness.verify()
}

fn frames_stay_in_order_beside_a_thousand_staged_textures<D: TestDevice>(rig: &Rig<D>) -> Result<()> {
    only_if(rig.route != Route::Staged, "a route on which the driver does the waiting")?;
    only_if(!rig.context.gl.renderer().contains("llvmpipe"), "GL on a GPU")?;
    let (device, worker, mut witness) = (&rig.device, &rig.worker, Witness::new(&rig.context.gl)?);
    let create = |device: &D, count| (0..count).map(|_| Texture::create(device, [128, 128])).collect::<Result<_, _>>();
    let mut batches: [Vec<_>; 2] =
        [create(&device.with_routing(Routing::Only(Route::Staged)), 1000)?, create(device, 30)?];
    for (textures, frames) in batches.iter_mut().zip([2, 16]) {
        for frame in 0..frames {
            let mut mapped =
                device.map(textures.iter_mut().map(Texture::overwrite).collect::<Vec<_>>(), rig.stream())?;
            mapped.views().try_for_each(|mut view| worker.stamp(&mut view, frame))?;
            mapped.unmap()?;
            textures.iter().try_for_each(|texture| witness.check(texture.in_gl(), frame))?;
        }
        witness.verify()?;
    }
    let [from, to] = batches[1].get_disjoint_mut([0, 1])?;
    relay(device, std::slice::from_ref(worker), &mut witness, (from, to))
}

fn is_stale(result: &Result<()>) -> bool {
    result.as_ref().is_err_and(|error| error.to_string().contains("stale or wrong"))
}

fn the_checks_fail_when_the_driver_drops_its_waits(rig: &Rig<Cuda>) -> Result<()> {
    fn sabotaged<F: Frame<Cuda>>(rig: &Rig<Cuda>) -> Result<()> {
        let (driver, mut witness) = (test_driver()?, Witness::new(&rig.context.gl)?);
        let (mut from, mut to) = (F::create(&rig.device, LARGE)?, F::create(&rig.device, LARGE)?);
        let is_asynchronous = rig.route != Route::Staged || driver.live(Some(c"pinned-range")) > 0;
        only_if(is_asynchronous, "page-locked staging: other copies wait by themselves")?;
        driver.drop_waits(true);
        let result = relay(&rig.device, std::slice::from_ref(&rig.worker), &mut witness, (&mut from, &mut to));
        driver.drop_waits(false);
        rig.stream().synchronize()?;
        // Without its waits, an unmap frees what kernels still use.
        driver.take_violations();
        ensure!(is_stale(&result), "with no synchronisation the relay gave {result:?}");
        Ok(())
    }
    sabotaged::<Texture<Cuda>>(rig).and_then(|()| sabotaged::<Buffer<u32, Cuda>>(rig))
}

fn the_checks_catch_an_unordered_kernel(rig: &Rig<Cuda>) -> Result<()> {
    only_if(rig.route != Route::Registered, "a route on which a surface outlives its mapping")?;
    let (mut witness, mut texture) = (Witness::new(&rig.context.gl)?, Texture::create(&rig.device, LARGE)?);
    let [width, height] = LARGE;
    // A kernel's first launch may wait for the whole device.
    rig.worker.delay(0)?;
    texture.stamp(&rig.device, &rig.worker, 0)?;
    witness.check(texture.in_gl(), 0)?;
    witness.verify()?;

    // Two streams may share a hardware queue, which orders them after all.
    for frame in 1..=4u32 {
        let unordered = rig.device.context().new_stream()?;
        let mut mapped = rig.device.map(texture.read_write(), rig.stream())?;
        let surface = mapped.views().surface()?.raw();
        rig.worker.kernels.delay(&unordered, 100_000)?;
        let mut launch = unordered.launch_builder(&rig.worker.kernels.stamp_surface);
        // SAFETY: these are the kernel's arguments. On these routes the surface and its memory live as long as the
        // texture, and the stream is drained before that is dropped.
        unsafe { launch.arg(&surface).arg(&width).arg(&height).arg(&frame).launch(grid(width, height)) }?;
        let stamped = unordered.record_event(None);
        let seen = mapped.unmap().map_err(Into::into).and_then(|()| witness.check(texture.in_gl(), frame));
        let seen = seen.and_then(|()| witness.verify());
        let overtaken = stamped.map(|stamped| !stamped.is_complete());
        unordered.synchronize()?;
        if overtaken? {
            ensure!(is_stale(&seen), "GL ran ahead of the kernel, and its check gave {seen:?}");
            return Ok(());
        }
    }
    bail!(Skip::NotHere("needs GL to overtake a kernel on another stream".into()))
}

fn a_buffer_that_gl_has_read_back_is_read_afresh<D: TestDevice>(rig: &Rig<D>) -> Result<()> {
    const LEN: usize = 300;
    only_if(!rig.context.gl.version().starts_with("OpenGL ES"), "glGetBufferSubData")?;
    let check = |name, frame| {
        let mut words = [0u32; LEN];
        // SAFETY: the context is current, and the array has that many bytes.
        unsafe {
            gl::BindBuffer(gl::COPY_READ_BUFFER, name);
            gl::GetBufferSubData(gl::COPY_READ_BUFFER, 0, 4 * LEN as isize, words.as_mut_ptr().cast());
        }
        ensure!(words.into_iter().eq(stamp::words(LEN as u32, 1, frame)), "frame {frame} is stale");
        Ok(())
    };
    let (mut buffer, contents) = (rig.device.create_buffer(LEN)?, Contents::new().buffer::<u32>(LEN));
    let (mut sender, mut receiver) = rig.device.ring_to_gl(&contents, Delivery::Fifo, 2, rig.stream())?;
    (0..6).try_for_each(|frame| {
        rig.worker.stamp_buffer(&mut rig.device.map(buffer.overwrite(), rig.stream())?.views(), frame)?;
        check(buffer.gl_name(), frame).context("after a map")?;
        let mut draft = sender.acquire()?;
        rig.worker.stamp_buffer(&mut draft.views().buffer(0)?, frame)?;
        draft.finish(())?;
        check(receiver.advance()?.buffer_name(0)?, frame).context("from a ring")
    })
}
