//! Who waits when OpenCL shares with GL: the driver if it has `cl_khr_gl_event`, and otherwise the library.

use std::ptr::null_mut;
use std::sync::Arc;

use anyhow::{Result, ensure};
use glshare::opencl3::command_queue::CommandQueue;
use glshare::opencl3::context::Context;
use glshare::{Device, OpenCl, Route, Routing};
use glshare_testkit::suite::Suite;

use crate::lab::Lab;
use crate::stand_ins::*;

pub fn add(suite: &mut Suite) {
    cases!(
        suite,
        without_gl_events_gl_is_finished_at_a_map_and_opencl_at_an_unmap on "gl-sharing",
        with_gl_events_alone_opencl_shares_and_the_host_never_waits on "gl-event",
    );
}

/// Checks how often a frame waits for GL at its map, and for OpenCL at its unmap.
fn a_frame_waits(times: i64) -> Result<()> {
    let lab = Lab::<OpenCl>::open()?;
    let (gl, device) = (&lab.context.gl, lab.device.device());
    let (current, display) = (call!(eglGetCurrentContext() -> isize), call!(eglGetCurrentDisplay() -> isize));
    let properties = [0x2008, current, 0x2009, display, 0x1084, device.platform()? as isize, 0];
    let context = Context::from_devices(&[device.id()], &properties, None, null_mut())?;
    #[allow(deprecated, reason = "it is the only call that OpenCL 1.2 has")]
    let queue = Arc::new(CommandQueue::create_default(&context, 0)?);
    let opencl = OpenCl::with_queue(gl, &queue)?.with_routing(Routing::Only(Route::Registered));
    let mut buffer = opencl.create_buffer::<u8>(64)?;

    let counts = || [c"GL acquires", c"GL finishes", c"GL releases waited for"].map(count);
    let [acquires, finishes, waits] = counts();
    let mapped = opencl.map(buffer.read_write(), &queue)?;
    ensure!(counts() == [acquires + 1, finishes + times, waits], "after the map: {:?}", counts());
    mapped.unmap()?;
    ensure!(counts() == [acquires + 1, finishes + times, waits + times], "after the unmap: {:?}", counts());
    Ok(())
}

fn without_gl_events_gl_is_finished_at_a_map_and_opencl_at_an_unmap() -> Result<()> {
    a_frame_waits(1)
}

fn with_gl_events_alone_opencl_shares_and_the_host_never_waits() -> Result<()> {
    a_frame_waits(0)
}
