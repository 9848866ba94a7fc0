//! The driver's error codes, and the translation of the library's errors into them.

use glshare::ErrorKind;

/// A `CUresult`.
pub type Code = std::ffi::c_int;

pub const INVALID_VALUE: Code = 1;
pub const OUT_OF_MEMORY: Code = 2;
pub const NOT_INITIALIZED: Code = 3;
pub const DEINITIALIZED: Code = 4;
pub const NO_DEVICE: Code = 100;
pub const INVALID_CONTEXT: Code = 201;
pub const MAP_FAILED: Code = 205;
pub const ALREADY_MAPPED: Code = 208;
pub const NOT_MAPPED: Code = 211;
pub const NOT_MAPPED_AS_ARRAY: Code = 212;
pub const NOT_MAPPED_AS_POINTER: Code = 213;
pub const INVALID_GRAPHICS_CONTEXT: Code = 219;
pub const OPERATING_SYSTEM: Code = 304;
pub const INVALID_HANDLE: Code = 400;
pub const NOT_FOUND: Code = 500;
pub const NOT_SUPPORTED: Code = 801;
pub const CAPTURE_UNSUPPORTED: Code = 900;
pub const UNKNOWN: Code = 999;

pub type Result<T = ()> = std::result::Result<T, Failure>;

/// A failed call: the code that the program receives, and an explanation to print if the code does not say enough.
pub struct Failure {
    pub code: Code,
    pub reason: Option<String>,
}

impl Failure {
    pub fn new(code: Code, reason: impl Into<String>) -> Self {
        Self { code, reason: Some(reason.into()) }
    }
}

impl From<Code> for Failure {
    fn from(code: Code) -> Self {
        Self { code, reason: None }
    }
}

impl From<glshare::Error> for Failure {
    fn from(error: glshare::Error) -> Self {
        // A code in this range is CUDA's, because GL's error codes are all larger.
        let from_cuda = error.driver_code().filter(|code| (1..=UNKNOWN).contains(code));
        let code = from_cuda.unwrap_or(match error.kind() {
            ErrorKind::NoContext | ErrorKind::WrongContext | ErrorKind::ContextLost => INVALID_GRAPHICS_CONTEXT,
            ErrorKind::NoDriver => NOT_INITIALIZED,
            ErrorKind::Unsupported => NOT_SUPPORTED,
            ErrorKind::InvalidArgument | ErrorKind::InvalidObject => INVALID_VALUE,
            ErrorKind::ObjectChanged | ErrorKind::StillMapped => MAP_FAILED,
            ErrorKind::InvalidStream => CAPTURE_UNSUPPORTED,
            ErrorKind::OutOfMemory => OUT_OF_MEMORY,
            _ => UNKNOWN,
        });
        Self::new(code, error.to_string())
    }
}

/// Fails with a bare code, or a `Failure`, unless the condition holds.
pub fn require(holds: bool, failure: impl Into<Failure>) -> Result {
    if holds { Ok(()) } else { Err(failure.into()) }
}
