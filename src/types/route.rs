//! The names of the routes, and the app's ways to restrict the choice between them.

use std::fmt;

use super::error::{Result, error};

/// How an object reaches its device. A program that keeps its contracts gives the same pixels on every route.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Route {
    /// The driver's own interop. A map waits, on the GPU, for all GL work so far.
    Registered,
    /// Memory and semaphores that Vulkan made and both sides imported. Each object is waited for by itself, which
    /// lets [`PingPong`](crate::PingPong) and rings keep several frames in flight.
    External,
    /// Copies through host memory. It works wherever GL runs, and blocks the host.
    Staged,
}

impl Route {
    /// Every route.
    pub const ALL: &[Route] = &[Self::Registered, Self::External, Self::Staged];

    /// The route that `GLSHARE_ROUTE` names, if it is set. This is public only so that the `glshare` program and the
    /// drop-in layer read the variable exactly as the library does.
    #[doc(hidden)]
    pub fn from_environment() -> Result<Option<Self>> {
        let value = std::env::var_os("GLSHARE_ROUTE").unwrap_or_default();
        match value.to_string_lossy().trim().to_lowercase().as_str() {
            "" | "auto" => Ok(None),
            name => {
                Self::ALL.iter().find(|route| route.to_string() == name).map(|&route| Some(route)).ok_or_else(|| {
                    error!(
                        InvalidArgument,
                        "GLSHARE_ROUTE is {value:?}: set it to registered, external or staged, or unset it"
                    )
                })
            }
        }
    }
}

/// The name in lower case, as `GLSHARE_ROUTE` takes it.
impl fmt::Display for Route {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Registered => "registered",
            Self::External => "external",
            Self::Staged => "staged",
        })
    }
}

/// Which routes a device may choose from. See [`Device::with_routing`](crate::Device::with_routing).
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Routing {
    /// The best route that works, or the one that `GLSHARE_ROUTE` names.
    #[default]
    Auto,
    /// As `Auto`, but an error where frames would be copied.
    ZeroCopy,
    /// This route or an error, whatever `GLSHARE_ROUTE` says.
    Only(Route),
}
