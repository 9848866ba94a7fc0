//! Launches the kernels of `ptx/convert.cu`.

use std::ffi::CStr;
use std::sync::{Mutex, PoisonError};

use cudarc::driver::sys::{CUfunction, CUstream, CUsurfObject};

use super::context::Context;
use super::driver::{call, make};
use crate::backend::{Conversion, Operation};
use crate::types::error::Result;

const PTX: &str = concat!(include_str!("../../ptx/convert.ptx"), "\0");
const BLOCK: [u32; 2] = [64, 4];
/// `ROWS` in the kernels.
const ROWS: u32 = 4;

/// The module, which is loaded at its first use. The context must be entered for every call.
#[derive(Default)]
pub(super) struct Kernels(Mutex<Option<usize>>);

impl Kernels {
    fn function(&self, context: &Context, name: &CStr) -> Result<CUfunction> {
        let mut loaded = self.0.lock().unwrap_or_else(PoisonError::into_inner);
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
    /// As for `Backend::convert`, with a surface over the conversion's level.
    pub(super) unsafe fn launch(
        &self,
        context: &Context,
        mut surface: CUsurfObject,
        conversion: &Conversion,
        stream: CUstream,
    ) -> Result<()> {
        let Conversion { operation, mut memory, mut parameters, .. } = *conversion;
        let function = self.function(
            context,
            match operation {
                Operation::ToImage => c"to_image",
                Operation::FromImage => c"from_image",
                Operation::Nv12ToImage => c"nv12_to_image",
                Operation::Fill => c"fill_image",
            },
        )?;
        let [width, height, depth] = parameters.size;
        let (across, down) = (width.div_ceil(BLOCK[0]), height.div_ceil(BLOCK[1] * ROWS));
        let mut arguments = [(&raw mut surface).cast(), (&raw mut memory).cast(), (&raw mut parameters).cast()];
        // SAFETY: these are every kernel's three arguments, and by the caller's contract it stays in bounds.
        unsafe {
            call!(
                context,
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

    /// Every image has waited for its kernels by now.
    pub(super) fn unload(&mut self, context: &Context) -> Result<()> {
        let module = self.0.get_mut().unwrap_or_else(PoisonError::into_inner).take();
        // SAFETY: the module is ours, and is not used again.
        module.map_or(Ok(()), |module| unsafe { call!(context, cuModuleUnload(module as _)) })
    }
}
