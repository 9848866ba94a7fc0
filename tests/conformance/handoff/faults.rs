//! A kernel's illegal access on a real GPU does not leave GL waiting. The fault ends CUDA for the whole process, so each
//! case has its own.

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use glshare::cudarc::driver::PushKernelArg;
use glshare::ring::Delivery;
use glshare::{Cuda, Device, ErrorKind, Route, Texture};
use glshare_testkit::driver::TestDriver;
use glshare_testkit::kernels::grid;
use glshare_testkit::rig::{Rig, Worker};
use glshare_testkit::stamp::GlStamps;
use glshare_testkit::suite::{Suite, only_if};
use glshare_testkit::{alone, case_name};

use super::frame::{Frame, InGl, SMALL};
use super::{app, refused};
use crate::rings::support::{PATIENCE, picture};

pub fn add(suite: &mut Suite) {
    for queued in [0, 4, 32, 256] {
        let name = |case| format!("{case}::with_{queued}_frames_queued");
        suite.add_alone(name(case_name!(a_ping_pong_frees_gl)), move || a_ping_pong_frees_gl(queued));
        suite.add_alone(name(case_name!(a_ring_frees_gl)), move || a_ring_frees_gl(queued));
    }
    alone!(suite, a_sender_that_sleeps_on_a_full_ring_is_woken);
}

/// The time for which the stream is kept busy before the fault, so that frames can be queued behind it.
const FUSE: Duration = Duration::from_millis(200);
/// The documented limit. Left to itself, the driver takes about 15 s.
const LIMIT: Duration = Duration::from_secs(1);

fn open() -> Result<Rig<Cuda>> {
    only_if(TestDriver::get().is_none(), "a driver whose kernels can fault")?;
    Rig::open(Route::External)
}

/// Queues a kernel that writes to an illegal address, and gives the time at which it will.
fn queue_a_fault(rig: &Rig<Cuda>) -> Result<Instant> {
    let due = Instant::now() + FUSE;
    rig.worker.delay(FUSE.as_micros() as u32)?;
    let mut launch = rig.stream().launch_builder(&rig.worker.kernels.stamp_linear);
    // SAFETY: these are the kernel's arguments. The address is not mapped, so the write harms no memory.
    unsafe { launch.arg(&8u64).arg(&1u32).arg(&1u32).arg(&0u32).launch(grid(1, 1)) }?;
    Ok(due)
}

/// Queues a fault, one frame that waits for it, and up to `queued` more. Then it waits for GL as an app's swap would.
/// `frame` computes a frame and gives its texture.
fn run_into_a_fault(rig: &Rig<Cuda>, queued: u32, mut frame: impl FnMut() -> Result<u32>) -> Result<()> {
    let stamps = GlStamps::new(&rig.context.gl)?;
    let mut draw = || frame().map(|texture| stamps.check(texture, SMALL[0], SMALL[1], 0));
    draw()?;
    app::finish();

    let fault = queue_a_fault(rig)?;
    draw()?;
    // A driver's queue may fill up, and then the host is still here when the fault comes.
    let stopped = (0..queued).try_for_each(|_| draw());
    ensure!(stopped.is_ok() || Instant::now() >= fault, "a frame failed before the fault: {stopped:?}");
    app::finish();
    ensure!(Instant::now() >= fault, "GL did not wait for the device");
    ensure!(fault.elapsed() < LIMIT, "GL stood still for {:?} after the fault", fault.elapsed());
    refused(Texture::create(&rig.device, SMALL), ErrorKind::DeviceLost, "compute-sanitizer")?;
    app::upload(InGl { name: app::texture(SMALL), is_texture: true, size: SMALL }, 1);
    app::no_error()
}

fn a_ping_pong_frees_gl(queued: u32) -> Result<()> {
    let rig = open()?;
    let mut frames = Texture::ping_pong(&rig.device, SMALL, 4)?;
    run_into_a_fault(&rig, queued, || Texture::step(&mut frames, &rig.worker, 0).map(|()| frames.front().gl_name()))
}

fn a_ring_frees_gl(queued: u32) -> Result<()> {
    let rig = open()?;
    // A ring's sender waits for a free slot, so only a deep ring lets frames pile up.
    let depth = (queued as usize + 3).min(256);
    let (mut sender, mut receiver) =
        rig.device.ring_to_gl(&picture(SMALL[0], SMALL[1]), Delivery::Fifo, depth, rig.stream())?;
    run_into_a_fault(&rig, queued, || {
        let mut draft = sender.acquire()?;
        rig.worker.stamp(&mut draft.views().texture(0)?, 0)?;
        draft.finish(())?;
        Ok(receiver.advance()?.texture_name(0)?)
    })
}

fn a_sender_that_sleeps_on_a_full_ring_is_woken() -> Result<()> {
    let rig = open()?;
    let (mut sender, _receiver) = rig.device.ring_to_gl(&picture(4, 4), Delivery::Fifo, 2, rig.stream())?;
    let fault = queue_a_fault(&rig)?;
    (0..2).try_for_each(|_| sender.acquire()?.finish(()))?;
    refused(sender.acquire_timeout(PATIENCE).map(drop), ErrorKind::DeviceLost, "compute-sanitizer")?;
    ensure!(fault.elapsed() < LIMIT, "the sender slept for {:?} after the fault", fault.elapsed());
    Ok(())
}
