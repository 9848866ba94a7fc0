//! What a GL object's storage is, and copying all of it to and from device memory.
//!
//! Everything here needs a current context. Private functions also need the neutral state of [`scoped`].

use std::ffi::c_void;

use gl::types::GLenum;

use super::format::Format;
use super::probe;
use super::scope::{TEXTURE_TARGETS, integer, is_embedded, is_gles_3_0, scoped, take_error};
use crate::fault::{INVALID_HANDLE, INVALID_VALUE, OUT_OF_MEMORY, Result, UNKNOWN, ensure};
use crate::layout::{Layout, Shape};
use crate::span::Span;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Storage {
    Buffer(Buffer),
    Image(Image),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Buffer {
    pub name: u32,
    pub bytes: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Image {
    pub name: u32,
    pub target: GLenum,
    pub format: Format,
    pub layout: Layout,
}

impl Storage {
    pub fn of_buffer(name: u32) -> Result<Self> {
        scoped(|| Buffer::bind(name)).map(Self::Buffer)
    }

    /// Like the real driver, this takes a texture for what it is, whichever supported target is claimed.
    pub fn of_image(name: u32, claimed_target: GLenum) -> Result<Self> {
        let is_renderbuffer = claimed_target == gl::RENDERBUFFER;
        if !is_renderbuffer && TEXTURE_TARGETS.iter().all(|&(target, _)| target != claimed_target) {
            return Err(INVALID_VALUE.into());
        }
        let image = Self::Image(scoped(|| Image::bind(name, is_renderbuffer))?);
        // GLES can be read only through a framebuffer, which not every image can be attached to.
        if is_embedded() && image.read(&Span::allocate(image.bytes())?).is_err() {
            return Err(INVALID_VALUE.into());
        }
        Ok(image)
    }

    pub fn bytes(&self) -> usize {
        match self {
            Self::Buffer(buffer) => buffer.bytes,
            Self::Image(image) => image.layout.bytes(),
        }
    }

    /// Runs `work` with the object bound, if it is still what it was.
    fn with_bound(&self, work: impl FnOnce() -> Result) -> Result {
        scoped(|| {
            let now = match *self {
                Self::Buffer(buffer) => Buffer::bind(buffer.name).map(Self::Buffer),
                Self::Image(image) => Image::bind(image.name, image.target == gl::RENDERBUFFER).map(Self::Image),
            };
            ensure!(now.is_ok_and(|now| now == *self), UNKNOWN, "deleted or specified again while shared: {self:?}");
            work()
        })
    }

    /// Fails for what the real driver registers without a word, and then maps other bytes of.
    pub fn check_mapped_faithfully(&self) -> Result {
        self.with_bound(|| {
            let mut values = [0; 3];
            // SAFETY: the object is bound, and each query writes one value, or none if the context lacks it.
            unsafe {
                match self {
                    Self::Buffer(_) => {
                        gl::GetBufferParameteriv(gl::COPY_READ_BUFFER, gl::BUFFER_STORAGE_FLAGS, &mut values[0]);
                        let on_host = values[0] as u32 & (gl::MAP_READ_BIT | gl::CLIENT_STORAGE_BIT) != 0;
                        values[0] &= if on_host { gl::MAP_PERSISTENT_BIT as i32 } else { 0 };
                    }
                    Self::Image(image) => {
                        gl::GetTexParameteriv(image.target, gl::TEXTURE_VIEW_MIN_LEVEL, &mut values[0]);
                        gl::GetTexParameteriv(image.target, gl::TEXTURE_VIEW_MIN_LAYER, &mut values[1]);
                        gl::GetTexParameteriv(image.target, gl::TEXTURE_BASE_LEVEL, &mut values[2]);
                    }
                }
            }
            take_error();
            ensure!(values == [0; 3], UNKNOWN, "persistent storage, or a start beyond level and layer 0: {self:?}");
            Ok(())
        })
    }

    pub fn check_unchanged(&self) -> Result {
        self.with_bound(|| Ok(()))
    }

    pub fn read(&self, into: &Span) -> Result {
        self.with_bound(|| match self {
            Self::Buffer(buffer) => buffer.read(&into.slice(0, buffer.bytes)?),
            Self::Image(image) => image.for_each_part(into, |part| image.read(part)),
        })
    }

    pub fn write(&self, from: &Span) -> Result {
        self.with_bound(|| match self {
            Self::Buffer(buffer) => from.slice(0, buffer.bytes).map(|from| buffer.write(&from)),
            Self::Image(image) => image.for_each_part(from, |part| image.write(part)),
        })
    }
}

impl Buffer {
    /// Leaves it bound to both copy targets.
    fn bind(name: u32) -> Result<Self> {
        let mut bytes = 0;
        // SAFETY: the query writes one value.
        unsafe {
            if gl::IsBuffer(name) == gl::FALSE {
                return Err(INVALID_HANDLE.into());
            }
            gl::BindBuffer(gl::COPY_READ_BUFFER, name);
            gl::BindBuffer(gl::COPY_WRITE_BUFFER, name);
            gl::GetBufferParameteri64v(gl::COPY_READ_BUFFER, gl::BUFFER_SIZE, &mut bytes);
        }
        if bytes == 0 { Err(OUT_OF_MEMORY.into()) } else { Ok(Self { name, bytes: bytes as usize }) }
    }

    /// Goes through a scratch buffer, as `write` does, since immutable storage may allow nothing but copies.
    fn read(&self, into: &Span) -> Result {
        let (mut scratch, len) = (0, into.len() as isize);
        // SAFETY: the mapping and the span are both `len` bytes long.
        unsafe {
            gl::GenBuffers(1, &mut scratch);
            gl::BindBuffer(gl::COPY_WRITE_BUFFER, scratch);
            gl::BufferData(gl::COPY_WRITE_BUFFER, len, std::ptr::null(), gl::STREAM_READ);
            gl::CopyBufferSubData(gl::COPY_READ_BUFFER, gl::COPY_WRITE_BUFFER, 0, 0, len);
            let mapped = gl::MapBufferRange(gl::COPY_WRITE_BUFFER, 0, len, gl::MAP_READ_BIT);
            ensure!(!mapped.is_null(), OUT_OF_MEMORY, "GL has no memory for a copy of buffer {}", self.name);
            into.copy(0, &Span::borrowed(mapped as usize, into.len()), 0, into.len());
            gl::DeleteBuffers(1, &scratch);
        }
        Ok(())
    }

    fn write(&self, from: &Span) {
        let (mut scratch, len) = (0, self.bytes.min(from.len()) as isize);
        // SAFETY: the span holds `len` bytes.
        unsafe {
            gl::GenBuffers(1, &mut scratch);
            gl::BindBuffer(gl::COPY_READ_BUFFER, scratch);
            gl::BufferData(gl::COPY_READ_BUFFER, len, from.as_ptr(), gl::STREAM_DRAW);
            gl::CopyBufferSubData(gl::COPY_READ_BUFFER, gl::COPY_WRITE_BUFFER, 0, 0, len);
            gl::DeleteBuffers(1, &scratch);
        }
    }
}

pub fn shape_of(target: GLenum) -> Shape {
    match target {
        gl::TEXTURE_3D => Shape::Volume,
        gl::TEXTURE_2D_ARRAY => Shape::Layered,
        gl::TEXTURE_CUBE_MAP => Shape::Cube,
        _ => Shape::Flat,
    }
}

/// What one GL call transfers: a level, or one face of it.
struct Part {
    target: GLenum,
    level: i32,
    extent: [i32; 3],
    span: Span,
}

/// Copies the first `kept` bytes of each texel.
fn keep_leading_bytes(to: &Span, from: &Span, kept: usize, texel_bytes: usize) {
    (0..from.len() / texel_bytes).for_each(|texel| to.copy(texel * kept, from, texel * texel_bytes, kept));
}

/// Binds a texture and returns its target, which only trying can tell on every kind of context.
fn bind_texture(name: u32) -> Result<GLenum> {
    // SAFETY: neither call takes a pointer, and a target is tried only if the context has it.
    let found = unsafe {
        if gl::IsTexture(name) == gl::FALSE {
            return Err(INVALID_HANDLE.into());
        }
        TEXTURE_TARGETS.into_iter().filter(|&(_, query)| integer(query).is_some()).find(|&(target, query)| {
            gl::BindTexture(target, name);
            integer(query) == Some(name as i32)
        })
    };
    take_error();
    found.map(|(target, _)| target).ok_or(INVALID_VALUE.into())
}

/// The internal format, width, height and slices of a level of the bound texture.
fn query_level(name: u32, target: GLenum, level: usize) -> [usize; 4] {
    let is_cube = target == gl::TEXTURE_CUBE_MAP;
    let target = if is_cube { gl::TEXTURE_CUBE_MAP_POSITIVE_X } else { target };
    let queries = [gl::TEXTURE_INTERNAL_FORMAT, gl::TEXTURE_WIDTH, gl::TEXTURE_HEIGHT, gl::TEXTURE_DEPTH];
    let ask = |query| {
        let mut value = 0;
        // SAFETY: the query writes one value.
        unsafe { gl::GetTexLevelParameteriv(target, level as i32, query, &mut value) };
        value as usize
    };
    let [internal, width, height, depth] =
        if is_gles_3_0() { probe::level(name, target, level as i32) } else { queries.map(ask) };
    [internal, width, height, if is_cube { 6 } else { depth }]
}

/// Binds a renderbuffer and answers like [`query_level`].
fn bind_renderbuffer(name: u32) -> Result<[usize; 4]> {
    let queries =
        [gl::RENDERBUFFER_INTERNAL_FORMAT, gl::RENDERBUFFER_WIDTH, gl::RENDERBUFFER_HEIGHT, gl::RENDERBUFFER_SAMPLES];
    let mut values = [0; 4];
    // SAFETY: each query writes one value.
    unsafe {
        if gl::IsRenderbuffer(name) == gl::FALSE {
            return Err(INVALID_HANDLE.into());
        }
        gl::BindRenderbuffer(gl::RENDERBUFFER, name);
        for (query, value) in queries.into_iter().zip(&mut values) {
            gl::GetRenderbufferParameteriv(gl::RENDERBUFFER, query, value);
        }
    }
    match values.map(|value| value as usize) {
        [internal, width, height, 0] => Ok([internal, width, height, 1]),
        _ => Err(INVALID_VALUE.into()),
    }
}

impl Image {
    /// The image has the levels that follow on from level 0 without a gap.
    fn bind(name: u32, is_renderbuffer: bool) -> Result<Self> {
        let target = if is_renderbuffer { gl::RENDERBUFFER } else { bind_texture(name)? };
        let [internal, width, height, slices] =
            if is_renderbuffer { bind_renderbuffer(name)? } else { query_level(name, target, 0) };
        let format = Format::new(internal as GLenum).ok_or(INVALID_VALUE)?;
        let mut layout =
            Layout { shape: shape_of(target), width, height, slices, levels: 1, texel_bytes: format.texel_bytes };
        if !layout.is_valid() {
            return Err(INVALID_VALUE.into());
        }
        if !matches!(target, gl::RENDERBUFFER | gl::TEXTURE_RECTANGLE) {
            let exists = |&index: &usize| {
                let level = layout.level(index);
                query_level(name, target, index) == [internal, level.width, level.height, level.slices]
            };
            layout.levels = (0..layout.max_levels()).take_while(exists).count();
        }
        Ok(Self { name, target, format, layout })
    }

    fn for_each_part(&self, memory: &Span, mut transfer: impl FnMut(&Part) -> Result) -> Result {
        for index in 0..self.layout.levels {
            let level = self.layout.level(index);
            let (first, faces) =
                if level.shape == Shape::Cube { (gl::TEXTURE_CUBE_MAP_POSITIVE_X, 6) } else { (self.target, 1) };
            let (bytes, extent) = (level.bytes() / faces, [level.width, level.height, level.slices / faces]);
            for face in 0..faces {
                let span = memory.slice(self.layout.level_offset(index) + face * bytes, bytes)?;
                transfer(&Part {
                    target: first + face as u32,
                    level: index as i32,
                    extent: extent.map(|size| size as i32),
                    span,
                })?;
            }
        }
        Ok(())
    }

    pub fn is_deep(&self) -> bool {
        matches!(self.layout.shape, Shape::Volume | Shape::Layered)
    }

    fn read(&self, part: &Part) -> Result {
        self.read_through_gl(part)?;
        if self.format.padded {
            // The real driver maps GL's own storage, whose fourth channel is not the opaque one that GL reports.
            let (texel_bytes, channel) = (self.format.texel_bytes, self.format.texel_bytes / 4);
            for end in (texel_bytes..=part.span.len()).step_by(texel_bytes) {
                // SAFETY: the span holds whole texels, and this is the last channel of one.
                unsafe { part.span.as_ptr::<u8>().add(end - channel).write_bytes(0, channel) };
            }
        }
        Ok(())
    }

    fn read_through_gl(&self, part: &Part) -> Result {
        let (&Part { target, level, extent: [width, height, slices], .. }, format) = (part, self.format);
        if target != gl::RENDERBUFFER && !is_embedded() {
            // SAFETY: the span is as long as the tightly packed part.
            unsafe { gl::GetTexImage(target, level, format.transfer, format.pixel_type, part.span.as_ptr()) };
            return Ok(());
        }
        // Mesa's GLES reads RG16 only as four channels.
        if format.internal == gl::RG16 && format.transfer == gl::RG {
            let wide = Part { span: Span::allocate(2 * part.span.len())?, ..*part };
            Self { format: Format { transfer: gl::RGBA, ..format }, ..*self }.read(&wide)?;
            keep_leading_bytes(&part.span, &wide.span, 4, 8);
            return Ok(());
        }
        let (mut framebuffer, slice_bytes) = (0, part.span.len() / slices as usize);
        let (read, colour) = (gl::READ_FRAMEBUFFER, gl::COLOR_ATTACHMENT0);
        // SAFETY: each read fills one tightly packed slice, and the span holds them all.
        unsafe {
            gl::GenFramebuffers(1, &mut framebuffer);
            gl::BindFramebuffer(read, framebuffer);
            for slice in 0..slices {
                match target {
                    gl::RENDERBUFFER => gl::FramebufferRenderbuffer(read, colour, target, self.name),
                    _ if self.is_deep() => gl::FramebufferTextureLayer(read, colour, self.name, level, slice),
                    _ => gl::FramebufferTexture2D(read, colour, target, self.name, level),
                }
                let into = part.span.as_ptr::<c_void>().add(slice as usize * slice_bytes);
                gl::ReadPixels(0, 0, width, height, format.transfer, format.pixel_type, into);
            }
            gl::DeleteFramebuffers(1, &framebuffer);
        }
        Ok(())
    }

    fn write(&self, part: &Part) -> Result {
        let &Part { target, level, extent: [width, height, slices], .. } = part;
        let Format { internal, pixel_type, padded, texel_bytes, .. } = self.format;
        let (mut span, mut transfer) = (part.span.clone(), self.format.transfer);
        // GLES does not drop a fourth channel on the way in.
        if padded && is_embedded() {
            let (texels, kept) = (span.len() / texel_bytes, texel_bytes / 4 * 3);
            (span, transfer) = (Span::allocate(texels * kept)?, gl::RGB);
            keep_leading_bytes(&span, &part.span, kept, texel_bytes);
        }
        let (pixels, flat) = (span.as_ptr::<c_void>(), gl::TEXTURE_2D);
        // SAFETY: the span holds the tightly packed part in the format that is passed.
        unsafe {
            if target == gl::RENDERBUFFER {
                let (mut scratch, mut framebuffers, colour) = (0, [0; 2], gl::COLOR_ATTACHMENT0);
                gl::GenTextures(1, &mut scratch);
                gl::BindTexture(flat, scratch);
                gl::TexImage2D(flat, 0, internal as i32, width, height, 0, transfer, pixel_type, pixels);
                gl::GenFramebuffers(2, framebuffers.as_mut_ptr());
                gl::BindFramebuffer(gl::READ_FRAMEBUFFER, framebuffers[0]);
                gl::FramebufferTexture2D(gl::READ_FRAMEBUFFER, colour, flat, scratch, 0);
                gl::BindFramebuffer(gl::DRAW_FRAMEBUFFER, framebuffers[1]);
                gl::FramebufferRenderbuffer(gl::DRAW_FRAMEBUFFER, colour, target, self.name);
                gl::BlitFramebuffer(0, 0, width, height, 0, 0, width, height, gl::COLOR_BUFFER_BIT, gl::NEAREST);
                gl::DeleteFramebuffers(2, framebuffers.as_ptr());
                gl::DeleteTextures(1, &scratch);
            } else if self.is_deep() {
                gl::TexSubImage3D(target, level, 0, 0, 0, width, height, slices, transfer, pixel_type, pixels);
            } else {
                gl::TexSubImage2D(target, level, 0, 0, width, height, transfer, pixel_type, pixels);
            }
        }
        Ok(())
    }
}
