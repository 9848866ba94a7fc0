//! A GL context with no window.

use std::ffi::{CStr, c_char, c_void};

use glshare::ffi::AnyHeadless as Headless;

use crate::arguments::Out;
use crate::handles::{self, Held};
use crate::status::{call, glshare_status, invalid};

pub struct glshare_headless_opaque;
/// A GL context that needs no display.
pub type glshare_headless = *mut glshare_headless_opaque;

impl Held for Headless {
    type Opaque = glshare_headless_opaque;
    const NAME: &str = "glshare_headless";
}

/// Makes a core-profile EGL context and makes it current: on an NVIDIA GPU, else another GPU, else in software.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn glshare_headless_create(headless: *mut glshare_headless) -> glshare_status {
    // SAFETY: the caller's contract.
    call(|| unsafe { Out::new(headless, "headless") }?.set(handles::insert(Headless::new()?)))
}

/// Makes the context current again, after another one was.
#[unsafe(no_mangle)]
pub extern "C" fn glshare_headless_make_current(headless: glshare_headless) -> glshare_status {
    call(|| handles::with(headless, |headless: &mut Headless| Ok(headless.make_current()?)))
}

/// The address of a GL function, for a loader. EGL may give one for a name that it does not know.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn glshare_headless_proc_address(
    headless: glshare_headless,
    name: *const c_char,
    address: *mut *mut c_void,
) -> glshare_status {
    call(|| {
        if name.is_null() {
            return Err(invalid!("`name` is null"));
        }
        // SAFETY: the caller's contract.
        let (name, address) = unsafe { (CStr::from_ptr(name).to_string_lossy(), Out::new(address, "address")?) };
        handles::with(headless, |headless: &mut Headless| address.set(headless.gl().proc_address(&name).cast_mut()))
    })
}

/// The context itself ends with the last handle that was made on it.
#[unsafe(no_mangle)]
pub extern "C" fn glshare_headless_destroy(headless: glshare_headless) -> glshare_status {
    call(|| handles::destroy::<Headless>(headless))
}
