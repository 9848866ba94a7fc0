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

pub fn by_hand<'a>(bench: &'a Bench, work: Work, variant: u32) -> Contender<'a> {
    Contender::or_failed(&if variant == 0 { NAME.into() } else { format!("variant {variant}") }, |name| {
        let (stream, [width, height], bytes) = (&bench.worker.stream, work.size, 4 * work.texels());
        let (frame, texture) = (stream.alloc_zeros::<u32>(work.texels())?, GlTexture::new(work.size));
        let mut buffers = [PixelBuffer::new(bytes)?, PixelBuffer::new(bytes)?];
        // EXPERIMENT
        let raw = crate::raw::Raw::new(stream)?;
        let (mut array, mut surface) = (std::ptr::null_mut(), 0);
        unsafe {
            let d = sys::CUDA_ARRAY3D_DESCRIPTOR {
                Width: width as usize,
                Height: height as usize,
                Depth: 0,
                Format: sys::CUarray_format::CU_AD_FORMAT_UNSIGNED_INT8,
                NumChannels: 4,
                Flags: 2,
            };
            sys::cuArray3DCreate_v2(&mut array, &d).result()?;
            let mut desc: sys::CUDA_RESOURCE_DESC = std::mem::zeroed();
            desc.res.array.hArray = array;
            sys::cuSurfObjectCreate(&mut surface, &desc).result()?;
        }
        // END
        Ok(bench.repeating(name, work, move |stamp| {
            let (buffer, address) = (&mut buffers[stamp as usize % 2], frame.device_ptr(stream).0);
            buffer.wait_for_upload();
            // EXPERIMENT
            if variant > 0 {
                unsafe {
                    raw.stamp(surface, work.size, stamp)?;
                    use sys::CUmemorytype::*;
                    let row = 4 * width as usize;
                    let parts = if variant == 4 { 8 } else { 1 };
                    for part in 0..parts {
                        let h = height as usize / parts;
                        let c = sys::CUDA_MEMCPY2D {
                            srcXInBytes: 0,
                            srcY: part * h,
                            srcMemoryType: CU_MEMORYTYPE_ARRAY,
                            srcHost: std::ptr::null(),
                            srcDevice: 0,
                            srcArray: array,
                            srcPitch: 0,
                            dstXInBytes: 0,
                            dstY: part * h,
                            dstMemoryType: if variant == 2 { CU_MEMORYTYPE_DEVICE } else { CU_MEMORYTYPE_HOST },
                            dstHost: buffer.pages,
                            dstDevice: address,
                            dstArray: std::ptr::null_mut(),
                            dstPitch: row,
                            WidthInBytes: row,
                            Height: h,
                        };
                        if variant == 3 {
                            sys::cuMemcpy3DAsync_v2(
                                &sys::CUDA_MEMCPY3D {
                                    srcXInBytes: 0,
                                    srcY: 0,
                                    srcZ: 0,
                                    srcLOD: 0,
                                    srcMemoryType: CU_MEMORYTYPE_ARRAY,
                                    srcHost: std::ptr::null(),
                                    srcDevice: 0,
                                    srcArray: array,
                                    reserved0: std::ptr::null_mut(),
                                    srcPitch: row,
                                    srcHeight: h,
                                    dstXInBytes: 0,
                                    dstY: 0,
                                    dstZ: 0,
                                    dstLOD: 0,
                                    dstMemoryType: CU_MEMORYTYPE_HOST,
                                    dstHost: buffer.pages,
                                    dstDevice: 0,
                                    dstArray: std::ptr::null_mut(),
                                    reserved1: std::ptr::null_mut(),
                                    dstPitch: row,
                                    dstHeight: h,
                                    WidthInBytes: row,
                                    Height: h,
                                    Depth: 1,
                                },
                                stream.cu_stream(),
                            )
                            .result()?;
                        } else {
                            sys::cuMemcpy2DAsync_v2(&c, stream.cu_stream()).result()?;
                        }
                    }
                    if variant == 2 {
                        sys::cuMemcpyDtoHAsync_v2(buffer.pages, address, bytes, stream.cu_stream()).result()?;
                    }
                }
            } else {
                // END
                let mut launch = stream.launch_builder(&bench.worker.kernels.stamp_linear);
                // SAFETY: these are the kernel's arguments, and both ends of the copy hold a frame until the stream is idle.
                unsafe {
                    launch.arg(&address).arg(&width).arg(&height).arg(&stamp).launch(grid(width, height))?;
                    sys::cuMemcpyDtoHAsync_v2(buffer.pages, address, bytes, stream.cu_stream()).result()?;
                }
            } // EXPERIMENT END
            stream.synchronize()?;
            buffer.upload(&texture, work.size.map(|side| side as i32));
            bench.check(texture.0, work, stamp);
            Ok(())
        }))
    })
}
