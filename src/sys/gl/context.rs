//! The context guard, which proves that the right GL context is current before any call that needs it.
//!
//! [`Context::check`] is the guard, and the [`Current`] that it returns is the proof. Clean-up for an object that is
//! dropped while its context is not current is deferred until the guard next finds that context.

use std::cell::RefCell;
use std::ffi::{CString, c_void};
use std::fmt;
use std::hash::{BuildHasher, RandomState};
use std::marker::PhantomData;
use std::ops::Deref;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, OnceLock, Weak};

use super::caps::{self, Caps};
use super::platform::{self, Platform};
use super::raw;
use super::state::Binding;
use crate::sys::workarounds::GlWorkarounds;
use crate::types::{Error, ErrorKind, Result, ThreadBound, ensure, error, lock};

/// A GL context: the one that was current on this thread when the value was made.
///
/// Everything made from it checks that this very context is current before it calls a driver, and gives a
/// [`NoContext`](crate::ErrorKind::NoContext), [`WrongContext`](crate::ErrorKind::WrongContext) or
/// [`ContextLost`](crate::ErrorKind::ContextLost) error otherwise. It stays on its thread:
///
/// ```compile_fail,E0277
/// fn send(gl: glshare::Gl) {
///     std::thread::spawn(move || drop(gl));
/// }
/// ```
#[derive(Clone)]
#[repr(transparent)]
pub struct Gl(Context, ThreadBound);

/// The library's own handle to a GL context. Unlike a [`Gl`] it may be on any thread, because every use of it starts
/// with [`check`](Self::check), which asks the window system what is current on the calling thread.
#[derive(Clone)]
pub(crate) struct Context(Arc<Inner>);

/// Keeps alive a context that the library made.
pub(super) trait Owner: Send + Sync {
    /// Runs `work` with the context current, and then releases the context from this thread for the last time.
    fn last_use(&self, work: &dyn Fn());
}

struct Inner {
    platform: &'static dyn Platform,
    functions: raw::Gl,
    caps: Caps,
    identity: Identity,
    /// See `Current::spare_byte`. The buffer is made only if a workaround needs it.
    spare_byte: OnceLock<u32>,
    owner: Option<Arc<dyn Owner>>,
}

// SAFETY: only the function table is not `Send` and `Sync` by itself. It holds the addresses of GL's functions, which
// never change and are the same on every thread.
unsafe impl Send for Inner {}
// SAFETY: the function table is never written, so sharing it is as sound as sending it.
unsafe impl Sync for Inner {}

/// Tells a context from a later one that reuses its handle. The library creates a vertex array in the context, the
/// sentinel, and stores two random numbers in its attribute divisors. A vertex array is used because every supported GL
/// has them and never shares them. A shared object could outlive its context.
#[derive(Clone, Copy)]
struct Identity {
    handle: usize,
    sentinel: u32,
    secret: [u32; 2],
}

const SECRET_ATTRIBUTES: [u32; 2] = [1, 2];

impl Identity {
    /// # Safety
    /// The context `handle` must be current, and `gl` must be its functions.
    unsafe fn mark(handle: usize, gl: &raw::Gl) -> Self {
        let random = RandomState::new().hash_one(handle);
        // Each number has 24 bits, so that it is read back exactly even if the driver's query goes through a float.
        let secret = [random as u32, (random >> 32) as u32].map(|bits| bits >> 8);
        let mut this = Self { handle, sentinel: 0, secret };
        // SAFETY: the caller guarantees that the context is current, and `GenVertexArrays` writes one name.
        unsafe {
            gl.GenVertexArrays(1, &mut this.sentinel);
            this.bound(gl, || {
                for (attribute, value) in SECRET_ATTRIBUTES.into_iter().zip(secret) {
                    gl.VertexAttribDivisor(attribute, value);
                }
            });
        }
        this
    }

    /// # Safety
    /// A context must be current, and `gl` must be its platform's functions.
    unsafe fn is_marked(&self, gl: &raw::Gl) -> bool {
        // SAFETY: the caller guarantees a current context. The sentinel is bound only if it exists, and each query
        // writes one integer.
        unsafe {
            let divisor = |attribute| {
                let mut value = 0;
                gl.GetVertexAttribiv(attribute, raw::VERTEX_ATTRIB_ARRAY_DIVISOR, &mut value);
                value as u32
            };
            gl.IsVertexArray(self.sentinel) == raw::TRUE
                && self.bound(gl, || SECRET_ATTRIBUTES.map(divisor)) == self.secret
        }
    }

    /// Runs `work` with the sentinel bound, and then binds the app's vertex array again.
    ///
    /// # Safety
    /// A context must be current, `gl` must be its platform's functions, and the sentinel must be a vertex array in it.
    unsafe fn bound<T>(&self, gl: &raw::Gl, work: impl FnOnce() -> T) -> T {
        let mut previous = 0;
        // SAFETY: the caller guarantees the context and the sentinel, and the query writes one integer.
        unsafe {
            gl.GetIntegerv(raw::VERTEX_ARRAY_BINDING, &mut previous);
            gl.BindVertexArray(self.sentinel);
            let result = work();
            gl.BindVertexArray(previous as u32);
            result
        }
    }
}

type Deferred = (Identity, Box<dyn FnOnce(&raw::Gl) + Send>);

/// Clean-up for objects that were dropped while their context was not current, oldest first. It is process-wide
/// because the context may come back on another thread, or under another `Gl`.
static DEFERRED: Mutex<Vec<Deferred>> = Mutex::new(Vec::new());
static ANY_DEFERRED: AtomicBool = AtomicBool::new(false);

thread_local! {
    /// The contexts that the library has made on this thread.
    static OWNED: RefCell<Vec<Weak<Inner>>> = const { RefCell::new(Vec::new()) };
}

impl Gl {
    /// Finds the EGL, GLX or WGL context that is current on this thread. It needs GL 3.3 or GLES 3.0. If it is a
    /// `Headless` one, the result keeps it alive.
    ///
    /// # Safety
    /// The context must not be destroyed while something made from it is mapped, or while a device still has work
    /// queued on such an object. Drop those objects first; what is left afterwards only gives errors.
    pub unsafe fn current() -> Result<Self> {
        let owned: Vec<_> =
            OWNED.try_with(|owned| owned.borrow().iter().filter_map(Weak::upgrade).collect()).unwrap_or_default();
        let current = owned.into_iter().map(Context).find(|context| context.check().is_ok());
        current.map_or_else(|| Self::adopt(None), |context| Ok(Self(context, PhantomData)))
    }

    /// Wraps the context that is current on this thread.
    pub(super) fn adopt(owner: Option<Arc<dyn Owner>>) -> Result<Self> {
        let platform = platform::current().ok_or_else(no_context)?;
        // SAFETY: the platform has just reported a current context.
        let (functions, caps, identity) = unsafe {
            let (functions, caps) = caps::load(platform)?;
            let identity = Identity::mark(platform.current_context(), &functions);
            (functions, caps, identity)
        };
        let inner = Inner { platform, functions, caps, identity, spare_byte: OnceLock::new(), owner };
        let context = Context(Arc::new(inner));
        let current = context.check()?;
        if current.workarounds().uploads_overtake_queued_work || current.workarounds().keeps_stale_host_copies {
            context.0.spare_byte.get_or_init(|| current.create_spare_byte());
        }
        _ = OWNED.try_with(|owned| {
            owned.borrow_mut().retain(|known| known.strong_count() > 0);
            owned.borrow_mut().extend(context.0.owner.as_ref().map(|_| Arc::downgrade(&context.0)));
        });
        Ok(Self(context, PhantomData))
    }

    pub(crate) fn context(&self) -> &Context {
        &self.0
    }

    /// `GL_RENDERER`: the name of the GPU or software rasteriser.
    pub fn renderer(&self) -> &str {
        &self.0.caps().renderer
    }

    /// `GL_VERSION`.
    pub fn version(&self) -> &str {
        &self.0.caps().version
    }

    /// The address of a GL function, for loaders such as `gl::load_with`.
    pub fn proc_address(&self, name: &str) -> *const c_void {
        self.0.proc_address(name)
    }
}

impl Context {
    /// The same context as the public type.
    pub(crate) fn as_gl(&self) -> &Gl {
        // SAFETY: a `Gl` is a transparent wrapper around a `Context`.
        unsafe { &*std::ptr::from_ref(self).cast() }
    }

    pub(super) fn proc_address(&self, name: &str) -> *const c_void {
        CString::new(name).map_or(std::ptr::null(), |name| self.0.platform.proc_address(&name))
    }

    pub(crate) fn caps(&self) -> &Caps {
        &self.0.caps
    }

    /// The context guard: proves that this context is current, and runs any clean-up that was deferred for it.
    pub(crate) fn check(&self) -> Result<Current<'_>> {
        self.0.check().map(|()| Current(self, PhantomData))
    }

    /// Runs `work` now if this context is current, and otherwise the next time that the guard finds it current. If the
    /// context has been destroyed, `work` is dropped.
    pub(crate) fn when_current(&self, work: impl FnOnce(&raw::Gl) + Send + 'static) {
        self.0.when_current(work);
    }
}

pub(super) fn no_context() -> Error {
    error!(NoContext, "no GL context is current on this thread: make one current first")
}

impl Inner {
    fn check(&self) -> Result<()> {
        let handle = self.platform.current_context();
        if handle == 0 && platform::current().is_none() {
            return Err(no_context());
        }
        ensure!(
            handle == self.identity.handle,
            WrongContext,
            "another GL context is current: make the one that this object was made on current (sharing with it is not enough)"
        );
        // SAFETY: the platform has just reported a current context.
        let same = unsafe { self.identity.is_marked(&self.functions) };
        ensure!(
            same,
            ContextLost,
            "the GL context that this object was made on has been destroyed: create the device and its objects again on a new context"
        );
        if ANY_DEFERRED.load(Ordering::Relaxed) {
            self.run_deferred();
        }
        Ok(())
    }

    fn run_deferred(&self) {
        let due: Vec<_> = {
            let mut deferred = lock(&DEFERRED);
            let due = deferred.extract_if(.., |(identity, _)| identity.handle == self.identity.handle).collect();
            ANY_DEFERRED.store(!deferred.is_empty(), Ordering::Relaxed);
            due
        };
        for (identity, work) in due {
            // SAFETY: `check` has just found a context current. Work for an earlier context with the same handle fails
            // this test, and is dropped without being run.
            if unsafe { identity.is_marked(&self.functions) } {
                work(&self.functions);
            }
        }
    }

    fn when_current(&self, work: impl FnOnce(&raw::Gl) + Send + 'static) {
        match self.check() {
            Ok(()) => work(&self.functions),
            Err(error) if error.kind() == ErrorKind::ContextLost => {}
            Err(_) => {
                let mut deferred = lock(&DEFERRED);
                deferred.push((self.identity, Box::new(work)));
                ANY_DEFERRED.store(true, Ordering::Relaxed);
            }
        }
    }
}

impl Drop for Inner {
    fn drop(&mut self) {
        let (sentinel, spare_byte) = (self.identity.sentinel, self.spare_byte.get().copied().unwrap_or(0));
        let unmark = || {
            // SAFETY: each call reads one name, which is either the library's own or 0, which GL ignores.
            self.when_current(move |gl| unsafe {
                gl.DeleteVertexArrays(1, &sentinel);
                gl.DeleteBuffers(1, &spare_byte);
            })
        };
        match &self.owner {
            Some(owner) => owner.last_use(&unmark),
            None => unmark(),
        }
    }
}

impl fmt::Debug for Gl {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Gl").field("renderer", &self.renderer()).field("version", &self.version()).finish()
    }
}

/// Proof that the context is current. It dereferences to GL's functions. It must not be kept across a return to the
/// app's code, which may change the current context.
#[derive(Clone, Copy)]
pub(crate) struct Current<'a>(&'a Context, ThreadBound);

impl<'a> Current<'a> {
    pub(crate) fn context(self) -> Context {
        self.0.clone()
    }

    /// The context's function table.
    pub(super) fn functions(self) -> &'a raw::Gl {
        &self.0.0.functions
    }

    pub(crate) fn caps(self) -> &'a Caps {
        self.0.caps()
    }

    pub(crate) fn workarounds(self) -> &'a GlWorkarounds {
        &self.caps().workarounds
    }

    /// The context's handle, the OpenCL context property that takes its display, and that display.
    #[cfg(any(feature = "opencl", import))]
    pub(crate) fn native_handles(self) -> [usize; 3] {
        let [key, display] = self.0.0.platform.current_display();
        [self.0.0.identity.handle, key, display]
    }

    /// Queries a piece of state that is a single integer.
    pub(super) fn integer(self, parameter: u32) -> i32 {
        let mut value = 0;
        // SAFETY: callers name single-valued state only.
        unsafe { self.GetIntegerv(parameter, &mut value) };
        value
    }

    /// The name of a one-byte scratch buffer. The workarounds `uploads_overtake_queued_work` and
    /// `keeps_stale_host_copies` copy through it.
    pub(super) fn spare_byte(self) -> u32 {
        self.0.0.spare_byte.get().copied().unwrap_or(0)
    }

    fn create_spare_byte(self) -> u32 {
        let mut name = 0;
        // SAFETY: the first call writes one name, and no other memory is passed.
        unsafe {
            self.GenBuffers(1, &mut name);
            let _binding = Binding::new(self, raw::COPY_WRITE_BUFFER, name);
            self.BufferData(raw::COPY_WRITE_BUFFER, 1, std::ptr::null(), raw::DYNAMIC_COPY);
        }
        name
    }

    pub(crate) fn flush(self) {
        // SAFETY: the context is current.
        unsafe { self.Flush() }
    }

    /// Makes shaders' image and buffer writes visible to the copies that follow.
    pub(crate) fn barrier(self) {
        if self.caps().memory_barrier {
            // SAFETY: the context has the function.
            unsafe { self.MemoryBarrier(raw::ALL_BARRIER_BITS) }
        }
    }
}

impl Deref for Current<'_> {
    type Target = raw::Gl;

    fn deref(&self) -> &raw::Gl {
        self.functions()
    }
}
