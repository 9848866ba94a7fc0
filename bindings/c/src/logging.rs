//! Passes the library's log messages to the app's callback.

use std::ffi::{CString, c_char, c_void};
use std::sync::{OnceLock, PoisonError, RwLock};

use log::{LevelFilter, Log, Metadata, Record};

use crate::arguments::constant;
use crate::status::{Failure, GLSHARE_ERROR_UNSUPPORTED, call, glshare_status};

/// A failure that cannot be returned to a caller, or a choice that costs speed.
pub const GLSHARE_LOG_WARNING: u32 = 2;
/// Why a route was passed over.
pub const GLSHARE_LOG_INFO: u32 = 3;

/// Receives one line, without a newline, on the thread that called glshare. It must return, and must not call glshare.
pub type glshare_log_callback = Option<unsafe extern "C" fn(user: *mut c_void, level: u32, message: *const c_char)>;

/// The callback, and the address of its `user`.
struct Logger(RwLock<(glshare_log_callback, usize)>);

static LOGGER: Logger = Logger(RwLock::new((None, 0)));

impl Log for Logger {
    fn enabled(&self, _: &Metadata<'_>) -> bool {
        true
    }

    fn log(&self, record: &Record<'_>) {
        // The lock is held during the callback, so that the app can free `user` once it has set another callback.
        let target = self.0.read().unwrap_or_else(PoisonError::into_inner);
        if let ((Some(callback), user), Ok(message)) = (*target, CString::new(record.args().to_string())) {
            let level = (record.level() as u32).max(GLSHARE_LOG_WARNING);
            // SAFETY: the app registered this callback together with this `user`, and `message` is a C string.
            unsafe { callback(std::ptr::with_exposed_provenance_mut(user), level, message.as_ptr()) };
        }
    }

    fn flush(&self) {}
}

/// Sends the whole process's messages, up to a GLSHARE_LOG_ level, to `callback`. A null callback turns logging off,
/// which is the initial state. Once this returns, the previous callback is no longer called.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn glshare_set_log(
    callback: glshare_log_callback,
    user: *mut c_void,
    level: u32,
) -> glshare_status {
    static INSTALLED: OnceLock<bool> = OnceLock::new();
    call(|| {
        let levels = [(GLSHARE_LOG_WARNING, LevelFilter::Warn), (GLSHARE_LOG_INFO, LevelFilter::Info)];
        let most = if callback.is_some() { constant(level, "GLSHARE_LOG_", levels)? } else { LevelFilter::Off };
        if !INSTALLED.get_or_init(|| log::set_logger(&LOGGER).is_ok()) {
            return Err(Failure::new(
                GLSHARE_ERROR_UNSUPPORTED,
                "Rust code in this program has set the logger already",
            ));
        }
        *LOGGER.0.write().unwrap_or_else(PoisonError::into_inner) = (callback, user.expose_provenance());
        log::set_max_level(most);
        Ok(())
    })
}
