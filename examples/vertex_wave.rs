//! A kernel fills the app's own vertex buffer, and GL draws it.
//!
//! ```sh
//! cargo run --release --example vertex_wave -- --window
//! ```

use std::process::ExitCode;
use std::ptr::null;

use anyhow::Result;
use glshare::cudarc::driver::PushKernelArg;
use glshare::{BufferViewMut, Device};

use common::{Canvas, Compute, Output, Program, SceneOptions, Screen};

/// Draws ripples whose vertices a kernel computes. Without a window it runs 60 frames by default.
#[derive(clap::Parser)]
struct Args {
    #[command(flatten)]
    scene: SceneOptions,
}

/// Vertices along each side of the grid.
const SIDE: u32 = 256;

#[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
struct Vertex {
    position: [f32; 3],
    normal: [f32; 3],
}

fn main() -> ExitCode {
    common::main(run)
}

fn run(Args { scene }: Args) -> Result<()> {
    let (output, mut screen) = scene.open("vertex_wave")?;
    let frames = scene.options.frames_or(60);

    match scene.device.open(screen.gl())? {
        Compute::Cuda(cuda) => {
            let stream = cuda.context().new_stream()?;
            let kernel = common::load_kernel(&cuda, include_str!("../ptx/examples/wave.ptx"), "wave")?;
            animate(&mut screen, frames, &output, &cuda, &stream, |mut vertices, time| {
                let mut launch = stream.launch_builder(&kernel);
                // SAFETY: these are the kernel's arguments, and the buffer holds `SIDE` rows of `SIDE` vertices.
                unsafe { launch.arg(&mut vertices).arg(&SIDE).arg(&time).launch(common::grid(SIDE, SIDE)) }?;
                Ok(())
            })
        }
        Compute::Host(host) => animate(&mut screen, frames, &output, &host, &(), |mut vertices, time| {
            wave(vertices.as_mut_slice(), time);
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
    fill: impl Fn(BufferViewMut<'_, Vertex, D>, f32) -> Result<()>,
) -> Result<()> {
    let mut canvas = Canvas::new(screen.gl(), screen.size())?;
    let program = Program::new(screen.gl(), VERTEX_SHADER, FRAGMENT_SHADER)?;
    let (vertex_buffer, indices) = make_mesh(&program);
    // SAFETY: the buffer is never deleted or given new storage.
    let mut vertices = unsafe { device.register_buffer::<Vertex>(vertex_buffer) }?;
    common::describe(device, vertices.route());

    screen.run(frames, |screen, frame| {
        let mut mapped = device.map(vertices.overwrite(), stream)?;
        fill(mapped.views(), frame as f32 / 60.0)?;
        mapped.unmap()?;

        if canvas.size != screen.size() {
            canvas.resize(screen.size())?;
        }
        canvas.begin([0.02, 0.03, 0.07, 1.0]);
        program.bind(&[(c"aspect", canvas.aspect())]);
        // SAFETY: the program's vertex array has this many indices, all within the vertex buffer.
        unsafe { gl::DrawElements(gl::TRIANGLES, indices, gl::UNSIGNED_INT, null()) };
        screen.show(canvas.texture, canvas.size)
    })?;
    output.save(|| Ok(canvas.read()))
}

/// What `ptx/examples/wave.cu` does, on the CPU.
fn wave(vertices: &mut [Vertex], time: f32) {
    let height = |x: f32, z: f32| {
        let first = ((x + 0.3).powi(2) + (z - 0.1).powi(2) + 0.004).sqrt();
        let second = ((x - 0.35).powi(2) + (z + 0.2).powi(2) + 0.004).sqrt();
        0.06 * (21.0 * first - 4.0 * time).sin() / (1.0 + 5.0 * first * first)
            + 0.04 * (29.0 * second - 5.0 * time).sin() / (1.0 + 5.0 * second * second)
    };
    let step = 2.0 / (SIDE - 1) as f32;
    for (index, vertex) in (0..).zip(vertices) {
        let [x, z] = [index % SIDE, index / SIDE].map(|place| place as f32 * step - 1.0);
        let y = height(x, z);
        *vertex = Vertex { position: [x, y, z], normal: [y - height(x + step, z), step, y - height(x, z + step)] };
    }
}

/// Sets up the program's vertex array. Gives the vertex buffer, which is not filled yet, and the number of indices.
fn make_mesh(program: &Program) -> (u32, i32) {
    let corners = (0..SIDE - 1).flat_map(|row| (0..SIDE - 1).map(move |column| row * SIDE + column));
    let indices: Vec<u32> = corners.flat_map(|at| [at, at + SIDE, at + 1, at + 1, at + SIDE, at + SIDE + 1]).collect();
    let (stride, mut buffers) = (size_of::<Vertex>(), [0; 2]);
    program.bind(&[]);
    // SAFETY: the screen's context is current, and GL reads only `indices`, whose size it is given.
    unsafe {
        gl::GenBuffers(2, buffers.as_mut_ptr());
        gl::BindBuffer(gl::ARRAY_BUFFER, buffers[0]);
        gl::BufferData(gl::ARRAY_BUFFER, (stride * (SIDE * SIDE) as usize) as isize, null(), gl::DYNAMIC_DRAW);
        for (location, offset) in [(0, 0), (1, std::mem::offset_of!(Vertex, normal))] {
            gl::EnableVertexAttribArray(location);
            gl::VertexAttribPointer(location, 3, gl::FLOAT, gl::FALSE, stride as i32, offset as _);
        }
        gl::BindBuffer(gl::ELEMENT_ARRAY_BUFFER, buffers[1]);
        gl::BufferData(gl::ELEMENT_ARRAY_BUFFER, size_of_val(&*indices) as _, indices.as_ptr().cast(), gl::STATIC_DRAW);
    }
    (buffers[0], indices.len() as i32)
}

const VERTEX_SHADER: &str = "
layout(location = 0) in vec3 position;
layout(location = 1) in vec3 normal;
uniform float aspect;
out vec3 lit;
void main() {
    // The camera looks down at the middle of the grid.
    vec3 eye = vec3(0.0, 1.2, 1.6), back = normalize(eye), up = vec3(0.0, back.z, -back.y), to_eye = eye - position;
    float distance = dot(to_eye, back);
    gl_Position = vec4(3.3 * position.x / aspect, 3.3 * dot(position, up) + 0.25, distance - 0.2, distance);

    vec3 n = normalize(normal), light = normalize(vec3(-0.5, 0.8, -0.4));
    vec3 paint = mix(vec3(0.1, 0.15, 0.7), vec3(0.1, 0.8, 0.85), smoothstep(-0.05, 0.02, position.y));
    paint = mix(paint, vec3(1.0, 0.75, 0.35), smoothstep(0.02, 0.08, position.y));
    float glint = pow(max(dot(n, normalize(light + normalize(to_eye))), 0.0), 50.0);
    lit = paint * (0.25 + 0.75 * max(dot(n, light), 0.0)) + 0.45 * glint;
    lit = mix(lit, vec3(0.02, 0.03, 0.07), smoothstep(0.7, 1.0, length(position.xz)));
}";

const FRAGMENT_SHADER: &str = "
in vec3 lit;
out vec4 colour;
void main() { colour = vec4(lit, 1.0); }";
