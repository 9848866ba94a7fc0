//! The C functions for rings. The objects of a frame are reached through object handles: see `object_handle`.

use std::ffi::c_void;
use std::time::Duration;

use glshare::ffi::{Kind, Lent, Part, RingEnd, Timeout};
use glshare::ring::{Contents, Delivery};

use crate::arguments::{Out, Versioned, constant};
use crate::desc::glshare_desc;
use crate::device::{Device, Streams, glshare_device};
use crate::handles::{self, HandleType};
use crate::object_handle::{self, glshare_object};
use crate::status::{Failure, GLSHARE_TIMEOUT, Result, call, glshare_status};

pub struct glshare_ring_opaque;
/// One end of a ring: slots that the sender fills while the receiver uses earlier ones.
pub type glshare_ring = *mut glshare_ring_opaque;

/// The device sends, and GL receives.
pub const GLSHARE_RING_TO_GL: u32 = 0;
/// GL sends, and the device receives.
pub const GLSHARE_RING_FROM_GL: u32 = 1;
/// Delivers every frame, in order. The sender waits while the ring is full. The depth must be 2 or more.
pub const GLSHARE_DELIVERY_FIFO: u32 = 0;
/// Delivers the newest frame whose work has completed, and skips older ones. The depth must be 3 or more.
pub const GLSHARE_DELIVERY_LATEST: u32 = 1;
/// A timeout that never expires. Any negative timeout means the same.
pub const GLSHARE_FOREVER: i64 = -1;

/// How to make a ring.
#[repr(C)]
pub struct glshare_ring_desc {
    pub size: usize,
    /// The textures and buffers of one frame. Each kind is numbered from 0, in this order.
    pub contents: *const glshare_desc,
    /// The number of elements in `contents`.
    pub count: u32,
    /// A GLSHARE_RING_ constant.
    pub direction: u32,
    /// A GLSHARE_DELIVERY_ constant.
    pub delivery: u32,
    /// The number of slots. The default is 4.
    pub depth: u32,
}

// SAFETY: the struct starts with its size, and holds integers and a pointer with no padding.
unsafe impl Versioned for glshare_ring_desc {
    const NAME: &str = "glshare_ring_desc";
}

impl glshare_ring_desc {
    /// The contents, the delivery and the depth.
    ///
    /// # Safety
    /// `contents` must be null, or point to `count` readable structs.
    pub(crate) unsafe fn plan(&self) -> Result<(Contents, Delivery, usize)> {
        // SAFETY: the caller guarantees the array.
        let contents = unsafe { contents(self.contents, self.count) }?;
        let deliveries = [(GLSHARE_DELIVERY_FIFO, Delivery::Fifo), (GLSHARE_DELIVERY_LATEST, Delivery::Latest)];
        let depth = if self.depth == 0 { 4 } else { self.depth as usize };
        Ok((contents, constant(self.delivery, "GLSHARE_DELIVERY_", deliveries)?, depth))
    }
}

pub(crate) struct Ring {
    pub(crate) end: RingEnd<u64>,
    pub(crate) streams: Streams,
}

impl HandleType for Ring {
    type Opaque = glshare_ring_opaque;
    const NAME: &str = "glshare_ring";
}

impl Ring {
    pub(crate) fn lent(&self, object_handle::Part { in_second_list, index }: object_handle::Part) -> Result<Lent<'_>> {
        Ok(self.end.lent(if in_second_list { Part::Buffer(index) } else { Part::Texture(index) })?)
    }
}

fn with(handle: glshare_ring, work: impl FnOnce(&mut Ring) -> Result<()>) -> glshare_status {
    call(|| handles::with(handle, work))
}

/// # Safety
/// `first` must be null, or point to `count` readable structs that all have the size that the first one states.
unsafe fn contents(first: *const glshare_desc, count: u32) -> Result<Contents> {
    // SAFETY: the caller guarantees just what this needs.
    let kinds = unsafe { glshare_desc::read_kinds(first, count) }?;
    Ok(kinds.into_iter().fold(Contents::new(), |contents, kind| match kind {
        Kind::Buffer(bytes) => contents.buffer::<u8>(bytes),
        Kind::Texture(desc) => contents.texture(desc),
    }))
}

fn timeout(nanoseconds: i64) -> Timeout {
    nanoseconds.try_into().map_or(Timeout::Never, |limit| Timeout::After(Duration::from_nanos(limit)))
}

/// Makes both ends of a ring. The device's end works on `stream`, which cannot be the per-thread stream.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn glshare_ring_create(
    device: glshare_device,
    desc: *const glshare_ring_desc,
    stream: *mut c_void,
    sender: *mut glshare_ring,
    receiver: *mut glshare_ring,
) -> glshare_status {
    call(|| {
        let device = handles::with(device, |device: &mut Device| Ok(device.clone()))?;
        // SAFETY: the header requires a readable `desc`, writable outputs, and a stream that outlives the ring.
        let (desc, stream, sender, receiver) = unsafe {
            let desc = glshare_ring_desc::read(desc)?;
            (desc, device.stream(stream), Out::new(sender, "sender")?, Out::new(receiver, "receiver")?)
        };
        // SAFETY: the header requires `contents` to hold `count` structs.
        let (contents, delivery, depth) = unsafe { desc.plan() }?;
        let to_gl =
            constant(desc.direction, "GLSHARE_RING_", [(GLSHARE_RING_TO_GL, true), (GLSHARE_RING_FROM_GL, false)])?;
        let (sending, receiving) = RingEnd::pair(&device.any, to_gl, &contents, delivery, depth, stream)?;
        let insert = |end| handles::insert(Ring { end, streams: device.streams.clone() });
        sender.set(insert(sending))?;
        receiver.set(insert(receiving))
    })
}

/// # Safety
/// `object` must be null or writable.
unsafe fn part(ring: glshare_ring, is_buffer: bool, index: u32, object: *mut glshare_object) -> glshare_status {
    let part = object_handle::Part { in_second_list: is_buffer, index: index as usize };
    // SAFETY: the caller guarantees that `object` is null or writable.
    with(ring, |_| unsafe { Out::new(object, "object") }?.set(handles::part_of(ring, part.number())?))
}

/// Gives a handle that always refers to texture `index` of the sender's draft, or of the receiver's current frame.
///
/// At GL's end the object has a GL name. At the device's end the device has the object: a sender must write all of it,
/// and a receiver may read it. The handle is valid until this end of the ring is destroyed. The index is checked when
/// the handle is used.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn glshare_ring_texture(
    ring: glshare_ring,
    index: u32,
    object: *mut glshare_object,
) -> glshare_status {
    // SAFETY: the header requires `object` to be writable.
    unsafe { part(ring, false, index, object) }
}

/// Like glshare_ring_texture, for buffer `index`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn glshare_ring_buffer(
    ring: glshare_ring,
    index: u32,
    object: *mut glshare_object,
) -> glshare_status {
    // SAFETY: the header requires `object` to be writable.
    unsafe { part(ring, true, index, object) }
}

/// Sender: waits for a free slot, and begins a draft in it, which is the frame to be filled. Returns GLSHARE_TIMEOUT if
/// no slot is free in time, and GLSHARE_ERROR_DISCONNECTED once the receiver is destroyed.
#[unsafe(no_mangle)]
pub extern "C" fn glshare_ring_acquire(sender: glshare_ring, timeout_ns: i64) -> glshare_status {
    with(sender, |ring| {
        let begun = ring.end.begin(timeout(timeout_ns))?;
        begun.then_some(()).ok_or_else(|| Failure::new(GLSHARE_TIMEOUT, "no slot was free in time"))
    })
}

/// Sender: publishes the draft, including the results of all work queued so far. `payload` is a value of the app's,
/// such as a timestamp, that the receiver gets with the frame.
#[unsafe(no_mangle)]
pub extern "C" fn glshare_ring_finish(sender: glshare_ring, payload: u64) -> glshare_status {
    with(sender, |ring| Ok(ring.end.publish(payload)?))
}

/// Sender: discards the draft. The receiver never sees it.
#[unsafe(no_mangle)]
pub extern "C" fn glshare_ring_cancel(sender: glshare_ring) -> glshare_status {
    with(sender, |ring| Ok(ring.end.discard()?))
}

/// Receiver: waits for a new frame, and releases the previous one. Writes the frame's payload unless `payload` is null.
///
/// Returns GLSHARE_TIMEOUT if no frame arrives in time, and GLSHARE_ERROR_DISCONNECTED once the sender is destroyed and
/// no frame is left. In both cases the receiver keeps the previous frame. With a timeout, GL gets only frames whose
/// work has completed. A FIFO is fastest with GLSHARE_FOREVER, which leaves that wait to the GPU.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn glshare_ring_advance(
    receiver: glshare_ring,
    timeout_ns: i64,
    payload: *mut u64,
) -> glshare_status {
    with(receiver, |ring| {
        let received = ring.end.advance(timeout(timeout_ns))?;
        let received = *received.ok_or_else(|| Failure::new(GLSHARE_TIMEOUT, "no new frame came in time"))?;
        // SAFETY: the header requires `payload` to be null or writable.
        unsafe { Out::set_optional(payload, received) };
        Ok(())
    })
}

/// GL's receiver: has GL copy one of the frame's textures into the app's own, for toolkits that want one fixed name.
#[unsafe(no_mangle)]
pub extern "C" fn glshare_ring_copy_texture_to(receiver: glshare_ring, index: u32, gl_name: u32) -> glshare_status {
    with(receiver, |ring| Ok(ring.end.copy_texture_to(index as usize, gl_name)?))
}

/// GL's end: changes the contents of later drafts. Frames in flight keep their old contents. A failure changes nothing.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn glshare_ring_resize(
    ring: glshare_ring,
    contents: *const glshare_desc,
    count: u32,
) -> glshare_status {
    with(ring, |ring| {
        // SAFETY: the header requires `contents` to hold `count` structs.
        let contents = unsafe { self::contents(contents, count) }?;
        Ok(ring.end.resize(&contents)?)
    })
}

/// Destroys one end of a ring. The other end then gets GLSHARE_ERROR_DISCONNECTED.
#[unsafe(no_mangle)]
pub extern "C" fn glshare_ring_destroy(ring: glshare_ring) -> glshare_status {
    call(|| handles::destroy::<Ring>(ring))
}
