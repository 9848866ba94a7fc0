//! CUDA's frames through the host's memory.

use anyhow::{Result, ensure};
use glshare::cudarc::driver::{CudaSlice, PushKernelArg, result};
use glshare::{Device, Route};
use glshare_testkit::kernels::grid;

use crate::Bench;
use crate::measure::{Contender, Table};
use crate::pixel_buffers;
use crate::raw::GlTexture;
use crate::work::Work;

/// A frame in the device's linear memory, and page-locked memory for it. Those pages are cached: cudarc's own are
/// write-combined, which would slow GL's reading of them.
struct Linear<'a> {
    bench: &'a Bench<'a>,
    work: Work,
    device: CudaSlice<u32>,
    host: *mut [u32],
}

impl<'a> Linear<'a> {
    fn new(bench: &'a Bench, work: Work) -> Result<Self> {
        let device = bench.worker.stream.alloc_zeros(work.texels())?;
        // SAFETY: the memory is read only after a copy has filled it.
        let start = unsafe { result::malloc_host(4 * work.texels(), 0) }?;
        Ok(Self { bench, work, device, host: std::ptr::slice_from_raw_parts_mut(start.cast(), work.texels()) })
    }

    fn stamp(&mut self, stamp: u32) -> Result<()> {
        let ([width, height], worker) = (self.work.size, &self.bench.worker);
        let mut launch = worker.stream.launch_builder(&worker.kernels.stamp_linear);
        // SAFETY: these are the kernel's arguments, and the slice holds a frame.
        unsafe { launch.arg(&mut self.device).arg(&width).arg(&height).arg(&stamp).launch(grid(width, height)) }?;
        Ok(())
    }

    /// Copies it to the host this many times, back to back.
    fn download(&mut self, times: u32) -> Result<&[u32]> {
        // SAFETY: the memory is this value's, and the stream is idle again before it is lent.
        let (stream, host) = (&self.bench.worker.stream, unsafe { &mut *self.host });
        (0..times).try_for_each(|_| stream.memcpy_dtoh(&self.device, host))?;
        stream.synchronize()?;
        Ok(host)
    }
}

impl Drop for Linear<'_> {
    fn drop(&mut self) {
        // SAFETY: the memory is this value's, and no copy is queued.
        _ = unsafe { result::free_host(self.host.cast()) };
    }
}

pub fn by_hand<'a>(bench: &'a Bench, work: Work) -> Contender<'a> {
    Contender::or_failed("copy to page-locked memory, glTexSubImage2D", |name| {
        let (textures, mut linear) = ((0..work.count).map(|_| GlTexture::new(work.size)), Linear::new(bench, work)?);
        let textures: Vec<_> = textures.collect();
        Ok(bench.repeating(name, work, move |first| {
            textures.iter().zip(first..).try_for_each(|(texture, stamp)| {
                linear.stamp(stamp)?;
                texture.upload(work.size, linear.download(1)?);
                bench.check(texture.0, work, stamp);
                Ok(())
            })
        }))
    })
}

/// No frame can reach GL faster than this.
fn bare_copy<'a>(bench: &'a Bench, work: Work) -> Contender<'a> {
    Contender::or_failed("the device-to-host copy alone", |name| {
        let mut linear = Linear::new(bench, work)?;
        linear.stamp(1)?;
        ensure!(linear.download(1)?.iter().copied().eq(work.stamped(1)), "the copy is wrong");
        Ok(Contender::new(name, move |frames| linear.download(frames).map(drop)))
    })
}

/// What the bus allows when an upload runs beside the copy, as GL's does on the same GPU.
fn both_ways<'a>(bench: &'a Bench, work: Work) -> Contender<'a> {
    Contender::or_failed("that copy beside one to the device, all by CUDA", |name| {
        let (mut down, mut up, other) =
            (Linear::new(bench, work)?, Linear::new(bench, work)?, bench.device.context().new_stream()?);
        up.download(1)?;
        Ok(Contender::new(name, move |frames| {
            // SAFETY: a copy has filled the memory, and the stream is idle again before this returns.
            (0..frames).try_for_each(|_| other.memcpy_htod(unsafe { &*up.host }, &mut up.device))?;
            down.download(frames)?;
            Ok(other.synchronize()?)
        }))
    })
}

pub fn run(bench: &Bench) -> Result<()> {
    let on_gpu = bench.device.gl().renderer().contains("NVIDIA");
    let (frames, goal) = (if on_gpu { 60 } else { 8 }, |speed: f64| on_gpu.then_some(speed));
    let mapped = bench.mapped(Route::Staged, Work::FULL_HD).goal(goal(6.0)).at_most(1.15, pixel_buffers::NAME);
    let contenders = [by_hand(bench, Work::FULL_HD), pixel_buffers::by_hand(bench, Work::FULL_HD), mapped];
    Table::new("Staged, 1920x1080").frames(frames).with(contenders).run()?;
    let ring = bench.fifo("glshare Fifo, staged, depth 4", Route::Staged, Work::UHD, 4).goal(goal(1.0 / 1.25));
    let contenders =
        [bare_copy(bench, Work::UHD), both_ways(bench, Work::UHD), bench.mapped(Route::Staged, Work::UHD), ring];
    Table::new("Staged, 3840x2160").frames(frames).with(contenders).run()
}
