//! The lowest layer: plain values that every other layer uses. Nothing here calls a driver.

mod error;
mod format;
mod route;
mod sealed;
mod shape;
mod threads;

pub use self::error::{Error, ErrorKind, Result};
pub(crate) use self::error::{ensure, error, report};
pub(crate) use self::format::Component;
pub use self::format::Format;
pub use self::route::{Route, Routing};
pub(crate) use self::sealed::{Sealed, TOKEN, Token};
pub use self::shape::{ImageDesc, Target};
pub(crate) use self::shape::{Shape, check_element, check_texel, pieces};
pub(crate) use self::threads::{ThreadBound, ThreadNumber, lock};
