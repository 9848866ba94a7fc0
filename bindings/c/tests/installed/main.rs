//! What `make install` installs, as C and C++ programs use it after it has been moved.
//!
//! `GLSHARE_TEST_PREFIX` names the installed tree. The programs' sources are embedded, for the GPU bundle.

mod cases;
mod package;
mod tree;

use std::process::ExitCode;

use glshare_testkit::suite::Suite;

fn main() -> ExitCode {
    let mut suite = Suite::default();
    package::add(&mut suite);
    cases::add(&mut suite);
    let status = suite.run();
    cases::stop();
    tree::Tree::remove();
    status
}
