//! Batches: objects with the access that one mapping needs, in tuples, arrays, slices and vectors.

use std::marker::PhantomData;
use std::slice;

use super::device::Device;
use super::frame::Matcher;
use crate::engine::{self, Access, Object};
use crate::hal::DeviceMemory;
use crate::types::{Result, Sealed, TOKEN, Token};

/// A [`Buffer`](crate::Buffer) or a [`Texture`](crate::Texture); or, as the frame of a ping-pong, a tuple or an array of them.
pub trait Shared: Sealed + Sized + 'static {
    /// The device that it is shared with.
    type Device: Device;
    /// What a mapping lends for reading.
    type View<'v>;
    /// What a mapping lends for writing.
    type ViewMut<'v>;

    /// The number of objects.
    #[doc(hidden)]
    const OBJECT_COUNT: usize = 1;

    #[doc(hidden)]
    fn match_contents(matcher: &mut Matcher<'_>, _: Token) -> Result<()>;
    #[doc(hidden)]
    fn wrap_objects(make: &mut dyn FnMut() -> Result<Object>, _: Token) -> Result<Self>;
    #[doc(hidden)]
    fn object(&self, index: usize, _: Token) -> &Object;
    #[doc(hidden)]
    fn add_to<'b>(&'b mut self, batch: &mut engine::Batch<'b>, access: Access, _: Token);
    /// `next` gives the memory of one object after another.
    #[doc(hidden)]
    fn view<'v>(next: &mut dyn FnMut() -> &'v DeviceMemory, stream: &'v Stream<Self>, _: Token) -> Self::View<'v>;
    #[doc(hidden)]
    fn view_mut<'v>(
        next: &mut dyn FnMut() -> &'v DeviceMemory,
        stream: &'v Stream<Self>,
        _: Token,
    ) -> Self::ViewMut<'v>;
}

pub(super) type Stream<O> = <<O as Shared>::Device as Device>::Stream;

/// What [`Device::map`] takes: one object with its access, or a tuple, array, slice or vector of batches.
///
/// An object is borrowed for as long as it is in a batch, so it cannot be there twice:
///
/// ```compile_fail,E0499
/// # use glshare::*;
/// fn twice(host: &Host, texture: &mut Texture<Host>) {
///     host.map((texture.read(), texture.overwrite()), &());
/// }
/// ```
pub trait Batch<D: Device>: Sealed {
    /// The views, in the shape of the batch.
    type Views<'v>
    where
        Self: 'v;

    #[doc(hidden)]
    fn add_to<'b>(&'b mut self, batch: &mut engine::Batch<'b>, _: Token);
    #[doc(hidden)]
    fn views<'v>(&'v mut self, stream: &'v D::Stream, _: Token) -> Self::Views<'v>;
}

/// An object that the device will only read.
#[must_use = "pass it to `Device::map`"]
pub struct Reading<'a, O>(pub(crate) &'a mut O);

/// An object that the device will write.
#[must_use = "pass it to `Device::map`"]
pub struct Writing<'a, O>(pub(crate) &'a mut O, pub(crate) Access);

impl<O> Sealed for Reading<'_, O> {}
impl<O: Shared> Batch<O::Device> for Reading<'_, O> {
    type Views<'v>
        = O::View<'v>
    where
        Self: 'v;

    fn add_to<'b>(&'b mut self, batch: &mut engine::Batch<'b>, _: Token) {
        Shared::add_to(self.0, batch, Access::Read, TOKEN);
    }

    fn views<'v>(&'v mut self, stream: &'v Stream<O>, _: Token) -> O::View<'v> {
        O::view(&mut || self.0.object(0, TOKEN).memory(), stream, TOKEN)
    }
}

impl<O> Sealed for Writing<'_, O> {}
impl<O: Shared> Batch<O::Device> for Writing<'_, O> {
    type Views<'v>
        = O::ViewMut<'v>
    where
        Self: 'v;

    fn add_to<'b>(&'b mut self, batch: &mut engine::Batch<'b>, _: Token) {
        Shared::add_to(self.0, batch, self.1, TOKEN);
    }

    fn views<'v>(&'v mut self, stream: &'v Stream<O>, _: Token) -> O::ViewMut<'v> {
        O::view_mut(&mut || self.0.object(0, TOKEN).memory(), stream, TOKEN)
    }
}

/// The views of a batch whose length is known only at run time, in order.
pub struct BatchViews<'v, D: Device, B> {
    parts: slice::IterMut<'v, B>,
    stream: &'v D::Stream,
    device: PhantomData<D>,
}

impl<'v, D: Device, B: Batch<D>> Iterator for BatchViews<'v, D, B> {
    type Item = B::Views<'v>;

    fn next(&mut self) -> Option<Self::Item> {
        self.nth(0)
    }

    fn nth(&mut self, n: usize) -> Option<Self::Item> {
        self.parts.nth(n).map(|part| part.views(self.stream, TOKEN))
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        self.parts.size_hint()
    }
}

impl<D: Device, B: Batch<D>> ExactSizeIterator for BatchViews<'_, D, B> {}

macro_rules! sequences {
    ($($sequence:ty),+) => {$(
        impl<B> Sealed for $sequence {}
        impl<D: Device, B: Batch<D>> Batch<D> for $sequence {
            type Views<'v> = BatchViews<'v, D, B> where Self: 'v;

            fn add_to<'b>(&'b mut self, batch: &mut engine::Batch<'b>, _: Token) {
                self.iter_mut().for_each(|part| part.add_to(batch, TOKEN));
            }

            fn views<'v>(&'v mut self, stream: &'v D::Stream, _: Token) -> Self::Views<'v> {
                BatchViews { parts: self.iter_mut(), stream, device: PhantomData }
            }
        }
    )+};
}

sequences!(Vec<B>, &mut [B]);

impl<B, const N: usize> Sealed for [B; N] {}
impl<D: Device, B: Batch<D>, const N: usize> Batch<D> for [B; N] {
    type Views<'v>
        = [B::Views<'v>; N]
    where
        Self: 'v;

    fn add_to<'b>(&'b mut self, batch: &mut engine::Batch<'b>, _: Token) {
        self.iter_mut().for_each(|part| part.add_to(batch, TOKEN));
    }

    fn views<'v>(&'v mut self, stream: &'v D::Stream, _: Token) -> Self::Views<'v> {
        self.each_mut().map(|part| part.views(stream, TOKEN))
    }
}

macro_rules! tuples {
    ($(($($part:ident $index:tt),+))+) => {$(
        impl<$($part),+> Sealed for ($($part,)+) {}
        impl<D: Device, $($part: Batch<D>),+> Batch<D> for ($($part,)+) {
            type Views<'v> = ($($part::Views<'v>,)+) where Self: 'v;

            fn add_to<'b>(&'b mut self, batch: &mut engine::Batch<'b>, _: Token) {
                $(self.$index.add_to(batch, TOKEN);)+
            }

            fn views<'v>(&'v mut self, stream: &'v D::Stream, _: Token) -> Self::Views<'v> {
                ($(self.$index.views(stream, TOKEN),)+)
            }
        }
    )+};
}

tuples! {
    (B0 0, B1 1)
    (B0 0, B1 1, B2 2)
    (B0 0, B1 1, B2 2, B3 3)
    (B0 0, B1 1, B2 2, B3 3, B4 4)
    (B0 0, B1 1, B2 2, B3 3, B4 4, B5 5)
}

/// The methods that `Buffer` and `Texture` have in common. Each type has a field `object`.
macro_rules! shared_methods {
    () => {
        /// The object's GL name.
        pub fn gl_name(&self) -> u32 {
            self.object.gl_name()
        }

        /// How the object reaches the device.
        pub fn route(&self) -> $crate::Route {
            self.object.route()
        }

        /// Whether the device works on GL's own storage. If not, each map and unmap copies, on the GPU or through the
        /// host.
        pub fn is_zero_copy(&self) -> bool {
            self.object.is_zero_copy()
        }

        /// Puts the object in a batch, for a mapping in which the device only reads it.
        pub fn read(&mut self) -> $crate::Reading<'_, Self> {
            $crate::Reading(self)
        }

        /// Puts the object in a batch, for a mapping in which the device reads it, or writes a part of it.
        pub fn read_write(&mut self) -> $crate::Writing<'_, Self> {
            $crate::Writing(self, $crate::engine::Access::ReadWrite)
        }

        /// Puts the object in a batch, for a mapping in which the device writes all of it, which saves a copy on routes that copy. What the device
        /// finds there, and what it leaves unwritten, is unspecified.
        pub fn overwrite(&mut self) -> $crate::Writing<'_, Self> {
            $crate::Writing(self, $crate::engine::Access::Overwrite)
        }
    };
}

pub(super) use shared_methods;
