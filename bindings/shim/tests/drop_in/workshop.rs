//! The installed `glshare`, and a folder in which to build the programs that it runs. The benchmark uses this too.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use anyhow::{Context as _, Result, bail, ensure};
use glshare::Cuda;
use glshare_testkit::kernels::PTX;
use glshare_testkit::suite::Skip;
use tempfile::TempDir;

macro_rules! sources {
    ($($name:literal),+ $(,)?) => { &[$(($name, include_str!(concat!("programs/", $name)))),+] };
}

/// They are embedded, since a GPU bundle has no source tree.
const SOURCES: &[(&str, &str)] = sources![
    "buffers.h",
    "driver.c",
    "driver.h",
    "driver_api.c",
    "frames.c",
    "gl.h",
    "graphics_resource.py",
    "images.h",
    "lives.h",
    "mistakes.h",
    "pytorch.py",
    "runtime_api.cu",
];

/// The folder that `make install` filled.
pub fn prefix() -> Result<PathBuf> {
    match std::env::var_os("GLSHARE_TEST_PREFIX") {
        Some(prefix) => Ok(std::path::absolute(prefix)?),
        None => bail!(Skip::NotHere("needs GLSHARE_TEST_PREFIX, the folder that `make install` filled".into())),
    }
}

pub fn glshare() -> Result<PathBuf> {
    Ok(prefix()?.join("bin/glshare"))
}

/// Skips unless CUDA has a device. The driver stays started in this process, so that it starts quickly in children.
pub fn require_cuda() -> Result<()> {
    match Cuda::gpus() {
        Ok(gpus) if !gpus.is_empty() => Ok(()),
        Ok(_) => bail!(Skip::NoHardware("CUDA has no device".into())),
        Err(error) => bail!(Skip::NoHardware(error.to_string())),
    }
}

/// A temporary folder that holds the sources.
pub struct Workshop(TempDir);

impl Workshop {
    pub fn new() -> Result<Self> {
        let workshop = Self(TempDir::new()?);
        SOURCES.iter().try_for_each(|(name, text)| fs::write(workshop.path(name), text))?;
        fs::write(workshop.path("stamp_ptx.h"), format!("#define STAMP_PTX {PTX:?}\n"))?;
        Ok(workshop)
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    /// Builds a driver-API program, and gives its path.
    pub fn cc(&self, name: &str, source: &str, flags: &[&str]) -> Result<PathBuf> {
        let mut command = Command::new("cc");
        command.args(["-std=gnu11", "-pthread", "-Wall", "-Wextra", "-Werror", source, "driver.c"]).args(flags);
        self.build(name, command)
    }

    pub fn build(&self, name: &str, mut compiler: Command) -> Result<PathBuf> {
        compiler.args(["-ldl", "-o", name]).current_dir(self.0.path());
        let output = compiler.output().with_context(|| format!("{compiler:?} does not start"))?;
        ensure!(output.status.success(), "{compiler:?} failed:\n{}", String::from_utf8_lossy(&output.stderr));
        Ok(self.path(name))
    }
}
