//! The app's memory as a source or a destination of copies. Each device implements these traits for its own types.

use bytemuck::Pod;

use super::device::Device;
use crate::hal::ElementType;
use crate::types::{Result, Sealed, Token};

/// A type that copies convert from and to: `u8`, `u16`, [`f16`](half::f16) or `f32`.
pub trait Element: Sealed + Pod {
    #[doc(hidden)]
    const TYPE: ElementType;
}

macro_rules! elements {
    ($($element:ty: $name:ident),+) => {$(
        impl Sealed for $element {}
        impl Element for $element {
            const TYPE: ElementType = ElementType::$name;
        }
    )+};
}

elements!(u8: U8, u16: U16, half::f16: F16, f32: F32);

/// Linear memory that the device `D` can read: a mapped buffer, and also for CUDA any cudarc `DevicePtr`, for OpenCL an
/// opencl3 `Buffer`, and for the CPU anything that gives a slice. Its one method cannot be named, so it is implemented
/// in this crate only.
///
/// A `DevicePtr` of your own must give a true address and length. cudarc does not mark that trait `unsafe`, but a copy
/// relies on both.
///
/// ```
/// # use glshare::*;
/// # let context = Headless::new()?;
/// let host = Host::new(context.gl())?;
/// let (mut before, mut after) = (host.create_buffer::<u8>(2)?, host.create_buffer::<u8>(2)?);
/// let mut texture = host.create_texture(&ImageDesc::new_2d(1, 2, Format::R8))?;
/// before.upload(&[3, 4])?;
///
/// let mut mapped = host.map((before.read(), texture.overwrite(), after.overwrite()), &())?;
/// let (before, mut texture, mut after) = mapped.views();
/// texture.copy_from(&before, &Layout::planar(1, 2, 1).flipped())?;
/// texture.copy_to(&mut after, &Layout::planar(1, 2, 1))?;
/// assert_eq!(after.as_slice(), [4, 3]);
/// # Ok::<(), Error>(())
/// ```
pub trait CopySource<D: Device, T: Element> {
    /// Runs `work` with the memory's address and length, ordered for use on `stream`.
    #[doc(hidden)]
    fn lend(&self, stream: &D::Stream, _: Token, work: impl FnOnce(u64, usize) -> Result<()>) -> Result<()>;
}

/// Linear memory that the device `D` can write. See [`CopySource`].
pub trait CopyDestination<D: Device, T: Element> {
    #[doc(hidden)]
    fn lend_mut(&mut self, stream: &D::Stream, _: Token, work: impl FnOnce(u64, usize) -> Result<()>) -> Result<()>;
}
