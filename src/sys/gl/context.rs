//! The context guard, which proves that a suitable GL context is current before any call that needs one.
//!
//! [`Context::check`] is the guard, and the [`Current`] that it returns is the proof. Any context of the share group is
//! suitable, on any thread.

use std::ffi::{CString, c_void};
use std::fmt;
use std::marker::PhantomData;
use std::ops::Deref;
use std::sync::{Arc, Mutex, Once, Weak};

use super::caps::Caps;
use super::cleanup::{Deferred, Needs};
use super::group::{Member, ShareGroup};
use super::raw;
use super::state::Binding;
use crate::sys::os::watch_for_exit;
use crate::sys::workarounds::GlWorkarounds;
use crate::types::{Result, ThreadBound, lock};

/// A GL context, together with every context that shares objects with it.
///
/// Everything made from it can go to any thread. Before it calls a driver, it checks that one of those contexts is
/// current there, and gives a [`NoContext`](crate::ErrorKind::NoContext),
/// [`WrongContext`](crate::ErrorKind::WrongContext) or [`ContextLost`](crate::ErrorKind::ContextLost) error otherwise.
///
/// ```
/// # let _window = glshare::Headless::new()?;
/// // SAFETY: the window's context outlives everything that is made from it.
/// let gl = unsafe { glshare::Gl::current() }?;
/// println!("GL runs on {}", gl.renderer());
/// # Ok::<(), glshare::Error>(())
/// ```
#[derive(Clone)]
#[repr(transparent)]
pub struct Gl(Context);

/// The library's own side of a [`Gl`].
#[derive(Clone)]
pub(crate) struct Context(Arc<Inner>);

struct Inner {
    group: ShareGroup,
    deferred: Deferred,
    /// Keeps alive a context that the library made.
    owner: Option<Arc<dyn Send + Sync>>,
}

/// Every share group that the library has a handle to.
static KNOWN: Mutex<Vec<Weak<Inner>>> = Mutex::new(Vec::new());

impl Gl {
    /// Finds the EGL, GLX or WGL context that is current on this thread. It needs GL 3.3 or GLES 3.0. If it is a
    /// `Headless` one, the result keeps it alive.
    ///
    /// # Safety
    /// The last context of its share group must not be destroyed while something made from it is mapped, or while a
    /// device still has work queued on such an object. What is left afterwards only gives errors, and can be dropped.
    pub unsafe fn current() -> Result<Self> {
        let known: Vec<_> = lock(&KNOWN).iter().filter_map(Weak::upgrade).map(Context).collect();
        let found = known.into_iter().find(|context| context.if_current().is_some());
        found.map_or_else(|| Self::adopt(None), |context| Ok(Self(context)))
    }

    /// Wraps the context that is current on this thread.
    pub(super) fn adopt(owner: Option<Arc<dyn Send + Sync>>) -> Result<Self> {
        let inner = Arc::new(Inner { group: ShareGroup::of_current()?, deferred: Deferred::default(), owner });
        static WATCHING: Once = Once::new();
        WATCHING.call_once(watch_for_exit);
        let mut known = lock(&KNOWN);
        known.retain(|known| known.strong_count() > 0);
        known.push(Arc::downgrade(&inner));
        Ok(Self(Context(inner)))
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
        CString::new(name).map_or(std::ptr::null(), |name| self.0.group.platform.proc_address(&name))
    }

    /// What the context that this was made from can do.
    pub(crate) fn caps(&self) -> &Caps {
        &self.0.group.first.caps
    }

    /// The context guard: proves that a context of the group is current, and runs any clean-up that was deferred.
    pub(crate) fn check(&self) -> Result<Current<'_>> {
        let member = self.0.current_member()?.ok_or_else(|| self.0.group.why_not_current())?;
        Ok(Current { context: self, member, thread: PhantomData })
    }

    /// As `check`, for callers that have no use for the error.
    pub(crate) fn if_current(&self) -> Option<Current<'_>> {
        Some(Current { context: self, member: self.0.current_member().ok()??, thread: PhantomData })
    }

    /// Runs `work`, which frees about this many bytes: now if a context of the group is current, and otherwise as
    /// [`cleanup`](super::cleanup) describes. If no context can be had, `work` is dropped.
    pub(crate) fn clean_up(&self, needs: Needs, bytes: usize, work: impl FnOnce(&raw::Gl) + Send + 'static) {
        match self.if_current() {
            Some(gl) => work(&gl),
            None => self.0.deferred.add(&self.0.group, needs, bytes, Box::new(work)),
        }
    }
}

impl Inner {
    fn current_member(&self) -> Result<Option<&Member>> {
        let member = self.group.current_member()?;
        if let Some(member) = member.filter(|_| !self.deferred.is_empty()) {
            self.deferred.run(&member.functions);
        }
        Ok(member)
    }
}

impl Drop for Inner {
    fn drop(&mut self) {
        let sentinel = self.group.sentinel.name;
        let spare_bytes: Vec<_> = self.group.members().filter_map(|member| member.spare_byte.get().copied()).collect();
        // SAFETY: the names are the library's own, and each list goes with its length.
        let unmark = move |gl: &raw::Gl| unsafe {
            gl.DeleteSamplers(1, &sentinel);
            gl.DeleteBuffers(spare_bytes.len() as i32, spare_bytes.as_ptr());
        };
        if let Ok(Some(member)) = self.current_member() {
            return unmark(&member.functions);
        }
        // The library's own context is about to be destroyed, and takes the sentinel with it.
        if self.owner.is_some() && self.deferred.is_empty() {
            return;
        }
        self.deferred.add(&self.group, Needs::Group, 0, Box::new(unmark));
        if !self.deferred.run_in_temporary_context(&self.group) {
            log::warn!(
                "GL objects cannot be freed, because they were dropped with no context of theirs current and this \
                 window system gives the library none: drop them while their context is current"
            );
        }
    }
}

impl fmt::Debug for Gl {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Gl").field("renderer", &self.renderer()).field("version", &self.version()).finish()
    }
}

/// Proof that a context of the group is current. It dereferences to GL's functions. It must not be kept across a return to the
/// app's code, which may change the current context.
#[derive(Clone, Copy)]
pub(crate) struct Current<'a> {
    context: &'a Context,
    member: &'a Member,
    thread: ThreadBound,
}

impl<'a> Current<'a> {
    pub(crate) fn context(self) -> Context {
        self.context.clone()
    }

    /// The window system's handle for the context, which tells it from the others of its group.
    pub(crate) fn handle(self) -> usize {
        self.member.handle
    }

    /// Whether the context with this handle is known to be of the group.
    #[cfg(feature = "opencl")]
    pub(crate) fn shares_with(self, handle: usize) -> bool {
        self.context.0.group.members().any(|member| member.handle == handle)
    }

    /// The context's function table.
    pub(super) fn functions(self) -> &'a raw::Gl {
        &self.member.functions
    }

    pub(crate) fn caps(self) -> &'a Caps {
        &self.member.caps
    }

    pub(crate) fn workarounds(self) -> &'a GlWorkarounds {
        &self.caps().workarounds
    }

    /// The context's handle, the OpenCL context property that takes its display, and that display.
    #[cfg(any(feature = "opencl", import))]
    pub(crate) fn native_handles(self) -> [usize; 3] {
        let [key, display] = self.context.0.group.platform.current_display();
        [self.handle(), key, display]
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
        *self.member.spare_byte.get_or_init(|| self.create_spare_byte())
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
