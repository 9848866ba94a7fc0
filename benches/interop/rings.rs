//! Rings, with the device's end on a thread of its own.

use std::thread;
use std::time::Duration;

use anyhow::{Result, ensure};
use glshare::cudarc::driver::{CudaSlice, DevicePtr};
use glshare::ring::{Contents, Delivery, Sender};
use glshare::{Cuda, Device, ErrorKind, Format, ImageDesc, Route};
use glshare_testkit::rig::{CudaWorker, Worker};

use crate::frames::raw_stamps;
use crate::measure::{Contender, Table, verdict};
use crate::raw::{Raw, Textures};
use crate::timing::{percentile, timed};
use crate::work::{Work, on_two_threads};
use crate::{Bench, batch, report};

const WORK: Work = Work::FULL_HD;
const WIDTH: u32 = WORK.size[0];
const HEIGHT: u32 = WORK.size[1];

/// Counts, on the device, the texels that its checks find wrong.
struct Wrong(CudaSlice<u32>);

impl Wrong {
    fn new(bench: &Bench) -> Result<(Self, u64)> {
        let counter = bench.worker.stream.alloc_zeros(1)?;
        let address = counter.device_ptr(&bench.worker.stream).0;
        Ok((Self(counter), address))
    }

    fn verify(&self, bench: &Bench) -> Result<()> {
        let wrong = bench.worker.stream.clone_dtoh(&self.0)?;
        bench.drain(0)?;
        ensure!(wrong == [0], "CUDA saw {wrong:?} stale or wrong texels");
        Ok(())
    }
}

fn raw_from_gl<'a>(bench: &'a Bench, name: &str, per_map: u32) -> Result<Contender<'a>> {
    let (mut raw, set) = (Raw::new(&bench.worker.stream)?, Textures::new(per_map, WORK.size)?);
    let ((wrong, counter), mut first) = (Wrong::new(bench)?, 0);
    Ok(Contender::new(name, move |frames| {
        for _ in 0..frames / per_map {
            for (texture, stamp) in set.textures.iter().zip(first..) {
                bench.clock.frame_starts();
                bench.stamps.write(texture.0, WIDTH, HEIGHT, stamp);
            }
            raw.map(&set.resources)?;
            for (resource, stamp) in set.resources.iter().zip(first..) {
                let surface = raw.surface(resource)?;
                raw.check(surface, WORK.size, stamp, counter)?;
                bench.clock.marks.stream_ends_frame(&bench.worker.stream)?;
            }
            raw.unmap(&set.resources)?;
            first += per_map;
        }
        wrong.verify(bench)?;
        raw.destroy_surfaces()
    }))
}

fn from_gl<'a>(bench: &'a Bench, name: &str, depth: usize) -> Result<Contender<'a>> {
    let (stream, marks) = (&bench.worker.stream, &bench.clock.marks);
    let (mut sender, mut receiver) =
        bench.on(Route::External).ring_from_gl(&Contents::new().texture(WORK.desc()), Delivery::Fifo, depth, stream)?;
    let ((wrong, counter), raw, mut first) = (Wrong::new(bench)?, Raw::new(stream)?, 0);
    Ok(Contender::new(name, move |frames| {
        let stamps = first..first + frames;
        first += frames;
        let produce = || {
            stamps.clone().try_for_each(|stamp| {
                let draft = sender.acquire()?;
                marks.frame_starts();
                bench.stamps.write(draft.texture_name(0)?, WIDTH, HEIGHT, stamp);
                Ok(draft.finish(())?)
            })
        };
        let consume = || {
            stream.context().bind_to_thread()?;
            stamps.clone().try_for_each(|stamp| {
                raw.check(receiver.advance()?.texture(0)?.surface()?.raw(), WORK.size, stamp, counter)?;
                marks.stream_ends_frame(stream)
            })
        };
        on_two_threads(produce, consume)?;
        wrong.verify(bench)
    }))
}

pub fn fifo(bench: &Bench) -> Result<()> {
    let compare = |title: &str, frames, contenders: [Contender<'_>; 3]| {
        Table::new(title).frames(frames).with(contenders.map(|contender| contender.timed_by(&bench.clock))).run()
    };
    let (each, several, ring) =
        ("raw map, kernel, unmap for each frame", "raw, one map call for 4 frames", "glshare Fifo, depth 4");
    let to_gl = bench.fifo(ring, Route::External, WORK, 4).goal(3.0);
    compare(
        "CUDA to GL, 1920x1080",
        600,
        [raw_stamps(bench, each, WORK, 1), raw_stamps(bench, several, WORK, 4), to_gl],
    )?;
    let contenders =
        [raw_from_gl(bench, each, 1)?, raw_from_gl(bench, several, 4)?, from_gl(bench, ring, 4)?.goal(3.0)];
    compare("GL to CUDA, 1920x1080", 600, contenders)?;
    let deep = [
        raw_stamps(bench, "raw, one map call for 16 frames", WORK, 16),
        bench.fifo("glshare Fifo, depth 16", Route::External, WORK, 16),
    ];
    Table::new("CUDA to GL, 16 frames in flight").frames(800).with(deep).run()?;
    let ([each, all], ring) =
        (batch::baselines(bench), bench.fifo("glshare Fifo, depth 2", Route::External, batch::WORK, 2));
    compare("CUDA to GL, 32 textures of 512x512 a frame", 40, [each, all, ring.goal(28.0)])
}

const SLOW_MICROS: u32 = 200_000;
const SLOW_FRAMES: u32 = 12;

fn produce_slowly(mut sender: Sender<Cuda, u32>, worker: &CudaWorker) -> Result<()> {
    (0..SLOW_FRAMES).try_for_each(|stamp| {
        let mut draft = sender.acquire()?;
        worker.delay(SLOW_MICROS)?;
        worker.stamp(&mut draft.views().texture(0)?, stamp)?;
        Ok(draft.finish(stamp)?)
    })
}

/// The GL thread's frames, each ended by waiting for GL, while a ring's sender runs slow kernels.
fn beside_slow_kernels(bench: &Bench, resize: bool) -> Result<Vec<f64>> {
    let contents =
        |step: usize| Contents::new().texture(ImageDesc::new_2d(WIDTH - step as u32 % 7, HEIGHT, Format::Rgba8));
    let (sender, mut receiver) =
        bench.on(Route::External).ring_to_gl(&contents(0), Delivery::Latest, 3, &bench.worker.stream)?;
    let mut times = Vec::new();
    let show = || {
        loop {
            let frame = || {
                if resize && times.len() % 16 == 15 {
                    receiver.resize(&contents(times.len()))?;
                }
                match receiver.try_advance() {
                    Err(error) if error.kind() == ErrorKind::Disconnected => return Ok(None),
                    advanced => _ = advanced?,
                }
                let Some(frame) = receiver.current() else { return Ok(Some(false)) };
                let ImageDesc { width, height, .. } = frame.contents().textures()[0];
                bench.stamps.check(frame.texture_name(0)?, width, height, *frame.payload());
                bench.stamps.verify(1).map(|()| Some(true))
            };
            match timed(frame)? {
                (micros, Some(true)) => times.push(micros),
                (_, Some(false)) => thread::sleep(Duration::from_millis(1)),
                (_, None) => return Ok(()),
            }
        }
    };
    let worker = &bench.worker;
    on_two_threads(show, || produce_slowly(sender, worker))?;
    Ok(times)
}

pub fn latest(bench: &Bench) -> Result<()> {
    let (mut raw, set) = (Raw::new(&bench.worker.stream)?, Textures::new(1, WORK.size)?);
    let textbook = |stamp| {
        let (micros, ()) = timed(|| {
            raw.map(&set.resources)?;
            bench.worker.delay(SLOW_MICROS)?;
            let surface = raw.surface(&set.resources[0])?;
            raw.stamp(surface, WORK.size, stamp)?;
            raw.unmap(&set.resources)?;
            bench.stamps.check(set.textures[0].0, WIDTH, HEIGHT, stamp);
            bench.stamps.verify(1)
        })?;
        raw.destroy_surfaces().map(|()| micros)
    };
    let runs = [
        ("textbook loop", (0..SLOW_FRAMES).map(textbook).collect::<Result<Vec<_>>>()?, None),
        ("glshare Latest, depth 3", beside_slow_kernels(bench, false)?, Some(50.0)),
        ("the same, resized every 16th frame", beside_slow_kernels(bench, true)?, None),
    ];
    println!("\nThe GL thread beside {SLOW_FRAMES} kernels of {} ms, 1920x1080: µs a frame", SLOW_MICROS / 1000);
    let mut baseline = None;
    for (name, mut times, goal) in runs {
        let [median, tail, most] = [0.5, 0.99, 1.0].map(|fraction| percentile(&mut times, fraction));
        let speed = *baseline.get_or_insert(tail) / tail;
        let frames = times.len();
        let figures = [("frame_us", median), ("percentile_99_us", tail), ("most_us", most), ("speed", speed)];
        report::record("The GL thread beside slow kernels", None, name, figures);
        println!(
            "  {name:<36} {frames:>5} frames, median {median:>7.0}, most {most:>7.0}, 99th percentile {tail:>7.0} {speed:>7.1}x  {}",
            verdict(speed, goal)
        );
    }
    Ok(())
}
