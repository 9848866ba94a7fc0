//! The test driver's counts can be trusted: it refuses a name that it does not count, and tells a wait from a poll.

use std::panic::catch_unwind;

use anyhow::{Result, ensure};
use glshare_testkit::context::Context;
use glshare_testkit::once;
use glshare_testkit::suite::{Suite, test_driver};

use super::cost::calls;

pub fn add(suite: &mut Suite) {
    once!(suite, a_name_that_is_not_counted_is_an_error, a_gl_wait_that_can_block_is_counted_apart_from_a_poll);
}

fn a_name_that_is_not_counted_is_an_error() -> Result<()> {
    let driver = test_driver()?;
    // These are a misspelling, a GL function that the driver leaves alone, an alias, and a function of libc's.
    for name in [c"cuCtxSynchronise", c"glDrawArrays", c"cuStreamSynchronize_ptsz", c"cuserid"] {
        ensure!(catch_unwind(|| driver.calls(Some(name))).is_err(), "{name:?} has a number of calls");
        ensure!(driver.take_violations().contains("not counted"), "{name:?} is no violation");
    }
    ensure!(catch_unwind(|| driver.live(Some(c"surfaces"))).is_err(), "an unknown kind has a number of objects");
    ensure!(driver.take_violations().contains("not counted"), "an unknown kind is no violation");
    Ok(())
}

fn a_gl_wait_that_can_block_is_counted_apart_from_a_poll() -> Result<()> {
    test_driver()?;
    let _context = Context::from_environment()?;
    for (nanoseconds, expected) in [(0, [1, 0]), (1, [1, 1])] {
        let made = calls([c"glClientWaitSync", c"blocking-client-wait"], || {
            // SAFETY: the context is current, and the fence is alive until it is deleted here.
            unsafe {
                let fence = gl::FenceSync(gl::SYNC_GPU_COMMANDS_COMPLETE, 0);
                gl::ClientWaitSync(fence, 0, nanoseconds);
                gl::DeleteSync(fence);
            }
            Ok(())
        })?;
        ensure!(made == expected, "a wait of {nanoseconds} ns is counted as {made:?}");
    }
    Ok(())
}
