//! Asks EGL, GLX and WGL which context is current, and whether one still exists. A library that the app has not loaded is never loaded here.

/// Declares a table of a window system's functions, and `load`, which finds each of them by its name.
#[cfg(any(unix, feature = "headless"))]
macro_rules! functions {
    (struct $table:ident { $($name:ident($($argument:ty),*) -> $result:ty;)+ }) => {
        #[allow(non_snake_case)]
        struct $table {
            $($name: unsafe extern "system" fn($($argument),*) -> $result,)+
        }

        impl $table {
            /// # Safety
            /// `address` must give null, or the function of that name from a library that stays loaded.
            unsafe fn load(address: impl Fn(&str) -> *const std::ffi::c_void) -> Option<Self> {
                // SAFETY: the table has the signatures of the specification, and a null address becomes `None`.
                unsafe {
                    Some(Self {$(
                        $name: std::mem::transmute::<
                            *const std::ffi::c_void,
                            Option<unsafe extern "system" fn($($argument),*) -> $result>,
                        >(address(stringify!($name)))?,
                    )+})
                }
            }
        }
    };
}

#[cfg(all(windows, feature = "headless"))]
pub(super) use functions;

#[cfg(unix)]
pub(super) mod egl;
#[cfg(unix)]
pub(super) mod egl_known;
#[cfg(unix)]
mod glx;
#[cfg(unix)]
mod glx_known;
#[cfg(windows)]
pub(super) mod wgl;

use std::ffi::{CStr, c_void};
use std::sync::OnceLock;

use libloading::Library;

/// One of EGL, GLX and WGL.
pub(super) trait Platform: Sync {
    /// The calling thread's context, or 0.
    fn current_context(&self) -> usize;

    fn proc_address(&self, name: &CStr) -> *const c_void;

    /// Notes what it takes to find the current context again from any thread.
    fn remember_current(&'static self) -> Box<dyn KnownContext>;

    /// The OpenCL context property that takes this platform's display, and the current display.
    #[cfg_attr(not(feature = "opencl"), allow(dead_code))]
    fn current_display(&self) -> [usize; 2];
}

/// A context that was once current. It may have been destroyed since, and its display closed.
pub(super) trait KnownContext: Send + Sync {
    /// Whether a context with its handle exists. This is true if the window system cannot tell.
    fn exists(&self) -> bool;

    /// Runs `work` under a new context of the same driver, which shares with this one if `sharing` is set. It does
    /// nothing if no such context can be made. The calling thread must have no context of its own.
    fn with_temporary_context(&self, sharing: bool, work: &mut dyn FnMut());
}

/// The platform that has a context current on this thread.
pub(super) fn current() -> Option<&'static dyn Platform> {
    let platforms: &[fn() -> Option<&'static dyn Platform>] = &[
        #[cfg(unix)]
        || Some(egl::loaded()?),
        #[cfg(unix)]
        || Some(glx::loaded()?),
        #[cfg(windows)]
        || Some(wgl::loaded()?),
    ];
    // Looking for a library that is not loaded searches the disk, so the platforms already found are asked first.
    static FOUND: [OnceLock<&dyn Platform>; 2] = [const { OnceLock::new() }; 2];
    let found = FOUND.iter().filter_map(|found| found.get().copied());
    let searched =
        platforms.iter().zip(&FOUND).filter_map(|(loaded, found)| loaded().map(|it| *found.get_or_init(|| it)));
    found.chain(searched).find(|platform| platform.current_context() != 0)
}

/// Fills `cell` with the functions of the first library in `names` that the process has already loaded.
///
/// A library that was found is held for ever, so that its functions stay valid. An absence is not remembered, since
/// the app may load GL later.
fn find<T>(cell: &'static OnceLock<T>, names: &[&str], bind: fn(&Library) -> Option<T>) -> Option<&'static T> {
    cell.get().or_else(|| {
        let (library, table) = names.iter().filter_map(|name| already_loaded(name)).find_map(|library| {
            let table = bind(&library)?;
            Some((library, table))
        })?;
        std::mem::forget(library);
        Some(cell.get_or_init(|| table))
    })
}

#[cfg(unix)]
fn already_loaded(name: &str) -> Option<Library> {
    // SAFETY: with `RTLD_NOLOAD` nothing is loaded, so no initialiser runs.
    unsafe { libloading::os::unix::Library::open(Some(name), libc::RTLD_LAZY | libc::RTLD_NOLOAD) }.ok().map(Into::into)
}

#[cfg(windows)]
fn already_loaded(name: &str) -> Option<Library> {
    libloading::os::windows::Library::open_already_loaded(name).ok().map(Into::into)
}

/// # Safety
/// `F` must be the symbol's function type, and the library must stay loaded while the result is used.
unsafe fn function<F: Copy>(library: &Library, name: &str) -> Option<F> {
    // SAFETY: the caller guarantees the symbol's type, and keeps the library loaded.
    unsafe { library.get::<F>(name) }.ok().map(|symbol| *symbol)
}

/// The address of a library's symbol, or null.
#[cfg(any(unix, feature = "headless"))]
pub(super) fn address(library: &Library, name: &str) -> *const c_void {
    // SAFETY: the symbol is only read as an address.
    unsafe { function(library, name) }.unwrap_or(std::ptr::null())
}

/// Puts the window system's and GL's functions in the global symbol scope, for good. Returns whether GL's are there.
#[cfg(feature = "opencl")]
pub(crate) fn make_gl_symbols_global() -> bool {
    #[cfg(unix)]
    {
        let open = |name: &str, flags| {
            // SAFETY: these are the system's GL libraries, whose initialisers are harmless beside a current context.
            unsafe { libloading::os::unix::Library::open(Some(name), libc::RTLD_LAZY | libc::RTLD_GLOBAL | flags) }
                .map(std::mem::forget)
                .is_ok()
        };
        ["libEGL.so.1", "libGLX.so.0"].iter().for_each(|name| _ = open(name, libc::RTLD_NOLOAD));
        ["libGL.so.1", "libOpenGL.so.0", "libGLESv2.so.2"].iter().any(|name| open(name, 0))
    }
    #[cfg(not(unix))]
    true
}
