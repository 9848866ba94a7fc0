//! The test programs, each built once, and what this machine has to run them on.

use std::ffi::{CStr, OsStr};
use std::mem::MaybeUninit;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{Arc, OnceLock, Weak};
use std::thread;

use anyhow::{Context as _, Result, anyhow, bail, ensure};
use glshare::Headless;
use glshare_testkit::driver::TestDriver;
use glshare_testkit::suite::{Skip, only_if};

use crate::workshop::{Workshop, prefix, require_cuda};

/// The builds of `driver_api.c`.
#[derive(Clone, Copy)]
pub enum DriverApi {
    Dlopen,
    Linked,
    Rpath,
    Runpath,
}

/// The builds of `runtime_api.cu`.
#[derive(Clone, Copy)]
pub enum RuntimeApi {
    Static,
    Shared,
    PerThread,
}

/// Statics are never dropped, so `main` owns the folder.
pub static WORKSHOP: OnceLock<Weak<Workshop>> = OnceLock::new();

pub fn workshop() -> Arc<Workshop> {
    WORKSHOP.get().and_then(Weak::upgrade).expect("main holds it while cases run")
}

/// The first call runs all the builds at once.
fn built<const N: usize>(
    all: &OnceLock<[Result<PathBuf>; N]>,
    index: usize,
    build: impl Fn(usize) -> Result<PathBuf> + Sync,
) -> Result<PathBuf> {
    let build = &build;
    let all = all.get_or_init(|| {
        thread::scope(|scope| {
            let threads = std::array::from_fn(|index| scope.spawn(move || build(index)));
            threads.map(|thread| thread.join().expect("a build does not panic"))
        })
    });
    all[index].as_ref().cloned().map_err(|error| anyhow!("{error:#}"))
}

impl DriverApi {
    /// Its path, on a machine that has CUDA.
    pub fn program(self) -> Result<PathBuf> {
        static ALL: OnceLock<[Result<PathBuf>; 4]> = OnceLock::new();
        prefix()?;
        require_cuda()?;
        let driver = driver_path()?;
        let folder = driver.parent().context("the driver is in no folder")?.display();
        let linked = ["-DLINKED", &format!("-L{folder}"), "-l:libcuda.so.1"];
        let [rpath, runpath] = ["disable", "enable"].map(|tags| format!("-Wl,--{tags}-new-dtags,-rpath,{folder}"));
        let builds = [
            ("dlopen", vec![]),
            ("linked", linked.to_vec()),
            ("rpath", [&linked[..], &[&rpath]].concat()),
            ("runpath", [&linked[..], &[&runpath]].concat()),
        ];
        built(&ALL, self as usize, |index| workshop().cc(builds[index].0, "driver_api.c", &builds[index].1))
    }
}

impl RuntimeApi {
    /// Its path, on a machine that has a GPU and nvcc.
    pub fn program(self) -> Result<PathBuf> {
        static ALL: OnceLock<[Result<PathBuf>; 3]> = OnceLock::new();
        require_gpu()?;
        let nvcc = tool("nvcc")?;
        let real = nvcc.canonicalize()?;
        let toolkit = real.ancestors().nth(2).context("nvcc is in no toolkit")?;
        let runpath = format!("-rpath={0}/lib64:{0}/lib:/usr/local/cuda/lib64", toolkit.display());
        let builds = [
            ("static", &["-cudart", "static"][..]),
            ("shared", &["-cudart", "shared", "-Xlinker", &runpath]),
            ("per-thread", &["--default-stream", "per-thread"]),
        ];
        built(&ALL, self as usize, |index| {
            let mut command = Command::new(&nvcc);
            command.arg("runtime_api.cu").args(builds[index].1);
            workshop().build(builds[index].0, command)
        })
    }
}

/// Skips unless the driver is NVIDIA's.
pub fn require_gpu() -> Result<()> {
    prefix()?;
    only_if(TestDriver::get().is_none(), "a real GPU")?;
    require_cuda()
}

/// A program that a GPU machine has.
pub fn tool(name: &str) -> Result<PathBuf> {
    let path = std::env::var_os("PATH").unwrap_or_default();
    let folders = std::env::split_paths(&path).chain(["/usr/local/cuda/bin".into()]);
    match folders.map(|folder| folder.join(name)).find(|program| program.is_file()) {
        Some(program) => Ok(program),
        None => bail!(Skip::NoHardware(format!("there is no {name}"))),
    }
}

/// Where the loader finds the driver when nothing is in front of it.
pub fn driver_path() -> Result<PathBuf> {
    let mut info = MaybeUninit::<libc::Dl_info>::uninit();
    // SAFETY: the names are C strings, and `info` is read only once `dladdr` has filled it. The library stays loaded.
    let path = unsafe {
        let library = libc::dlopen(c"libcuda.so.1".as_ptr(), libc::RTLD_LAZY);
        ensure!(!library.is_null(), "there is no libcuda.so.1");
        ensure!(libc::dladdr(libc::dlsym(library, c"cuInit".as_ptr()), info.as_mut_ptr()) != 0, "it has no cuInit");
        CStr::from_ptr(info.assume_init().dli_fname)
    };
    Ok(std::path::absolute(Path::new(OsStr::from_bytes(path.to_bytes())).with_file_name("libcuda.so.1"))?)
}

/// Whether GL runs on CUDA's own driver.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Gl {
    Native,
    Foreign,
}

impl Gl {
    /// What a real machine has. The test driver plays either part.
    fn found() -> Result<Option<Self>> {
        static RENDERER: OnceLock<glshare::Result<String>> = OnceLock::new();
        prefix()?;
        require_cuda()?;
        if TestDriver::get().is_some() {
            return Ok(None);
        }
        let renderer = RENDERER.get_or_init(|| Headless::new().map(|context| context.gl().renderer().to_owned()));
        let renderer = renderer.as_ref().map_err(|error| anyhow!("{error}"))?;
        Ok(Some(if renderer.contains("NVIDIA") { Self::Native } else { Self::Foreign }))
    }

    /// Skips unless the machine can be of this kind.
    pub fn required(self) -> Result<Self> {
        let needs = if self == Self::Native { "GL on CUDA's driver" } else { "GL on another driver than CUDA's" };
        only_if(Self::found()?.is_none_or(|found| found == self), needs)?;
        Ok(self)
    }

    /// This kind if the machine can be it, and otherwise the other.
    pub fn if_possible(self) -> Result<Self> {
        Ok(Self::found()?.unwrap_or(self))
    }
}
