//! GL's side of a stamped frame. Nothing here makes the host wait until `verify`, so a missing wait shows.

use anyhow::{Context, Result, ensure};
use glshare::Gl;
use glshare_testkit::stamp::GlStamps;

use super::app;
use super::frame::{InGl, same_words};

const LOG_BYTES: usize = 8 << 20;

/// Textures are written and checked by shaders where GL has compute shaders. Otherwise, as for buffers, a check is a
/// copy into a log, which the host reads later. Its context must be current.
pub struct Witness {
    shaders: Option<GlStamps>,
    shader_checks: u32,
    /// Enough to keep a GPU busy for longer than a hand-off takes.
    delay_rounds: u32,
    log: u32,
    logged: Vec<(InGl, u32)>,
    logged_bytes: usize,
    source: u32,
    framebuffer: u32,
}

impl Witness {
    pub fn new(gl: &Gl) -> Result<Self> {
        let version = (app::integer(gl::MAJOR_VERSION), app::integer(gl::MINOR_VERSION));
        let has_compute = version >= if gl.version().starts_with("OpenGL ES") { (3, 1) } else { (4, 3) };
        Ok(Self {
            shaders: has_compute.then(|| GlStamps::new(gl)).transpose()?,
            shader_checks: 0,
            delay_rounds: if gl.renderer().contains("llvmpipe") { 100 } else { 60_000 },
            log: app::buffer(LOG_BYTES),
            logged: Vec::new(),
            logged_bytes: 0,
            source: app::generate(gl::GenBuffers),
            framebuffer: app::generate(gl::GenFramebuffers),
        })
    }

    /// Holds back GL's later work.
    pub fn delay(&self) {
        if let Some(shaders) = &self.shaders {
            shaders.delay(self.delay_rounds);
        }
    }

    pub fn write(&self, object: InGl, frame: u32) {
        let [width, height] = object.size;
        if let Some(shaders) = self.shaders.as_ref().filter(|_| object.is_texture) {
            shaders.write(object.name, width, height, frame);
            // SAFETY: the context is current.
            return unsafe { gl::MemoryBarrier(gl::ALL_BARRIER_BITS) };
        }
        if object.is_texture {
            return app::upload(object, frame);
        }
        // Imported storage takes no uploads.
        let words = object.words(frame);
        let (start, bytes) = (words.as_ptr().cast(), size_of_val(&words[..]) as isize);
        // SAFETY: the context is current, and `words` is the whole frame.
        unsafe {
            gl::BindBuffer(gl::COPY_READ_BUFFER, self.source);
            gl::BufferData(gl::COPY_READ_BUFFER, bytes, start, gl::STREAM_DRAW);
            gl::BindBuffer(gl::COPY_WRITE_BUFFER, object.name);
            gl::CopyBufferSubData(gl::COPY_READ_BUFFER, gl::COPY_WRITE_BUFFER, 0, 0, bytes);
        }
    }

    /// Queues a check that the object holds this frame. If the log is full, this first verifies.
    pub fn check(&mut self, object: InGl, frame: u32) -> Result<()> {
        let [width, height] = object.size;
        if let Some(shaders) = self.shaders.as_ref().filter(|_| object.is_texture) {
            shaders.check(object.name, width, height, frame);
            self.shader_checks += 1;
            return Ok(());
        }
        let bytes = 4 * (width * height) as usize;
        if self.logged_bytes + bytes > LOG_BYTES {
            self.verify()?;
        }
        let offset = self.logged_bytes;
        // SAFETY: the context is current, and the only destination is a range within the log.
        unsafe {
            if object.is_texture {
                gl::BindFramebuffer(gl::READ_FRAMEBUFFER, self.framebuffer);
                gl::FramebufferTexture2D(gl::READ_FRAMEBUFFER, gl::COLOR_ATTACHMENT0, gl::TEXTURE_2D, object.name, 0);
                gl::BindBuffer(gl::PIXEL_PACK_BUFFER, self.log);
                gl::ReadPixels(0, 0, width as i32, height as i32, gl::RGBA, gl::UNSIGNED_BYTE, offset as _);
                gl::BindBuffer(gl::PIXEL_PACK_BUFFER, 0);
            } else {
                gl::BindBuffer(gl::COPY_READ_BUFFER, object.name);
                gl::BindBuffer(gl::COPY_WRITE_BUFFER, self.log);
                gl::CopyBufferSubData(gl::COPY_READ_BUFFER, gl::COPY_WRITE_BUFFER, 0, offset as isize, bytes as isize);
            }
        }
        self.logged.push((object, frame));
        self.logged_bytes += bytes;
        Ok(())
    }

    /// Waits for GL, and fails unless every check since the last call held.
    pub fn verify(&mut self) -> Result<()> {
        let (logged, bytes) = (std::mem::take(&mut self.logged), std::mem::take(&mut self.logged_bytes));
        if let Some(shaders) = &self.shaders {
            shaders.verify(std::mem::take(&mut self.shader_checks))?;
        }
        let words = self.read_log(bytes)?;
        let mut rest = &words[..];
        for (object, frame) in logged {
            let (expected, found);
            expected = object.words(frame);
            (found, rest) = rest.split_at(expected.len());
            same_words(found, &expected)
                .with_context(|| format!("GL saw a stale or wrong frame {frame} of {object:?}"))?;
        }
        app::no_error()
    }

    fn read_log(&self, bytes: usize) -> Result<Vec<u32>> {
        if bytes == 0 {
            return Ok(Vec::new());
        }
        // SAFETY: the context is current, and the mapping is read only if it succeeded, within its length.
        unsafe {
            gl::BindBuffer(gl::COPY_READ_BUFFER, self.log);
            let start = gl::MapBufferRange(gl::COPY_READ_BUFFER, 0, bytes as isize, gl::MAP_READ_BIT);
            ensure!(!start.is_null(), "GL cannot map the log");
            let words = std::slice::from_raw_parts(start.cast::<u32>(), bytes / 4).to_vec();
            gl::UnmapBuffer(gl::COPY_READ_BUFFER);
            Ok(words)
        }
    }
}
