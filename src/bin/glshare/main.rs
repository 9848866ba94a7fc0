//! The `glshare` program: parses the command line, and runs `doctor` or `run`.

mod doctor;
#[cfg(target_os = "linux")]
mod run;

use std::process::ExitCode;

use clap::Parser;

/// Shares OpenGL buffers and textures with compute devices.
#[derive(Parser)]
#[command(version)]
enum Command {
    /// Try every device and route with real pixels, and say why one fails and what to do
    Doctor(doctor::Options),
    /// Run an unmodified CUDA program, with GL interop that also works where the driver's does not
    #[cfg(target_os = "linux")]
    Run(run::Options),
    /// One of doctor's questions, in a process of its own
    #[command(hide = true)]
    Probe { question: String },
}

fn main() -> ExitCode {
    let result = match Command::parse() {
        Command::Doctor(options) => doctor::run(&options),
        #[cfg(target_os = "linux")]
        Command::Run(options) => run::run(&options),
        Command::Probe { question } => doctor::answer(&question),
    };
    result.unwrap_or_else(|error| {
        eprintln!("glshare: {error:#}");
        ExitCode::FAILURE
    })
}
