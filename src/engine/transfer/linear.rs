//! The caller's end of a transfer: its linear memory, and the part of that which is written.

use crate::hal::ElementType;

/// Where the caller's memory is, and for how long the library may use it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(not(feature = "dynamic"), allow(dead_code))]
pub enum Home {
    /// It is on the device, and may be used until the stream has passed the transfer.
    Stream,
    /// It is on the device, and may be used only until the call returns, so the call waits for the transfer.
    Call,
    /// It is on the host, whatever the device is, and may be used only until the call returns.
    Host,
}

/// The caller's linear memory.
#[derive(Clone, Copy, Debug)]
pub struct LinearMemory {
    /// A device pointer, a `cl_mem`, or a host address.
    pub start: u64,
    /// How much of it may be touched.
    pub bytes: usize,
    /// What its values are.
    pub element: ElementType,
    /// Where it is, and for how long.
    pub home: Home,
}

/// The memory of a video frame: one for the whole frame, or one for each plane, and then `None`. All have the same
/// home. The frame's format says what their values are.
pub type Planes = [Option<LinearMemory>; 3];

/// Values that a transfer writes in one of the caller's memories. The bytes between them are not the library's.
#[derive(Clone, Copy)]
pub(super) struct Written {
    pub(super) memory: usize,
    pub(super) offset: i64,
    /// The stride in bytes and the length of each axis.
    pub(super) axes: [(i64, usize); 4],
    /// The bytes of one value.
    pub(super) size: usize,
}
