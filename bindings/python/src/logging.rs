//! Passes the library's messages to Python's `logging`. They wait until the call that made them is over, since Python
//! code could call back in, or collect an object, while the core is in the middle of its work.

use std::sync::{Mutex, PoisonError};

use log::{Level, LevelFilter, Log, Metadata, Record};
use pyo3::prelude::*;

/// Python's level, and the message.
struct Waiting(Mutex<Vec<(u8, String)>>);

static WAITING: Waiting = Waiting(Mutex::new(Vec::new()));

impl Log for Waiting {
    fn enabled(&self, _: &Metadata<'_>) -> bool {
        true
    }

    fn log(&self, record: &Record<'_>) {
        let level = if record.level() <= Level::Warn { 30 } else { 20 };
        self.0.lock().unwrap_or_else(PoisonError::into_inner).push((level, record.args().to_string()));
    }

    fn flush(&self) {}
}

pub(crate) fn start() {
    if log::set_logger(&WAITING).is_ok() {
        log::set_max_level(LevelFilter::Info);
    }
}

pub(crate) fn pass_on(py: Python<'_>) {
    let messages = std::mem::take(&mut *WAITING.0.lock().unwrap_or_else(PoisonError::into_inner));
    for message in messages {
        let logger = py.import("logging").and_then(|logging| logging.call_method1("getLogger", ("glshare",)));
        if let Err(error) = logger.and_then(|logger| logger.call_method1("log", message)) {
            error.write_unraisable(py, None);
        }
    }
}
