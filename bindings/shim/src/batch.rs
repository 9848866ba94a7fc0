//! Maps and unmaps a batch of resources. A batch may mix staged resources, which the layer handles, with resources that
//! the driver handles. Either the whole batch is mapped, or none of it is.

use glshare::ErrorKind;
use glshare::ffi::AnyDevice;

use crate::check;
use crate::driver::{self, Handle};
use crate::failure::{ALREADY_MAPPED, INVALID_VALUE, NOT_MAPPED, Result, require};
use crate::gl::Current;
use crate::graphics::{guard_resources, live_context};
use crate::registry::{self, Registry, is_staged};
use crate::staged::Staged;

/// Lets `--check` examine resources that are about to be mapped.
pub fn watch(gl: Current, handles: &[Handle]) -> Result {
    if check::is_on() {
        let registry = &mut *registry::lock()?;
        for handle in handles {
            if let Some(watch) = registry.resources.get_mut(handle).and_then(|resource| resource.watch.as_mut()) {
                watch.before_map(gl);
            }
        }
    }
    Ok(())
}

pub fn map(handles: &[Handle], stream: Handle) -> Result {
    let gl = guard_resources(handles)?;
    gl.map_or(Ok(()), |gl| watch(gl, handles))?;
    check::MAPS.time(|| {
        let Some(gl) = gl.filter(|_| handles.iter().copied().any(is_staged)) else {
            return map_in_driver(handles, stream);
        };
        let registry = &mut *registry::lock()?;
        let (mut batch, driver_handles) = Batch::split(registry, handles, false)?;
        driver_handles.as_deref().map_or(Ok(()), |rest| map_in_driver(rest, stream))?;
        batch.map(gl, stream).inspect_err(|_| _ = driver_handles.map(|rest| unmap_in_driver(&rest, stream)))
    })
}

pub fn unmap(handles: &[Handle], stream: Handle) -> Result {
    guard_resources(handles)?;
    check::UNMAPS.time(|| {
        if !handles.iter().copied().any(is_staged) {
            return unmap_in_driver(handles, stream);
        }
        let registry = &mut *registry::lock()?;
        let (mut batch, driver_handles) = Batch::split(registry, handles, true)?;
        driver_handles.map_or(Ok(()), |rest| unmap_in_driver(&rest, stream))?;
        batch.unmap(stream)
    })
}

fn map_in_driver(handles: &[Handle], stream: Handle) -> Result {
    // SAFETY: the program passed these handles and this stream to the driver's own API, and any GL resource among them
    // has passed the context guard.
    unsafe { driver::cuGraphicsMapResources(handles.len() as u32, handles.as_ptr(), stream) }
}

fn unmap_in_driver(handles: &[Handle], stream: Handle) -> Result {
    // SAFETY: as in `map_in_driver`: the arguments are the program's own, and the context guard has passed.
    unsafe { driver::cuGraphicsUnmapResources(handles.len() as u32, handles.as_ptr(), stream) }
}

/// The staged resources of one call. They are all different, and were registered in the current CUDA and GL contexts.
struct Batch<'a> {
    registry: &'a mut Registry,
    handles: Vec<Handle>,
    device: AnyDevice,
}

impl<'a> Batch<'a> {
    /// Splits the handles into a checked batch of staged resources, and the driver's handles if there are any. At least
    /// one handle must be staged. `mapped` is the state that every staged resource must be in.
    fn split(registry: &'a mut Registry, all: &[Handle], mapped: bool) -> Result<(Self, Option<Vec<Handle>>)> {
        let (mut handles, driver_handles): (Vec<_>, Vec<_>) = all.iter().partition(|&&handle| is_staged(handle));
        let context = live_context(registry)?;
        for &handle in &handles {
            let staged = registry.staged(handle)?;
            staged.check_contexts(context)?;
            require(staged.is_mapped() == mapped, if mapped { NOT_MAPPED } else { ALREADY_MAPPED })?;
        }
        handles.sort_unstable();
        require(handles.windows(2).all(|pair| pair[0] != pair[1]), INVALID_VALUE)?;
        let device = registry.staged(handles[0])?.device.clone();
        Ok((
            Self { registry, handles, device },
            Some(driver_handles).filter(|driver_handles| !driver_handles.is_empty()),
        ))
    }

    fn each(&mut self, mut step: impl FnMut(&mut Staged) -> Result) -> Result {
        self.handles.iter().try_for_each(|&handle| step(self.registry.staged(handle)?))
    }

    /// Maps the batch for the device, or with `to_device` false unmaps it.
    fn hand_off(&mut self, stream: Handle, to_device: bool) -> glshare::Result<()> {
        let device = self.device.clone();
        // SAFETY: the program keeps its stream alive for the call, and nothing here uses it later.
        let stream = unsafe { device.stream(stream) };
        let Self { registry, handles, .. } = self;
        let wanted = registry.resources.iter_mut().filter(|(handle, _)| handles.binary_search(handle).is_ok());
        let objects = wanted.filter_map(|(_, resource)| resource.staged.as_mut()).map(Staged::for_batch);
        if to_device {
            device.acquire(stream, objects)
        } else {
            device.release(stream, objects.map(|(object, _)| object))
        }
    }

    fn map(&mut self, gl: Current, stream: Handle) -> Result {
        match self.hand_off(stream, true) {
            Err(error) if error.kind() == ErrorKind::ObjectChanged => {
                self.each(|staged| staged.follow_changes(gl, stream))?;
                self.hand_off(stream, true)
            }
            acquired => acquired,
        }?;
        self.each(|staged| staged.after_map(stream)).inspect_err(|_| _ = self.hand_off(stream, false))
    }

    fn unmap(&mut self, stream: Handle) -> Result {
        self.each(|staged| staged.before_unmap(stream))?;
        Ok(self.hand_off(stream, false)?)
    }
}
