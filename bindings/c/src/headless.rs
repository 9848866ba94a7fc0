//! The C functions for a GL context that needs no window.

use std::ffi::{CStr, c_char, c_void};

use glshare::ffi::AnyHeadless as Headless;

use crate::arguments::Out;
use crate::handles::{self, HandleType};
use crate::status::{call, glshare_status, invalid};

pub struct glshare_headless_opaque;
/// A GL context that needs no display.
pub type glshare_headless = *mut glshare_headless_opaque;

impl HandleType for Headless {
    type Opaque = glshare_headless_opaque;
    const NAME: &str = "glshare_headless";
}

/// Makes a core-profile context and makes it current. It is an EGL context on an NVIDIA GPU, else on another GPU, else
/// in software. On Windows it is a WGL context on the GPU that the system chooses.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn glshare_headless_create(headless: *mut glshare_headless) -> glshare_status {
    // SAFETY: the header requires `headless` to be writable.
    call(|| unsafe { Out::new(headless, "headless") }?.set(handles::insert(Headless::new()?)))
}

/// Makes the context current on this thread. Another thread that has it current must first let go of it.
#[unsafe(no_mangle)]
pub extern "C" fn glshare_headless_make_current(headless: glshare_headless) -> glshare_status {
    call(|| handles::with(headless, |headless: &mut Headless| Ok(headless.set_current(true)?)))
}

/// Lets go of the context if it is current on this thread, so that another thread can take it.
#[unsafe(no_mangle)]
pub extern "C" fn glshare_headless_make_not_current(headless: glshare_headless) -> glshare_status {
    call(|| handles::with(headless, |headless: &mut Headless| Ok(headless.set_current(false)?)))
}

/// Gives the address of a GL function, for a loader. EGL may give an address even for a name that it does not know.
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
        // SAFETY: `name` is not null, and the header requires it to be a C string and `address` to be writable.
        let (name, address) = unsafe { (CStr::from_ptr(name).to_string_lossy(), Out::new(address, "address")?) };
        handles::with(headless, |headless: &mut Headless| address.set(headless.gl().proc_address(&name).cast_mut()))
    })
}

/// Destroys the handle. The context itself lives until the last handle that was made on it is destroyed too.
#[unsafe(no_mangle)]
pub extern "C" fn glshare_headless_destroy(headless: glshare_headless) -> glshare_status {
    call(|| handles::destroy::<Headless>(headless))
}
