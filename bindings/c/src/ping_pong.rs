//! The C functions for ping-pongs. Their objects are reached through object handles: see `object_handle`.

use std::ffi::c_void;
use std::time::Duration;

use glshare::{Burst, Keep, ffi};

use crate::arguments::{Out, Versioned, constant};
use crate::desc::glshare_desc;
use crate::device::{Device, glshare_device};
use crate::handles;
use crate::map::Batch;
use crate::object_handle::{Part, glshare_object};
use crate::ping_pong_handle::{PingPong, glshare_ping_pong};
use crate::status::{Result, call, glshare_status};

/// After glshare_ping_pong_fit has changed their size, the textures hold zeros.
pub const GLSHARE_KEEP_NOTHING: u32 = 0;
/// After glshare_ping_pong_fit has changed their size, the textures hold the front's picture, stretched to that size.
pub const GLSHARE_KEEP_PICTURE: u32 = 1;

/// How glshare_ping_pong_advance computes frames. A burst of K frames costs one round trip of the GPU in place of K,
/// and its frames are computed up to K - 1 frames before they are drawn. A field that is 0 has its default.
#[repr(C)]
pub struct glshare_burst {
    pub size: usize,
    /// A fixed number of frames for each burst, from 1 to 256. By default, the number follows `budget_ns`.
    pub frames: u32,
    /// The number of steps for each frame, of which GL sees only the last one's result. The default is 1.
    pub steps_per_frame: u32,
    /// A burst has as many frames as the loop draws within this time, up to the ping-pong's depth. The default is 2 ms,
    /// so a loop at 60 Hz computes each frame just before it is drawn.
    pub budget_ns: u64,
}

// SAFETY: the struct starts with its size, and holds integers with no padding.
unsafe impl Versioned for glshare_burst {
    const NAME: &str = "glshare_burst";
}

fn with(handle: glshare_ping_pong, work: impl FnOnce(&mut PingPong) -> Result<()>) -> glshare_status {
    call(|| handles::with(handle, work))
}

/// Makes a ping-pong whose frame is one zeroed object. `depth` is 2 or more, and is the most frames that are computed
/// for one round trip of the GPU, unless glshare_ping_pong_configure fixes that number.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn glshare_ping_pong_create(
    device: glshare_device,
    desc: *const glshare_desc,
    depth: u32,
    ping_pong: *mut glshare_ping_pong,
) -> glshare_status {
    // SAFETY: the header requires `desc` to be readable and `ping_pong` to be writable.
    unsafe { glshare_ping_pong_create_frame(device, desc, 1, depth, ping_pong) }
}

/// As glshare_ping_pong_create, for a frame of `count` textures and buffers, which share each round trip.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn glshare_ping_pong_create_frame(
    device: glshare_device,
    contents: *const glshare_desc,
    count: u32,
    depth: u32,
    ping_pong: *mut glshare_ping_pong,
) -> glshare_status {
    call(|| {
        // SAFETY: the header requires `count` readable descriptions, and `ping_pong` to be writable.
        let (kinds, out) = unsafe { (glshare_desc::read_kinds(contents, count)?, Out::new(ping_pong, "ping_pong")?) };
        let device = handles::with(device, |device: &mut Device| Ok(device.clone()))?;
        out.set(handles::insert(PingPong { inner: ffi::PingPong::new(&device.any, &kinds, depth as usize)?, device }))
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
    unsafe { glshare_ping_pong_frame_objects(ping_pong, 0, front, next) }
}

/// As glshare_ping_pong_objects, for the object with this index among the frame's contents.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn glshare_ping_pong_frame_objects(
    ping_pong: glshare_ping_pong,
    index: u32,
    front: *mut glshare_object,
    next: *mut glshare_object,
) -> glshare_status {
    with(ping_pong, |it| {
        let index = index as usize;
        it.inner.front(index)?;
        let handle = |in_second_list| handles::part_of(ping_pong, Part { in_second_list, index }.number());
        let handles = (handle(false)?, handle(true)?);
        // SAFETY: the header requires both pointers to be null or writable.
        unsafe {
            Out::set_optional(front, handles.0);
            Out::set_optional(next, handles.1);
        }
        Ok(())
    })
}

/// Sets how glshare_ping_pong_advance computes frames. A failure changes nothing.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn glshare_ping_pong_configure(
    ping_pong: glshare_ping_pong,
    burst: *const glshare_burst,
) -> glshare_status {
    with(ping_pong, |it| {
        // SAFETY: the header requires `burst` to be readable.
        let glshare_burst { frames, steps_per_frame, budget_ns, .. } = unsafe { glshare_burst::read(burst) }?;
        let burst = match (frames, budget_ns) {
            (0, 0) => Burst::default(),
            (0, _) => Burst::Budget(Duration::from_nanos(budget_ns)),
            _ => Burst::Frames(frames as usize),
        };
        Ok(it.inner.configure(burst, steps_per_frame.max(1) as usize)?)
    })
}

/// Makes the next frame the front. Call it in a loop, once for each frame that you draw:
///
///     int32_t compute;
///     while (glshare_ping_pong_advance(ping_pong, NULL, NULL, 0, stream, &compute) == GLSHARE_OK && compute)
///         launch_step(front, next, stream);
///
/// While it sets `compute` to 1, queue one step on `stream`, which reads the front and writes all of the next frame,
/// and call it again with the same arguments. Ask both objects for their memory or surfaces anew in each step. With
/// bursts of K frames the loop's body runs K times for every Kth frame, and not at all for the others. To leave the
/// loop early, call glshare_ping_pong_cancel and unmap `others`.
///
/// `others`, `accesses` and `count` are as for glshare_map. These objects share the round trip, and are mapped for as
/// long as the loop runs. Unless a burst's length is fixed, taking any along makes every burst one frame long.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn glshare_ping_pong_advance(
    ping_pong: glshare_ping_pong,
    others: *const glshare_object,
    accesses: *const u32,
    count: usize,
    stream: *mut c_void,
    compute: *mut i32,
) -> glshare_status {
    // SAFETY: the header requires `count` readable elements in each array, a stream that outlives the loop, and
    // `compute` to be writable.
    with(ping_pong, |it| unsafe {
        let (out, (mut others, _)) = (Out::new(compute, "compute")?, Batch::claim(others, accesses, count)?);
        out.set(it.inner.advance(it.device.stream(stream), others.objects())?.into())
    })
}

/// Declares that GL writes the front before the next step, so that the step waits for that write. Without this call, GL
/// may only read the front. Frames that a burst has computed ahead are dropped.
#[unsafe(no_mangle)]
pub extern "C" fn glshare_ping_pong_touch(ping_pong: glshare_ping_pong) -> glshare_status {
    with(ping_pong, |it| Ok(it.inner.front_mut(0).map(drop)?))
}

/// Begins a single step: work on `stream` may read the front, and must write all of the next frame. A loop that swaps
/// buffers or reads results back is faster with glshare_ping_pong_advance.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn glshare_ping_pong_begin(ping_pong: glshare_ping_pong, stream: *mut c_void) -> glshare_status {
    // SAFETY: the header requires the stream to outlive the step.
    with(ping_pong, |it| Ok(it.inner.begin(unsafe { it.device.stream(stream) })?))
}

/// Hands both frames back to GL, and makes what was written the front.
#[unsafe(no_mangle)]
pub extern "C" fn glshare_ping_pong_finish(ping_pong: glshare_ping_pong) -> glshare_status {
    with(ping_pong, |it| Ok(it.inner.finish()?))
}

/// Ends a step or an advance, and keeps the front as it was.
#[unsafe(no_mangle)]
pub extern "C" fn glshare_ping_pong_cancel(ping_pong: glshare_ping_pong) -> glshare_status {
    with(ping_pong, |it| Ok(it.inner.cancel()?))
}

/// Replaces the one object of every frame with a zeroed one. A failure keeps the old ones.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn glshare_ping_pong_resize(
    ping_pong: glshare_ping_pong,
    desc: *const glshare_desc,
) -> glshare_status {
    // SAFETY: the header requires `desc` to be readable.
    with(ping_pong, |it| Ok(it.inner.resize(unsafe { glshare_desc::read(desc) }?.kind()?)?))
}

/// Gives every texture of the frame a window's size. Call it in every frame: it does nothing if the size is the same,
/// or if the width or the height is 0, as for a minimised window. `changed` may be null, and is set to 1 or 0.
///
/// The front's buffers keep their contents, and its textures what the GLSHARE_KEEP_ constant says. All get new GL
/// names. A failure changes nothing.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn glshare_ping_pong_fit(
    ping_pong: glshare_ping_pong,
    width: u32,
    height: u32,
    keep: u32,
    changed: *mut i32,
) -> glshare_status {
    with(ping_pong, |it| {
        let known = [(GLSHARE_KEEP_NOTHING, Keep::Nothing), (GLSHARE_KEEP_PICTURE, Keep::Picture)];
        let fitted = it.inner.fit(width, height, constant(keep, "GLSHARE_KEEP_", known)?)?;
        // SAFETY: the header requires `changed` to be null or writable.
        unsafe { Out::set_optional(changed, fitted.into()) };
        Ok(())
    })
}

/// Waits for the device's last use, and deletes the GL objects.
#[unsafe(no_mangle)]
pub extern "C" fn glshare_ping_pong_destroy(ping_pong: glshare_ping_pong) -> glshare_status {
    call(|| handles::destroy::<PingPong>(ping_pong))
}
