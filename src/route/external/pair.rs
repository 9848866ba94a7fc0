//! Slots whose halves are both on GL's thread, as those of mapped objects are, and their passing in batches.

use super::{DeviceHalf, GlHalf};
use crate::backend::{Api, Handle, Queue};
use crate::sys::gl::{Current, Handover, UploadCache};
use crate::types::error::{Result, report};

#[derive(Clone, Copy, PartialEq, Eq)]
enum Holder {
    Gl,
    /// It has been given up, with its own baton or another's, and not yet taken.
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
}

/// Visits the same pairs in the same order on every call.
pub(crate) trait Pairs: FnMut(&mut dyn FnMut(&mut Pair)) {}

impl<F: FnMut(&mut dyn FnMut(&mut Pair))> Pairs for F {}

/// Passes many pairs with the baton of the first, since each signal and each wait holds up the GPU.
#[derive(Default)]
pub(crate) struct Convoy {
    /// What GL's next call covers, and the device's. These are kept for their capacity.
    objects: Handover,
    memories: Vec<Handle>,
}

impl Convoy {
    /// `written` is false if GL has only read them.
    pub(crate) fn gl_gives(&mut self, gl: Current<'_>, mut pairs: impl Pairs, written: bool) {
        self.objects.clear();
        pairs(&mut |pair| {
            if pair.holder == Holder::Gl {
                self.objects.add(&pair.gl.objects);
            }
        });
        let mut signalled = false;
        pairs(&mut |pair| {
            if pair.holder == Holder::Gl {
                if !std::mem::replace(&mut signalled, true) {
                    pair.gl.give_with(gl, &self.objects);
                }
                pair.written |= written;
                pair.holder = Holder::Nobody;
            }
        });
        if signalled {
            gl.flush();
        }
    }

    /// Pairs must be taken in the order in which they were given. One that GL has not given up, the device may only
    /// read, beside GL.
    pub(crate) fn device_takes(&mut self, api: &Api, mut pairs: impl Pairs, queue: Queue) -> Result<()> {
        let mut result = Ok(());
        self.memories.clear();
        pairs(&mut |pair| {
            if result.is_ok() && pair.holder == Holder::Nobody {
                result = pair.device.take(queue).map(|_| pair.holder = Holder::Device);
            }
            self.memories.extend(&pair.device.memories);
        });
        result.and_then(|()| self.own(api, true, queue)).map(|()| pairs(&mut |pair| pair.owned = true))
    }

    fn own(&self, api: &Api, own: bool, queue: Queue) -> Result<()> {
        if self.memories.is_empty() { Ok(()) } else { api.own_imported(&self.memories, own, queue) }
    }

    /// After a failure GL has them, but perhaps not what the device wrote.
    pub(crate) fn device_gives(&mut self, api: &Api, mut pairs: impl Pairs, queue: Queue) -> Result<()> {
        self.memories.clear();
        pairs(&mut |pair| {
            if std::mem::take(&mut pair.owned) {
                self.memories.extend(&pair.device.memories);
            }
        });
        let mut result = self.own(api, false, queue);
        let mut first = true;
        pairs(&mut |pair| {
            if pair.holder != Holder::Device {
                return;
            }
            if std::mem::take(&mut first) {
                result = result.clone().and_then(|()| pair.device.give(queue));
                if result.is_err() {
                    // GL must not wait for a signal that was never submitted, so the host waits in its place.
                    report("waiting in place of a failed signal", api.finish(Some(queue)));
                }
            }
            pair.holder = if result.is_ok() { Holder::Nobody } else { Holder::Gl };
        });
        result
    }

    pub(crate) fn gl_takes(&mut self, gl: Current<'_>, mut pairs: impl Pairs) {
        self.objects.clear();
        pairs(&mut |pair| {
            if pair.holder == Holder::Nobody && !pair.gl.is_offered() {
                self.objects.add(&pair.gl.objects);
            }
        });
        let mut framebuffer = None;
        // After a failure there can be several batons: the device's, then those that it never took.
        pairs(&mut |pair| {
            if pair.holder != Holder::Nobody {
                return;
            }
            if pair.gl.is_offered() {
                self.objects.add(&pair.gl.objects);
                pair.gl.take_with(gl, &self.objects);
                self.objects.clear();
            }
            if std::mem::take(&mut pair.written) {
                pair.uploads.forget(gl, &mut framebuffer);
            }
            pair.holder = Holder::Gl;
        });
    }
}
