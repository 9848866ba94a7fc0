//! Prints the layer's messages to standard error. Nothing else in the layer prints.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::Write;
use std::os::fd::AsFd;
use std::os::unix::fs::MetadataExt;
use std::sync::{Mutex, OnceLock};

/// A duplicate of standard error, and its inode, which shows whether the program has reused the descriptor since.
static KEPT_STDERR: OnceLock<(File, u64)> = OnceLock::new();

/// Duplicates standard error, because many programs close the original just before the exit report is printed.
pub fn keep_stderr() {
    if let Ok(kept) = std::io::stderr().as_fd().try_clone_to_owned().map(File::from)
        && let Ok(metadata) = kept.metadata()
    {
        _ = KEPT_STDERR.set((kept, metadata.ino()));
    }
}

/// Prints a message. Repeats are limited, because a program may make the same mistake in every frame.
pub fn print_message(text: &str) {
    const MOST_REPEATS: u32 = 10;
    const MOST_REMEMBERED: usize = 1024;
    static SAID: Mutex<BTreeMap<String, u32>> = Mutex::new(BTreeMap::new());
    // This must not block: after a fork, the lock may be held by a thread that no longer exists.
    if let Ok(mut said) = SAID.try_lock() {
        if said.len() == MOST_REMEMBERED {
            said.clear();
        }
        let times = said.entry(text.to_owned()).or_default();
        if *times == MOST_REPEATS {
            return;
        }
        *times += 1;
    }
    // One write keeps the lines of several threads and processes apart.
    let lines: String = text.lines().map(|line| format!("glshare: {line}\n")).collect();
    // SAFETY: the pointer and length are those of `lines`.
    if unsafe { libc::write(libc::STDERR_FILENO, lines.as_ptr().cast(), lines.len()) } < 0
        && let Some((kept, inode)) = KEPT_STDERR.get()
        && kept.metadata().is_ok_and(|now| now.ino() == *inode)
    {
        _ = (&*kept).write_all(lines.as_bytes());
    }
}

/// A logger that prints the library's warnings.
pub struct Warnings;

impl log::Log for Warnings {
    fn enabled(&self, metadata: &log::Metadata) -> bool {
        metadata.level() <= log::Level::Warn
    }

    fn log(&self, record: &log::Record) {
        print_message(&record.args().to_string());
    }

    fn flush(&self) {}
}
