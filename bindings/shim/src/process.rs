//! The layer's life in a process: loading, the wrapper around every entry point, forking, and the report at exit.

use std::cell::Cell;
use std::ffi::{CStr, c_int, c_void};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use crate::failure::{Code, DEINITIALIZED, Failure, Result, UNKNOWN};
use crate::output::{self, Warnings, print_message};
use crate::settings::settings;
use crate::{check, driver};

/// Whether any call has come through the layer.
static REACHED: AtomicBool = AtomicBool::new(false);
static FORKED: AtomicBool = AtomicBool::new(false);

/// Whether this process was forked from another, and has not started a new program since.
fn is_forked() -> bool {
    FORKED.load(Relaxed)
}

/// Runs an entry point. A call from the program runs `emulated`. A nested call runs `in_driver`: glshare and the driver
/// also see the layer as libcuda, so they call it while it is at work.
pub fn enter(function: &str, emulated: impl FnOnce() -> Result, in_driver: impl FnOnce() -> Result) -> Code {
    thread_local!(static INSIDE: Cell<bool> = const { Cell::new(false) });
    if INSIDE.replace(true) {
        return driver::code(in_driver());
    }
    REACHED.store(true, Relaxed);
    let result = catch_unwind(AssertUnwindSafe(emulated)).unwrap_or(Err(UNKNOWN.into()));
    INSIDE.set(false);
    if let Err(Failure { code, reason: Some(reason) }) = &result {
        print_message(&format!("{function} gives error {code}: {reason}"));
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
    // SAFETY: the layer is never unloaded, and the fork handler only stores to atomics. The `dlopen` loads nothing: it
    // finds the layer under the name libcuda.so, so that the dynamic loader knows it by that name too.
    unsafe {
        libc::pthread_atfork(None, None, Some(in_child));
        libc::dlopen(c"libcuda.so".as_ptr(), libc::RTLD_LAZY | libc::RTLD_NOLOAD);
        libc::dlerror();
    }
    std::panic::set_hook(Box::new(|panic| {
        print_message(&format!("a fault in the layer itself, please report it: {panic}"))
    }));
    if settings().checked.is_some() && log::set_logger(&Warnings).is_ok() {
        log::set_max_level(log::LevelFilter::Warn);
    }
    if is_first_checked() {
        output::keep_stderr();
    }
}

/// Whether this is the very process that `glshare run --check` started.
fn is_first_checked() -> bool {
    settings().checked == Some(std::process::id())
}

/// Prints the exit report. It frees nothing, because GL and the driver may be gone, or in use on other threads.
extern "C" fn on_exit() {
    _ = catch_unwind(|| {
        let program = || {
            let name = std::fs::read_to_string("/proc/self/comm").unwrap_or_default();
            format!("{} (process {})", name.trim(), std::process::id())
        };
        if !REACHED.load(Relaxed) && !is_forked() && is_driver_in_use() {
            print_message(&format!(
                "nothing was intercepted in {}: it loaded the driver by a path of its own, behind the layer's back. \
                 Have it load libcuda.so.1 by that name alone",
                program()
            ));
        } else if let Some(summary) = check::summary() {
            print_message(&format!("{}: {summary}", program()));
        } else if is_first_checked() {
            print_message(&format!("nothing was intercepted in {}: it made no CUDA-GL interop call itself", program()));
        }
    });
}

/// Whether the real driver has been initialised, or the program has loaded a second copy of it.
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
    // SAFETY: `count` is given the `u32` that it expects. `cuDeviceGetCount` writes one number and does not initialise
    // the driver. The driver's destructors have not run yet, because the layer depends on it.
    let started = unsafe {
        libc::dl_iterate_phdr(Some(count), (&raw mut drivers).cast());
        matches!(driver::code(driver::cuDeviceGetCount(&mut 0)), 0 | DEINITIALIZED)
    };
    // The layer itself has the driver's name, and so counts as one.
    started || drivers > 1
}
