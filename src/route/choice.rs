//! The choice of route.

use std::cell::RefCell;
use std::collections::HashSet;

use super::{Route, Routing};
use crate::backend::Api;
use crate::types::error::{Error, Result, ensure, error};

/// What an object is for, which decides the best route.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Purpose {
    /// It is mapped by itself or in batches: the driver's interop is as fast as any unless it makes the host wait, and
    /// needs no Vulkan.
    Mapping,
    /// It is one of several slots in flight.
    Pipelining,
}

impl Routing {
    /// Refuses a way that copies, if the caller has asked for none.
    pub(crate) fn allow_copy(self, why: impl std::fmt::Display) -> Result<()> {
        ensure!(self != Self::ZeroCopy, Unsupported, "zero copy is required, but {why}");
        Ok(())
    }
}

/// Chooses routes for one device.
pub(crate) struct Chooser {
    pub(crate) from_environment: Option<Route>,
    is_cpu: bool,
    maps_block: bool,
    logged: RefCell<HashSet<String>>,
}

impl Chooser {
    pub(crate) fn new(api: &Api) -> Result<Self> {
        Ok(Self {
            from_environment: Route::from_environment()?,
            is_cpu: api.is_cpu(),
            maps_block: api.maps_block(),
            logged: RefCell::default(),
        })
    }

    /// Tries the allowed routes for real, best first, and says once why better ones were passed over.
    pub(crate) fn choose<T>(
        &self,
        routing: Routing,
        purpose: Purpose,
        mut attempt: impl FnMut(Route) -> Result<T>,
    ) -> Result<T> {
        if let Routing::Only(route) = routing {
            return attempt(route);
        }
        let order = match purpose {
            Purpose::Mapping if !self.maps_block => [Route::Registered, Route::External, Route::Staged],
            _ => [Route::External, Route::Registered, Route::Staged],
        };
        let (forced, mut failures) = (self.from_environment, Vec::<(Route, Error)>::new());
        for route in order.into_iter().filter(|&route| forced.is_none_or(|forced| forced == route)) {
            let allowed =
                if route == Route::Staged { routing.allow_copy("it copies through host memory") } else { Ok(()) };
            match allowed.and_then(|()| attempt(route)) {
                Ok(made) => {
                    self.log_choice(route, &failures);
                    return Ok(made);
                }
                Err(error) if error.is_about_the_route() => failures.push((route, error)),
                Err(error) => return Err(error),
            }
        }
        Err(match (forced, failures.as_slice()) {
            (Some(route), [(_, error)]) => {
                error.reworded(format!("GLSHARE_ROUTE asks for the {route} route, but {error}"))
            }
            _ => error!(Unsupported, "no route works. {}", list(&failures)),
        })
    }

    fn log_choice(&self, route: Route, failures: &[(Route, Error)]) {
        if failures.is_empty() || self.is_cpu {
            return;
        }
        let copies = if route == Route::Staged { ", so frames are copied through host memory" } else { "" };
        let message = format!("taking the {route} route{copies}. {}", list(failures));
        self.log_once(if route == Route::Staged { log::Level::Warn } else { log::Level::Info }, message);
    }

    pub(crate) fn log_once(&self, level: log::Level, message: String) {
        if self.logged.borrow_mut().insert(message.clone()) {
            log::log!(level, "{message}");
        }
    }
}

/// Gives each reason once, in words that do not depend on the order in which the routes were tried.
fn list(failures: &[(Route, Error)]) -> String {
    let mut reasons: Vec<(String, String)> = Vec::new();
    for (route, error) in Route::ALL.iter().filter_map(|route| failures.iter().find(|(failed, _)| failed == route)) {
        let reason = error.to_string();
        match reasons.iter_mut().find(|(_, known)| *known == reason) {
            Some((routes, _)) => *routes = format!("{routes} or {route}"),
            None => reasons.push((route.to_string(), reason)),
        }
    }
    reasons.iter().map(|(routes, reason)| format!("Not {routes}: {reason}.")).collect::<Vec<_>>().join(" ")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn interop_comes_first_only_for_maps_that_do_not_block() {
        let tried = |purpose, maps_block| {
            let chooser = Chooser { from_environment: None, is_cpu: false, maps_block, logged: RefCell::default() };
            let mut tried = Vec::new();
            let refuse = |route| -> Result<()> {
                tried.push(route);
                Err(error!(Unsupported, "no"))
            };
            assert!(chooser.choose(Routing::Auto, purpose, refuse).is_err());
            tried
        };
        assert_eq!(tried(Purpose::Mapping, false), [Route::Registered, Route::External, Route::Staged]);
        assert_eq!(tried(Purpose::Mapping, true), [Route::External, Route::Registered, Route::Staged]);
        assert_eq!(tried(Purpose::Pipelining, false), [Route::External, Route::Registered, Route::Staged]);
    }
}
