//! Launches the kernels of `ptx/convert.cu`.

use std::ffi::CStr;
use std::sync::{Arc, Mutex};

use cudarc::driver::sys::{CUfunction, CUstream, CUsurfObject};

use super::context::Context;
use super::driver::{call, make};
use crate::hal::{Conversion, Operation};
use crate::types::{Result, lock, report};

const PTX: &str = concat!(include_str!("../../../ptx/convert.ptx"), "\0");
const BLOCK: [u32; 2] = [64, 4];
/// The number of rows that each thread converts: `ROWS` in the kernels.
const ROWS: u32 = 4;

pub(super) struct Kernels {
    context: Arc<Context>,
    /// The module, which is loaded at its first use.
    module: Mutex<Option<usize>>,
}

impl Kernels {
    pub(super) fn new(context: &Arc<Context>) -> Self {
        Self { context: context.clone(), module: Mutex::default() }
    }

    fn function(&self, name: &CStr) -> Result<CUfunction> {
        let (context, mut loaded) = (&self.context, lock(&self.module));
        // SAFETY: the PTX and the name are C strings, and each call writes one handle.
        unsafe {
            let module = match *loaded {
                Some(module) => module,
                None => *loaded.insert(make!(context, cuModuleLoadData(PTX.as_ptr().cast()))? as usize),
            };
            make!(context, cuModuleGetFunction(module as _, name.as_ptr()))
        }
    }

    /// # Safety
    /// As for `Backend::convert`, with a surface over the conversion's level. The context must be entered.
    pub(super) unsafe fn launch(
        &self,
        mut surface: CUsurfObject,
        conversion: &Conversion,
        stream: CUstream,
    ) -> Result<()> {
        let Conversion { operation, mut memory, mut parameters, .. } = *conversion;
        let function = self.function(match operation {
            Operation::ToImage => c"to_image",
            Operation::FromImage => c"from_image",
            Operation::Nv12ToImage => c"nv12_to_image",
            Operation::Fill => c"fill_image",
        })?;
        let [width, height, depth] = parameters.size;
        let (across, down) = (width.div_ceil(BLOCK[0]), height.div_ceil(BLOCK[1] * ROWS));
        let mut arguments = [(&raw mut surface).cast(), (&raw mut memory).cast(), (&raw mut parameters).cast()];
        // SAFETY: these are every kernel's three arguments, and by the caller's contract it stays in bounds.
        unsafe {
            call!(
                self.context,
                cuLaunchKernel(
                    function,
                    across,
                    down,
                    depth,
                    BLOCK[0],
                    BLOCK[1],
                    1,
                    0,
                    stream,
                    arguments.as_mut_ptr(),
                    std::ptr::null_mut()
                )
            )
        }
    }
}

impl Drop for Kernels {
    fn drop(&mut self) {
        let Some(module) = lock(&self.module).take() else { return };
        // SAFETY: every image keeps the back end alive until it has waited for its kernels, so none is running.
        let unloaded = self.context.destroying(|| unsafe { call!(self.context, cuModuleUnload(module as _)) });
        report("unloading the copy kernels", unloaded);
    }
}
