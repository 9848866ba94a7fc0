//! What only OpenCL has: its contexts and queues, many programs on one object, and work in GL's own staging memory.

mod contexts;
mod gl_sharing;
mod in_place;
mod no_platform;
mod programs;
mod stand_in;

use glshare_testkit::suite::Suite;

pub use no_platform::run_as_child;

pub fn add(suite: &mut Suite) {
    contexts::add(suite);
    gl_sharing::add(suite);
    programs::add(suite);
    in_place::add(suite);
    no_platform::add(suite);
    stand_in::add(suite);
}
