//! Builds and launches the kernels of `convert.cl`.

use std::ffi::c_void;
use std::ptr::null;
use std::sync::Mutex;

use opencl3::device::CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT;
use opencl3::program::CL_PROGRAM_BUILD_LOG;

use super::context::Context;
use super::driver::{Driver, Id, NO_EVENT, NO_EVENTS, call, make};
use crate::hal::{Conversion, ElementType, Operation};
use crate::types::{Result, ensure, lock, report};

const SOURCE: &str = include_str!("convert.cl");
/// Some drivers compile again for each size of work group, so only this one is used. Every device with images allows it.
const GROUP: [usize; 3] = [16, 4, 1];

/// A program, and its kernel for each operation. Each is 0 until its first use.
#[derive(Default)]
struct Built {
    program: Id,
    kernels: [Id; 6],
}

pub(super) struct Kernels {
    driver: &'static Driver,
    /// There is a program for each geometry. The lock also covers a kernel's arguments, which two threads must not set at once.
    built: Mutex<[Built; 3]>,
}

impl Kernels {
    pub(super) fn new(driver: &'static Driver) -> Self {
        Self { driver, built: Mutex::default() }
    }

    fn build(&self, context: &Context, geometry: usize) -> Result<Id> {
        // An automatic range divides, and has the other devices' bits only if that is correctly rounded.
        let rounds =
            context.gpu.device.single_fp_config().is_ok_and(|has| has & CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT != 0);
        let options = format!(
            "-w -DGEOMETRY={geometry} {}\0",
            if rounds { "-cl-fp32-correctly-rounded-divide-sqrt" } else { "" }
        );
        let (context, device) = (context.id(), context.gpu.id());
        // SAFETY: the context and its device are alive, the options end in 0, and the source and the log each go with
        // their length.
        unsafe {
            let program = make!(self.driver, clCreateProgramWithSource(context, 1, &SOURCE.as_ptr(), &SOURCE.len()))?;
            call!(self.driver, clBuildProgram(program, 1, &device, options.as_ptr().cast(), 0, 0))
                .map(|()| program)
                .map_err(|error| {
                    let (mut log, mut len) = (vec![0; 64 << 10], 0);
                    _ = call!(
                        self.driver,
                        clGetProgramBuildInfo(
                            program,
                            device,
                            CL_PROGRAM_BUILD_LOG,
                            log.len(),
                            log.as_mut_ptr(),
                            &mut len
                        )
                    );
                    _ = call!(self.driver, clReleaseProgram(program));
                    log.truncate(len.saturating_sub(1).min(500));
                    error.reworded(format!(
                        "the copy kernels do not build: {error}: {}",
                        String::from_utf8_lossy(&log).replace('\n', " ")
                    ))
                })
        }
    }

    /// # Safety
    /// As for `Backend::convert`, with the image of the conversion's level.
    pub(super) unsafe fn launch(&self, context: &Context, image: Id, conversion: &Conversion, queue: Id) -> Result<()> {
        let (driver, parameters) = (self.driver, &conversion.parameters);
        // Since OpenCL 1.2 a device can say this without listing the extension, and under Wine it does.
        let has_doubles = || context.gpu.has("cl_khr_fp64") || context.gpu.device.double_fp_config().unwrap_or(0) != 0;
        ensure!(
            parameters.element != ElementType::F64 || has_doubles(),
            Unsupported,
            "OpenCL on \"{}\" has no double precision (it lacks cl_khr_fp64): copy f32 instead",
            context.gpu.name
        );
        // A cube is six layers.
        let geometry = parameters.geometry.min(2) as usize;
        let mut built = lock(&self.built);
        let Built { program, kernels } = &mut built[geometry];
        let (kernel, (name, texels)) = (
            &mut kernels[conversion.operation as usize],
            match conversion.operation {
                Operation::ToImage => (c"to_image", [1; 3]),
                Operation::FromImage => (c"from_image", [1; 3]),
                Operation::YuvToImage => (c"yuv_to_image", [1; 3]),
                Operation::YuvFromImage => (c"yuv_from_image", [2, 1 << parameters.chroma_shift, 1]),
                // The rows are `SEARCH_ROWS` in the kernel.
                Operation::FindExtremes => (c"find_extremes", [1, 16, 1]),
                Operation::Fill => (c"fill_image", [1; 3]),
            },
        );
        let items =
            [0, 1, 2].map(|axis| (parameters.size[axis].div_ceil(texels[axis]) as usize).next_multiple_of(GROUP[axis]));
        // SAFETY: these are every kernel's five arguments, and by the caller's contract it stays in bounds.
        unsafe {
            if *program == 0 {
                *program = self.build(context, geometry)?;
            }
            if *kernel == 0 {
                *kernel = make!(driver, clCreateKernel(*program, name.as_ptr()))?;
            }
            let [first, second, third] = conversion.memories.map(|memory| memory as Id);
            let arguments =
                [argument(&image), argument(&first), argument(&second), argument(&third), argument(parameters)];
            for (index, (size, value)) in (0..).zip(arguments) {
                call!(driver, clSetKernelArg(*kernel, index, size, value))?;
            }
            call!(driver, clEnqueueNDRangeKernel(queue, *kernel, 3, null(), &items, &GROUP, 0, NO_EVENTS, NO_EVENT))
        }
    }
}

fn argument<T>(value: &T) -> (usize, *const c_void) {
    (size_of::<T>(), std::ptr::from_ref(value).cast())
}

impl Drop for Kernels {
    fn drop(&mut self) {
        for Built { program, kernels } in lock(&self.built).iter().filter(|built| built.program != 0) {
            // SAFETY: each is ours, and is released once.
            let released = unsafe {
                let mut made = kernels.iter().filter(|&&kernel| kernel != 0);
                made.try_for_each(|&kernel| call!(self.driver, clReleaseKernel(kernel)))
                    .and(call!(self.driver, clReleaseProgram(*program)))
            };
            report("releasing the copy kernels", released);
        }
    }
}
