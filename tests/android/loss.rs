//! An OpenCL command that fails leaves its whole context in doubt. PoCL 3.1 aborts on a real failure, so it is feigned.

use std::time::Duration;

use anyhow::Result;
use glshare::ring::{Contents, Delivery};
use glshare::{Device, ErrorKind, Format, ImageDesc, OpenCl};
use glshare_testkit::suite::{Suite, refused};

use crate::lab::Lab;
use crate::stand_ins::*;

pub fn add(suite: &mut Suite) {
    cases!(suite, a_failed_opencl_command_loses_the_device_for_every_queue on "");
}

fn a_failed_opencl_command_loses_the_device_for_every_queue() -> Result<()> {
    let lab = Lab::<OpenCl>::open()?;
    let (device, idle) = (&lab.device, lab.device.new_queue()?);
    let mut buffer = device.create_buffer::<u8>(16)?;
    device.map(buffer.read(), &idle)?.unmap()?;
    let contents = Contents::new().texture(ImageDesc::new_2d(8, 8, Format::Rgba8));
    let (mut sender, mut receiver) = device.ring_to_gl(&contents, Delivery::Fifo, 2, &lab.stream)?;
    sender.acquire()?.finish(())?;

    choose("commands-fail");
    refused(receiver.advance_timeout(Duration::from_secs(20)), ErrorKind::DeviceLost, "OpenCL error")?;
    // From here on the driver would take work again.
    choose("");
    refused(sender.try_acquire(), ErrorKind::DeviceLost, "OpenCL error")?;
    for queue in [idle, device.new_queue()?] {
        refused(device.map(buffer.read(), &queue), ErrorKind::DeviceLost, "earlier work has failed")?;
    }
    Ok(())
}
