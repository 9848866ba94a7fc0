//! One end of a ring, which is GL's or the device's. A sender and a receiver use it in the same way.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use super::contents::Contents;
use super::device_end::DeviceEnd;
use super::exchange::Exchange;
use super::gl_end::GlEnd;
use super::slot::Slot;
use crate::hal::{DeviceMemory, Queue};
use crate::types::{Result, error};

pub(super) enum End {
    Gl(GlEnd),
    Device(DeviceEnd),
}

impl End {
    /// Starts every call that may take a slot. It checks that this side can work now, and frees what resizes have left.
    pub(super) fn enter<P>(&mut self, exchange: &dyn Exchange<P>) -> Result<()> {
        match self {
            Self::Gl(end) => end.enter(exchange),
            Self::Device(end) => {
                end.backend.check_queue(end.queue)?;
                exchange.destroy_outdated(|slot| slot.is_done().unwrap_or(false));
                Ok(())
            }
        }
    }

    /// Copies a received frame into GL's objects, or makes the device's memory at a slot's first use. These can fail, so
    /// they come before `acquire`, while the receiver still has its last frame.
    pub(super) fn prepare(&mut self, slot: &mut Slot, receiving: bool) -> Result<()> {
        match self {
            Self::Gl(end) if receiving => end.copy_to_gl(slot),
            Self::Gl(_) => Ok(()),
            Self::Device(end) if end.paced.load(Relaxed) => {
                end.backend.wait_queue(end.queue).and_then(|()| slot.open(end.queue))
            }
            Self::Device(end) => slot.open(end.queue),
        }
    }

    /// Orders this side's later work after the other side's use of the slot.
    pub(super) fn acquire(&mut self, slot: &mut Slot) -> Result<()> {
        match self {
            Self::Gl(end) => end.acquire(slot),
            Self::Device(end) => slot.acquire_on_device(end.queue),
        }
    }

    /// Ends this side's use of the slot. Whatever the result, the slot can be acquired again.
    pub(super) fn release(&mut self, slot: &mut Slot, publishing: bool) -> Result<()> {
        match self {
            Self::Gl(end) => end.release(slot, publishing),
            Self::Device(end) => slot.release_from_device(end.queue),
        }
    }

    /// Gives the sender's later drafts other contents.
    pub(super) fn resize<P>(&mut self, exchange: &dyn Exchange<P>, contents: &Contents) -> Result<()> {
        let Self::Gl(end) = self else { return Err(only_gl("resize a ring")) };
        end.resize(exchange, contents)
    }
}

fn only_gl(what: &str) -> crate::types::Error {
    error!(InvalidArgument, "only GL's end can {what}, and this is the device's")
}

/// A slot that an end holds: the sender's draft, or the receiver's frame. An object's `position` is its place among the
/// contents' shapes.
#[derive(Clone, Copy)]
pub(crate) struct HeldSlot<'a> {
    pub(super) slot: &'a Slot,
    pub(super) end: &'a End,
}

impl<'a> HeldSlot<'a> {
    pub(crate) fn contents(self) -> &'a Arc<Contents> {
        &self.slot.contents
    }

    /// At GL's end, the GL name of an object.
    pub(crate) fn gl_name(self, position: usize) -> Result<u32> {
        let End::Gl(end) = self.end else { return Err(only_gl("give GL names")) };
        end.object(self.slot, position).map(|object| object.name())
    }

    /// At GL's end, has GL copy a texture into the app's own.
    pub(crate) fn copy_texture_to(self, index: usize, gl_name: u32) -> Result<()> {
        let End::Gl(end) = self.end else { return Err(only_gl("copy into a GL texture")) };
        end.copy_texture(self.slot, self.contents().texture_position(index)?, gl_name)
    }

    /// At the device's end, the queue that work on the slot goes on.
    #[cfg_attr(not(feature = "dynamic"), allow(dead_code))]
    pub(crate) fn queue(self) -> Option<Queue> {
        if let End::Device(end) = self.end { Some(end.queue) } else { None }
    }

    /// At the device's end, the memory of each object.
    pub(crate) fn memories(self) -> &'a [DeviceMemory] {
        &self.slot.memories
    }
}
