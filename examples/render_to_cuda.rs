//! GL renders colour, depth and object ids for many cameras into a `Fifo` ring. A kernel on a worker thread measures
//! each frame where it lies, and only the totals are read back, once, at the end.
//!
//! ```sh
//! cargo run --release --example render_to_cuda -- --cameras 1000 --output sheet.png
//! ```

use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Instant;

use anyhow::{Context, Result};
use glshare::cudarc::driver::{DeviceRepr, PushKernelArg};
use glshare::ring::{Contents, Delivery, Frame, Sender};
use glshare::{Device, Format, Gl, ImageDesc};
use image::RgbaImage;

use common::{Canvas, Compute, DeviceChoice, Output, Program, Screen, connected, say};

/// Measures how much of each object many cameras see, and how near it is.
#[derive(clap::Parser)]
struct Args {
    /// How many cameras to render for
    #[arg(long, value_name = "N", default_value_t = 240, value_parser = clap::value_parser!(u32).range(1..=1_000_000))]
    cameras: u32,
    /// The size of each camera's picture
    #[arg(long, value_name = "WxH", default_value = "256x256", value_parser = common::parse_size)]
    size: [u32; 2],
    /// What measures the frames
    #[arg(long, value_enum, default_value_t)]
    device: DeviceChoice,
    /// Save the colour, depth and ids of the first six cameras here, as a PNG
    #[arg(long, value_name = "OUT.png")]
    output: Option<PathBuf>,
}

/// Each frame's payload.
#[derive(Clone, Copy)]
struct Camera {
    number: u32,
    azimuth: f32,
    elevation: f32,
}

impl Camera {
    /// Steps of these sizes spread any number of cameras evenly around the scene.
    fn new(number: u32) -> Self {
        let part = |step: f64| (f64::from(number) * step).fract() as f32;
        Self { number, azimuth: std::f32::consts::TAU * part(0.618_033_989), elevation: 0.2 + part(0.414_213_562) }
    }
}

/// What one camera saw of one object.
#[derive(Clone, Copy)]
#[repr(C)]
struct Sighting {
    colour: [u64; 3],
    pixels: u32,
    nearest: f32,
}

// SAFETY: it is plain data, laid out as the kernel's `Sighting`.
unsafe impl DeviceRepr for Sighting {}

/// Their ids count from 1.
const OBJECTS: [&str; 7] = ["table", "ball", "cube", "gem", "pillar", "egg", "slab"];

fn main() -> ExitCode {
    common::main(run)
}

fn run(args: Args) -> Result<()> {
    let output = Output::check(args.output.as_deref())?;
    let mut screen = Screen::open("render_to_cuda", false)?;
    let canvas = Canvas::new(screen.gl(), args.size)?;
    let ([width, height], columns) = (args.size, if args.output.is_some() { args.cameras.min(6) } else { 0 });
    let mut sheet = RgbaImage::new((columns * width).max(1), 3 * height);
    let unseen = Sighting { colour: [0; 3], pixels: 0, nearest: f32::INFINITY };
    let mut sightings = vec![unseen; args.cameras as usize * OBJECTS.len()];
    let seen_by =
        |camera: &Camera| camera.number as usize * OBJECTS.len()..(camera.number as usize + 1) * OBJECTS.len();

    let start = match args.device.open(screen.gl())? {
        Compute::Cuda(cuda) => {
            let stream = cuda.context().new_stream()?;
            let kernel = common::load_kernel(&cuda, include_str!("../ptx/examples/survey.ptx"), "survey")?;
            let (mut totals, mut tiles) = (stream.clone_htod(&sightings)?, stream.alloc_zeros::<u8>(sheet.len())?);
            let start = pipe(&args, &mut screen, &canvas, &cuda, &stream, |frame| {
                let surface = |index| frame.texture(index)?.surface();
                let (colours, depths, ids, camera) = (surface(0)?, surface(1)?, surface(2)?, frame.payload());
                let (mut totals, objects) = (totals.slice_mut(seen_by(camera)), OBJECTS.len() as u32);
                let mut launch = stream.launch_builder(&kernel);
                launch.arg(&colours).arg(&depths).arg(&ids).arg(&width).arg(&height).arg(&mut totals).arg(&objects);
                launch.arg(&mut tiles).arg(&camera.number).arg(&columns);
                // SAFETY: these are the kernel's arguments, and the surfaces and the sheet's tiles are of this size.
                unsafe { launch.launch(common::grid(width, height)) }?;
                Ok(())
            })?;
            stream.memcpy_dtoh(&totals, &mut sightings)?;
            stream.memcpy_dtoh(&tiles, &mut *sheet)?;
            stream.synchronize()?;
            start
        }
        Compute::Host(host) => pipe(&args, &mut screen, &canvas, &host, &(), |frame| {
            let (colours, depths, ids, camera) =
                (frame.texture(0)?, frame.texture(1)?, frame.texture(2)?, frame.payload());
            let texels = colours.texels()?.iter().zip(depths.texels()?).zip(ids.texels()?);
            for (index, ((&colour, &depth), &id)) in (0..).zip(texels) {
                let tiles = survey(colour, depth, id, &mut sightings[seen_by(camera)]);
                for (row, tile) in (0..).zip(tiles).filter(|_| camera.number < columns) {
                    sheet[(camera.number * width + index % width, row * height + index / width)].0 = tile;
                }
            }
            Ok(())
        })?,
    };

    let per_second = f64::from(args.cameras) / start.elapsed().as_secs_f64();
    say!("cameras:     {} at {per_second:.1} per second, from the first draw to the totals", args.cameras);
    summarise(&sightings)?;
    output.save(|| Ok(sheet))
}

/// Renders every camera on this thread while `measure` takes the frames on another. Returns when it started.
fn pipe<D: Device>(
    args: &Args,
    screen: &mut Screen,
    canvas: &Canvas,
    device: &D,
    stream: &D::Stream,
    mut measure: impl FnMut(Frame<'_, D, Camera>) -> Result<()> + Send,
) -> Result<Instant> {
    let scene = Program::new(screen.gl(), VERTEX_SHADER, FRAGMENT_SHADER)?;
    let of = |format| ImageDesc::new_2d(args.size[0], args.size[1], format);
    let contents = Contents::new().texture(of(Format::Rgba8)).texture(of(Format::R32F)).texture(of(Format::R32Ui));
    let (mut sender, mut receiver) = device.ring_from_gl(&contents, Delivery::Fifo, 4, stream)?;
    common::describe(device, sender.route());

    let start = Instant::now();
    std::thread::scope(|scope| {
        let worker = scope.spawn(move || {
            while let Some(frame) = connected(receiver.advance())? {
                measure(frame)?;
            }
            anyhow::Ok(())
        });
        // The closure owns the sender. Once that is gone, the worker takes the frames that are left and ends.
        let drawn = screen.run(Some(args.cameras.into()), move |_, number| {
            draw(&mut sender, canvas, &scene, Camera::new(number as u32))
        });
        worker.join().expect("the worker panicked").and(drawn).map(|()| start)
    })
}

fn draw(sender: &mut Sender<Gl, Camera>, canvas: &Canvas, scene: &Program, camera: Camera) -> Result<()> {
    // This waits only while the kernel is a whole ring behind.
    let draft = sender.acquire()?;
    canvas.bind_with([draft.texture_name(0)?, draft.texture_name(1)?, draft.texture_name(2)?])?;
    scene.bind(&[(c"aspect", canvas.aspect()), (c"azimuth", camera.azimuth), (c"elevation", camera.elevation)]);
    // SAFETY: the screen's context is current, each clear reads at most four values, and the draw no vertex data.
    unsafe {
        gl::ClearBufferfv(gl::COLOR, 0, [0.62, 0.74, 0.86, 1.0].as_ptr());
        gl::ClearBufferfv(gl::COLOR, 1, [100.0; 4].as_ptr());
        gl::ClearBufferuiv(gl::COLOR, 2, [0; 4].as_ptr());
        gl::Clear(gl::DEPTH_BUFFER_BIT);
        gl::Enable(gl::DEPTH_TEST);
        gl::Enable(gl::CULL_FACE);
        gl::DrawArraysInstanced(gl::TRIANGLE_STRIP, 0, 2 * (AROUND + 1) * AROUND / 2, OBJECTS.len() as i32);
    }
    Ok(draft.finish(camera)?)
}

fn summarise(sightings: &[Sighting]) -> Result<()> {
    for (object, name) in OBJECTS.iter().enumerate() {
        let all = || sightings.iter().skip(object).step_by(OBJECTS.len());
        let pixels: u64 = all().map(|sighting| u64::from(sighting.pixels)).sum();
        let mean = |channel: usize| all().map(|sighting| sighting.colour[channel]).sum::<u64>() / pixels.max(1);
        let colour = format!("#{:02x}{:02x}{:02x}", mean(0), mean(1), mean(2));
        let nearest = all().map(|sighting| sighting.nearest).fold(f32::INFINITY, f32::min);
        let (best, _) = all().enumerate().max_by_key(|(_, sighting)| sighting.pixels).context("there is no camera")?;
        say!("{:13}{pixels} pixels, colour {colour}, nearest {nearest}, most in camera {best}", format!("{name}:"));
    }
    Ok(())
}

/// What `ptx/examples/survey.cu` does for one pixel, on the CPU. It returns the pixel's three colours for the contact sheet.
fn survey(colour: [u8; 4], depth: f32, id: u32, sightings: &mut [Sighting]) -> [[u8; 4]; 3] {
    if let Some(sighting) = id.checked_sub(1).and_then(|object| sightings.get_mut(object as usize)) {
        sighting.colour.iter_mut().zip(colour).for_each(|(sum, channel)| *sum += u64::from(channel));
        sighting.pixels += 1;
        sighting.nearest = sighting.nearest.min(depth);
    }
    let (bit, grey) = (|bit| if id & bit != 0 { 220 } else { 40 }, (40.0 * (10.0 - depth)) as u8);
    [[bit(1), bit(2), bit(4), 255], [grey, grey, grey, 255], colour]
}

/// An object is a strip that winds `AROUND / 2` times around it, in this many steps. The vertex shader has it too.
const AROUND: i32 = 32;

/// Each object is a sphere in some p-norm: a power of 1 is an octahedron, 2 a ball, and a large one a cube.
const VERTEX_SHADER: &str = "
uniform float aspect, azimuth, elevation;
out vec3 shade;
out float depth;
flat out uint id;
const int AROUND = 32;
const vec3 PLACES[7] = vec3[](vec3(0.0, -0.1, 0.0), vec3(0.0, 0.7, 0.0), vec3(1.4, 0.45, 0.9), vec3(-1.3, 0.6, 1.1),
    vec3(-1.4, 0.9, -1.2), vec3(0.1, 0.4, 1.6), vec3(1.1, 0.55, -1.4));
const vec4 SIZES_AND_POWERS[7] = vec4[](vec4(2.3, 0.1, 2.3, 5.0), vec4(0.7, 0.7, 0.7, 2.0), vec4(vec3(0.45), 14.0),
    vec4(0.5, 0.6, 0.5, 1.1), vec4(0.28, 0.9, 0.28, 6.0), vec4(0.28, 0.4, 0.28, 2.0), vec4(0.7, 0.55, 0.14, 10.0));
void main() {
    int corner = gl_VertexID / 2, ring = corner / (AROUND + 1) + gl_VertexID % 2;
    vec2 angle = 6.2831853 / float(AROUND) * vec2(corner % (AROUND + 1) % AROUND, ring);
    vec3 direction = vec3(sin(angle.y) * cos(angle.x), cos(angle.y), -sin(angle.y) * sin(angle.x));
    vec4 shape = SIZES_AND_POWERS[gl_InstanceID];
    vec3 slope = sign(direction) * pow(abs(direction) + 1e-4, vec3(shape.w - 1.0));
    vec3 position = PLACES[gl_InstanceID] + shape.xyz * direction / pow(dot(slope, direction), 1.0 / shape.w);
    vec3 paint = gl_InstanceID == 0 ? vec3(0.85, 0.8, 0.7)
        : 0.55 + 0.45 * cos(float(gl_InstanceID) + vec3(0, 2.1, 4.2));
    shade = paint * (0.62 + 0.38 * dot(normalize(slope / shape.xyz), vec3(0.48, 0.8, 0.36)));
    id = uint(gl_InstanceID + 1);

    vec3 right = vec3(cos(azimuth), 0.0, -sin(azimuth));
    vec3 back = vec3(sin(azimuth) * cos(elevation), sin(elevation), cos(azimuth) * cos(elevation));
    position.y -= 0.3;
    depth = 7.0 - dot(position, back);
    vec2 across = vec2(dot(position, right) / aspect, dot(position, cross(back, right)));
    gl_Position = vec4(2.3 * across, depth - 2.0, depth);
}";

const FRAGMENT_SHADER: &str = "
in vec3 shade;
in float depth;
flat in uint id;
layout(location = 0) out vec4 colours;
layout(location = 1) out float depths;
layout(location = 2) out uint ids;
void main() {
    colours = vec4(shade, 1.0);
    depths = depth;
    ids = id;
}";
