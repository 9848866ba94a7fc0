//! Result codes, and the log of broken contracts.

use std::ffi::CStr;
use std::io::Write as _;
use std::sync::Mutex;

/// A `CUresult`, or a `VkResult` if it is negative.
pub type Code = i32;

macro_rules! codes {
    ($($name:ident = $code:literal, $words:literal;)*) => {
        $(#[allow(dead_code, reason = "some codes are only ever injected")] pub const $name: Code = $code;)*

        /// What `cuGetErrorName` and `cuGetErrorString` say.
        pub fn describe(code: Code) -> Option<(&'static CStr, &'static CStr)> {
            let (name, words) = match code {
                SUCCESS => ("CUDA_SUCCESS\0", c"no error"),
                $($name => (concat!("CUDA_ERROR_", stringify!($name), "\0"), $words),)*
                _ => return None,
            };
            Some((CStr::from_bytes_with_nul(name.as_bytes()).ok()?, words))
        }
    };
}

pub const SUCCESS: Code = 0;

codes! {
    INVALID_VALUE = 1, c"invalid argument";
    OUT_OF_MEMORY = 2, c"out of memory";
    NOT_INITIALIZED = 3, c"initialization error";
    STUB_LIBRARY = 34, c"the driver is a stub library";
    NO_DEVICE = 100, c"no CUDA-capable device is detected";
    INVALID_DEVICE = 101, c"invalid device ordinal";
    INVALID_IMAGE = 200, c"device kernel image is invalid";
    INVALID_CONTEXT = 201, c"invalid device context";
    MAP_FAILED = 205, c"mapping of buffer object failed";
    ALREADY_MAPPED = 208, c"resource already mapped";
    NOT_MAPPED = 211, c"resource not mapped";
    NOT_MAPPED_AS_ARRAY = 212, c"resource not mapped as array";
    NOT_MAPPED_AS_POINTER = 213, c"resource not mapped as pointer";
    INVALID_GRAPHICS_CONTEXT = 219, c"invalid OpenGL or DirectX context";
    OPERATING_SYSTEM = 304, c"OS call failed or operation not supported on this OS";
    INVALID_HANDLE = 400, c"invalid resource handle";
    ILLEGAL_STATE = 401, c"the operation cannot be performed in the present state";
    NOT_FOUND = 500, c"named symbol not found";
    NOT_READY = 600, c"device not ready";
    ILLEGAL_ADDRESS = 700, c"an illegal memory access was encountered";
    LAUNCH_OUT_OF_RESOURCES = 701, c"too many resources requested for launch";
    LAUNCH_TIMEOUT = 702, c"the launch timed out and was terminated";
    CONTEXT_IS_DESTROYED = 709, c"context is destroyed";
    HOST_MEMORY_ALREADY_REGISTERED = 712, c"part or all of the requested memory range is already mapped";
    HOST_MEMORY_NOT_REGISTERED = 713, c"pointer does not correspond to a registered memory region";
    HARDWARE_STACK_ERROR = 714, c"hardware stack error";
    ILLEGAL_INSTRUCTION = 715, c"an illegal instruction was encountered";
    MISALIGNED_ADDRESS = 716, c"misaligned address";
    INVALID_ADDRESS_SPACE = 717, c"operation not supported on global/shared address space";
    INVALID_PC = 718, c"invalid program counter";
    LAUNCH_FAILED = 719, c"unspecified launch failure";
    NOT_SUPPORTED = 801, c"operation not supported";
    STREAM_CAPTURE_UNSUPPORTED = 900, c"operation not permitted when stream is capturing";
    STREAM_CAPTURE_INVALIDATED = 901, c"operation failed due to a previous error during capture";
    UNKNOWN = 999, c"unknown error";
}

/// Whether the code ends its context for good.
pub fn is_sticky(code: Code) -> bool {
    matches!(code, 226 | ILLEGAL_ADDRESS | LAUNCH_TIMEOUT | HARDWARE_STACK_ERROR..=LAUNCH_FAILED | 721 | 810 | 911)
}

/// Why a call fails. A bare code is a refusal that a correct program can meet; a violation is the caller's mistake.
#[derive(Debug)]
pub struct Fault {
    pub code: Code,
    pub violation: Option<String>,
}

pub type Result<T = ()> = std::result::Result<T, Fault>;

impl From<Code> for Fault {
    fn from(code: Code) -> Self {
        Self { code, violation: None }
    }
}

impl Fault {
    /// Logs the violation, if this is one, against `culprit`.
    pub fn report(self, culprit: &str) -> Code {
        if let Some(violation) = self.violation {
            let line = format!("{culprit}: {violation}\n");
            // A closed stderr is no reason to abort the program under test.
            let _ = std::io::stderr().write_all(format!("test driver: violation: {line}").as_bytes());
            VIOLATIONS.lock().unwrap().push(line);
        }
        self.code
    }
}

static VIOLATIONS: Mutex<Vec<String>> = Mutex::new(Vec::new());

pub fn take_violations() -> Vec<String> {
    std::mem::take(&mut VIOLATIONS.lock().unwrap())
}

macro_rules! violation {
    ($code:expr, $($message:tt)+) => {
        $crate::fault::Fault { code: $code, violation: Some(format!($($message)+)) }
    };
}

/// Returns a violation unless the condition holds.
macro_rules! ensure {
    ($condition:expr, $code:expr, $($message:tt)+) => {
        if !$condition {
            return Err($crate::fault::violation!($code, $($message)+));
        }
    };
}

pub(crate) use {ensure, violation};
