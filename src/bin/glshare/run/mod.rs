//! `glshare run`: replaces this process with the user's program, with the drop-in layer loaded in front of the driver.

mod inherited;
mod links;

use std::env;
use std::ffi::{CStr, OsStr, OsString, c_char};
use std::io::ErrorKind;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};

use anyhow::{Context, Result};
use glshare::Route;

const LAYER: &str = "libglshare_shim.so";
const PRELOAD: &str = "LD_PRELOAD";
const LIBRARY_PATH: &str = "LD_LIBRARY_PATH";

#[derive(clap::Args)]
pub struct Options {
    /// Report misuse that the driver accepts in silence, and print counts and times at exit
    #[arg(long)]
    check: bool,
    /// The program and its arguments
    #[arg(required = true, trailing_var_arg = true, value_name = "PROGRAM")]
    command: Vec<OsString>,
}

/// Returns only if the program cannot be started.
pub fn run(options: &Options) -> Result<ExitCode> {
    // A bad GLSHARE_ROUTE is better reported now than at the program's first registration.
    Route::from_environment()?;
    let this = env::current_exe().and_then(std::fs::canonicalize).context("finding the glshare program itself")?;
    let layer = find_layer(&this)?;

    // Under an outer `glshare run`, this process has the outer layer loaded and would mistake it for the driver. So it
    // starts itself again without that layer.
    let outer: Vec<_> =
        [PRELOAD, LIBRARY_PATH].into_iter().filter_map(|name| Some((name, without_layers(name)?))).collect();
    if !outer.is_empty() {
        let mut again = Command::new(&this);
        again.args(env::args_os().skip(1));
        for (name, value) in outer {
            if value.is_empty() {
                again.env_remove(name)
            } else {
                again.env(name, value)
            };
        }
        return Err(inherited::exec(&mut again)).context("starting again without the outer layer");
    }

    let (program, arguments) = options.command.split_first().context("no program is named")?;
    let mut command = Command::new(program);
    command.args(arguments);
    match find_driver() {
        Ok(driver) => {
            let folder = links::prepare(&layer, &driver)?;
            // LD_PRELOAD wins over DT_RPATH, and over scripts that set the library path. The user's own preloads stay
            // first, as sanitizers require. LD_LIBRARY_PATH covers programs that clear LD_PRELOAD.
            command.env(PRELOAD, join([variable(PRELOAD), folder.join(links::SONAME).into()]));
            command.env(LIBRARY_PATH, join([folder.into(), variable(LIBRARY_PATH)]));
            if options.check {
                command.env("GLSHARE_CHECK", std::process::id().to_string());
            }
        }
        Err(cause) if options.check => eprintln!("glshare: nothing is intercepted without an NVIDIA driver ({cause})"),
        Err(_) => {}
    }

    let error = inherited::exec(&mut command);
    eprintln!("glshare: cannot run {}: {error}", program.display());
    // These are the exit codes that shells use for a command that is missing or cannot be run.
    Ok(ExitCode::from(if error.kind() == ErrorKind::NotFound { 127 } else { 126 }))
}

fn variable(name: &str) -> OsString {
    env::var_os(name).unwrap_or_default()
}

/// Joins two search lists. Empty ones are left out, because an empty entry means the working directory.
fn join(parts: [OsString; 2]) -> OsString {
    parts.into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join(OsStr::new(":"))
}

fn find_layer(this: &Path) -> Result<PathBuf> {
    let folder = this.parent().unwrap_or(this);
    let (installed, built) = (folder.parent().unwrap_or(folder).join("lib/glshare").join(LAYER), folder.join(LAYER));
    [&installed, &built].into_iter().find(|layer| layer.is_file()).cloned().with_context(|| {
        format!(
            "the drop-in layer is neither at {} nor at {}: run `make install`, or `cargo build -p glshare-shim`",
            installed.display(),
            built.display()
        )
    })
}

/// The value of the search list `name` without the entries that `glshare run` added, or `None` if it has no such entry.
fn without_layers(name: &str) -> Option<OsString> {
    let value = variable(name);
    let separators: &[u8] = if name == PRELOAD { b": " } else { b":;" };
    let all: Vec<_> = value.as_bytes().split(|byte| separators.contains(byte)).map(OsStr::from_bytes).collect();
    let is_ours = |entry: &OsStr| {
        let folder = if name == PRELOAD { Path::new(entry).parent() } else { Some(Path::new(entry)) };
        folder.is_some_and(links::is_prepared)
    };
    let kept: Vec<_> = all.iter().copied().filter(|entry| !is_ours(entry)).collect();
    (kept.len() < all.len()).then(|| kept.join(OsStr::new(":")))
}

/// Lets the dynamic loader find the driver, so that every rule of its search applies.
fn find_driver() -> Result<PathBuf, String> {
    /// The start of `struct link_map`.
    #[repr(C)]
    struct Loaded {
        _base: usize,
        path: *const c_char,
    }

    let mut loaded = std::ptr::null::<Loaded>();
    // SAFETY: the driver's initialisers are harmless and it is never unloaded. After a failure `dlerror` gives a C
    // string, and after a success `loaded` describes the library.
    let path = unsafe {
        let library = libc::dlopen(c"libcuda.so.1".as_ptr(), libc::RTLD_LAZY);
        if library.is_null() || libc::dlinfo(library, libc::RTLD_DI_LINKMAP, (&raw mut loaded).cast()) != 0 {
            return Err(CStr::from_ptr(libc::dlerror()).to_string_lossy().into_owned());
        }
        OsStr::from_bytes(CStr::from_ptr((*loaded).path).to_bytes())
    };
    // Symbolic links are not resolved, so that the path stays valid after the driver is updated.
    std::path::absolute(path).map_err(|error| error.to_string())
}
