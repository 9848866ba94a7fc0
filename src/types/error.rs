//! The library's one error type, and the macros that every layer makes errors with.

use std::fmt;

/// The result of everything in this crate that can fail.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// What went wrong, for a program to act on. The [`Error`]'s text is for people.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ErrorKind {
    /// No GL context is current on this thread.
    NoContext,
    /// The current GL context does not share objects with the one that the object was made on.
    WrongContext,
    /// The GL context that the object was made on has been destroyed, and none that shares with it is current.
    ContextLost,
    /// The driver is not installed, does not start, or finds no device.
    NoDriver,
    /// This machine, driver or route cannot do what was asked.
    Unsupported,
    /// An argument is out of range, or does not fit the object that it is used with.
    InvalidArgument,
    /// A GL name is not the object that it was said to be, or has no usable storage.
    InvalidObject,
    /// The GL object was deleted or given new storage after it was registered.
    ObjectChanged,
    /// The object's last mapping was never ended.
    StillMapped,
    /// The stream cannot carry a hand-off: it belongs to another context, or is being captured.
    InvalidStream,
    /// The device, GL or the host is out of memory, or the process is out of file descriptors. Nothing has changed, and the
    /// call can be tried again.
    OutOfMemory,
    /// The device met a fault that it cannot recover from, such as a kernel's illegal access, or its CUDA context
    /// has been reset.
    DeviceLost,
    /// The other end of a ring is gone.
    Disconnected,
    /// Any other failure of a driver call.
    Driver,
}

/// A failure: its kind, the driver's own code where there is one, and a line that says what was found and what to do.
#[derive(Clone)]
pub struct Error {
    kind: ErrorKind,
    code: Option<i32>,
    message: String,
}

impl Error {
    pub(crate) fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        Self { kind, code: None, message: message.into() }
    }

    pub(crate) fn with_code(self, code: i32) -> Self {
        Self { code: Some(code), ..self }
    }

    /// An error with the same kind and code, and another message.
    pub(crate) fn reworded(&self, message: String) -> Self {
        Self { kind: self.kind, code: self.code, message }
    }

    /// Whether the failure is specific to the route that was tried, so that the next route is worth trying. A temporary
    /// failure such as running out of memory does not count: it must not silently select a slower route.
    pub(crate) fn is_route_specific(&self) -> bool {
        matches!(self.kind, ErrorKind::Unsupported | ErrorKind::Driver)
    }

    /// What went wrong.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }

    /// The code that the driver returned, in the numbering of the API that the message names.
    pub fn driver_code(&self) -> Option<i32> {
        self.code
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

// This is what `unwrap` and a failing `main` print, so it reads as a sentence too.
impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?}: {}", self.kind, self.message)
    }
}

impl std::error::Error for Error {}

/// Makes an error of the named kind from a format string.
macro_rules! error {
    ($kind:ident, $($message:tt)+) => {
        $crate::types::Error::new($crate::types::ErrorKind::$kind, format!($($message)+))
    };
}

/// Returns an error of the named kind unless the condition holds.
macro_rules! ensure {
    ($condition:expr, $kind:ident, $($message:tt)+) => {{
        let holds: bool = $condition;
        if !holds {
            return Err($crate::types::error!($kind, $($message)+));
        }
    }};
}

pub(crate) use {ensure, error};

/// Logs a failure that has no caller to go to, as in a destructor.
pub(crate) fn report(doing: &str, result: Result<()>) {
    if let Err(error) = result {
        log::warn!("{doing}: {error}");
    }
}
