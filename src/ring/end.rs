//! What a sender and a receiver need of their side.

use super::channel::Channel;
use super::slot::Slot;
use crate::types::error::Result;

/// One side's part in passing slots.
pub trait End {
    /// Starts every call that may take a slot: checks that this side can work now, and frees what resizes have left.
    fn enter<P>(&mut self, channel: &Channel<P>) -> Result<()>;

    /// Does what can fail before a slot is taken, so that a failure leaves the receiver its last frame.
    fn prepare(&mut self, slot: &mut Slot, receiving: bool) -> Result<()>;

    /// Orders this side's later work after the other side's use of the slot.
    fn take(&mut self, slot: &mut Slot) -> Result<()>;

    /// Ends this side's use of the slot. Whatever the result, the slot can be taken again.
    fn give(&mut self, slot: &mut Slot, publishing: bool) -> Result<()>;
}
