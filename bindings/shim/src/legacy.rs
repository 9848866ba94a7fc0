//! The buffer-object calls from before CUDA 3, which know a resource by its GL name. Each takes `theirs`, the driver's
//! own function, for a buffer that is not staged.

use crate::contexts::{guard, theirs_or};
use crate::driver::{self, Handle, LEGACY_STREAM, Out};
use crate::failure::{ALREADY_MAPPED, Failure, NOT_SUPPORTED, Result, require};
use crate::gl::{BUFFER, Name};
use crate::graphics::{self, live_context};
use crate::{batch, check, registry};

enum Found {
    Staged(Handle),
    /// The driver's, under a handle that only the registry knows.
    Theirs(Handle),
    Nothing,
}

fn find(name: u32) -> Result<Found> {
    guard()?;
    let registry = &mut *registry::lock()?;
    let wanted = (live_context(registry)?, Some(name));
    Ok(match registry.resources.iter().find(|(_, known)| (known.cuda_context, known.buffer_object) == wanted) {
        Some((&handle, resource)) if resource.staged.is_some() => Found::Staged(handle),
        Some((&handle, _)) => Found::Theirs(handle),
        None => Found::Nothing,
    })
}

pub fn init(theirs: impl FnOnce() -> Result) -> Result {
    theirs_or(theirs, || driver::current_context().map(drop))
}

pub fn register(name: u32, theirs: impl FnOnce() -> Result) -> Result {
    require(!matches!(find(name)?, Found::Staged(_)), ALREADY_MAPPED)?;
    graphics::add(guard()?, Name { name, target: BUFFER }, 0, Some(name), || theirs().map(|()| None)).map(drop)
}

pub fn unregister(name: u32, theirs: impl FnOnce() -> Result) -> Result {
    match find(name)? {
        Found::Staged(handle) => graphics::unregister_staged(handle),
        Found::Theirs(handle) => graphics::unregister_theirs(handle, theirs),
        Found::Nothing => theirs(),
    }
}

pub fn set_map_flags(name: u32, flags: u32, theirs: impl FnOnce() -> Result) -> Result {
    let Found::Staged(handle) = find(name)? else { return theirs() };
    registry::lock()?.staged(handle)?.set_map_flags(flags)
}

/// The calls that take no stream are ordered with every stream of the context.
fn on_stream(stream: Option<Handle>) -> Result<Handle> {
    // SAFETY: the call takes nothing.
    stream.map_or_else(|| unsafe { driver::cuCtxSynchronize() }.map(|()| LEGACY_STREAM), Ok)
}

pub fn map(
    (pointer, size): (Out<u64>, Out<usize>),
    name: u32,
    stream: Option<Handle>,
    theirs: impl FnOnce() -> Result,
) -> Result {
    match find(name)? {
        Found::Staged(handle) => {
            let pointer = pointer.required()?;
            batch::map(&[handle], stream.unwrap_or(LEGACY_STREAM))?;
            on_stream(stream).and_then(|_| graphics::mapped_pointer(pointer, size, handle))
        }
        Found::Theirs(handle) => batch::watch(guard()?, &[handle]).and_then(|()| check::MAPS.time(theirs)),
        Found::Nothing => theirs(),
    }
}

pub fn unmap(name: u32, stream: Option<Handle>, theirs: impl FnOnce() -> Result) -> Result {
    let Found::Staged(handle) = find(name)? else { return check::UNMAPS.time(theirs) };
    batch::unmap(&[handle], on_stream(stream)?)
}

/// For the calls from before CUDA 3.2.
pub fn map_narrow(name: u32, theirs: impl FnOnce() -> Result) -> Result {
    if matches!(find(name)?, Found::Staged(_)) { narrow_pointer() } else { theirs() }
}

pub fn narrow_pointer() -> Result {
    Err(Failure::new(NOT_SUPPORTED, "its pointer has only 32 bits: call the form whose name ends in _v2"))
}
