//! Android's buffers and OpenCL's imports, on stand-ins that enforce their specifications. See `README.md`.

#[allow(dead_code)]
#[path = "../import/app.rs"]
mod app;
mod buffers;
mod lab;
mod loss;
mod producer;
mod rules;
mod stand_ins;
mod ways;

use std::process::ExitCode;

use glshare_testkit::suite::Suite;

fn main() -> ExitCode {
    let mut suite = Suite::default();
    rules::add(&mut suite);
    ways::add(&mut suite);
    buffers::add(&mut suite);
    loss::add(&mut suite);
    suite.run()
}
