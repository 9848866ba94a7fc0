//! The table that maps every C handle to its value. A handle is not a pointer but a number that is never reused, so a
//! stale or mistyped handle can be detected. Each value sits in a [`Guard`], which lets one thread use it at a time.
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
pub(crate) trait HandleType: Any + Send {
    /// The opaque C type that its handle points to.
    type Opaque;
    const NAME: &str;
    /// A call waits while another thread uses the value, in place of failing.
    const TAKES_TURNS: bool = false;
}

type Value = Box<dyn Any + Send>;

static TABLE: RwLock<BTreeMap<usize, Guard<Value>>> = RwLock::new(BTreeMap::new());

/// Makes a handle.
pub(crate) fn insert<T: HandleType>(value: T) -> *mut T::Opaque {
    static NEXT: AtomicUsize = AtomicUsize::new(1);
    let number = NEXT.fetch_add(1, Ordering::Relaxed);
    TABLE.write().unwrap_or_else(PoisonError::into_inner).insert(number, Guard::new(Box::new(value)));
    std::ptr::without_provenance_mut(number << PART_BITS)
}

/// Whether the handles name different parts of one value.
pub(crate) fn are_siblings<H>(one: *mut H, other: *mut H) -> bool {
    one != other && one.addr() >> PART_BITS == other.addr() >> PART_BITS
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
    value: Claimed<Value>,
    number: usize,
    pub(crate) part: usize,
}

pub(crate) fn mistyped(name: &str) -> Failure {
    Failure::new(GLSHARE_ERROR_INVALID_HANDLE, format!("the handle is no {name}: pass a handle of that type"))
}

impl Claim {
    /// Looks the handle up and claims its value. `name` is the expected C type, for error messages.
    pub(crate) fn new<H>(handle: *mut H, name: &str) -> Result<Self> {
        Self::by(Guard::try_claim, handle, name)
    }

    fn by<H>(
        claim: fn(&Guard<Value>) -> std::result::Result<Claimed<Value>, Refusal>,
        handle: *mut H,
        name: &str,
    ) -> Result<Self> {
        let (number, part) = (handle.addr() >> PART_BITS, handle.addr() % (1 << PART_BITS));
        let refuse = |status, why| Err(Failure::new(status, format!("the {name} {why}")));
        let Some(guard) = TABLE.read().unwrap_or_else(PoisonError::into_inner).get(&number).cloned() else {
            let why = if handle.is_null() { "is null" } else { "has been destroyed, or was never made" };
            return refuse(GLSHARE_ERROR_INVALID_HANDLE, why);
        };
        match claim(&guard) {
            Ok(value) => Ok(Self { value, number, part }),
            Err(Refusal::InUseHere) => Err(invalid!("the same {name} is given twice: list it only once in a call")),
            Err(Refusal::InUse) => {
                refuse(GLSHARE_ERROR_WRONG_THREAD, "is in use on another thread: let threads take turns with it")
            }
        }
    }

    /// The value, if it is a `T`, whichever part of it the handle names.
    pub(crate) fn whole<T: HandleType>(&mut self) -> Option<&mut T> {
        self.value.get()?.downcast_mut()
    }

    /// The value, if it is a `T` and the handle names the value itself and not a part.
    fn exactly<T: HandleType>(&mut self) -> Result<&mut T> {
        if self.part != 0 {
            let message = "the handle names a part of a ping-pong or a ring, and goes with it: pass the owner's handle";
            return Err(Failure::new(GLSHARE_ERROR_INVALID_HANDLE, message));
        }
        self.whole().ok_or_else(|| mistyped(T::NAME))
    }
}

pub(crate) fn with<T: HandleType, R>(handle: *mut T::Opaque, work: impl FnOnce(&mut T) -> Result<R>) -> Result<R> {
    work(Claim::by(if T::TAKES_TURNS { Guard::claim } else { Guard::try_claim }, handle, T::NAME)?.exactly()?)
}

pub(crate) fn destroy<T: HandleType>(handle: *mut T::Opaque) -> Result<()> {
    let mut claim = Claim::new(handle, T::NAME)?;
    claim.exactly::<T>()?;
    let value = claim.value.take();
    TABLE.write().unwrap_or_else(PoisonError::into_inner).remove(&claim.number);
    drop(value);
    Ok(())
}
