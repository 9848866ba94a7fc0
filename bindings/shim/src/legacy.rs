//! The buffer-object calls from before CUDA 3, which identify a resource by its GL name. Each takes `in_driver`, the
//! driver's own function, and calls it for a buffer that is not staged.

use crate::contexts::{guard, in_driver_or};
use crate::driver::{self, Handle, LEGACY_STREAM, Out};
use crate::failure::{ALREADY_MAPPED, Failure, NOT_SUPPORTED, Result, require};
use crate::gl::{BUFFER, Name};
use crate::graphics::{self, live_context};
use crate::{batch, check, registry};

enum Found {
    Staged(Handle),
    /// The driver handles the buffer. The handle is only its key in the registry.
    InDriver(Handle),
    Nothing,
}

fn find(name: u32) -> Result<Found> {
    guard()?;
    let registry = &mut *registry::lock()?;
    let wanted = (live_context(registry)?, Some(name));
    Ok(match registry.resources.iter().find(|(_, known)| (known.cuda_context, known.buffer_object) == wanted) {
        Some((&handle, resource)) if resource.staged.is_some() => Found::Staged(handle),
        Some((&handle, _)) => Found::InDriver(handle),
        None => Found::Nothing,
    })
}

pub fn init(in_driver: impl FnOnce() -> Result) -> Result {
    in_driver_or(in_driver, || driver::current_context().map(drop))
}

pub fn register(name: u32, in_driver: impl FnOnce() -> Result) -> Result {
    require(!matches!(find(name)?, Found::Staged(_)), ALREADY_MAPPED)?;
    graphics::add(guard()?, Name { name, target: BUFFER }, 0, Some(name), || in_driver().map(|()| None)).map(drop)
}

pub fn unregister(name: u32, in_driver: impl FnOnce() -> Result) -> Result {
    match find(name)? {
        Found::Staged(handle) => graphics::unregister_staged(handle),
        Found::InDriver(handle) => graphics::unregister_in_driver(handle, in_driver),
        Found::Nothing => in_driver(),
    }
}

pub fn set_map_flags(name: u32, flags: u32, in_driver: impl FnOnce() -> Result) -> Result {
    let Found::Staged(handle) = find(name)? else { return in_driver() };
    registry::lock()?.staged(handle)?.set_map_flags(flags)
}

/// The stream to work on. The calls that take no stream are ordered with all streams, so this waits for the context.
fn on_stream(stream: Option<Handle>) -> Result<Handle> {
    // SAFETY: the call takes no arguments, and returns an error if no context is current.
    stream.map_or_else(|| unsafe { driver::cuCtxSynchronize() }.map(|()| LEGACY_STREAM), Ok)
}

pub fn map(
    (pointer, size): (Out<u64>, Out<usize>),
    name: u32,
    stream: Option<Handle>,
    in_driver: impl FnOnce() -> Result,
) -> Result {
    match find(name)? {
        Found::Staged(handle) => {
            let pointer = pointer.required()?;
            batch::map(&[handle], stream.unwrap_or(LEGACY_STREAM))?;
            on_stream(stream).and_then(|_| graphics::mapped_pointer(pointer, size, handle))
        }
        Found::InDriver(handle) => batch::watch(guard()?, &[handle]).and_then(|()| check::MAPS.time(in_driver)),
        Found::Nothing => in_driver(),
    }
}

pub fn unmap(name: u32, stream: Option<Handle>, in_driver: impl FnOnce() -> Result) -> Result {
    let Found::Staged(handle) = find(name)? else { return check::UNMAPS.time(in_driver) };
    batch::unmap(&[handle], on_stream(stream)?)
}

/// The map calls from before CUDA 3.2. Their pointers have 32 bits, which cannot address a staged buffer.
pub fn map_32_bit(name: u32, in_driver: impl FnOnce() -> Result) -> Result {
    if matches!(find(name)?, Found::Staged(_)) { refuse_32_bit_pointer() } else { in_driver() }
}

pub fn refuse_32_bit_pointer() -> Result {
    Err(Failure::new(NOT_SUPPORTED, "this function's pointer has only 32 bits: call the form whose name ends in _v2"))
}
