//! The lowest layer: plain values that every other layer uses. Nothing here calls a driver.

pub(crate) mod error;
pub(crate) mod format;
pub(crate) mod route;
pub(crate) mod sealed;
pub(crate) mod shape;
pub(crate) mod threads;
