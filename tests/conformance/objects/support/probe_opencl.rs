//! OpenCL's probe, which uses the queue's own reads and writes.

use std::mem::ManuallyDrop;
use std::ops::Range;

use anyhow::Result;
use glshare::opencl3::memory::{self as cl, Buffer, CL_MEM_COPY_HOST_PTR, CL_MEM_READ_WRITE, ClMem, Image};
use glshare::opencl3::types::CL_BLOCKING;
use glshare::{BufferView, BufferViewMut, Format, ImageDesc, OpenCl, Route, Target, TextureView, TextureViewMut};

use super::{Kind, Lab, Pixels, Probe, Scalar, Value};

fn read_buffer<T: bytemuck::Pod>(lab: &Lab<OpenCl>, buffer: &Buffer<T>, part: Range<usize>) -> Result<Vec<T>> {
    let mut values = vec![T::zeroed(); part.len()];
    // SAFETY: the read is over when the call returns.
    unsafe { lab.stream.enqueue_read_buffer(buffer, CL_BLOCKING, part.start * size_of::<T>(), &mut values, &[]) }?;
    Ok(values)
}

/// The corner and the size of the whole of a level.
fn extent(view: &TextureView<'_, OpenCl>) -> ([usize; 3], [usize; 3]) {
    ([0; 3], view.size().map(|size| size as usize))
}

/// The views' memory objects are not the test's to release, so their wrappers are never dropped.
impl Probe for OpenCl {
    type Kernels = ();
    type Memory<T: Value> = Buffer<T>;
    const NEEDS_COMPLETE_TEXTURES: bool = true;

    fn holds(&self, desc: &ImageDesc) -> bool {
        // PoCL lists this format, but its kernels cannot use it.
        if desc.format == Format::R16F && self.device().version().is_ok_and(|version| version.contains("PoCL")) {
            return false;
        }
        let Pixels { scalar: Scalar(kind, bytes), channels, .. } = Pixels::of(desc.format);
        let types = match kind {
            Kind::Unorm => [cl::CL_UNORM_INT8, cl::CL_UNORM_INT16, 0],
            Kind::Float | Kind::Brain => [0, cl::CL_HALF_FLOAT, cl::CL_FLOAT],
            Kind::Unsigned => [cl::CL_UNSIGNED_INT8, cl::CL_UNSIGNED_INT16, cl::CL_UNSIGNED_INT32],
            Kind::Signed => [cl::CL_SIGNED_INT8, cl::CL_SIGNED_INT16, cl::CL_SIGNED_INT32],
        };
        let wanted = ([cl::CL_R, cl::CL_RG, cl::CL_RGBA][channels.ilog2() as usize], types[bytes.ilog2() as usize]);
        let geometry = match desc.target {
            Target::Texture3D => cl::CL_MEM_OBJECT_IMAGE3D,
            Target::Texture2DArray | Target::CubeMap => cl::CL_MEM_OBJECT_IMAGE2D_ARRAY,
            _ => cl::CL_MEM_OBJECT_IMAGE2D,
        };
        let formats = self.context().get_supported_image_formats(CL_MEM_READ_WRITE, geometry).expect("a list");
        formats.iter().any(|format| (format.image_channel_order, format.image_channel_data_type) == wanted)
    }

    fn refuses(route: Route, desc: &ImageDesc) -> bool {
        match route {
            // A driver that takes sRGB may decode it.
            Route::Registered => {
                desc.target == Target::CubeMap || desc.levels > 1 || desc.format == Format::Srgb8Alpha8
            }
            Route::External => desc.levels > 1,
            _ => false,
        }
    }

    /// OpenCL lists only formats that it sees as they are.
    fn may_not_register(internal: u32) -> bool {
        internal != gl::RGBA
    }

    const REGISTERS_RANGES: bool = false;

    fn kernels(&self) -> Result<()> {
        Ok(())
    }

    fn memory<T: Value>(lab: &Lab<Self>, values: &[T]) -> Result<Buffer<T>> {
        let (flags, start) = (CL_MEM_READ_WRITE | CL_MEM_COPY_HOST_PTR, values.as_ptr().cast_mut().cast());
        // SAFETY: the call only reads the values.
        Ok(unsafe { Buffer::create(lab.device.context(), flags, values.len(), start) }?)
    }

    fn values<T: Value>(lab: &Lab<Self>, memory: &Buffer<T>) -> Result<Vec<T>> {
        read_buffer(lab, memory, 0..memory.size()? / size_of::<T>())
    }

    fn read(lab: &Lab<Self>, view: &TextureView<'_, Self>) -> Result<Vec<u8>> {
        let (image, (origin, size)) = (ManuallyDrop::new(Image::new(view.mem().raw())), extent(view));
        let mut bytes = vec![0xee; size.iter().product::<usize>() * image.element_size()?];
        let to = bytes.as_mut_ptr().cast();
        // SAFETY: the bytes hold the region, and the read is over when the call returns.
        unsafe { lab.stream.enqueue_read_image(&image, CL_BLOCKING, origin.as_ptr(), size.as_ptr(), 0, 0, to, &[]) }?;
        Ok(bytes)
    }

    fn write(lab: &Lab<Self>, view: &mut TextureViewMut<'_, Self>, bytes: &[u8]) -> Result<()> {
        let (image, (origin, size)) = (&mut ManuallyDrop::new(Image::new(view.mem().raw())), extent(view));
        assert_eq!(bytes.len(), size.iter().product::<usize>() * image.element_size()?);
        let from = bytes.as_ptr().cast_mut().cast();
        // SAFETY: the bytes hold the region, and are only read, before the call returns.
        unsafe { lab.stream.enqueue_write_image(image, CL_BLOCKING, origin.as_ptr(), size.as_ptr(), 0, 0, from, &[]) }?;
        Ok(())
    }

    fn read_words(lab: &Lab<Self>, view: &BufferView<'_, u32, Self>, part: Range<usize>) -> Result<Vec<u32>> {
        read_buffer(lab, &ManuallyDrop::new(Buffer::new(view.mem().raw())), part)
    }

    fn write_words(
        lab: &Lab<Self>,
        view: &mut BufferViewMut<'_, u32, Self>,
        start: usize,
        words: &[u32],
    ) -> Result<()> {
        let mut buffer = ManuallyDrop::new(Buffer::new(view.mem().raw()));
        // SAFETY: the words are read before the call returns.
        unsafe { lab.stream.enqueue_write_buffer(&mut buffer, CL_BLOCKING, 4 * start, words, &[]) }?;
        Ok(())
    }
}
