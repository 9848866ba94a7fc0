//! Rings deliver the right frames, whole, whatever the two ends do.

mod delivery;
mod endings;
mod schedules;
mod soak;
pub mod support;

use glshare_testkit::suite::Suite;

pub fn add(suite: &mut Suite) {
    delivery::add(suite);
    endings::add(suite);
    schedules::add(suite);
    soak::add(suite);
}
