//! Builds and launches the kernels of `convert.cl`.

use std::ffi::{CStr, c_void};
use std::ptr::null;
use std::sync::Mutex;

use opencl3::program::CL_PROGRAM_BUILD_LOG;

use super::driver::{Driver, Id, NO_EVENT, NO_EVENTS, call, make};
use crate::hal::{Conversion, Operation};
use crate::types::{Result, lock, report};

const SOURCE: &str = include_str!("convert.cl");
const OPTIONS: [&CStr; 3] = [c"-DGEOMETRY=0", c"-DGEOMETRY=1", c"-DGEOMETRY=2"];
/// Some drivers compile again for each size of work group, so only this one is used. Every device with images allows it.
const GROUP: [usize; 3] = [16, 4, 1];

/// A program, and its kernel for each operation. Each is 0 until its first use.
#[derive(Default)]
struct Built {
    program: Id,
    kernels: [Id; 4],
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

    /// # Safety
    /// The context and its device must be alive.
    unsafe fn build(&self, context: Id, device: Id, options: &CStr) -> Result<Id> {
        // SAFETY: the caller's contract; the source and the log each go with their length.
        unsafe {
            let program = make!(self.driver, clCreateProgramWithSource(context, 1, &SOURCE.as_ptr(), &SOURCE.len()))?;
            call!(self.driver, clBuildProgram(program, 1, &device, options.as_ptr(), 0, 0)).map(|()| program).map_err(
                |error| {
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
                },
            )
        }
    }

    /// # Safety
    /// As for `Backend::convert`, with the image of the conversion's level.
    pub(super) unsafe fn launch(
        &self,
        [context, device]: [Id; 2],
        image: Id,
        conversion: &Conversion,
        queue: Id,
    ) -> Result<()> {
        let (driver, parameters) = (self.driver, &conversion.parameters);
        // A cube is six layers.
        let geometry = parameters.geometry.min(2) as usize;
        let mut built = lock(&self.built);
        let Built { program, kernels } = &mut built[geometry];
        let (kernel, name) = match conversion.operation {
            Operation::ToImage => (&mut kernels[0], c"to_image"),
            Operation::FromImage => (&mut kernels[1], c"from_image"),
            Operation::Nv12ToImage => (&mut kernels[2], c"nv12_to_image"),
            Operation::Fill => (&mut kernels[3], c"fill_image"),
        };
        let items = [0, 1, 2].map(|axis| (parameters.size[axis] as usize).next_multiple_of(GROUP[axis]));
        // SAFETY: these are every kernel's three arguments, and by the caller's contract it stays in bounds.
        unsafe {
            if *program == 0 {
                *program = self.build(context, device, OPTIONS[geometry])?;
            }
            if *kernel == 0 {
                *kernel = make!(driver, clCreateKernel(*program, name.as_ptr()))?;
            }
            let memory = conversion.memory as Id;
            for (index, (size, value)) in (0..).zip([argument(&image), argument(&memory), argument(parameters)]) {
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
