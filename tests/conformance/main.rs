//! One suite for every device and route, on the test driver and on real GPUs alike.

mod handoff;
mod objects;
mod opencl;
#[cfg(unix)]
mod peers;
mod rings;

use std::process::ExitCode;

use glshare_testkit::allocations::Counting;
use glshare_testkit::suite::Suite;

#[global_allocator]
static ALLOCATOR: Counting = Counting;

fn main() -> ExitCode {
    let as_child = opencl::run_as_child();
    #[cfg(unix)]
    let as_child = as_child.or_else(peers::run_as_child);
    if let Some(code) = as_child {
        return code;
    }
    let mut suite = Suite::default();
    handoff::add(&mut suite);
    objects::add(&mut suite);
    rings::add(&mut suite);
    #[cfg(unix)]
    peers::add(&mut suite);
    opencl::add(&mut suite);
    suite.run()
}
