//! Frames that something else allocated, on every device. `scripts/with-dma-buf` supplies a Mesa that takes a memfd as
//! a dma-buf, and `scripts/test-udmabuf` a kernel with real ones.

mod app;
mod lab;
mod memory;
mod probe;
mod producer;

#[cfg(target_arch = "x86_64")]
mod caches;
mod egl_images;
mod export;
mod gl_state;
mod pixels;
mod refusals;
mod teardown;
mod ways;

use std::process::ExitCode;

use glshare_testkit::suite::Suite;

fn main() -> ExitCode {
    let mut suite = Suite::default();
    ways::add(&mut suite);
    pixels::add(&mut suite);
    refusals::add(&mut suite);
    egl_images::add(&mut suite);
    export::add(&mut suite);
    gl_state::add(&mut suite);
    #[cfg(target_arch = "x86_64")]
    caches::add(&mut suite);
    teardown::add(&mut suite);
    suite.run()
}
