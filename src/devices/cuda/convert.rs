//! Launches the kernels of `ptx/convert.cu`.

use std::ffi::CStr;
use std::sync::{Arc, Mutex};

use cudarc::driver::sys::{CUfunction, CUstream, CUsurfObject};

use super::context::Context;
use super::driver::{call, make};
use crate::hal::{Conversion, ElementType, MOST_AT_ONCE, Operation, Parameters};
use crate::types::{Result, lock, report};

const PTX: &str = concat!(include_str!("../../../ptx/convert.ptx"), "\0");

/// A kernel's name, the threads across and down in a block, and the texels across and down that each thread takes.
#[derive(Clone, Copy)]
struct Kernel {
    name: &'static CStr,
    block: [u32; 2],
    texels: [u32; 2],
}

impl Kernel {
    /// The rows are `ROWS` in the kernels.
    fn general(name: &'static CStr) -> Self {
        Self { name, block: [64, 4], texels: [1, 4] }
    }

    /// The rows are `RGBA8_ROWS` in the kernels. A warp covers several rows, since an image's memory is tiled.
    fn rgba8(name: &'static CStr) -> Self {
        Self { name, block: [16, 16], texels: [4, 2] }
    }
}

/// The argument of a kernel that works on one image.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub(super) struct Job {
    surface: CUsurfObject,
    memories: [u64; 3],
    parameters: Parameters,
}

/// The argument of `to_image` and `from_image`, which can work on several.
#[repr(C)]
struct Jobs {
    all: [Job; MOST_AT_ONCE],
    count: u64,
}

impl Job {
    pub(super) fn new(surface: CUsurfObject, conversion: &Conversion) -> Self {
        Self { surface, memories: conversion.memories, parameters: conversion.parameters }
    }

    /// The kernel that takes four texels of a 2D RGBA8 image at a time, if the job is one for it.
    fn rgba8_kernel(&self, operation: Operation) -> Option<Kernel> {
        use ElementType::*;
        let (p, [first, second, third]) = (&self.parameters, self.memories.map(|start| start as i64));
        let is_rgba8 = (p.component, p.image_channels, p.geometry, p.opaque) == (U8, 4, 0, 255.0);
        let aligned = |to: i64, all: &[i64]| all.iter().all(|bytes| bytes % to == 0);
        let (rows, size) = ([first + p.offset, p.strides[1]], p.element.size() as i64);
        if !is_rgba8 || !aligned(4, &[p.origin[0].into(), p.size[0].into()]) || !aligned(4 * size, &rows) {
            return None;
        }
        let is_planar = p.strides[0] == size && p.strides[3] % (4 * size) == 0;
        let [u, v] = p.chroma_offsets;
        let name = match (operation, p.element) {
            (Operation::ToImage, U8)
                if p.keeps_values() && p.is_interleaved() && p.channels == 4 && aligned(16, &rows) =>
            {
                c"bytes_to_rgba8"
            }
            (Operation::ToImage, U8 | F16 | Bf16 | F32) if p.channels != 2 && (is_planar || p.is_interleaved()) => {
                c"to_rgba8"
            }
            (Operation::YuvToImage, U8)
                if (p.strides[0], p.chroma_step, second) == (1, 2, third)
                    && aligned(4, &[second + u.min(v), p.chroma_pitches[0]]) =>
            {
                c"nv12_to_rgba8"
            }
            _ => return None,
        };
        Some(Kernel::rgba8(name))
    }
}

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

    /// Runs the first `count` jobs with one launch.
    ///
    /// # Safety
    /// As for `Backend::convert_together`, or with one job `Backend::convert`. The context must be entered.
    pub(super) unsafe fn convert(
        &self,
        operation: Operation,
        all: [Job; MOST_AT_ONCE],
        count: usize,
        stream: CUstream,
    ) -> Result<()> {
        let Parameters { size: [width, height, layers], chroma_shift, .. } = all[0].parameters;
        let general = match operation {
            Operation::ToImage => Kernel::general(c"to_image"),
            Operation::FromImage => Kernel::general(c"from_image"),
            Operation::YuvToImage => Kernel::general(c"yuv_to_image"),
            Operation::YuvFromImage => Kernel { texels: [2, 1 << chroma_shift], ..Kernel::general(c"yuv_from_image") },
            // The rows are `SEARCH_ROWS` in the kernel.
            Operation::FindExtremes => Kernel { texels: [1, 16], ..Kernel::general(c"find_extremes") },
            Operation::Fill => Kernel::general(c"fill_image"),
        };
        let kernel = all[0].rgba8_kernel(operation).filter(|_| count == 1).unwrap_or(general);
        // SAFETY: the argument starts with the first job, so it suits a kernel that takes one as well as one that takes
        // several. By the caller's contract the kernel stays in bounds.
        unsafe {
            self.launch(kernel, &Jobs { all, count: count as u64 }, [width, height, layers * count as u32], stream)
        }
    }

    /// # Safety
    /// As for `convert`, with a fill.
    pub(super) unsafe fn fill_alpha(&self, job: Job, stream: CUstream) -> Result<()> {
        // SAFETY: the kernel takes one job, and by the caller's contract it stays in bounds.
        unsafe { self.launch(Kernel::general(c"fill_alpha"), &job, job.parameters.size, stream) }
    }

    /// # Safety
    /// `argument` must start with the kernel's one argument, with which it must stay in bounds.
    unsafe fn launch<T>(&self, kernel: Kernel, argument: &T, size: [u32; 3], stream: CUstream) -> Result<()> {
        let (function, [x, y]) = (self.function(kernel.name)?, kernel.block);
        let [across, down] = [0, 1].map(|axis| size[axis].div_ceil(kernel.block[axis] * kernel.texels[axis]));
        let mut argument = std::ptr::from_ref(argument).cast_mut().cast();
        // SAFETY: the caller's contract. The driver only reads the argument.
        unsafe {
            call!(
                self.context,
                cuLaunchKernel(
                    function,
                    across,
                    down,
                    size[2],
                    x,
                    y,
                    1,
                    0,
                    stream,
                    &mut argument,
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
