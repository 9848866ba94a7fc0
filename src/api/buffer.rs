//! A GL buffer that is shared with a device.

use std::alloc::Layout;
use std::fmt;
use std::marker::PhantomData;
use std::ops::Range;

use bytemuck::Pod;

use super::batch::{Shared, shared_methods};
use super::device::Device;
use super::frame::Matcher;
use super::view::{BufferView, BufferViewMut};
use crate::engine::{self, Access, Object};
use crate::hal::DeviceMemory;
use crate::types::{Result, Sealed, Shape, Token, check_element};

/// A GL buffer, or a range of one, that the device `D` can use as an array of `T`. GL has it until it is mapped.
///
/// Dropping it waits for the device's last use of it.
///
/// ```
/// use glshare::{Device, Headless, Host};
///
/// let context = Headless::new()?;
/// let host = Host::new(context.gl())?;
/// let mut numbers = host.create_buffer::<u32>(3)?;
/// numbers.upload(&[1, 2, 3])?;
///
/// let mut mapped = host.map(numbers.read_write(), &())?;
/// mapped.views().as_mut_slice().reverse();
/// mapped.unmap()?;
///
/// let mut seen = [0; 3];
/// numbers.download(&mut seen)?;
/// assert_eq!(seen, [3, 2, 1]);
/// # Ok::<(), glshare::Error>(())
/// ```
///
/// # Errors
/// Its methods give `InvalidArgument` for a slice of another length, and `ObjectChanged` if the app has deleted the buffer or
/// changed its size.
pub struct Buffer<T, D> {
    object: Object,
    types: PhantomData<(T, D)>,
}

impl<T: Pod, D: Device> Buffer<T, D> {
    pub(crate) fn register(device: &engine::Device, name: u32, range: Option<Range<usize>>) -> Result<Self> {
        check_element::<T>()?;
        Object::register_buffer(device, name, range, Layout::new::<T>()).map(Self::wrap)
    }

    pub(super) fn wrap(object: Object) -> Self {
        Self { object, types: PhantomData }
    }

    shared_methods!();

    /// The number of elements, which is never 0.
    #[allow(clippy::len_without_is_empty)]
    pub fn len(&self) -> usize {
        self.object.shape().bytes() / size_of::<T>()
    }

    /// Writes the whole buffer from the host, through GL.
    pub fn upload(&mut self, elements: &[T]) -> Result<()> {
        self.object.upload(0, bytemuck::cast_slice(elements))
    }

    /// Reads the whole buffer to the host, through GL. This waits for GL.
    pub fn download(&self, elements: &mut [T]) -> Result<()> {
        self.object.download(0, bytemuck::cast_slice_mut(elements))
    }

    /// Replaces a buffer that the library made with a zeroed one of `len` elements, which has a new GL name. A failure
    /// keeps the old one.
    pub fn resize(&mut self, len: usize) -> Result<()> {
        self.object.resize(&Shape::of::<T>(len)?)
    }

    /// Lets the app give its registered buffer new storage: `change` runs while the device has let go of it. If the
    /// new storage cannot be shared, maps fail until a later call succeeds.
    pub fn respecify<R>(&mut self, change: impl FnOnce() -> R) -> Result<R> {
        self.object.respecify(change)
    }
}

impl<T, D> Sealed for Buffer<T, D> {}
impl<T: Pod, D: Device> Shared for Buffer<T, D> {
    type Device = D;
    type View<'v> = BufferView<'v, T, D>;
    type ViewMut<'v> = BufferViewMut<'v, T, D>;

    fn match_contents(matcher: &mut Matcher<'_>, _: Token) -> Result<()> {
        matcher.buffer::<T>()
    }

    fn wrap_objects(make: &mut dyn FnMut() -> Result<Object>, _: Token) -> Result<Self> {
        make().map(Self::wrap)
    }

    fn object(&self, _: usize, _: Token) -> &Object {
        &self.object
    }

    fn add_to<'b>(&'b mut self, batch: &mut engine::Batch<'b>, access: Access, _: Token) {
        batch.add(&mut self.object, access);
    }

    fn view<'v>(next: &mut dyn FnMut() -> &'v DeviceMemory, stream: &'v D::Stream, _: Token) -> Self::View<'v> {
        BufferView::new(next(), stream)
    }

    fn view_mut<'v>(next: &mut dyn FnMut() -> &'v DeviceMemory, stream: &'v D::Stream, _: Token) -> Self::ViewMut<'v> {
        BufferViewMut(BufferView::new(next(), stream))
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
