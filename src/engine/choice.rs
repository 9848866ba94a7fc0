//! The choice of a route for a new object, and of a way for each side of an imported frame.
//!
//! Nothing is chosen from what a driver claims. Each candidate that the app allows is tried for real, best first, and
//! the log says once why better ones were passed over.

use std::collections::HashSet;
use std::fmt::Display;
use std::sync::{Arc, Mutex};

use crate::hal::Backend;
#[cfg(import)]
use crate::hal::Way;
use crate::types::{Error, Result, Route, Routing, ensure, error, lock};

/// What an object is for, which decides the best route.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Purpose {
    /// It is mapped by itself or in batches. The driver's interop is as fast as any route for that, unless it makes the
    /// host wait, and it needs no Vulkan.
    Mapping,
    /// It is one of several slots in flight, which only `External` lets each side wait for one by one.
    Pipelining,
}

/// Chooses for one device, within the app's routing. Clones share the record of what has been logged.
#[derive(Clone)]
pub(crate) struct Chooser {
    pub(super) routing: Routing,
    from_environment: Option<Route>,
    is_cpu: bool,
    interop_blocks: bool,
    logged: Arc<Mutex<HashSet<String>>>,
}

/// The first candidate that worked and what it made, if any did; and the candidates that failed, with their reasons.
type Trials<C, T> = (Option<(C, T)>, Vec<(C, Error)>);

/// Tries candidates in order. An error that is not about the candidate, such as a lack of memory, ends the search.
fn first_that_works<C: Copy, T>(
    candidates: impl IntoIterator<Item = C>,
    mut attempt: impl FnMut(C) -> Result<T>,
) -> Result<Trials<C, T>> {
    let mut failures = Vec::new();
    for candidate in candidates {
        match attempt(candidate) {
            Ok(made) => return Ok((Some((candidate, made)), failures)),
            Err(error) if error.is_route_specific() => failures.push((candidate, error)),
            Err(error) => return Err(error),
        }
    }
    Ok((None, failures))
}

impl Chooser {
    pub(super) fn new(backend: &dyn Backend, routing: Routing) -> Result<Self> {
        Ok(Self {
            routing,
            from_environment: Route::from_environment()?,
            is_cpu: backend.info().is_cpu,
            interop_blocks: backend.registrar().is_ok_and(|registrar| registrar.blocks_the_host()),
            logged: Arc::default(),
        })
    }

    /// Refuses something that copies, if the app has asked for zero copy.
    pub(crate) fn allow_copy(&self, why: impl Display) -> Result<()> {
        ensure!(self.routing != Routing::ZeroCopy, Unsupported, "zero copy is required, but {why}");
        Ok(())
    }

    /// Whether the app has asked for zero copy or for one route, so that nothing can stand in for a route that is refused.
    pub(super) fn leaves_no_way_to_copy(&self) -> bool {
        self.routing == Routing::ZeroCopy || self.forced().is_some()
    }

    /// The one route that the app or `GLSHARE_ROUTE` has asked for, if either has.
    fn forced(&self) -> Option<Route> {
        if let Routing::Only(route) = self.routing { Some(route) } else { self.from_environment }
    }

    /// Refuses a route that was chosen elsewhere, if another has been asked for.
    #[cfg(import)]
    pub(super) fn allow_route(&self, route: Route) -> Result<()> {
        ensure!(self.forced().is_none_or(|forced| forced == route), Unsupported, "only another route is allowed");
        Ok(())
    }

    /// Gives the best route on which `attempt` succeeds, and what it made there.
    pub(crate) fn route<T>(&self, purpose: Purpose, mut attempt: impl FnMut(Route) -> Result<T>) -> Result<(Route, T)> {
        if let Routing::Only(route) = self.routing {
            return attempt(route).map(|made| (route, made));
        }
        let order = match purpose {
            Purpose::Mapping if !self.interop_blocks => [Route::Registered, Route::External, Route::Staged],
            _ => [Route::External, Route::Registered, Route::Staged],
        };
        let allowed = order.into_iter().filter(|&route| self.forced().is_none_or(|forced| forced == route));
        let (chosen, mut failures) = first_that_works(allowed, |route| {
            if route == Route::Staged {
                self.allow_copy("it copies through host memory")?;
            }
            attempt(route)
        })?;
        // The same reasons must give the same words, in whichever order the routes were tried.
        failures.sort_by_key(|(route, _)| *route as u8);
        match (&chosen, self.forced(), failures.first()) {
            (Some((route, _)), _, Some(_)) if !self.is_cpu => {
                let (level, copies) = match route {
                    Route::Staged => (log::Level::Warn, ", so frames are copied through host memory"),
                    _ => (log::Level::Info, ""),
                };
                self.log_once(level, format!("taking the {route} route{copies}. {}", reasons("Not", &failures)));
            }
            (None, Some(route), Some((_, error))) => {
                return Err(error.reworded(format!("GLSHARE_ROUTE asks for the {route} route, but {error}")));
            }
            _ => {}
        }
        chosen.ok_or_else(|| error!(Unsupported, "no route works. {}", reasons("Not", &failures)))
    }

    /// Gives the first of `ways` by which `attempt` gets `side` to an imported frame, and what it made there.
    #[cfg(import)]
    pub(super) fn way<T>(
        &self,
        side: &str,
        ways: impl IntoIterator<Item = Way>,
        mut attempt: impl FnMut(Way) -> Result<T>,
    ) -> Result<(Way, T)> {
        let (chosen, failures) = first_that_works(ways, |way| {
            if !way.is_zero_copy() {
                self.allow_copy("that copies")?;
            }
            self.allow_route(way.route()).and_then(|()| attempt(way))
        })?;
        let reasons = reasons("Not by", &failures);
        if let (Some((way, _)), false) = (&chosen, failures.is_empty()) {
            self.log_once(log::Level::Info, format!("{side} reaches an imported frame by {way}. {reasons}"));
        }
        chosen.ok_or_else(|| error!(Unsupported, "{side} has no way to the frame. {reasons}"))
    }

    pub(super) fn log_once(&self, level: log::Level, message: String) {
        if lock(&self.logged).insert(message.clone()) {
            log::log!(level, "{message}");
        }
    }
}

/// A sentence for each distinct reason, which starts with `not` and names the candidates that failed for it.
fn reasons(not: &str, failures: &[(impl Display, Error)]) -> String {
    let mut reasons: Vec<(String, String)> = Vec::new();
    for (candidate, error) in failures {
        let reason = error.to_string();
        match reasons.iter_mut().find(|(_, known)| *known == reason) {
            Some((candidates, _)) => *candidates = format!("{candidates} or {candidate}"),
            None => reasons.push((candidate.to_string(), reason)),
        }
    }
    reasons.iter().map(|(candidates, reason)| format!("{not} {candidates}: {reason}.")).collect::<Vec<_>>().join(" ")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn interop_comes_first_only_for_maps_that_do_not_block() {
        let tried = |purpose, interop_blocks| {
            let (routing, logged) = Default::default();
            let chooser = Chooser { routing, from_environment: None, is_cpu: false, interop_blocks, logged };
            let mut tried = Vec::new();
            let refuse = |route| -> Result<()> {
                tried.push(route);
                Err(error!(Unsupported, "no"))
            };
            assert!(chooser.route(purpose, refuse).is_err());
            tried
        };
        assert_eq!(tried(Purpose::Mapping, false), [Route::Registered, Route::External, Route::Staged]);
        assert_eq!(tried(Purpose::Mapping, true), [Route::External, Route::Registered, Route::Staged]);
        assert_eq!(tried(Purpose::Pipelining, false), [Route::External, Route::Registered, Route::Staged]);
    }
}
