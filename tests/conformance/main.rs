//! One suite for every device and route, on the test driver and on real GPUs alike.

mod handoff;
mod objects;
mod opencl;
mod peers;
mod rings;

use std::process::ExitCode;

use glshare_testkit::allocations::Counting;
use glshare_testkit::suite::Suite;

#[global_allocator]
static ALLOCATOR: Counting = Counting;

fn main() -> ExitCode {
    if let Some(code) = opencl::run_as_child().or_else(peers::run_as_child) {
        return code;
    }
    let mut suite = Suite::default();
    handoff::add(&mut suite);
    objects::add(&mut suite);
    rings::add(&mut suite);
    peers::add(&mut suite);
    opencl::add(&mut suite);
    suite.run()
}
