//! Changes the size of a ping-pong's frames.

use super::slots::{FrameObjects, Slots};
use super::{Rotation, slots_needed};
use crate::engine::{Access, Batch};
use crate::types::{ImageDesc, Result, Shape, ensure};

/// What a ping-pong's textures hold after [`PingPong::fit`](crate::PingPong::fit) has changed their size.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Keep {
    /// They hold zeros.
    Nothing,
    /// They hold the front's picture, stretched to the new size. Each new texel is a copy of the nearest old one.
    Picture,
}

/// While a window's edge is dragged, its size changes every frame or two. So for this many turns after a change, the
/// ping-pong does not make the slots that only depth and bursts need.
const SETTLING_TURNS: u32 = 8;

impl<S: FrameObjects> Rotation<S> {
    /// Replaces every slot with a zeroed one. A failure keeps the old ones.
    pub(crate) fn resize(&mut self, shapes: Vec<Shape>) -> Result<()> {
        let mut slots = Slots::new(&self.slots.device, shapes)?;
        slots.grow_to(slots_needed(slots.route, self.depth, 1))?;
        self.replace(slots, 0);
        Ok(())
    }

    /// Gives every texture this width and height, unless it has them or one of them is 0. Returns whether it has changed
    /// anything. A failure changes nothing.
    pub(crate) fn fit(&mut self, width: u32, height: u32, keep: Keep) -> Result<bool> {
        let fitted = |shape: &Shape| match *shape {
            Shape::Image(desc) if (desc.width, desc.height) != (width, height) => {
                let resized = ImageDesc { width, height, ..desc };
                // A whole mip chain stays whole, and a shorter one keeps as many levels as the new size has room for.
                let whole = desc.levels > 1 && desc.levels == desc.most_levels();
                Shape::Image(resized.with_levels(if whole { u32::MAX } else { desc.levels }.min(resized.most_levels())))
            }
            other => other,
        };
        let old = &self.slots.shapes;
        let has_image = old.iter().any(|shape| matches!(shape, Shape::Image(_)));
        ensure!(
            has_image,
            InvalidArgument,
            "this ping-pong has only buffers, which have no width or height: resize it"
        );
        if width == 0 || height == 0 || old.iter().all(|shape| fitted(shape) == *shape) {
            return Ok(false);
        }
        let mut slots = Slots::<S>::new(&self.slots.device, old.iter().map(fitted).collect())?;
        slots.grow_to(2)?;
        for (index, shape) in old.iter().enumerate() {
            if keep == Keep::Picture || matches!(shape, Shape::Buffer(_)) {
                self.front().object(index).stretch_into(slots.after_front(0).object(index))?;
            }
        }
        let (gl, mut batch) = (self.slots.device.gl.check()?, Batch::new());
        slots.all[slots.front].add_to(&mut batch, Access::Read);
        batch.members().iter_mut().for_each(|member| member.connection.note_gl_write(gl));
        drop(batch);
        self.replace(slots, SETTLING_TURNS);
        Ok(true)
    }

    fn replace(&mut self, slots: Slots<S>, settling: u32) {
        (self.slots, self.settling, self.queued, self.front_touched) = (slots, settling, 0, true);
    }
}
