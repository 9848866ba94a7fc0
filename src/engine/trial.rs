//! Sends a picture from GL to a device through imported memory, to see that both lay it out in the same way. A device that
//! assumes another tiling imports the memory with no error, and finds the texels shuffled.

use std::ptr::NonNull;

use super::choice::Purpose;
use super::device::Device;
use super::object::{Object, Origin};
use super::route::external;
use super::state::Access;
use crate::hal::Endpoint;
use crate::types::{Format, ImageDesc, Result, Route, Shape, error};

/// This is several tiles each way on every GPU, and no whole number of them.
const SIZE: [u32; 2] = [301, 139];

/// The inner result is the verdict. The outer error is a failure to find out, which may pass.
pub(super) fn reads_images_as_gl_wrote_them(device: &Device) -> Result<Result<()>> {
    let shape = Shape::Image(ImageDesc::new_2d(SIZE[0], SIZE[1], Format::Rgba8));
    let (_storage, connection) = external::create(device.setup(device.gl.check()?), &shape)?;
    let origin = Origin::Library { _storage, purpose: Purpose::Mapping };
    let mut object = Object { connection, origin, device: device.clone(), route: Route::External };

    let written: Vec<u32> = (0..SIZE[0] * SIZE[1]).collect();
    let (mut found, queue) = (vec![0u32; written.len()], device.own_queue());
    object.upload(0, bytemuck::cast_slice(&written))?;
    object.while_mapped(Access::Read, queue, |memory| {
        let to = Endpoint::Host(NonNull::from(&mut found[..]).cast());
        // SAFETY: `found` holds the shape, and the queue is drained before it is used again.
        unsafe { device.backend.copy(Endpoint::Device(memory), to, &shape, queue) }.and(device.backend.drain(queue))
    })?;
    let (api, name) = (device.backend.info().api, &device.backend.info().name);
    Ok(match found == written {
        true => Ok(()),
        false => Err(error!(Unsupported, "{api} on \"{name}\" lays out an imported image in another way than GL does")),
    })
}
