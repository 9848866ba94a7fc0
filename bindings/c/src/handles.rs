//! The table that maps every C handle to its value. A handle is not a pointer but a number that is never reused, so a
//! stale or mistyped handle can be detected. Each value sits in a [`Guard`], which checks the calling thread.
//!
//! The table is process-wide and is never dropped. What a program leaks is left alone, as drivers may be gone at exit.

use std::any::Any;
use std::collections::BTreeMap;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{PoisonError, RwLock};

use glshare::ffi::{Claimed, Guard, Refusal};

use crate::status::{Failure, GLSHARE_ERROR_INVALID_HANDLE, GLSHARE_ERROR_WRONG_THREAD, Result, invalid};

/// How many low bits of a handle hold a part number, such as that of a ping-pong's front. Part 0 is the value itself.
const PART_BITS: u32 = 16;

/// A type that the table can hold.
pub(crate) trait HandleType: Any {
    /// The opaque C type that its handle points to.
    type Opaque;
    const NAME: &str;
}

static TABLE: RwLock<BTreeMap<usize, Guard<Box<dyn Any>>>> = RwLock::new(BTreeMap::new());

/// Makes a handle that belongs to this thread.
pub(crate) fn insert<T: HandleType>(value: T) -> *mut T::Opaque {
    register::<T>(Guard::new(Box::new(value)))
}

/// Makes a handle for any thread.
pub(crate) fn insert_for_any_thread<T: HandleType + Send>(value: T) -> *mut T::Opaque {
    // SAFETY: the value is `Send`.
    register::<T>(unsafe { Guard::for_any_thread(Box::new(value)) })
}

fn register<T: HandleType>(guard: Guard<Box<dyn Any>>) -> *mut T::Opaque {
    static NEXT: AtomicUsize = AtomicUsize::new(1);
    let number = NEXT.fetch_add(1, Ordering::Relaxed);
    TABLE.write().unwrap_or_else(PoisonError::into_inner).insert(number, guard);
    std::ptr::without_provenance_mut(number << PART_BITS)
}

/// The handle of one part of `whole`. It is valid until `whole` is destroyed.
pub(crate) fn part_of<W, P>(whole: *mut W, part: usize) -> Result<*mut P> {
    if part >> PART_BITS != 0 {
        return Err(invalid!("the index is too large for a handle"));
    }
    Ok(std::ptr::without_provenance_mut(whole.addr() | part))
}

/// The exclusive use of a handle's value, for the length of one call.
pub(crate) struct Claim {
    value: Claimed<Box<dyn Any>>,
    number: usize,
    pub(crate) part: usize,
}

pub(crate) fn mistyped(name: &str) -> Failure {
    Failure::new(GLSHARE_ERROR_INVALID_HANDLE, format!("the handle is no {name}: pass a handle of that type"))
}

impl Claim {
    /// Looks the handle up and claims its value. `name` is the expected C type, for error messages.
    pub(crate) fn new<H>(handle: *mut H, name: &str) -> Result<Self> {
        let (number, part) = (handle.addr() >> PART_BITS, handle.addr() % (1 << PART_BITS));
        let refuse = |status, why| Err(Failure::new(status, format!("the {name} {why}")));
        let Some(guard) = TABLE.read().unwrap_or_else(PoisonError::into_inner).get(&number).cloned() else {
            let why = if handle.is_null() { "is null" } else { "has been destroyed, or was never made" };
            return refuse(GLSHARE_ERROR_INVALID_HANDLE, why);
        };
        match guard.try_claim() {
            Ok(value) => Ok(Self { value, number, part }),
            Err(Refusal::WrongThread) => {
                refuse(GLSHARE_ERROR_WRONG_THREAD, "belongs to the thread that made it: call glshare on that thread")
            }
            Err(Refusal::InUseHere) => Err(invalid!("the same {name} is given twice: list it only once in a call")),
            Err(Refusal::InUse) => refuse(GLSHARE_ERROR_WRONG_THREAD, "is in use on another thread"),
        }
    }

    /// The value, if it is a `T`, whichever part of it the handle names.
    pub(crate) fn whole<T: HandleType>(&mut self) -> Option<&mut T> {
        self.value.get()?.downcast_mut()
    }

    /// The value, if it is a `T` and the handle names the value itself and not a part.
    fn exactly<T: HandleType>(&mut self) -> Result<&mut T> {
        if self.part != 0 {
            return Err(mistyped(&format!("{} of its own, but a part of a ping-pong or a ring", T::NAME)));
        }
        self.whole().ok_or_else(|| mistyped(T::NAME))
    }
}

pub(crate) fn with<T: HandleType, R>(handle: *mut T::Opaque, work: impl FnOnce(&mut T) -> Result<R>) -> Result<R> {
    work(Claim::new(handle, T::NAME)?.exactly()?)
}

pub(crate) fn destroy<T: HandleType>(handle: *mut T::Opaque) -> Result<()> {
    let mut claim = Claim::new(handle, T::NAME)?;
    claim.exactly::<T>()?;
    let value = claim.value.take();
    TABLE.write().unwrap_or_else(PoisonError::into_inner).remove(&claim.number);
    drop(value);
    Ok(())
}
