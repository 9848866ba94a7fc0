//! The kernels of `ptx/tests/stamp.cu`.

use std::sync::Arc;

use anyhow::Result;
use glshare::cudarc::driver::{CudaContext, CudaFunction, CudaStream, LaunchConfig, PushKernelArg};

/// The stamp kernels' PTX, for callers that load it through the driver themselves.
pub const PTX: &str = include_str!("../../../ptx/tests/stamp.ptx");

#[derive(Clone)]
pub struct Kernels {
    /// `(surface, width, height, frame)`
    pub stamp_surface: CudaFunction,
    /// `(words, width, height, frame)`
    pub stamp_linear: CudaFunction,
    /// `(from, to, width, height)`
    pub advance_surface: CudaFunction,
    /// `(from, to, width, height)`
    pub advance_linear: CudaFunction,
    /// `(surface, width, height, frame, wrong)`
    pub check_surface: CudaFunction,
    delay: CudaFunction,
}

impl Kernels {
    pub fn load(context: &Arc<CudaContext>) -> Result<Self> {
        let module = context.load_module(PTX.into())?;
        Ok(Self {
            stamp_surface: module.load_function("stamp_surface")?,
            stamp_linear: module.load_function("stamp_linear")?,
            advance_surface: module.load_function("advance_surface")?,
            advance_linear: module.load_function("advance_linear")?,
            check_surface: module.load_function("check_surface")?,
            delay: module.load_function("delay")?,
        })
    }

    /// Keeps the stream busy. The test driver takes no time over it.
    pub fn delay(&self, stream: &CudaStream, microseconds: u32) -> Result<()> {
        let one_thread = LaunchConfig { grid_dim: (1, 1, 1), block_dim: (1, 1, 1), shared_mem_bytes: 0 };
        // SAFETY: the kernel takes one `unsigned`, and touches no memory.
        unsafe { stream.launch_builder(&self.delay).arg(&microseconds).launch(one_thread) }?;
        Ok(())
    }
}

/// One thread for each texel.
pub fn grid(width: u32, height: u32) -> LaunchConfig {
    LaunchConfig { grid_dim: (width.div_ceil(32), height.div_ceil(8), 1), block_dim: (32, 8, 1), shared_mem_bytes: 0 }
}
