//! The table behind every handle. A handle is a number that is never given out twice, and never a pointer.
//!
//! The table is process-wide and is never dropped: what a program leaks is left alone, as drivers may be gone at exit.

use std::any::Any;
use std::cell::UnsafeCell;
use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Arc, PoisonError, RwLock};

use glshare::ffi::this_thread;

use crate::status::{Failure, GLSHARE_ERROR_INVALID_HANDLE, GLSHARE_ERROR_WRONG_THREAD, Result, invalid};

/// A handle's low bits name a part of what the rest names, such as a ping-pong's front. 0 is the whole.
const PART_BITS: u32 = 16;

/// What a handle can stand for.
pub(crate) trait Held: Any {
    /// What its handle points to in C.
    type Opaque;
    const NAME: &str;
}

struct Entry {
    /// The only thread that may claim it, if it is not `Send`.
    thread: Option<usize>,
    claimed: AtomicBool,
    value: UnsafeCell<Option<Box<dyn Any>>>,
}

// SAFETY: only the one claim at a time touches the value, on its own thread unless it is `Send`. The table keeps the
// entry until a claim has taken the value out, so no other thread drops it either.
unsafe impl Send for Entry {}
// SAFETY: as for `Send`.
unsafe impl Sync for Entry {}

static TABLE: RwLock<BTreeMap<usize, Arc<Entry>>> = RwLock::new(BTreeMap::new());

fn fresh_number() -> usize {
    static NEXT: AtomicUsize = AtomicUsize::new(1);
    NEXT.fetch_add(1, Ordering::Relaxed)
}

/// Makes a handle that belongs to this thread.
pub(crate) fn insert<T: Held>(value: T) -> *mut T::Opaque {
    insert_for(value, Some(this_thread()))
}

/// Makes a handle for any thread.
///
/// # Safety
/// The value must be safe to send, though its type does not say so.
pub(crate) unsafe fn insert_for_any_thread<T: Held>(value: T) -> *mut T::Opaque {
    insert_for(value, None)
}

fn insert_for<T: Held>(value: T, thread: Option<usize>) -> *mut T::Opaque {
    let (number, value) = (fresh_number(), UnsafeCell::new(Some(Box::new(value) as Box<dyn Any>)));
    let entry = Arc::new(Entry { thread, claimed: AtomicBool::new(false), value });
    TABLE.write().unwrap_or_else(PoisonError::into_inner).insert(number, entry);
    std::ptr::without_provenance_mut(number << PART_BITS)
}

/// The handle of a part, which ends with its whole.
pub(crate) fn part_of<W, P>(whole: *mut W, part: usize) -> Result<*mut P> {
    if part >> PART_BITS != 0 {
        return Err(invalid!("the index is too large for a handle"));
    }
    Ok(std::ptr::without_provenance_mut(whole.addr() | part))
}

/// The right to use what a handle stands for.
pub(crate) struct Claim {
    entry: Arc<Entry>,
    number: usize,
    pub(crate) part: usize,
}

pub(crate) fn mistyped(name: &str) -> Failure {
    Failure::new(GLSHARE_ERROR_INVALID_HANDLE, format!("the handle is no {name}"))
}

impl Claim {
    /// `name` is the type that the handle should have.
    pub(crate) fn new<H>(handle: *mut H, name: &str) -> Result<Self> {
        let (number, part) = (handle.addr() >> PART_BITS, handle.addr() % (1 << PART_BITS));
        let refuse = |status, why| Err(Failure::new(status, format!("the {name} {why}")));
        let Some(entry) = TABLE.read().unwrap_or_else(PoisonError::into_inner).get(&number).cloned() else {
            let why = if handle.is_null() { "is null" } else { "has been destroyed, or was never made" };
            return refuse(GLSHARE_ERROR_INVALID_HANDLE, why);
        };
        if entry.thread.is_some_and(|thread| thread != this_thread()) {
            return refuse(GLSHARE_ERROR_WRONG_THREAD, "belongs to the thread that made it");
        }
        match (entry.claimed.swap(true, Ordering::Acquire), entry.thread) {
            (false, _) => Ok(Self { entry, number, part }),
            (true, None) => refuse(GLSHARE_ERROR_WRONG_THREAD, "is in use on another thread"),
            (true, Some(_)) => Err(invalid!("the same {name} is given twice")),
        }
    }

    /// The whole, if it is a `T`.
    pub(crate) fn whole<T: Held>(&mut self) -> Option<&mut T> {
        // SAFETY: this is the entry's one claim.
        unsafe { &mut *self.entry.value.get() }.as_mut()?.downcast_mut()
    }

    fn exactly<T: Held>(&mut self) -> Result<&mut T> {
        if self.part != 0 {
            return Err(mistyped(&format!("{} of its own, but a part of a ping-pong or a ring", T::NAME)));
        }
        self.whole().ok_or_else(|| mistyped(T::NAME))
    }
}

impl Drop for Claim {
    fn drop(&mut self) {
        self.entry.claimed.store(false, Ordering::Release);
    }
}

pub(crate) fn with<T: Held, R>(handle: *mut T::Opaque, work: impl FnOnce(&mut T) -> Result<R>) -> Result<R> {
    work(Claim::new(handle, T::NAME)?.exactly()?)
}

pub(crate) fn destroy<T: Held>(handle: *mut T::Opaque) -> Result<()> {
    let mut claim = Claim::new(handle, T::NAME)?;
    claim.exactly::<T>()?;
    // SAFETY: this is the entry's one claim.
    let value = unsafe { &mut *claim.entry.value.get() }.take();
    TABLE.write().unwrap_or_else(PoisonError::into_inner).remove(&claim.number);
    drop(value);
    Ok(())
}
