//! The log callback.

use std::ffi::{CString, c_char, c_void};
use std::sync::{OnceLock, PoisonError, RwLock};

use log::{LevelFilter, Log, Metadata, Record};

use crate::arguments::constant;
use crate::status::{Failure, GLSHARE_ERROR_UNSUPPORTED, call, glshare_status};

/// A failure that has no caller to go to, or a choice that costs speed.
pub const GLSHARE_LOG_WARNING: u32 = 2;
/// Why a route was passed over.
pub const GLSHARE_LOG_INFO: u32 = 3;

/// Gets one line, without a newline, on the thread that made the call. It must return, and must not call glshare.
pub type glshare_log_callback = Option<unsafe extern "C" fn(user: *mut c_void, level: u32, message: *const c_char)>;

/// The callback, and the address of its `user`.
struct Logger(RwLock<(glshare_log_callback, usize)>);

static LOGGER: Logger = Logger(RwLock::new((None, 0)));

impl Log for Logger {
    fn enabled(&self, _: &Metadata<'_>) -> bool {
        true
    }

    fn log(&self, record: &Record<'_>) {
        // The lock is held through the call, so that `user` can be freed once another callback has been set.
        let target = self.0.read().unwrap_or_else(PoisonError::into_inner);
        if let ((Some(callback), user), Ok(message)) = (*target, CString::new(record.args().to_string())) {
            let level = (record.level() as u32).max(GLSHARE_LOG_WARNING);
            // SAFETY: the app gave this callback for this `user`.
            unsafe { callback(std::ptr::with_exposed_provenance_mut(user), level, message.as_ptr()) };
        }
    }

    fn flush(&self) {}
}

/// Sends the whole process's messages, up to a GLSHARE_LOG_ level, to `callback`, or with null to nowhere, as at the
/// start. Once this returns, the last callback is no longer called.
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
