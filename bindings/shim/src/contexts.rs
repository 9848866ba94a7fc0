//! CUDA contexts: which GPU goes with GL, and what happens to resources when their context ends.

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

/// Whether this answer, with a GL context current, may mean that the driver cannot share with it.
pub fn calls_for_staging(code: Code) -> bool {
    matches!(code, OPERATING_SYSTEM | UNKNOWN | INVALID_GRAPHICS_CONTEXT | NOT_SUPPORTED | NO_DEVICE)
        && !settings().never_stage
}

/// The driver's answer, or `ours` if it cannot share with the current GL context.
pub fn theirs_or(theirs: impl FnOnce() -> Result, ours: impl FnOnce() -> Result) -> Result {
    guard()?;
    theirs().or_else(|failure| if calls_for_staging(failure.code) { ours() } else { Err(failure) })
}

/// Staging works with any GPU, so this names the one that the program is using, or else the first.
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
    // SAFETY: the context is active, so one more reference, given up at once, changes nothing.
    answer(|context| unsafe {
        driver::cuDevicePrimaryCtxRetain(context, device)?;
        driver::cuDevicePrimaryCtxRelease_v2(device)
    })
    .ok()
}

impl Registry {
    /// Frees what lives in a context that is about to end.
    fn free_context(&mut self, context: Handle) {
        self.resources.retain(|_, resource| resource.cuda_context != context);
        self.devices.remove(context).for_each(drop);
    }

    /// Lets go of what lived in a context that has ended. Freeing it would give the driver stale handles.
    pub fn forget_context(&mut self, context: Handle) {
        self.resources.extract_if(.., |_, resource| resource.cuda_context == context).for_each(std::mem::forget);
        self.devices.remove(context).for_each(std::mem::forget);
    }
}

pub fn destroy(context: Handle, theirs: impl FnOnce() -> Result) -> Result {
    if let Some(mut registry) = registry::lock_if_used() {
        registry.free_context(context);
    }
    theirs()
}

pub fn reset_primary(device: c_int, theirs: impl FnOnce() -> Result) -> Result {
    if let Some(mut registry) = registry::lock_if_used()
        && let Some(context) = active_primary(device)
    {
        registry.free_context(context);
    }
    theirs()
}

/// Only afterwards can it be known whether the reference was the last.
pub fn release_primary(device: c_int, theirs: impl FnOnce() -> Result) -> Result {
    let Some(mut registry) = registry::lock_if_used() else { return theirs() };
    let context = active_primary(device);
    let result = theirs();
    if let Some(context) = context.filter(|_| matches!(is_primary_active(device), Ok(false))) {
        registry.forget_context(context);
    }
    result
}
