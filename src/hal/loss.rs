//! The one place where the loss of a device is noticed.
//!
//! After a kernel's fault, the signals that the device has queued never happen, and whoever waits for one would wait
//! for ever. So each back end passes its drivers' errors through [`Loss::notice`], which tells the listeners.

use std::sync::{Arc, Mutex, OnceLock, Weak};

use crate::types::{Error, ErrorKind, Result, lock};

/// Something that must act when the device is lost.
pub(crate) trait LossListener: Send + Sync {
    /// This may be called many times, on any thread, from inside any call of the back end. It must not call the back
    /// end, nor take a lock that is held during such calls. It returns whether it should soon be called again.
    fn device_lost(&self) -> bool;

    /// Whether it has been waiting for the device, without any progress, since it was last asked.
    fn is_stalled(&self) -> bool {
        false
    }
}

/// Whether a device is lost, and who wants to know.
#[derive(Default)]
pub(crate) struct Loss {
    /// What every call gives after the first error that left the device unusable.
    cause: OnceLock<Error>,
    listeners: Mutex<Vec<Weak<dyn LossListener>>>,
}

impl Loss {
    /// Passes a driver call's result on. If it says that the device is lost, this first tells the listeners.
    #[cfg_attr(not(any(feature = "cuda", feature = "opencl")), allow(dead_code))]
    pub(crate) fn notice<T>(&self, result: Result<T>) -> Result<T> {
        result.inspect_err(|error| {
            if error.kind() == ErrorKind::DeviceLost {
                self.cause.get_or_init(|| error.reworded(format!("earlier work has failed: {error}")));
                self.tell_listeners();
            }
        })
    }

    /// Fails if the device is lost.
    pub(crate) fn check(&self) -> Result<()> {
        let Some(cause) = self.cause.get() else { return Ok(()) };
        // Another thread may have queued one more wait since they were last told.
        self.tell_listeners();
        Err(cause.clone())
    }

    /// Tells `listener` of a loss for as long as it lives.
    pub(crate) fn listen(&self, listener: &Arc<impl LossListener + 'static>) {
        let mut listeners = lock(&self.listeners);
        listeners.retain(|known| known.strong_count() > 0);
        listeners.push(Arc::downgrade(listener) as _);
    }

    pub(crate) fn is_lost(&self) -> bool {
        self.cause.get().is_some()
    }

    pub(crate) fn is_anyone_stalled(&self) -> bool {
        self.ask_all(|listener| listener.is_stalled())
    }

    /// Returns whether any should soon be told again.
    pub(crate) fn tell_listeners(&self) -> bool {
        self.ask_all(|listener| listener.device_lost())
    }

    fn ask_all(&self, ask: fn(&dyn LossListener) -> bool) -> bool {
        lock(&self.listeners).iter().filter_map(Weak::upgrade).filter(|listener| ask(&**listener)).count() > 0
    }
}
