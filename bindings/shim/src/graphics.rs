//! The calls on one graphics resource: each goes to the driver, or to `staged`.

use std::sync::Once;

use glshare::Device;
use glshare::ffi::is_current;

use crate::check::{self, Watch};
use crate::contexts::{calls_for_staging, guard};
use crate::driver::{self, Handle, Out, answer};
use crate::failure::*;
use crate::gl::{self, BUFFER, Current, Name};
use crate::output::say;
use crate::registry::{self, Registry, Resource, is_staged};
use crate::settings::settings;
use crate::staged::Staged;

/// The guard for calls that also take the resources of EGL and VDPAU, which need no GL context.
pub fn guard_resources(handles: &[Handle]) -> Result<Option<Current>> {
    gl::current().map(Some).or_else(|failure| {
        let registry = registry::lock_if_used();
        let is_gl = |handle: &Handle| {
            is_staged(*handle) || registry.as_ref().is_some_and(|registry| registry.resources.contains_key(handle))
        };
        if handles.iter().any(is_gl) { Err(failure) } else { Ok(None) }
    })
}

/// The current CUDA context, once what belonged to an earlier life of it is gone.
pub fn live_context(registry: &mut Registry) -> Result<Handle> {
    let context = driver::current_context()?;
    if registry.devices.has_outlived(context) {
        registry.forget_context(context);
    }
    Ok(context)
}

pub fn register_image(out: Out<Handle>, name: u32, target: u32, flags: u32) -> Result {
    guard()?;
    // The layer knows buffers by this target.
    require(target != BUFFER, INVALID_VALUE)?;
    register(out, Name { name, target }, flags)
}

pub fn register(out: Out<Handle>, object: Name, flags: u32) -> Result {
    let (gl, out) = (guard()?, out.required()?);
    // SAFETY: a GL context is current, and the call writes one handle.
    let theirs = |handle: &mut Handle| unsafe {
        match object.target {
            BUFFER => driver::cuGraphicsGLRegisterBuffer(handle, object.name, flags),
            target => driver::cuGraphicsGLRegisterImage(handle, object.name, target, flags),
        }
    };
    add(gl, object, flags, None, || answer(theirs).map(Some)).map(|handle| out.set(handle))
}

/// Registers an object through `theirs`, which gives the driver's handle if there is one, or else stages it.
pub fn add(
    gl: Current,
    object: Name,
    flags: u32,
    buffer_object: Option<u32>,
    theirs: impl FnOnce() -> Result<Option<Handle>>,
) -> Result<Handle> {
    check::REGISTRATIONS.time(|| {
        let (theirs, refusal) = match (!settings().always_stage).then(theirs) {
            Some(Err(failure)) if calls_for_staging(failure.code) => (None, Some(failure.code)),
            theirs => (theirs.transpose()?, None),
        };
        let registry = &mut *registry::lock()?;
        let cuda_context = live_context(registry)?;
        let (handle, staged) = match theirs {
            Some(handle) => (handle.unwrap_or_else(|| registry.new_handle()), None),
            None => {
                require(object.target == BUFFER || gl::image_target(object.target).is_some(), INVALID_VALUE)?;
                let staged =
                    Staged::register(registry.devices.get(cuda_context, gl)?, cuda_context, gl, object, flags)?;
                announce(&staged, refusal);
                (registry.new_handle(), Some(staged))
            }
        };
        let watch = check::is_on().then(|| Watch::new(gl, object));
        registry.resources.insert(handle, Resource { cuda_context, buffer_object, watch, staged });
        Ok(handle)
    })
}

/// Says once that frames are copied, unless the user has asked for that.
fn announce(staged: &Staged, refusal: Option<Code>) {
    static ANNOUNCED: Once = Once::new();
    check::note_staged();
    if let Some(code) = refusal {
        let (renderer, gpu) = (staged.device.gl().renderer(), staged.device.name());
        ANNOUNCED.call_once(|| {
            say(&format!(
                "GL runs on \"{renderer}\", CUDA on \"{gpu}\", and the driver cannot share between them \
                 (error {code}): frames are staged through host memory. `glshare doctor` says how to get zero copy"
            ));
        });
    }
}

pub fn unregister(handle: Handle, theirs: impl FnOnce() -> Result) -> Result {
    guard_resources(&[handle])?;
    if is_staged(handle) { unregister_staged(handle) } else { unregister_theirs(handle, theirs) }
}

pub fn unregister_staged(handle: Handle) -> Result {
    let registry = &mut *registry::lock()?;
    // This fails only without a current context, which freeing does not need.
    _ = live_context(registry);
    let staged = registry.staged(handle)?;
    let result = if staged.is_mapped() && is_current(staged.device.gl()) { staged.unmap_for_good() } else { Ok(()) };
    registry.remove(handle);
    result
}

pub fn unregister_theirs(handle: Handle, theirs: impl FnOnce() -> Result) -> Result {
    // The lock is held, since the driver may give the same handle to another thread as soon as it is free.
    let Some(mut registry) = registry::lock_if_used() else { return theirs() };
    theirs()?;
    registry.remove(handle);
    Ok(())
}

/// Runs `ours` on a staged resource, and `theirs` for any other. These calls need no GL context.
pub fn on_resource(
    handle: Handle,
    ours: impl FnOnce(&mut Staged) -> Result,
    theirs: impl FnOnce() -> Result,
) -> Result {
    if is_staged(handle) { ours(registry::lock()?.staged(handle)?) } else { theirs() }
}

pub fn mapped_pointer(pointer: Out<u64>, size: Out<usize>, handle: Handle) -> Result {
    let ours = |staged: &mut Staged| {
        let (start, bytes) = staged.pointer()?;
        pointer.set(start);
        size.set(bytes);
        Ok(())
    };
    // SAFETY: the arguments are the program's.
    on_resource(handle, ours, || unsafe { driver::cuGraphicsResourceGetMappedPointer_v2(pointer, size, handle) })
}
