//! A share group: the GL contexts that have their buffers and textures in common.
//!
//! No window system says which contexts share, and a destroyed context's handle and object names come back. So the
//! library leaves a [`Sentinel`] in the group, and takes any context in which it finds that for a member.

use std::hash::{BuildHasher, RandomState};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use super::caps::{self, Caps};
use super::platform::{self, KnownContext, Platform};
use super::raw;
use crate::types::{Error, Result, error};

/// A sampler object with two random numbers as its limits. Every supported GL has samplers and shares them, and one can
/// be read without being bound.
#[derive(Clone, Copy)]
pub(super) struct Sentinel {
    pub(super) name: u32,
    secret: [f32; 2],
}

const SECRET_PARAMETERS: [u32; 2] = [raw::TEXTURE_MIN_LOD, raw::TEXTURE_MAX_LOD];

impl Sentinel {
    /// # Safety
    /// A context must be current, and `gl` must be its functions.
    unsafe fn create(gl: &raw::Gl) -> Self {
        let random = RandomState::new().hash_one(0);
        // Each number has 24 bits, so that a float holds it exactly.
        let secret = [random as u32, (random >> 32) as u32].map(|bits| (bits >> 8) as f32);
        let mut name = 0;
        // SAFETY: the caller guarantees the context, and `GenSamplers` writes one name.
        unsafe {
            gl.GenSamplers(1, &mut name);
            for (parameter, value) in SECRET_PARAMETERS.into_iter().zip(secret) {
                gl.SamplerParameterf(name, parameter, value);
            }
            // Other contexts need not see the sampler before this.
            gl.Flush();
        }
        Self { name, secret }
    }

    /// # Safety
    /// A context must be current, and `gl` must be its platform's functions.
    pub(super) unsafe fn is_present(&self, gl: &raw::Gl) -> bool {
        // SAFETY: the caller guarantees the context. The sampler is asked only if it exists, for one value at a time.
        unsafe {
            let ask = |parameter| {
                let mut value = 0.0;
                gl.GetSamplerParameterfv(self.name, parameter, &mut value);
                value
            };
            gl.IsSampler(self.name) == raw::TRUE && SECRET_PARAMETERS.map(ask) == self.secret
        }
    }
}

/// A context of the group that has been current during a call. Members may differ in their version and profile.
pub(super) struct Member {
    pub(super) handle: usize,
    pub(super) native: Box<dyn KnownContext>,
    pub(super) functions: raw::Gl,
    pub(super) caps: Caps,
    /// See `Current::spare_byte`. Each member has its own, because two threads may use theirs at once.
    pub(super) spare_byte: OnceLock<u32>,
    /// A context outside the group has been seen with this handle.
    pub(super) is_replaced: AtomicBool,
    next: OnceLock<Box<Member>>,
}

// SAFETY: only the function table is not `Send` and `Sync` by itself. It holds the addresses of GL's functions, which
// never change and are the same on every thread.
unsafe impl Send for Member {}
// SAFETY: the function table is never written, so sharing it is as sound as sending it.
unsafe impl Sync for Member {}

impl Member {
    /// # Safety
    /// A context of `platform` must be current.
    unsafe fn of_current(platform: &'static dyn Platform) -> Result<Self> {
        // SAFETY: the caller's contract is the same.
        let (functions, caps) = unsafe { caps::load(platform) }?;
        let (handle, native) = (platform.current_context(), platform.remember_current());
        let (spare_byte, is_replaced, next) = Default::default();
        Ok(Self { handle, native, functions, caps, spare_byte, is_replaced, next })
    }

    pub(super) fn exists(&self) -> bool {
        !self.is_replaced.load(Relaxed) && self.native.exists()
    }
}

pub(super) struct ShareGroup {
    pub(super) platform: &'static dyn Platform,
    pub(super) sentinel: Sentinel,
    /// The head of a list that only grows, so that it can be read with no lock.
    pub(super) first: Member,
}

impl ShareGroup {
    /// Marks the group of the context that is current on this thread.
    pub(super) fn of_current() -> Result<Self> {
        let platform = platform::current().ok_or_else(no_context)?;
        // SAFETY: the platform has just reported a current context, and these are its functions.
        unsafe {
            let first = Member::of_current(platform)?;
            Ok(Self { platform, sentinel: Sentinel::create(&first.functions), first })
        }
    }

    pub(super) fn members(&self) -> impl Iterator<Item = &Member> {
        std::iter::successors(Some(&self.first), |member| member.next.get().map(|next| &**next))
    }

    /// The member that is current on this thread, if one is.
    pub(super) fn current_member(&self) -> Result<Option<&Member>> {
        let handle = self.platform.current_context();
        // SAFETY: the platform has just reported a current context.
        let is_member = handle != 0 && unsafe { self.sentinel.is_present(&self.first.functions) };
        let known = self.members().find(|member| member.handle == handle);
        known.inspect(|member| member.is_replaced.store(!is_member, Relaxed));
        if !is_member || known.is_some() {
            return Ok(known.filter(|_| is_member));
        }
        // SAFETY: the platform has just reported a current context.
        let mut new = Box::new(unsafe { Member::of_current(self.platform) }?);
        // Another thread may be adding its own context just now.
        while let Err(refused) = self.members().last().unwrap_or(&self.first).next.set(new) {
            new = refused;
        }
        Ok(self.members().find(|member| member.handle == handle))
    }

    /// Says why no member is current. This asks the window system, so it is slower than the guard itself.
    #[cold]
    pub(super) fn why_not_current(&self) -> Error {
        if !self.members().any(Member::exists) {
            error!(
                ContextLost,
                "the GL context that this object was made on has been destroyed: make a context that shares with it \
                 current, or create the device and its objects again"
            )
        } else if platform::current().is_none() {
            no_context()
        } else {
            error!(
                WrongContext,
                "another GL context is current, which shares no objects with the one that this object was made on: \
                 make that one current, or one that shares with it"
            )
        }
    }
}

pub(super) fn no_context() -> Error {
    error!(NoContext, "no GL context is current on this thread: make one current first, or make a headless one")
}
