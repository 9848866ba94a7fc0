//! GL contexts, and the threads that they tie everything to.

use std::cell::Cell;
use std::sync::atomic::{AtomicUsize, Ordering};

use crate::sys::gl::Gl;
use crate::types::error::Result;

/// Whether this very context is current on the thread.
pub fn is_current(gl: &Gl) -> bool {
    gl.check().is_ok()
}

/// A number that no other thread ever has. `std::thread::current` would panic in a destructor that runs at exit.
pub fn this_thread() -> usize {
    static LAST: AtomicUsize = AtomicUsize::new(0);
    thread_local!(static NUMBER: Cell<usize> = const { Cell::new(0) });
    if NUMBER.get() == 0 {
        NUMBER.set(LAST.fetch_add(1, Ordering::Relaxed) + 1);
    }
    NUMBER.get()
}

/// `Headless` in a build that has it, and otherwise an error.
pub struct AnyHeadless {
    gl: Gl,
    make_current: Box<dyn Fn() -> Result<()>>,
}

impl AnyHeadless {
    /// Makes a context, and makes it current.
    pub fn new() -> Result<Self> {
        #[cfg(all(feature = "headless", unix))]
        return crate::sys::gl::Headless::new()
            .map(|context| Self { gl: context.gl().clone(), make_current: Box::new(move || context.make_current()) });
        #[cfg(not(all(feature = "headless", unix)))]
        Err(crate::types::error::error!(Unsupported, "a headless context needs EGL, which this system lacks"))
    }

    /// The context.
    pub fn gl(&self) -> &Gl {
        &self.gl
    }

    /// Makes it current again.
    pub fn make_current(&self) -> Result<()> {
        (self.make_current)()
    }
}
