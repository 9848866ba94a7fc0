//! The limits of a ring between processes, and the error for a process that breaks the protocol.

use crate::types::{Error, error};

pub(super) const MOST_SLOTS: usize = 16;
pub(super) const MOST_OBJECTS: usize = 32;
pub(super) const MOST_RING_BYTES: u64 = 8 << 30;
pub(super) const MOST_PAYLOAD_BYTES: usize = 256;

pub(super) fn protocol_error(what: impl std::fmt::Display) -> Error {
    error!(Disconnected, "the other process broke the protocol: {what}")
}

pub(super) fn out_of_turn() -> Error {
    protocol_error("it sent a message out of turn")
}
