//! A ping-pong computes several frames in one turn, and GL is shown each of them in order.

use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use glshare::ring::Contents;
use glshare::{Buffer, Burst, Cuda, ErrorKind, PingPong, Route, Texture};
use glshare_testkit::rig::{Rig, TestDevice, Worker};
use glshare_testkit::suite::{Suite, only_if};
use glshare_testkit::{on_cuda_routes, on_every_route};

use super::cost::{SEMAPHORE_CALLS, allocations, calls};
use super::frame::{Frame, LARGE, SMALL, rgba8};
use super::refused;
use super::witness::Witness;

pub fn add(suite: &mut Suite) {
    on_both_kinds!(
        suite,
        every_frame_of_a_burst_is_shown_in_order,
        a_frame_may_take_many_steps,
        bursts_steps_and_writes_to_the_front_may_be_mixed,
        a_failed_burst_keeps_the_front_and_its_completed_frames,
    );
    on_every_route!(
        suite,
        a_frame_holds_several_objects,
        other_objects_are_taken_along_in_every_frame,
        a_budget_follows_the_loops_pace,
        bad_bursts_and_contents_are_refused,
        a_steady_burst_allocates_nothing,
    );
    on_cuda_routes!(suite, a_burst_of_whole_frames_is_one_round_trip);
}

type Mixed<D> = (Buffer<u32, D>, [Texture<D>; 2]);

fn mixed<D: TestDevice>(rig: &Rig<D>, burst: usize) -> Result<PingPong<Mixed<D>>> {
    let contents = Contents::new().texture(rgba8(LARGE)).texture(rgba8(SMALL)).buffer::<u32>(77);
    let mut frames: PingPong<Mixed<D>> = rig.device.create_ping_pong_of(&contents, 2)?;
    frames.set_burst(Burst::Frames(burst))?;
    let (buffer, [large, small]) = frames.front_mut();
    buffer.load(100).and(large.load(200)).and(small.load(300))?;
    Ok(frames)
}

fn advance_mixed<D: TestDevice>(frames: &mut PingPong<Mixed<D>>, worker: &D::Worker) -> Result<()> {
    frames.advance(worker.stream(), |(last_words, lasts), (mut words, nexts)| {
        worker.advance_buffer(&last_words, &mut words)?;
        lasts.iter().zip(nexts).try_for_each(|(last, mut next)| worker.advance(last, &mut next))
    })
}

fn every_frame_of_a_burst_is_shown_in_order<D: TestDevice, F: Frame<D>>(rig: &Rig<D>) -> Result<()> {
    let mut witness = Witness::new(&rig.context.gl)?;
    for (depth, burst) in [(4, 1), (2, 3), (4, 4), (9, 2)] {
        let mut frames = F::ping_pong(&rig.device, LARGE, depth)?;
        frames.set_burst(Burst::Frames(burst as usize))?;
        frames.front_mut().load(0)?;
        // A slow GL lets the device lap it, and then a slow device lets GL catch up.
        for frame in 0..24 {
            let steps = F::advance(&mut frames, &rig.worker, if frame > 12 { 500 } else { 0 })?;
            ensure!(steps == if frame % burst == 0 { burst } else { 0 }, "frame {frame} took {steps} steps");
            if frame <= 12 {
                witness.delay();
            }
            witness.check(frames.front().in_gl(), frame + 1)?;
        }
        witness.verify().with_context(|| format!("with bursts of {burst} at depth {depth}"))?;
    }
    Ok(())
}

fn a_frame_may_take_many_steps<D: TestDevice, F: Frame<D>>(rig: &Rig<D>) -> Result<()> {
    let mut witness = Witness::new(&rig.context.gl)?;
    let workers = [rig.worker.clone(), rig.device.worker()?];
    for (burst, steps) in [(1, 2), (1, 5), (3, 2), (3, 3)] {
        let mut frames = F::ping_pong(&rig.device, SMALL, 4)?;
        frames.set_burst(Burst::Frames(burst)).and(frames.set_steps_per_frame(steps as usize))?;
        frames.front_mut().load(0)?;
        for (frame, worker) in (1..=7).zip(workers.iter().cycle()) {
            F::advance(&mut frames, worker, 100)?;
            witness.check(frames.front().in_gl(), frame * steps)?;
        }
        witness.verify().with_context(|| format!("with bursts of {burst} and {steps} steps a frame"))?;
    }
    Ok(())
}

fn bursts_steps_and_writes_to_the_front_may_be_mixed<D: TestDevice, F: Frame<D>>(rig: &Rig<D>) -> Result<()> {
    let mut witness = Witness::new(&rig.context.gl)?;
    for (depth, mut seed) in [(2, 1u32), (4, 2), (6, 3)] {
        let (mut frames, mut frame) = (F::ping_pong(&rig.device, SMALL, depth)?, 0);
        frames.front_mut().load(frame)?;
        for _ in 0..60 {
            seed = seed.wrapping_mul(1_664_525).wrapping_add(1_013_904_223);
            match (seed >> 24) % 10 {
                0 => frames.set_burst(Burst::Frames(1 + (seed >> 8) as usize % 5))?,
                1 => drop(frames.step(rig.stream())?),
                2 => {
                    frame += 1000;
                    witness.delay();
                    witness.write(frames.front_mut().in_gl(), frame);
                }
                3 | 4 => F::step(&mut frames, &rig.worker, 100).map(|()| frame += 1)?,
                _ => F::advance(&mut frames, &rig.worker, 100).map(|_| frame += 1)?,
            }
            witness.check(frames.front().in_gl(), frame)?;
        }
        witness.verify().with_context(|| format!("at depth {depth}"))?;
    }
    Ok(())
}

fn a_failed_burst_keeps_the_front_and_its_completed_frames<D: TestDevice, F: Frame<D>>(rig: &Rig<D>) -> Result<()> {
    for (completed, panics) in [(0, false), (2, false), (1, true), (3, true)] {
        let mut frames = F::ping_pong(&rig.device, SMALL, 4)?;
        frames.set_burst(Burst::Frames(4))?;
        frames.front_mut().load(0)?;
        let mut steps = 0..completed;
        let failing = AssertUnwindSafe(|| {
            frames.advance(rig.stream(), |last, mut next| {
                if steps.next().is_some() {
                    return F::advance_view(&rig.worker, &last, &mut next);
                }
                F::stamp_view(&rig.worker, &mut next, 999)?;
                if panics { resume_unwind(Box::new(())) } else { bail!("the app's own failure") }
            })
        });
        ensure!(!matches!(catch_unwind(failing), Ok(Ok(()))), "the failure was lost");
        for frame in 0..6 {
            frames.front().holds(frame)?;
            let steps = F::advance(&mut frames, &rig.worker, 0)?;
            ensure!(frame > completed || (steps > 0) == (frame == completed), "frame {frame} took {steps} steps");
        }
    }
    Ok(())
}

fn a_frame_holds_several_objects<D: TestDevice>(rig: &Rig<D>) -> Result<()> {
    let mut witness = Witness::new(&rig.context.gl)?;
    for burst in [1, 3] {
        let mut frames = mixed(rig, burst)?;
        for frame in 1..=8 {
            advance_mixed(&mut frames, &rig.worker)?;
            witness.delay();
            let (buffer, [large, small]) = frames.front();
            for (object, first) in [(buffer.in_gl(), 100), (large.in_gl(), 200), (small.in_gl(), 300)] {
                witness.check(object, first + frame)?;
            }
        }
    }
    witness.verify()
}

fn other_objects_are_taken_along_in_every_frame<D: TestDevice>(rig: &Rig<D>) -> Result<()> {
    let (mut witness, worker) = (Witness::new(&rig.context.gl)?, &rig.worker);
    let mut frames = Texture::ping_pong(&rig.device, SMALL, 4)?;
    // The app's own buffer cannot be on `External`, so this also mixes routes.
    let (mut input, mut output) = (Buffer::register(&rig.device, SMALL)?, Buffer::create(&rig.device, SMALL)?);
    frames.set_burst(Burst::Budget(Duration::MAX))?;
    frames.front_mut().load(0)?;
    for frame in 1..=12 {
        witness.delay();
        witness.write(input.in_gl(), 10 * frame);
        frames.advance_with((input.read(), output.overwrite()), rig.stream(), |last, mut next, others| {
            let (from, mut to) = others.views();
            worker.delay(200).and(worker.advance(&last, &mut next)).and(worker.advance_buffer(&from, &mut to))
        })?;
        witness.check(frames.front().in_gl(), frame).and(witness.check(output.in_gl(), 10 * frame + 1))?;
    }
    witness.verify()
}

fn a_budget_follows_the_loops_pace<D: TestDevice>(rig: &Rig<D>) -> Result<()> {
    let longest_burst = |burst, pause| -> Result<u32> {
        let mut frames = Texture::ping_pong(&rig.device, SMALL, 5)?;
        frames.set_burst(burst).and(frames.front_mut().load(0))?;
        let mut longest = 0;
        for _ in 0..40 {
            longest = longest.max(Texture::advance(&mut frames, &rig.worker, 0)?);
            std::thread::sleep(pause);
        }
        frames.front().holds(40).map(|()| longest)
    };
    let slow = longest_burst(Burst::default(), Duration::from_millis(3))?;
    let quick = longest_burst(Burst::Budget(Duration::from_secs(60)), Duration::ZERO)?;
    ensure!((slow, quick) == (1, if rig.route == Route::Staged { 1 } else { 5 }), "bursts of {slow} and of {quick}");
    Ok(())
}

fn bad_bursts_and_contents_are_refused<D: TestDevice>(rig: &Rig<D>) -> Result<()> {
    let (mut frames, invalid) = (Texture::ping_pong(&rig.device, SMALL, 2)?, ErrorKind::InvalidArgument);
    refused(frames.set_burst(Burst::Frames(0)), invalid, "not 0")?;
    refused(frames.set_burst(Burst::Frames(257)), invalid, "not 257")?;
    refused(frames.set_steps_per_frame(0), invalid, "not 0")?;
    let (one, device) = (Contents::new().texture(rgba8(SMALL)), &rig.device);
    refused(device.create_ping_pong_of::<[Texture<D>; 2]>(&one, 2), invalid, "texture 1")?;
    refused(device.create_ping_pong_of::<[Texture<D>; 0]>(&Contents::new(), 2), invalid, "needs a texture")?;
    refused(device.create_ping_pong_of::<Texture<D>>(&one.buffer::<u8>(4), 2), invalid, "2 objects")
}

fn a_steady_burst_allocates_nothing<D: TestDevice>(rig: &Rig<D>) -> Result<()> {
    let mut frames = Texture::ping_pong(&rig.device, SMALL, 4)?;
    frames.set_burst(Burst::Frames(4)).and(frames.set_steps_per_frame(2)).and(frames.front_mut().load(0))?;
    // The kernels are left out of the count, since cudarc's launch builder allocates.
    let mut run = |count| -> Result<u64> {
        let (mut all, mut in_kernels) = (0, 0);
        for _ in 0..count {
            allocations(&mut all, || {
                frames.advance(rig.stream(), |last, mut next| {
                    allocations(&mut in_kernels, || rig.worker.advance(&last, &mut next))
                })
            })?;
        }
        Ok(all - in_kernels)
    };
    let (_, steady) = (run(40)?, run(160)?);
    ensure!(steady == 0, "40 bursts allocated {steady} times");
    frames.front().holds(400)
}

fn a_burst_of_whole_frames_is_one_round_trip(rig: &Rig<Cuda>) -> Result<()> {
    only_if(rig.route != Route::Staged, "a zero-copy route")?;
    let mut frames = mixed(rig, 4)?;
    let mut bursts = |count| (0..4 * count).try_for_each(|_| advance_mixed(&mut frames, &rig.worker));
    bursts(2)?;
    let [gl_signals, _, device_signals, _] = SEMAPHORE_CALLS;
    let made =
        calls([gl_signals, device_signals, c"cuGraphicsMapResources", c"cuGraphicsUnmapResources"], || bursts(5))?;
    ensure!(made == if rig.route == Route::External { [5, 5, 0, 0] } else { [0, 0, 5, 5] }, "5 bursts made {made:?}");
    frames.front().0.holds(128)
}
