//! Captures what the library logs.

use std::cell::RefCell;
use std::sync::Once;

use log::{LevelFilter, Log, Metadata, Record};

thread_local!(static CAPTURED: RefCell<Option<String>> = const { RefCell::new(None) });

struct Capture;

impl Log for Capture {
    fn enabled(&self, _: &Metadata<'_>) -> bool {
        true
    }

    fn log(&self, record: &Record<'_>) {
        CAPTURED.with_borrow_mut(|text| text.as_mut().map(|text| *text += &format!("{}\n", record.args())));
    }

    fn flush(&self) {}
}

/// Runs `work`, and gives what it logged on this thread up to that level, a line each.
pub fn capture<T>(level: LevelFilter, work: impl FnOnce() -> T) -> (T, String) {
    static INSTALLED: Once = Once::new();
    INSTALLED.call_once(|| log::set_logger(&Capture).expect("the suite has no other logger"));
    log::set_max_level(level);
    CAPTURED.set(Some(String::new()));
    let result = work();
    log::set_max_level(LevelFilter::Off);
    (result, CAPTURED.take().unwrap_or_default())
}

/// What the `capture` that is running has so far.
pub fn so_far() -> String {
    CAPTURED.with_borrow(Clone::clone).unwrap_or_default()
}
