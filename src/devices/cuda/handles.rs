//! CUDA's objects as typed values, each of which destroys its object when it is dropped.

use std::ffi::c_void;
use std::sync::Arc;

use cudarc::driver::sys::*;

use super::context::Context;
use super::driver::call;
use crate::types::{ErrorKind, Result, report};

macro_rules! handles {
    ($($(#[$doc:meta])* $name:ident($raw:ty) => $destroy:ident;)+) => {$(
        $(#[$doc])*
        pub(super) struct $name {
            pub(super) raw: $raw,
            pub(super) context: Arc<Context>,
        }

        impl $name {
            /// # Safety
            /// `raw` must be a live object of this kind and context, which nothing else destroys. The work that uses it
            /// must be waited for before the result is dropped.
            pub(super) unsafe fn own(context: &Arc<Context>, raw: $raw) -> Self {
                Self { raw, context: context.clone() }
            }
        }

        // SAFETY: CUDA's handles may be used on any thread on which their context is current, and each call enters it.
        unsafe impl Send for $name {}
        // SAFETY: as for `Send`.
        unsafe impl Sync for $name {}

        impl Drop for $name {
            fn drop(&mut self) {
                // SAFETY: the object is this value's alone, and the caller of `own` has waited for its work.
                let destroyed = self.context.destroying(|| unsafe { call!(self.context, $destroy(self.raw)) });
                report("freeing a device object", destroyed);
            }
        }
    )+};
}

handles! {
    Stream(CUstream) => cuStreamDestroy_v2;
    Event(CUevent) => cuEventDestroy_v2;
    /// Linear memory that was allocated, or mapped from external memory.
    Allocation(CUdeviceptr) => cuMemFree_v2;
    MipmappedArray(CUmipmappedArray) => cuMipmappedArrayDestroy;
    /// The page-locking of host memory that starts at this address.
    PinnedPages(*mut c_void) => cuMemHostUnregister;
    /// A registered GL object or EGLImage.
    GraphicsResource(CUgraphicsResource) => cuGraphicsUnregisterResource;
    ExternalMemory(CUexternalMemory) => cuDestroyExternalMemory;
    ExternalSemaphore(CUexternalSemaphore) => cuDestroyExternalSemaphore;
}

impl Context {
    /// Runs a call that destroys something. It is made even if the context is lost, since what can still be freed should
    /// be, but the loss is no error here: it has been reported once, and everything goes with the context.
    pub(super) fn destroying(&self, destroy: impl FnOnce() -> Result<()>) -> Result<()> {
        if self.check_exists().is_err() {
            return Ok(());
        }
        let _entered = self.enter_even_if_lost()?;
        destroy().or_else(|error| if error.kind() == ErrorKind::DeviceLost { Ok(()) } else { Err(error) })
    }
}
