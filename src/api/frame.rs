//! Frames of several objects: a tuple or an array of textures and buffers is [`Shared`] too, so it can be the frame of a
//! ping-pong.

use super::batch::{Shared, Stream};
use crate::engine::ring::Contents;
use crate::engine::{self, Access, Object};
use crate::hal::DeviceMemory;
use crate::types::{Result, Shape, TOKEN, Token, ensure};

/// Matches a frame's type with its [`Contents`]. Each texture of the type takes the next texture, and each buffer the
/// next buffer.
pub struct Matcher<'a> {
    contents: &'a Contents,
    textures: usize,
    shapes: Vec<Shape>,
}

impl Matcher<'_> {
    /// The shape of each object of an `O`, in the type's order.
    pub(super) fn shapes<O: Shared>(contents: &Contents) -> Result<Vec<Shape>> {
        let mut matcher = Matcher { contents, textures: 0, shapes: Vec::new() };
        O::match_contents(&mut matcher, TOKEN)?;
        let (taken, given) = (matcher.shapes.len(), contents.shapes().len());
        ensure!(taken == given, InvalidArgument, "the contents have {given} objects, and the frame's type has {taken}");
        Ok(matcher.shapes)
    }

    pub(super) fn texture(&mut self) -> Result<()> {
        self.shapes.push(self.contents.shapes()[self.contents.texture_position(self.textures)?]);
        self.textures += 1;
        Ok(())
    }

    pub(super) fn buffer<T>(&mut self) -> Result<()> {
        let position = self.contents.buffer_position::<T>(self.shapes.len() - self.textures)?;
        self.shapes.push(self.contents.shapes()[position]);
        Ok(())
    }
}

macro_rules! tuples {
    ($(($first:ident $($part:ident $index:tt)+))+) => {$(
        impl<$first: Shared, $($part: Shared<Device = $first::Device>),+> Shared for ($first, $($part),+) {
            type Device = $first::Device;
            type View<'v> = ($first::View<'v>, $($part::View<'v>),+);
            type ViewMut<'v> = ($first::ViewMut<'v>, $($part::ViewMut<'v>),+);

            const OBJECT_COUNT: usize = $first::OBJECT_COUNT $(+ $part::OBJECT_COUNT)+;

            fn match_contents(matcher: &mut Matcher<'_>, _: Token) -> Result<()> {
                $first::match_contents(matcher, TOKEN)$(.and_then(|()| $part::match_contents(matcher, TOKEN)))+
            }

            fn wrap_objects(make: &mut dyn FnMut() -> Result<Object>, _: Token) -> Result<Self> {
                Ok(($first::wrap_objects(make, TOKEN)?, $($part::wrap_objects(make, TOKEN)?),+))
            }

            fn object(&self, index: usize, _: Token) -> &Object {
                let mut start = $first::OBJECT_COUNT;
                $(if (start..start + $part::OBJECT_COUNT).contains(&index) {
                    return self.$index.object(index - start, TOKEN);
                }
                start += $part::OBJECT_COUNT;)+
                self.0.object(index % start, TOKEN)
            }

            fn add_to<'b>(&'b mut self, batch: &mut engine::Batch<'b>, access: Access, _: Token) {
                self.0.add_to(batch, access, TOKEN);
                $(self.$index.add_to(batch, access, TOKEN);)+
            }

            fn view<'v>(next: &mut dyn FnMut() -> &'v DeviceMemory, stream: &'v Stream<Self>, _: Token) -> Self::View<'v> {
                ($first::view(next, stream, TOKEN), $($part::view(next, stream, TOKEN)),+)
            }

            fn view_mut<'v>(next: &mut dyn FnMut() -> &'v DeviceMemory, stream: &'v Stream<Self>, _: Token) -> Self::ViewMut<'v> {
                ($first::view_mut(next, stream, TOKEN), $($part::view_mut(next, stream, TOKEN)),+)
            }
        }
    )+};
}

tuples! {
    (O0 O1 1)
    (O0 O1 1 O2 2)
    (O0 O1 1 O2 2 O3 3)
    (O0 O1 1 O2 2 O3 3 O4 4)
    (O0 O1 1 O2 2 O3 3 O4 4 O5 5)
}

impl<O: Shared, const N: usize> Shared for [O; N] {
    type Device = O::Device;
    type View<'v> = [O::View<'v>; N];
    type ViewMut<'v> = [O::ViewMut<'v>; N];

    const OBJECT_COUNT: usize = N * O::OBJECT_COUNT;

    fn match_contents(matcher: &mut Matcher<'_>, _: Token) -> Result<()> {
        (0..N).try_for_each(|_| O::match_contents(matcher, TOKEN))
    }

    fn wrap_objects(make: &mut dyn FnMut() -> Result<Object>, _: Token) -> Result<Self> {
        let parts: Vec<_> = (0..N).map(|_| O::wrap_objects(make, TOKEN)).collect::<Result<_>>()?;
        parts.try_into().map_err(|_| crate::types::error!(InvalidArgument, "the frame has too few objects"))
    }

    fn object(&self, index: usize, _: Token) -> &Object {
        self[index / O::OBJECT_COUNT].object(index % O::OBJECT_COUNT, TOKEN)
    }

    fn add_to<'b>(&'b mut self, batch: &mut engine::Batch<'b>, access: Access, _: Token) {
        self.iter_mut().for_each(|part| part.add_to(batch, access, TOKEN));
    }

    fn view<'v>(next: &mut dyn FnMut() -> &'v DeviceMemory, stream: &'v Stream<O>, _: Token) -> Self::View<'v> {
        std::array::from_fn(|_| O::view(next, stream, TOKEN))
    }

    fn view_mut<'v>(next: &mut dyn FnMut() -> &'v DeviceMemory, stream: &'v Stream<O>, _: Token) -> Self::ViewMut<'v> {
        std::array::from_fn(|_| O::view_mut(next, stream, TOKEN))
    }
}
