//! Frames that something else allocated, such as a camera, a decoder or another process, in GL and on a device.
//!
//! A [`Source`] is the memory and its [`FrameDesc`]. [`Device::import`](crate::Device::import) tries each side's
//! [`Way`]s into it, best first, and gives an [`Imported`], which is used for frame after frame.
//!
//! ```
//! use glshare::import::{Fourcc, FrameDesc, Plane, Source};
//! use glshare::{Device, Headless, Host};
//!
//! let context = Headless::new()?;
//! let host = Host::new(context.gl())?;
//! let mut rows = [1, 2, 0, 0, 3, 4];
//! let desc = FrameDesc::new(Fourcc::R8, 2, 2).with_planes(&[Plane::new(0, 4)]);
//! // SAFETY: `rows` outlives the frame, and nothing else uses it meanwhile.
//! let mut frame = host.import(unsafe { Source::host(desc, rows.as_mut_slice().into()) })?;
//! // Bind frame.textures()[0] and draw.
//! assert_eq!(host.map(frame.read(), &())?.views().as_slice()[4], 3);
//! # Ok::<(), glshare::Error>(())
//! ```

use std::fmt;
use std::marker::PhantomData;
use std::os::fd::OwnedFd;
use std::sync::Arc;

use super::batch::{Batch, Reading, Shared, Writing};
use super::device::Device;
use super::texture::Texture;
use super::view::{BufferView, BufferViewMut};
use crate::engine::import::FrameInfo;
pub use crate::engine::import::{Fourcc, FrameDesc, Source};
use crate::engine::{self, Access, Object};
pub use crate::hal::{Plane, Way};
pub use crate::sys::gl::FrameTexture;
use crate::types::{Result, Route, TOKEN, Token};

/// A frame in memory that something else allocated, which GL samples as textures and the device `D` maps as bytes.
///
/// For each new frame in the same memory: [`finish`](Self::finish), let the producer write, and
/// [`refresh`](Self::refresh). Dropping it waits for the device's last use of it.
pub struct Imported<D> {
    object: Object,
    info: Arc<FrameInfo>,
    device: PhantomData<D>,
}

impl<D: Device> Imported<D> {
    pub(crate) fn new(device: &engine::Device, source: Source) -> Result<Self> {
        Object::import_frame(device, source).map(|(object, info)| Self { object, info, device: PhantomData })
    }

    /// Where the planes are in a mapping's view. That is where they are in the source, unless they are in different
    /// buffers or are not linear. Bytes outside their rows are unspecified.
    pub fn desc(&self) -> &FrameDesc {
        &self.info.view
    }

    /// A texture for each plane, which samples as RGBA, R or RG whatever the order of its bytes. Where EGL takes NV12
    /// only as a whole, there is one external texture, which samples as RGB.
    pub fn textures(&self) -> &[FrameTexture] {
        &self.info.textures
    }

    /// How GL reaches the frame.
    pub fn gl_way(&self) -> Way {
        self.info.gl_way
    }

    /// How the device reaches the frame.
    pub fn device_way(&self) -> Way {
        self.info.device_way
    }

    /// `Staged` if the host copies it for either side, and otherwise `Registered`.
    pub fn route(&self) -> Route {
        self.object.route()
    }

    /// Whether both GL and the device work on the source's own memory.
    pub fn is_zero_copy(&self) -> bool {
        self.object.is_zero_copy()
    }

    /// Says that the producer has finished writing a new frame to the source. GL's copy, if it has one, is made now, and the device's at the
    /// next map.
    pub fn refresh(&mut self) -> Result<()> {
        self.object.refresh()
    }

    /// Blocks until GL and the device have done all that is queued, so that the producer may have the memory back.
    pub fn finish(&self) -> Result<()> {
        self.object.wait_idle()
    }

    /// Puts the frame in a batch, for a mapping in which the device only reads it.
    pub fn read(&mut self) -> Reading<'_, Self> {
        Reading(self)
    }

    /// Puts the frame in a batch, for a mapping in which the device may write it. The unmap blocks until that has reached the source and GL.
    pub fn read_write(&mut self) -> Writing<'_, Self> {
        Writing(self, Access::ReadWrite)
    }
}

macro_rules! batches {
    ($($batch:ident as $access:ident lends $view:ident: $wrap:expr;)+) => {$(
        impl<D: Device> Batch<D> for $batch<'_, Imported<D>> {
            type Views<'v> = $view<'v, u8, D> where Self: 'v;

            fn add_to<'b>(&'b mut self, batch: &mut engine::Batch<'b>, _: Token) {
                batch.add(&mut self.0.object, Access::$access);
            }

            fn views<'v>(&'v mut self, stream: &'v D::Stream, _: Token) -> Self::Views<'v> {
                $wrap(BufferView::new(self.0.object.memory(), stream))
            }
        }
    )+};
}

batches! {
    Reading as Read lends BufferView: std::convert::identity;
    Writing as ReadWrite lends BufferViewMut: BufferViewMut;
}

impl<D: Device> fmt::Debug for Imported<D> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Imported")
            .field("desc", &self.info.view)
            .field("textures", &self.info.textures)
            .field("gl_way", &self.info.gl_way)
            .field("device_way", &self.info.device_way)
            .finish()
    }
}

impl<D: Device> Texture<D> {
    /// Level 0 of a 2D texture as a dma-buf, with a descriptor for each plane, where EGL has
    /// `EGL_MESA_image_dma_buf_export`. This waits for the work so far; later work is the caller's to order.
    pub fn export_dma_buf(&self) -> Result<(FrameDesc, Vec<OwnedFd>)> {
        self.object(0, TOKEN).export_dma_buf()
    }
}
