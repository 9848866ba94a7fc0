//! The driver's own graphics resources.

use crate::backend::{Api, Handle, Owned, Queue};
use crate::sys::gl::{Context, Current, GlObject};
use crate::types::error::{Result, report};

/// One object's registration. The core maps a whole batch of them in one call.
pub(crate) struct Registration {
    gl: Context,
    api: Api,
    pub(crate) handle: Handle,
    pub(crate) mapped: bool,
}

impl Registration {
    /// Registers the object and maps it once, since a driver may accept what it then fails to map, or maps wrongly.
    pub(crate) fn new(gl: Current<'_>, api: &Api, object: &GlObject, queue: Queue) -> Result<Self> {
        let handle = api.register(&gl, object)?;
        let mut this = Self { gl: gl.context(), api: api.clone(), handle, mapped: false };
        api.map(&gl, &[handle.raw], queue)?;
        this.mapped = true;
        api.check_mapped(api.mapped(handle, object)?, &object.shape())?;
        api.unmap(&gl, &[handle.raw], queue)?;
        this.mapped = false;
        // The next map is on another queue.
        api.finish(Some(queue)).map(|()| this)
    }
}

impl Drop for Registration {
    fn drop(&mut self) {
        let (api, handle, mapped) = (self.api.clone(), self.handle, self.mapped);
        self.gl.when_current(move |gl| {
            if mapped {
                // The queue that it was mapped on may be gone.
                let unmapped = api.create_queue().and_then(|(owner, queue)| {
                    let _owner = Owned::new(&api, owner);
                    api.unmap(gl, &[handle.raw], queue).and(api.finish(Some(queue)))
                });
                report("unmapping a dropped object", unmapped);
            }
            report("unregistering a dropped object", api.destroy(handle));
        });
    }
}
