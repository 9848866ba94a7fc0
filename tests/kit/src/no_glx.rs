//! What `glx` is on Windows. A case that opens a display is skipped, so none of the rest can be reached.

use std::sync::Arc;

use anyhow::{Result, bail};

use crate::suite::Skip;

pub enum Display {}

impl Display {
    pub fn open() -> Result<Arc<Self>> {
        bail!(Skip::NotHere("needs GLX".into()))
    }

    pub fn of_this_thread() -> Result<Arc<Self>> {
        Self::open()
    }

    pub fn locked<T>(&self, _: impl FnOnce() -> T) -> T {
        match *self {}
    }
}

pub enum Context {}

impl Context {
    pub fn new(display: &Arc<Display>) -> Result<Self> {
        match **display {}
    }

    pub fn sharing(display: &Arc<Display>, _: Option<&Self>) -> Result<Self> {
        match **display {}
    }

    pub fn in_window(display: &Arc<Display>) -> Result<Self> {
        match **display {}
    }

    pub fn swap_buffers(&self) {
        match *self {}
    }

    pub fn make_current(&self) -> Result<()> {
        match *self {}
    }

    pub fn make_none_current(&self) {
        match *self {}
    }

    pub fn address(&self) -> usize {
        match *self {}
    }
}
