//! Passes the library's messages to Python's `logging`. Messages are queued until the call that made them is over,
//! because Python code could call back into glshare, or collect an object, while the core is at work.

use std::sync::{Mutex, PoisonError};

use log::{Level, LevelFilter, Log, Metadata, Record};
use pyo3::prelude::*;

/// The queued messages, each with its level in Python's numbering.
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

/// Hands the queued messages to the "glshare" logger.
pub(crate) fn flush_to_python(py: Python<'_>) {
    let messages = std::mem::take(&mut *WAITING.0.lock().unwrap_or_else(PoisonError::into_inner));
    for message in messages {
        let logger = py.import("logging").and_then(|logging| logging.call_method1("getLogger", ("glshare",)));
        if let Err(error) = logger.and_then(|logger| logger.call_method1("log", message)) {
            error.write_unraisable(py, None);
        }
    }
}
