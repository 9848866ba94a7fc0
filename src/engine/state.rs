//! Who has an object, and every way in which that can change.
//!
//! ```text
//!            release_from_gl                acquire_on_device
//!   WithGl ------------------> ReleasedByGl -----------------> WithDevice --cancel--> Cancelled
//!     ^                                                            |                      |
//!     |       acquire_in_gl                   release_from_device  |                      |
//!     +------------------------ ReleasedByDevice <-----------------+----------------------+
//! ```
//!
//! A route that has nothing to do in the first phase goes from `WithGl` straight to `WithDevice`. There are two short
//! cuts. GL can take back what it has released ahead of time, from `ReleasedByGl` to `WithGl`. And on `External`, an
//! object that is mapped for `Reread`, as a ping-pong's front is, goes from `WithGl` to `WithBoth` and straight back.
//!
//! The state lives in the object and not in a guard, so that forgetting the guard cannot hide a mapping.

/// What the device will do with an object.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access {
    /// The device reads it.
    Read,
    /// The device reads it, or writes a part of it.
    ReadWrite,
    /// The device writes all of it, and reads none of what was there.
    Overwrite,
    /// The device reads what it had last, which GL has only read since. GL may go on reading it meanwhile.
    Reread,
}

impl Access {
    /// Whether the device must be given what GL has written.
    pub(super) fn needs_gl_contents(self) -> bool {
        matches!(self, Self::Read | Self::ReadWrite)
    }

    pub(crate) fn writes(self) -> bool {
        matches!(self, Self::ReadWrite | Self::Overwrite)
    }
}

/// Who has an object. A transition that does not apply to the present state leaves it as it is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum State {
    WithGl,
    /// GL has signalled the end of its use, and the device has not yet waited for that.
    ReleasedByGl,
    WithDevice(Access),
    /// The device reads the object while GL keeps it and may read it too, so neither waits for the other.
    WithBoth,
    /// The device still has the object, but nothing that it has written is to be carried back to GL.
    Cancelled,
    /// The device has ended its use, and GL has not yet waited for that. `written` says that GL has new contents to get.
    ReleasedByDevice {
        written: bool,
    },
}

impl State {
    pub(super) fn release_from_gl(&mut self) {
        if *self == Self::WithGl {
            *self = Self::ReleasedByGl;
        }
    }

    pub(super) fn acquire_on_device(&mut self, access: Access) {
        if matches!(self, Self::WithGl | Self::ReleasedByGl) {
            *self = Self::WithDevice(access);
        }
    }

    /// As `acquire_on_device`, on a route that lets the device read an object which GL has not released.
    pub(super) fn acquire_or_share(&mut self, access: Access) {
        if *self == Self::WithGl { *self = Self::WithBoth } else { self.acquire_on_device(access) }
    }

    pub(super) fn cancel(&mut self) {
        match self {
            Self::WithDevice(_) => *self = Self::Cancelled,
            Self::ReleasedByDevice { written } => *written = false,
            _ => {}
        }
    }

    /// `succeeded` is false if the route failed to send the device's writes on their way.
    pub(super) fn release_from_device(&mut self, succeeded: bool) {
        match self {
            Self::WithBoth => *self = Self::WithGl,
            Self::WithDevice(_) | Self::Cancelled => {
                *self = Self::ReleasedByDevice { written: succeeded && self.has_writes() }
            }
            _ => {}
        }
    }

    /// GL may also take back an object that it has released itself.
    pub(super) fn acquire_in_gl(&mut self) {
        if self.is_released() {
            *self = Self::WithGl;
        }
    }

    /// What the object is mapped for, if it is. One that is on its way back to GL may only be read.
    #[cfg(feature = "dynamic")]
    pub(super) fn access(self) -> Option<Access> {
        if let Self::WithDevice(access) = self { Some(access) } else { self.is_mapped().then_some(Access::Read) }
    }

    /// Whether one side has let go of the object, and the other has not yet taken it.
    pub(super) fn is_released(self) -> bool {
        matches!(self, Self::ReleasedByGl | Self::ReleasedByDevice { .. })
    }

    /// Whether the device has begun a use and not ended it.
    pub(super) fn is_in_device_use(self) -> bool {
        matches!(self, Self::WithDevice(_) | Self::WithBoth | Self::Cancelled)
    }

    /// Whether the device writes, or has written, something that GL must get.
    pub(super) fn has_writes(self) -> bool {
        matches!(self, Self::WithDevice(access) if access.writes()) || self == Self::ReleasedByDevice { written: true }
    }

    /// Whether the app must count the object as mapped: it has gone to the device, and is not back with GL.
    pub(super) fn is_mapped(self) -> bool {
        !matches!(self, Self::WithGl | Self::ReleasedByGl)
    }
}

#[cfg(test)]
mod tests {
    use super::{Access::*, State::*, *};

    fn after(mut state: State, change: impl FnOnce(&mut State)) -> State {
        change(&mut state);
        state
    }

    #[test]
    fn a_round_trip_carries_back_only_what_was_mapped_for_writing() {
        for (access, written) in [(Read, false), (Reread, false), (ReadWrite, true), (Overwrite, true)] {
            let mut state = after(WithGl, State::release_from_gl);
            assert!(state == ReleasedByGl && !state.is_mapped());
            state.acquire_on_device(access);
            assert!(state == WithDevice(access) && state.is_mapped());
            state.release_from_device(true);
            assert!(state == ReleasedByDevice { written } && state.is_mapped());
            assert_eq!(after(state, State::acquire_in_gl), WithGl);
        }
    }

    #[test]
    fn cancelled_and_failed_writes_are_not_carried_back() {
        let unwritten = ReleasedByDevice { written: false };
        let cancelled = after(WithDevice(Overwrite), State::cancel);
        assert!(cancelled.is_in_device_use() && !cancelled.has_writes());
        assert_eq!(after(cancelled, |state| state.release_from_device(true)), unwritten);
        assert_eq!(after(WithDevice(Overwrite), |state| state.release_from_device(false)), unwritten);
        assert_eq!(after(ReleasedByDevice { written: true }, State::cancel), unwritten);
    }

    #[test]
    fn an_object_that_gl_kept_is_shared_and_needs_no_wait_afterwards() {
        assert_eq!(after(WithGl, |state| state.acquire_or_share(Reread)), WithBoth);
        assert_eq!(after(ReleasedByGl, |state| state.acquire_or_share(Reread)), WithDevice(Reread));
        assert_eq!(after(WithBoth, |state| state.release_from_device(true)), WithGl);
    }

    #[test]
    fn gl_takes_back_its_own_release_but_never_what_the_device_uses() {
        assert_eq!(after(ReleasedByGl, State::acquire_in_gl), WithGl);
        for in_use in [WithDevice(Read), WithBoth, Cancelled] {
            assert_eq!(after(in_use, State::acquire_in_gl), in_use);
            assert_eq!(after(in_use, State::release_from_gl), in_use);
        }
    }
}
