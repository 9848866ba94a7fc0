//! The three ways for an object to reach a device, each written once over the back-end trait.

mod choice;
pub(crate) mod external;
pub(crate) mod registered;
pub(crate) mod staged;

pub(crate) use crate::types::route::{Route, Routing};
pub(crate) use choice::{Chooser, Purpose};
