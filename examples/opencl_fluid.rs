//! Flow past a cylinder, from two OpenCL programs in one context: a solver that works in plain buffers, and a
//! colouring that writes a GL texture. Only the colouring runs under the map.
//!
//! ```sh
//! cargo run --release --example opencl_fluid -- --output street.png
//! ```

use std::process::ExitCode;
use std::ptr::null_mut;

use anyhow::{Context, Result};
use glshare::opencl3::kernel::ExecuteKernel;
use glshare::opencl3::memory::{Buffer, CL_MEM_READ_WRITE, ClMem};
use glshare::{Device, Format, ImageDesc, OpenCl};
use image::RgbaImage;

use common::{Options, Output, Screen};

/// The lattice, in cells. `advance` leaves out the edges, and what is left divides well into work groups.
const WIDTH: usize = 384 + 2;
const HEIGHT: usize = 128 + 2;
/// Pixels along a cell's side.
const SCALE: usize = 2;
const STEPS_PER_FRAME: usize = 40;

/// Shows a vortex street, by the lattice-Boltzmann method in OpenCL. Without a window it runs 90 frames by default.
#[derive(clap::Parser)]
struct Args {
    #[command(flatten)]
    options: Options,
}

fn main() -> ExitCode {
    common::main(run)
}

fn run(Args { options }: Args) -> Result<()> {
    let output = Output::check(options.output.as_deref())?;
    let mut screen = Screen::open("opencl_fluid", options.window)?;
    let opencl = OpenCl::new(screen.gl()).context("this example needs OpenCL")?;
    let queue = opencl.new_queue()?;

    let scene = format!(
        "-DWIDTH={WIDTH} -DHEIGHT={HEIGHT} -DSCALE={SCALE} -DCENTRE_X=56 -DCENTRE_Y={} -DRADIUS=10 -DSPEED=0.1f",
        HEIGHT / 2
    );
    let [start, advance] =
        common::build_kernels(&opencl, include_str!("fluid_solver.cl"), &scene, ["start", "advance"])?;
    let [colour] = common::build_kernels(&opencl, include_str!("fluid_colour.cl"), &scene, ["colour"])?;

    // SAFETY: no host memory is passed.
    let floats = |per_cell| unsafe {
        Buffer::<f32>::create(opencl.context(), CL_MEM_READ_WRITE, per_cell * WIDTH * HEIGHT, null_mut())
    };
    let (mut lattices, velocity) = ([floats(9)?, floats(9)?], floats(2)?);
    for lattice in &lattices {
        let mut launch = ExecuteKernel::new(&start);
        launch.set_global_work_sizes(&[WIDTH, HEIGHT]);
        // SAFETY: these are the kernel's arguments, and the buffers cover the lattice.
        unsafe { launch.set_arg(&lattice.get()).set_arg(&velocity.get()).enqueue_nd_range(&queue) }?;
    }

    let pixels = [SCALE * WIDTH, SCALE * HEIGHT];
    let size @ [width, height] = pixels.map(|side| side as u32);
    let mut texture = opencl.create_texture(&ImageDesc::new_2d(width, height, Format::Rgba8))?;
    common::describe(&opencl, texture.route());

    let mut draw = |screen: &Screen| {
        let mut mapped = opencl.map(texture.overwrite(), &queue)?;
        let mut launch = ExecuteKernel::new(&colour);
        launch.set_global_work_sizes(&pixels);
        // SAFETY: these are the kernel's arguments, and the image is of this size.
        unsafe { launch.set_arg(&velocity.get()).set_arg(&mapped.views().mem()).enqueue_nd_range(&queue) }?;
        mapped.unmap()?;
        screen.show(texture.gl_name(), size)
    };
    screen.set_size(size);
    draw(&screen)?;
    screen.run(options.frames_or(90), |screen, _| {
        for _ in 0..STEPS_PER_FRAME {
            let [from, to] = [lattices[0].get(), lattices[1].get()];
            let mut launch = ExecuteKernel::new(&advance);
            launch.set_global_work_sizes(&[WIDTH - 2, HEIGHT - 2]);
            // SAFETY: these are the kernel's arguments, and every cell but the edges has all its neighbours.
            unsafe { launch.set_arg(&from).set_arg(&to).set_arg(&velocity.get()).enqueue_nd_range(&queue) }?;
            lattices.reverse();
        }
        draw(screen)
    })?;

    output.save(|| {
        let mut picture = RgbaImage::new(width, height);
        texture.download::<u8>(0, &mut picture)?;
        Ok(picture)
    })
}
