//! Everything can be dropped in any order, and nothing is left behind.

use std::any::Any;

use anyhow::{Context as _, Result, ensure};
use glshare::{Buffer, Route, Routing, Texture};
use glshare_testkit::context::{Context, Platform};
use glshare_testkit::on_every_route;
use glshare_testkit::rig::{Rig, TestDevice};
use glshare_testkit::suite::{Suite, only_if};

use super::app;
use super::census::{Census, driver_objects, is_on_gpu};
use super::frame::{Frame, SMALL, Size};

pub fn add(suite: &mut Suite) {
    on_every_route!(
        suite,
        every_drop_order_works_with_kernels_in_flight,
        a_headless_context_lives_as_long_as_its_objects,
        a_thousand_cycles_leave_nothing_behind,
    );
    on_both_kinds!(suite, a_registered_object_outlives_its_registration);
}

fn every_drop_order_works_with_kernels_in_flight<D: TestDevice>(rig: &Rig<D>) -> Result<()> {
    let census = || (app::gl_objects(), driver_objects());
    // The library may keep a scratch buffer for as long as the context lives.
    Buffer::create(&rig.device, SMALL)?;
    let before = census();
    for order in 0..24 {
        let device = rig.device.reopen(&rig.context.gl)?.with_routing(Routing::Only(rig.route));
        let worker = device.worker()?;
        let mut pair = [Buffer::create(&device, SMALL)?, Buffer::create(&device, SMALL)?];
        let mut frames = Texture::ping_pong(&device, SMALL, 2)?;
        let [from, to] = &mut pair;
        to.advance_from(from, &device, &worker, 0)?;
        Texture::step(&mut frames, &worker, 0)?;
        Texture::step(&mut frames, &worker, 1000)?;

        let mut left: Vec<Box<dyn Any>> = vec![Box::new(device), Box::new(worker), Box::new(pair), Box::new(frames)];
        let mut digits = order;
        while let count @ 1.. = left.len() {
            drop(left.remove(digits % count));
            digits /= count;
        }
        let after = census();
        ensure!(after == before, "after order {order}, GL and the driver hold {after:?}, not {before:?}");
    }
    app::no_error()
}

fn a_headless_context_lives_as_long_as_its_objects<D: TestDevice>(rig: &Rig<D>) -> Result<()> {
    only_if(Platform::from_environment()? != Platform::Glx, "EGL")?;
    let before = driver_objects();
    for current_at_the_end in [true, false] {
        let context = Context::from_environment()?;
        // An OpenCL context shares with one GL context only, so the rig's device and worker will not do.
        let device = D::open(&context.gl)?.with_routing(Routing::Only(rig.route));
        let (worker, mut texture) = (device.worker()?, Texture::create(&device, SMALL)?);
        drop(context);
        texture.stamp(&device, &worker, 1)?;
        drop(device);
        texture.holds(1)?;
        if !current_at_the_end {
            rig.context.make_current()?;
        }
        drop((texture, worker));
        ensure!(driver_objects() == before, "the driver holds {:?} objects, not {before:?}", driver_objects());
    }
    Texture::create(&rig.device, SMALL).map(drop).context("the context that was current should still be")
}

fn a_registered_object_outlives_its_registration<D: TestDevice, F: Frame<D>>(rig: &Rig<D>) -> Result<()> {
    let (mut from, mut to) = (F::create(&rig.device, SMALL)?, F::register(&rig.device, SMALL)?);
    let (mut witness, object) = (super::witness::Witness::new(&rig.context.gl)?, to.in_gl());
    from.load(1)?;
    to.advance_from(&mut from, &rig.device, &rig.worker, 2000)?;
    drop((from, to));
    witness.check(object, 2)?;
    witness.verify()
}

fn cycles<D: TestDevice>(device: &D, worker: &D::Worker, size: Size, count: u32) -> Result<()> {
    fn cycle<D: TestDevice, F: Frame<D>>(device: &D, worker: &D::Worker, size: Size, frame: u32) -> Result<()> {
        let mut object = F::create(device, size)?;
        object.stamp(device, worker, frame)?;
        if frame % 100 < 2 { object.holds(frame) } else { Ok(()) }
    }
    (0..count).try_for_each(|frame| match frame % 2 {
        0 => cycle::<D, Texture<D>>(device, worker, size, frame),
        _ => cycle::<D, Buffer<u32, D>>(device, worker, size, frame),
    })
}

fn a_thousand_cycles_leave_nothing_behind<D: TestDevice>(rig: &Rig<D>) -> Result<()> {
    // Importing or page-locking large objects is slow.
    let (size, count) = match (is_on_gpu(rig), rig.route) {
        (false, _) => ([128, 128], 1000),
        (true, Route::Registered) => ([512, 512], 1000),
        (true, _) => ([1024, 1024], 150),
    };
    let open = || rig.device.reopen(&rig.context.gl).map(|device| device.with_routing(Routing::Only(rig.route)));
    cycles(&open()?, &rig.worker, size, 10)?;
    let without_device = Census::take(rig)?;

    // A device keeps a bounded number of events, which this fills up.
    let device = open()?;
    let mut small = Texture::create(&device, SMALL)?;
    (0..300).try_for_each(|frame| small.stamp(&device, &rig.worker, frame))?;
    drop(small);
    let with_device = Census::take(rig)?;
    cycles(&device, &rig.worker, size, count)?;
    Census::take(rig)?.is_back_at(&with_device).context("after the objects")?;

    drop(device);
    (0..20).try_for_each(|_| cycles(&open()?, &rig.worker, SMALL, 2))?;
    Census::take(rig)?.is_back_at(&without_device).context("after the devices")
}
