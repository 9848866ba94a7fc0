//! Everything can be dropped in any order, and nothing is left behind.

use std::any::Any;

use anyhow::{Context, Result, ensure};
use glshare::import::Fourcc;
use glshare::{Cuda, Device, ErrorKind};
use glshare_testkit::app::gl_objects;
use glshare_testkit::driver::TestDriver;
use glshare_testkit::rig::Worker;
use glshare_testkit::suite::{Suite, gpu_is_required, test_driver};

use crate::app;
use crate::egl_images::{PICTURE, Shared};
use crate::lab::{ALL_MEMORIES, Lab, ONCE, on_every_device};
use crate::memory::MEMFD_NAME;
use crate::probe::Probe;
use crate::producer::{Arrangement, Kind, Producer};

pub fn add(suite: &mut Suite) {
    on_every_device!(
        suite,
        ALL_MEMORIES,
        every_drop_order_works_with_work_in_flight,
        an_import_outlives_the_producers_descriptors,
        many_imports_leave_nothing_behind,
    );
    on_every_device!(suite, ONCE, many_egl_images_leave_nothing_behind);
    for memories in ALL_MEMORIES {
        Lab::add(suite, "teardown::running_out_of_memory_leaks_nothing", memories, running_out_of_memory_leaks_nothing);
    }
}

#[derive(Debug, PartialEq)]
struct Census {
    gl_objects: [usize; 4],
    driver_objects: Option<u64>,
    /// Of the producers' memory and of the library's own.
    descriptors: usize,
    mappings: usize,
}

impl Census {
    fn take() -> Result<Self> {
        // SAFETY: the context is current.
        unsafe { gl::Finish() };
        let is_frame = |name: &str| [MEMFD_NAME, "memfd:glshare", "/dmabuf:"].iter().any(|kind| name.contains(kind));
        let links = std::fs::read_dir("/proc/self/fd")?.flatten().flat_map(|fd| std::fs::read_link(fd.path()));
        Ok(Self {
            gl_objects: gl_objects(),
            // A device keeps a bounded number of events.
            driver_objects: TestDriver::get().map(|driver| driver.live(None) - driver.live(Some(c"event"))),
            descriptors: links.filter(|link| is_frame(&link.to_string_lossy())).count(),
            mappings: std::fs::read_to_string("/proc/self/maps")?.lines().filter(|line| is_frame(line)).count(),
        })
    }

    fn is_unchanged(&self) -> Result<()> {
        let now = Self::take()?;
        ensure!(now == *self, "{self:?} became {now:?}");
        Ok(())
    }
}

fn every_drop_order_works_with_work_in_flight<D: Probe>(lab: &Lab<D>) -> Result<()> {
    app::needs_egl()?;
    let (before, mut settings) = (Census::take()?, lab.settings().into_iter().cycle());
    for order in 0..24 {
        let setting = settings.next().context("there are no settings")?;
        let producer = Producer::new(setting.kind, &Arrangement::padded(Fourcc::Nv12))?;
        let device = lab.device.reopen(lab.device.gl())?.with_routing(setting.routing);
        let (worker, mut imported) = (device.worker()?, device.import(producer.source()?)?);
        let mut shared = Shared::new(&device, PICTURE)?;
        let mut mapped = device.map((imported.read(), shared.texture.overwrite()), worker.stream())?;
        let (from, mut to) = mapped.views();
        worker.delay(1000)?;
        // Each new OpenCL device builds the copy kernels again, which a GPU's compiler is slow to do.
        match D::NAME == "opencl" && gpu_is_required() {
            true => worker.stamp(&mut to, 0)?,
            false => D::copy_from(&mut to, &from, &glshare::Layout::planar(8, 8, 1))?,
        }
        mapped.unmap()?;

        let mut left: Vec<Box<dyn Any>> =
            vec![Box::new(device), Box::new(worker), Box::new(imported), Box::new(shared)];
        let mut digits = order;
        while let count @ 1.. = left.len() {
            drop(left.remove(digits % count));
            digits /= count;
        }
        drop(producer);
        before.is_unchanged().with_context(|| format!("after order {order}, with {setting:?}"))?;
    }
    ensure!(app::take_error() == gl::NO_ERROR, "a GL error is left");
    Ok(())
}

fn an_import_outlives_the_producers_descriptors<D: Probe>(lab: &Lab<D>) -> Result<()> {
    for setting in lab.settings().into_iter().filter(|setting| setting.kind != Kind::Heap) {
        let source = Producer::new(setting.kind, &Arrangement::padded(Fourcc::Nv12))?.source()?;
        let mut imported = lab.import(setting, source)?;
        imported.refresh()?;
        lab.both_see(&mut imported, 0).with_context(|| format!("{setting:?}"))?;
    }
    Ok(())
}

/// A real driver keeps a pool of descriptors, but far fewer than one leak in each cycle would come to.
fn leaves_nothing(mut cycle: impl FnMut(usize) -> Result<()>) -> Result<()> {
    let (cycles, pool) = if gpu_is_required() { (100, 16) } else { (300, 0) };
    let all_descriptors = || std::fs::read_dir("/proc/self/fd").map(Iterator::count);
    (0..12).try_for_each(&mut cycle)?;
    let (before, descriptors) = (Census::take()?, all_descriptors()?);
    (0..cycles).try_for_each(cycle)?;
    before.is_unchanged()?;
    ensure!(all_descriptors()? <= descriptors + pool, "{descriptors} descriptors became {}", all_descriptors()?);
    Ok(())
}

fn many_imports_leave_nothing_behind<D: Probe>(lab: &Lab<D>) -> Result<()> {
    let settings = lab.settings();
    leaves_nothing(|cycle| {
        let (setting, separation) = (settings[cycle % settings.len()], (cycle / settings.len() % 3) as u8);
        let producer = Producer::new(setting.kind, &Arrangement { separation, ..Arrangement::padded(Fourcc::Nv12) })?;
        ensure!(lab.import(setting, producer.source_as(producer.desc.clone().with_planes(&[]))?).is_err());
        lab.device_sees(&mut lab.import(setting, producer.source()?)?, 0)
    })
}

fn many_egl_images_leave_nothing_behind<D: Probe>(lab: &Lab<D>) -> Result<()> {
    leaves_nothing(|cycle| {
        let mut shared = Shared::new(&lab.device, PICTURE)?;
        let mut mapped = lab.device.map(shared.texture.overwrite(), lab.stream())?;
        lab.worker.stamp(&mut mapped.views(), cycle as u32)?;
        mapped.unmap()?;
        drop(shared.texture);
        shared.image.destroy()
    })
}

/// Fails each of the driver's calls in turn.
fn running_out_of_memory_leaks_nothing(lab: &Lab<Cuda>) -> Result<()> {
    const OUT_OF_MEMORY: i32 = 2;
    let driver = test_driver()?;
    lab.in_every_setting(|setting| {
        let producer = Producer::new(setting.kind, &Arrangement::padded(Fourcc::Nv12))?;
        let before = Census::take()?;
        for call in 0.. {
            let source = producer.source()?;
            driver.fail_after(call, OUT_OF_MEMORY);
            let used = lab
                .import(setting, source)
                .and_then(|mut imported| lab.device.map(imported.read_write(), lab.stream())?.unmap());
            let is_past_the_end = driver.failure_pending();
            driver.fail_after(0, 0);
            ensure!(
                used.as_ref().err().is_none_or(|error| error.kind() == ErrorKind::OutOfMemory),
                "call {call}: {used:?}"
            );
            before
                .is_unchanged()
                .and_then(|()| producer.holds(0))
                .with_context(|| format!("after call {call} failed"))?;
            if is_past_the_end {
                ensure!(call > 0, "no call was made");
                return Ok(used?);
            }
        }
        Ok(())
    })
}
