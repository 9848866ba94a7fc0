//! The conversion kernel's rate, against the fastest way to move as many bytes.

use anyhow::Result;
use glshare::cudarc::driver::sys::CUevent_flags;
use glshare::{Device, Format, ImageDesc, Layout, Route};
use glshare_testkit::stamp;

use crate::Bench;
use crate::measure::verdict;
use crate::timing::percentile;

const WIDTH: u32 = 3840;
const HEIGHT: u32 = 2160;
const REPEATS: u32 = 50;

pub fn run(bench: &Bench) -> Result<()> {
    let stream = &bench.worker.stream;
    // Microseconds on the GPU for one of many calls in a row.
    let on_gpu = |work: &mut dyn FnMut() -> Result<()>| -> Result<f64> {
        let mut run = || {
            bench.worker.kernels.delay(stream, 2000)?;
            let start = stream.record_event(Some(CUevent_flags::CU_EVENT_DEFAULT))?;
            (0..REPEATS).try_for_each(|_| work())?;
            let end = stream.record_event(Some(CUevent_flags::CU_EVENT_DEFAULT))?;
            Ok(f64::from(start.elapsed_ms(&end)?) * 1e3 / f64::from(REPEATS))
        };
        Ok(percentile(&mut (0..7).map(|_| run()).collect::<Result<Vec<_>>>()?, 0.5))
    };

    println!("\nCHW f32 to RGBA8, 3840x2160: bytes read and written, median of 7 runs of {REPEATS}");
    for channels in [3, 4] {
        let plane = |channel: u32| {
            stamp::words(WIDTH, HEIGHT, 7).map(move |word| f32::from((word >> (8 * channel)) as u8) / 255.0)
        };
        let planes = stream.clone_htod(&(0..4).flat_map(plane).collect::<Vec<_>>())?;
        let bytes = (WIDTH * HEIGHT * (4 * channels + 4)) as usize;
        let (from, mut to) = (stream.alloc_zeros::<u8>(bytes / 2)?, stream.alloc_zeros::<u8>(bytes / 2)?);
        let plain = on_gpu(&mut || Ok(stream.memcpy_dtod(&from, &mut to)?))?;

        let mut texture =
            bench.on(Route::Registered).create_texture(&ImageDesc::new_2d(WIDTH, HEIGHT, Format::Rgba8))?;
        let mut mapped = bench.device.map(texture.overwrite(), stream)?;
        let converted =
            on_gpu(&mut || Ok(mapped.views().copy_from(&planes, &Layout::planar(WIDTH, HEIGHT, channels))?))?;
        mapped.unmap()?;

        let mut texels = vec![0u32; (WIDTH * HEIGHT) as usize];
        texture.download(0, &mut texels)?;
        let alpha = if channels == 3 { 0xff00_0000 } else { 0 };
        anyhow::ensure!(
            texels.into_iter().eq(stamp::words(WIDTH, HEIGHT, 7).map(|word| word | alpha)),
            "the copy is wrong"
        );

        let rate = |micros: f64| bytes as f64 / micros / 1e3;
        let speed = plain / converted;
        let figures = [("kernel_us", converted), ("plain_copy_us", plain), ("speed", speed)];
        crate::report::record("CHW f32 to RGBA8, 3840x2160", None, &format!("{channels} channels"), figures);
        println!(
            "  {channels} channels: {converted:.1} µs, {:.0} GB/s; a device-to-device copy {:.0} GB/s; {speed:.3}x  {}",
            rate(converted),
            rate(plain),
            verdict(speed, Some(0.7))
        );
    }
    Ok(())
}
