//! What a frame costs, in driver calls and heap allocations.

use std::ffi::CStr;

use anyhow::{Result, ensure};
use glshare::cuda::Sampler;
use glshare::cudarc::driver::PushKernelArg;
use glshare::{Buffer, Cuda, Device, Route, Texture};
use glshare_testkit::rig::{Rig, TestDevice, Worker};
use glshare_testkit::suite::{Suite, only_if, test_driver};
use glshare_testkit::{allocations, on_cuda_routes, on_every_route, once};

use super::frame::{Frame, SMALL};

pub fn add(suite: &mut Suite) {
    once!(suite, objects_are_registered_once_and_a_batch_is_mapped_in_one_call);
    once!(suite, an_external_batch_is_one_signal_and_one_wait_each_way);
    once!(suite, an_external_map_of_a_texture_flushes_only_where_it_must);
    once!(suite, gl_gives_up_a_ping_pongs_slots_in_equal_groups);
    on_every_route!(suite, a_steady_hand_off_allocates_nothing);
    on_cuda_routes!(
        suite,
        surfaces_are_as_new_as_their_memory_and_few_are_kept,
        lending_a_surface_to_a_launch_allocates_nothing,
        a_steady_frame_calls_nothing_that_blocks,
    );
}

/// More than the library lets the host run ahead by, so that all that it keeps is reused.
const MANY: u32 = 300;

/// How often `work` calls each of the test driver's functions.
pub fn calls<const N: usize>(functions: [&CStr; N], work: impl FnOnce() -> Result<()>) -> Result<[u64; N]> {
    let driver = test_driver()?;
    let before = functions.map(|function| driver.calls(Some(function)));
    work()?;
    Ok(std::array::from_fn(|index| driver.calls(Some(functions[index])) - before[index]))
}

pub fn allocations<T>(total: &mut u64, work: impl FnOnce() -> T) -> T {
    let before = allocations::count();
    let result = work();
    *total += allocations::count() - before;
    result
}

fn objects_are_registered_once_and_a_batch_is_mapped_in_one_call() -> Result<()> {
    test_driver()?;
    let rig = Rig::<Cuda>::open(Route::Registered)?;
    let (mut textures, mut buffers) = (Vec::new(), Vec::new());
    let functions = [
        c"cuGraphicsGLRegisterImage",
        c"cuGraphicsGLRegisterBuffer",
        c"cuGraphicsUnregisterResource",
        c"cuGraphicsMapResources",
        c"cuGraphicsUnmapResources",
    ];
    let made = calls(functions, || {
        for _ in 0..4 {
            textures.extend([Texture::create(&rig.device, SMALL)?, Texture::register(&rig.device, SMALL)?]);
            buffers.push(Buffer::register(&rig.device, SMALL)?);
        }
        Ok(())
    })?;
    ensure!(made[..3] == [8, 4, 0], "making 8 textures and 4 buffers calls {functions:?} {made:?} times");

    let used = calls(functions, || {
        for _ in 0..10 {
            let textures: Vec<_> = textures.iter_mut().map(Texture::overwrite).collect();
            let buffers: Vec<_> = buffers.iter_mut().map(Buffer::read).collect();
            rig.device.map((textures, buffers), rig.stream())?.unmap()?;
        }
        Ok(())
    })?;
    ensure!(used == [0, 0, 0, 10, 10], "10 frames call {functions:?} {used:?} times");
    Ok(())
}

pub const SEMAPHORE_CALLS: [&CStr; 4] = [
    c"glSignalSemaphoreEXT",
    c"cuWaitExternalSemaphoresAsync",
    c"cuSignalExternalSemaphoresAsync",
    c"glWaitSemaphoreEXT",
];

fn an_external_batch_is_one_signal_and_one_wait_each_way() -> Result<()> {
    test_driver()?;
    let rig = Rig::<Cuda>::open(Route::External)?;
    let (device, worker) = (&rig.device, &rig.worker);
    let mut textures = [Texture::create(device, SMALL)?, Texture::register(device, SMALL)?];
    let mut buffers = [Buffer::create(device, SMALL)?, Buffer::register(device, SMALL)?];
    for frame in 0..4 {
        // Any of them may come first.
        textures.reverse();
        buffers.iter_mut().try_for_each(|buffer| buffer.load(frame))?;
        let made = calls(SEMAPHORE_CALLS, || {
            let [from, to] = &mut buffers;
            let batch = (textures.each_mut().map(Texture::overwrite), from.read(), to.overwrite());
            let mut mapped = device.map(batch, rig.stream())?;
            let (texels, last, mut next) = mapped.views();
            texels.into_iter().try_for_each(|mut view| worker.stamp(&mut view, frame))?;
            worker.advance_buffer(&last, &mut next)?;
            Ok(mapped.unmap()?)
        })?;
        ensure!(made == [1; 4], "a batch of 4 calls {SEMAPHORE_CALLS:?} {made:?} times");
        textures.iter().try_for_each(|texture| texture.holds(frame))?;
        buffers[1].holds(frame + 1)?;
    }
    Ok(())
}

/// Each flush is a submission of its own, which shows in a quick loop. GL's signal needs one, and so does a binary wait.
fn an_external_map_of_a_texture_flushes_only_where_it_must() -> Result<()> {
    test_driver()?;
    let rig = Rig::<Cuda>::open(Route::External)?;
    let mut texture = Texture::create(&rig.device, SMALL)?;
    let [flushes, timeline_calls] =
        calls([c"glFlush", c"glSemaphoreParameterui64vEXT"], || texture.stamp(&rig.device, &rig.worker, 7))?;
    ensure!(flushes == if timeline_calls > 0 { 1 } else { 2 }, "a map and an unmap flush {flushes} times");
    texture.holds(7)
}

fn gl_gives_up_a_ping_pongs_slots_in_equal_groups() -> Result<()> {
    test_driver()?;
    let rig = Rig::<Cuda>::open(Route::External)?;
    for (depth, groups) in [(2, 2), (3, 3), (4, 2), (9, 3), (16, 2)] {
        let mut frames = Texture::ping_pong(&rig.device, SMALL, depth as usize)?;
        frames.front_mut().load(0)?;
        let mut laps = |count| (0..count * depth).try_for_each(|_| Texture::step(&mut frames, &rig.worker, 0));
        laps(2)?;
        let made = calls(SEMAPHORE_CALLS, || laps(1))?;
        ensure!(made == [groups, groups, depth, depth], "{depth} steps call {SEMAPHORE_CALLS:?} {made:?} times");
        frames.front().holds(3 * depth as u32)?;
    }
    Ok(())
}

/// The test driver itself objects to a surface that is destroyed too early, or used after its mapping.
fn surfaces_are_as_new_as_their_memory_and_few_are_kept(rig: &Rig<Cuda>) -> Result<()> {
    let driver = test_driver()?;
    let live = || driver.live(Some(c"surface")) + driver.live(Some(c"texture-object"));
    let (before, mut most) = (live(), 0);
    let mut texture = None;
    let made = calls([c"cuSurfObjectCreate", c"cuTexObjectCreate"], || {
        let texture = texture.insert(Texture::create(&rig.device, SMALL)?);
        for frame in 0..MANY {
            let mut mapped = rig.device.map(texture.overwrite(), rig.stream())?;
            for _ in 0..2 {
                rig.worker.stamp(&mut mapped.views(), frame)?;
                mapped.views().texture_object(&Sampler::default())?;
            }
            mapped.unmap()?;
            most = most.max(live() - before);
        }
        texture.holds(MANY - 1)
    })?;
    let expected = if rig.route == Route::Registered { MANY.into() } else { 1 };
    ensure!(made == [expected; 2], "{MANY} frames made {made:?} surfaces and texture objects");
    ensure!(most <= 8, "{most} were alive at once");
    drop(texture);
    ensure!(live() == before, "{} outlive their texture", live() - before);
    Ok(())
}

fn a_steady_hand_off_allocates_nothing<D: TestDevice>(rig: &Rig<D>) -> Result<()> {
    let (device, worker) = (&rig.device, &rig.worker);
    let (mut texture, mut buffer) = (Texture::register(device, SMALL)?, Buffer::create(device, SMALL)?);
    let mut frames = Texture::ping_pong(device, SMALL, 3)?;
    frames.front_mut().load(0)?;
    // The kernels are left out of the count, since cudarc's launch builder allocates.
    let mut run = |count| -> Result<[u64; 2]> {
        let (mut mapping, mut stepping) = (0, 0);
        for frame in 0..count {
            let batch = (texture.read_write(), [buffer.overwrite()]);
            let mut mapped = allocations(&mut mapping, || device.map(batch, rig.stream()))?;
            let (mut texels, [mut words]) = allocations(&mut mapping, || mapped.views());
            worker.stamp(&mut texels, frame)?;
            worker.stamp_buffer(&mut words, frame)?;
            allocations(&mut mapping, || mapped.unmap())?;

            let mut step = allocations(&mut stepping, || frames.step(rig.stream()))?;
            let (last, mut next) = allocations(&mut stepping, || step.views());
            worker.advance(&last, &mut next)?;
            allocations(&mut stepping, || step.finish())?;
        }
        Ok([mapping, stepping])
    };
    run(4)?;
    let steady = run(MANY / 2)?;
    ensure!(steady == [0, 0], "mappings and steps allocated {steady:?} times");
    frames.front().holds(4 + MANY / 2)
}

fn lending_a_surface_to_a_launch_allocates_nothing(rig: &Rig<Cuda>) -> Result<()> {
    let (mut texture, mut buffer) = (Texture::create(&rig.device, SMALL)?, Buffer::create(&rig.device, SMALL)?);
    let builder = || rig.stream().launch_builder(&rig.worker.kernels.stamp_surface);
    let (mut with_views, mut with_numbers) = (0, 0);
    for _ in 0..5 {
        let mut mapped = rig.device.map((texture.read(), buffer.read()), rig.stream())?;
        let (texels, words) = mapped.views();
        allocations(&mut with_views, || -> glshare::Result<()> {
            builder().arg(&texels.surface()?).arg(&texels.texture_object(&Sampler::default())?).arg(&words);
            Ok(())
        })?;
        allocations(&mut with_numbers, || _ = builder().arg(&0u64).arg(&0u64).arg(&0u64));
        mapped.unmap()?;
    }
    ensure!(with_numbers > 0, "allocations are not being counted");
    ensure!(with_views == with_numbers, "{with_views} allocations with views, {with_numbers} with plain numbers");
    Ok(())
}

fn a_steady_frame_calls_nothing_that_blocks(rig: &Rig<Cuda>) -> Result<()> {
    only_if(rig.route != Route::Staged, "a zero-copy route")?;
    let device = &rig.device;
    let (mut texture, mut buffer) = (Texture::create(device, SMALL)?, Buffer::create(device, SMALL)?);
    let mut frames = Texture::ping_pong(device, SMALL, 2)?;
    frames.front_mut().load(0)?;
    let blocking = [
        c"cuCtxSynchronize",
        c"cuStreamSynchronize",
        c"cuEventSynchronize",
        c"cuMemAlloc",
        c"cuMemFree",
        c"cuModuleLoadData",
        c"cuGraphicsGLRegisterImage",
        c"cuGraphicsUnregisterResource",
        c"glFinish",
        c"blocking-client-wait",
        c"readback-to-client",
    ];
    let made = calls(blocking, || {
        (0..MANY).try_for_each(|frame| {
            texture.stamp(device, &rig.worker, frame)?;
            buffer.stamp(device, &rig.worker, frame)?;
            Texture::step(&mut frames, &rig.worker, 0)
        })
    })?;
    ensure!(made == blocking.map(|_| 0), "{MANY} frames call {blocking:?} {made:?} times");
    frames.front().holds(MANY)
}
