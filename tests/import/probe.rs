//! Each device's own way to read and write the bytes of a view, on the mapping's stream.

use anyhow::Result;
use glshare::opencl3::command_queue::{enqueue_read_buffer, enqueue_write_buffer};
use glshare::opencl3::error_codes::ClError;
use glshare::opencl3::event::Event;
use glshare::opencl3::types::CL_BLOCKING;
use glshare::{BufferView, BufferViewMut, Cuda, Host, Layout, Nv12, OpenCl, TextureView, TextureViewMut};
use glshare_testkit::rig::TestDevice;

pub trait Probe: TestDevice {
    fn read(view: &BufferView<'_, u8, Self>, stream: &Self::Stream) -> Result<Vec<u8>>;
    /// `bytes` is as long as the view.
    fn write(view: &mut BufferViewMut<'_, u8, Self>, bytes: &[u8], stream: &Self::Stream) -> Result<()>;

    // The library's copies, which generic code cannot know to take every device's views.
    fn copy_to(from: &TextureView<'_, Self>, to: &mut BufferViewMut<'_, u8, Self>, layout: &Layout) -> Result<()>;
    fn copy_from(to: &mut TextureViewMut<'_, Self>, from: &BufferView<'_, u8, Self>, layout: &Layout) -> Result<()>;
    fn copy_from_nv12(to: &mut TextureViewMut<'_, Self>, from: &BufferView<'_, u8, Self>, frame: &Nv12) -> Result<()>;
}

/// The CPU's copies take a view's slice, and the others the view.
macro_rules! copies {
    ($($shared:ident, $unique:ident)?) => {
        fn copy_to(from: &TextureView<'_, Self>, to: &mut BufferViewMut<'_, u8, Self>, layout: &Layout) -> Result<()> {
            Ok(from.copy_to::<u8>(to$(.$unique())?, layout)?)
        }

        fn copy_from(
            to: &mut TextureViewMut<'_, Self>,
            from: &BufferView<'_, u8, Self>,
            layout: &Layout,
        ) -> Result<()> {
            Ok(to.copy_from::<u8>(from$(.$shared())?, layout)?)
        }

        fn copy_from_nv12(
            to: &mut TextureViewMut<'_, Self>,
            from: &BufferView<'_, u8, Self>,
            frame: &Nv12,
        ) -> Result<()> {
            Ok(to.copy_from_nv12(from$(.$shared())?, frame)?)
        }
    };
}

impl Probe for Host {
    copies!(as_slice, as_mut_slice);

    fn read(view: &BufferView<'_, u8, Self>, _: &()) -> Result<Vec<u8>> {
        Ok(view.as_slice().to_vec())
    }

    fn write(view: &mut BufferViewMut<'_, u8, Self>, bytes: &[u8], _: &()) -> Result<()> {
        view.as_mut_slice().copy_from_slice(bytes);
        Ok(())
    }
}

// The bytes pass through device memory, so that it is the GPU that touches the view, and so that a write is left queued.
impl Probe for Cuda {
    copies!();

    fn read(view: &BufferView<'_, u8, Self>, stream: &Self::Stream) -> Result<Vec<u8>> {
        let bytes = stream.clone_dtoh(&stream.clone_dtod(view)?)?;
        stream.synchronize()?;
        Ok(bytes)
    }

    fn write(view: &mut BufferViewMut<'_, u8, Self>, bytes: &[u8], stream: &Self::Stream) -> Result<()> {
        Ok(stream.memcpy_dtod(&stream.clone_htod(bytes)?, view)?)
    }
}

impl Probe for OpenCl {
    copies!();

    fn read(view: &BufferView<'_, u8, Self>, queue: &Self::Stream) -> Result<Vec<u8>> {
        let mut bytes = vec![0u8; view.len()];
        let (memory, len, to) = (view.mem().raw(), bytes.len(), bytes.as_mut_ptr().cast());
        // SAFETY: the read blocks, and both ends are `len` bytes long.
        let event = unsafe { enqueue_read_buffer(queue.get(), memory, CL_BLOCKING, 0, len, to, 0, std::ptr::null()) };
        drop(Event::new(event.map_err(ClError)?));
        Ok(bytes)
    }

    fn write(view: &mut BufferViewMut<'_, u8, Self>, bytes: &[u8], queue: &Self::Stream) -> Result<()> {
        let (memory, len, from) = (view.mem().raw(), bytes.len(), bytes.as_ptr().cast());
        // SAFETY: the write blocks, `bytes` is that long, and OpenCL checks the buffer's length.
        let event =
            unsafe { enqueue_write_buffer(queue.get(), memory, CL_BLOCKING, 0, len, from, 0, std::ptr::null()) };
        drop(Event::new(event.map_err(ClError)?));
        Ok(())
    }
}
