//! The routes: the ways in which an object can reach its device.
//!
//! Each route has one file or folder, which holds two things: its `Link`, which is what it keeps for one object, and
//! its [`Phases`], which are what it does for a batch in each phase of a hand-off. Only this module lists them all.
//!
//! | Phase | `Registered` | `External` | `Staged` |
//! |---|---|---|---|
//! | 1. `release_from_gl` | | GL signals | GL copies to the host |
//! | 2. `acquire_on_device` | The driver maps | The device waits | The host waits, and the device copies from it |
//! | 3. `release_from_device` | | The device signals | The device copies to the host |
//! | 4. `acquire_in_gl` | The driver unmaps | GL waits | The host waits, and GL copies from it |

pub(super) mod external;
#[cfg(import)]
pub(super) mod imported;
mod phases;
pub(super) mod registered;
pub(super) mod staged;

pub(super) use phases::{GlUse, Handoff, Phases, Setup, try_all};

/// Every route's phases, in the order in which they run on the way to the device. On the way back they run in reverse.
/// Either way the routes that make the host wait are furthest from the device's work, so they hold up no other route.
pub(super) fn all() -> Vec<Box<dyn Phases>> {
    vec![
        Box::new(staged::StagedPhases),
        #[cfg(import)]
        Box::new(imported::ImportedPhases),
        Box::new(external::ExternalPhases::default()),
        Box::new(registered::RegisteredPhases::default()),
    ]
}
