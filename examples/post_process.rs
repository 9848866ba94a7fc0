//! GL renders a scene into the app's own texture, a kernel filters it into another, and GL shows that.
//!
//! ```sh
//! cargo run --release --example post_process -- --window
//! ```

use std::process::ExitCode;

use anyhow::Result;
use glshare::cudarc::driver::PushKernelArg;
use glshare::{Device, Format, ImageDesc, Target, TextureView, TextureViewMut};
use image::RgbaImage;

use common::{Canvas, Compute, Output, Program, SceneOptions, Screen};

/// Turns the right half of a rendered scene into a comic. Without a window it runs 60 frames by default.
#[derive(clap::Parser)]
struct Args {
    #[command(flatten)]
    scene: SceneOptions,
}

fn main() -> ExitCode {
    common::main(run)
}

fn run(Args { scene }: Args) -> Result<()> {
    let (output, mut screen) = scene.open("post_process")?;
    let frames = scene.options.frames_or(60);

    match scene.device.open(screen.gl())? {
        Compute::Cuda(cuda) => {
            let stream = cuda.context().new_stream()?;
            let kernel = common::load_kernel(&cuda, include_str!("../ptx/examples/comic.ptx"), "comic")?;
            animate(&mut screen, frames, &output, &cuda, &stream, |from, to| {
                let ([width, height, _], from, to) = (from.size(), from.surface()?, to.surface()?);
                let mut launch = stream.launch_builder(&kernel);
                // SAFETY: these are the kernel's arguments, and both surfaces are RGBA8 and of this size.
                unsafe { launch.arg(&from).arg(&to).arg(&width).arg(&height).launch(common::grid(width, height)) }?;
                Ok(())
            })
        }
        Compute::Host(host) => animate(&mut screen, frames, &output, &host, &(), |from, mut to| {
            let [width, height, _] = from.size();
            comic(from.texels()?, to.texels_mut()?, width as i32, height as i32);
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
    filter: impl Fn(TextureView<'_, D>, TextureViewMut<'_, D>) -> Result<()>,
) -> Result<()> {
    let rgba8 = |[width, height]: [u32; 2]| ImageDesc::new_2d(width, height, Format::Rgba8);
    let knot = Program::new(screen.gl(), VERTEX_SHADER, FRAGMENT_SHADER)?;
    let mut canvas = Canvas::new(screen.gl(), screen.size())?;
    // SAFETY: the texture is never deleted, and gets new storage only inside `respecify`.
    let mut rendered = unsafe { device.register_texture(canvas.texture, Target::Texture2D) }?;
    let mut filtered = device.create_texture(&rgba8(canvas.size))?;
    common::describe(device, rendered.route());

    screen.run(frames, |screen, frame| {
        if canvas.size != screen.size() {
            rendered.respecify(|| canvas.resize(screen.size()))??;
            filtered.resize(&rgba8(canvas.size))?;
        }
        canvas.begin([0.93, 0.88, 0.72, 1.0]);
        knot.bind(&[(c"aspect", canvas.aspect()), (c"time", frame as f32 / 60.0)]);
        // SAFETY: the draw reads no vertex data.
        unsafe { gl::DrawArraysInstanced(gl::TRIANGLE_STRIP, 0, 2 * (AROUND + 1), ALONG) };

        // One call hands both textures over.
        let mut mapped = device.map((rendered.read(), filtered.overwrite()), stream)?;
        let (from, to) = mapped.views();
        filter(from, to)?;
        mapped.unmap()?;
        screen.show(filtered.gl_name(), canvas.size)
    })?;

    output.save(|| {
        let mut picture = RgbaImage::new(canvas.size[0], canvas.size[1]);
        filtered.download::<u8>(0, &mut picture)?;
        Ok(picture)
    })
}

/// What `ptx/examples/comic.cu` does, on the CPU.
fn comic(from: &[[u8; 4]], to: &mut [[u8; 4]], width: i32, height: i32) {
    let contrast =
        |a: [u8; 4], b: [u8; 4]| (0..3).map(|channel| i32::from(a[channel].abs_diff(b[channel]))).sum::<i32>();
    for (index, to) in (0..).zip(to) {
        let (x, y) = (index % width, index / width);
        let at =
            |dx: i32, dy: i32| from[((y + dy).clamp(0, height - 1) * width + (x + dx).clamp(0, width - 1)) as usize];
        let pixel @ [red, green, blue, _] = at(0, 0);
        *to = if x < width / 2 {
            pixel
        } else if contrast(at(-1, 0), at(1, 0)) + contrast(at(0, -1), at(0, 1)) > 70 {
            [0, 0, 0, 255]
        } else {
            let (u, v) = ((x + y) % 10 - 5, (x + 9 * y) % 10 - 5);
            let brightness = (2 * i32::from(red) + 5 * i32::from(green) + i32::from(blue)) / 8;
            let dotted = u8::from(7 * (u * u + v * v) < 190 - brightness);
            [(red | 63) >> dotted, (green | 63) >> dotted, (blue | 63) >> dotted, 255]
        };
    }
}

/// The knot is a tube of `ALONG` rings with `AROUND` sides each. The vertex shader has the same numbers.
const ALONG: i32 = 400;
const AROUND: i32 = 32;

const VERTEX_SHADER: &str = "
uniform float aspect, time;
out vec3 normal, paint;
const float TURN = 6.2831853, ALONG = 400.0, AROUND = 32.0;
vec3 knot(float t) { return vec3((2.0 + cos(5.0 * t)) * vec2(cos(2.0 * t), sin(2.0 * t)), sin(5.0 * t)); }
void main() {
    float t = TURN * float(gl_InstanceID + (gl_VertexID & 1)) / ALONG, angle = TURN * float(gl_VertexID >> 1) / AROUND;
    vec3 forward = normalize(knot(t + 0.01) - knot(t - 0.01)), side = normalize(cross(forward, vec3(0.0, 0.0, 1.0)));
    float tilt = 0.5 * sin(0.9 * time), spin = 0.5 * time;
    mat3 turn = mat3(1.0, 0.0, 0.0, 0.0, cos(tilt), -sin(tilt), 0.0, sin(tilt), cos(tilt))
        * mat3(cos(spin), sin(spin), 0.0, -sin(spin), cos(spin), 0.0, 0.0, 0.0, 1.0);
    normal = turn * (cos(angle) * side + sin(angle) * cross(forward, side));
    paint = 0.6 + 0.4 * cos(t + vec3(0.0, 2.1, 4.2));
    vec3 position = turn * knot(t) + 0.48 * normal;
    float distance = 12.0 - position.z;
    gl_Position = vec4(3.0 * position.xy / vec2(aspect, 1.0), distance - 2.0, distance);
}";

const FRAGMENT_SHADER: &str = "
in vec3 normal, paint;
out vec4 colour;
void main() {
    vec3 n = normalize(normal), light = normalize(vec3(-0.4, 0.7, 0.6));
    float glint = pow(max(dot(n, normalize(light + vec3(0.0, 0.0, 1.0))), 0.0), 30.0);
    colour = vec4(paint * (0.3 + 0.7 * max(dot(n, light), 0.0)) + 0.45 * glint, 1.0);
}";
