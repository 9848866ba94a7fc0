//! The app's side: objects that are made, written and read with GL's own calls. Their context must be current, with
//! default pixel-store settings.

use std::ptr::null;

use anyhow::{Result, ensure};
use glshare::{Device, Format, ImageDesc, Target, Texture};

use super::{Features, Kind, Pixels, Scalar};

pub fn integer(query: u32) -> i32 {
    let mut value = 0;
    // SAFETY: callers name single-valued state.
    unsafe { gl::GetIntegerv(query, &mut value) };
    value
}

/// Takes all of GL's pending errors, and gives the first.
pub fn gl_error() -> Option<u32> {
    // SAFETY: the call takes no memory.
    let errors: Vec<_> = (0..8).map(|_| unsafe { gl::GetError() }).take_while(|&code| code != gl::NO_ERROR).collect();
    errors.first().copied()
}

fn accepted(doing: &str) -> Result<()> {
    let error = gl_error();
    ensure!(error.is_none(), "the test's own {doing} gave GL error {error:#x?}");
    Ok(())
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Storage {
    Mutable,
    Immutable,
    /// Four samples.
    Multisample,
}

/// A texture or renderbuffer.
pub struct Image {
    pub name: u32,
    pub desc: ImageDesc,
    pub pixels: Pixels,
    features: Features,
    owned: bool,
}

/// A framebuffer that is bound until it is dropped.
pub struct Attachment {
    name: u32,
    side: u32,
    pub complete: bool,
}

impl Drop for Attachment {
    fn drop(&mut self) {
        // SAFETY: the call reads one name.
        unsafe {
            gl::BindFramebuffer(self.side, 0);
            gl::DeleteFramebuffers(1, &self.name);
        }
    }
}

impl Image {
    /// An object of this target that has no storage yet.
    pub fn bare(features: &Features, desc: &ImageDesc, pixels: Pixels) -> Self {
        let mut name = 0;
        let generate = if desc.target == Target::Renderbuffer { gl::GenRenderbuffers } else { gl::GenTextures };
        // SAFETY: the call writes one name.
        unsafe { generate(1, &mut name) };
        let image = Self { name, desc: *desc, pixels, features: features.clone(), owned: true };
        image.bind();
        image
    }

    /// A complete image.
    pub fn new(features: &Features, desc: &ImageDesc, pixels: Pixels, storage: Storage) -> Result<Self> {
        let mut image = Self::bare(features, desc, pixels);
        image.specify(desc, pixels, storage)?;
        if desc.target != Target::Renderbuffer && storage != Storage::Multisample {
            image.set(gl::TEXTURE_MIN_FILTER, if desc.levels > 1 { gl::NEAREST_MIPMAP_NEAREST } else { gl::NEAREST });
            image.set(gl::TEXTURE_MAG_FILTER, gl::NEAREST);
        }
        if desc.levels > 1 {
            image.set(gl::TEXTURE_MAX_LEVEL, desc.levels - 1);
        }
        Ok(image)
    }

    /// The library's image, as the app finds it by its name.
    pub fn of<D: Device>(features: &Features, texture: &Texture<D>) -> Self {
        let (name, desc) = (texture.gl_name(), texture.desc());
        Self { name, desc, pixels: Pixels::of(desc.format), features: features.clone(), owned: false }
    }

    /// A view of this immutable texture, from a level and a layer on.
    pub fn view(&self, desc: &ImageDesc, [level, layer]: [u32; 2]) -> Result<Self> {
        let (name, pixels) = (glshare_testkit::app::generate(gl::GenTextures), Pixels::of(desc.format));
        let (target, layers) = (desc.target.gl_enum(), if desc.target == Target::Texture3D { 1 } else { desc.depth });
        // SAFETY: the call takes no memory.
        unsafe { gl::TextureView(name, target, self.name, pixels.internal, level, desc.levels, layer, layers) };
        let view = Self { name, desc: *desc, pixels, features: self.features.clone(), owned: true };
        view.set(gl::TEXTURE_MIN_FILTER, if desc.levels > 1 { gl::NEAREST_MIPMAP_NEAREST } else { gl::NEAREST });
        view.set(gl::TEXTURE_MAG_FILTER, gl::NEAREST);
        accepted("view").map(|()| view)
    }

    /// Binds it, and gives its target.
    pub fn bind(&self) -> u32 {
        let target = self.desc.target.gl_enum();
        let bind = if target == gl::RENDERBUFFER { gl::BindRenderbuffer } else { gl::BindTexture };
        // SAFETY: the call takes no memory.
        unsafe { bind(target, self.name) };
        target
    }

    pub fn set(&self, parameter: u32, value: u32) {
        // SAFETY: the call takes no memory.
        unsafe { gl::TexParameteri(self.bind(), parameter, value as i32) };
    }

    fn takes_3d_calls(&self) -> bool {
        matches!(self.desc.target, Target::Texture3D | Target::Texture2DArray)
    }

    fn faces(&self) -> std::ops::Range<u32> {
        match self.desc.target {
            Target::CubeMap => gl::TEXTURE_CUBE_MAP_POSITIVE_X..gl::TEXTURE_CUBE_MAP_POSITIVE_X + 6,
            target => target.gl_enum()..target.gl_enum() + 1,
        }
    }

    fn size(&self, level: u32) -> [i32; 3] {
        self.desc.level_size(level).map(|size| size as i32)
    }

    /// The number of channel values in a level.
    pub fn values(&self, level: u32) -> usize {
        self.size(level).iter().product::<i32>() as usize * self.pixels.channels
    }

    pub fn pattern(&self, seed: u32, level: u32) -> Vec<u8> {
        self.pixels.scalar.pattern(seed * 32 + level, self.values(level))
    }

    /// Gives it new storage.
    pub fn specify(&mut self, desc: &ImageDesc, pixels: Pixels, storage: Storage) -> Result<()> {
        (self.desc, self.pixels) = (*desc, pixels);
        let (target, [w, h, d], levels, internal) = (self.bind(), self.size(0), desc.levels as i32, pixels.internal);
        // SAFETY: no memory is passed, and no buffer is bound to be read.
        unsafe {
            match (storage, target == gl::RENDERBUFFER) {
                (Storage::Multisample, true) => gl::RenderbufferStorageMultisample(target, 4, internal, w, h),
                (_, true) => gl::RenderbufferStorage(target, internal, w, h),
                (Storage::Multisample, _) if self.features.es => {
                    gl::TexStorage2DMultisample(target, 4, internal, w, h, gl::TRUE);
                }
                (Storage::Multisample, _) => gl::TexImage2DMultisample(target, 4, internal, w, h, gl::TRUE),
                (Storage::Immutable, _) if self.takes_3d_calls() => gl::TexStorage3D(target, levels, internal, w, h, d),
                (Storage::Immutable, _) => gl::TexStorage2D(target, levels, internal, w, h),
                (Storage::Mutable, _) => {
                    let (internal, layout, kind) = (internal as i32, pixels.layout, self.allocation_type());
                    for (level, face) in (0..levels).flat_map(|level| self.faces().map(move |face| (level, face))) {
                        let [w, h, d] = self.size(level as u32);
                        if self.takes_3d_calls() {
                            gl::TexImage3D(face, level, internal, w, h, d, 0, layout, kind, null());
                        } else {
                            gl::TexImage2D(face, level, internal, w, h, 0, layout, kind, null());
                        }
                    }
                }
            }
        }
        accepted("allocation")
    }

    /// GLES wants the type that suits the internal format even where it is given no pixels.
    fn allocation_type(&self) -> u32 {
        match self.pixels.internal {
            gl::DEPTH_COMPONENT16 | gl::DEPTH_COMPONENT24 => gl::UNSIGNED_INT,
            gl::DEPTH24_STENCIL8 => gl::UNSIGNED_INT_24_8,
            gl::DEPTH32F_STENCIL8 => gl::FLOAT_32_UNSIGNED_INT_24_8_REV,
            gl::RGB10_A2 => gl::UNSIGNED_INT_2_10_10_10_REV,
            _ => self.pixels.scalar.gl_type(),
        }
    }

    /// `side` is `READ_FRAMEBUFFER` or `DRAW_FRAMEBUFFER`.
    pub fn attach(&self, side: u32, level: u32, layer: u32) -> Attachment {
        let point = match self.pixels.layout {
            gl::DEPTH_COMPONENT => gl::DEPTH_ATTACHMENT,
            gl::DEPTH_STENCIL => gl::DEPTH_STENCIL_ATTACHMENT,
            _ => gl::COLOR_ATTACHMENT0,
        };
        let (mut name, level) = (0, level as i32);
        // SAFETY: the only memory is the one name.
        let status = unsafe {
            gl::GenFramebuffers(1, &mut name);
            gl::BindFramebuffer(side, name);
            if self.desc.target == Target::Renderbuffer {
                gl::FramebufferRenderbuffer(side, point, gl::RENDERBUFFER, self.name);
            } else if self.takes_3d_calls() {
                gl::FramebufferTextureLayer(side, point, self.name, level, layer as i32);
            } else {
                gl::FramebufferTexture2D(side, point, self.faces().start + layer, self.name, level);
            }
            // Before GL 4.1 a framebuffer is incomplete if either of these names a missing attachment.
            if point != gl::COLOR_ATTACHMENT0 {
                gl::BindFramebuffer(gl::FRAMEBUFFER, name);
                gl::ReadBuffer(gl::NONE);
                gl::DrawBuffers(1, &gl::NONE);
            }
            gl::CheckFramebufferStatus(side)
        };
        Attachment { name, side, complete: status == gl::FRAMEBUFFER_COMPLETE }
    }

    pub fn write(&self, level: u32, bytes: &[u8]) -> Result<()> {
        ensure!(bytes.len() == self.values(level) * self.pixels.scalar.1, "the test's pixels do not fill the level");
        let ([w, h, d], layout, kind) = (self.size(level), self.pixels.layout, self.pixels.scalar.gl_type());
        if self.desc.target == Target::Renderbuffer {
            let flat = ImageDesc::new_2d(self.desc.width, self.desc.height, self.desc.format);
            let source = Self::new(&self.features, &flat, self.pixels, Storage::Mutable)?;
            source.write(0, bytes)?;
            let _attached = (source.attach(gl::READ_FRAMEBUFFER, 0, 0), self.attach(gl::DRAW_FRAMEBUFFER, 0, 0));
            // SAFETY: no call takes memory.
            unsafe {
                if self.features.srgb_switch() {
                    gl::Disable(gl::FRAMEBUFFER_SRGB);
                }
                gl::BlitFramebuffer(0, 0, w, h, 0, 0, w, h, gl::COLOR_BUFFER_BIT, gl::NEAREST);
                // llvmpipe now and then lets a read overtake a blit of this format.
                if self.desc.format == Format::Srgb8Alpha8 {
                    gl::Finish();
                }
            }
            return accepted("blit");
        }
        self.bind();
        for (face, part) in self.faces().zip(bytes.chunks_exact(bytes.len() / self.faces().len())) {
            // SAFETY: the part holds the face or level, tightly packed.
            unsafe {
                gl::PixelStorei(gl::UNPACK_ALIGNMENT, 1);
                if self.takes_3d_calls() {
                    gl::TexSubImage3D(face, level as i32, 0, 0, 0, w, h, d, layout, kind, part.as_ptr().cast());
                } else {
                    gl::TexSubImage2D(face, level as i32, 0, 0, w, h, layout, kind, part.as_ptr().cast());
                }
                gl::PixelStorei(gl::UNPACK_ALIGNMENT, 4);
            }
        }
        accepted("upload")
    }

    pub fn read(&self, level: u32) -> Result<Vec<u8>> {
        let Pixels { layout, channels, scalar, .. } = self.pixels;
        if self.features.es || self.desc.target == Target::Renderbuffer {
            // The one layout that GLES must offer.
            let wide = if scalar.0 == Kind::Unorm { scalar } else { Scalar(scalar.0, 4) };
            let layout = if scalar.is_integer() { gl::RGBA_INTEGER } else { gl::RGBA };
            let bytes = self.read_pixels(level, Pixels { layout, channels: 4, scalar: wide, ..self.pixels })?;
            let bytes = if wide == scalar { bytes } else { scalar.encode(wide.decode(&bytes)) };
            return Ok(self.pixels.rechannel(&bytes, 4, channels));
        }
        self.bind();
        let mut bytes = vec![0xee; self.values(level) * scalar.1];
        let face_bytes = bytes.len() / self.faces().len();
        for (face, part) in self.faces().zip(bytes.chunks_exact_mut(face_bytes)) {
            // SAFETY: the part has room for the face or level, tightly packed.
            unsafe {
                gl::PixelStorei(gl::PACK_ALIGNMENT, 1);
                gl::GetTexImage(face, level as i32, layout, scalar.gl_type(), part.as_mut_ptr().cast());
                gl::PixelStorei(gl::PACK_ALIGNMENT, 4);
            }
        }
        accepted("read").map(|()| bytes)
    }

    /// Reads a level through a framebuffer, laid out as `pixels`.
    pub fn read_pixels(&self, level: u32, pixels: Pixels) -> Result<Vec<u8>> {
        let [w, h, d] = self.size(level);
        let layer_bytes = (w * h) as usize * pixels.channels * pixels.scalar.1;
        let mut bytes = vec![0xee; layer_bytes * d as usize];
        for (layer, part) in (0..).zip(bytes.chunks_exact_mut(layer_bytes)) {
            let _attached = self.attach(gl::READ_FRAMEBUFFER, level, layer);
            // SAFETY: the part has room for the layer, tightly packed.
            unsafe {
                gl::PixelStorei(gl::PACK_ALIGNMENT, 1);
                gl::ReadPixels(0, 0, w, h, pixels.layout, pixels.scalar.gl_type(), part.as_mut_ptr().cast());
                gl::PixelStorei(gl::PACK_ALIGNMENT, 4);
            }
        }
        accepted("framebuffer read").map(|()| bytes)
    }

    /// Sets level 0 by clearing texel after texel, which depth and multisample images allow too.
    pub fn paint(&self, values: &[f32]) -> Result<()> {
        let [w, h, d] = self.size(0);
        let depth = [gl::DEPTH_COMPONENT, gl::DEPTH_STENCIL].contains(&self.pixels.layout);
        let mut texels = values.chunks_exact(self.pixels.channels);
        for layer in 0..d as u32 {
            let _attached = self.attach(gl::DRAW_FRAMEBUFFER, 0, layer);
            for (index, texel) in (0..w * h).zip(&mut texels) {
                let value: [f32; 4] = std::array::from_fn(|channel| texel.get(channel).copied().unwrap_or(1.0));
                // SAFETY: a clear reads at most four values.
                unsafe {
                    gl::Enable(gl::SCISSOR_TEST);
                    gl::Scissor(index % w, index / w, 1, 1);
                    gl::ClearBufferfv(if depth { gl::DEPTH } else { gl::COLOR }, 0, value.as_ptr());
                    gl::Disable(gl::SCISSOR_TEST);
                }
            }
        }
        accepted("clear")
    }
}

impl Drop for Image {
    fn drop(&mut self) {
        let delete =
            if self.desc.target == Target::Renderbuffer { gl::DeleteRenderbuffers } else { gl::DeleteTextures };
        if self.owned {
            // SAFETY: the call reads one name.
            unsafe { delete(1, &self.name) };
        }
    }
}

/// A buffer of words.
pub struct AppBuffer(pub u32);

impl AppBuffer {
    pub fn new(words: &[u32]) -> Self {
        let mut name = 0;
        // SAFETY: the call writes one name.
        unsafe { gl::GenBuffers(1, &mut name) };
        let buffer = Self(name);
        buffer.specify(words);
        buffer
    }

    /// Gives it new storage.
    pub fn specify(&self, words: &[u32]) {
        // SAFETY: the call reads the slice.
        unsafe {
            gl::BindBuffer(gl::ARRAY_BUFFER, self.0);
            gl::BufferData(gl::ARRAY_BUFFER, size_of_val(words) as _, words.as_ptr().cast(), gl::DYNAMIC_COPY);
        }
    }

    /// Copies between two buffers, which is all that some storage allows. Each is a name and an offset in words.
    fn copy(from: (u32, usize), to: (u32, usize), words: usize) {
        let [from_byte, to_byte, bytes] = [from.1, to.1, words].map(|words| 4 * words as isize);
        // SAFETY: no call takes memory.
        unsafe {
            gl::BindBuffer(gl::COPY_READ_BUFFER, from.0);
            gl::BindBuffer(gl::COPY_WRITE_BUFFER, to.0);
            gl::CopyBufferSubData(gl::COPY_READ_BUFFER, gl::COPY_WRITE_BUFFER, from_byte, to_byte, bytes);
        }
    }

    /// Writes the first words of any buffer.
    pub fn write(name: u32, words: &[u32]) -> Result<()> {
        Self::write_at(name, 0, words)
    }

    pub fn write_at(name: u32, start: usize, words: &[u32]) -> Result<()> {
        Self::copy((Self::new(words).0, 0), (name, start), words.len());
        accepted("buffer write")
    }

    /// Reads the first words of any buffer.
    pub fn read(name: u32, len: usize) -> Result<Vec<u32>> {
        Self::read_at(name, 0, len)
    }

    pub fn read_at(name: u32, start: usize, len: usize) -> Result<Vec<u32>> {
        let scratch = Self::new(&vec![0xeeee_eeee; len]);
        Self::copy((name, start), (scratch.0, 0), len);
        // SAFETY: the mapping is `len` words long, and is read only if it succeeded.
        let words = unsafe {
            let start = gl::MapBufferRange(gl::COPY_WRITE_BUFFER, 0, 4 * len as isize, gl::MAP_READ_BIT);
            ensure!(!start.is_null(), "GL cannot map the test's buffer");
            std::slice::from_raw_parts(start.cast::<u32>(), len).to_vec()
        };
        accepted("buffer read").map(|()| words)
    }
}

impl Drop for AppBuffer {
    fn drop(&mut self) {
        // SAFETY: the call reads one name.
        unsafe { gl::DeleteBuffers(1, &self.0) };
    }
}
