//! OpenCL's baselines, written by hand with no help from glshare.

use std::ptr::{null, null_mut};

use anyhow::{Context as _, Result, ensure};
use glshare::opencl3::context::Context;
use glshare::opencl3::memory::{Buffer, CL_MEM_READ_WRITE, ClMem, Image};
use glshare::opencl3::types::{CL_BLOCKING, cl_command_queue, cl_event, cl_mem};
use glshare_testkit::opencl::StampKernel;
use libloading::Library;

use super::Bench;
use crate::measure::Contender;
use crate::raw::GlTexture;
use crate::work::Work;

#[derive(Clone, Copy)]
pub enum Job {
    /// Writes each frame to one texture.
    Stamp,
    /// Computes each frame from the last, with two textures.
    Advance,
}

impl Job {
    fn objects(self, work: Work) -> u32 {
        match self {
            Self::Stamp => work.count,
            Self::Advance => 2,
        }
    }

    /// Queues the texture with this stamp, to go to the memory that `place` gives. The first is always stamped.
    ///
    /// # Safety
    /// Each memory must hold a texture of this size, and be of the kind that the kernels take.
    unsafe fn launch(
        self,
        bench: &Bench,
        kernels: [&StampKernel; 2],
        memories: &[cl_mem],
        size: [u32; 2],
        stamp: u32,
    ) -> Result<()> {
        let (queue, to) = (&bench.worker.queue, place(memories, stamp));
        // SAFETY: the caller's contract, and these are the kernels' arguments.
        unsafe {
            match self {
                Self::Advance if stamp > 1 => kernels[1].launch(queue, size, &[memories[1 - to], memories[to]], &size),
                _ => kernels[0].launch(queue, size, &[memories[to]], &[size[0], size[1], stamp]),
            }
        }
    }
}

fn place(memories: &[cl_mem], stamp: u32) -> usize {
    stamp as usize % memories.len()
}

#[derive(Clone, Copy, PartialEq)]
pub enum Waits {
    /// With `glFinish` and `clFinish`, which is right on every driver.
    OnHost,
    /// As `cl_khr_gl_event` promises.
    InDriver,
}

pub fn shares_with_gl(context: &Context) -> bool {
    const GL_CONTEXT: isize = 0x2008;
    context.properties().is_ok_and(|list| list.iter().step_by(2).any(|&key| key == GL_CONTEXT))
}

/// Acquire and release, from the loader itself, since opencl3's wrappers make an event on every call.
struct HandOff {
    acquire: Enqueue,
    release: Enqueue,
    _loader: Library,
}

type Enqueue =
    unsafe extern "system" fn(cl_command_queue, u32, *const cl_mem, u32, *const cl_event, *mut cl_event) -> i32;

impl HandOff {
    fn load() -> Result<Self> {
        // SAFETY: the loader is in the process already, it is kept, and this is both functions' signature in cl_gl.h.
        unsafe {
            let loader = Library::new(if cfg!(windows) { "OpenCL.dll" } else { "libOpenCL.so.1" })?;
            let (acquire, release) =
                (*loader.get("clEnqueueAcquireGLObjects")?, *loader.get("clEnqueueReleaseGLObjects")?);
            Ok(Self { acquire, release, _loader: loader })
        }
    }

    /// # Safety
    /// The images must be GL's and of the queue's context, and GL's context must be current.
    unsafe fn around<T>(
        &self,
        queue: cl_command_queue,
        images: &[cl_mem],
        work: impl FnOnce() -> Result<T>,
    ) -> Result<T> {
        // SAFETY: the caller's contract.
        let enqueue =
            |call: Enqueue| unsafe { call(queue, images.len() as u32, images.as_ptr(), 0, null(), null_mut()) };
        let code = enqueue(self.acquire);
        ensure!(code == 0, "clEnqueueAcquireGLObjects gave {code}");
        let (result, code) = (work(), enqueue(self.release));
        ensure!(code == 0, "clEnqueueReleaseGLObjects gave {code}");
        result
    }
}

/// A texture and OpenCL's image of it, which is dropped first.
struct SharedTexture {
    image: Image,
    texture: GlTexture,
}

impl SharedTexture {
    fn new(sharing: &Context, size: [u32; 2]) -> Result<Self> {
        let texture = GlTexture::new(size);
        // SAFETY: GL's context is current and shared with, and the texture is bound and outlives the image.
        let image = unsafe {
            gl::TexParameteri(gl::TEXTURE_2D, gl::TEXTURE_MIN_FILTER, gl::LINEAR as i32);
            gl::Finish();
            Image::create_from_gl_texture(sharing, CL_MEM_READ_WRITE, gl::TEXTURE_2D, 0, texture.0)
        };
        Ok(Self { image: image.context("clCreateFromGLTexture")?, texture })
    }
}

/// Works in GL's own textures. The context must share with GL's.
pub fn shared<'a>(bench: &'a Bench, name: &str, job: Job, work: Work, waits: Waits) -> Result<Contender<'a>> {
    let texture = |_| SharedTexture::new(bench.device.context(), work.size);
    let textures = (0..job.objects(work)).map(texture).collect::<Result<Vec<_>>>()?;
    let images: Vec<_> = textures.iter().map(|texture| texture.image.get()).collect();
    let kernels = [&bench.worker.kernels.stamp_image, &bench.worker.kernels.advance_image];
    let (hand_off, queue) = (HandOff::load()?, &bench.worker.queue);
    Ok(bench.repeating(name, work, move |first| {
        let stamps = || first..first + work.count;
        // SAFETY: GL's context is current, and the images are its textures, each of this size.
        unsafe {
            if waits == Waits::OnHost {
                gl::Finish();
            }
            let launch = || stamps().try_for_each(|stamp| job.launch(bench, kernels, &images, work.size, stamp));
            hand_off.around(queue.get(), &images, launch)
        }?;
        if waits == Waits::OnHost {
            queue.finish()?;
        }
        stamps().for_each(|stamp| bench.check(textures[place(&images, stamp)].texture.0, work, stamp));
        Ok(())
    }))
}

/// Works in plain buffers, and takes each texture to GL through the host's memory.
pub fn through_host<'a>(bench: &'a Bench, name: &str, job: Job, work: Work) -> Result<Contender<'a>> {
    let textures: Vec<_> = (0..work.count).map(|_| GlTexture::new(work.size)).collect();
    let mut texels = vec![0u32; work.texels()];
    // SAFETY: no host memory is passed.
    let buffer = |_| unsafe { Buffer::create(bench.device.context(), CL_MEM_READ_WRITE, texels.len(), null_mut()) };
    let buffers = (0..job.objects(work)).map(buffer).collect::<Result<Vec<_>, _>>()?;
    let memories: Vec<_> = buffers.iter().map(ClMem::get).collect();
    let kernels = [&bench.worker.kernels.stamp_linear, &bench.worker.kernels.advance_linear];
    Ok(bench.repeating(name, work, move |first| {
        for (texture, stamp) in textures.iter().zip(first..) {
            // SAFETY: each buffer holds a texture, as does the vector, and the read is over when it returns.
            unsafe {
                job.launch(bench, kernels, &memories, work.size, stamp)?;
                let buffer = &buffers[place(&memories, stamp)];
                bench.worker.queue.enqueue_read_buffer(buffer, CL_BLOCKING, 0, &mut texels, &[])?;
            }
            texture.upload(work.size, &texels);
            bench.check(texture.0, work, stamp);
        }
        Ok(())
    }))
}
