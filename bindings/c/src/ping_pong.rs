//! The C functions for ping-pongs. Their objects are reached through object handles: see `object_handle`.

use std::ffi::c_void;

use glshare::ffi;

use crate::arguments::{Out, Versioned};
use crate::desc::glshare_desc;
use crate::device::{Device, glshare_device};
use crate::handles::{self, HandleType};
use crate::object_handle::{FRONT, NEXT, glshare_object};
use crate::status::{Result, call, glshare_status};

pub struct glshare_ping_pong_opaque;
/// Objects in rotation: a step reads the front and writes the next, and GL draws the front between steps.
pub type glshare_ping_pong = *mut glshare_ping_pong_opaque;

pub(crate) struct PingPong {
    pub(crate) inner: ffi::PingPong,
    pub(crate) device: Device,
}

impl HandleType for PingPong {
    type Opaque = glshare_ping_pong_opaque;
    const NAME: &str = "glshare_ping_pong";
}

fn with(handle: glshare_ping_pong, work: impl FnOnce(&mut PingPong) -> Result<()>) -> glshare_status {
    call(|| handles::with(handle, work))
}

/// Makes a ping-pong of `depth` zeroed objects, where `depth` is 2 or more. On the external route, GL and the device
/// then each run `depth` frames before the GPU switches between them. Other routes gain nothing from more objects, and
/// use 2.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn glshare_ping_pong_create(
    device: glshare_device,
    desc: *const glshare_desc,
    depth: u32,
    ping_pong: *mut glshare_ping_pong,
) -> glshare_status {
    call(|| {
        // SAFETY: the header requires `desc` to be readable and `ping_pong` to be writable.
        let (kind, out) = unsafe { (glshare_desc::read(desc)?.kind()?, Out::new(ping_pong, "ping_pong")?) };
        let device = handles::with(device, |device: &mut Device| Ok(device.clone()))?;
        out.set(handles::insert(PingPong { inner: ffi::PingPong::new(&device.any, kind, depth as usize)?, device }))
    })
}

/// Gives two handles that always refer to the current front and next objects. Either pointer may be null. The handles
/// are valid until the ping-pong is destroyed.
///
/// During a step the device has both objects. Between steps the front can be used like any other object. But after an
/// upload, a copy or a map of the front, the next step waits for GL, so doing that every frame undoes the pipelining.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn glshare_ping_pong_objects(
    ping_pong: glshare_ping_pong,
    front: *mut glshare_object,
    next: *mut glshare_object,
) -> glshare_status {
    // SAFETY: the header requires both pointers to be null or writable.
    with(ping_pong, |_| unsafe {
        Out::set_optional(front, handles::part_of(ping_pong, FRONT)?);
        Out::set_optional(next, handles::part_of(ping_pong, NEXT)?);
        Ok(())
    })
}

/// Declares that GL writes the front before the next step, so that the step waits for that write. Without this call, GL
/// may only read the front.
#[unsafe(no_mangle)]
pub extern "C" fn glshare_ping_pong_touch(ping_pong: glshare_ping_pong) -> glshare_status {
    with(ping_pong, |it| Ok(it.inner.front_mut().map(drop)?))
}

/// Begins a step: work on `stream` may read the front, and must write all of the next object.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn glshare_ping_pong_begin(ping_pong: glshare_ping_pong, stream: *mut c_void) -> glshare_status {
    // SAFETY: the header requires the stream to outlive the step.
    with(ping_pong, |it| Ok(it.inner.begin(unsafe { it.device.stream(stream) })?))
}

/// Hands both objects back to GL, and makes what was written the front.
#[unsafe(no_mangle)]
pub extern "C" fn glshare_ping_pong_finish(ping_pong: glshare_ping_pong) -> glshare_status {
    with(ping_pong, |it| Ok(it.inner.finish()?))
}

/// Hands both objects back to GL, and keeps the front as it was.
#[unsafe(no_mangle)]
pub extern "C" fn glshare_ping_pong_cancel(ping_pong: glshare_ping_pong) -> glshare_status {
    with(ping_pong, |it| Ok(it.inner.cancel()?))
}

/// Replaces every object with a zeroed one. A failure keeps the old ones.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn glshare_ping_pong_resize(
    ping_pong: glshare_ping_pong,
    desc: *const glshare_desc,
) -> glshare_status {
    // SAFETY: the header requires `desc` to be readable.
    with(ping_pong, |it| Ok(it.inner.resize(unsafe { glshare_desc::read(desc) }?.kind()?)?))
}

/// Waits for the device's last use, and deletes the GL objects.
#[unsafe(no_mangle)]
pub extern "C" fn glshare_ping_pong_destroy(ping_pong: glshare_ping_pong) -> glshare_status {
    call(|| handles::destroy::<PingPong>(ping_pong))
}
