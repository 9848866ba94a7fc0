//! A user's program: a ping-pong on the CPU and on CUDA, with the user's own cudarc.

use std::error::Error;

use cudarc::driver::{LaunchConfig, PushKernelArg};
use cudarc::nvrtc::Ptx;
use glshare::{Cuda, Device, Format, Headless, Host, ImageDesc, Route};

const SIDE: usize = 16;
const STEPS: usize = 5;
type Texel = [u8; 4];

/// As the kernel does it.
fn diffuse(from: &[Texel]) -> Vec<Texel> {
    let texel = |x: usize, y: usize, channel: usize| {
        let at = |x: usize, y: usize| u32::from(from[y.min(SIDE - 1) * SIDE + x.min(SIDE - 1)][channel]);
        let around = at(x.saturating_sub(1), y) + at(x + 1, y) + at(x, y.saturating_sub(1)) + at(x, y + 1);
        ((4 * at(x, y) + around + 4) >> 3) as u8
    };
    (0..SIDE * SIDE).map(|i| std::array::from_fn(|channel| texel(i % SIDE, i / SIDE, channel))).collect()
}

fn main() -> Result<(), Box<dyn Error>> {
    assert_eq!(cudarc::driver::sys::CUDA_VERSION, 12060, "the user's choice of CUDA version lost");
    let first: Vec<Texel> = (0..SIDE * SIDE).map(|i| [7, 31, 101, 211].map(|factor| (i * factor) as u8)).collect();
    let expected = (0..STEPS).fold(first.clone(), |frame, _| diffuse(&frame));
    let desc = ImageDesc::new_2d(SIDE as u32, SIDE as u32, Format::Rgba8);
    let context = Headless::new()?;

    let mut frames = Host::new(context.gl())?.create_ping_pong(&desc, 3)?;
    frames.front_mut().upload(0, &first)?;
    for _ in 0..STEPS {
        let mut step = frames.step(&())?;
        let (last, mut next) = step.views();
        next.texels_mut()?.copy_from_slice(&diffuse(last.texels()?));
        step.finish()?;
    }
    let mut found: Vec<Texel> = vec![[0; 4]; SIDE * SIDE];
    frames.front().download(0, &mut found)?;
    assert_eq!(found, expected, "on the CPU");
    println!("Host, {}: every texel is right", frames.route());

    let cuda = Cuda::new(context.gl())?;
    let stream = cuda.context().new_stream()?;
    let kernel = cuda.context().load_module(Ptx::from_src(include_str!("diffuse.ptx")))?.load_function("diffuse")?;
    let side = SIDE as u32;
    let grid = LaunchConfig { grid_dim: (1, 1, 1), block_dim: (side, side, 1), shared_mem_bytes: 0 };
    let mut frames = cuda.create_ping_pong(&desc, 3)?;
    frames.front_mut().upload(0, &first)?;
    for _ in 0..STEPS {
        let mut step = frames.step(&stream)?;
        let (last, next) = step.views();
        let (last, next) = (last.surface()?, next.surface()?);
        // SAFETY: these are the kernel's arguments, and both surfaces are RGBA8 and of this size.
        unsafe { stream.launch_builder(&kernel).arg(&last).arg(&next).arg(&side).arg(&side).launch(grid) }?;
        step.finish()?;
    }
    found.fill([0; 4]);
    frames.front().download(0, &mut found)?;
    assert_eq!(found, expected, "on CUDA");
    assert_eq!(frames.route(), Route::External);
    println!("CUDA, {}: every texel is right", frames.route());
    Ok(())
}
