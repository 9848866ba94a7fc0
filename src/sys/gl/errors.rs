//! Detects GL errors without disturbing the app. GL's error flag belongs to the app, so the library reads it only
//! during set-up, and afterwards restores an error that the app had pending.

use super::name::{Name, Namespace};
use super::state::Binding;
use super::{Current, raw};
use crate::types::{Error, ErrorKind, Result};

impl Current<'_> {
    /// Runs set-up `work` with the app's pending error set aside. A GL error that `work` raises becomes an `Error`.
    pub(crate) fn checked<T>(self, doing: impl std::fmt::Display, work: impl FnOnce() -> Result<T>) -> Result<T> {
        let pending = self.take_error();
        let result = work();
        let raised = self.take_error();
        if let Some(code) = pending {
            self.raise(code);
        }
        match raised {
            // Running out of memory is reported even if `work` failed too, because it is the cause of that failure.
            Some(code) if result.is_ok() || code == raw::OUT_OF_MEMORY => Err(describe(code, doing)),
            _ => result,
        }
    }

    /// Clears all pending errors, and returns the first. The loop is bounded because a reset context reports one for
    /// ever.
    pub(super) fn take_error(self) -> Option<u32> {
        // SAFETY: the context is current.
        let mut errors = (0..8).map(|_| unsafe { self.GetError() }).take_while(|&code| code != raw::NO_ERROR);
        let first = errors.next()?;
        errors.for_each(drop);
        Some(first)
    }

    /// Restores an error. GL has no call that sets its error flag, so this makes a harmless mistake of the same kind.
    fn raise(self, code: u32) {
        // SAFETY: each call is refused and has no other effect. A context that skips validation reports none of
        // these codes, so it never gets here.
        unsafe {
            match code {
                raw::INVALID_ENUM => self.Enable(raw::NONE),
                raw::INVALID_VALUE => self.DeleteBuffers(-1, std::ptr::null()),
                raw::INVALID_OPERATION => {
                    let _none = Binding::new(self, raw::COPY_READ_BUFFER, 0);
                    self.UnmapBuffer(raw::COPY_READ_BUFFER);
                }
                raw::INVALID_FRAMEBUFFER_OPERATION => {
                    let empty = Name::generate(self, Namespace::Framebuffer);
                    let _bound = Binding::new(self, raw::DRAW_FRAMEBUFFER, empty.get());
                    self.Clear(raw::COLOR_BUFFER_BIT);
                }
                _ => log::warn!(
                    "{}; glshare had to clear that error, and it cannot be put back",
                    describe(code, "the app's own GL calls")
                ),
            }
        }
    }
}

pub(super) fn describe(code: u32, doing: impl std::fmt::Display) -> Error {
    let (kind, name) = match code {
        raw::OUT_OF_MEMORY => (ErrorKind::OutOfMemory, "GL_OUT_OF_MEMORY"),
        raw::CONTEXT_LOST => (ErrorKind::ContextLost, "GL_CONTEXT_LOST"),
        raw::INVALID_ENUM => (ErrorKind::Unsupported, "GL_INVALID_ENUM"),
        raw::INVALID_VALUE => (ErrorKind::Driver, "GL_INVALID_VALUE"),
        raw::INVALID_OPERATION => (ErrorKind::Driver, "GL_INVALID_OPERATION"),
        raw::INVALID_FRAMEBUFFER_OPERATION => (ErrorKind::Driver, "GL_INVALID_FRAMEBUFFER_OPERATION"),
        _ => (ErrorKind::Driver, "a GL error"),
    };
    Error::new(kind, format!("{doing} gave {name} ({code:#06x})")).with_code(code as i32)
}
