//! The examples, run as a user runs them.

mod failures;
mod fluid;
mod import_frame;
mod pictures;
mod ping_pong;
mod processes;
mod program;
mod reference;
mod rings;
mod scenes;
mod window;

use std::process::ExitCode;

use glshare_testkit::suite::Suite;

fn main() -> ExitCode {
    let mut suite = Suite::default();
    ping_pong::add(&mut suite);
    pictures::add(&mut suite);
    failures::add(&mut suite);
    scenes::add(&mut suite);
    fluid::add(&mut suite);
    rings::add(&mut suite);
    processes::add(&mut suite);
    import_frame::add(&mut suite);
    window::add(&mut suite);
    suite.run()
}
