//! A camera writes padded NV12 frames into memory of its own. That is imported once; a kernel then measures each frame,
//! and GL shows it.
//!
//! ```sh
//! cargo run --release --example import_frame -- --window
//! ```

use std::fs::File;
use std::os::unix::fs::FileExt;
use std::process::ExitCode;

use anyhow::{Result, ensure};
use glshare::cudarc::driver::PushKernelArg;
use glshare::import::{Fourcc, FrameDesc, Plane, Source};
use glshare::{BufferView, Device};
use rustix::fs::{MemfdFlags, SealFlags};

use common::{Canvas, Compute, Output, Program, SceneOptions, Screen, say};

/// Shows a simulated camera's frames, and checks what GL and the device see. Without a window it runs 10 frames by
/// default.
#[derive(clap::Parser)]
struct Args {
    #[command(flatten)]
    scene: SceneOptions,
}

fn main() -> ExitCode {
    common::main(run)
}

fn run(Args { scene }: Args) -> Result<()> {
    let (output, mut screen) = scene.open("import_frame")?;
    let (frames, size @ [width, height]) = (scene.options.frames_or(10), scene.size);

    match scene.device.open(screen.gl())? {
        Compute::Cuda(cuda) => {
            let stream = cuda.context().new_stream()?;
            let kernel = common::load_kernel(&cuda, include_str!("../ptx/examples/histogram.ptx"), "histogram")?;
            let mut counts = stream.alloc_zeros::<u32>(256)?;
            watch(&mut screen, size, frames, &output, &cuda, &stream, |bytes, Plane { offset, pitch, .. }| {
                stream.memset_zeros(&mut counts)?;
                let mut launch = stream.launch_builder(&kernel);
                launch.arg(&bytes).arg(&offset).arg(&pitch).arg(&width).arg(&height).arg(&mut counts);
                // SAFETY: these are the kernel's arguments, and the import has checked that the plane is in the view.
                unsafe { launch.launch(common::grid(width, height)) }?;
                Ok(stream.clone_dtoh(&counts)?)
            })
        }
        Compute::Host(host) => watch(&mut screen, size, frames, &output, &host, &(), |bytes, plane| {
            let rows = bytes.as_slice()[plane.offset..].chunks(plane.pitch).take(height as usize);
            Ok(histogram(rows.flat_map(|row| &row[..width as usize]).copied()))
        }),
    }
}

fn watch<D: Device>(
    screen: &mut Screen,
    size: [u32; 2],
    frames: Option<u64>,
    output: &Output,
    device: &D,
    stream: &D::Stream,
    mut measure: impl FnMut(BufferView<'_, u8, D>, Plane) -> Result<Vec<u32>>,
) -> Result<()> {
    let (canvas, to_rgb) =
        (Canvas::new(screen.gl(), size)?, Program::new(screen.gl(), VERTEX_SHADER, FRAGMENT_SHADER)?);
    let mut camera = Camera::new(size)?;
    // For a real camera's buffer, this is `Source::dma_buf`, and the rest stays as it is.
    let mut frame = device.import(Source::memfd(camera.desc.clone(), camera.memory.try_clone()?.into()))?;
    let luma = frame.desc().planes[0];
    common::describe(device, frame.route());
    say!("import:      GL by {}, the device by {}", frame.gl_way(), frame.device_way());
    ensure!(frame.textures().iter().all(|plane| !plane.is_external()), "this shader takes no external textures");

    let mut checked = 0;
    screen.run(frames, |screen, number| {
        frame.finish()?;
        camera.capture(number)?;
        frame.refresh()?;

        let mut mapped = device.map(frame.read(), stream)?;
        let counts = measure(mapped.views(), luma)?;
        mapped.unmap()?;
        ensure!(counts == histogram(camera.samples().map(|[y, ..]| y)), "the device misread frame {number}");
        checked += 1;

        canvas.bind();
        to_rgb.bind(&[]);
        to_rgb.bind_textures(&[(c"luma", frame.textures()[0].name), (c"chroma", frame.textures()[1].name)]);
        // SAFETY: the draw reads no vertex data.
        unsafe {
            gl::Disable(gl::DEPTH_TEST);
            gl::DrawArrays(gl::TRIANGLES, 0, 3);
        }
        screen.show(canvas.texture, size)
    })?;

    let picture = canvas.read();
    if checked > 0 {
        let differs = |(found, exact): (&u8, f32)| (f32::from(*found) - exact).abs() > 1.0;
        let wrong = picture.iter().zip(camera.samples().flat_map(rgba)).filter(|&pair| differs(pair)).count();
        ensure!(wrong == 0, "{wrong} values of GL's last picture are wrong");
        say!("checked:     {checked} histograms, and every pixel of the last picture");
    }
    output.save(|| Ok(picture))
}

fn histogram(values: impl Iterator<Item = u8>) -> Vec<u32> {
    let mut counts = vec![0; 256];
    values.for_each(|value| counts[usize::from(value)] += 1);
    counts
}

/// It stands in for a camera or a decoder, and pads its rows and planes as they do.
struct Camera {
    desc: FrameDesc,
    memory: File,
    bytes: Vec<u8>,
}

impl Camera {
    fn new([width, height]: [u32; 2]) -> Result<Self> {
        let (pitch, rows) = ((width as usize).next_multiple_of(256), (height as usize).next_multiple_of(32));
        let planes = [Plane::new(0, pitch), Plane::new(pitch * rows, pitch)];
        let bytes = vec![0xff; pitch * rows * 3 / 2];
        let memory = File::from(rustix::fs::memfd_create("camera", MemfdFlags::CLOEXEC | MemfdFlags::ALLOW_SEALING)?);
        memory.write_all_at(&bytes, 0)?;
        // A file that could shrink would be copied, since a mapping of it could fault.
        rustix::fs::fcntl_add_seals(&memory, SealFlags::SHRINK)?;
        Ok(Self { desc: FrameDesc::new(Fourcc::Nv12, width, height).with_planes(&planes), memory, bytes })
    }

    /// Each pixel's column and row, and the places of its Y and of its U, which V follows.
    fn pixels(desc: &FrameDesc) -> impl Iterator<Item = ([usize; 2], usize, usize)> {
        let (luma, chroma, width) = (desc.planes[0], desc.planes[1], desc.width as usize);
        let pixel =
            move |x, y| ([x, y], luma.offset + y * luma.pitch + x, chroma.offset + y / 2 * chroma.pitch + x / 2 * 2);
        (0..desc.height as usize).flat_map(move |y| (0..width).map(move |x| pixel(x, y)))
    }

    /// Rings that spread from the middle, over a wash of colour.
    fn capture(&mut self, number: u64) -> Result<()> {
        let [width, height] = [self.desc.width, self.desc.height].map(|side| side as usize);
        for ([x, y], luma, chroma) in Self::pixels(&self.desc) {
            let squared = x.abs_diff(width / 2).pow(2) + y.abs_diff(height / 2).pow(2);
            let phase = (squared / 128).wrapping_sub(5 * number as usize) as u8;
            self.bytes[luma] = 64 + phase.abs_diff(128);
            self.bytes[chroma..][..2].copy_from_slice(&[64 + (128 * x / width) as u8, 64 + (128 * y / height) as u8]);
        }
        Ok(self.memory.write_all_at(&self.bytes, 0)?)
    }

    fn samples(&self) -> impl Iterator<Item = [u8; 3]> {
        Self::pixels(&self.desc).map(|(_, luma, chroma)| [luma, chroma, chroma + 1].map(|at| self.bytes[at]))
    }
}

/// What the fragment shader does, on the CPU: BT.601 in full range.
fn rgba(yuv: [u8; 3]) -> [f32; 4] {
    let (y, u, v) = (f32::from(yuv[0]), f32::from(yuv[1]) - 128.0, f32::from(yuv[2]) - 128.0);
    [y + 1.402 * v, y - 0.344 * u - 0.714 * v, y + 1.772 * u, 255.0].map(|value| value.clamp(0.0, 255.0))
}

const VERTEX_SHADER: &str = "
void main() { gl_Position = vec4(vec2(gl_VertexID & 1, gl_VertexID >> 1) * 4.0 - 1.0, 0.0, 1.0); }";

const FRAGMENT_SHADER: &str = "
uniform sampler2D luma, chroma;
out vec4 colour;
void main() {
    ivec2 at = ivec2(gl_FragCoord.xy);
    float y = texelFetch(luma, at, 0).r;
    vec2 uv = texelFetch(chroma, at / 2, 0).rg - 128.0 / 255.0;
    colour = vec4(y + 1.402 * uv.y, y - 0.344 * uv.x - 0.714 * uv.y, y + 1.772 * uv.x, 1.0);
}";
