//! Starts the user's program in the state that `glshare run` itself was started in.
//!
//! Before `main`, Rust's runtime ignores SIGPIPE and opens /dev/null for any closed standard stream. The program would
//! inherit both changes, so this module records the original state and restores it.

use std::io;
use std::os::unix::process::CommandExt;
use std::process::Command;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

static SIGPIPE_IGNORED: AtomicBool = AtomicBool::new(false);
static CLOSED: [AtomicBool; 3] = [const { AtomicBool::new(false) }; 3];

#[used]
#[unsafe(link_section = ".init_array")]
static BEFORE_MAIN: extern "C" fn() = remember;

extern "C" fn remember() {
    // SAFETY: all zeros is a valid `sigaction`, and both calls only read the process's state.
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        libc::sigaction(libc::SIGPIPE, std::ptr::null(), &mut action);
        SIGPIPE_IGNORED.store(action.sa_sigaction == libc::SIG_IGN, Relaxed);
        for (fd, closed) in (0..).zip(&CLOSED) {
            closed.store(libc::fcntl(fd, libc::F_GETFD) == -1, Relaxed);
        }
    }
}

/// Replaces this process with the command, after restoring the original state. It returns only on failure.
pub fn exec(command: &mut Command) -> io::Error {
    // SAFETY: nothing is forked, no handler is installed, and the descriptors stay open until this program ends.
    unsafe {
        command.pre_exec(|| {
            libc::signal(libc::SIGPIPE, if SIGPIPE_IGNORED.load(Relaxed) { libc::SIG_IGN } else { libc::SIG_DFL });
            for (fd, _) in (0..).zip(&CLOSED).filter(|(_, closed)| closed.load(Relaxed)) {
                libc::fcntl(fd, libc::F_SETFD, libc::FD_CLOEXEC);
            }
            Ok(())
        })
    }
    .exec()
}
