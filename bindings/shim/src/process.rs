//! The layer's life in a process: loading, each call's way in, forking, printing and exit.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::ffi::{CStr, c_int, c_void};
use std::fs::File;
use std::io::Write;
use std::os::fd::AsFd;
use std::os::unix::fs::MetadataExt;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Mutex, OnceLock};

use glshare::Route;

use crate::failure::{Code, DEINITIALIZED, Failure, Result, UNKNOWN};
use crate::{check, driver};

/// The environment as the process was started with it.
pub struct Settings {
    /// The process that `glshare run --check` became. Its descendants are checked too.
    pub checked: Option<u32>,
    pub always_stage: bool,
    pub never_stage: bool,
}

pub fn settings() -> &'static Settings {
    static SETTINGS: OnceLock<Settings> = OnceLock::new();
    SETTINGS.get_or_init(|| {
        // `glshare run` has already refused a value that names no route.
        let route = Route::from_environment().unwrap_or_default();
        Settings {
            checked: std::env::var("GLSHARE_CHECK").unwrap_or_default().trim().parse().ok(),
            always_stage: route == Some(Route::Staged),
            never_stage: route == Some(Route::Registered),
        }
    })
}

/// Whether any call has come through the layer.
static REACHED: AtomicBool = AtomicBool::new(false);
static FORKED: AtomicBool = AtomicBool::new(false);
/// Standard error and its inode, since many programs close the original just before the report is due.
static KEPT_STDERR: OnceLock<(File, u64)> = OnceLock::new();

/// Whether this process was forked from another, and has not started a new program since.
fn is_forked() -> bool {
    FORKED.load(Relaxed)
}

/// Runs an entry point: `ours` for the program, and `theirs` for glshare and the driver, which also know the layer as
/// libcuda and so call it from within it.
pub fn enter(function: &str, ours: impl FnOnce() -> Result, theirs: impl FnOnce() -> Result) -> Code {
    thread_local!(static INSIDE: Cell<bool> = const { Cell::new(false) });
    if INSIDE.replace(true) {
        return driver::code(theirs());
    }
    REACHED.store(true, Relaxed);
    let result = catch_unwind(AssertUnwindSafe(ours)).unwrap_or(Err(UNKNOWN.into()));
    INSIDE.set(false);
    if let Err(Failure { code, reason: Some(reason) }) = &result {
        say(&format!("{function} gives error {code}: {reason}"));
    }
    driver::code(result)
}

/// Prints a line, but not for ever if the program makes the same mistake in each frame.
pub fn say(text: &str) {
    const MOST_REPEATS: u32 = 10;
    const MOST_REMEMBERED: usize = 1024;
    static SAID: Mutex<BTreeMap<String, u32>> = Mutex::new(BTreeMap::new());
    // After a fork the lock may belong to a thread that is gone.
    if let Ok(mut said) = SAID.try_lock() {
        if said.len() == MOST_REMEMBERED {
            said.clear();
        }
        let times = said.entry(text.to_owned()).or_default();
        if *times == MOST_REPEATS {
            return;
        }
        *times += 1;
    }
    // One write keeps the lines of several threads and processes apart.
    let lines: String = text.lines().map(|line| format!("glshare: {line}\n")).collect();
    // SAFETY: the pointer and length are those of `lines`.
    if unsafe { libc::write(libc::STDERR_FILENO, lines.as_ptr().cast(), lines.len()) } < 0
        && let Some((kept, inode)) = KEPT_STDERR.get()
        && kept.metadata().is_ok_and(|now| now.ino() == *inode)
    {
        _ = (&*kept).write_all(lines.as_bytes());
    }
}

/// Passes on the library's warnings.
struct Warnings;

impl log::Log for Warnings {
    fn enabled(&self, metadata: &log::Metadata) -> bool {
        metadata.level() <= log::Level::Warn
    }

    fn log(&self, record: &log::Record) {
        say(&record.args().to_string());
    }

    fn flush(&self) {}
}

#[used]
#[unsafe(link_section = ".init_array")]
static ON_LOAD: extern "C" fn() = on_load;

#[used]
#[unsafe(link_section = ".fini_array")]
static ON_EXIT: extern "C" fn() = on_exit;

extern "C" fn on_load() {
    extern "C" fn in_child() {
        FORKED.store(true, Relaxed);
        crate::registry::abandon();
        check::forget_counts();
    }
    // SAFETY: the layer is never unloaded, and the handler only stores to atomics. The search for the second name
    // begins beside the layer and finds the layer, which the dynamic loader then knows by that name too.
    unsafe {
        libc::pthread_atfork(None, None, Some(in_child));
        libc::dlopen(c"libcuda.so".as_ptr(), libc::RTLD_LAZY | libc::RTLD_NOLOAD);
        libc::dlerror();
    }
    std::panic::set_hook(Box::new(|panic| say(&format!("a fault in the layer itself: {panic}"))));
    if settings().checked.is_some() && log::set_logger(&Warnings).is_ok() {
        log::set_max_level(log::LevelFilter::Warn);
    }
    if is_first_checked()
        && let Ok(kept) = std::io::stderr().as_fd().try_clone_to_owned().map(File::from)
        && let Ok(metadata) = kept.metadata()
    {
        _ = KEPT_STDERR.set((kept, metadata.ino()));
    }
}

fn is_first_checked() -> bool {
    settings().checked == Some(std::process::id())
}

/// Frees nothing: GL and the driver may be gone, or in use on other threads.
extern "C" fn on_exit() {
    _ = catch_unwind(|| {
        let program = || {
            let name = std::fs::read_to_string("/proc/self/comm").unwrap_or_default();
            format!("{} (process {})", name.trim(), std::process::id())
        };
        if !REACHED.load(Relaxed) && !is_forked() && is_driver_in_use() {
            say(&format!(
                "nothing was intercepted in {}: it loaded the driver by a path of its own, behind the layer's back. \
                 Have it load libcuda.so.1 by that name alone",
                program()
            ));
        } else if let Some(summary) = check::summary() {
            say(&format!("{}: {summary}", program()));
        } else if is_first_checked() {
            say(&format!("nothing was intercepted in {}: it made no CUDA-GL interop call itself", program()));
        }
    });
}

/// Whether the driver behind the layer has been started, or another has been loaded.
fn is_driver_in_use() -> bool {
    unsafe extern "C" fn count(library: *mut libc::dl_phdr_info, _: usize, found: *mut c_void) -> c_int {
        // SAFETY: the loader describes a library, whose name is null or a C string, and `found` is `drivers` below.
        unsafe {
            if !(*library).dlpi_name.is_null() {
                let file = CStr::from_ptr((*library).dlpi_name).to_bytes().rsplit(|&byte| byte == b'/').next();
                *found.cast::<u32>() += u32::from(file.is_some_and(|file| file.starts_with(b"libcuda.so")));
            }
        }
        0
    }
    let mut drivers = 0u32;
    // SAFETY: the first call is given what `count` expects. The second writes one number and starts nothing, and the
    // driver's destructors run after ours, since we depend on it.
    let started = unsafe {
        libc::dl_iterate_phdr(Some(count), (&raw mut drivers).cast());
        matches!(driver::code(driver::cuDeviceGetCount(&mut 0)), 0 | DEINITIALIZED)
    };
    // The layer is one of them.
    started || drivers > 1
}
