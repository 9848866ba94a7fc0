//! Every kind of object, format and copy.

mod bad_images;
mod bad_layouts;
mod buffers;
mod changes;
mod copies;
mod copy_batches;
mod copy_memory;
mod differential;
mod formats;
mod gl_state;
mod images;
mod nv12;
mod read_only;
mod samplers;
pub mod support;
mod video;

use glshare_testkit::suite::Suite;

pub fn add(suite: &mut Suite) {
    images::add(suite);
    formats::add(suite);
    read_only::add(suite);
    buffers::add(suite);
    samplers::add(suite);
    copies::add(suite);
    nv12::add(suite);
    video::add(suite);
    copy_batches::add(suite);
    copy_memory::add(suite);
    bad_layouts::add(suite);
    bad_images::add(suite);
    changes::add(suite);
    gl_state::add(suite);
    differential::add(suite);
}
