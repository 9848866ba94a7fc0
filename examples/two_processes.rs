//! One process computes frames and another shows them, through a ring over a Unix socket. The one that computes has no
//! GL context. With CUDA and GL on one GPU, both work in the same memory.
//!
//! ```sh
//! cargo run --release --example two_processes -- --window
//! ```

use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::process::{Command, ExitCode};

use anyhow::{Context, Result, ensure};
use glshare::cudarc::driver::CudaContext;
use glshare::ring::{Contents, Delivery};
use glshare::{CopySource, Cuda, Device, Format, Host, ImageDesc, Layout, Peer, Route, Routing};
use image::RgbaImage;

use common::{DeviceChoice, Output, SceneOptions, Screen, connected, say};

/// The picture travels over a landscape that is this many times as wide and high.
const LANDSCAPE: u32 = 2;

/// Shows frames from a second process, and checks their pixels. Without a window it runs 60 frames by default.
#[derive(clap::Parser)]
struct Args {
    #[command(flatten)]
    scene: SceneOptions,
    /// Be the process that computes, with the socket as standard input
    #[arg(long, hide = true)]
    compute: bool,
}

fn main() -> ExitCode {
    common::main(|Args { scene, compute }| if compute { start_computing(&scene) } else { show(&scene) })
}

fn colour(x: u32, y: u32) -> [u8; 4] {
    [(x ^ y) as u8, ((x * x + y * y) >> 9) as u8, ((x + 2 * y) / 8) as u8, 255]
}

/// The corner of the landscape's part that a frame shows.
fn corner(frame: u64, size: [u32; 2]) -> [u32; 2] {
    size.map(|side| ((frame + u64::from(side)) % (2 * u64::from(side))).abs_diff(side.into()) as u32)
}

fn start_computing(scene: &SceneOptions) -> Result<()> {
    let [width, height] = scene.size.map(|side| side.saturating_mul(LANDSCAPE));
    let landscape = || RgbaImage::from_fn(width, height, |x, y| colour(x, y).into()).into_raw();
    match (scene.device, Cuda::gpus()) {
        (DeviceChoice::Host, _) | (DeviceChoice::Auto, Err(_)) => {
            compute::<Host, _>(scene, "Host", &(), || Ok(landscape()))
        }
        (_, gpus) => {
            gpus.context("--device cuda cannot be used")?;
            let stream = CudaContext::new(0)?.new_stream()?;
            compute::<Cuda, _>(scene, "CUDA", &stream, || Ok(stream.clone_htod(&landscape())?))
        }
    }
}

fn compute<D: Device, M: CopySource<D, u8>>(
    scene: &SceneOptions,
    name: &str,
    stream: &D::Stream,
    landscape: impl FnOnce() -> Result<M>,
) -> Result<()> {
    let (socket, [width, height]) = (std::io::stdin().as_fd().try_clone_to_owned()?, scene.size);
    let contents = Contents::new().texture(ImageDesc::new_2d(width, height, Format::Rgba8));
    let peer = Peer::new(socket.into());
    let Some(mut sender) = connected(peer.send_to_gl::<D, u64>(stream, &contents, Delivery::Fifo, 4))? else {
        return Ok(());
    };
    say!("device:      {name} (in process {})", std::process::id());
    let (landscape, pitch) = (landscape()?, 4 * (LANDSCAPE * width) as usize);
    let mut frame = 0;
    // A window may be hidden for longer than any timeout, so this waits for as long as the other process lives.
    while let Some(mut draft) = connected(sender.acquire_timeout(std::time::Duration::MAX))?.flatten() {
        let [x, y] = corner(frame, scene.size).map(|at| at as usize);
        let part = Layout::interleaved(width, height, 4).row_pitch(pitch).offset(y * pitch + 4 * x);
        draft.views().texture(0)?.copy_from(&landscape, &part)?;
        draft.finish(frame)?;
        frame += 1;
    }
    Ok(())
}

fn show(scene: &SceneOptions) -> Result<()> {
    let output = Output::check(scene.options.output.as_deref())?;
    let mut screen = Screen::open("two_processes", scene.options.window)?;
    let (socket, theirs) = UnixStream::pair()?;
    let mut command = Command::new(std::env::current_exe()?);
    let mut child = command.args(std::env::args_os().skip(1)).arg("--compute").stdin(OwnedFd::from(theirs)).spawn()?;
    // Only the child may hold that end of the socket, or its death would go unnoticed until the timeout.
    drop(command);

    let mut receiver = Peer::new(socket).receive_from_device::<u64>(screen.gl())?;
    say!("GL renderer: {}", screen.gl().renderer());
    say!("route:       {}", receiver.route());
    let desc = receiver.advance()?.contents().textures()[0];
    let size = [desc.width, desc.height];
    screen.set_size(size);
    screen.run(scene.options.frames_or(60), |screen, _| screen.show(receiver.advance()?.texture_name(0)?, size))?;

    let last = receiver.current().context("no frame came")?;
    let copy = Host::new(screen.gl())?.with_routing(Routing::Only(Route::Staged)).create_texture(&desc)?;
    last.copy_texture_to(0, copy.gl_name())?;
    let (mut picture, [left, bottom]) = (RgbaImage::new(desc.width, desc.height), corner(*last.payload(), size));
    copy.download::<u8>(0, &mut picture)?;
    let wrong = picture.enumerate_pixels().filter(|(x, y, pixel)| pixel.0 != colour(left + x, bottom + y)).count();
    ensure!(wrong == 0, "frame {} has {wrong} wrong pixels", last.payload());
    say!("checked:     every pixel of frame {}", last.payload());

    drop(receiver);
    ensure!(child.wait()?.success(), "the process that computes has failed");
    output.save(|| Ok(picture))
}
