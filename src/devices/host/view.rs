//! What the CPU's views give to the app: slices.

use bytemuck::Pod;

use super::device::Host;
use super::memory::pointer;
use crate::api::{BufferView, BufferViewMut, CopyDestination, CopySource, Element, TextureView, TextureViewMut};
use crate::types::{Result, Token, check_texel};

impl<T: Pod> BufferView<'_, T, Host> {
    fn elements(&self) -> *mut [T] {
        std::ptr::slice_from_raw_parts_mut(pointer(self.memory.address).cast(), self.len())
    }

    /// The elements.
    pub fn as_slice(&self) -> &[T] {
        // SAFETY: the memory is initialised and aligned for `T`, and only a borrow of this view can write it.
        unsafe { &*self.elements() }
    }
}

impl<T: Pod> BufferViewMut<'_, T, Host> {
    /// The elements.
    pub fn as_mut_slice(&mut self) -> &mut [T] {
        // SAFETY: the memory is initialised and aligned for `T`, and this view is the only way to it.
        unsafe { &mut *self.elements() }
    }
}

impl<T: Pod> AsRef<[T]> for BufferView<'_, T, Host> {
    fn as_ref(&self) -> &[T] {
        self.as_slice()
    }
}

impl<T: Pod> AsRef<[T]> for BufferViewMut<'_, T, Host> {
    fn as_ref(&self) -> &[T] {
        self.as_slice()
    }
}

impl<T: Pod> AsMut<[T]> for BufferViewMut<'_, T, Host> {
    fn as_mut(&mut self) -> &mut [T] {
        self.as_mut_slice()
    }
}

impl TextureView<'_, Host> {
    fn level_as<T>(&self) -> Result<*mut [T]> {
        let desc = self.desc();
        check_texel::<T>(desc.format)?;
        // A level starts at a multiple of the texel size, which `T`'s size, and so its alignment, divides.
        let start = pointer(self.memory.level(self.level)?);
        Ok(std::ptr::slice_from_raw_parts_mut(start.cast(), desc.level_bytes(self.level) / size_of::<T>()))
    }

    /// This level, with rows and layers tightly packed. `T` is a texel, a channel or a byte.
    pub fn texels<T: Pod>(&self) -> Result<&[T]> {
        // SAFETY: the memory is initialised and aligned for `T`, and only a borrow of this view can write it.
        self.level_as().map(|texels| unsafe { &*texels })
    }
}

impl TextureViewMut<'_, Host> {
    /// This level, with rows and layers tightly packed. `T` is a texel, a channel or a byte.
    pub fn texels_mut<T: Pod>(&mut self) -> Result<&mut [T]> {
        // SAFETY: the memory is initialised and aligned for `T`, and this view is the only way to it.
        self.level_as().map(|texels| unsafe { &mut *texels })
    }
}

impl<T: Element, M: AsRef<[T]> + ?Sized> CopySource<Host, T> for M {
    fn lend(&self, (): &(), _: Token, work: impl FnOnce(u64, usize) -> Result<()>) -> Result<()> {
        let slice = self.as_ref();
        work(slice.as_ptr().expose_provenance() as u64, slice.len())
    }
}

impl<T: Element, M: AsMut<[T]> + ?Sized> CopyDestination<Host, T> for M {
    fn lend_mut(&mut self, (): &(), _: Token, work: impl FnOnce(u64, usize) -> Result<()>) -> Result<()> {
        let slice = self.as_mut();
        work(slice.as_mut_ptr().expose_provenance() as u64, slice.len())
    }
}
