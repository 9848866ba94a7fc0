//! The boundary that every C call crosses: it turns errors and panics into status codes, and keeps each thread's last
//! error message.

use std::cell::Cell;
use std::ffi::c_char;
use std::panic::{AssertUnwindSafe, catch_unwind};

use glshare::ErrorKind;

/// GLSHARE_OK, GLSHARE_TIMEOUT or a GLSHARE_ERROR_ code. Later versions may add codes.
pub type glshare_status = i32;

pub const GLSHARE_OK: glshare_status = 0;
/// A ring had no slot or no new frame in time. Nothing has changed.
pub const GLSHARE_TIMEOUT: glshare_status = 1;
/// No GL context is current on this thread.
pub const GLSHARE_ERROR_NO_CONTEXT: glshare_status = 2;
/// The current GL context does not share objects with the one that the handle was made on.
pub const GLSHARE_ERROR_WRONG_CONTEXT: glshare_status = 3;
/// The GL context that the handle was made on has been destroyed.
pub const GLSHARE_ERROR_CONTEXT_LOST: glshare_status = 4;
/// The driver is not installed, does not start, or finds no device.
pub const GLSHARE_ERROR_NO_DRIVER: glshare_status = 5;
/// This machine, driver or route cannot do what was asked.
pub const GLSHARE_ERROR_UNSUPPORTED: glshare_status = 6;
/// An argument is null or out of range, or does not fit the handle that it is used with.
pub const GLSHARE_ERROR_INVALID_ARGUMENT: glshare_status = 7;
/// A GL name is not the object that it was said to be, or has no usable storage.
pub const GLSHARE_ERROR_INVALID_OBJECT: glshare_status = 8;
/// The GL object was deleted or given new storage after it was registered.
pub const GLSHARE_ERROR_OBJECT_CHANGED: glshare_status = 9;
/// A mapping, step or draft has begun and not ended.
pub const GLSHARE_ERROR_STILL_MAPPED: glshare_status = 10;
/// The stream belongs to another context, is being captured, or is not the one that the object is mapped on.
pub const GLSHARE_ERROR_INVALID_STREAM: glshare_status = 11;
/// The device, GL or the host is out of memory. The call can be tried again.
pub const GLSHARE_ERROR_OUT_OF_MEMORY: glshare_status = 12;
/// The device met a fault that it cannot recover from, such as a kernel's illegal access.
pub const GLSHARE_ERROR_DEVICE_LOST: glshare_status = 13;
/// The other end of a ring is gone.
pub const GLSHARE_ERROR_DISCONNECTED: glshare_status = 14;
/// Any other failure of a driver call.
pub const GLSHARE_ERROR_DRIVER: glshare_status = 15;
/// A handle is null, has been destroyed, or is of another type.
pub const GLSHARE_ERROR_INVALID_HANDLE: glshare_status = 16;
/// Another thread is using the handle now, or the call came from the log callback.
pub const GLSHARE_ERROR_WRONG_THREAD: glshare_status = 17;
/// A bug in glshare. Please report the message.
pub const GLSHARE_ERROR_INTERNAL: glshare_status = 18;

pub(crate) struct Failure {
    status: glshare_status,
    driver_code: i32,
    message: std::borrow::Cow<'static, str>,
}

pub(crate) type Result<T> = std::result::Result<T, Failure>;

impl Failure {
    pub(crate) fn new(status: glshare_status, message: impl Into<std::borrow::Cow<'static, str>>) -> Self {
        Self { status, driver_code: 0, message: message.into() }
    }
}

/// Makes a `GLSHARE_ERROR_INVALID_ARGUMENT` failure from a format string.
macro_rules! invalid {
    ($($message:tt)+) => {
        $crate::status::Failure::new($crate::status::GLSHARE_ERROR_INVALID_ARGUMENT, format!($($message)+))
    };
}

/// The body of an exported function that works on Linux and Android, and that fails on any other system.
macro_rules! on_linux {
    ($body:expr) => {{
        #[cfg(import)]
        return $body;
        #[cfg(not(import))]
        $crate::status::call(|| {
            let message = "imports, exports and rings between processes work only on Linux and Android";
            Err($crate::status::Failure::new($crate::status::GLSHARE_ERROR_UNSUPPORTED, message))
        })
    }};
}

pub(crate) use {invalid, on_linux};

impl From<glshare::Error> for Failure {
    fn from(error: glshare::Error) -> Self {
        let status = match error.kind() {
            ErrorKind::NoContext => GLSHARE_ERROR_NO_CONTEXT,
            ErrorKind::WrongContext => GLSHARE_ERROR_WRONG_CONTEXT,
            ErrorKind::ContextLost => GLSHARE_ERROR_CONTEXT_LOST,
            ErrorKind::NoDriver => GLSHARE_ERROR_NO_DRIVER,
            ErrorKind::Unsupported => GLSHARE_ERROR_UNSUPPORTED,
            ErrorKind::InvalidArgument => GLSHARE_ERROR_INVALID_ARGUMENT,
            ErrorKind::InvalidObject => GLSHARE_ERROR_INVALID_OBJECT,
            ErrorKind::ObjectChanged => GLSHARE_ERROR_OBJECT_CHANGED,
            ErrorKind::StillMapped => GLSHARE_ERROR_STILL_MAPPED,
            ErrorKind::InvalidStream => GLSHARE_ERROR_INVALID_STREAM,
            ErrorKind::OutOfMemory => GLSHARE_ERROR_OUT_OF_MEMORY,
            ErrorKind::DeviceLost => GLSHARE_ERROR_DEVICE_LOST,
            ErrorKind::Disconnected => GLSHARE_ERROR_DISCONNECTED,
            _ => GLSHARE_ERROR_DRIVER,
        };
        Self { status, driver_code: error.driver_code().unwrap_or(0), message: error.to_string().into() }
    }
}

const MESSAGE_BYTES: usize = 2048;

// These have no destructors, so they still work when a C++ static's destructor calls in at exit.
thread_local! {
    static MESSAGE: Cell<[u8; MESSAGE_BYTES]> = const { Cell::new([0; MESSAGE_BYTES]) };
    static DRIVER_CODE: Cell<i32> = const { Cell::new(0) };
    static IN_CALL: Cell<bool> = const { Cell::new(false) };
}

/// Runs the body of an exported function. It catches panics, and refuses a call from inside the log callback.
pub(crate) fn call(body: impl FnOnce() -> Result<()>) -> glshare_status {
    let result = if IN_CALL.replace(true) {
        Err(Failure::new(GLSHARE_ERROR_WRONG_THREAD, "the log callback must not call glshare"))
    } else {
        let caught = catch_unwind(AssertUnwindSafe(body));
        IN_CALL.set(false);
        caught.unwrap_or_else(|panic| {
            let text = panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref::<&str>().copied());
            Err(Failure::new(GLSHARE_ERROR_INTERNAL, format!("glshare panicked: {}", text.unwrap_or("no message"))))
        })
    };
    result.map_or_else(remember, |()| GLSHARE_OK)
}

fn remember(Failure { status, driver_code, message }: Failure) -> glshare_status {
    let (mut bytes, len) = ([0; MESSAGE_BYTES], message.floor_char_boundary(MESSAGE_BYTES - 1));
    bytes[..len].copy_from_slice(&message.as_bytes()[..len]);
    MESSAGE.set(bytes);
    DRIVER_CODE.set(driver_code);
    status
}

/// The message, in UTF-8, of this thread's last call that did not return GLSHARE_OK, or "" if there was none. The next
/// such call overwrites it.
#[unsafe(no_mangle)]
pub extern "C" fn glshare_error_message() -> *const c_char {
    MESSAGE.with(|message| message.as_ptr().cast_const().cast())
}

/// The driver's own code for this thread's last failure, in the numbering of the API that the message names, or 0.
#[unsafe(no_mangle)]
pub extern "C" fn glshare_error_driver_code() -> i32 {
    DRIVER_CODE.get()
}

/// The library's version, such as "0.1.0".
#[unsafe(no_mangle)]
pub extern "C" fn glshare_version() -> *const c_char {
    concat!(env!("CARGO_PKG_VERSION"), "\0").as_ptr().cast()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn message() -> String {
        // SAFETY: the message ends in a zero, and no call is made while it is borrowed.
        unsafe { std::ffi::CStr::from_ptr(glshare_error_message()) }.to_str().unwrap().to_owned()
    }

    #[test]
    fn panic_becomes_a_status_and_later_calls_work() {
        assert_eq!(call(|| panic!("number {}", 7)), GLSHARE_ERROR_INTERNAL);
        assert_eq!(message(), "glshare panicked: number 7");
        assert_eq!(call(|| Ok(())), GLSHARE_OK);
    }

    #[test]
    fn long_message_is_cut_between_characters() {
        call(|| Err(invalid!("{}", "é".repeat(MESSAGE_BYTES))));
        assert_eq!(message(), "é".repeat(MESSAGE_BYTES / 2 - 1));
    }
}
