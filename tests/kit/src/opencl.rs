//! OpenCL as a test device, with the kernels of `stamp.cl`.

use std::ffi::CStr;
use std::ptr::{null, null_mut};
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use anyhow::{Result, anyhow};
use glshare::opencl3::command_queue::CommandQueue;
use glshare::opencl3::context::Context;
use glshare::opencl3::device::CL_DEVICE_TYPE_CPU;
use glshare::opencl3::kernel::Kernel;
use glshare::opencl3::memory::{Buffer, CL_MEM_READ_WRITE, ClMem};
use glshare::opencl3::program::Program;
use glshare::opencl3::types::cl_mem;
use glshare::{BufferView, BufferViewMut, ErrorKind, Gl, OpenCl, Route, TextureView, TextureViewMut};

use crate::context::Platform;
use crate::driver::TestDriver;
use crate::rig::{TestDevice, Worker};
use crate::stamp::{PER_COLUMN, PER_FRAME, PER_ROW};
use crate::suite::{Skip, gpu_is_required};

/// Builds a program, with the compiler's log as the error.
pub fn build(context: &Context, source: &str, options: &str) -> Result<Program> {
    Program::create_and_build_from_source(context, source, options).map_err(|log| anyhow!("OpenCL's build: {log}"))
}

/// A kernel that any thread can launch.
pub struct StampKernel {
    /// OpenCL lets only one thread at a time set a kernel's arguments.
    kernel: Mutex<Kernel>,
    /// Always the same, since PoCL compiles a kernel again for each size of group.
    group: [usize; 2],
}

impl StampKernel {
    pub fn new(program: &Program, name: &str, group: [usize; 2]) -> Result<Self> {
        Ok(Self { kernel: Mutex::new(Kernel::create(program, name)?), group })
    }

    /// Queues at least `size` work items.
    ///
    /// # Safety
    /// The kernel's arguments must be `memories` and then `words`, and it must stay within the memories.
    pub unsafe fn launch(
        &self,
        queue: &CommandQueue,
        size: [u32; 2],
        memories: &[cl_mem],
        words: &[u32],
    ) -> Result<()> {
        let items = [0, 1].map(|axis| (size[axis] as usize).next_multiple_of(self.group[axis]));
        let kernel = self.kernel.lock().unwrap_or_else(PoisonError::into_inner);
        // SAFETY: the caller's contract, and both sizes have two dimensions.
        unsafe {
            (0..).zip(memories).try_for_each(|(index, memory)| kernel.set_arg(index, memory))?;
            (memories.len() as u32..).zip(words).try_for_each(|(index, word)| kernel.set_arg(index, word))?;
            queue.enqueue_nd_range_kernel(kernel.get(), 2, null(), items.as_ptr(), self.group.as_ptr(), &[])?;
        }
        Ok(())
    }
}

pub struct OpenClKernels {
    /// `(image, width, height, frame)`
    pub stamp_image: StampKernel,
    /// `(words, width, height, frame)`
    pub stamp_linear: StampKernel,
    /// `(from, to, width, height)`
    pub advance_image: StampKernel,
    /// `(from, to, width, height)`
    pub advance_linear: StampKernel,
    /// `(image, wrong, width, height, frame)`: adds the number of wrong texels to the word in `wrong`.
    pub check_image: StampKernel,
    delay: StampKernel,
    rounds_per_microsecond: u32,
}

impl OpenClKernels {
    pub fn build(device: &OpenCl) -> Result<Self> {
        let options = format!("-DPER_COLUMN={PER_COLUMN}u -DPER_ROW={PER_ROW}u -DPER_FRAME={PER_FRAME}u");
        let program = build(device.context(), include_str!("stamp.cl"), &options)?;
        let (tile, row) = ([32, 8], [128, 1]);
        Ok(Self {
            stamp_image: StampKernel::new(&program, "stamp_image", tile)?,
            stamp_linear: StampKernel::new(&program, "stamp_linear", row)?,
            advance_image: StampKernel::new(&program, "advance_image", tile)?,
            advance_linear: StampKernel::new(&program, "advance_linear", row)?,
            check_image: StampKernel::new(&program, "check_image", tile)?,
            delay: StampKernel::new(&program, "delay", [1, 1])?,
            rounds_per_microsecond: if is_cpu(device)? { 500 } else { 120 },
        })
    }
}

pub fn is_cpu(device: &OpenCl) -> Result<bool> {
    Ok(device.device().dev_type()? & CL_DEVICE_TYPE_CPU != 0)
}

#[derive(Clone)]
pub struct OpenClWorker {
    pub queue: Arc<CommandQueue>,
    pub kernels: Arc<OpenClKernels>,
    sink: Arc<Buffer<u32>>,
}

/// A queue of the context that tests share, since making one and building for it take far longer than most tests.
static WARM: OnceLock<Arc<CommandQueue>> = OnceLock::new();
static WARM_KERNELS: OnceLock<Arc<OpenClKernels>> = OnceLock::new();

fn gl_is_nvidias() -> bool {
    // SAFETY: GL returns a C string, or null if no context is current.
    let named = unsafe {
        let vendor = gl::GetString(gl::VENDOR);
        !vendor.is_null() && CStr::from_ptr(vendor.cast()).to_string_lossy().contains("NVIDIA")
    };
    named && TestDriver::get().is_none()
}

/// Whether OpenCL runs under the stand-in layer on the test driver, with this option of `tests/android/README.md`.
pub fn stand_in_has(option: &str) -> bool {
    let listed = std::env::var("GLSHARE_TEST_ANDROID").is_ok_and(|list| list.split(',').any(|word| word == option));
    listed && TestDriver::get().is_some()
}

impl TestDevice for OpenCl {
    const NAME: &str = "opencl";
    const ROUTES: &[Route] = Route::ALL;
    type Worker = OpenClWorker;

    fn has(route: Route) -> bool {
        match route {
            Route::Staged => true,
            Route::Registered if stand_in_has("gl-sharing") || stand_in_has("gl-event") => true,
            Route::Registered => gl_is_nvidias() && Platform::from_environment().is_ok_and(|on| on == Platform::Glx),
            _ => gl_is_nvidias() || stand_in_has("opaque-fd"),
        }
    }

    fn skip(error: &glshare::Error) -> Skip {
        // The test driver stands in for no OpenCL runtime.
        let optional = error.kind() == ErrorKind::NoDriver && !gpu_is_required();
        if optional { Skip::NotHere(error.to_string()) } else { Skip::NoHardware(error.to_string()) }
    }

    fn open(gl: &Gl) -> glshare::Result<Self> {
        // A context that shares with GL's must not outlive that.
        if Self::has(Route::Registered) {
            return Self::new(gl);
        }
        if WARM.get().is_none() {
            _ = WARM.set(Self::new(gl)?.new_queue()?);
        }
        Self::with_queue(gl, WARM.wait())
    }

    fn reopen(&self, gl: &Gl) -> glshare::Result<Self> {
        Self::with_queue(gl, &*self.new_queue()?)
    }

    fn worker(&self) -> Result<OpenClWorker> {
        let is_warm = WARM.get().is_some_and(|queue| queue.context().is_ok_and(|warm| warm == self.context().get()));
        let kernels = match WARM_KERNELS.get().filter(|_| is_warm) {
            Some(kernels) => kernels.clone(),
            None => Arc::new(OpenClKernels::build(self)?),
        };
        if is_warm {
            _ = WARM_KERNELS.set(kernels.clone());
        }
        // SAFETY: no host memory is passed.
        let sink = unsafe { Buffer::create(self.context(), CL_MEM_READ_WRITE, 1, null_mut()) }?;
        Ok(OpenClWorker { queue: self.new_queue()?, kernels, sink: Arc::new(sink) })
    }
}

/// Launches a stamp kernel over a frame of this size: its views, then the size, then what else it takes.
macro_rules! launch {
    ($worker:ident.$kernel:ident($($view:expr),+; $size:expr $(; $last:expr)?)) => {{
        let [width, height, _]: [u32; 3] = $size;
        // SAFETY: these are the kernel's arguments, and it stays within the size.
        unsafe { $worker.kernels.$kernel.launch(&$worker.queue, [width, height], &[$($view.mem().raw()),+], &[width, height $(, $last)?]) }
    }};
}

impl Worker<OpenCl> for OpenClWorker {
    fn stream(&self) -> &Arc<CommandQueue> {
        &self.queue
    }

    fn stamp(&self, to: &mut TextureViewMut<'_, OpenCl>, frame: u32) -> Result<()> {
        launch!(self.stamp_image(to; to.size(); frame))
    }

    fn stamp_buffer(&self, to: &mut BufferViewMut<'_, u32, OpenCl>, frame: u32) -> Result<()> {
        launch!(self.stamp_linear(to; [to.len() as u32, 1, 1]; frame))
    }

    fn advance(&self, from: &TextureView<'_, OpenCl>, to: &mut TextureViewMut<'_, OpenCl>) -> Result<()> {
        launch!(self.advance_image(from, to; to.size()))
    }

    fn advance_buffer(
        &self,
        from: &BufferView<'_, u32, OpenCl>,
        to: &mut BufferViewMut<'_, u32, OpenCl>,
    ) -> Result<()> {
        launch!(self.advance_linear(from, to; [from.len() as u32, 1, 1]))
    }

    fn finish(&self) -> Result<()> {
        Ok(self.queue.finish()?)
    }

    fn delay(&self, microseconds: u32) -> Result<()> {
        let rounds = microseconds.saturating_mul(self.kernels.rounds_per_microsecond);
        // SAFETY: these are the kernel's arguments, and it writes one word.
        unsafe { self.kernels.delay.launch(&self.queue, [1, 1], &[self.sink.get()], &[rounds]) }
    }
}
