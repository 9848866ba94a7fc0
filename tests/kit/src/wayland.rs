//! A Wayland compositor of a test's own: Weston, with no screen.

use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use tempfile::TempDir;

use crate::suite::Skip;

const SOCKET: &str = "glshare-test";

pub struct Compositor {
    process: Child,
    folder: TempDir,
}

impl Compositor {
    pub fn start() -> Result<Self> {
        let (folder, mut weston) = (TempDir::new()?, Command::new("weston"));
        weston.args(["--backend=headless-backend.so", "--use-pixman", "--no-config", &format!("--socket={SOCKET}")]);
        weston.env("XDG_RUNTIME_DIR", folder.path()).env_remove("LD_LIBRARY_PATH").stderr(Stdio::null());
        let process = weston.spawn().map_err(|_| Skip::NotHere("needs Weston".into()))?;
        let (this, start) = (Self { process, folder }, Instant::now());
        while !this.folder.path().join(SOCKET).exists() {
            ensure!(start.elapsed() < Duration::from_secs(60), "Weston has not started");
            std::thread::sleep(Duration::from_millis(10));
        }
        Ok(this)
    }

    /// Makes this compositor the program's only display.
    pub fn host<'a>(&self, program: &'a mut Command) -> &'a mut Command {
        program.env("XDG_RUNTIME_DIR", self.folder.path()).env("WAYLAND_DISPLAY", SOCKET).env_remove("DISPLAY")
    }
}

impl Drop for Compositor {
    fn drop(&mut self) {
        _ = self.process.kill();
        _ = self.process.wait();
    }
}
