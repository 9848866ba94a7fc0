//! Who waits when OpenCL shares with GL: the driver if it has `cl_khr_gl_event`, and otherwise the library.

use anyhow::{Result, ensure};
use glshare::{Buffer, Device, OpenCl, Route};
use glshare_testkit::on_opencl_routes;
use glshare_testkit::opencl::stand_in_has;
use glshare_testkit::rig::Rig;
use glshare_testkit::suite::{Suite, only_if};

use crate::handoff::cost::calls;
use crate::handoff::frame::{Frame, SMALL};

pub fn add(suite: &mut Suite) {
    on_opencl_routes!(suite, the_host_waits_at_a_map_and_an_unmap_only_without_gl_events);
}

fn the_host_waits_at_a_map_and_an_unmap_only_without_gl_events(rig: &Rig<OpenCl>) -> Result<()> {
    only_if(rig.route == Route::Registered, "the registered route")?;
    let times = u64::from(!stand_in_has("gl-event"));
    let mut buffer = Buffer::create(&rig.device, SMALL)?;
    let (functions, mut mapped) = ([c"clEnqueueAcquireGLObjects", c"glFinish", c"clFinish"], None);
    let access = buffer.read_write();
    let made = calls(functions, || {
        mapped = Some(rig.device.map(access, rig.stream())?);
        Ok(())
    })?;
    ensure!(made == [1, times, 0], "a map calls {functions:?} {made:?} times");
    let made = calls(functions, || mapped.map_or(Ok(()), |mapped| Ok(mapped.unmap()?)))?;
    ensure!(made == [0, 0, times], "an unmap calls {functions:?} {made:?} times");
    Ok(())
}
