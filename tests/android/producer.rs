//! Whoever owns a frame's memory. What a frame should hold comes from the stand-in's layout, never from the library's.

use std::ffi::c_void;
use std::os::fd::BorrowedFd;
use std::ptr::{NonNull, null_mut};

use anyhow::{Result, ensure};
use glshare::import::{Fourcc, FrameDesc, Plane, Source};

use crate::stand_ins::{ANY_USE, HardwareBuffer, call};

#[derive(Clone, Copy)]
pub enum Kind {
    /// With this usage.
    Hardware(u64),
    Window,
    /// With this modifier.
    DmaBuf(Option<u64>),
    /// This many bytes into a page.
    Heap(usize),
}

/// `ANativeWindow_Buffer`.
#[repr(C)]
pub struct WindowBuffer {
    pub size_stride_and_format: [i32; 4],
    pub bits: *mut u8,
    pub reserved: [u32; 6],
}

/// The bytes of each plane's rows, without padding. Chroma is Cb and Cr in turn.
pub type Pixels = Vec<Vec<u8>>;

pub struct Producer {
    pub buffer: HardwareBuffer,
    kind: Kind,
    window: WindowBuffer,
    memory: NonNull<[u8]>,
    _heap: Vec<u8>,
}

/// Bytes that differ from place to place and from frame to frame.
pub fn pattern(len: usize, frame: u64) -> Vec<u8> {
    let mut bytes = vec![0; len];
    fastrand::Rng::with_seed(frame).fill(&mut bytes);
    bytes
}

/// The pixels in a view's bytes.
pub fn pixels_in(bytes: &[u8], desc: &FrameDesc) -> Pixels {
    let [width, height] = [desc.width, desc.height].map(|side| side as usize);
    let row = width * if matches!(desc.fourcc, Fourcc::Nv12 | Fourcc::R8) { 1 } else { 4 };
    let plane = |(plane, rows): (&Plane, usize)| {
        (0..rows).flat_map(|y| &bytes[plane.offset + y * plane.pitch..][..row]).copied().collect()
    };
    desc.planes.iter().zip([height, height / 2]).map(plane).collect()
}

impl Producer {
    pub fn new(kind: Kind, format: u32) -> Result<Self> {
        let buffer = HardwareBuffer::new(format, if let Kind::Hardware(usage) = kind { usage } else { ANY_USE })?;
        let mut window = WindowBuffer { size_stride_and_format: [0; 4], bits: null_mut(), reserved: [0; 6] };
        let (len, mut heap) = (buffer.memory.len(), Vec::new());
        let start = match kind {
            Kind::Window => {
                let status = call!(ANativeWindow_lock(buffer.raw => NonNull<c_void>, &mut window => *mut WindowBuffer, null_mut() => *mut c_void) -> i32);
                ensure!(status == 0, "ANativeWindow_lock gave {status}");
                window.bits
            }
            Kind::Heap(offset) => {
                heap.resize(len + 4096 + offset, 0);
                heap.as_mut_ptr().map_addr(|address| address.next_multiple_of(4096) + offset)
            }
            _ => buffer.memory.as_ptr().cast(),
        };
        let memory = NonNull::slice_from_raw_parts(NonNull::new(start).expect("an address"), len);
        Ok(Self { buffer, kind, window, memory, _heap: heap })
    }

    pub fn source(&self) -> Result<Source> {
        let frame = &self.buffer.frame;
        let desc = || -> Result<_> {
            let plane = |at: usize| Plane::new(frame.offset[at] as usize, frame.pitch[at] as usize);
            let planes: Vec<_> = (0..frame.planes as usize).map(plane).collect();
            Ok(FrameDesc::new(Fourcc::from_drm_code(frame.fourcc)?, frame.width, frame.height).with_planes(&planes))
        };
        // SAFETY: cases drop a frame before its producer, and write only once the frame has finished.
        unsafe {
            Ok(match self.kind {
                Kind::Hardware(_) => Source::hardware_buffer(self.buffer.raw.as_ptr())?,
                Kind::Window => Source::window_buffer((&raw const self.window).cast())?,
                Kind::Heap(_) => Source::host(desc()?, self.memory),
                Kind::DmaBuf(modifier) => {
                    let desc = modifier.into_iter().fold(desc()?, FrameDesc::with_modifier);
                    Source::dma_buf(desc, [BorrowedFd::borrow_raw(frame.fd).try_clone_to_owned()?])
                }
            })
        }
    }

    /// Writes a new frame, padding included, and gives its pixels.
    pub fn produce(&self, frame: u64) -> Pixels {
        // SAFETY: the memory is alive, and no case lets anything use it meanwhile.
        unsafe { &mut *self.memory.as_ptr() }.copy_from_slice(&pattern(self.memory.len(), frame));
        self.pixels()
    }

    pub fn pixels(&self) -> Pixels {
        // SAFETY: the memory is alive, and no case lets anything write it meanwhile.
        let (bytes, frame) = (unsafe { self.memory.as_ref() }, &self.buffer.frame);
        let at = |plane: usize, x: u32, y: u32| bytes[(frame.offset[plane] + y * frame.pitch[plane] + x) as usize];
        let fourcc = frame.fourcc.to_le_bytes();
        let row = frame.width * if fourcc.ends_with(b"24") { 4 } else { 1 };
        let chroma = |x: u32, y| match &fourcc {
            b"NV12" => at(1, x, y),
            b"NV21" => at(1, x ^ 1, y),
            _ => at(1 + x as usize % 2, x / 2, y),
        };
        let first = (0..frame.height * row).map(|index| at(0, index % row, index / row)).collect();
        let second = || (0..frame.height / 2 * row).map(|index| chroma(index % row, index / row)).collect();
        std::iter::once(first).chain((frame.planes > 1).then(second)).collect()
    }
}

impl Drop for Producer {
    fn drop(&mut self) {
        if matches!(self.kind, Kind::Window) {
            call!(ANativeWindow_unlockAndPost(self.buffer.raw => NonNull<c_void>) -> i32);
        }
    }
}
