//! Counts what a leak would leave behind.

use std::any::Any;

use anyhow::{Result, ensure};
use glshare::{Cuda, Route};
use glshare_testkit::driver::TestDriver;
use glshare_testkit::rig::{Rig, TestDevice};

use super::app;

/// Whether objects take a real GPU's memory. That is counted coarsely, so only large ones show a leak.
pub fn is_on_gpu<D: TestDevice>(rig: &Rig<D>) -> bool {
    TestDriver::get().is_none() && (D::NAME == Cuda::NAME || rig.route != Route::Staged)
}

/// The number of the test driver's live objects, where that is the driver.
pub fn driver_objects() -> Option<u64> {
    TestDriver::get().map(|driver| driver.live(None))
}

pub fn descriptors() -> Result<usize> {
    Ok(std::fs::read_dir("/proc/self/fd")?.count())
}

#[derive(Debug)]
pub struct Census {
    gl_objects: [usize; 4],
    driver_objects: Option<u64>,
    descriptors: usize,
    free_gpu_memory: usize,
}

impl Census {
    pub fn take<D: TestDevice>(rig: &Rig<D>) -> Result<Self> {
        app::finish();
        let cuda = (&rig.device as &dyn Any).downcast_ref::<Cuda>();
        Ok(Self {
            gl_objects: app::gl_objects(),
            driver_objects: driver_objects(),
            descriptors: descriptors()?,
            free_gpu_memory: cuda.map_or(Ok((0, 0)), |cuda| cuda.context().mem_get_info())?.0,
        })
    }

    /// A real driver keeps pools of memory and descriptors, but far less than one leak in each cycle would come to.
    pub fn is_back_at(&self, before: &Self) -> Result<()> {
        let (descriptors, bytes) = if TestDriver::get().is_some() { (0, 0) } else { (16, 128 << 20) };
        ensure!(
            (self.gl_objects, self.driver_objects) == (before.gl_objects, before.driver_objects)
                && self.descriptors <= before.descriptors + descriptors
                && self.free_gpu_memory + bytes >= before.free_gpu_memory,
            "{before:?} became {self:?}"
        );
        Ok(())
    }
}
