//! Copies whole objects to and from a buffer of the library's own, tightly packed, whatever pixel state the app has
//! set.

use std::ffi::c_void;
use std::ops::Range;
use std::ptr::NonNull;

use super::name::{Name, Namespace};
use super::object::{GlBuffer, GlImage, GlObject};
use super::readback::Reader;
use super::state::{Binding, Neutral};
use super::{Current, raw};
use crate::types::{Result, Target, error, pieces};

/// The largest page size in use. Page-locking works on whole pages, so two buffers must never share one.
const PAGE: usize = 64 << 10;

/// A GL buffer that an object's contents pass through on their way to the host or to another object.
pub(crate) struct PixelBuffer {
    name: Name,
    /// The offset of the contents in the buffer, chosen so that they start on a page boundary.
    start: usize,
    bytes: usize,
    persistent: Option<NonNull<u8>>,
    reader: Reader,
}

// SAFETY: the one pointer is the address of a persistent mapping, which is valid on every thread.
unsafe impl Send for PixelBuffer {}
// SAFETY: a shared reference gives out the mapping's address, but never reads or writes through it.
unsafe impl Sync for PixelBuffer {}

impl PixelBuffer {
    /// A buffer for copies that stay within GL, or that the host maps now and then.
    pub(super) fn plain(gl: Current<'_>, bytes: usize, usage: u32) -> Self {
        let mut name = Name::generate(gl, Namespace::Buffer);
        name.bytes = bytes;
        let _binding = Binding::new(gl, raw::COPY_WRITE_BUFFER, name.get());
        // SAFETY: the context is current, and the call is given no pointer to read or write.
        unsafe { gl.BufferData(raw::COPY_WRITE_BUFFER, bytes as _, std::ptr::null(), usage) };
        Self { name, start: 0, bytes, persistent: None, reader: Reader::default() }
    }

    /// A staging buffer in host memory. It is persistently mapped if the context supports that.
    pub(crate) fn staging(gl: Current<'_>, bytes: usize) -> Result<Self> {
        gl.checked(format_args!("making a staging buffer of {bytes} bytes"), || {
            if !gl.caps().buffer_storage {
                return Ok(Self::plain(gl, bytes, raw::STREAM_READ));
            }
            let mut name = Name::generate(gl, Namespace::Buffer);
            name.bytes = bytes;
            let _binding = Binding::new(gl, raw::COPY_WRITE_BUFFER, name.get());
            let access = raw::MAP_READ_BIT | raw::MAP_WRITE_BIT | raw::MAP_PERSISTENT_BIT | raw::MAP_COHERENT_BIT;
            let total = if bytes < PAGE { bytes } else { bytes.next_multiple_of(PAGE) + PAGE };
            // SAFETY: the context has buffer storage, and no memory is passed.
            let base = unsafe {
                gl.BufferStorage(
                    raw::COPY_WRITE_BUFFER,
                    total as _,
                    std::ptr::null(),
                    access | raw::CLIENT_STORAGE_BIT,
                );
                gl.MapBufferRange(raw::COPY_WRITE_BUFFER, 0, total as _, access).cast::<u8>()
            };
            let base = NonNull::new(base).ok_or_else(|| cannot_map(bytes))?;
            let start = if bytes < PAGE { 0 } else { base.addr().get().wrapping_neg() % PAGE };
            // SAFETY: `start` is less than a page, and `total` includes one spare page for it.
            let persistent = Some(unsafe { base.add(start) });
            Ok(Self { name, start, bytes, persistent, reader: Reader::default() })
        })
    }

    /// The whole pages that hold the contents, if the buffer is persistently mapped and large enough to be worth
    /// locking.
    pub(crate) fn pages(&self) -> Option<NonNull<[u8]>> {
        let start = self.persistent.filter(|_| self.bytes >= PAGE)?;
        Some(NonNull::slice_from_raw_parts(start, self.bytes.next_multiple_of(PAGE)))
    }

    pub(crate) fn stays_mapped(&self) -> bool {
        self.persistent.is_some()
    }

    /// The address of the contents, valid until `unmap`. For a persistently mapped buffer this does not wait for GL.
    pub(crate) fn map(&self, gl: Current<'_>, write: bool) -> Result<NonNull<u8>> {
        if let Some(start) = self.persistent {
            return Ok(start);
        }
        let _binding = Binding::new(gl, raw::COPY_WRITE_BUFFER, self.name.get());
        let access = if write { raw::MAP_WRITE_BIT | raw::MAP_INVALIDATE_BUFFER_BIT } else { raw::MAP_READ_BIT };
        // SAFETY: the range is the whole buffer.
        let start = unsafe { gl.MapBufferRange(raw::COPY_WRITE_BUFFER, 0, self.bytes as _, access) };
        NonNull::new(start.cast()).ok_or_else(|| cannot_map(self.bytes))
    }

    pub(crate) fn unmap(&self, gl: Current<'_>) {
        if self.persistent.is_none() {
            let _binding = Binding::new(gl, raw::COPY_WRITE_BUFFER, self.name.get());
            // SAFETY: the buffer is bound.
            unsafe { gl.UnmapBuffer(raw::COPY_WRITE_BUFFER) };
        }
    }

    pub(super) fn name(&self) -> u32 {
        self.name.get()
    }

    /// Queues a copy of the object into this buffer. An image must not be multisample.
    pub(crate) fn fill_from(&mut self, gl: Current<'_>, object: &GlObject) -> Result<()> {
        match object {
            GlObject::Buffer(buffer) => {
                gl.barrier();
                gl.copy_bytes((buffer.name, buffer.offset), (self.name(), self.start), buffer.bytes);
                Ok(())
            }
            GlObject::Image(image) => self.fill_from_levels(gl, image, 0..image.desc.levels),
        }
    }

    pub(super) fn fill_from_levels(&mut self, gl: Current<'_>, image: &GlImage, levels: Range<u32>) -> Result<()> {
        gl.barrier();
        let _state = (Neutral::pack(gl), Binding::new(gl, raw::PIXEL_PACK_BUFFER, self.name()));
        let mut offset = self.start;
        for level in levels {
            self.reader.read_level(gl, image, level, offset)?;
            offset += image.desc.level_bytes(level);
        }
        Ok(())
    }

    /// Queues a copy of this buffer into the object. An image must pass `takes_uploads`, or be a depth texture.
    pub(crate) fn drain_into(&self, gl: Current<'_>, object: &GlObject) {
        match object {
            GlObject::Buffer(buffer) => gl.copy_into((self.name(), self.start), buffer),
            GlObject::Image(image) => self.drain_into_levels(gl, image, 0..image.desc.levels),
        }
    }

    pub(super) fn drain_into_levels(&self, gl: Current<'_>, image: &GlImage, levels: Range<u32>) {
        // SAFETY: the source is an offset into a buffer, whose bounds GL checks.
        unsafe { gl.upload_levels(image, levels, self.name(), self.start as _) }
    }
}

fn cannot_map(bytes: usize) -> crate::Error {
    error!(OutOfMemory, "GL could not map a staging buffer of {bytes} bytes")
}

impl Current<'_> {
    /// Copies between two buffers, each given as its name and an offset.
    pub(super) fn copy_bytes(self, from: (u32, usize), to: (u32, usize), bytes: usize) {
        let _from = Binding::new(self, raw::COPY_READ_BUFFER, from.0);
        let _to = Binding::new(self, raw::COPY_WRITE_BUFFER, to.0);
        for (start, bytes) in pieces(bytes) {
            let [from, to, bytes] = [from.1 + start, to.1 + start, bytes].map(|n| n as _);
            // SAFETY: the context is current, and the call is given no pointer to read or write.
            unsafe { self.CopyBufferSubData(raw::COPY_READ_BUFFER, raw::COPY_WRITE_BUFFER, from, to, bytes) };
        }
    }

    /// Copies into a buffer that the app may upload to next, and keeps that upload from overtaking the copy.
    pub(super) fn copy_into(self, from: (u32, usize), to: &GlBuffer) {
        self.copy_bytes(from, (to.name, to.offset), to.bytes);
        self.hold_back_uploads(to);
    }

    /// Makes the app's next upload to the buffer wait for the work that is queued so far. See
    /// `GlWorkarounds::uploads_overtake_queued_work`.
    pub(crate) fn hold_back_uploads(self, buffer: &GlBuffer) {
        if self.workarounds().uploads_overtake_queued_work {
            self.copy_bytes((buffer.name, buffer.offset), (self.spare_byte(), 0), 1);
        }
    }

    /// Whether `write_from_host`, or else `read_to_host`, can take this image.
    pub(crate) fn has_host_calls(self, image: &GlImage, write: bool) -> bool {
        // Only the newest call that reads an image is told the size of the memory. Of a cube map it wants all faces
        // to be complete.
        let reads = self.caps().named_queries
            && image.desc.target != Target::CubeMap
            && i32::try_from(image.desc.level_bytes(0)).is_ok();
        image.takes_uploads(self.caps().es) && (write || reads)
    }

    /// # Safety
    /// `texels` must hold the level, tightly packed, and the image must pass `has_host_calls`.
    pub(crate) unsafe fn write_from_host(self, image: &GlImage, level: u32, texels: *const u8) {
        // SAFETY: the caller's contract.
        unsafe { self.upload_levels(image, level..level + 1, 0, texels) }
    }

    /// # Safety
    /// As for `write_from_host`.
    pub(crate) unsafe fn read_to_host(self, image: &GlImage, level: u32, texels: *mut u8) {
        self.barrier();
        let _state = (Neutral::pack(self), Binding::new(self, raw::PIXEL_PACK_BUFFER, 0));
        let ((format, kind), bytes) = (image.transfer(), image.desc.level_bytes(level) as i32);
        // SAFETY: the context has the call, which writes no more than the level's bytes, whatever the image has become.
        unsafe { self.GetTextureImage(image.name, level as i32, format, kind, bytes, texels.cast()) };
    }

    /// # Safety
    /// `start` must be an offset into the buffer, or with buffer 0 an address that holds the levels, tightly packed.
    unsafe fn upload_levels(self, image: &GlImage, levels: Range<u32>, buffer: u32, mut start: *const u8) {
        let _state = (Neutral::unpack(self), Binding::new(self, raw::PIXEL_UNPACK_BUFFER, buffer));
        let _binding = Binding::new(self, image.desc.target.gl_enum(), image.name);
        for level in levels {
            let [_, height, depth] = image.desc.level_size(level);
            for layer in 0..depth {
                // SAFETY: the image is bound, and the caller vouches for the source.
                unsafe { self.upload_rows(image, level, layer, 0..height, start.cast()) };
                start = start.wrapping_add(image.desc.level_bytes(level) / depth as usize);
            }
        }
    }

    /// # Safety
    /// The image must be bound, and `pixels` must be valid for those rows under the current unpack state.
    pub(super) unsafe fn upload_rows(
        self,
        image: &GlImage,
        level: u32,
        layer: u32,
        rows: Range<u32>,
        pixels: *const c_void,
    ) {
        let (target, (format, kind)) = (image.desc.target, image.transfer());
        let [width, top, height] =
            [image.desc.level_size(level)[0], rows.start, rows.end - rows.start].map(|n| n as i32);
        // SAFETY: the caller guarantees that the image is bound and that `pixels` covers the rows.
        unsafe {
            if target.takes_3d_calls() {
                self.TexSubImage3D(
                    target.gl_enum(),
                    level as i32,
                    0,
                    top,
                    layer as i32,
                    width,
                    height,
                    1,
                    format,
                    kind,
                    pixels,
                );
            } else {
                self.TexSubImage2D(
                    target.faces().start() + layer,
                    level as i32,
                    0,
                    top,
                    width,
                    height,
                    format,
                    kind,
                    pixels,
                );
            }
        }
    }
}
