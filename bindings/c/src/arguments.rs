//! Checks and converts arguments from C: output pointers, arrays, size-versioned structs and constants.

use std::mem::MaybeUninit;
use std::ptr::NonNull;

use crate::status::{Result, invalid};

/// An output pointer. It is checked for null before the work starts, and written only once the work has succeeded.
pub(crate) struct Out<T>(NonNull<T>);

impl<T> Out<T> {
    /// # Safety
    /// `pointer` must be null, or stay writable until `set` is called.
    pub(crate) unsafe fn new(pointer: *mut T, name: &str) -> Result<Self> {
        NonNull::new(pointer).map(Self).ok_or_else(|| invalid!("`{name}` is null"))
    }

    /// Writes a result that is optional: a null pointer is skipped.
    ///
    /// # Safety
    /// `pointer` must be null or writable.
    pub(crate) unsafe fn set_optional(pointer: *mut T, value: T) {
        _ = NonNull::new(pointer).map(|pointer| Self(pointer).set(value));
    }

    pub(crate) fn set(self, value: T) -> Result<()> {
        // SAFETY: the pointer is not null, and whoever made this value guaranteed that it is writable.
        unsafe { self.0.write_unaligned(value) };
        Ok(())
    }
}

/// Makes a raw slice from a C array, after checking its alignment and size, and that it is not null unless empty.
pub(crate) fn array<T>(start: *const T, count: usize, name: &str) -> Result<*mut [T]> {
    let start = if count == 0 { NonNull::dangling().as_ptr() } else { start.cast_mut() };
    if start.is_null() || !start.is_aligned() {
        return Err(invalid!("`{name}` is null or misaligned"));
    }
    std::alloc::Layout::array::<T>(count).map_err(|_| invalid!("`{name}` cannot have {count} elements"))?;
    Ok(std::ptr::slice_from_raw_parts_mut(start, count))
}

/// A struct whose first field is its size, so that programs built with an older or a newer header keep working.
///
/// # Safety
/// Its first field must be a `usize`, it must have no padding, and every bit pattern must be a valid value.
pub(crate) unsafe trait Versioned: Sized {
    const NAME: &str;

    /// The size of the caller's struct, which may be from an older or a newer header.
    ///
    /// # Safety
    /// `pointer` must be null, or point to as many bytes as its first field says.
    unsafe fn size_at(pointer: *const Self) -> Result<usize> {
        // No version of a struct will be this large, so a larger size means that the field was not initialised.
        const MOST: usize = 4096;
        let name = Self::NAME;
        if pointer.is_null() {
            return Err(invalid!("the {name} is null"));
        }
        // SAFETY: the pointer is not null, so the caller guarantees that at least the size field is readable.
        match unsafe { pointer.cast::<usize>().read_unaligned() } {
            size if (size_of::<usize>()..=MOST).contains(&size) && size.is_multiple_of(4) => Ok(size),
            size => Err(invalid!("the {name}'s `size` is {size}: set it to sizeof({name})")),
        }
    }

    /// Reads the caller's struct. Fields that its older header lacks become 0. Fields from a newer header must be 0.
    ///
    /// # Safety
    /// `pointer` must be null, or point to as many readable bytes as its first field says.
    unsafe fn read(pointer: *const Self) -> Result<Self> {
        // SAFETY: the caller guarantees `size` readable bytes, and the trait guarantees that any bytes are a valid
        // `Self`.
        unsafe {
            let given = std::slice::from_raw_parts(pointer.cast::<u8>(), Self::size_at(pointer)?);
            let (known, unknown) = given.split_at(given.len().min(size_of::<Self>()));
            if unknown.iter().any(|&byte| byte != 0) {
                return Err(invalid!("the {} sets a field that this older library does not know", Self::NAME));
            }
            let mut value = MaybeUninit::<Self>::zeroed();
            value.as_mut_ptr().cast::<u8>().copy_from_nonoverlapping(known.as_ptr(), known.len());
            Ok(value.assume_init())
        }
    }

    /// Fills in the caller's struct, and keeps its size field. Fields from a newer header are set to 0.
    ///
    /// # Safety
    /// `pointer` must be null, or point to as many writable bytes as its first field says.
    unsafe fn write(self, pointer: *mut Self) -> Result<()> {
        // SAFETY: the caller guarantees `size` writable bytes, and the trait guarantees that `Self` has no padding to
        // read.
        unsafe {
            let size = Self::size_at(pointer)?;
            pointer.cast::<u8>().write_bytes(0, size);
            pointer.cast::<u8>().copy_from_nonoverlapping((&raw const self).cast(), size.min(size_of::<Self>()));
            pointer.cast::<usize>().write_unaligned(size);
        }
        Ok(())
    }
}

/// Translates one of the header's constants. `prefix` names the family of constants in the error.
pub(crate) fn constant<T: Copy>(value: u32, prefix: &str, known: impl IntoIterator<Item = (u32, T)>) -> Result<T> {
    let found = known.into_iter().find(|(code, _)| *code == value);
    found.map(|(_, meaning)| meaning).ok_or_else(|| invalid!("{value:#x} is none of the {prefix} constants"))
}

/// Duplicates a descriptor that the caller keeps.
#[cfg(import)]
pub(crate) fn duplicate(fd: i32) -> Result<std::os::fd::OwnedFd> {
    if fd < 0 {
        return Err(invalid!("{fd} is not a file descriptor"));
    }
    // SAFETY: the number is borrowed for one system call, which checks it.
    let duplicated = unsafe { std::os::fd::BorrowedFd::borrow_raw(fd) }.try_clone_to_owned();
    duplicated.map_err(|cause| invalid!("descriptor {fd} cannot be duplicated: {cause}"))
}
