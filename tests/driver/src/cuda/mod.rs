//! libcuda's entry points. Each goes through one of the three wrappers here.

mod array;
mod buffer_object;
mod context;
mod copy;
mod device;
mod egl;
mod event;
mod external;
mod graphics;
mod kernel;
mod lookup;
mod memory;
mod module;
mod stream;
mod texture;

use crate::driver::{Driver, enter};
use crate::fault::{Code, NO_DEVICE, NOT_INITIALIZED, Result, STUB_LIBRARY, is_sticky};
use crate::options::OPTIONS;

pub use lookup::has_function;

/// A call that tests cannot make fail.
fn reliable(function: &'static str, body: impl FnOnce(&mut Driver) -> Result) -> Code {
    enter(function, |d| match function {
        _ if OPTIONS.stub => Err(STUB_LIBRARY.into()),
        "cuDriverGetVersion" | "cuGetErrorName" | "cuGetErrorString" | "cuGetProcAddress" => body(d),
        "cuInit" if OPTIONS.no_devices => Err(NO_DEVICE.into()),
        _ if d.cuda_initialised || function == "cuInit" => d.check_no_capture(function).and_then(|()| body(d)),
        _ => Err(NOT_INITIALIZED.into()),
    })
}

/// A call that tests can make fail, and that does nothing in a poisoned context.
fn call(function: &'static str, body: impl FnOnce(&mut Driver) -> Result) -> Code {
    reliable(function, |d| {
        let Some(code) = d.injected_failure() else { return body(d) };
        if is_sticky(code) {
            d.poison_current_context(code);
        }
        Err(code.into())
    })
}

/// A call that frees something. In a poisoned context it still does, and then returns the sticky error.
fn release(function: &'static str, body: impl FnOnce(&mut Driver) -> Result) -> Code {
    reliable(function, |d| {
        body(d)?;
        d.check_poison(d.context()?)
    })
}
