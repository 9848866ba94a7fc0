//! A worker thread refines a picture and publishes each pass through a `Latest` ring. The window shows the newest
//! finished pass and never waits for the next, so it stays smooth however slow the kernel is.
//!
//! ```sh
//! cargo run --release --example path_tracer -- --window --samples 500
//! ```

use std::process::ExitCode;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use glam::{Vec3, vec3};
use glshare::cudarc::driver::{DeviceRepr, PushKernelArg};
use glshare::ring::{Contents, Delivery, Receiver, Sender};
use glshare::{Device, Format, Gl, ImageDesc, TextureViewMut};
use rayon::prelude::*;

use common::{Canvas, Compute, Output, SceneOptions, Screen, connected, say};

/// Path-traces a few balls, one pass for each frame. Without a window it runs 8 passes by default.
#[derive(clap::Parser)]
struct Args {
    #[command(flatten)]
    scene: SceneOptions,
    /// How many paths a pass adds to each pixel. More make the kernel slower, but not the window
    #[arg(long, value_name = "N", default_value_t = 2, value_parser = clap::value_parser!(u32).range(1..=100_000))]
    samples: u32,
}

/// Each frame's payload: how many samples a pixel has so far, and since when they have been gathered.
#[derive(Clone, Copy)]
struct Progress {
    samples: u32,
    since: Instant,
}

fn main() -> ExitCode {
    common::main(run)
}

fn run(args: Args) -> Result<()> {
    let output = Output::check(args.scene.options.output.as_deref())?;
    let mut screen = Screen::open("path_tracer", args.scene.options.window)?;
    screen.set_size(args.scene.size);
    let samples = args.samples;

    match args.scene.device.open(screen.gl())? {
        Compute::Cuda(cuda) => {
            let stream = cuda.context().new_stream()?;
            let kernel = common::load_kernel(&cuda, include_str!("../ptx/examples/trace.ptx"), "trace")?;
            let (balls, count, mut means) = (stream.clone_htod(&BALLS)?, BALLS.len() as u32, stream.alloc_zeros(1)?);
            render(&args, &mut screen, &output, &cuda, &stream, |image, done| {
                let ([width, height, _], image) = (image.size(), image.surface()?);
                if done == 0 {
                    means = stream.alloc_zeros::<f32>(3 * width as usize * height as usize)?;
                }
                let mut launch = stream.launch_builder(&kernel);
                launch.arg(&balls).arg(&count).arg(&mut means).arg(&image).arg(&width).arg(&height);
                // SAFETY: these are the kernel's arguments, and the means and the RGBA8 surface are of this size.
                unsafe { launch.arg(&done).arg(&samples).launch(common::grid(width, height)) }?;
                Ok(())
            })
        }
        Compute::Host(host) => {
            let mut means = Vec::new();
            render(&args, &mut screen, &output, &host, &(), |mut image, done| {
                let ([width, height, _], pixels) = (image.size(), image.texels_mut::<[u8; 4]>()?);
                if done == 0 {
                    means = vec![Vec3::ZERO; pixels.len()];
                }
                pixels.par_iter_mut().zip(&mut means).enumerate().for_each(|(index, (pixel, mean))| {
                    *pixel = trace(mean, index as u32, width, height, done..done + samples);
                });
                Ok(())
            })
        }
    }
}

fn contents([width, height]: [u32; 2]) -> Contents {
    Contents::new().texture(ImageDesc::new_2d(width, height, Format::Rgba8))
}

fn size(contents: &Contents) -> [u32; 2] {
    [contents.textures()[0].width, contents.textures()[0].height]
}

/// `pass` adds samples to those that are done, and writes the picture so far. With none done, it starts again.
fn render<D: Device>(
    args: &Args,
    screen: &mut Screen,
    output: &Output,
    device: &D,
    stream: &D::Stream,
    pass: impl FnMut(TextureViewMut<'_, D>, u32) -> Result<()> + Send,
) -> Result<()> {
    let canvas = Canvas::new(screen.gl(), screen.size())?;
    let (sender, receiver) = device.ring_to_gl(&contents(screen.size()), Delivery::Latest, 3, stream)?;
    common::describe(device, receiver.route());

    std::thread::scope(|scope| {
        let worker = scope.spawn(|| refine(args, sender, pass));
        // This drops the receiver, which is what ends the worker.
        let shown = show(args, screen, output, canvas, receiver);
        worker.join().expect("the worker panicked").and(shown)
    })
}

/// The worker thread, which has no GL context. It ends after its last pass, or when the receiver is gone.
fn refine<D: Device>(
    args: &Args,
    mut sender: Sender<D, Progress>,
    mut pass: impl FnMut(TextureViewMut<'_, D>, u32) -> Result<()>,
) -> Result<()> {
    let passes = args.scene.options.frames_or(8).unwrap_or(u64::MAX).min((u32::MAX / args.samples).into());
    let (mut last_size, mut progress) = ([0, 0], Progress { samples: 0, since: Instant::now() });
    while u64::from(progress.samples / args.samples) < passes {
        let Some(mut draft) = connected(sender.acquire())? else { break };
        if size(draft.contents()) != last_size {
            (last_size, progress) = (size(draft.contents()), Progress { samples: 0, since: Instant::now() });
        }
        pass(draft.views().texture(0)?, progress.samples)?;
        progress.samples += args.samples;
        draft.finish(progress)?;
    }
    Ok(())
}

/// The GL thread. It ends when the window is closed, or when the sender is gone and its last pass has come.
fn show(
    args: &Args,
    screen: &mut Screen,
    output: &Output,
    mut canvas: Canvas,
    mut receiver: Receiver<Gl, Progress>,
) -> Result<()> {
    let (mut frame_times, mut elapsed) = (Vec::new(), Duration::ZERO);
    if args.scene.options.window {
        while screen.is_open() {
            let start = Instant::now();
            receiver.resize(&contents(screen.size()))?;
            let Some(new) = connected(receiver.try_advance())? else { break };
            elapsed = new.map_or(elapsed, |frame| frame.payload().since.elapsed());
            match receiver.current() {
                // After a resize this has the old size for a while, and is drawn scaled.
                Some(frame) => screen.show(frame.texture_name(0)?, size(frame.contents()))?,
                None => screen.show(canvas.texture, canvas.size)?,
            }
            frame_times.push(start.elapsed());
        }
    } else {
        while let Some(frame) = connected(receiver.advance())? {
            elapsed = frame.payload().since.elapsed();
        }
    }

    if let Some(Progress { samples, .. }) = receiver.current().map(|frame| *frame.payload()) {
        say!("samples:     {samples} for each pixel, in {} passes", samples / args.samples);
        say!("pass:        {:.3} ms on average", 1e3 * elapsed.as_secs_f64() / f64::from(samples / args.samples));
    }
    frame_times.sort();
    if let Some(worst) = frame_times.last() {
        let [median, worst] = [frame_times[frame_times.len() / 2], *worst].map(|time| 1e3 * time.as_secs_f64());
        say!("GL frame:    {median:.3} ms median, {worst:.3} ms at worst, of {}", frame_times.len());
    }
    output.save(|| {
        let frame = receiver.current().context("no pass was finished, so there is no picture to save")?;
        canvas.resize(size(frame.contents()))?;
        frame.copy_texture_to(0, canvas.texture)?;
        Ok(canvas.read())
    })
}

#[derive(Clone, Copy, PartialEq)]
#[repr(u32)]
enum Finish {
    Tiles,
    Paint,
    Metal,
    Glass,
}

/// A centre, a radius, a colour and a finish.
#[repr(C)]
struct Ball(Vec3, f32, Vec3, Finish);

// SAFETY: it is plain data, laid out as the kernel's `Ball`, which the kernel only reads.
unsafe impl DeviceRepr for Ball {}

const BALLS: [Ball; 9] = [
    Ball(vec3(0.0, -200.0, 0.0), 200.0, vec3(0.5, 0.49, 0.46), Finish::Tiles),
    Ball(vec3(0.0, 1.0, 0.0), 1.0, vec3(0.93, 0.98, 0.97), Finish::Glass),
    Ball(vec3(2.2, 1.09, -1.2), 1.1, vec3(0.95, 0.7, 0.32), Finish::Metal),
    Ball(vec3(-2.15, 0.89, -0.7), 0.9, vec3(0.7, 0.04, 0.03), Finish::Paint),
    Ball(vec3(-1.5, 1.13, -4.5), 1.2, vec3(0.85, 0.87, 0.9), Finish::Metal),
    Ball(vec3(1.25, 0.39, 1.5), 0.4, vec3(0.02, 0.16, 0.65), Finish::Paint),
    Ball(vec3(-1.05, 0.29, 1.8), 0.3, vec3(0.9, 0.9, 0.92), Finish::Metal),
    Ball(vec3(-2.35, 0.26, 1.3), 0.28, vec3(0.85, 0.55, 0.03), Finish::Paint),
    Ball(vec3(2.5, 0.3, 0.9), 0.32, vec3(0.45, 0.9, 0.6), Finish::Glass),
];

// The rest is what `ptx/examples/trace.cu` does, on the CPU.

fn trace(mean: &mut Vec3, index: u32, width: u32, height: u32, samples: std::ops::Range<u32>) -> [u8; 4] {
    let [x, y, width, height] = [index % width, index / width, width, height].map(|number| number as f32);
    for sample in samples {
        let mut dice = Dice(index.wrapping_mul(0x9e37_79b9) ^ sample.wrapping_mul(0x85eb_ca6b));
        let target = vec3(x + dice.roll() - 0.5 * width, y + dice.roll() - 0.5 * height, 0.0) * (4.0 / height);
        let eye = vec3(0.0, 2.2, 9.0) + dice.point() * 0.08;
        let light = follow(eye, (target + vec3(0.0, 0.7, 0.0) - eye).normalize(), &mut dice);
        *mean += (light - *mean) * (1.0 / (sample + 1) as f32);
    }
    mean.extend(1.0).to_array().map(|light| (255.0 * light.clamp(0.0, 1.0).sqrt() + 0.5) as u8)
}

fn follow(mut from: Vec3, mut along: Vec3, dice: &mut Dice) -> Vec3 {
    const SUN: Vec3 = vec3(-0.72, 0.66, 0.21);
    let (mut light, mut filter) = (Vec3::ZERO, Vec3::ONE);
    for _ in 0..8 {
        let Some((distance, &Ball(centre, _, colour, finish))) = hit(from, along) else {
            let warmth = (1.0 - along.y.max(0.0)).powi(4) + (along.dot(SUN) - 0.95).max(0.0) * 80.0;
            return light + filter * (vec3(0.1, 0.22, 0.55) + vec3(1.0, 0.55, 0.1) * warmth);
        };
        from += along * distance;
        let outward = (from - centre).normalize();
        let (normal, ratio) = if outward.dot(along) > 0.0 { (-outward, 1.5) } else { (outward, 1.0 / 1.5) };
        let cosine = -normal.dot(along);
        if finish == Finish::Metal || (finish != Finish::Tiles && dice.roll() < 0.04 + 0.96 * (1.0 - cosine).powi(5)) {
            filter *= if finish == Finish::Metal { colour } else { Vec3::ONE };
            along += normal * (2.0 * cosine);
        } else if finish == Finish::Glass {
            let through = (1.0 - ratio * ratio * (1.0 - cosine * cosine)).max(0.0).sqrt();
            (filter, along) = (filter * colour, along * ratio + normal * (ratio * cosine - through));
        } else {
            let dark =
                finish == Finish::Tiles && ((from.x + from.z).floor() + (from.x - from.z).floor()) as i32 & 1 == 1;
            filter = filter * colour * if dark { 0.5 } else { 1.0 };
            let to_sun = (SUN + dice.point() * 0.1).normalize();
            if hit(from, to_sun).is_none() {
                light += filter * vec3(2.0, 1.6, 1.1) * normal.dot(to_sun).max(0.0);
            }
            along = normal * 1.001 + dice.point().normalize();
        }
        along = along.normalize();
    }
    light
}

fn hit(from: Vec3, along: Vec3) -> Option<(f32, &'static Ball)> {
    let mut first = None;
    for ball @ &Ball(centre, radius, ..) in &BALLS {
        let middle = (centre - from).dot(along);
        let square = middle * middle - centre.distance_squared(from) + radius * radius;
        if square >= 0.0 {
            let at = if middle - square.sqrt() > 0.003 { middle - square.sqrt() } else { middle + square.sqrt() };
            if at > 0.003 && first.is_none_or(|(nearest, _)| at < nearest) {
                first = Some((at, ball));
            }
        }
    }
    first
}

struct Dice(u32);

impl Dice {
    fn roll(&mut self) -> f32 {
        self.0 = self.0.wrapping_mul(747_796_405).wrapping_add(2_891_336_453);
        let word = ((self.0 >> ((self.0 >> 28) + 4)) ^ self.0).wrapping_mul(277_803_737);
        (((word >> 22) ^ word) >> 8) as f32 / 16_777_216.0
    }

    fn point(&mut self) -> Vec3 {
        loop {
            let point = vec3(self.roll(), self.roll(), self.roll()) * 2.0 - 1.0;
            if point.length_squared() < 1.0 {
                return point;
            }
        }
    }
}
