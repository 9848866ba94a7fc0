//! Shared buffers.

use std::alloc::Layout;
use std::fmt;
use std::marker::PhantomData;
use std::ops::Range;

use bytemuck::Pod;

use super::batch::shared_methods;
use super::{BufferView, BufferViewMut, Shared};
use crate::backend::Resident;
use crate::device::Device;
use crate::raw::{self, Object};
use crate::types::error::Result;
use crate::types::sealed::{Sealed, TOKEN, Token};
use crate::types::shape::{Shape, check_element};

/// A GL buffer, or a range of one, that the device `D` can use as an array of `T`. GL has it until it is mapped.
///
/// Dropping it waits for the device's last use of it.
pub struct Buffer<T, D> {
    object: Object,
    /// The bytes that were asked for, if not all.
    range: Option<Range<usize>>,
    types: PhantomData<(T, D)>,
}

impl<T: Pod, D: Device> Buffer<T, D> {
    pub(crate) fn register(device: &raw::Device, name: u32, range: Option<Range<usize>>) -> Result<Self> {
        check_element::<T>()?;
        let object = Object::register_buffer(device, name, range.clone(), Layout::new::<T>())?;
        Ok(Self { object, range, types: PhantomData })
    }

    shared_methods!();

    /// The number of elements, which is never 0.
    #[allow(clippy::len_without_is_empty)]
    pub fn len(&self) -> usize {
        self.object.gl_object().shape().bytes() / size_of::<T>()
    }

    /// Writes all of it from the host, through GL.
    pub fn upload(&mut self, elements: &[T]) -> Result<()> {
        self.object.upload(0, bytemuck::cast_slice(elements))
    }

    /// Reads all of it to the host, through GL. This waits for GL.
    pub fn download(&self, elements: &mut [T]) -> Result<()> {
        self.object.download(0, bytemuck::cast_slice_mut(elements))
    }

    /// Replaces a buffer that the library made with a zeroed one of `len` elements, which has a new GL name. A failure
    /// keeps the old one.
    pub fn resize(&mut self, len: usize) -> Result<()> {
        self.object = self.object.resized(&Shape::of::<T>(len)?)?;
        Ok(())
    }

    /// Lets the app give its registered buffer new storage: `change` runs while the device has let go of it. If the
    /// new storage cannot be shared, maps fail until a later call succeeds.
    pub fn respecify<R>(&mut self, change: impl FnOnce() -> R) -> Result<R> {
        let (name, range) = (self.gl_name(), self.range.clone());
        self.object.respecify(change, |device| Object::register_buffer(device, name, range, Layout::new::<T>()))
    }
}

impl<T, D> Sealed for Buffer<T, D> {}
impl<T: Pod, D: Device> Shared for Buffer<T, D> {
    type Device = D;
    type View<'v> = BufferView<'v, T, D>;
    type ViewMut<'v> = BufferViewMut<'v, T, D>;

    fn wrap(object: Object, _: Token) -> Self {
        Self { object, range: None, types: PhantomData }
    }

    fn object(&self, _: Token) -> &Object {
        &self.object
    }

    fn object_mut(&mut self, _: Token) -> &mut Object {
        &mut self.object
    }

    fn view<'v>(resident: &'v Resident, stream: &'v D::Stream, _: Token) -> Self::View<'v> {
        BufferView::new(resident, stream)
    }

    fn view_mut<'v>(resident: &'v Resident, stream: &'v D::Stream, _: Token) -> Self::ViewMut<'v> {
        BufferViewMut(Self::view(resident, stream, TOKEN))
    }
}

impl<T: Pod, D: Device> fmt::Debug for Buffer<T, D> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Buffer")
            .field("gl_name", &self.gl_name())
            .field("len", &self.len())
            .field("route", &self.route())
            .finish()
    }
}
