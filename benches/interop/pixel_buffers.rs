//! The best hand-written way through the host's memory: two page-locked pixel buffers that stay mapped, used in turn.

use std::ffi::c_void;

use anyhow::{Result, ensure};
use glshare::cudarc::driver::{DevicePtr, PushKernelArg, sys};
use glshare_testkit::app::generate;
use glshare_testkit::kernels::grid;

use crate::Bench;
use crate::measure::Contender;
use crate::raw::{GlBuffer, GlTexture};
use crate::work::Work;

pub const NAME: &str = "by hand, two persistent pixel buffers";

struct PixelBuffer {
    buffer: GlBuffer,
    pages: *mut c_void,
    /// The end of GL's last upload from the buffer, or null.
    uploaded: gl::types::GLsync,
}

impl PixelBuffer {
    fn new(bytes: usize) -> Result<Self> {
        let buffer = GlBuffer(generate(gl::GenBuffers));
        let access = gl::MAP_WRITE_BIT | gl::MAP_READ_BIT | gl::MAP_PERSISTENT_BIT | gl::MAP_COHERENT_BIT;
        // SAFETY: both contexts are current, and the pages are registered only if they have been mapped.
        unsafe {
            gl::BindBuffer(gl::COPY_WRITE_BUFFER, buffer.0);
            gl::BufferStorage(gl::COPY_WRITE_BUFFER, bytes as isize, std::ptr::null(), access | gl::CLIENT_STORAGE_BIT);
            let pages = gl::MapBufferRange(gl::COPY_WRITE_BUFFER, 0, bytes as isize, access);
            ensure!(!pages.is_null(), "GL cannot map a pixel buffer");
            sys::cuMemHostRegister_v2(pages, bytes, 0).result()?;
            Ok(Self { buffer, pages, uploaded: std::ptr::null() })
        }
    }

    fn wait_for_upload(&mut self) {
        if !self.uploaded.is_null() {
            // SAFETY: the context is current, and the fence is alive until it is deleted here.
            unsafe {
                gl::ClientWaitSync(self.uploaded, gl::SYNC_FLUSH_COMMANDS_BIT, u64::MAX);
                gl::DeleteSync(std::mem::replace(&mut self.uploaded, std::ptr::null()));
            }
        }
    }

    fn upload(&mut self, texture: &GlTexture, [width, height]: [i32; 2]) {
        // SAFETY: the context is current, and the bound buffer holds the whole texture.
        unsafe {
            gl::BindBuffer(gl::PIXEL_UNPACK_BUFFER, self.buffer.0);
            gl::TextureSubImage2D(texture.0, 0, 0, 0, width, height, gl::RGBA, gl::UNSIGNED_BYTE, std::ptr::null());
            gl::BindBuffer(gl::PIXEL_UNPACK_BUFFER, 0);
            self.uploaded = gl::FenceSync(gl::SYNC_GPU_COMMANDS_COMPLETE, 0);
            gl::Flush();
        }
    }
}

impl Drop for PixelBuffer {
    fn drop(&mut self) {
        self.wait_for_upload();
        // SAFETY: the pages are registered, and no copy is queued.
        unsafe { sys::cuMemHostUnregister(self.pages) };
    }
}

pub fn by_hand<'a>(bench: &'a Bench, work: Work) -> Contender<'a> {
    Contender::or_failed(NAME, |name| {
        let (stream, [width, height], bytes) = (&bench.worker.stream, work.size, 4 * work.texels());
        let (frame, texture) = (stream.alloc_zeros::<u32>(work.texels())?, GlTexture::new(work.size));
        let mut buffers = [PixelBuffer::new(bytes)?, PixelBuffer::new(bytes)?];
        Ok(bench.repeating(name, work, move |stamp| {
            let (buffer, address) = (&mut buffers[stamp as usize % 2], frame.device_ptr(stream).0);
            buffer.wait_for_upload();
            let mut launch = stream.launch_builder(&bench.worker.kernels.stamp_linear);
            // SAFETY: these are the kernel's arguments, and both ends of the copy hold a frame until the stream is idle.
            unsafe {
                launch.arg(&address).arg(&width).arg(&height).arg(&stamp).launch(grid(width, height))?;
                sys::cuMemcpyDtoHAsync_v2(buffer.pages, address, bytes, stream.cu_stream()).result()?;
            }
            stream.synchronize()?;
            buffer.upload(&texture, work.size.map(|side| side as i32));
            bench.check(texture.0, work, stamp);
            Ok(())
        }))
    })
}
