//! Pointer parameters of entry points.
//!
//! Rust code can make only a null [`Out`]. Any other, and every [`In`], is from a C caller, who promises that it is
//! null or points to as many values as the API says, so the entry points need no unsafe code of their own.

use std::borrow::Cow;
use std::ffi::{CStr, c_char};
use std::slice;

use crate::fault::{INVALID_VALUE, Result, ensure};

#[repr(transparent)]
pub struct In<T>(*const T);

impl<T> In<T> {
    pub fn is_null(&self) -> bool {
        self.0.is_null()
    }

    pub fn as_ptr(&self) -> *const T {
        self.0
    }

    pub fn get(&self) -> Result<&T> {
        Ok(&self.slice(1)?[0])
    }

    pub fn slice(&self, count: usize) -> Result<&[T]> {
        if count == 0 {
            return Ok(&[]);
        }
        ensure!(!self.is_null(), INVALID_VALUE, "a required pointer is null");
        // SAFETY: the pointer is not null, and the C caller vouches for `count` values.
        Ok(unsafe { slice::from_raw_parts(self.0, count) })
    }
}

impl In<c_char> {
    pub fn text(&self) -> Result<Cow<'_, str>> {
        self.get()?;
        // SAFETY: the pointer is not null, and the C caller vouches for a terminated string.
        Ok(unsafe { CStr::from_ptr(self.0) }.to_string_lossy())
    }
}

#[repr(transparent)]
pub struct Out<T>(*mut T);

impl<T: Copy> Out<T> {
    pub const NULL: Self = Self(std::ptr::null_mut());

    pub fn is_null(&self) -> bool {
        self.0.is_null()
    }

    pub fn as_ptr(&self) -> *mut T {
        self.0
    }

    pub fn set(&self, value: T) -> Result {
        self.fill(&[value])
    }

    pub fn fill(&self, values: &[T]) -> Result {
        ensure!(!self.is_null(), INVALID_VALUE, "a result pointer is null");
        // SAFETY: the pointer is not null, and the C caller vouches for room for these values.
        unsafe { self.0.copy_from_nonoverlapping(values.as_ptr(), values.len()) };
        Ok(())
    }
}

impl Out<u8> {
    /// Writes as much of `text` as fits in `capacity` bytes with a terminator.
    pub fn set_text(&self, text: &str, capacity: usize) -> Result {
        let Some(room) = capacity.checked_sub(1) else { return Ok(()) };
        self.fill(&[&text.as_bytes()[..text.len().min(room)], &[0]].concat())
    }
}

/// Maps the name of a function to its address, for the `GetProcAddress` family.
macro_rules! address_by_name {
    ($name:expr, $($module:ident::{$($function:ident),* $(,)?}),* $(,)?) => {
        match $name {
            $($(stringify!($function) => $module::$function as *const std::ffi::c_void,)*)*
            _ => std::ptr::null(),
        }
    };
}
pub(crate) use address_by_name;
