//! The layer's life in a process: loading, each call's way in, forking, printing and exit.

use std::cell::Cell;
use std::ffi::{CStr, c_int, c_void};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use crate::failure::{Code, DEINITIALIZED, Failure, Result, UNKNOWN};
use crate::output::{self, Warnings, say};
use crate::settings::settings;
use crate::{check, driver};

/// Whether any call has come through the layer.
static REACHED: AtomicBool = AtomicBool::new(false);
static FORKED: AtomicBool = AtomicBool::new(false);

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
    if is_first_checked() {
        output::keep_stderr();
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
