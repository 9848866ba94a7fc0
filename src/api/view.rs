//! Views: what a mapping lends of each object. Each device adds its own methods to them, which give pointers and surfaces
//! for CUDA, memory objects for OpenCL, and slices for the CPU.

use std::marker::PhantomData;
use std::ops::Deref;

use super::copy::{CopyDestination, CopySource, Element};
use super::device::Device;
use crate::engine::transfer::{Home, Layout, LinearMemory, Nv12, Transfer};
use crate::hal::DeviceMemory;
use crate::types::{ImageDesc, Result, TOKEN, ThreadBound};

/// A mapped buffer that the device may read.
pub struct BufferView<'v, T, D: Device> {
    pub(crate) memory: &'v DeviceMemory,
    #[cfg_attr(not(feature = "cuda"), allow(dead_code))]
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

    fn run(&self, transfer: Transfer) -> Result<()> {
        let plan = transfer.plan(&self.desc(), self.level)?;
        // SAFETY: a view exists only while the device has the image, and the transfer's memory has been lent for this stream.
        unsafe { plan.run(self.memory, D::queue(self.stream, TOKEN)) }
    }
}

/// The memory that a `CopySource` or a `CopyDestination` has lent.
fn lent<T: Element>(start: u64, len: usize) -> LinearMemory {
    LinearMemory { start, bytes: len.saturating_mul(size_of::<T>()), element: T::TYPE, home: Home::Stream }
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
