//! One kernel reads a plain 3D array and writes a GL pixel buffer, which follows the window's size.
//!
//! ```sh
//! cargo run --release --example volume_render -- --window
//! ```

use std::process::ExitCode;
use std::ptr::null;

use anyhow::Result;
use glshare::cudarc::driver::PushKernelArg;
use glshare::{BufferViewMut, Device};
use rayon::prelude::*;

use common::{Canvas, Compute, Output, SceneOptions, Screen};

/// Marches rays through an atomic orbital. Without a window it runs 30 frames by default.
#[derive(clap::Parser)]
struct Args {
    #[command(flatten)]
    scene: SceneOptions,
}

/// Values along each side of the volume.
const SIDE: u32 = 96;

fn main() -> ExitCode {
    common::main(run)
}

fn run(Args { scene }: Args) -> Result<()> {
    let (output, mut screen) = scene.open("volume_render")?;
    let (frames, volume) = (scene.options.frames_or(30), orbital());

    match scene.device.open(screen.gl())? {
        Compute::Cuda(cuda) => {
            let stream = cuda.context().new_stream()?;
            let kernel = common::load_kernel(&cuda, include_str!("../ptx/examples/volume.ptx"), "march")?;
            // An ordinary allocation, which GL knows nothing of.
            let volume = stream.clone_htod(&volume)?;
            animate(&mut screen, frames, &output, &cuda, &stream, |mut pixels, [width, height], (sine, cosine)| {
                let mut launch = stream.launch_builder(&kernel);
                launch.arg(&volume).arg(&SIDE).arg(&mut pixels).arg(&width).arg(&height).arg(&sine).arg(&cosine);
                // SAFETY: these are the kernel's arguments, and the volume and the buffer are of these sizes.
                unsafe { launch.launch(common::grid(width, height)) }?;
                Ok(())
            })
        }
        Compute::Host(host) => animate(&mut screen, frames, &output, &host, &(), |mut pixels, size, angle| {
            pixels.as_mut_slice().par_iter_mut().enumerate().for_each(|(index, pixel)| {
                *pixel = march(&volume, [index as u32 % size[0], index as u32 / size[0]], size, angle);
            });
            Ok(())
        }),
    }
}

fn animate<D: Device>(
    screen: &mut Screen,
    frames: Option<u64>,
    output: &Output,
    device: &D,
    stream: &D::Stream,
    render: impl Fn(BufferViewMut<'_, [u8; 4], D>, [u32; 2], (f32, f32)) -> Result<()>,
) -> Result<()> {
    let area = |[width, height]: [u32; 2]| width as usize * height as usize;
    let mut canvas = Canvas::new(screen.gl(), screen.size())?;
    let mut pixels = device.create_buffer::<[u8; 4]>(area(canvas.size))?;
    common::describe(device, pixels.route());

    screen.run(frames, |screen, frame| {
        if canvas.size != screen.size() {
            canvas.resize(screen.size())?;
            pixels.resize(area(canvas.size))?;
        }
        let mut mapped = device.map(pixels.overwrite(), stream)?;
        render(mapped.views(), canvas.size, (frame as f32 / 60.0).sin_cos())?;
        mapped.unmap()?;

        let [width, height] = canvas.size.map(|side| side as i32);
        // SAFETY: the screen's context is current, and the pixels come from the start of a buffer of this size.
        unsafe {
            gl::BindBuffer(gl::PIXEL_UNPACK_BUFFER, pixels.gl_name());
            gl::BindTexture(gl::TEXTURE_2D, canvas.texture);
            gl::TexSubImage2D(gl::TEXTURE_2D, 0, 0, 0, width, height, gl::RGBA, gl::UNSIGNED_BYTE, null());
            gl::BindBuffer(gl::PIXEL_UNPACK_BUFFER, 0);
        }
        screen.show(canvas.texture, canvas.size)
    })?;
    output.save(|| Ok(canvas.read()))
}

/// A wave function like hydrogen's 5f, tilted, kept within the unit sphere, and scaled so that its largest value is 1.
fn orbital() -> Vec<f32> {
    let value = |index: u32| {
        let places = [index % SIDE, index / SIDE % SIDE, index / SIDE / SIDE];
        let [x, y, z] = places.map(|place| 2.0 * place as f32 / (SIDE - 1) as f32 - 1.0);
        let (radius, axis) = ((x * x + y * y + z * z).sqrt(), 0.3 * x + 0.9 * y + 0.316 * z);
        let fade = (-7.5 * radius).exp() * (1.0 - radius * radius).max(0.0);
        axis * (5.0 * axis * axis - 3.0 * radius * radius) * (0.38 - radius) * fade
    };
    let values: Vec<f32> = (0..SIDE.pow(3)).map(value).collect();
    let largest = values.iter().fold(0.0, |largest, value| value.abs().max(largest));
    values.iter().map(|value| value / largest).collect()
}

/// What `ptx/examples/volume.cu` does for one pixel, on the CPU.
fn march(volume: &[f32], pixel: [u32; 2], size: [u32; 2], (sine, cosine): (f32, f32)) -> [u8; 4] {
    const STEP: f32 = 0.02;
    let scale = 1.9 / size[0].min(size[1]) as f32;
    let [u, v] = [0, 1].map(|axis| (pixel[axis] as f32 + 0.5 - 0.5 * size[axis] as f32) * scale);
    let steps = ((1.0 - u * u - v * v).max(0.0).sqrt() / STEP) as i32;
    let (mut red, mut green, mut blue, mut clear) = (0.0, 0.0, 0.0, 1.0);
    for w in (1 - steps..steps + 1).rev().map(|step| step as f32 * STEP) {
        let value = value_at(volume, u * cosine + w * sine, v, w * cosine - u * sine);
        let density = value * value;
        let taken = clear * (0.45 * density).min(1.0);
        red += taken * if value > 0.0 { 1.5 } else { 0.1 + 1.5 * density };
        green += taken * (0.4 + 1.8 * density);
        blue += taken * if value > 0.0 { 0.1 + 1.5 * density } else { 1.5 };
        clear -= taken;
    }
    let byte = |light: f32, sky: f32| (255.0 * (light + clear * sky).min(1.0) + 0.5) as u8;
    [byte(red, 0.02), byte(green, 0.03), byte(blue, 0.07), 255]
}

fn value_at(volume: &[f32], x: f32, y: f32, z: f32) -> f32 {
    let mix = |a: f32, b: f32, t: f32| a + (b - a) * t;
    let place = |at: f32| ((at + 1.0) * 0.5 * (SIDE - 1) as f32).clamp(0.0, SIDE as f32 - 1.001);
    let (x, y, z) = (place(x), place(y), place(z));
    let (i, j, k) = (x as u32, y as u32, z as u32);
    let row = |dj: u32, dk: u32| {
        let first = (((k + dk) * SIDE + j + dj) * SIDE + i) as usize;
        mix(volume[first], volume[first + 1], x - i as f32)
    };
    mix(mix(row(0, 0), row(1, 0), y - j as f32), mix(row(0, 1), row(1, 1), y - j as f32), z - k as f32)
}
