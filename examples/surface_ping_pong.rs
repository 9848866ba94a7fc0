//! Surface ping-pong: a kernel reads one GL texture and writes the next, and GL draws each frame as it comes.
//!
//! ```sh
//! cargo run --release --example surface_ping_pong -- --input photo.jpg --frames 200 --output soft.png
//! ```

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result};
use glshare::cudarc::driver::PushKernelArg;
use glshare::opencl3::kernel::ExecuteKernel;
use glshare::{Device, Format, ImageDesc, OpenCl, TextureView, TextureViewMut};
use image::{Rgba, RgbaImage};

use common::{Compute, DeviceChoice, Options, Output, Screen};

/// Diffuses a picture in GL textures, with CUDA, OpenCL or the CPU. Without a window it runs 300 frames by default.
#[derive(clap::Parser)]
struct Args {
    /// A PNG or JPEG file. Without it, a 1920x1080 pattern
    #[arg(long, value_name = "PICTURE")]
    input: Option<PathBuf>,
    #[command(flatten)]
    options: Options,
    /// What computes the frames
    #[arg(long, value_enum, default_value_t)]
    device: Choice,
    /// The most frames that are computed for one round trip of the GPU. More are faster
    #[arg(long, value_name = "N", default_value_t = 4, value_parser = clap::value_parser!(u16).range(2..=256))]
    depth: u16,
}

#[derive(Clone, Copy, Default, clap::ValueEnum)]
enum Choice {
    /// CUDA if there is an NVIDIA driver, and otherwise the CPU
    #[default]
    Auto,
    /// An NVIDIA GPU
    Cuda,
    /// The OpenCL device that is nearest to GL
    Opencl,
    /// The CPU
    Host,
}

fn main() -> ExitCode {
    common::main(run)
}

fn run(args: Args) -> Result<()> {
    let output = Output::check(args.options.output.as_deref())?;
    let mut screen = Screen::open("surface_ping_pong", args.options.window)?;
    let picture = match &args.input {
        Some(path) => common::picture::load(path, screen.texture_limit())?,
        None => pattern(),
    };
    let (width, height) = picture.dimensions();

    let choice = match args.device {
        Choice::Auto => DeviceChoice::Auto,
        Choice::Cuda => DeviceChoice::Cuda,
        Choice::Host => DeviceChoice::Host,
        Choice::Opencl => {
            let opencl = OpenCl::new(screen.gl()).context("--device opencl cannot be used")?;
            let queue = opencl.new_queue()?;
            let [kernel] = common::build_kernels(&opencl, include_str!("diffuse.cl"), "", ["diffuse"])?;
            return ping_pong(&args, &mut screen, &output, picture, &opencl, &queue, |from, to| {
                let mut launch = ExecuteKernel::new(&kernel);
                launch.set_global_work_sizes(&[width as usize, height as usize]);
                // SAFETY: these are the kernel's arguments, and both images are RGBA8 and of this size.
                unsafe { launch.set_arg(&from.mem()).set_arg(&to.mem()).enqueue_nd_range(&queue) }?;
                Ok(())
            });
        }
    };
    match choice.open(screen.gl())? {
        Compute::Cuda(cuda) => {
            let stream = cuda.context().new_stream()?;
            let kernel = common::load_kernel(&cuda, include_str!("../ptx/examples/diffuse.ptx"), "diffuse")?;
            ping_pong(&args, &mut screen, &output, picture, &cuda, &stream, |from, to| {
                let (from, to) = (from.surface()?, to.surface()?);
                let mut launch = stream.launch_builder(&kernel);
                // SAFETY: these are the kernel's arguments, and both surfaces are RGBA8 and of this size.
                unsafe { launch.arg(&from).arg(&to).arg(&width).arg(&height).launch(common::grid(width, height)) }?;
                Ok(())
            })
        }
        Compute::Host(host) => ping_pong(&args, &mut screen, &output, picture, &host, &(), |from, mut to| {
            diffuse(from.texels()?, to.texels_mut()?, 4 * width as usize);
            Ok(())
        }),
    }
}

/// The loop, which is the same for every device and route.
fn ping_pong<D: Device>(
    args: &Args,
    screen: &mut Screen,
    output: &Output,
    mut picture: RgbaImage,
    device: &D,
    stream: &D::Stream,
    work: impl Fn(TextureView<'_, D>, TextureViewMut<'_, D>) -> Result<()>,
) -> Result<()> {
    let (width, height) = picture.dimensions();
    let mut textures = device
        .create_ping_pong(&ImageDesc::new_2d(width, height, Format::Rgba8), args.depth.into())
        .with_context(|| format!("cannot make {} textures of {width}x{height}", args.depth))?;
    textures.front_mut().upload(0, picture.as_raw())?;
    common::describe(device, textures.route());

    screen.set_size([width, height]);
    screen.show(textures.front().gl_name(), [width, height])?;
    screen.run(args.options.frames_or(300), |screen, _| {
        // In a quick loop this computes several frames at once, and then hands them out one by one.
        textures.advance(stream, &work)?;
        screen.show(textures.front().gl_name(), [width, height])
    })?;

    output.save(|| {
        textures.front().download::<u8>(0, &mut picture)?;
        Ok(picture)
    })
}

/// What `ptx/examples/diffuse.cu` does, on the CPU, with rows of `len` bytes.
fn diffuse(from: &[u8], to: &mut [u8], len: usize) {
    let row = |y: usize| &from[len * y.min(from.len() / len - 1)..][..len];
    for (y, to) in to.chunks_exact_mut(len).enumerate() {
        let (centre, below, above) = (row(y), row(y.saturating_sub(1)), row(y + 1));
        // Mixes a span of the row, given where its neighbours start. Slices in step let the compiler vectorise it.
        let mut mix = |span: std::ops::Range<usize>, left: usize, right: usize| {
            let sides = centre[left..].iter().zip(&centre[right..]);
            let column = centre[span.start..].iter().zip(&below[span.start..]).zip(&above[span.start..]);
            for ((to, (&left, &right)), ((&centre, &below), &above)) in to[span].iter_mut().zip(sides).zip(column) {
                let around = u16::from(left) + u16::from(right) + u16::from(below) + u16::from(above);
                *to = ((4 * u16::from(centre) + around + 4) >> 3) as u8;
            }
        };
        let last = len - 4;
        mix(0..4, 0, last.min(4));
        if last > 0 {
            mix(4..last, 0, 8);
            mix(last..len, last - 4, last);
        }
    }
}

/// Coloured rings on a chequerboard: sharp edges of many sizes, to watch them melt.
fn pattern() -> RgbaImage {
    RgbaImage::from_fn(1920, 1080, |x, y| {
        let (dx, dy) = (x as f32 - 960.0, y as f32 - 540.0);
        let (radius, angle) = (dx.hypot(dy), dy.atan2(dx));
        if radius < 500.0 && ((radius * radius / 9000.0 + radius / 60.0) as u32).is_multiple_of(2) {
            let [red, green, blue] = [0.0, 2.1, 4.2].map(|phase| (150.0 + 105.0 * (angle + phase).cos()) as u8);
            Rgba([red, green, blue, 255])
        } else if radius >= 500.0 && (x / 60 + y / 60).is_multiple_of(2) {
            Rgba([60, 70, 100, 255])
        } else {
            Rgba([12, 14, 28, 255])
        }
    })
}
