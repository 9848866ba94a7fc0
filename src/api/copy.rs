//! The app's memory as a source or a destination of copies. Each device implements these traits for its own types.

use bytemuck::Pod;

use super::device::Device;
use crate::engine::transfer::{Home, LinearMemory, Planes};
use crate::hal::ElementType;
use crate::types::{Result, Sealed, TOKEN, Token, ensure};

/// A type that copies convert from and to: an integer of 8 to 64 bits, [`f16`](half::f16), [`bf16`](half::bf16), `f32`
/// or `f64`. Booleans are bytes with a [`boolean`](crate::Layout::boolean) layout.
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

elements!(u8: U8, u16: U16, u32: U32, u64: U64, i8: I8, i16: I16, i32: I32, i64: I64);
elements!(half::f16: F16, half::bf16: Bf16, f32: F32, f64: F64);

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

/// The memory that a `CopySource` or a `CopyDestination` has lent.
pub(super) fn lent<T: Element>(start: u64, len: usize) -> LinearMemory {
    LinearMemory { start, bytes: len.saturating_mul(size_of::<T>()), element: T::TYPE, home: Home::Stream }
}

/// The planes that have been lent, with one more after them.
fn with_plane(mut planes: Planes, memory: LinearMemory) -> Result<Planes> {
    let count = planes.iter().flatten().count();
    ensure!(count < planes.len(), InvalidArgument, "no video frame has more than {count} planes");
    planes[count] = Some(memory);
    Ok(planes)
}

/// Runs `work` with the planes that have been lent so far, followed by those of `rest`.
pub(super) fn lend_planes<D: Device, T: Element>(
    so_far: Planes,
    rest: &[&(impl CopySource<D, T> + ?Sized)],
    stream: &D::Stream,
    work: &mut dyn FnMut(Planes) -> Result<()>,
) -> Result<()> {
    let Some((next, rest)) = rest.split_first() else { return work(so_far) };
    next.lend(stream, TOKEN, |start, len| lend_planes(with_plane(so_far, lent::<T>(start, len))?, rest, stream, work))
}

/// As [`lend_planes`], for a destination.
pub(super) fn lend_planes_mut<D: Device, T: Element>(
    so_far: Planes,
    rest: &mut [&mut (impl CopyDestination<D, T> + ?Sized)],
    stream: &D::Stream,
    work: &mut dyn FnMut(Planes) -> Result<()>,
) -> Result<()> {
    let Some((next, rest)) = rest.split_first_mut() else { return work(so_far) };
    next.lend_mut(stream, TOKEN, |start, len| {
        lend_planes_mut(with_plane(so_far, lent::<T>(start, len))?, rest, stream, work)
    })
}
