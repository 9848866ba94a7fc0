//! Pointers from C: results, arrays, and structs that carry their size.

use std::mem::MaybeUninit;
use std::ptr::NonNull;

use crate::status::{Result, invalid};

/// Where a result goes. It is checked before the work, and written after it.
pub(crate) struct Out<T>(NonNull<T>);

impl<T> Out<T> {
    /// # Safety
    /// `pointer` must be null, or writable until the result is used.
    pub(crate) unsafe fn new(pointer: *mut T, name: &str) -> Result<Self> {
        NonNull::new(pointer).map(Self).ok_or_else(|| invalid!("`{name}` is null"))
    }

    /// For a result that the caller may not want.
    ///
    /// # Safety
    /// `pointer` must be null or writable.
    pub(crate) unsafe fn set_optional(pointer: *mut T, value: T) {
        _ = NonNull::new(pointer).map(|pointer| Self(pointer).set(value));
    }

    pub(crate) fn set(self, value: T) -> Result<()> {
        // SAFETY: the contract of `new`.
        unsafe { self.0.write_unaligned(value) };
        Ok(())
    }
}

/// Checks what can be checked of an array.
pub(crate) fn array<T>(start: *const T, count: usize, name: &str) -> Result<*mut [T]> {
    let start = if count == 0 { NonNull::dangling().as_ptr() } else { start.cast_mut() };
    if start.is_null() || !start.is_aligned() {
        return Err(invalid!("`{name}` is null or misaligned"));
    }
    std::alloc::Layout::array::<T>(count).map_err(|_| invalid!("`{name}` cannot have {count} elements"))?;
    Ok(std::ptr::slice_from_raw_parts_mut(start, count))
}

/// A struct that starts with its size.
///
/// # Safety
/// Its first field must be a `usize`, it must have no padding, and any bytes must be a value of it.
pub(crate) unsafe trait Versioned: Sized {
    const NAME: &str;

    /// The size of the caller's struct, which may be from an older or a newer header.
    ///
    /// # Safety
    /// `pointer` must be null, or point to as many bytes as its first field says.
    unsafe fn size_at(pointer: *const Self) -> Result<usize> {
        // Far more than any version will have, and little enough to tell an uninitialised field by.
        const MOST: usize = 4096;
        let name = Self::NAME;
        if pointer.is_null() {
            return Err(invalid!("the {name} is null"));
        }
        // SAFETY: the caller's contract.
        match unsafe { pointer.cast::<usize>().read_unaligned() } {
            size if (size_of::<usize>()..=MOST).contains(&size) && size.is_multiple_of(4) => Ok(size),
            size => Err(invalid!("the {name}'s `size` is {size}: set it to sizeof({name})")),
        }
    }

    /// Fields that the caller's struct lacks are 0, and those that ours lacks must be.
    ///
    /// # Safety
    /// As for `size_at`.
    unsafe fn read(pointer: *const Self) -> Result<Self> {
        // SAFETY: the caller's contract, and the trait's.
        unsafe {
            let theirs = std::slice::from_raw_parts(pointer.cast::<u8>(), Self::size_at(pointer)?);
            let (known, unknown) = theirs.split_at(theirs.len().min(size_of::<Self>()));
            if unknown.iter().any(|&byte| byte != 0) {
                return Err(invalid!("the {} sets a field that this older library does not know", Self::NAME));
            }
            let mut ours = MaybeUninit::<Self>::zeroed();
            ours.as_mut_ptr().cast::<u8>().copy_from_nonoverlapping(known.as_ptr(), known.len());
            Ok(ours.assume_init())
        }
    }

    /// Fills in the caller's struct after its size: fields that ours lacks become 0.
    ///
    /// # Safety
    /// As for `size_at`, and the bytes must be writable.
    unsafe fn write(self, pointer: *mut Self) -> Result<()> {
        // SAFETY: the caller's contract, and the trait's.
        unsafe {
            let size = Self::size_at(pointer)?;
            pointer.cast::<u8>().write_bytes(0, size);
            pointer.cast::<u8>().copy_from_nonoverlapping((&raw const self).cast(), size.min(size_of::<Self>()));
            pointer.cast::<usize>().write_unaligned(size);
        }
        Ok(())
    }
}

/// Looks up one of the header's constants.
pub(crate) fn constant<T: Copy>(value: u32, prefix: &str, known: impl IntoIterator<Item = (u32, T)>) -> Result<T> {
    let found = known.into_iter().find(|(code, _)| *code == value);
    found.map(|(_, meaning)| meaning).ok_or_else(|| invalid!("{value:#x} is none of the {prefix} constants"))
}
