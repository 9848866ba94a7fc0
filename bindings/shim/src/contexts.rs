//! The calls that concern contexts: the GL context guard, the choice of a GPU for GL, and the clean-up of staged
//! resources when their CUDA context ends.

use std::ffi::c_int;

use crate::check;
use crate::driver::{self, Handle, Out, answer};
use crate::failure::{
    Code, INVALID_GRAPHICS_CONTEXT, INVALID_VALUE, NO_DEVICE, NOT_SUPPORTED, OPERATING_SYSTEM, Result, UNKNOWN, require,
};
use crate::gl::{self, Current};
use crate::registry::{self, Registry};
use crate::settings::settings;

/// Checks that a GL context is current. Every call that needs GL starts with this, because some drivers crash
/// without one.
pub fn guard() -> Result<Current> {
    check::note_interop_call();
    gl::current()
}

/// Whether the layer should stage an object after the driver returned `code`. With a GL context current, these codes
/// can mean that the driver cannot share with that context.
pub fn should_stage(code: Code) -> bool {
    matches!(code, OPERATING_SYSTEM | UNKNOWN | INVALID_GRAPHICS_CONTEXT | NOT_SUPPORTED | NO_DEVICE)
        && !settings().never_stage
}

/// Calls the driver, and runs `emulated` instead if the driver cannot share with the current GL context.
pub fn in_driver_or(in_driver: impl FnOnce() -> Result, emulated: impl FnOnce() -> Result) -> Result {
    guard()?;
    in_driver().or_else(|failure| if should_stage(failure.code) { emulated() } else { Err(failure) })
}

/// Emulates `cuGLGetDevices`. Staging works with any GPU, so the answer is the program's current GPU, or else GPU 0.
pub fn gl_devices(count: Out<u32>, devices: Out<c_int>, capacity: u32, list: u32) -> Result {
    require((1..=3).contains(&list), INVALID_VALUE)?;
    // SAFETY: each call writes one device.
    let device = answer(|device| unsafe {
        if driver::current_context().is_ok() { driver::cuCtxGetDevice(device) } else { driver::cuDeviceGet(device, 0) }
    })?;
    if capacity > 0 {
        devices.required()?.set(device);
    }
    count.required().map(|count| count.set(1))
}

fn is_primary_active(device: c_int) -> Result<bool> {
    // SAFETY: the call writes two numbers.
    answer(|active| unsafe { driver::cuDevicePrimaryCtxGetState(device, &mut 0, active) }).map(|active| active != 0)
}

fn active_primary(device: c_int) -> Option<Handle> {
    is_primary_active(device).ok().filter(|&active| active)?;
    // SAFETY: the primary context is already active, so retaining and at once releasing it changes nothing.
    answer(|context| unsafe {
        driver::cuDevicePrimaryCtxRetain(context, device)?;
        driver::cuDevicePrimaryCtxRelease_v2(device)
    })
    .ok()
}

impl Registry {
    /// Frees the resources and devices of a context that is about to be destroyed.
    fn free_context(&mut self, context: Handle) {
        self.resources.retain(|_, resource| resource.cuda_context != context);
        self.devices.remove(context).for_each(drop);
    }

    /// Leaks the resources and devices of a context that is already gone. Freeing them would give the driver stale
    /// handles.
    pub fn forget_context(&mut self, context: Handle) {
        self.resources.extract_if(.., |_, resource| resource.cuda_context == context).for_each(std::mem::forget);
        self.devices.remove(context).for_each(std::mem::forget);
    }
}

pub fn destroy(context: Handle, in_driver: impl FnOnce() -> Result) -> Result {
    if let Some(mut registry) = registry::lock_if_used() {
        registry.free_context(context);
    }
    in_driver()
}

pub fn reset_primary(device: c_int, in_driver: impl FnOnce() -> Result) -> Result {
    if let Some(mut registry) = registry::lock_if_used()
        && let Some(context) = active_primary(device)
    {
        registry.free_context(context);
    }
    in_driver()
}

/// Releases a primary context. Whether that destroys it is known only afterwards, so its resources can only be leaked.
pub fn release_primary(device: c_int, in_driver: impl FnOnce() -> Result) -> Result {
    let Some(mut registry) = registry::lock_if_used() else { return in_driver() };
    let context = active_primary(device);
    let result = in_driver();
    if let Some(context) = context.filter(|_| matches!(is_primary_active(device), Ok(false))) {
        registry.forget_context(context);
    }
    result
}
