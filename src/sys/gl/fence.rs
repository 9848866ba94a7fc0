//! GL fences, with which the host waits for GL's work or asks whether it has finished.

use super::{Context, Current, Needs, raw};
use crate::types::{Result, error};

/// A point in GL's command stream.
pub(crate) struct Fence {
    gl: Context,
    sync: usize,
}

impl Fence {
    /// Puts a fence after the work so far. It also flushes, because an unflushed fence may never be reached.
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
            // GL could not make the fence, so this waits for all of its work instead.
            // SAFETY: the context is current.
            unsafe { gl.Finish() };
            return Ok(true);
        }
        // SAFETY: this value owns the sync object, which is deleted only on drop.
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
        // SAFETY: this value owns the sync object. If it is null, GL ignores the call.
        self.gl.clean_up(Needs::Group, 0, move |gl| unsafe { gl.DeleteSync(sync as _) });
    }
}
