//! The choice of way, which is the same for both sides.

use super::Way;
use crate::raw::Device;
use crate::route::Route;
use crate::types::error::{Result, error};

/// The route that a way counts as.
pub(super) fn route_of(way: Way) -> Route {
    if way == Way::Copy { Route::Staged } else { Route::Registered }
}

/// Tries the ways that the device's routing allows, for real and in order, and says once why any were passed over.
pub(super) fn choose<T>(
    device: &Device,
    side: &str,
    ways: impl IntoIterator<Item = Way>,
    mut attempt: impl FnMut(Way) -> Result<T>,
) -> Result<(Way, T)> {
    let mut reasons = String::new();
    for way in ways {
        let may_copy = if way.is_zero_copy() { Ok(()) } else { device.allow_copy("that copies") };
        match may_copy.and_then(|()| device.check_allows(route_of(way))).and_then(|()| attempt(way)) {
            Ok(made) => {
                if !reasons.is_empty() {
                    device.log_once(log::Level::Info, format!("{side} reaches an imported frame by {way}.{reasons}"));
                }
                return Ok((way, made));
            }
            Err(error) if error.is_about_the_route() => reasons += &format!(" Not by {way}: {error}."),
            Err(error) => return Err(error),
        }
    }
    Err(error!(Unsupported, "{side} has no way to the frame.{reasons}"))
}
