//! GL fences.

use super::{Context, Current, raw};
use crate::types::error::{Result, error};

/// A point in GL's command stream.
pub(crate) struct Fence {
    gl: Context,
    sync: usize,
}

impl Fence {
    /// Marks the work so far, and flushes so that the fence is sure to be reached.
    pub(crate) fn new(gl: Current<'_>) -> Self {
        // SAFETY: the context is current.
        let sync = unsafe { gl.FenceSync(raw::SYNC_GPU_COMMANDS_COMPLETE, 0) } as usize;
        gl.flush();
        Self { gl: gl.context(), sync }
    }

    /// Blocks until all work so far, shaders' writes included, can be seen from outside GL.
    #[cfg(import)]
    pub(crate) fn finish(gl: Current<'_>) -> Result<()> {
        gl.barrier();
        Self::new(gl).wait(gl)
    }

    fn reached_within(&self, gl: Current<'_>, nanoseconds: u64) -> Result<bool> {
        if self.sync == 0 {
            // GL could not make the fence, and finishing everything covers it.
            // SAFETY: the context is current.
            unsafe { gl.Finish() };
            return Ok(true);
        }
        // SAFETY: the sync object is ours and alive.
        match unsafe { gl.ClientWaitSync(self.sync as _, 0, nanoseconds) } {
            raw::TIMEOUT_EXPIRED => Ok(false),
            raw::WAIT_FAILED => Err(error!(Driver, "glClientWaitSync failed: the GPU may have been reset")),
            _ => Ok(true),
        }
    }

    pub(crate) fn is_reached(&self, gl: Current<'_>) -> Result<bool> {
        self.reached_within(gl, 0)
    }

    pub(crate) fn wait(&self, gl: Current<'_>) -> Result<()> {
        while !self.reached_within(gl, 1_000_000_000)? {}
        Ok(())
    }
}

impl Drop for Fence {
    fn drop(&mut self) {
        let sync = self.sync;
        // SAFETY: the sync object is ours, or null, which GL ignores.
        self.gl.when_current(move |gl| unsafe { gl.DeleteSync(sync as _) });
    }
}
