//! Android's `AHardwareBuffer` and `ANativeWindow_Buffer` as sources. The NDK is loaded at run time, so nothing links to it.

use std::ffi::c_void;
use std::ptr::{NonNull, null, null_mut};
use std::sync::OnceLock;

use libloading::Library;
use rustix::io::Errno;

use super::desc::{Fourcc, FrameDesc, Part};
use crate::hal::{Direction, Plane};
use crate::sys::os::failed;
use crate::types::{Result, ensure, error};

const CPU_READ: u64 = 0xF;
const CPU_WRITE: u64 = 0xF0;
const GPU_SAMPLED_IMAGE: u64 = 1 << 8;
const GPU_FRAMEBUFFER: u64 = 1 << 9;
const PROTECTED_CONTENT: u64 = 1 << 14;
const GPU_DATA_BUFFER: u64 = 1 << 24;
const NO_FENCE: i32 = -1;

/// `AHardwareBuffer_Desc`.
#[derive(Default)]
#[repr(C)]
struct Description {
    width: u32,
    height: u32,
    layers: u32,
    format: u32,
    usage: u64,
    stride: u32,
    reserved: [u32; 3],
}

/// `AHardwareBuffer_Plane`.
#[derive(Clone, Copy)]
#[repr(C)]
struct Samples {
    data: *mut u8,
    pixel_stride: u32,
    row_stride: u32,
}

/// `AHardwareBuffer_Planes`.
#[repr(C)]
struct Locked {
    count: u32,
    planes: [Samples; 4],
}

/// `ANativeWindow_Buffer`, without its reserved end.
#[repr(C)]
struct WindowBuffer {
    width: i32,
    height: i32,
    stride: i32,
    format: u32,
    bits: *mut u8,
}

type Lock<T> = unsafe extern "C" fn(*mut c_void, u64, i32, *const c_void, *mut T) -> i32;

struct Ndk {
    acquire: unsafe extern "C" fn(*mut c_void),
    release: unsafe extern "C" fn(*mut c_void),
    describe: unsafe extern "C" fn(*const c_void, *mut Description),
    lock: Lock<*mut u8>,
    /// Android has this from API level 29 on.
    lock_planes: Option<Lock<Locked>>,
    unlock: unsafe extern "C" fn(*mut c_void, *mut i32) -> i32,
    _library: Library,
}

impl Ndk {
    /// Loads the NDK. It is never unloaded, and its absence is not remembered.
    fn get() -> Result<&'static Self> {
        static NDK: OnceLock<Ndk> = OnceLock::new();
        // SAFETY: the initialisers are harmless, these are the signatures in hardware_buffer.h, and the library is kept.
        let load = |name| unsafe {
            let library = Library::new(name).ok()?;
            Some(Self {
                acquire: *library.get("AHardwareBuffer_acquire").ok()?,
                release: *library.get("AHardwareBuffer_release").ok()?,
                describe: *library.get("AHardwareBuffer_describe").ok()?,
                lock: *library.get("AHardwareBuffer_lock").ok()?,
                lock_planes: library.get("AHardwareBuffer_lockPlanes").ok().map(|symbol| *symbol),
                unlock: *library.get("AHardwareBuffer_unlock").ok()?,
                _library: library,
            })
        };
        let found = NDK.get().or_else(|| {
            let ndk = ["libnativewindow.so", "libandroid.so"].into_iter().find_map(load)?;
            Some(NDK.get_or_init(|| ndk))
        });
        found.ok_or_else(|| error!(NoDriver, "no libnativewindow.so has AHardwareBuffer: it needs Android 8 or later"))
    }
}

/// A frame whose rows are `stride` pixels apart. Windows and hardware buffers number their formats alike.
fn describe(format: u32, [width, height, stride]: [u32; 3]) -> Result<FrameDesc> {
    let (fourcc, texel) = match format {
        1 => (Fourcc::Rgba, 4),
        2 => (Fourcc::Rgbx, 4),
        5 => (Fourcc::Bgra, 4),
        0x38 => (Fourcc::R8, 1),
        // This is Y8Cb8Cr8_420. Only a lock tells where its planes are.
        0x23 => return FrameDesc::new(Fourcc::Nv12, width, height).checked(),
        _ => {
            return Err(error!(
                Unsupported,
                "Android's format {format:#x} is none of RGBA_8888, RGBX_8888, BGRA_8888, R8_UNORM and Y8Cb8Cr8_420"
            ));
        }
    };
    let plane = Plane { offset: 0, pitch: (stride as usize).saturating_mul(texel) };
    FrameDesc::new(fourcc, width, height).with_planes(&[plane]).checked()
}

/// # Safety
/// `buffer` must be null or point to an `ANativeWindow_Buffer`.
pub(super) unsafe fn window_buffer(buffer: *const c_void) -> Result<(FrameDesc, NonNull<[u8]>)> {
    // SAFETY: the caller's contract.
    let buffer = unsafe { buffer.cast::<WindowBuffer>().as_ref() };
    let locked = buffer.and_then(|buffer| Some((buffer, NonNull::new(buffer.bits)?)));
    let (&WindowBuffer { width, height, stride, format, .. }, bits) = locked
        .ok_or_else(|| error!(InvalidArgument, "the window buffer or its bits are null: lock the window first"))?;
    let desc = describe(format, [width, height, stride].map(|pixels| pixels.max(0) as u32))?;
    ensure!(desc.fourcc != Fourcc::Nv12, Unsupported, "a window buffer does not say where its chroma is");
    let bytes = desc.bytes();
    Ok((desc, NonNull::slice_from_raw_parts(bits, bytes)))
}

/// One reference to an `AHardwareBuffer`.
pub(super) struct HardwareBuffer {
    ndk: &'static Ndk,
    pub(super) raw: NonNull<c_void>,
    usage: u64,
    is_yuv: bool,
    /// Where its planes are, if they are laid out as its format says, in one run of bytes.
    planes: Option<[Plane; 2]>,
}

impl HardwareBuffer {
    /// # Safety
    /// `raw` must be null or a live buffer that is not locked.
    pub(super) unsafe fn acquire(raw: *mut c_void) -> Result<(Self, FrameDesc)> {
        let raw = NonNull::new(raw).ok_or_else(|| error!(InvalidArgument, "the hardware buffer is null"))?;
        let (ndk, mut found) = (Ndk::get()?, Description::default());
        // SAFETY: the caller's contract, and the call fills in one description.
        unsafe { (ndk.describe)(raw.as_ptr(), &mut found) };
        let Description { width, height, layers, format, usage, stride, .. } = found;
        ensure!(layers == 1, Unsupported, "the hardware buffer has {layers} layers, and a frame has one");
        ensure!(usage & PROTECTED_CONTENT == 0, Unsupported, "the hardware buffer is protected, so it cannot be read");
        // Without such a usage the allocator is free to tile or compress it, and its stride may mean nothing.
        let linear = usage & (CPU_READ | CPU_WRITE | GPU_DATA_BUFFER) != 0;
        let mut desc = describe(format, [width, height, if linear { stride } else { width }])?;
        // SAFETY: the caller's contract.
        unsafe { (ndk.acquire)(raw.as_ptr()) };
        let mut this = Self { ndk, raw, usage, is_yuv: desc.fourcc == Fourcc::Nv12, planes: None };
        if !this.is_yuv {
            this.planes = linear.then_some([desc.planes[0]; 2]);
        } else if this.check_lockable(false).is_ok() {
            this.planes = nv12_planes(&this.lock_samples(false)?, &desc);
            this.unlock()?;
        }
        if let Some(planes) = this.planes {
            desc = desc.with_planes(&planes[..1 + usize::from(this.is_yuv)]).with_modifier(FrameDesc::LINEAR);
        }
        Ok((this, desc))
    }

    /// Whether it was allocated for anything to write.
    pub(super) fn is_writable(&self) -> bool {
        self.usage & (CPU_WRITE | GPU_FRAMEBUFFER | GPU_DATA_BUFFER) != 0
    }

    /// A use that a buffer was not allocated for is undefined, so EGL cannot be left to refuse it.
    pub(super) fn check_sampled(&self) -> Result<()> {
        ensure!(self.usage & GPU_SAMPLED_IMAGE != 0, Unsupported, "the hardware buffer has no GPU_SAMPLED_IMAGE usage");
        Ok(())
    }

    pub(super) fn check_lockable(&self, write: bool) -> Result<()> {
        ensure!(self.usage & CPU_READ != 0, Unsupported, "the hardware buffer has no CPU_READ usage");
        ensure!(!write || self.usage & CPU_WRITE != 0, Unsupported, "the hardware buffer has no CPU_WRITE usage");
        let has_call = !self.is_yuv || self.ndk.lock_planes.is_some();
        ensure!(has_call, Unsupported, "locking a YUV hardware buffer needs Android 10");
        Ok(())
    }

    /// Locks the buffer. For YUV this gives the samples of Y, Cb and Cr, and otherwise only the first has an address.
    fn lock_samples(&self, write: bool) -> Result<[Samples; 3]> {
        let (raw, usage) = (self.raw.as_ptr(), self.usage & (CPU_READ | if write { CPU_WRITE } else { 0 }));
        let mut locked = Locked { count: 1, planes: [Samples { data: null_mut(), pixel_stride: 0, row_stride: 0 }; 4] };
        // SAFETY: the buffer is alive, a null rectangle is all of it, and each call fills in one value.
        check("AHardwareBuffer_lock", unsafe {
            match self.ndk.lock_planes.filter(|_| self.is_yuv) {
                Some(lock_planes) => lock_planes(raw, usage, NO_FENCE, null(), &mut locked),
                None => (self.ndk.lock)(raw, usage, NO_FENCE, null(), &mut locked.planes[0].data),
            }
        })?;
        let (count, [y, cb, cr, _]) = (if self.is_yuv { 3 } else { 1 }, locked.planes);
        if locked.count as usize != count || locked.planes[..count].iter().any(|plane| plane.data.is_null()) {
            self.unlock()?;
            return Err(error!(Driver, "locking the hardware buffer did not give its {count} planes"));
        }
        Ok([y, cb, cr])
    }

    /// Locks a linear frame and gives its address, which is valid until `unlock` and may differ from lock to lock.
    pub(super) fn lock(&self, desc: &FrameDesc, write: bool) -> Result<NonNull<u8>> {
        let samples = self.lock_samples(write)?;
        let start =
            NonNull::new(samples[0].data).filter(|_| !self.is_yuv || nv12_planes(&samples, desc) == self.planes);
        start.ok_or_else(|| {
            self.unlock()
                .err()
                .unwrap_or_else(|| error!(ObjectChanged, "the hardware buffer's planes have moved apart"))
        })
    }

    /// This blocks until the CPU's writes can be seen.
    pub(super) fn unlock(&self) -> Result<()> {
        // SAFETY: the buffer is alive, and no fence is asked for.
        check("AHardwareBuffer_unlock", unsafe { (self.ndk.unlock)(self.raw.as_ptr(), null_mut()) })
    }

    /// Copies YUV of any arrangement, such as NV21, between the buffer and `bytes`, which are laid out as `view`.
    pub(super) fn repack(&self, view: &FrameDesc, bytes: &mut [u8], direction: Direction) -> Result<()> {
        let write = direction == Direction::ToSource;
        let samples = self.lock_samples(write)?;
        let mut copy = |part: Part, plane: Plane, channels: &[Samples]| {
            for row in 0..part.rows() {
                let texels = bytes[plane.offset + row * plane.pitch..][..part.row()].chunks_exact_mut(channels.len());
                for (column, texel) in texels.enumerate() {
                    for (byte, from) in texel.iter_mut().zip(channels) {
                        // SAFETY: the lock covers every sample of every plane, for that access.
                        unsafe {
                            let at =
                                from.data.add(row * from.row_stride as usize + column * from.pixel_stride as usize);
                            if write { at.write(*byte) } else { *byte = at.read() }
                        }
                    }
                }
            }
        };
        for ((part, &plane), channels) in view.parts().zip(&view.planes).zip([&samples[..1], &samples[1..]]) {
            copy(part, plane, channels);
        }
        self.unlock()
    }
}

/// The planes, if the samples are NV12 whose chroma follows its luma so closely that both are in one allocation.
fn nv12_planes([y, cb, cr]: &[Samples; 3], desc: &FrameDesc) -> Option<[Plane; 2]> {
    let (offset, pitch) = (cb.data.addr().checked_sub(y.data.addr())?, y.row_stride as usize);
    let [least, most] = [1, 64].map(|rows| (desc.height as u64).next_multiple_of(rows) * pitch as u64);
    let interleaved = [y, cb, cr].map(|samples| samples.pixel_stride) == [1, 2, 2]
        && (cr.data, cr.row_stride) == (cb.data.wrapping_add(1), cb.row_stride);
    (interleaved && (least..=most.next_multiple_of(4096)).contains(&(offset as u64)))
        .then_some([Plane { offset: 0, pitch }, Plane { offset, pitch: cb.row_stride as usize }])
}

/// The NDK returns an errno, negated.
fn check(call: &'static str, status: i32) -> Result<()> {
    match status.unsigned_abs() {
        0 => Ok(()),
        errno @ ..4096 => Err(failed(call)(Errno::from_raw_os_error(errno as i32))),
        _ => Err(error!(Driver, "{call} gave status {status}").with_code(status)),
    }
}

impl Drop for HardwareBuffer {
    fn drop(&mut self) {
        // SAFETY: this gives up the reference that `acquire` took.
        unsafe { (self.ndk.release)(self.raw.as_ptr()) }
    }
}
