//! Views: what a mapping lends of each object. Each device adds its own methods to them, which give pointers and
//! surfaces for CUDA, memory objects for OpenCL, and slices for the CPU.

use std::marker::PhantomData;
use std::ops::Deref;

use super::copy::{CopyDestination, CopySource, Element, lend_planes, lend_planes_mut, lent};
use super::device::Device;
use crate::engine::transfer::{ByteOffsets, Launcher, Layout, LinearMemory, Nv12, Transfer, Yuv};
use crate::hal::DeviceMemory;
use crate::types::{ImageDesc, Result, TOKEN, ThreadBound, ensure};

/// A mapped buffer that the device may read.
pub struct BufferView<'v, T, D: Device> {
    pub(crate) memory: &'v DeviceMemory,
    pub(crate) stream: &'v D::Stream,
    element: PhantomData<(T, ThreadBound)>,
}

/// A mapped buffer that the device may write. It dereferences to a [`BufferView`].
pub struct BufferViewMut<'v, T, D: Device>(pub(crate) BufferView<'v, T, D>);

impl<'v, T, D: Device> BufferView<'v, T, D> {
    pub(crate) fn new(memory: &'v DeviceMemory, stream: &'v D::Stream) -> Self {
        Self { memory, stream, element: PhantomData }
    }

    /// The number of elements, which is never 0.
    #[allow(clippy::len_without_is_empty)]
    pub fn len(&self) -> usize {
        self.memory.shape.bytes() / size_of::<T>()
    }
}

impl<T: Element, D: Device> BufferView<'_, T, D> {
    /// Fills linear memory on the device with the elements from `first` on, on the mapping's stream.
    pub fn copy_to(&self, destination: &mut (impl CopyDestination<D, T> + ?Sized), first: usize) -> Result<()> {
        destination.lend_mut(self.stream, TOKEN, |start, len| self.run(Transfer::ToBytes, lent::<T>(start, len), first))
    }

    fn run(
        &self,
        direction: fn(LinearMemory, ByteOffsets) -> Transfer,
        memory: LinearMemory,
        first: usize,
    ) -> Result<()> {
        let offsets = ByteOffsets { memory: 0, buffer: first.saturating_mul(size_of::<T>()) };
        let plan = direction(memory, offsets).plan(&self.memory.shape, 0)?;
        // SAFETY: a view exists only while the device has the buffer, and the memory has been lent for this stream.
        unsafe { plan.run(self.memory, D::queue(self.stream, TOKEN)) }
    }
}

impl<T: Element, D: Device> BufferViewMut<'_, T, D> {
    /// Copies all of some linear memory on the device to the elements from `first` on, on the mapping's stream.
    pub fn copy_from(&mut self, source: &(impl CopySource<D, T> + ?Sized), first: usize) -> Result<()> {
        source.lend(self.stream, TOKEN, |start, len| self.run(Transfer::FromBytes, lent::<T>(start, len), first))
    }
}

impl<'v, T, D: Device> Deref for BufferViewMut<'v, T, D> {
    type Target = BufferView<'v, T, D>;

    fn deref(&self) -> &Self::Target {
        &self.0
    }
}

/// One mip level of a mapped image, with all its layers, that the device may read. A mapping lends level 0.
pub struct TextureView<'v, D: Device> {
    pub(crate) memory: &'v DeviceMemory,
    pub(crate) stream: &'v D::Stream,
    pub(crate) level: u32,
    thread: ThreadBound,
}

/// One mip level of a mapped image that the device may write. It dereferences to a [`TextureView`].
pub struct TextureViewMut<'v, D: Device>(pub(crate) TextureView<'v, D>);

impl<'v, D: Device> TextureView<'v, D> {
    pub(crate) fn new(memory: &'v DeviceMemory, stream: &'v D::Stream) -> Self {
        Self { memory, stream, level: 0, thread: PhantomData }
    }

    /// The whole image.
    pub fn desc(&self) -> ImageDesc {
        self.memory.shape.image()
    }

    /// The width, height and depth of this level.
    pub fn size(&self) -> [u32; 3] {
        self.desc().level_size(self.level)
    }

    /// Another mip level of the image.
    pub fn level(&self, level: u32) -> Result<TextureView<'_, D>> {
        self.desc().check_level(level)?;
        Ok(TextureView { level, ..*self })
    }

    /// Converts a region into linear memory on the device, with one kernel on the mapping's stream. With fewer
    /// channels than the image has, it takes the first ones.
    pub fn copy_to<T: Element>(
        &self,
        destination: &mut (impl CopyDestination<D, T> + ?Sized),
        layout: &Layout,
    ) -> Result<()> {
        destination.lend_mut(self.stream, TOKEN, |start, len| self.run(Transfer::To(lent::<T>(start, len), *layout)))
    }

    /// Converts a region of a four-channel image into a video frame on the device, with one kernel on the mapping's
    /// stream. `planes` has one memory for each plane, or one for the whole frame. A chroma sample is the mean of the
    /// texels that it covers.
    pub fn copy_to_yuv<T: Element>(
        &self,
        planes: &mut [&mut (impl CopyDestination<D, T> + ?Sized)],
        frame: &Yuv,
    ) -> Result<()> {
        lend_planes_mut([None; 3], planes, self.stream, &mut |planes| self.run(Transfer::ToYuv(planes, *frame)))
    }

    /// Converts each of several images into one layer of `layout`, as [`copy_to`](Self::copy_to) would. On CUDA,
    /// sixteen small images share one launch. After an error, some of the layers may have been written.
    ///
    /// ```
    /// # use glshare::*;
    /// # let context = Headless::new()?;
    /// let host = Host::new(context.gl())?;
    /// let mut cameras = Vec::new();
    /// for id in [7u32, 16_777_217] {
    ///     cameras.push(host.create_texture(&ImageDesc::new_2d(1, 1, Format::R32Ui))?);
    ///     cameras.last_mut().unwrap().upload(0, &[id])?;
    /// }
    /// let mut ids = [0i64; 2];
    /// let mut mapped = host.map(cameras.iter_mut().map(Texture::read).collect::<Vec<_>>(), &())?;
    /// TextureView::copy_all_to(mapped.views(), &mut ids, &Layout::planar(1, 1, 1).layers(2))?;
    /// assert_eq!(ids, [7, 16_777_217]);
    /// # Ok::<(), Error>(())
    /// ```
    pub fn copy_all_to<T: Element>(
        views: impl IntoIterator<Item = Self, IntoIter: ExactSizeIterator>,
        destination: &mut (impl CopyDestination<D, T> + ?Sized),
        layout: &Layout,
    ) -> Result<()> {
        let mut views = views.into_iter().peekable();
        let layers = layout.split(views.len(), true)?;
        let Some(stream) = views.peek().map(|view| view.stream) else { return Ok(()) };
        destination.lend_mut(stream, TOKEN, |start, len| {
            Self::run_all(views, layers.map(|layer| Ok(Transfer::To(lent::<T>(start, len), layer?))), stream)
        })
    }

    fn run(&self, transfer: Transfer) -> Result<()> {
        let plan = transfer.plan(&self.memory.shape, self.level)?;
        // SAFETY: a view exists only while the device has the image, and the transfer's memory has been lent for this
        // stream.
        unsafe { plan.run(self.memory, D::queue(self.stream, TOKEN)) }
    }

    /// Runs a transfer on each view. Their memory must have been lent for `stream`.
    fn run_all(
        views: impl Iterator<Item = Self>,
        transfers: impl Iterator<Item = Result<Transfer>>,
        stream: &D::Stream,
    ) -> Result<()> {
        let queue = D::queue(stream, TOKEN);
        let mut launcher = Launcher::new(queue);
        for (view, transfer) in views.zip(transfers) {
            let is_ours = D::queue(view.stream, TOKEN) == queue;
            ensure!(is_ours, InvalidStream, "the images are mapped on different streams: map them in one batch");
            // SAFETY: the device has the image for as long as `'v`, and the memory has been lent for this stream.
            unsafe { launcher.push(&transfer?.plan(&view.memory.shape, view.level)?, view.memory) }?;
        }
        launcher.finish()
    }
}

impl<D: Device> TextureViewMut<'_, D> {
    /// Another mip level of the image.
    pub fn level_mut(&mut self, level: u32) -> Result<TextureViewMut<'_, D>> {
        self.0.level(level).map(TextureViewMut)
    }

    /// Converts linear memory on the device into a region, with one kernel on the mapping's stream.
    ///
    /// Channels that the source lacks become 0, and alpha opaque; but one channel into four becomes grey.
    pub fn copy_from<T: Element>(&mut self, source: &(impl CopySource<D, T> + ?Sized), layout: &Layout) -> Result<()> {
        source.lend(self.stream, TOKEN, |start, len| self.run(Transfer::From(lent::<T>(start, len), *layout)))
    }

    /// Converts an NV12 frame on the device into a region of a four-channel image, with one kernel on the mapping's
    /// stream. Each chroma sample covers its 2×2 texels, without interpolation.
    pub fn copy_from_nv12(&mut self, source: &(impl CopySource<D, u8> + ?Sized), frame: &Nv12) -> Result<()> {
        source.lend(self.stream, TOKEN, |start, len| self.run(Transfer::FromNv12(lent::<u8>(start, len), *frame)))
    }

    /// Converts a video frame on the device into a region of a four-channel image, with one kernel on the mapping's
    /// stream. `planes` has one memory for each plane, or one for the whole frame. Chroma is not interpolated.
    pub fn copy_from_yuv<T: Element>(
        &mut self,
        planes: &[&(impl CopySource<D, T> + ?Sized)],
        frame: &Yuv,
    ) -> Result<()> {
        lend_planes([None; 3], planes, self.stream, &mut |planes| self.run(Transfer::FromYuv(planes, *frame)))
    }

    /// Converts each layer of `layout` into one of several images, as [`copy_from`](Self::copy_from) would, so that an
    /// automatic range is each image's own. See [`TextureView::copy_all_to`].
    pub fn copy_all_from<T: Element>(
        views: impl IntoIterator<Item = Self, IntoIter: ExactSizeIterator>,
        source: &(impl CopySource<D, T> + ?Sized),
        layout: &Layout,
    ) -> Result<()> {
        let mut views = views.into_iter().map(|view| view.0).peekable();
        let layers = layout.split(views.len(), false)?;
        let Some(stream) = views.peek().map(|view| view.stream) else { return Ok(()) };
        source.lend(stream, TOKEN, |start, len| {
            TextureView::run_all(views, layers.map(|layer| Ok(Transfer::From(lent::<T>(start, len), layer?))), stream)
        })
    }

    /// Sets every texel of this level, with one kernel on the mapping's stream. Normalised channels take 0 to 1,
    /// others take their own values, and channels that the image lacks are ignored.
    pub fn clear(&mut self, value: [f64; 4]) -> Result<()> {
        self.run(Transfer::Clear(value))
    }
}

impl<'v, D: Device> Deref for TextureViewMut<'v, D> {
    type Target = TextureView<'v, D>;

    fn deref(&self) -> &Self::Target {
        &self.0
    }
}
