//! Where frames go, with a window or without, and the loop that makes them.

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use glshare::{Gl, Headless};
use indicatif::{ProgressBar, ProgressStyle};
#[cfg(feature = "window")]
use window::Window;

#[cfg(not(feature = "window"))]
use super::no_window::Window;
use super::{Canvas, Program, say};

const ONE_TRIANGLE: &str = "
out vec2 at;
void main() {
    at = vec2(gl_VertexID & 1, gl_VertexID >> 1) * 2.0;
    gl_Position = vec4(at * 2.0 - 1.0, 0.0, 1.0);
}";

const OVER_A_CHEQUERBOARD: &str = "
uniform sampler2D picture;
in vec2 at;
out vec4 colour;
void main() {
    vec4 texel = texture(picture, at);
    ivec2 square = ivec2(gl_FragCoord.xy) / 12;
    colour = vec4(mix(vec3(0.4 + 0.2 * float((square.x + square.y) & 1)), texel.rgb, texel.a), 1.0);
}";

/// Without a window, frames are drawn this small: GL has to wait for each and read it, but shades next to nothing.
const THUMBNAIL: [u32; 2] = [4, 4];

enum Target {
    Window(Box<Window>),
    Headless { thumbnail: Canvas, size: [u32; 2] },
}

/// A current GL context, with the `gl` crate's functions loaded. Make it first, so that it is dropped last.
pub struct Screen {
    gl: Gl,
    program: Program,
    target: Target,
}

impl Screen {
    /// A window stays hidden until [`set_size`](Self::set_size).
    pub fn open(title: &str, window: bool) -> Result<Self> {
        let window = window.then(|| Window::open(title)).transpose()?;
        let gl = match window {
            // SAFETY: the examples drop what they share before the screen, which owns the context.
            Some(_) => unsafe { Gl::current() }?,
            None => Headless::new()?.gl().clone(),
        };
        gl::load_with(|name| gl.proc_address(name));
        let target = match window {
            Some(window) => Target::Window(Box::new(window)),
            None => Target::Headless { thumbnail: Canvas::new(&gl, THUMBNAIL)?, size: THUMBNAIL },
        };
        Ok(Self { program: Program::new(&gl, ONE_TRIANGLE, OVER_A_CHEQUERBOARD)?, gl, target })
    }

    pub fn gl(&self) -> &Gl {
        &self.gl
    }

    /// The longest side that a texture can have.
    pub fn texture_limit(&self) -> u32 {
        let mut limit = 0;
        // SAFETY: the context is current, and the query writes one value.
        unsafe { gl::GetIntegerv(gl::MAX_TEXTURE_SIZE, &mut limit) };
        limit as u32
    }

    pub fn set_size(&mut self, wanted: [u32; 2]) {
        match &mut self.target {
            Target::Window(window) => window.reveal(wanted),
            Target::Headless { size, .. } => *size = wanted,
        }
    }

    /// The size to render at. A window's can change between frames.
    pub fn size(&self) -> [u32; 2] {
        match &self.target {
            Target::Window(window) => window.size(),
            Target::Headless { size, .. } => *size,
        }
    }

    /// Draws a 2D texture of this size as large as it fits.
    pub fn show(&self, texture: u32, size: [u32; 2]) -> Result<()> {
        match &self.target {
            Target::Window(window) => letterbox(size, window.size()),
            Target::Headless { thumbnail, .. } => thumbnail.bind(),
        }
        self.program.bind(&[]);
        // SAFETY: the context is current, and the draw reads no vertex data.
        unsafe {
            gl::Disable(gl::DEPTH_TEST);
            gl::BindTexture(gl::TEXTURE_2D, texture);
            gl::DrawArrays(gl::TRIANGLES, 0, 3);
            gl::BindTexture(gl::TEXTURE_2D, 0);
        }
        match &self.target {
            Target::Window(window) => window.swap(),
            Target::Headless { .. } => Ok(()),
        }
    }

    /// Calls `frame` with each frame's number until there have been `frames` or the window is closed, and prints the
    /// time per frame. Nothing waits for the GPU in between, which would undo the pipelining.
    pub fn run(&mut self, frames: Option<u64>, mut frame: impl FnMut(&Self, u64) -> Result<()>) -> Result<()> {
        self.drain()?;
        let (start, mut done, mut bar) = (Instant::now(), 0, None);
        while frames != Some(done) && self.is_open() {
            frame(self, done)?;
            done += 1;
            if let Some(frames) = frames.filter(|_| start.elapsed() > Duration::from_millis(500)) {
                bar.get_or_insert_with(|| progress_bar(done, frames)).set_position(done);
            }
        }
        self.drain()?;
        let seconds = start.elapsed().as_secs_f64();
        drop(bar);

        say!("frames:      {done} in {seconds:.3} s");
        if done > 0 {
            say!("time:        {:.3} ms per frame ({:.1} fps)", 1e3 * seconds / done as f64, done as f64 / seconds);
        }
        Ok(())
    }

    /// Takes the window's events, and says whether it is still open.
    pub fn is_open(&mut self) -> bool {
        match &mut self.target {
            Target::Window(window) => window.poll(),
            Target::Headless { .. } => true,
        }
    }

    /// Waits for GL, and so for the device's work on all that GL has drawn.
    fn drain(&self) -> Result<()> {
        // SAFETY: the context is current.
        let error = unsafe {
            gl::Finish();
            gl::GetError()
        };
        ensure!(error == gl::NO_ERROR, "GL reports error {error:#06x} on {}", self.gl.renderer());
        Ok(())
    }
}

/// Clears the window, and sets the viewport to the largest part of it that has the picture's shape.
fn letterbox(picture: [u32; 2], window: [u32; 2]) {
    let scale = (window[0] as f32 / picture[0] as f32).min(window[1] as f32 / picture[1] as f32);
    let [width, height] = picture.map(|side| (side as f32 * scale).round().max(1.0) as i32);
    // SAFETY: the screen's context is current.
    unsafe {
        gl::BindFramebuffer(gl::FRAMEBUFFER, 0);
        gl::ClearColor(0.0, 0.0, 0.0, 1.0);
        gl::Clear(gl::COLOR_BUFFER_BIT);
        gl::Viewport((window[0] as i32 - width) / 2, (window[1] as i32 - height) / 2, width, height);
    }
}

/// It shows on a terminal only, and clears itself when dropped.
fn progress_bar(done: u64, frames: u64) -> ProgressBar {
    let style = ProgressStyle::with_template("{wide_bar} {pos}/{len} frames, {eta} left").expect("a valid template");
    let bar = ProgressBar::new(frames).with_style(style).with_position(done);
    bar.reset_eta();
    bar
}
