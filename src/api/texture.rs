//! A GL texture or renderbuffer that is shared with a device.

use std::fmt;
use std::marker::PhantomData;

use bytemuck::Pod;

use super::batch::{Shared, shared_methods};
use super::copy::{CopyDestination, CopySource, Element, lend_planes, lend_planes_mut, lent};
use super::device::Device;
use super::frame::Matcher;
use super::view::{TextureView, TextureViewMut};
use crate::engine::transfer::{Layout, Nv12, Transfer, Yuv};
use crate::engine::{self, Access, Object};
use crate::hal::{DeviceMemory, Queue};
use crate::types::{ImageDesc, Result, Sealed, Shape, TOKEN, Token, check_texel};

/// A GL texture or renderbuffer that the device `D` can use. GL has it until it is mapped.
///
/// Dropping it waits for the device's last use of it.
///
/// ```
/// use glshare::{Device, Format, Headless, Host, ImageDesc};
///
/// let context = Headless::new()?;
/// let host = Host::new(context.gl())?;
/// let mut picture = host.create_texture(&ImageDesc::new_2d(2, 1, Format::Rgba8))?;
///
/// let mut mapped = host.map(picture.overwrite(), &())?;
/// mapped.views().texels_mut::<[u8; 4]>()?.fill([255, 128, 0, 255]);
/// mapped.unmap()?;
///
/// let mut seen = [[0u8; 4]; 2];
/// picture.download(0, &mut seen)?;
/// assert_eq!(seen, [[255, 128, 0, 255]; 2]);
/// # Ok::<(), glshare::Error>(())
/// ```
///
/// # Errors
/// Its methods give `InvalidArgument` for a level, a slice or a layout that does not fit the texture, and `ObjectChanged` if
/// the app has deleted it or given it other storage.
pub struct Texture<D> {
    object: Object,
    device: PhantomData<D>,
}

impl<D: Device> Texture<D> {
    pub(super) fn wrap(object: Object) -> Self {
        Self { object, device: PhantomData }
    }

    shared_methods!();

    /// The image's kind, size, levels and format.
    pub fn desc(&self) -> ImageDesc {
        self.object.shape().image()
    }

    /// Writes all of one mip level from the host, through GL. Rows and layers are tightly packed, and `T` is a texel,
    /// a channel or a byte.
    pub fn upload<T: Pod>(&mut self, level: u32, texels: &[T]) -> Result<()> {
        check_texel::<T>(self.desc().format)?;
        self.object.upload(level, bytemuck::cast_slice(texels))
    }

    /// Reads all of one mip level to the host, through GL, packed as for [`upload`](Self::upload). This waits for GL.
    pub fn download<T: Pod>(&self, level: u32, texels: &mut [T]) -> Result<()> {
        check_texel::<T>(self.desc().format)?;
        self.object.download(level, bytemuck::cast_slice_mut(texels))
    }

    /// Maps the texture, runs [`TextureViewMut::copy_from`] on level 0, and unmaps it.
    pub fn copy_from<T: Element>(
        &mut self,
        source: &(impl CopySource<D, T> + ?Sized),
        layout: &Layout,
        stream: &D::Stream,
    ) -> Result<()> {
        let queue = self.queue(stream)?;
        source.lend(stream, TOKEN, |start, len| self.run(Transfer::From(lent::<T>(start, len), *layout), queue))
    }

    /// Maps the texture, runs [`TextureViewMut::copy_from_nv12`] on level 0, and unmaps it.
    pub fn copy_from_nv12(
        &mut self,
        source: &(impl CopySource<D, u8> + ?Sized),
        frame: &Nv12,
        stream: &D::Stream,
    ) -> Result<()> {
        let queue = self.queue(stream)?;
        source.lend(stream, TOKEN, |start, len| self.run(Transfer::FromNv12(lent::<u8>(start, len), *frame), queue))
    }

    /// Maps the texture, runs [`TextureViewMut::copy_from_yuv`] on level 0, and unmaps it.
    pub fn copy_from_yuv<T: Element>(
        &mut self,
        planes: &[&(impl CopySource<D, T> + ?Sized)],
        frame: &Yuv,
        stream: &D::Stream,
    ) -> Result<()> {
        let queue = self.queue(stream)?;
        lend_planes([None; 3], planes, stream, &mut |planes| self.run(Transfer::FromYuv(planes, *frame), queue))
    }

    /// Maps the texture, runs [`TextureView::copy_to_yuv`] on level 0, and unmaps it.
    pub fn copy_to_yuv<T: Element>(
        &mut self,
        planes: &mut [&mut (impl CopyDestination<D, T> + ?Sized)],
        frame: &Yuv,
        stream: &D::Stream,
    ) -> Result<()> {
        let queue = self.queue(stream)?;
        lend_planes_mut([None; 3], planes, stream, &mut |planes| self.run(Transfer::ToYuv(planes, *frame), queue))
    }

    /// Maps the texture, runs [`TextureView::copy_to`] on level 0, and unmaps it.
    pub fn copy_to<T: Element>(
        &mut self,
        destination: &mut (impl CopyDestination<D, T> + ?Sized),
        layout: &Layout,
        stream: &D::Stream,
    ) -> Result<()> {
        let queue = self.queue(stream)?;
        destination.lend_mut(stream, TOKEN, |start, len| self.run(Transfer::To(lent::<T>(start, len), *layout), queue))
    }

    /// Maps the texture, runs [`TextureViewMut::clear`] on every level, and unmaps it.
    pub fn clear(&mut self, value: [f64; 4], stream: &D::Stream) -> Result<()> {
        let levels = self.desc().levels;
        self.object.while_mapped(Access::Overwrite, D::queue(stream, TOKEN), |memory| {
            let mut view = TextureViewMut::<D>(TextureView::new(memory, stream));
            (0..levels).try_for_each(|level| view.level_mut(level)?.clear(value))
        })
    }

    /// The stream's queue, if it can carry a hand-off of this texture now.
    fn queue(&self, stream: &D::Stream) -> Result<Queue> {
        let queue = D::queue(stream, TOKEN);
        self.object.check_queue(queue).map(|()| queue)
    }

    /// Runs a transfer on level 0. Its memory must have been lent for the queue.
    fn run(&mut self, transfer: Transfer, queue: Queue) -> Result<()> {
        let plan = transfer.plan(&self.object.shape(), 0)?;
        // SAFETY: the plan is for this object, and its memory has been lent for this queue.
        unsafe { self.object.transfer(&plan, queue) }
    }

    /// Replaces an image that the library made with a zeroed one, which has a new GL name. A failure keeps the old one.
    pub fn resize(&mut self, desc: &ImageDesc) -> Result<()> {
        self.object.resize(&Shape::Image(*desc))
    }

    /// Lets the app give its registered image new storage: `change` runs while the device has let go of it. If the new
    /// storage cannot be shared, maps fail until a later call succeeds. On GLES 3.0, which cannot be asked what the
    /// texture has become, drop it and register it again instead.
    pub fn respecify<R>(&mut self, change: impl FnOnce() -> R) -> Result<R> {
        self.object.respecify(change)
    }
}

impl<D> Sealed for Texture<D> {}
impl<D: Device> Shared for Texture<D> {
    type Device = D;
    type View<'v> = TextureView<'v, D>;
    type ViewMut<'v> = TextureViewMut<'v, D>;

    fn match_contents(matcher: &mut Matcher<'_>, _: Token) -> Result<()> {
        matcher.texture()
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
        TextureView::new(next(), stream)
    }

    fn view_mut<'v>(next: &mut dyn FnMut() -> &'v DeviceMemory, stream: &'v D::Stream, _: Token) -> Self::ViewMut<'v> {
        TextureViewMut(TextureView::new(next(), stream))
    }
}

impl<D: Device> fmt::Debug for Texture<D> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Texture")
            .field("gl_name", &self.gl_name())
            .field("desc", &self.desc())
            .field("route", &self.route())
            .finish()
    }
}
