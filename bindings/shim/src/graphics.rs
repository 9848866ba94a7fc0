//! Registers, unregisters and queries one graphics resource. Each call goes either to the driver or to `staged`.

use std::sync::Once;

use glshare::ffi::is_current;

use crate::check::{self, Watch};
use crate::contexts::{guard, should_stage};
use crate::driver::{self, Handle, Out, answer};
use crate::failure::*;
use crate::gl::{self, BUFFER, Current, Name};
use crate::output::print_message;
use crate::registry::{self, Registry, Resource, is_staged};
use crate::settings::settings;
use crate::staged::Staged;

/// The context guard for calls that also accept EGL and VDPAU resources, which need no GL context. It gives `None` if
/// no context is current and none of the handles is a GL resource.
pub fn guard_resources(handles: &[Handle]) -> Result<Option<Current>> {
    gl::current().map(Some).or_else(|failure| {
        let registry = registry::lock_if_used();
        let is_gl = |handle: &Handle| {
            is_staged(*handle) || registry.as_ref().is_some_and(|registry| registry.resources.contains_key(handle))
        };
        if handles.iter().any(is_gl) { Err(failure) } else { Ok(None) }
    })
}

/// The current CUDA context. If it was reset without the layer seeing that, its old resources are forgotten first.
pub fn live_context(registry: &mut Registry) -> Result<Handle> {
    let context = driver::current_context()?;
    if registry.devices.was_reset(context) {
        registry.forget_context(context);
    }
    Ok(context)
}

pub fn register_image(out: Out<Handle>, name: u32, target: u32, flags: u32) -> Result {
    guard()?;
    // The layer uses this target to mean "a buffer", so an image must not have it.
    require(target != BUFFER, INVALID_VALUE)?;
    register(out, Name { name, target }, flags)
}

pub fn register(out: Out<Handle>, object: Name, flags: u32) -> Result {
    let (gl, out) = (guard()?, out.required()?);
    // SAFETY: a GL context is current, and the call writes one handle.
    let in_driver = |handle: &mut Handle| unsafe {
        match object.target {
            BUFFER => driver::cuGraphicsGLRegisterBuffer(handle, object.name, flags),
            target => driver::cuGraphicsGLRegisterImage(handle, object.name, target, flags),
        }
    };
    add(gl, object, flags, None, || answer(in_driver).map(Some)).map(|handle| out.set(handle))
}

/// Registers an object with the driver, or stages it if the driver cannot share. `in_driver` gives the driver's handle,
/// or `None` for the legacy calls that have no handles.
pub fn add(
    gl: Current,
    object: Name,
    flags: u32,
    buffer_object: Option<u32>,
    in_driver: impl FnOnce() -> Result<Option<Handle>>,
) -> Result<Handle> {
    check::REGISTRATIONS.time(|| {
        let (accepted, refusal) = match (!settings().always_stage).then(in_driver) {
            Some(Err(failure)) if should_stage(failure.code) => (None, Some(failure.code)),
            result => (result.transpose()?, None),
        };
        let registry = &mut *registry::lock()?;
        let cuda_context = live_context(registry)?;
        let (handle, staged) = match accepted {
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

/// Tells the user, once, that frames are copied. Without a `refusal` from the driver, the user asked for staging.
fn announce(staged: &Staged, refusal: Option<Code>) {
    static ANNOUNCED: Once = Once::new();
    check::note_staged();
    if let Some(code) = refusal {
        let (renderer, gpu) = (staged.device.gl().renderer(), staged.device.name());
        ANNOUNCED.call_once(|| {
            print_message(&format!(
                "GL runs on \"{renderer}\", CUDA on \"{gpu}\", and the driver cannot share between them \
                 (error {code}): frames are staged through host memory. `glshare doctor` says how to get zero copy"
            ));
        });
    }
}

pub fn unregister(handle: Handle, in_driver: impl FnOnce() -> Result) -> Result {
    guard_resources(&[handle])?;
    if is_staged(handle) { unregister_staged(handle) } else { unregister_in_driver(handle, in_driver) }
}

pub fn unregister_staged(handle: Handle) -> Result {
    let registry = &mut *registry::lock()?;
    // The error is ignored: it only means that no context is current, and freeing a resource needs none.
    _ = live_context(registry);
    let staged = registry.staged(handle)?;
    let result =
        if staged.is_mapped() && is_current(staged.device.gl()) { staged.unmap_before_unregister() } else { Ok(()) };
    registry.remove(handle);
    result
}

pub fn unregister_in_driver(handle: Handle, in_driver: impl FnOnce() -> Result) -> Result {
    // The lock is held across the call, because the driver may give the freed handle to another thread at once.
    let Some(mut registry) = registry::lock_if_used() else { return in_driver() };
    in_driver()?;
    registry.remove(handle);
    Ok(())
}

/// Runs `emulated` on a staged resource, and `in_driver` for any other. These calls need no GL context.
pub fn on_resource(
    handle: Handle,
    emulated: impl FnOnce(&mut Staged) -> Result,
    in_driver: impl FnOnce() -> Result,
) -> Result {
    if is_staged(handle) { emulated(registry::lock()?.staged(handle)?) } else { in_driver() }
}

pub fn mapped_pointer(pointer: Out<u64>, size: Out<usize>, handle: Handle) -> Result {
    let emulated = |staged: &mut Staged| {
        let (start, bytes) = staged.pointer()?;
        pointer.set(start);
        size.set(bytes);
        Ok(())
    };
    // SAFETY: the program passed these same arguments to the driver's function.
    on_resource(handle, emulated, || unsafe { driver::cuGraphicsResourceGetMappedPointer_v2(pointer, size, handle) })
}
