//! A slot whose halves are both on GL's thread, as those of a mapped object are.

use super::{DeviceHalf, GlHalf};
use crate::backend::Queue;
use crate::error::{Result, report};
use crate::gl::{Current, UploadCache};

#[derive(Clone, Copy, PartialEq, Eq)]
enum Holder {
    Gl,
    /// It has been given up, and the signal not yet waited for.
    Nobody,
    Device,
}

/// Both halves of a slot, on GL's thread. Each step does nothing unless the slot is where that step finds it.
pub(crate) struct Pair {
    device: DeviceHalf,
    gl: GlHalf,
    holder: Holder,
    /// The device has begun a use, and not ended it.
    owned: bool,
    uploads: UploadCache,
    /// GL may have written the object since `uploads` was last forgotten.
    written: bool,
}

impl Pair {
    pub(crate) fn new(gl: GlHalf, device: DeviceHalf, uploads: UploadCache) -> Self {
        Self { device, gl, holder: Holder::Gl, owned: false, uploads, written: false }
    }

    /// `written` is false if GL has only read it. Returns whether GL must now be flushed.
    pub(crate) fn gl_gives(&mut self, gl: Current<'_>, written: bool) -> bool {
        let held = self.holder == Holder::Gl;
        if held {
            self.gl.give(gl);
            self.written |= written;
            self.holder = Holder::Nobody;
        }
        held
    }

    /// If GL has not given it up, the device may only read it, beside GL.
    pub(crate) fn device_takes(&mut self, queue: Queue) -> Result<()> {
        if self.holder == Holder::Nobody {
            self.device.take(queue)?;
            self.holder = Holder::Device;
        }
        self.device.own(true, queue).map(|()| self.owned = true)
    }

    pub(crate) fn device_gives(&mut self, queue: Queue) -> Result<()> {
        let disowned = if std::mem::take(&mut self.owned) { self.device.own(false, queue) } else { Ok(()) };
        if self.holder != Holder::Device {
            return disowned;
        }
        self.holder = Holder::Nobody;
        disowned.and_then(|()| self.device.give(queue)).inspect_err(|_| {
            // GL must not wait for a signal that was never submitted, so the host waits in its place.
            self.holder = Holder::Gl;
            report("waiting in place of a failed signal", self.device.api.finish(Some(queue)));
        })
    }

    pub(crate) fn gl_takes(&mut self, gl: Current<'_>) {
        if self.holder == Holder::Nobody {
            self.gl.take(gl);
            if std::mem::take(&mut self.written) {
                self.uploads.forget(gl);
            }
            self.holder = Holder::Gl;
        }
    }
}
