//! What the examples share: options, a context with or without a window, shaders, and picture files.
//!
//! Pictures in memory have their bottom row first, as GL does. Only loading and saving turn them over.

mod device;
mod draw;
#[cfg(not(feature = "window"))]
mod no_window;
mod output;
pub mod picture;
mod screen;

use std::io::Write;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result};

pub use device::{Compute, DeviceChoice, build_kernels, describe, grid, load_kernel};
pub use draw::{Canvas, Program};
pub use output::Output;
pub use screen::Screen;

/// As `println!`, but a reader that has gone away, such as `head`, does not end the run.
#[macro_export]
macro_rules! say {
    ($($line:tt)+) => {{
        use std::io::Write as _;
        _ = writeln!(std::io::stdout(), $($line)+);
    }};
}

#[derive(clap::Args)]
pub struct Options {
    /// How many frames to run. Without it, a window runs until it is closed
    #[arg(long, value_name = "N")]
    pub frames: Option<u64>,
    /// Save the last frame here, as an 8-bit RGBA PNG
    #[arg(long, value_name = "OUT.png")]
    pub output: Option<PathBuf>,
    /// Show it live. Without this, no display is needed
    #[arg(long)]
    pub window: bool,
}

impl Options {
    /// How many frames to run, if the run is to end by itself.
    pub fn frames_or(&self, headless: u64) -> Option<u64> {
        self.frames.or((!self.window).then_some(headless))
    }
}

// The options of an example that renders a scene on either device. A doc comment here would show in `--help`.
#[derive(clap::Args)]
pub struct SceneOptions {
    #[command(flatten)]
    pub options: Options,
    /// What computes the frames
    #[arg(long, value_enum, default_value_t)]
    pub device: DeviceChoice,
    /// The size of the picture, or of the window at first
    #[arg(long, value_name = "WxH", default_value = "960x540", value_parser = parse_size)]
    pub size: [u32; 2],
}

impl SceneOptions {
    /// Checks that the picture can be saved, and only then opens a screen of the chosen size.
    pub fn open(&self, title: &str) -> Result<(Output, Screen)> {
        let output = Output::check(self.options.output.as_deref())?;
        let mut screen = Screen::open(title, self.options.window)?;
        screen.set_size(self.size);
        Ok((output, screen))
    }
}

/// Parses a size such as `1280x720`.
pub fn parse_size(text: &str) -> Result<[u32; 2]> {
    let side = |side: &str| side.parse().ok().filter(|&side| side > 0);
    let size = text.split_once('x').and_then(|(width, height)| Some([side(width)?, side(height)?]));
    size.context("give a width and a height, such as 1280x720")
}

/// `None` once the other end of a ring is gone, which is how a run ends and no failure.
pub fn connected<T>(result: glshare::Result<T>) -> glshare::Result<Option<T>> {
    match result {
        Err(error) if error.kind() == glshare::ErrorKind::Disconnected => Ok(None),
        other => other.map(Some),
    }
}

/// Runs an example, with the library's warnings on stderr and a failure as one line. `RUST_LOG=info` says more.
pub fn main<Args: clap::Parser>(run: fn(Args) -> Result<()>) -> ExitCode {
    env_logger::Builder::from_env(env_logger::Env::default().default_filter_or("glshare=warn"))
        .format(|line, record| match record.level() {
            log::Level::Error | log::Level::Warn => writeln!(line, "warning: {}", record.args()),
            _ => writeln!(line, "note: {}", record.args()),
        })
        .init();
    match run(Args::parse()) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            _ = writeln!(std::io::stderr(), "error: {}", format!("{error:#}").trim_end().replace('\n', " "));
            ExitCode::FAILURE
        }
    }
}
