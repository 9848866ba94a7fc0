//! The one CUDA context that a device works in. Each call enters it, and leaves the thread's current context as it was.

use std::mem::ManuallyDrop;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use cudarc::driver::sys::CUcontext;
use cudarc::driver::{CudaContext, DriverError};

use super::driver::{CONTEXT_IS_DESTROYED, Code, Driver, call, make};
use super::gpu::Gpu;
use crate::hal::Loss;
use crate::sys::gl::Current;
use crate::types::{Result, error, report};

pub(crate) struct Context {
    driver: &'static Driver,
    context: ManuallyDrop<Arc<CudaContext>>,
    pub(super) loss: Loss,
    /// A primary context keeps its handle when it is reset, but not its id. Drivers before CUDA 12 have no ids.
    id: Option<u64>,
    /// The context is gone, and has taken all its objects with it.
    is_destroyed: AtomicBool,
    /// The context is the app's. cudarc destroys a context when its last reference goes, so that must never happen.
    borrowed: bool,
}

/// The CUDA context that is current on this thread, if any.
#[cfg(feature = "dynamic")]
pub(crate) fn current_context() -> Result<Option<CUcontext>> {
    let driver = Driver::get()?;
    // SAFETY: the call writes one handle.
    unsafe { make!(driver, cuCtxGetCurrent()) }.map(|context| Some(context).filter(|context| !context.is_null()))
}

/// Runs a cudarc call that makes its context current, and then undoes that.
fn keeping_current<T>(driver: &Driver, work: impl FnOnce() -> Result<T, DriverError>) -> Result<T> {
    // SAFETY: the call writes one handle.
    let before = unsafe { make!(driver, cuCtxGetCurrent()) }?;
    let result = work().map_err(|error| driver.error("making a CUDA context", error.0 as Code));
    // SAFETY: the handle was current a moment ago.
    unsafe { call!(driver, cuCtxSetCurrent(before)) }?;
    result
}

/// The context's id or the driver's error code, if the driver has ids.
fn id_of(driver: &Driver, context: &CudaContext) -> Option<Result<u64, Code>> {
    let mut id = 0;
    // SAFETY: the driver checks the context, and the call writes one number.
    match unsafe { driver.cuCtxGetId?(context.cu_ctx(), &mut id) } {
        0 => Some(Ok(id)),
        code => Some(Err(code)),
    }
}

impl Context {
    pub(super) fn new(driver: &'static Driver, context: Arc<CudaContext>) -> Self {
        let (id, (loss, is_destroyed)) = (id_of(driver, &context).and_then(Result::ok), Default::default());
        Self { driver, context: ManuallyDrop::new(context), loss, id, is_destroyed, borrowed: false }
    }

    pub(super) fn primary(driver: &'static Driver, gpu: &Gpu) -> Result<Self> {
        keeping_current(driver, || CudaContext::new(gpu.ordinal)).map(|context| Self::new(driver, context))
    }

    pub(super) fn for_gl(driver: &'static Driver, gpu: &Gpu, gl: Current<'_>) -> Result<Self> {
        // SAFETY: a GL context is current. The call pushes the new context, which is popped again and then given to
        // cudarc to own. If cudarc fails before it has taken the context, it is still ours to destroy.
        unsafe {
            let raw = gl.checked("cuGLCtxCreate", || make!(driver, cuGLCtxCreate_v2(0, gpu.handle)))?;
            make!(driver, cuCtxPopCurrent_v2())?;
            let context = keeping_current(driver, || CudaContext::from_raw_context(gpu.ordinal, gpu.handle, raw));
            context.map(|context| Self::new(driver, context)).inspect_err(|_| _ = call!(driver, cuCtxDestroy_v2(raw)))
        }
    }

    /// # Safety
    /// `raw` must be a live context, and outlive the result.
    pub(super) unsafe fn borrowed(driver: &'static Driver, raw: CUcontext) -> Result<Self> {
        // SAFETY: the caller's contract.
        let context = unsafe {
            let handle = {
                let _entered = Entered::new(driver, raw)?;
                make!(driver, cuCtxGetDevice())?
            };
            let gpu = Gpu::all(driver)?.into_iter().find(|gpu| gpu.handle == handle);
            let gpu = gpu.ok_or_else(|| error!(InvalidArgument, "the context is on a GPU that CUDA does not list"))?;
            keeping_current(driver, || CudaContext::from_raw_context(gpu.ordinal, handle, raw))?
        };
        let mut this = Self::new(driver, context);
        this.borrowed = true;
        Ok(this)
    }

    pub(super) fn cudarc(&self) -> &Arc<CudaContext> {
        &self.context
    }

    pub(super) fn driver(&self) -> &'static Driver {
        self.driver
    }

    /// Turns a call's code into a result. Every call in the context passes through here, so a loss is noticed.
    pub(super) fn check(&self, call: &str, code: Code) -> Result<()> {
        if code == CONTEXT_IS_DESTROYED {
            self.is_destroyed.store(true, Relaxed);
        }
        self.loss.notice(self.driver.check(call, code))
    }

    /// Fails if the context has been destroyed or reset. The driver would crash on any of its old handles.
    pub(super) fn check_exists(&self) -> Result<()> {
        let is_another = |id| match id_of(self.driver, &self.context) {
            Some(Ok(now)) => now != id,
            other => other == Some(Err(CONTEXT_IS_DESTROYED)),
        };
        let is_gone = self.is_destroyed.load(Relaxed) || self.id.is_some_and(is_another);
        self.check("using the CUDA context", if is_gone { CONTEXT_IS_DESTROYED } else { 0 })
    }

    /// Makes the context current until the result is dropped, unless it is lost.
    pub(crate) fn enter(&self) -> Result<Entered> {
        self.loss.check().and_then(|()| self.check_exists())?;
        self.enter_even_if_lost()
    }

    pub(super) fn enter_even_if_lost(&self) -> Result<Entered> {
        // SAFETY: `self.context` keeps the context alive.
        unsafe { Entered::new(self.driver, self.context.cu_ctx()) }
    }
}

impl Drop for Context {
    fn drop(&mut self) {
        // SAFETY: the field is not used again.
        let context = unsafe { ManuallyDrop::take(&mut self.context) };
        if self.borrowed {
            // This frees the `Arc` if nothing else has it, and keeps our reference for ever if something does.
            return std::mem::forget(Arc::try_unwrap(context));
        }
        let raw = context.cu_ctx();
        // cudarc makes the context current to release it. That would replace the app's current context, so it is pushed.
        // SAFETY: `context` keeps the context alive.
        let entered = unsafe { Entered::new(self.driver, raw) };
        drop(context);
        // SAFETY: the call writes one handle.
        let current = unsafe { make!(self.driver, cuCtxGetCurrent()) };
        if let Ok(mut entered) = entered {
            // Destroying a context pops it.
            entered.is_pushed &= !current.is_ok_and(|current| current != raw);
        }
    }
}

/// Keeps a context current, and keeps the thread's calls from disturbing a graph capture. In the default mode, a query, a
/// wait or an allocation on any thread would end every capture in the process.
pub(crate) struct Entered {
    driver: &'static Driver,
    is_pushed: bool,
    /// The thread's own capture mode, which is put back afterwards.
    capture_mode: u32,
}

impl Entered {
    /// # Safety
    /// `context` must be alive.
    pub(super) unsafe fn new(driver: &'static Driver, context: CUcontext) -> Result<Self> {
        const RELAXED: u32 = 2;
        // SAFETY: the caller's contract.
        let is_pushed = unsafe {
            let is_other = make!(driver, cuCtxGetCurrent())? != context;
            if is_other {
                call!(driver, cuCtxPushCurrent_v2(context))?;
            }
            is_other
        };
        let mut this = Self { driver, is_pushed, capture_mode: RELAXED };
        this.exchange_capture_mode();
        Ok(this)
    }

    fn exchange_capture_mode(&mut self) {
        // SAFETY: the call reads and writes one valid mode.
        _ = self.driver.cuThreadExchangeStreamCaptureMode.map(|exchange| unsafe { exchange(&mut self.capture_mode) });
    }
}

impl Drop for Entered {
    fn drop(&mut self) {
        self.exchange_capture_mode();
        if self.is_pushed {
            // SAFETY: this pops what `new` pushed.
            report("leaving the CUDA context", unsafe { make!(self.driver, cuCtxPopCurrent_v2()) }.map(drop));
        }
    }
}
