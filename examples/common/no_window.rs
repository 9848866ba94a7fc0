//! Takes the place of the window in a build without the `window` feature, which is how `make run` saves compiling a
//! window toolkit for a run that opens no window.

use anyhow::{Result, bail};

/// No value of this type can exist, since `open` always fails.
pub enum Window {}

impl Window {
    pub fn open(_title: &str) -> Result<Self> {
        bail!("this example was built without the window feature: use `make run ARGS=--window`, or `cargo run`")
    }

    pub fn reveal(&mut self, _size: [u32; 2]) {
        match *self {}
    }

    pub fn size(&self) -> [u32; 2] {
        match *self {}
    }

    pub fn poll(&mut self) -> bool {
        match *self {}
    }

    pub fn swap(&self) -> Result<()> {
        match *self {}
    }
}
