//! Copies and fills. Every copy is a three-dimensional one between two [`End`]s.

use cudarc::driver::sys::{CUDA_MEMCPY2D, CUDA_MEMCPY3D, CUmemorytype};

use super::array::Array;
use super::call;
use super::stream::per_thread;
use crate::abi::In;
use crate::driver::Driver;
use crate::fault::{Code, INVALID_VALUE, Result, ensure, violation};
use crate::objects::Handle;
use crate::queue::Work;
use crate::span::Span;

/// Bytes per row, rows and slices: a size or a position.
type Extent = [usize; 3];

#[derive(Clone, Copy)]
enum Place {
    Host(usize),
    Device(usize),
    Unified(usize),
    Array(Handle),
}

impl Place {
    fn new(kind: CUmemorytype, host: usize, device: u64, array: usize) -> Self {
        match kind {
            CUmemorytype::CU_MEMORYTYPE_HOST => Self::Host(host),
            CUmemorytype::CU_MEMORYTYPE_DEVICE => Self::Device(device as usize),
            CUmemorytype::CU_MEMORYTYPE_UNIFIED => Self::Unified(device as usize),
            CUmemorytype::CU_MEMORYTYPE_ARRAY => Self::Array(Handle(array as u64)),
        }
    }
}

/// One end of a copy as the caller describes it. Arrays ignore `pitch` and `rows`.
struct End {
    place: Place,
    origin: Extent,
    pitch: usize,
    rows: usize,
}

impl End {
    fn linear(place: Place) -> Self {
        Self { place, origin: [0; 3], pitch: 0, rows: 0 }
    }
}

/// The bytes from the first that is copied to the last.
struct Region {
    span: Span,
    pitch: usize,
    slice_pitch: usize,
    /// Empty for pageable memory.
    uses: Vec<Handle>,
    on_device: bool,
}

impl Region {
    fn is_pageable(&self) -> bool {
        self.uses.is_empty()
    }

    fn copy_from(&self, source: &Self, [width, height, depth]: Extent) {
        for (z, y) in (0..depth).flat_map(|z| (0..height).map(move |y| (z, y))) {
            let offset = |region: &Self| z * region.slice_pitch + y * region.pitch;
            self.span.copy(offset(self), &source.span, offset(source), width);
        }
    }
}

impl Driver {
    fn region(&self, end: &End, [width, height, depth]: Extent) -> Result<Region> {
        let [x, y, z] = end.origin;
        let window = |pitch: usize, rows: usize| {
            let offset = |x, y, z| (z * rows + y) * pitch + x;
            (offset(x, y, z), offset(width, height - 1, depth - 1))
        };
        let address = match end.place {
            Place::Host(address) | Place::Device(address) | Place::Unified(address) => address,
            Place::Array(handle) => {
                let Array(image) = self.own::<Array>(handle)?;
                let (layout, pitch) = (image.layout, image.layout.row_bytes());
                let inside = x + width <= pitch && y + height <= layout.height && z + depth <= layout.slices;
                ensure!(inside, INVALID_VALUE, "the copy reaches outside an array of {layout:?}");
                ensure!((x | width) % layout.texel_bytes == 0, INVALID_VALUE, "the copy splits texels");
                let (offset, len) = window(pitch, layout.height);
                let (span, uses) = (image.span.slice(offset, len)?, self.objects.lineage(handle)?);
                return Ok(Region { span, pitch, slice_pitch: layout.slice_bytes(), uses, on_device: true });
            }
        };

        let End { pitch, rows, .. } = *end;
        ensure!(height * depth == 1 || x + width <= pitch, INVALID_VALUE, "a pitch of {pitch} is less than a row");
        ensure!(depth == 1 || y + height <= rows, INVALID_VALUE, "a slice of {rows} rows is less than the copy");
        let (offset, len) = window(pitch, rows);
        let (start, slice_pitch) = (address + offset, pitch * rows);
        if let Some(found) = self.allocation_at(start) {
            let as_host = matches!(end.place, Place::Host(_));
            ensure!(!(as_host && found.on_device), INVALID_VALUE, "{start:#x} is device memory, not host memory");
            let span = found.span.slice(start - found.span.address(), len)?;
            let uses = self.objects.lineage(found.handle)?;
            return Ok(Region { span, pitch, slice_pitch, uses, on_device: found.on_device });
        }
        if address == 0 || matches!(end.place, Place::Device(_)) {
            return Err(violation!(INVALID_VALUE, "{start:#x} is not device memory: freed, or from an earlier map?"));
        }
        // SAFETY: the caller lends pageable memory for the call, and `copy` has finished with it when it returns.
        let span = unsafe { Span::borrowed(start, len) };
        Ok(Region { span, pitch, slice_pitch, uses: Vec::new(), on_device: false })
    }

    /// Without a stream, this is one of the synchronous calls, which use the legacy stream.
    fn copy(&mut self, to: &End, from: &End, extent: Extent, stream: Option<Handle>) -> Result {
        let on = stream.unwrap_or(Handle::NULL);
        self.queue(on)?;
        if extent.contains(&0) {
            return Ok(());
        }
        let (to, mut from) = (self.region(to, extent)?, self.region(from, extent)?);
        let blocks = match (from.on_device, to.on_device) {
            (true, true) => false,
            (false, false) => true,
            // A copy from pageable memory returns once it is staged, even if it is "synchronous".
            (false, true) => stream.is_none() && !from.is_pageable(),
            (true, false) => stream.is_none() || to.is_pageable(),
        };
        let queue = if blocks { self.running_queue(on)? } else { self.queue(on)? };
        if from.is_pageable() {
            let staged = Span::allocate(from.span.len())?;
            staged.copy(0, &from.span, 0, staged.len());
            from.span = staged;
        }
        let uses = [&to.uses[..], &from.uses].concat();
        let done = self.submit(queue, Work::new(move |_| to.copy_from(&from, extent)).using(uses));
        if blocks { self.finish(done) } else { Ok(()) }
    }

    fn copy_linear(&mut self, to: Place, from: Place, len: usize, stream: Option<Handle>) -> Result {
        self.copy(&End::linear(to), &End::linear(from), [len, 1, 1], stream)
    }

    fn copy_2d(&mut self, c: &CUDA_MEMCPY2D, stream: Option<Handle>) -> Result {
        let from = Place::new(c.srcMemoryType, c.srcHost as usize, c.srcDevice, c.srcArray as usize);
        let to = Place::new(c.dstMemoryType, c.dstHost as usize, c.dstDevice, c.dstArray as usize);
        let from = End { place: from, origin: [c.srcXInBytes, c.srcY, 0], pitch: c.srcPitch, rows: 0 };
        let to = End { place: to, origin: [c.dstXInBytes, c.dstY, 0], pitch: c.dstPitch, rows: 0 };
        self.copy(&to, &from, [c.WidthInBytes, c.Height, 1], stream)
    }

    fn copy_3d(&mut self, c: &CUDA_MEMCPY3D, stream: Option<Handle>) -> Result {
        let from = Place::new(c.srcMemoryType, c.srcHost as usize, c.srcDevice, c.srcArray as usize);
        let to = Place::new(c.dstMemoryType, c.dstHost as usize, c.dstDevice, c.dstArray as usize);
        let from = End { place: from, origin: [c.srcXInBytes, c.srcY, c.srcZ], pitch: c.srcPitch, rows: c.srcHeight };
        let to = End { place: to, origin: [c.dstXInBytes, c.dstY, c.dstZ], pitch: c.dstPitch, rows: c.dstHeight };
        self.copy(&to, &from, [c.WidthInBytes, c.Height, c.Depth], stream)
    }

    fn fill(&mut self, address: usize, byte: u8, len: usize, stream: Handle) -> Result {
        let queue = self.queue(stream)?;
        if len > 0 {
            let Region { span, uses, .. } = self.region(&End::linear(Place::Device(address)), [len, 1, 1])?;
            self.submit(queue, Work::new(move |_| span.fill(byte)).using(uses));
        }
        Ok(())
    }
}

#[unsafe(no_mangle)]
extern "C" fn cuMemsetD8Async(address: usize, byte: u8, len: usize, stream: Handle) -> Code {
    call("cuMemsetD8Async", |d| d.fill(address, byte, len, stream))
}

#[unsafe(no_mangle)]
extern "C" fn cuMemsetD8_v2(address: usize, byte: u8, len: usize) -> Code {
    call("cuMemsetD8", |d| d.fill(address, byte, len, Handle::NULL))
}

#[unsafe(no_mangle)]
extern "C" fn cuMemcpyHtoDAsync_v2(to: usize, from: usize, len: usize, stream: Handle) -> Code {
    call("cuMemcpyHtoDAsync", |d| d.copy_linear(Place::Device(to), Place::Host(from), len, Some(stream)))
}

#[unsafe(no_mangle)]
extern "C" fn cuMemcpyDtoHAsync_v2(to: usize, from: usize, len: usize, stream: Handle) -> Code {
    call("cuMemcpyDtoHAsync", |d| d.copy_linear(Place::Host(to), Place::Device(from), len, Some(stream)))
}

#[unsafe(no_mangle)]
extern "C" fn cuMemcpyDtoDAsync_v2(to: usize, from: usize, len: usize, stream: Handle) -> Code {
    call("cuMemcpyDtoDAsync", |d| d.copy_linear(Place::Device(to), Place::Device(from), len, Some(stream)))
}

#[unsafe(no_mangle)]
extern "C" fn cuMemcpyPeerAsync(to: usize, _: Handle, from: usize, _: Handle, len: usize, stream: Handle) -> Code {
    call("cuMemcpyPeerAsync", |d| d.copy_linear(Place::Device(to), Place::Device(from), len, Some(stream)))
}

#[unsafe(no_mangle)]
extern "C" fn cuMemcpyAsync(to: usize, from: usize, len: usize, stream: Handle) -> Code {
    call("cuMemcpyAsync", |d| d.copy_linear(Place::Unified(to), Place::Unified(from), len, Some(stream)))
}

#[unsafe(no_mangle)]
extern "C" fn cuMemcpy2DAsync_v2(copy: In<CUDA_MEMCPY2D>, stream: Handle) -> Code {
    call("cuMemcpy2DAsync", |d| d.copy_2d(copy.get()?, Some(stream)))
}

#[unsafe(no_mangle)]
extern "C" fn cuMemcpy3DAsync_v2(copy: In<CUDA_MEMCPY3D>, stream: Handle) -> Code {
    call("cuMemcpy3DAsync", |d| d.copy_3d(copy.get()?, Some(stream)))
}

#[unsafe(no_mangle)]
extern "C" fn cuMemcpyHtoD_v2(to: usize, from: usize, len: usize) -> Code {
    call("cuMemcpyHtoD", |d| d.copy_linear(Place::Device(to), Place::Host(from), len, None))
}

#[unsafe(no_mangle)]
extern "C" fn cuMemcpyDtoH_v2(to: usize, from: usize, len: usize) -> Code {
    call("cuMemcpyDtoH", |d| d.copy_linear(Place::Host(to), Place::Device(from), len, None))
}

#[unsafe(no_mangle)]
extern "C" fn cuMemcpyDtoD_v2(to: usize, from: usize, len: usize) -> Code {
    call("cuMemcpyDtoD", |d| d.copy_linear(Place::Device(to), Place::Device(from), len, None))
}

#[unsafe(no_mangle)]
extern "C" fn cuMemcpy2D_v2(copy: In<CUDA_MEMCPY2D>) -> Code {
    call("cuMemcpy2D", |d| d.copy_2d(copy.get()?, None))
}

#[unsafe(no_mangle)]
extern "C" fn cuMemcpy3D_v2(copy: In<CUDA_MEMCPY3D>) -> Code {
    call("cuMemcpy3D", |d| d.copy_3d(copy.get()?, None))
}

per_thread! {
    cuMemcpyHtoDAsync_v2_ptsz = cuMemcpyHtoDAsync_v2(to: usize, from: usize, len: usize);
    cuMemcpyDtoHAsync_v2_ptsz = cuMemcpyDtoHAsync_v2(to: usize, from: usize, len: usize);
    cuMemcpy3DAsync_v2_ptsz = cuMemcpy3DAsync_v2(copy: In<CUDA_MEMCPY3D>);
}
