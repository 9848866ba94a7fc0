//! The conversion kernels' rates, against the fastest way to move as many bytes.

use anyhow::{Result, ensure};
use glshare::cudarc::driver::DeviceRepr;
use glshare::cudarc::driver::sys::CUevent_flags;
use glshare::{
    CopyDestination, CopySource, Device, Element, Format, Host, ImageDesc, Layout, Route, TextureViewMut, Yuv,
    YuvFormat, YuvMatrix, bf16,
};
use glshare_testkit::stamp;

use crate::Bench;
use crate::measure::verdict;
use crate::timing::percentile;

const WIDTH: u32 = 3840;
const HEIGHT: u32 = 2160;
const TEXELS: usize = (WIDTH * HEIGHT) as usize;
const REPEATS: u32 = 50;

/// One copy between an RGBA8 image and linear memory.
#[derive(Clone, Copy)]
enum Job {
    From(Layout),
    To(Layout),
    FromYuv(Yuv),
    ToYuv(Yuv),
}

impl Job {
    fn run<D: Device, T: Element, M>(self, mut view: TextureViewMut<'_, D>, memory: &mut M) -> Result<()>
    where
        M: CopySource<D, T> + CopyDestination<D, T>,
    {
        Ok(match self {
            Self::From(layout) => view.copy_from(memory, &layout),
            Self::To(layout) => view.copy_to(memory, &layout),
            Self::FromYuv(frame) => view.copy_from_yuv(&[&*memory], &frame),
            Self::ToYuv(frame) => view.copy_to_yuv(&mut [memory], &frame),
        }?)
    }
}

/// Microseconds on the GPU for one of many calls in a row.
fn on_gpu(bench: &Bench, mut work: impl FnMut() -> Result<()>) -> Result<f64> {
    let stream = &bench.worker.stream;
    let mut run = || {
        bench.worker.kernels.delay(stream, 2000)?;
        let start = stream.record_event(Some(CUevent_flags::CU_EVENT_DEFAULT))?;
        (0..REPEATS).try_for_each(|_| work())?;
        let end = stream.record_event(Some(CUevent_flags::CU_EVENT_DEFAULT))?;
        Ok(f64::from(start.elapsed_ms(&end)?) * 1e3 / f64::from(REPEATS))
    };
    Ok(percentile(&mut (0..7).map(|_| run()).collect::<Result<Vec<_>>>()?, 0.5))
}

/// Times a job whose memory is `values`, and checks both its ends against the same job on the CPU.
fn measure<T: Element + DeviceRepr + PartialEq>(
    bench: &Bench,
    name: &str,
    values: &[T],
    job: Job,
    goal: Option<f64>,
) -> Result<()> {
    let (stream, desc) = (&bench.worker.stream, ImageDesc::new_2d(WIDTH, HEIGHT, Format::Rgba8));
    let bytes = size_of_val(values) + 4 * TEXELS;
    let (from, mut to) = (stream.alloc_zeros::<u8>(bytes / 2)?, stream.alloc_zeros::<u8>(bytes / 2)?);
    let plain = on_gpu(bench, || Ok(stream.memcpy_dtod(&from, &mut to)?))?;

    let (mut found, mut memory) = (Vec::from_iter(stamp::words(WIDTH, HEIGHT, 7)), stream.clone_htod(values)?);
    let (host, mut expected_values) = (Host::new(&bench.context.gl)?, values.to_vec());
    let (mut texture, mut reference) =
        (bench.on(Route::Registered).create_texture(&desc)?, host.create_texture(&desc)?);
    texture.upload(0, &found).and_then(|()| reference.upload(0, &found))?;
    let mut mapped = bench.device.map(texture.read_write(), stream)?;
    let converted = on_gpu(bench, || job.run(mapped.views(), &mut memory))?;
    mapped.unmap()?;

    let mut expected = host.map(reference.read_write(), &())?;
    job.run::<_, T, _>(expected.views(), &mut expected_values)?;
    let found_values = stream.clone_dtoh(&memory)?;
    stream.synchronize()?;
    texture.download(0, &mut found)?;
    ensure!(
        found == expected.views().texels::<u32>()? && found_values == expected_values,
        "{name} is not as on the CPU"
    );

    let (speed, rate) = (plain / converted, |micros: f64| bytes as f64 / micros / 1e3);
    let figures = [("kernel_us", converted), ("plain_copy_us", plain), ("speed", speed)];
    crate::report::record("Copies, 3840x2160", None, name, figures);
    println!(
        "  {name:<36} {converted:>6.1} µs, {:>4.0} GB/s; a device-to-device copy {:.0} GB/s; {speed:.3}x  {}",
        rate(converted),
        rate(plain),
        verdict(speed, goal)
    );
    Ok(())
}

pub fn run(bench: &Bench) -> Result<()> {
    println!("\nCopies to and from RGBA8, 3840x2160: bytes read and written, median of 7 runs of {REPEATS}");
    let bytes: Vec<_> = stamp::words(WIDTH, HEIGHT, 3).flat_map(u32::to_le_bytes).collect();
    let floats: Vec<_> = bytes.iter().map(|&byte| f32::from(byte) / 255.0).collect();
    let (rgb, goal) = (&floats[..3 * TEXELS], Some(0.7));
    let (chw, hwc) =
        (|channels| Layout::planar(WIDTH, HEIGHT, channels), |channels| Layout::interleaved(WIDTH, HEIGHT, channels));
    let [nv12, i420] =
        [YuvFormat::Nv12, YuvFormat::I420].map(|format| Yuv::new(WIDTH, HEIGHT, format, YuvMatrix::Bt709));
    let (halves, frame) = (Vec::from_iter(rgb.iter().copied().map(bf16::from_f32)), &bytes[..TEXELS * 3 / 2]);

    measure(bench, "from CHW f32, 3 channels", rgb, Job::From(chw(3)), goal)?;
    measure(bench, "from CHW f32, 4 channels", &floats, Job::From(chw(4)), goal)?;
    measure(bench, "from CHW bf16, 3 channels", &halves, Job::From(chw(3)), goal)?;
    measure(bench, "from BGRA", &bytes, Job::From(hwc(4).bgr()), goal)?;
    measure(bench, "from NV12", frame, Job::FromYuv(nv12), goal)?;
    measure(bench, "from BGR", &bytes[..3 * TEXELS], Job::From(hwc(3).bgr()), None)?;
    measure(bench, "from HWC f32, 3 channels", rgb, Job::From(hwc(3)), None)?;
    measure(bench, "from CHW f32, an odd width", rgb, Job::From(Layout::planar(WIDTH - 1, HEIGHT, 3)), None)?;
    measure(bench, "from CHW f32, an automatic range", rgb, Job::From(chw(3).auto_range()), None)?;
    measure(bench, "from I420", frame, Job::FromYuv(i420), None)?;
    measure(bench, "to CHW f32, 3 channels", rgb, Job::To(chw(3)), None)?;
    measure(bench, "to NV12", frame, Job::ToYuv(nv12), None)
}
