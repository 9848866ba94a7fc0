//! A ping-pong carries each frame into the next. One stale read would spoil every frame after it.

use std::collections::HashSet;

use anyhow::{Context, Result, ensure};
use glshare::ErrorKind;
use glshare_testkit::rig::{Rig, TestDevice, Worker};
use glshare_testkit::stamp::PER_FRAME;
use glshare_testkit::suite::Suite;

use super::frame::{Frame, LARGE, SMALL};
use super::refused;
use super::witness::Witness;

pub fn add(suite: &mut Suite) {
    on_both_kinds!(
        suite,
        the_first_frame_is_carried_through_every_step_at_any_depth,
        the_stream_may_change_between_steps,
        the_front_may_be_replaced_midway,
        a_front_of_another_size_is_refused,
        a_dropped_step_keeps_the_front,
        a_new_ping_pong_is_zero_and_has_the_depth_asked_for,
    );
}

fn the_first_frame_is_carried_through_every_step_at_any_depth<D: TestDevice, F: Frame<D>>(rig: &Rig<D>) -> Result<()> {
    let mut witness = Witness::new(&rig.context.gl)?;
    for depth in [2, 3, 9, 16] {
        let mut frames = F::ping_pong(&rig.device, LARGE, depth)?;
        let mut names = HashSet::new();
        frames.front_mut().load(100)?;
        // A slow GL lets the device lap it, and then a slow device lets GL catch up.
        for frame in 101..=140 {
            F::step(&mut frames, &rig.worker, if frame > 130 { 1000 } else { 0 })?;
            if frame <= 120 {
                witness.delay();
            }
            witness.check(frames.front().in_gl(), frame)?;
            names.insert(frames.front().in_gl().name);
        }
        witness.verify().with_context(|| format!("at depth {depth}"))?;
        ensure!(
            names.len() == if rig.route == glshare::Route::External { depth } else { 2 },
            "depth {depth} rotates over {names:?}"
        );
    }
    Ok(())
}

fn the_stream_may_change_between_steps<D: TestDevice, F: Frame<D>>(rig: &Rig<D>) -> Result<()> {
    let mut witness = Witness::new(&rig.context.gl)?;
    let workers = [rig.worker.clone(), rig.device.worker()?, rig.device.worker()?];
    for depth in [2, 4] {
        let mut frames = F::ping_pong(&rig.device, SMALL, depth)?;
        frames.front_mut().load(0)?;
        for (frame, worker) in (1..=24).zip(workers.iter().cycle()) {
            F::step(&mut frames, worker, frame % 2 * 1000)?;
            witness.check(frames.front().in_gl(), frame)?;
        }
        witness.verify().with_context(|| format!("at depth {depth}"))?;
    }
    Ok(())
}

fn the_front_may_be_replaced_midway<D: TestDevice, F: Frame<D>>(rig: &Rig<D>) -> Result<()> {
    let mut witness = Witness::new(&rig.context.gl)?;
    for depth in [2, 3, 4, 6] {
        let mut frames = F::ping_pong(&rig.device, SMALL, depth)?;
        for (round, steps) in (1..).zip([3, 1, 1, 2, 5, 1, 4, 2]) {
            let start = round * 1000;
            if round % 3 == 0 {
                frames.front_mut().stamp(&rig.device, &rig.worker, start)?;
            } else {
                witness.delay();
                witness.write(frames.front_mut().in_gl(), start);
            }
            for frame in start + 1..=start + steps {
                F::step(&mut frames, &rig.worker, 300)?;
                witness.check(frames.front().in_gl(), frame)?;
            }
        }
        witness.verify().with_context(|| format!("at depth {depth}"))?;
    }
    Ok(())
}

fn a_front_of_another_size_is_refused<D: TestDevice, F: Frame<D>>(rig: &Rig<D>) -> Result<()> {
    let (mut frames, mut other) = (F::ping_pong(&rig.device, SMALL, 2)?, F::create(&rig.device, LARGE)?);
    frames.front_mut().load(0)?;
    std::mem::swap(frames.front_mut(), &mut other);
    refused(frames.step(rig.stream()), ErrorKind::InvalidArgument, "resize the ping-pong")?;
    std::mem::swap(frames.front_mut(), &mut other);
    F::step(&mut frames, &rig.worker, 0)?;
    frames.front().holds(1)
}

fn a_dropped_step_keeps_the_front<D: TestDevice, F: Frame<D>>(rig: &Rig<D>) -> Result<()> {
    for depth in [2, 3, 4, 6] {
        let mut frames = F::ping_pong(&rig.device, SMALL, depth)?;
        frames.front_mut().load(0)?;
        for frame in 0..14 {
            let front = frames.front().in_gl().name;
            for _ in 0..(frame + 1) % 3 {
                let mut step = frames.step(rig.stream())?;
                rig.worker.delay(300)?;
                F::stamp_view(&rig.worker, &mut step.views().1, 999)?;
            }
            ensure!(frames.front().in_gl().name == front, "a dropped step changed the front");
            frames.front().holds(frame)?;
            F::step(&mut frames, &rig.worker, 0)?;
        }
        frames.front().holds(14)?;
    }
    Ok(())
}

fn a_new_ping_pong_is_zero_and_has_the_depth_asked_for<D: TestDevice, F: Frame<D>>(rig: &Rig<D>) -> Result<()> {
    for depth in [0, 1, 257, usize::MAX] {
        refused(F::ping_pong(&rig.device, SMALL, depth), ErrorKind::InvalidArgument, &format!("not {depth}"))?;
    }
    let mut frames = F::ping_pong(&rig.device, SMALL, 3)?;
    let depth = if rig.route == glshare::Route::External { 3 } else { 2 };
    ensure!((frames.depth(), frames.route()) == (depth, rig.route), "depth {} on {}", frames.depth(), frames.route());
    for expected in [0, PER_FRAME] {
        let words = frames.front().words()?;
        ensure!(words.iter().all(|&word| word == expected), "the front is {words:x?}, not all {expected:x}");
        F::step(&mut frames, &rig.worker, 0)?;
    }
    Ok(())
}
